//! Each family of backbone computes what the transformers library does. `make.py` wrote the checkpoints, and
//! that library's outputs beside them.

use std::fs;
use std::path::{Path, PathBuf};

use hedgerow::bench::{open_image, open_text};
use hedgerow::{Image, Monitor};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The greatest error, as a share of the reference's length. The integer kernels, which round to 8 bits, reach
/// 0.018. The f32 ones reach 0.002, as token vectors are kept in bf16.
const TOLERANCE: f32 = 0.02;

#[derive(Deserialize)]
struct TextReference {
    text: String,
    /// Without the special tokens.
    ids: Vec<u32>,
    /// The token mean of the embeddings and of each layer.
    pooled: Vec<f32>,
    /// The last layer's vector for the last of `ids`.
    last_token: Vec<f32>,
}

#[derive(Deserialize)]
struct ImageReference {
    size: usize,
    /// The last layer's token mean and class token.
    pooled: Vec<f32>,
    patches: Vec<f32>,
}

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/backbones").join(name)
}

fn references<T: DeserializeOwned>(family: &str) -> Vec<T> {
    let text = fs::read_to_string(path(family).join("reference.jsonl")).unwrap();
    let references: Vec<T> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!references.is_empty());
    references
}

/// Compares each vector of `width` values on its own, so that one wrong token or layer is not averaged away.
fn assert_close(ours: &[f32], reference: &[f32], width: usize, what: &str) {
    assert_eq!(ours.len(), reference.len(), "{what}");
    for (index, (ours, reference)) in ours.chunks(width).zip(reference.chunks(width)).enumerate() {
        let squared_error: f32 = ours.iter().zip(reference).map(|(a, b)| (a - b).powi(2)).sum();
        let squared_length: f32 = reference.iter().map(|value| value.powi(2)).sum();
        let error = (squared_error / squared_length).sqrt();
        assert!(error <= TOLERANCE, "{what}: vector {index} is off by {error}");
    }
}

fn check_text(family: &str) {
    let backbone = open_text(path(family).to_str().unwrap(), &Monitor::default()).unwrap().0;
    let references: Vec<TextReference> = references(family);
    let texts: Vec<&str> = references.iter().map(|reference| reference.text.as_str()).collect();
    for (reference, encoded) in references.iter().zip(backbone.encode(&texts, true)) {
        let text = &reference.text;
        assert_eq!(encoded.ids, reference.ids, "the tokens of {text:?}");
        assert_close(&encoded.pooled, &reference.pooled, backbone.width(), &format!("the means of {text:?}"));
        let last_token = encoded.vectors.iter_rows().last().unwrap_or_default();
        let last_token: Vec<f32> = last_token.iter().map(|value| value.to_f32()).collect();
        assert_close(&last_token, &reference.last_token, backbone.width(), &format!("the end of {text:?}"));
    }
}

fn check_image(family: &str) {
    let reference: ImageReference = references(family).remove(0);
    let backbone = open_image(path(family).to_str().unwrap(), reference.size, &Monitor::default()).unwrap().0;
    let picture = Image::File(path("picture.png"));
    let features = backbone.encode(&[&picture], false).remove(0).unwrap();
    assert_close(&features.pooled, &reference.pooled, backbone.width(), "the pooled features");

    let side = reference.size / backbone.patch_size();
    let patches = backbone.patches(&[&picture], side, side).remove(0).unwrap();
    let patches: Vec<f32> = patches.values().iter().map(|value| value.to_f32()).collect();
    assert_close(&patches, &reference.patches, backbone.width(), "the patches");
}

#[test]
fn bert_with_wordpiece() {
    check_text("bert");
}

#[test]
fn roberta_with_byte_level_bpe() {
    check_text("roberta");
}

#[test]
fn xlm_roberta_with_unigram() {
    check_text("xlm-roberta");
}

#[test]
fn vit() {
    check_image("vit");
}

#[test]
fn dinov2_with_interpolated_positions() {
    check_image("dinov2");
}
