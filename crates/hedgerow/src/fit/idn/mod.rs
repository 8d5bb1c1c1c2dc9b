//! Trains the iterative deep neighbourhood, by alternating between its weights and its neighbours.

mod admm;
#[cfg(test)]
mod tests;
mod training;

use hedgerow_core::branches::idn::Idn;
use serde::{Deserialize, Serialize};

use self::training::Training;
use super::network::{Schedule, fit};
use crate::fit::TrainingData;
use crate::{Epoch, Monitor, Result};

/// How the weights are fitted while the neighbours are held fixed.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Solver {
    /// Back-propagation through the whole network.
    #[default]
    Adam,
    /// The paper's ADMM, which couples the CNN and the output layer by a constraint.
    Admm,
}

/// How an iterative deep neighbourhood is trained.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// How the weights are fitted.
    pub solver: Solver,
    /// How many neighbours an input's map is pooled from.
    pub neighbours: usize,
    /// The most training examples that the model keeps as neighbours.
    pub stored: usize,
    /// The most epochs, each one round of the EM loop. `None` gives large sets fewer than small ones.
    pub epochs: Option<usize>,
    /// The share of values that a training step drops from wide tokens and before each dense layer.
    pub dropout: f32,
    /// The peak of the one-cycle schedule.
    pub learning_rate: f32,
    /// AdamW's weight decay.
    pub weight_decay: f32,
    /// The most examples in a step.
    pub batch: usize,
    /// Chooses the first weights, the batches, the dropout masks and the stored examples.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            solver: Solver::default(),
            neighbours: 10,
            stored: 8192,
            epochs: None,
            dropout: 0.25,
            learning_rate: 3e-3,
            weight_decay: 0.1,
            batch: 64,
            seed: 0,
        }
    }
}

/// Trains a model, and returns it as it was after its best epoch.
///
/// # Errors
/// If there is nothing to train on, the monitor interrupts, or training diverges at every learning rate.
pub fn train(data: TrainingData, settings: &Settings, monitor: &Monitor) -> Result<(Idn, Vec<Epoch>)> {
    /// By default a set gets as many epochs as show the network this many examples, within bounds.
    const EXAMPLES_SEEN: usize = 600_000;
    let schedule = Schedule {
        name: "Training the neighbourhood network",
        epochs: settings.epochs.unwrap_or((EXAMPLES_SEEN / data.train.tokens.len().max(1)).clamp(4, 20)),
        batch: settings.batch,
        learning_rate: settings.learning_rate,
        seed: settings.seed,
    };
    fit(&mut Training::new(data.train, data.loss, settings), data, &schedule, monitor)
}
