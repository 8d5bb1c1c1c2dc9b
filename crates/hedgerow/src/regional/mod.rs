//! The regional CNN-LSTM with attention: a convolution within each region of an input, an LSTM across the
//! regions, and attention over both the regions and the dimensions of the result.

mod body;
mod depth;
mod maxima;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::encode::Tokens;
use crate::network::{Epoch, Labelled, Loss, Network, Output, Regularisation, Schedule};
use crate::{Monitor, Result};
use body::RegionalBody;
pub use maxima::PooledConvolution;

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

/// A trained regional network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Regional {
    network: Network<RegionalBody>,
}

impl Regional {
    /// Trains a network, and returns it as it was after its best epoch on `valid`, which may be empty.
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
        let depth = match settings.depth {
            Some(depth) => depth.max(1),
            None => depth::choose((train, valid, loss), settings, monitor)?,
        };
        Self::train_at(depth, "Training the regional network", (train, valid, loss), settings, monitor)
    }

    fn train_at(
        depth: u8,
        name: &str,
        (train, valid, loss): (&Labelled, &Labelled, Loss),
        settings: &Settings,
        monitor: &Monitor,
    ) -> Result<(Self, Vec<Epoch>)> {
        let &Settings { epochs, learning_rate, seed, dropout, token_dropout, weight_decay, .. } = settings;
        let untrained = Network::new(train, loss, seed, 0, |initialiser, input_layer| {
            RegionalBody::new(initialiser, input_layer, depth, settings)
        });

        let batch = Schedule::batch_for(train, settings.batch);
        let schedule = Schedule { name, epochs, batch, learning_rate, seed };
        let regularisation = Regularisation { dropout, token_dropout, weight_decay };
        let (network, curve) = untrained.train((train, valid, loss), &schedule, regularisation, monitor)?;
        Ok((Self { network }, curve))
    }

    /// The depth at which the tree over each input is cut.
    pub fn depth(&self) -> u8 {
        self.network.body.depth
    }

    /// Answers for each input, on all threads.
    ///
    /// # Panics
    /// If the tokens are of another kind or width than those of training.
    pub fn run(&self, tokens: &[&Tokens]) -> Output {
        self.network.output(self.network.features(tokens))
    }
}
