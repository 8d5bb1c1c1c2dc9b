//! The iterative deep neighbourhood: a CNN whose output layer also reads how the network responds to the
//! input's nearest training examples. Training alternates between the weights and the neighbours.

mod admm;
mod body;
mod neighbourhood;
#[cfg(test)]
mod tests;
mod training;

use serde::{Deserialize, Serialize};

use crate::encode::Tokens;
use crate::network::{Epoch, Labelled, Loss, Network, Output, Schedule, fit};
use crate::{Monitor, Result};
pub use body::{Cnn, design, size};
use neighbourhood::{Neighbourhood, side_by_side};
use training::Training;

/// How the weights are fitted while the neighbours are held fixed.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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

/// A trained iterative deep neighbourhood.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Idn {
    network: Network<Cnn>,
    neighbourhood: Neighbourhood,
}

impl Idn {
    /// Trains a model, and returns it as it was after its best epoch on `valid`, which may be empty.
    ///
    /// # Errors
    /// If `train` is empty, the monitor interrupts, or training diverges at every learning rate.
    pub fn train(
        train: &Labelled,
        valid: &Labelled,
        loss: Loss,
        settings: &Settings,
        monitor: &Monitor,
    ) -> Result<(Self, Vec<Epoch>)> {
        const EXAMPLES_SEEN: usize = 600_000;
        let schedule = Schedule {
            name: "Training the neighbourhood network",
            epochs: settings.epochs.unwrap_or((EXAMPLES_SEEN / train.tokens.len().max(1)).clamp(4, 20)),
            batch: settings.batch,
            learning_rate: settings.learning_rate,
            seed: settings.seed,
        };
        fit(&mut Training::new(train, loss, settings), (train, valid, loss), &schedule, monitor)
    }

    /// Answers for each input, on all threads. The features are its representation and then its map.
    ///
    /// # Panics
    /// If the tokens are of another kind or width than those of training.
    pub fn run(&self, tokens: &[&Tokens]) -> Output {
        let features = self.network.features(tokens);
        let maps = self.neighbourhood.maps(&features, |_, _| true);
        self.network.output(side_by_side(&features, maps.iter_rows(), maps.columns()))
    }
}
