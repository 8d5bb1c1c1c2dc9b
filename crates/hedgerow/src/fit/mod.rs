//! The algorithms that fit each part of a model. They take plain settings, and know nothing of users' options.
//!
//! The neural branches ([`regional`], [`idn`], [`token_cnn`], [`lora`]) share the epoch loop of [`network`].
//! [`ngrams`] is a support vector machine, [`neighbourhood`] kernel ridge regression, and [`ensemble`] stacks
//! and calibrates what they all say.

pub(crate) mod class_weights;
pub(crate) mod ensemble;
#[cfg(test)]
mod folding_tests;
pub mod idn;
pub(crate) mod kernel;
pub(crate) mod lora;
pub(crate) mod masks;
pub(crate) mod neighbourhood;
pub mod network;
pub(crate) mod ngrams;
pub mod regional;
pub(crate) mod token_cnn;

use hedgerow_core::encode::Tokens;
use hedgerow_nn::Matrix;
use hedgerow_nn::loss::Loss;
use serde::{Deserialize, Serialize};

/// What one branch is trained on, and judged by.
pub struct TrainingData<'a, T = Tokens> {
    /// The examples to learn from.
    pub train: &'a Labelled<'a, T>,
    /// The examples that choose the best epoch. There may be none.
    pub valid: &'a Labelled<'a, T>,
    /// What training minimises.
    pub loss: Loss,
}

// Deriving these would ask the same of `T`.
impl<T> Clone for TrainingData<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for TrainingData<'_, T> {}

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
#[non_exhaustive]
pub struct Epoch {
    /// The mean loss of the epoch's batches.
    pub training_loss: f32,
    /// The mean loss on the validation examples, if there are any.
    pub validation_loss: Option<f32>,
    /// On the validation examples: accuracy for classes, micro-F1 for sets of labels, R² for ratings.
    pub validation_score: Option<f32>,
}
