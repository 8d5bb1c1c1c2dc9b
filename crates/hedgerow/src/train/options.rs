//! The choices that a user can make about training. None is needed.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::encode::{Backbone, EncoderOptions};
use crate::{Augment, Error, Example, Kind, Preset, Result, Solver};

/// How a model is made.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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

impl TrainOptions {
    pub(crate) fn check(&self, kind: Kind) -> Result<()> {
        if self.method == Method::Regional && kind == Kind::Vector {
            return Err(
                Error::usage("vectors have no regions").with_help("use --method blend or --method idn")
            );
        }
        if self.depth == Some(0) || self.epochs == Some(0) {
            return Err(Error::usage("--depth and --epochs must be at least 1"));
        }
        Ok(())
    }

    pub(crate) fn check_folds(&self, folds: usize) -> Result<()> {
        if folds < 2 || !self.validation.is_empty() {
            return Err(Error::usage("cross-validation takes at least 2 folds, and no validation data"));
        }
        Ok(())
    }

    pub(crate) fn encoder(&self) -> EncoderOptions<'_> {
        let Self { backbone, image_size, seed, .. } = self;
        EncoderOptions {
            preset: self.preset,
            backbone,
            word_vectors: self.word_vectors.as_deref(),
            image_size: *image_size,
            seed: *seed,
        }
    }
}
