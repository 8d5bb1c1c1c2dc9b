//! Reads the transformers library's names for settings and tensors into our one kind of transformer.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use hedgerow_core::format::read_header;
use hedgerow_nn::Matrix;
use hedgerow_nn::transformer::{Affine, Layer, Norm, Transformer, Weights};
use rayon::prelude::*;
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use super::hub::{CONFIG, Files, Hub, WEIGHTS};
use super::{BackboneRevision, unusable};
use crate::{Error, Kind, Monitor, Result};

/// A tensor is read in bands of about so many bytes, which stay in the cache while they are converted.
const BAND_BYTES: usize = 1 << 16;

/// The families of models that differ in how their tensors are named or used.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Bert,
    Roberta,
    Vit,
    Dinov2,
}

/// What we use of `config.json`.
#[derive(Deserialize)]
pub(super) struct Config {
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: Option<f32>,
    pub pad_token_id: Option<usize>,
}

/// An open model folder.
pub(super) struct Checkpoint {
    /// The id, or the folder's own name: a model file holds no paths.
    pub name: String,
    /// Whether [`Self::folder`] is a snapshot in the cache, and so named after its commit.
    is_from_hub: bool,
    pub folder: PathBuf,
    pub family: Family,
    pub config: Config,
    file: Mutex<File>,
    /// Where in the file the tensors begin.
    start: u64,
    tensors: Metadata,
    /// What a model with a task's head puts before every name, such as `roberta.`.
    prefix: String,
}

/// Reads a JSON file, if the folder has it.
pub(super) fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<Option<T>> {
    let path = folder.join(name);
    let read = || {
        let bytes = fs::read(&path).map_err(|cause| Error::io(&path, cause))?;
        serde_json::from_slice(&bytes).map_err(|cause| unusable(cause).in_file(&path))
    };
    path.is_file().then(read).transpose()
}

/// The model's family, if we can run it on this kind of input.
fn family(folder: &Path, kind: Kind) -> Result<Family> {
    let config: serde_json::Value = read_json(folder, CONFIG)?.unwrap_or_default();
    let refuse = |what: String| Err(unusable(what).in_file(folder.join(CONFIG)));
    let name = config["model_type"].as_str().unwrap_or_default();
    let family = match (name, kind) {
        ("bert", Kind::Text) => Family::Bert,
        ("roberta" | "xlm-roberta" | "camembert", Kind::Text) => Family::Roberta,
        ("vit", Kind::Image) => Family::Vit,
        ("dinov2", Kind::Image) => Family::Dinov2,
        _ => {
            return refuse(format!(
                "a model of type {name:?} is not supported as a backbone for {kind} input"
            ));
        }
    };
    // The tanh forms of GELU differ from the exact one by less than 8-bit rounding does.
    let supported: [(&str, &[&str]); 4] = [
        ("hidden_act", &["\"gelu\"", "\"gelu_new\"", "\"gelu_pytorch_tanh\""]),
        ("position_embedding_type", &["\"absolute\""]),
        ("is_decoder", &["false"]),
        ("use_swiglu_ffn", &["false"]),
    ];
    for (key, values) in supported {
        if let Some(value) = config.get(key).filter(|value| !values.contains(&&*value.to_string())) {
            return refuse(format!("{key} = {value} is not supported"));
        }
    }
    Ok(family)
}

impl Checkpoint {
    pub fn open(id_or_dir: &str, kind: Kind, files: &Files, monitor: &Monitor) -> Result<Self> {
        let accept = |folder: &Path| family(folder, kind).map(drop);
        let folder = Hub::from_environment().locate(id_or_dir, files, accept, monitor)?;
        let is_from_hub = folder != Path::new(id_or_dir);
        let name = match fs::canonicalize(&folder) {
            Ok(path) if !is_from_hub => path.file_name().unwrap_or_default().display().to_string(),
            _ => id_or_dir.into(),
        };
        let family = family(&folder, kind)?;
        let config = read_json(&folder, CONFIG)?.ok_or_else(|| unusable("config.json has vanished"))?;

        let path = folder.join(WEIGHTS);
        let file = File::open(&path).map_err(|cause| Error::io(&path, cause))?;
        let length = file.metadata().map_err(|cause| Error::io(&path, cause))?.len();
        let tensors = read_header(&file, length).map_err(|cause| {
            unusable(format!("the file is damaged: {cause}"))
                .in_file(&path)
                .with_help("delete it and fetch it again")
        })?;
        let start = length - tensors.data_len() as u64;
        let names = tensors.offset_keys();
        let prefix = names.iter().find_map(|name| name.split_once("encoder.layer.0."));
        let prefix = prefix.unwrap_or_default().0.to_owned();
        Ok(Self { name, is_from_hub, folder, family, config, file: file.into(), start, tensors, prefix })
    }

