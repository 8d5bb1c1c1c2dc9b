//! Training by plain back-propagation.

use hedgerow_nn::Matrix;
use hedgerow_nn::layers::Dropout;

use super::{Body, Epoch, Labelled, Learner, Loss, Network, Schedule, Trainer, fit};
use crate::encode::Tokens;
use crate::{Monitor, Result};

/// What keeps a network from learning its examples by heart.
#[derive(Clone, Copy)]
pub struct Regularisation {
    pub dropout: f32,
    pub token_dropout: f32,
    pub weight_decay: f32,
}

impl<B: Body> Network<B> {
    /// Trains from these weights, and gives the network as it was after its best epoch on `valid`.
    pub fn train(
        self,
        (train, valid, loss): (&Labelled, &Labelled, Loss),
        schedule: &Schedule,
        regularisation: Regularisation,
        monitor: &Monitor,
    ) -> Result<(Self, Vec<Epoch>)> {
        let trainer = Trainer::new(self.clone(), train, loss, regularisation.weight_decay);
        fit(
            &mut Training { trainer, untrained: self, regularisation },
            (train, valid, loss),
            schedule,
            monitor,
        )
    }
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
        let dropout =
            (Dropout { rate: self.regularisation.dropout, seed }, self.regularisation.token_dropout);
        self.trainer
            .step(batch, rate, dropout, |head, features, d_features| head.backward(features, d_features))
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
