//! Trains the regional CNN-LSTM with attention.

mod depth;
#[cfg(test)]
mod tests;

use hedgerow_core::branches::regional::{Regional, RegionalBody, RegionalShape};

use super::network::{self, Regularisation, Schedule};
use crate::fit::TrainingData;
use crate::{Epoch, Monitor, Result};

/// The shape of a regional network and how it is trained.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Where the tree over each input is cut; 1 is the whole input. `None` chooses on the validation examples.
    pub depth: Option<u8>,
    /// Whether to attend over the LSTM's outputs, or to take its last.
    pub attention: bool,
    /// The most epochs. On a small set, an epoch is several passes.
    pub epochs: usize,
    /// The number of convolution filters, which is rounded up to a multiple of 16.
    pub filters: usize,
    /// The number of LSTM units.
    pub hidden: usize,
    /// The share of the tokens' values that a training step drops, unless they are raw pixels or readings.
    pub token_dropout: f32,
    /// The share of region values and features that a training step drops.
    pub dropout: f32,
    /// The peak of the one-cycle schedule.
    pub learning_rate: f32,
    /// AdamW's weight decay.
    pub weight_decay: f32,
    /// The most examples in a step.
    pub batch: usize,
    /// Chooses the first weights, the batches and the dropout masks.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { depth: None, epochs: 10, ..Self::quick() }
    }
}

impl Settings {
    fn shape(&self, depth: u8) -> RegionalShape {
        RegionalShape { depth, filters: self.filters, hidden: self.hidden, attention: self.attention }
    }

    /// A fixed depth and few epochs, for a network that is one branch of a blend.
    pub fn quick() -> Self {
        Self {
            depth: Some(depth::USUAL),
            attention: true,
            epochs: 4,
            filters: 128,
            hidden: 128,
            token_dropout: 0.25,
            dropout: 0.1,
            learning_rate: 4e-3,
            weight_decay: 0.3,
            batch: 32,
            seed: 0,
        }
    }
}

/// Trains a network, and returns it as it was after its best epoch.
///
/// # Errors
/// If there is nothing to train on, the monitor interrupts, or training diverges at every learning rate.
pub fn train(data: TrainingData, settings: &Settings, monitor: &Monitor) -> Result<(Regional, Vec<Epoch>)> {
    let depth = match settings.depth {
        Some(depth) => depth.max(1),
        None => depth::choose(data, settings, monitor)?,
    };
    train_at(depth, "Training the regional network", data, settings, monitor)
}

fn train_at(
    depth: u8,
    name: &str,
    data: TrainingData,
    settings: &Settings,
    monitor: &Monitor,
) -> Result<(Regional, Vec<Epoch>)> {
    let &Settings { epochs, learning_rate, seed, dropout, token_dropout, weight_decay, .. } = settings;
    let untrained = network::untrained(data.train, data.loss, seed, 0, |initialiser, input_layer| {
        RegionalBody::new(initialiser, input_layer, settings.shape(depth))
    });
    let batch = Schedule::batch_for(data.train, settings.batch);
    let schedule = Schedule { name, epochs, batch, learning_rate, seed };
    let regularisation = Regularisation { dropout, token_dropout, weight_decay };
    let (network, curve) = network::train(untrained, data, &schedule, regularisation, monitor)?;
    Ok((Regional { network }, curve))
}
