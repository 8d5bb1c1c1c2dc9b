//! What the regional network and the iterative deep neighbourhood share.
//!
//! Each is a `Network`: a `InputLayer` that brings tokens of any kind to one scale, a `Body` that turns them
//! into features, and an output layer. A `Trainer` takes one step on a batch, and `fit` runs the epochs.

mod fit;
#[cfg(test)]
pub(crate) mod fixtures;
mod input_layer;
mod plain;
mod stack;
mod trainer;
mod validation;

use hedgerow_nn::Matrix;
pub use hedgerow_nn::loss::Loss;
use serde::{Deserialize, Serialize};

use crate::encode::Tokens;

pub use fit::Schedule;
pub(crate) use fit::{LEAST_STEPS, Learner, fit};
pub(crate) use input_layer::token_count;
pub use input_layer::{InputLayer, end_to_end};
pub use plain::Regularisation;
pub(crate) use stack::set_base_rates;
pub use stack::{Body, Network};
pub(crate) use trainer::Trainer;
pub(crate) use validation::Validation;

/// Encoded examples with their targets.
#[derive(Clone, Debug)]
pub struct Labelled<'a, T = Tokens> {
    /// What the network reads of each example.
    pub tokens: Vec<&'a T>,
    /// A row per example: one-hot, multi-hot, or standardised ratings with NaN where one is missing.
    pub targets: Matrix,
    /// How much each example counts. Only the ratios matter.
    pub weights: Vec<f32>,
    /// Examples of one group are near copies, and never each other's neighbours.
    pub groups: Vec<u64>,
}

impl<T> Default for Labelled<'_, T> {
    fn default() -> Self {
        Self { tokens: Vec::new(), targets: Matrix::default(), weights: Vec::new(), groups: Vec::new() }
    }
}

impl<T> Labelled<'_, T> {
    /// The given rows, in the given order.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        Self {
            tokens: rows.iter().map(|&row| self.tokens[row]).collect(),
            targets: self.targets.select(rows),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
            groups: rows.iter().map(|&row| self.groups[row]).collect(),
        }
    }

    /// The weights, scaled to a mean of 1.
    pub(crate) fn relative_weights(&self) -> Vec<f32> {
        let total: f64 = self.weights.iter().copied().map(f64::from).sum();
        let mean = (total / self.weights.len() as f64).max(f64::MIN_POSITIVE);
        self.weights.iter().map(|&weight| (f64::from(weight) / mean) as f32).collect()
    }
}

/// How one epoch of training went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// The mean loss of the epoch's batches.
    pub training_loss: f32,
    /// The mean loss on the validation examples, if there are any.
    pub validation_loss: Option<f32>,
    /// On the validation examples: accuracy for classes, micro-F1 for sets of labels, R² for ratings.
    pub validation_score: Option<f32>,
}

/// What a network makes of its inputs, with a row for each.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// What the output layer gives, before any softmax or logistic function.
    pub logits: Matrix,
    /// What the output layer reads.
    pub features: Matrix,
}
