//! Fine-tunes the upper layers of a backbone through low-rank adapters (LoRA; Hu et al. 2021).

mod budget;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};

use hedgerow_core::branches::lora::{Lora, MOST_WINDOWS, Summary};
use hedgerow_core::encode::Encoder;
use hedgerow_core::neighbours::moments;
use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{Dense, Dropout, Initialiser, reshape};
use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::add_scaled;
use hedgerow_nn::optimise::AdamW;
use hedgerow_nn::sliced::Sliced;
use hedgerow_nn::transformer::{Adapters, Tuner, TunerState};
use rayon::prelude::*;

pub(crate) use self::budget::{Settings, Workload, plan};
use crate::fit::network::{Learner, Schedule, fit, set_base_rates};
use crate::fit::{Labelled, TrainingData};
use crate::{Epoch, Error, Input, Monitor, Result};

const RANK: usize = 16;
const LEARNING_RATE: f32 = 6e-4;
const DROPOUT: f32 = 0.1;
/// The deviation of the output layer's inputs, at which it learns at the adapters' rate.
const DEVIATION: f32 = 0.25;
/// How many inputs the centre and the scale are taken from.
const SAMPLE: usize = 32;
/// Enough tokens to repay fetching the weights. A slice goes through the layers in runs of about twice this.
const SLICE_TOKENS: usize = 192;

/// Fine-tunes `backbone`. Gives it as it was after its best epoch on `valid`, with its logits for those.
pub(crate) fn train(
    backbone: &Arc<Encoder>,
    data: TrainingData<Input>,
    settings: &Settings,
    monitor: &Monitor,
) -> Result<((Lora, Matrix), Vec<Epoch>)> {
    let untrained = untrained(backbone, data, settings)?;
    let mut training = Training::new(&untrained, data);
    let &Settings { epochs, batch, seed, .. } = settings;
    let schedule = Schedule { name: "Fine-tuning", epochs, batch, learning_rate: LEARNING_RATE, seed };
    fit(&mut training, data, &schedule, monitor)
}

fn untrained(
    backbone: &Arc<Encoder>,
    TrainingData { train, loss, .. }: TrainingData<Input>,
    settings: &Settings,
) -> Result<Lora> {
    let network =
        backbone.pretrained().ok_or_else(|| Error::usage("only a backbone can be fine-tuned"))?.transformer();
    let mut initialiser = Initialiser::new(settings.seed);
    let adapters = Adapters::new(&mut initialiser, network, settings.layers, RANK);
    // While the output layer is near zero the adapters hardly move, so they are not bent to suit noise.
    let head = Dense::new(&mut initialiser, 2 * network.width(), train.targets.columns(), 0.0);
    set_base_rates(initialiser.values(head.bias), &train.targets, loss);
    let (weights, centre, merged) = (initialiser.finish(), Matrix::default(), Arc::default());
    let tuned = Lora { backbone: backbone.clone(), adapters, centre, scale: 1.0, head, weights, merged };

    let (centre, deviations) =
        moments(&tuned.summaries(&train.tokens[train.tokens.len().saturating_sub(SAMPLE)..]));
    let deviation = (deviations.iter().map(|it| it * it).sum::<f32>() / deviations.len() as f32).sqrt();
    let (centre, scale) = (Matrix::new(1, centre.len(), centre), DEVIATION / deviation.max(0.01));
    Ok(Lora { centre, scale, merged: Arc::default(), ..tuned })
}

struct Training<'a> {
    untrained: &'a Lora,
    train: &'a Labelled<'a, Input>,
    valid: &'a [&'a Input],
    loss: Loss,
    row_weights: Vec<f32>,
    /// The tokens of each training row.
    lengths: Vec<usize>,
    tuner: Tuner<'a>,
    pub weights: Matrix,
    optimiser: AdamW,
    pub sliced: Sliced<()>,
    /// Activations are large, so there is a set for each thread and not for each slice.
    idle: Mutex<Vec<Buffers>>,
}

#[derive(Default)]
struct Buffers {
    tuner: TunerState,
    slopes: Matrix,
    gradient: Vec<f32>,
}

impl<'a> Training<'a> {
    pub fn new(untrained: &'a Lora, TrainingData { train, valid, loss }: TrainingData<'a, Input>) -> Self {
        let (backbone, count) = (untrained.pretrained(), untrained.weights.values().len());
        Self {
            untrained,
            train,
            valid: &valid.tokens,
            loss,
            row_weights: train.relative_weights(),
            lengths: train.tokens.par_iter().map(|input| backbone.tokens(input)).collect(),
            tuner: Tuner::new(backbone.transformer(), &untrained.adapters),
            weights: untrained.weights.clone(),
            optimiser: AdamW::new(count, 0.0),
            sliced: Sliced::new(count),
            idle: Mutex::default(),
        }
    }

