//! What a model was made from, and with.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Augment, Backbone, BackboneRevision, Solver, TrainOptions};

/// What it takes to train a model again, beside its preset, method and seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Provenance {
    /// The version of hedgerow that trained it.
    pub version: String,
    /// The backbones that training opened.
    pub backbones: Vec<BackboneRevision>,
    /// The options that it was trained with.
    pub options: RecordedOptions,
    /// A hash of the examples' inputs, targets, weights, groups and times, whatever their order and file form.
    pub data_hash: String,
}

/// [`TrainOptions`] as a model records them. A path is cut to its last name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is the option of the same name")]
pub struct RecordedOptions {
    pub augment: Augment,
    /// `auto`, `none`, an id on the hub, or a folder's name.
    pub backbone: String,
    pub word_vectors: Option<String>,
    pub image_size: Option<usize>,
    /// How many examples were given to validate on.
    pub validation_examples: usize,
    /// In seconds.
    pub time_limit: Option<f64>,
    pub balance: bool,
    pub depth: Option<u8>,
    pub no_attention: bool,
    pub solver: Option<Solver>,
    pub epochs: Option<usize>,
}

impl Provenance {
    pub(crate) fn new(options: &TrainOptions, backbones: Vec<BackboneRevision>, data_hash: u64) -> Self {
        let &TrainOptions {
            augment,
            image_size,
            time_limit,
            balance,
            depth,
            no_attention,
            solver,
            epochs,
            ..
        } = options;
        let backbone = match (&options.backbone, backbones.first()) {
            (Backbone::Named(_), Some(opened)) => opened.name.clone(),
            (Backbone::None, _) => "none".into(),
            _ => "auto".into(),
        };
        let word_vectors = options.word_vectors.as_deref().and_then(Path::file_name);
        let options = RecordedOptions {
            augment,
            backbone,
            word_vectors: word_vectors.map(|name| name.display().to_string()),
            image_size,
            validation_examples: options.validation.len(),
            time_limit: time_limit.map(|limit| limit.as_secs_f64()),
            balance,
            depth,
            no_attention,
            solver,
            epochs,
        };
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            backbones,
            options,
            data_hash: format!("{data_hash:016x}"),
        }
    }
}