    pub fn revision(&self) -> Result<BackboneRevision> {
        let revision = match self.folder.file_name().filter(|_| self.is_from_hub) {
            Some(commit) => commit.display().to_string(),
            None => format!("xxh3:{:016x}", self.hash_tensors().map_err(|cause| self.error(cause))?),
        };
        Ok(BackboneRevision { name: self.name.clone(), revision })
    }

    fn hash_tensors(&self) -> io::Result<u64> {
        let (mut hasher, mut band, length) = (Xxh3::new(), Vec::new(), self.tensors.data_len());
        for offset in (0..length).step_by(BAND_BYTES) {
            band.resize(BAND_BYTES.min(length - offset), 0);
            self.read_at(offset, &mut band)?;
            hasher.update(&band);
        }
        Ok(hasher.digest())
    }

    /// An error about the weights.
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        unusable(cause).in_file(self.folder.join(WEIGHTS))
    }

    fn has(&self, name: &str) -> bool {
        self.tensors.info(&format!("{}{name}", self.prefix)).is_some()
    }

    /// A tensor with a row for each index of its first dimension. `convert` stores each row.
    fn read<T: bytemuck::Pod + Send>(
        &self,
        name: &str,
        convert: impl Fn(usize, &mut [f32], &mut [T]) + Sync,
    ) -> Result<Matrix<T>> {
        let info = self.tensors.info(&format!("{}{name}", self.prefix));
        let info = info.filter(|info| !info.shape.contains(&0));
        let info = info.ok_or_else(|| self.error(format!("the tensor {name} is missing")))?;
        let decode: fn(&[u8], &mut [f32]) = match info.dtype {
            Dtype::F32 => |bytes, out| decode(bytes, out, f32::from_le_bytes),
            Dtype::F16 => |bytes, out| decode(bytes, out, |bytes| f16::from_le_bytes(bytes).to_f32()),
            Dtype::BF16 => |bytes, out| decode(bytes, out, |bytes| bf16::from_le_bytes(bytes).to_f32()),
            other => return Err(self.error(format!("the tensor {name} is of type {other}, not a float"))),
        };
        let rows = if info.shape.len() > 1 { info.shape[0] } else { 1 };
        let columns = info.shape.iter().product::<usize>() / rows;
        let row_bytes = (info.data_offsets.1 - info.data_offsets.0) / rows;
        let band_rows = BAND_BYTES.div_ceil(row_bytes);
        let read_band = |bytes: &mut Vec<u8>, (band, out): (usize, &mut [T])| {
            let first = band * band_rows;
            bytes.resize(out.len() / columns * row_bytes, 0);
            self.read_at(info.data_offsets.0 + first * row_bytes, bytes)
                .map_err(|cause| self.error(cause))?;
            let mut row = vec![0.0; columns];
            for (index, (out, bytes)) in (first..).zip(out.chunks_mut(columns).zip(bytes.chunks(row_bytes))) {
                decode(bytes, &mut row);
                convert(index, &mut row, out);
                if !row.iter().fold(true, |fits, value| fits & (value.abs() <= f16::MAX.to_f32())) {
                    return Err(
                        self.error(format!("the tensor {name} holds numbers that are huge or not finite"))
                    );
                }
            }
            Ok(())
        };
        let mut matrix = Matrix::zeros(rows, columns);
        let bands = matrix.values_mut().par_chunks_mut(band_rows * columns).enumerate();
        bands.try_for_each_init(Vec::new, read_band)?;
        Ok(matrix)
    }

    /// Fills `bytes` from `offset` bytes into the tensors.
    fn read_at(&self, offset: usize, bytes: &mut [u8]) -> io::Result<()> {
        let mut file = self.file.lock().expect("no panic while locked");
        file.seek(SeekFrom::Start(self.start + offset as u64))?;
        file.read_exact(bytes)
    }

    pub fn floats(&self, name: &str) -> Result<Matrix> {
        self.read(name, |_, row, out| out.copy_from_slice(row))
    }

    pub fn halves(&self, name: &str) -> Result<Matrix<f16>> {
        self.read(name, |_, row, out: &mut [f16]| out.convert_from_f32_slice(row))
    }

    /// A linear layer, with each output multiplied by its value in the tensor `gains`.
    pub fn affine(&self, name: &str, gains: Option<&str>) -> Result<Affine> {
        let gains = gains.map(|gains| self.floats(gains)).transpose()?.unwrap_or_default();
        let gain = |output: usize| gains.values().get(output).copied().unwrap_or(1.0);
        let weights = self.read(&format!("{name}.weight"), |output, row, out: &mut [f16]| {
            row.iter_mut().for_each(|weight| *weight *= gain(output));
            out.convert_from_f32_slice(row);
        })?;
        let name = format!("{name}.bias");
        let mut bias = if self.has(&name) { self.floats(&name)? } else { Matrix::zeros(1, weights.rows()) };
        bias.values_mut().iter_mut().enumerate().for_each(|(output, bias)| *bias *= gain(output));
        Ok(Affine { weights, bias })
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        // The original BERT models keep TensorFlow's names.
        let (scale, shift) =
            if self.has(&format!("{name}.gamma")) { ("gamma", "beta") } else { ("weight", "bias") };
        Ok(Norm {
            scale: self.floats(&format!("{name}.{scale}"))?,
            shift: self.floats(&format!("{name}.{shift}"))?,
        })
    }

    /// In a text model, the normalisation that comes before the given layer.
    fn text_norm(&self, layer: usize) -> Result<Norm> {
        match layer.checked_sub(1) {
            Some(previous) => self.norm(&format!("encoder.layer.{previous}.output.LayerNorm")),
            None => self.norm("embeddings.LayerNorm"),
        }
    }

    fn layer(&self, index: usize) -> Result<Layer> {
        let at = |name: &str| format!("encoder.layer.{index}.{name}");
        let norm = |name| self.norm(&at(name));
        let (heads, attention_norm, feed_norm) = match self.family {
            Family::Bert | Family::Roberta => {
                ("self", self.text_norm(index)?, norm("attention.output.LayerNorm")?)
            }
            Family::Vit => ("attention", norm("layernorm_before")?, norm("layernorm_after")?),
            Family::Dinov2 => ("attention", norm("norm1")?, norm("norm2")?),
        };
        let dinov2 = self.family == Family::Dinov2;
        let (expand, contract) =
            if dinov2 { ("mlp.fc1", "mlp.fc2") } else { ("intermediate.dense", "output.dense") };
        let affine = |name: &str, gains: Option<&str>| {
            self.affine(&at(name), gains.filter(|_| dinov2).map(at).as_deref())
        };
        Ok(Layer {
            attention_norm,
            query: affine(&format!("attention.{heads}.query"), None)?,
            key: affine(&format!("attention.{heads}.key"), None)?,
            value: affine(&format!("attention.{heads}.value"), None)?,
            merge: affine("attention.output.dense", Some("layer_scale1.lambda1"))?,
            feed_norm,
            expand: affine(expand, None)?,
            contract: affine(contract, Some("layer_scale2.lambda1"))?,
        })
    }

    /// All that follows the embeddings.
    pub fn transformer(&self) -> Result<Transformer> {
        let (count, text) =
            (self.config.num_hidden_layers, matches!(self.family, Family::Bert | Family::Roberta));
        let weights = Weights {
            heads: self.config.num_attention_heads,
            epsilon: self.config.layer_norm_eps.unwrap_or(if self.family == Family::Dinov2 {
                1e-6
            } else {
                1e-12
            }),
            normalise_stream: text,
            layers: (0..count).map(|index| self.layer(index)).collect::<Result<_>>()?,
            last_norm: if text { self.text_norm(count)? } else { self.norm("layernorm")? },
        };
        Transformer::try_from(weights).map_err(|cause| self.error(cause))
    }
}

fn decode<const SIZE: usize>(bytes: &[u8], out: &mut [f32], number: impl Fn([u8; SIZE]) -> f32) {
    for (out, &bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
        *out = number(bytes);
    }
}
