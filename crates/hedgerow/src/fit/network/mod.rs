//! Trains a [`Network`]. A `Trainer` takes one step on a batch, and `fit` runs the epochs.

mod epochs;
#[cfg(test)]
pub(crate) mod fixtures;
mod plain;
mod trainer;
mod validation;

use hedgerow_core::branches::network::{Body, InputLayer, Network};
use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{Dense, Initialiser};
use hedgerow_nn::loss::Loss;

pub use self::epochs::Schedule;
pub(crate) use self::epochs::{LEAST_STEPS, Learner, fit};
pub use self::plain::{Regularisation, train};
pub(crate) use self::trainer::Trainer;
pub(crate) use self::validation::Validation;
use crate::fit::Labelled;

/// An untrained network that answers with about the mean target. Its output layer reads the body's
/// features and then `extra` more values.
pub fn untrained<B: Body>(
    train: &Labelled,
    loss: Loss,
    seed: u64,
    extra: usize,
    body: impl FnOnce(&mut Initialiser, &InputLayer) -> B,
) -> Network<B> {
    let input_layer = InputLayer::fit(&train.tokens, seed);
    let mut initialiser = Initialiser::new(seed);
    let body = body(&mut initialiser, &input_layer);
    let head = Dense::new(&mut initialiser, body.width() + extra, train.targets.columns(), 0.5);
    // The extra values count for nothing until training has seen them.
    initialiser.values(head.matrix)[body.width() * head.outputs()..].fill(0.0);
    set_base_rates(initialiser.values(head.bias), &train.targets, loss);
    Network { input_layer, body, head, weights: initialiser.finish() }
}

/// Starts an output layer's biases at the rate of each label, for sets of labels. Most are rare, and without
/// this the first steps bend every layer towards saying so.
pub(crate) fn set_base_rates(biases: &mut [f32], targets: &Matrix, loss: Loss) {
    for (label, bias) in biases.iter_mut().enumerate().filter(|_| loss == Loss::Binary) {
        let present = targets.iter_rows().filter(|row| row[label] > 0.5).count();
        *bias = ((present + 1) as f32 / (targets.rows() - present + 1) as f32).ln();
    }
}
