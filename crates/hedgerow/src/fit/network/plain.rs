//! Training by plain back-propagation.

use hedgerow_core::branches::network::{Body, Network};
use hedgerow_core::encode::Tokens;
use hedgerow_nn::Matrix;
use hedgerow_nn::layers::Dropout;

use super::{Learner, Schedule, Trainer, fit};
use crate::fit::TrainingData;
use crate::{Epoch, Monitor, Result};

/// What keeps a network from learning its examples by heart.
#[derive(Clone, Copy)]
pub struct Regularisation {
    /// The share of hidden values that a step drops.
    pub dropout: f32,
    /// The share of wide tokens' values that a step drops.
    pub token_dropout: f32,
    /// AdamW's weight decay.
    pub weight_decay: f32,
}

/// Trains from the weights of `network`, and gives it as it was after its best epoch.
pub fn train<B: Body>(
    network: Network<B>,
    data: TrainingData,
    schedule: &Schedule,
    regularisation: Regularisation,
    monitor: &Monitor,
) -> Result<(Network<B>, Vec<Epoch>)> {
    let trainer = Trainer::new(network.clone(), data.train, data.loss, regularisation.weight_decay);
    fit(&mut Training { trainer, untrained: network, regularisation }, data, schedule, monitor)
}

struct Training<'a, B: Body> {
    trainer: Trainer<'a, B>,
    untrained: Network<B>,
    regularisation: Regularisation,
}

impl<B: Body> Learner for Training<'_, B> {
    type Input = Tokens;
    type Model = Network<B>;

    fn step(&mut self, batch: &[usize], rate: f32, seed: u32) -> f32 {
        let Regularisation { dropout, token_dropout, .. } = self.regularisation;
        self.trainer.step(
            batch,
            rate,
            Dropout { rate: dropout, seed },
            token_dropout,
            |head, features, d_features| head.backward(features, d_features),
        )
    }

    fn finish_epoch(&mut self) -> Option<Network<B>> {
        self.trainer.network.is_finite().then(|| self.trainer.network.clone())
    }

    fn restart(&mut self, model: Option<&Network<B>>) {
        self.trainer.restart(model.unwrap_or(&self.untrained));
    }

    fn logits(model: &Network<B>, inputs: &[&Tokens]) -> Matrix {
        model.output(model.features(inputs)).logits
    }
}