    /// Writes the gradient of the loss of `rows`, each of which counts `share`, and returns that loss.
    fn pass(&self, rows: &[usize], share: f32, dropout: Dropout, buffers: &mut Buffers) -> f32 {
        let (tuned, weights, Buffers { tuner, slopes, gradient }) =
            (self.untrained, self.weights.values(), buffers);
        let embedded: Vec<Vec<Matrix>> =
            rows.iter().map(|&row| tuned.pretrained().embed(self.train.tokens[row], MOST_WINDOWS)).collect();
        let tokens = self.tuner.forward(weights, &Vec::from_iter(embedded.iter().flatten()), tuner);

        let mut summaries = Matrix::zeros(rows.len(), 2 * tokens.columns());
        for_each_token(&embedded, &mut summaries, |token, part, share| {
            add_scaled(part, tokens.row(token), share)
        });
        let (mut features, mut logits, mut d_features) =
            (tuned.standardised(summaries), Matrix::default(), Matrix::default());
        dropout.apply(features.values_mut());
        tuned.head.forward(weights, &features, &mut logits);
        let loss = (logits.iter_rows_mut().zip(rows))
            .map(|(logits, &row)| {
                self.loss.backward(logits, self.train.targets.row(row), self.row_weights[row] * share)
            })
            .sum();

        gradient.resize(weights.len(), 0.0);
        tuned.head.backward(weights, &features, &logits, gradient, &mut d_features);
        dropout.apply(d_features.values_mut());
        reshape(slopes, tokens.rows(), tokens.columns());
        slopes.values_mut().fill(0.0);
        for_each_token(&embedded, &mut d_features, |token, part, share| {
            add_scaled(slopes.row_mut(token), part, share * tuned.scale)
        });
        self.tuner.backward(weights, tuner, slopes, gradient);
        loss
    }

    /// Leaves the gradient of the mean loss of `batch` in the slices, and returns that loss.
    pub fn differentiate(&mut self, batch: &[usize], dropout: Dropout) -> f32 {
        let mut sliced = std::mem::replace(&mut self.sliced, Sliced::new(0));
        let tokens: usize = batch.iter().map(|&row| self.lengths[row]).sum();
        let slices = 2 * (tokens / (2 * SLICE_TOKENS)).clamp(1, 4);
        let loss = sliced.run(
            batch,
            slices,
            |row| self.lengths[row],
            |slice| {
                let mut buffers = self.idle.lock().expect("no panic while locked").pop().unwrap_or_default();
                let (mut loss, mut filled) = (0.0, 0);
                slice.gradient.fill(0.0);
                for rows in slice.rows.split_inclusive(|&row| {
                    filled = if filled >= 2 * SLICE_TOKENS { 0 } else { filled } + self.lengths[row];
                    filled >= 2 * SLICE_TOKENS
                }) {
                    loss +=
                        self.pass(rows, 1.0 / batch.len() as f32, dropout.at(rows[0] as u32), &mut buffers);
                    hedgerow_nn::vectorised!(add_scaled(&mut slice.gradient, &buffers.gradient, 1.0));
                }
                self.idle.lock().expect("no panic while locked").push(buffers);
                loss
            },
        );
        self.sliced = sliced;
        loss
    }
}

/// Calls `visit(token, part, share)` wherever `share` of a token goes into a part of an input's [`Summary`].
fn for_each_token(
    inputs: &[Vec<Matrix>],
    summaries: &mut Matrix,
    mut visit: impl FnMut(usize, &mut [f32], f32),
) {
    let mut first = 0;
    for (sequences, row) in inputs.iter().zip(summaries.iter_rows_mut()) {
        let summary = Summary::new(row, sequences);
        for sequence in sequences {
            let share = summary.share(sequence);
            visit(first, summary.firsts, share);
            (first..first + sequence.rows())
                .for_each(|token| visit(token, summary.means, 1.0 / summary.tokens as f32));
            first += sequence.rows();
        }
    }
}

impl Learner for Training<'_> {
    type Input = Input;
    /// With its logits for the validation inputs, which are too dear to compute twice.
    type Model = (Lora, Matrix);

    fn step(&mut self, batch: &[usize], rate: f32, seed: u32) -> f32 {
        let loss = self.differentiate(batch, Dropout { rate: DROPOUT, seed });
        self.optimiser.step(self.weights.values_mut(), &self.sliced.gradients(), rate);
        loss
    }

    fn finish_epoch(&mut self) -> Option<Self::Model> {
        self.weights.values().iter().all(|weight| weight.is_finite()).then(|| {
            let tuned =
                Lora { weights: self.weights.clone(), merged: Arc::default(), ..self.untrained.clone() };
            let logits = tuned.run(self.valid);
            (tuned, logits)
        })
    }

    fn restart(&mut self, model: Option<&Self::Model>) {
        self.weights = model.map_or(self.untrained, |(tuned, _)| tuned).weights.clone();
        self.optimiser = AdamW::new(self.weights.values().len(), 0.0);
    }

    fn logits((_, logits): &Self::Model, _: &[&Input]) -> Matrix {
        logits.clone()
    }
}
