//! The report of its training that a model carries.

use serde::{Deserialize, Serialize};

use super::Provenance;
use crate::metrics::masks::MaskScore;
use crate::{Epoch, Evaluation, Method, Preset};

/// How a model was trained, and how well it did then.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Training {
    /// The preset.
    pub preset: Preset,
    /// The method.
    pub method: Method,
    /// The seed.
    pub seed: u64,
    /// How many examples it was trained on.
    pub examples: usize,
    /// How the validation figures were made, such as `on held-out examples`.
    pub validated_by: String,
    /// The figures of predictions that did not see their own examples.
    pub validation: Evaluation,
    /// The learning curve of each network.
    pub curves: Vec<Curve>,
    /// What it was made from, and with. Models of format 1 have none.
    pub provenance: Option<Provenance>,
}

/// How the training of one network went.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Curve {
    /// The network.
    pub name: String,
    /// Its epochs in order.
    pub epochs: Vec<Epoch>,
}

/// How a mask model was trained, and how well it did then.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MaskTraining {
    /// The method.
    pub method: Method,
    /// The seed.
    pub seed: u64,
    /// How many pictures it was trained on.
    pub examples: usize,
    /// How the validation figures were made.
    pub validated_by: String,
    /// The score on pictures that a fit did not see, if any could be held out.
    pub validation: Option<MaskScore>,
    /// What it was made from, and with. Models of format 1 have none.
    pub provenance: Option<Provenance>,
}

/// A report as the JSON that a model file holds.
pub(crate) fn report(training: &impl Serialize) -> serde_json::Value {
    serde_json::to_value(training).expect("a report has only names for keys")
}
