//! Trains the convolution on the rows of a token table.

use hedgerow_core::branches::token_cnn::{PooledConvolution, TokenCnn};
use hedgerow_nn::loss::Loss;

use super::network::{self, Regularisation, Schedule};
use crate::fit::{Labelled, TrainingData};
use crate::{Epoch, Monitor, Result};

/// Few, as this branch takes most of the fast preset's time.
const EPOCHS: usize = 4;
const BATCH: usize = 32;
const LEARNING_RATE: f32 = 6e-3;
const REGULARISATION: Regularisation =
    Regularisation { dropout: 0.2, token_dropout: 0.25, weight_decay: 0.3 };

/// Trains a network from random weights.
pub(crate) fn train(
    data: TrainingData,
    epochs: Option<usize>,
    seed: u64,
    monitor: &Monitor,
) -> Result<(TokenCnn, Vec<Epoch>)> {
    let untrained = network::untrained(data.train, data.loss, seed, 0, PooledConvolution::new);
    let schedule = Schedule { epochs: epochs.unwrap_or(EPOCHS), ..schedule(data.train, seed) };
    let (network, curve) = network::train(untrained, data, &schedule, REGULARISATION, monitor)?;
    Ok((TokenCnn::new(network), curve))
}

/// `trained` after a short and gentle run on `all` examples, so that it also learns from those that were held out.
pub(crate) fn refresh(
    trained: &TokenCnn,
    all: &Labelled,
    loss: Loss,
    seed: u64,
    monitor: &Monitor,
) -> Result<TokenCnn> {
    let data = TrainingData { train: all, valid: &Labelled::default(), loss };
    // The inverted seed gives other batches than the first run had.
    let schedule =
        Schedule { epochs: EPOCHS / 2, learning_rate: LEARNING_RATE / 2.0, ..schedule(all, !seed) };
    let (network, _) = network::train(trained.network.clone(), data, &schedule, REGULARISATION, monitor)?;
    Ok(TokenCnn::new(network))
}

fn schedule(train: &Labelled, seed: u64) -> Schedule<'static> {
    let batch = Schedule::batch_for(train, BATCH);
    Schedule { name: "Training the convolution", epochs: EPOCHS, batch, learning_rate: LEARNING_RATE, seed }
}
