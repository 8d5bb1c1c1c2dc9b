//! The choices that a user can make about training. None is needed.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Augment, Example, Solver};

/// How a model is made.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// The neighbourhood, regional networks and n-grams, weighted on held-out examples.
    #[default]
    Blend,
    /// The regional CNN-LSTM with attention alone.
    Regional,
    /// The Iterative Deep Neighborhood model alone.
    Idn,
}

/// Options for [`Model::train`](crate::Model::train), [`crossval`](crate::crossval) and
/// [`audit`](crate::audit).
#[derive(Clone, Debug, Default)]
pub struct TrainOptions {
    /// How much time the model may take.
    pub preset: Preset,
    /// How the model is made.
    pub method: Method,
    /// Whether networks also learn from generated examples of what is rare.
    pub augment: Augment,
    /// The pretrained encoder.
    pub backbone: Backbone,
    /// A GloVe or word2vec text file to use in place of a backbone.
    pub word_vectors: Option<PathBuf>,
    /// The side in pixels that pictures are scaled to.
    pub image_size: Option<usize>,
    /// Examples to validate on, in place of a part of the training data.
    pub validation: Vec<Example>,
    /// The same seed gives the same model at any thread count, unless `time_limit` cuts it short.
    pub seed: u64,
    /// Training ends by then, on fewer examples or epochs if it must. A download does not count.
    pub time_limit: Option<Duration>,
    /// Counts every class the same, however rare. Scores are then chances among equally common classes.
    pub balance: bool,
    /// Where regional networks cut the tree over each input; 1 is the whole input.
    pub depth: Option<u8>,
    /// Turns the regional network's attention off.
    pub no_attention: bool,
    /// How the Iterative Deep Neighborhood model is fitted.
    pub solver: Option<Solver>,
    /// The most epochs for each network.
    pub epochs: Option<usize>,
}

/// How much time a model may take, in training and for each answer.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Preset {
    /// No transformer for texts, half the resolution for pictures, and fewer kernels for series.
    Fast,
    /// A small frozen encoder.
    #[default]
    Default,
    /// A larger encoder as well, with its upper layers fine-tuned, and more kernels for series.
    Best,
}

/// Where an encoder's knowledge comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backbone {
    /// The usual pretrained encoder for the input's kind and language, downloaded on first use.
    #[default]
    Auto,
    /// None: everything is learned from the training data, and nothing is downloaded.
    None,
    /// A Hugging Face id, or a folder with such a model's files.
    Named(String),
}

impl From<&str> for Backbone {
    fn from(name: &str) -> Self {
        match name {
            "auto" => Self::Auto,
            "none" => Self::None,
            name => Self::Named(name.to_owned()),
        }
    }
}
