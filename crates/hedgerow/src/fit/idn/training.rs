//! The EM loop: an epoch's steps are the M-step, and the end of an epoch is the E-step.

use hedgerow_core::branches::idn::{Cnn, Idn, StoredResponses, choose_stored, side_by_side};
use hedgerow_core::branches::network::Body;
use hedgerow_core::encode::Tokens;
use hedgerow_nn::Matrix;
use hedgerow_nn::layers::Dropout;
use hedgerow_nn::loss::Loss;

use super::admm::Duals;
use super::{Settings, Solver};
use crate::fit::network::{Learner, Trainer};
use crate::fit::{Labelled, network};

pub(super) struct Training<'a> {
    settings: &'a Settings,
    trainer: Trainer<'a, Cnn>,
    /// The training rows that can be neighbours.
    stored: Vec<usize>,
    /// The neighbourhood map of each training row.
    pub maps: Matrix,
    duals: Option<Duals>,
}

impl<'a> Training<'a> {
    pub fn new(train: &'a Labelled, loss: Loss, settings: &'a Settings) -> Self {
        let (rows, map_width) =
            (train.tokens.len(), StoredResponses::map_width(loss, train.targets.columns()));
        let network =
            network::untrained(train, loss, settings.seed, map_width, |initialiser, input_layer| {
                Cnn::new(initialiser, input_layer, &train.tokens)
            });
        Self {
            settings,
            duals: (settings.solver == Solver::Admm).then(|| Duals::zeros(rows, network.body.width())),
            trainer: Trainer::new(network, train, loss, settings.weight_decay),
            stored: choose_stored(&train.targets, settings.stored, settings.seed),
            maps: Matrix::zeros(rows, map_width),
        }
    }
}

impl Learner for Training<'_> {
    type Input = Tokens;
    type Model = Idn;

    fn step(&mut self, batch: &[usize], rate: f32, seed: u32) -> f32 {
        let (maps, duals) = (&self.maps, &self.duals);
        let dropout = Dropout { rate: self.settings.dropout, seed };
        self.trainer.step(batch, rate, dropout, dropout.rate, |head, z, d_z| {
            let (rows, share) = (head.rows, head.share);
            let mut backward = |z: &Matrix| {
                let mut input = side_by_side(z, rows.iter().map(|&row| maps.row(row)), maps.columns());
                let mut d_input = Matrix::default();
                let loss = head.backward(&mut input, &mut d_input);
                (loss, Matrix::from_rows(z.columns(), d_input.iter_rows().map(|row| &row[..z.columns()])))
            };
            let loss;
            (loss, *d_z) = match duals {
                Some(duals) => duals.step(rows, share, z, backward),
                None => backward(z),
            };
            loss
        })
    }

    fn finish_epoch(&mut self) -> Option<Idn> {
        let Trainer { network, train, loss, .. } = &self.trainer;
        let features = network.features(&train.tokens);
        let keys = features.select(&self.stored);
        let previous_maps = self.stored.iter().map(|&row| self.maps.row(row));
        let mut responses = network.output(side_by_side(&keys, previous_maps, self.maps.columns())).logits;
        responses.iter_rows_mut().for_each(|logits| loss.respond(logits));
        if !network.is_finite()
            || !keys.values().iter().chain(responses.values()).all(|value| value.is_finite())
        {
            return None;
        }
        let neighbourhood =
            StoredResponses { keys, responses, neighbours: self.settings.neighbours, loss: *loss };
        self.maps =
            neighbourhood.maps(&features, |row, key| train.groups[row] != train.groups[self.stored[key]]);
        Some(Idn { network: network.clone(), neighbourhood })
    }

    fn restart(&mut self, model: Option<&Idn>) {
        *self = Self::new(self.trainer.train, self.trainer.loss, self.settings);
        if let Some(model) = model {
            self.trainer.network = model.network.clone();
            self.finish_epoch();
        }
    }

    fn logits(model: &Idn, inputs: &[&Tokens]) -> Matrix {
        model.run(inputs).logits
    }

    fn rows_per_finish(&self) -> usize {
        self.maps.rows()
    }
}
