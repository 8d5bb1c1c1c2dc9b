//! Opens BERT, RoBERTa and XLM-R.

use hedgerow_core::encode::backbone::{TextBackbone, TokenTable, Tokenizer};
use hedgerow_nn::Matrix;
use serde::Deserialize;

use super::checkpoint::{Checkpoint, Family, read_json};
use super::hub::Files;
use super::{BackboneRevision, unusable};
use crate::{Kind, Monitor, Result};

const WORDS: &str = "embeddings.word_embeddings.weight";

const TOKENIZER: &str = "tokenizer.json";

const SENTENCE_CONFIG: &str = "sentence_bert_config.json";

const FILES: Files = Files { required: &[TOKENIZER], optional: &[SENTENCE_CONFIG] };

/// Attention's cost per token grows with the window, and few encoders have seen much of longer ones.
const LONGEST_WINDOW: usize = 256;

#[derive(Deserialize)]
struct SentenceConfig {
    max_seq_length: Option<usize>,
}

/// Opens a folder, or a Hugging Face model by its id, downloading it if the cache lacks it.
pub fn open_text(id_or_dir: &str, monitor: &Monitor) -> Result<(TextBackbone, BackboneRevision)> {
    let checkpoint = Checkpoint::open(id_or_dir, Kind::Text, &FILES, monitor)?;
    let (tokenizer, weights) =
        rayon::join(|| tokenizer(&checkpoint), || Ok((checkpoint.transformer()?, checkpoint.halves(WORDS)?)));
    let (transformer, words) = weights?;

    let trained: Option<SentenceConfig> = read_json(&checkpoint.folder, SENTENCE_CONFIG)?;
    let window = trained.and_then(|config| config.max_seq_length).unwrap_or(usize::MAX).min(LONGEST_WINDOW);
    // RoBERTa numbers its positions from just after the padding token's id.
    let skipped = match checkpoint.family {
        Family::Roberta => checkpoint.config.pad_token_id.unwrap_or(1).saturating_add(1),
        _ => 0,
    };
    let table = checkpoint.floats("embeddings.position_embeddings.weight")?;
    let mut positions = Matrix::from_rows(table.columns(), table.iter_rows().skip(skipped).take(window));
    let segments = checkpoint.floats("embeddings.token_type_embeddings.weight")?;
    for row in positions.iter_rows_mut() {
        row.iter_mut().zip(segments.row(0)).for_each(|(position, segment)| *position += segment);
    }
    let backbone =
        TextBackbone { name: checkpoint.name.clone(), tokenizer: tokenizer?, words, positions, transformer };
    Ok((backbone.checked().map_err(|cause| checkpoint.error(cause))?, checkpoint.revision()?))
}

/// Opens a backbone's tokeniser and input table, without its layers.
pub fn open_token_table(id_or_dir: &str, monitor: &Monitor) -> Result<(TokenTable, BackboneRevision)> {
    let checkpoint = Checkpoint::open(id_or_dir, Kind::Text, &FILES, monitor)?;
    let (tokenizer, rounded) =
        rayon::join(|| tokenizer(&checkpoint), || checkpoint.floats(WORDS).map(TokenTable::compress));
    let (codes, steps) = rounded?;
    let table = TokenTable::new(&checkpoint.name, tokenizer?, codes, steps);
    Ok((table.map_err(|cause| checkpoint.error(cause))?, checkpoint.revision()?))
}

fn tokenizer(checkpoint: &Checkpoint) -> Result<Tokenizer> {
    let path = checkpoint.folder.join(TOKENIZER);
    let json = tokenizers::canonicalize_file(&path).map_err(Into::into);
    json.and_then(|json| Tokenizer::new(&json)).map_err(|cause| unusable(cause).in_file(&path))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use hedgerow_core::format::{Archive, Draft};

    use super::*;
    use crate::ErrorKind;

    fn open(damage: impl FnOnce(&std::path::Path)) -> Result<TextBackbone> {
        let folder = tempfile::tempdir().unwrap();
        hedgerow_fixtures::text_backbone(folder.path());
        damage(folder.path());
        open_text(folder.path().to_str().unwrap(), &Monitor::default()).map(|(backbone, _)| backbone)
    }

    #[test]
    fn tokens_lead_back_to_their_words() {
        let text = "The  Café's ☃ food: good [SEP]";
        let encoded = open(|_| ()).unwrap().encode(&[text], true).remove(0);
        let words: Vec<_> =
            encoded.spans.iter().map(|span| &text[span.start as usize..span.end as usize]).collect();
        assert_eq!(words.join(" "), "The C a f é ' s ☃ food : good [ S E P ]");
        assert_eq!((encoded.ids.len(), encoded.vectors.rows()), (words.len(), words.len()));
    }

    #[test]
    fn empty_and_long_texts_are_encoded_whole_and_alike_in_any_batch() {
        let backbone = open(|_| ()).unwrap();
        let long = "the food was good ".repeat(100);
        let texts = ["", "bad", &long, &format!("{long} bad")];
        let together = backbone.encode(&texts, true);
        assert_eq!(together.iter().map(|text| text.vectors.rows()).collect::<Vec<_>>(), [0, 1, 400, 401]);
        assert_ne!(together[2].pooled, together[3].pooled);
        for (text, together) in texts.iter().zip(&together) {
            assert_eq!(together.pooled.len(), (backbone.layers() + 1) * backbone.width());
            assert!(together.pooled.iter().all(|value| value.is_finite()));
            assert_eq!(backbone.encode(&[text], false)[0].pooled, together.pooled);
        }
    }

    #[test]
    fn a_saved_backbone_gives_the_same_results() {
        let backbone = open(|_| ()).unwrap();
        let bytes = Draft::new(backbone.save()).unwrap().to_bytes();
        let loaded = TextBackbone::load(Archive::from_bytes(&bytes).unwrap().root()).unwrap();
        assert_eq!(loaded.encode(&["good food"], true), backbone.encode(&["good food"], true));
        assert!(!loaded.name().contains('/'));
    }

    #[test]
    fn a_damaged_or_unsupported_folder_is_refused_with_the_cause() {
        let cases = [
            ("config.json", "\"bert\"", "\"gpt2\"", "\"gpt2\" is not supported"),
            ("config.json", "\"gelu\"", "\"relu\"", "hidden_act"),
            ("config.json", "\"num_hidden_layers\":2", "\"num_hidden_layers\":3", "is missing"),
            ("config.json", "\"num_attention_heads\":2", "\"num_attention_heads\":0", "0 heads"),
            ("tokenizer.json", "\"model\"", "", "tokenizer.json"),
            ("model.safetensors", "dtype", "", "damaged"),
        ];
        for (file, from, to, message) in cases {
            let result = open(|folder| {
                let text = String::from_utf8_lossy(&fs::read(folder.join(file)).unwrap()).replace(from, to);
                fs::write(folder.join(file), text).unwrap();
            });
            let error = result.err().expect(message);
            assert!(error.kind() == ErrorKind::Backbone && error.to_string().contains(message), "{error}");
        }
        let error = open(|folder| fs::remove_file(folder.join(TOKENIZER)).unwrap()).err().unwrap();
        assert!(error.to_string().contains("has no tokenizer.json"));
    }
}
