//! Joins the branches' scores into one calibrated [`Prediction`].
//!
//! The neighbourhood can be refitted at any time; the other branches are frozen after training. A
//! [`CalibrationSet`] remembers what the frozen branches said about examples that they never saw. From it and
//! the neighbourhood's leave-out responses, a [`Blend`] is fitted, and fitted again as the model learns.

mod calibration;
mod decide;
mod familiarity;
mod stacker;
mod weights;

use half::f16;
use hedgerow_nn::Matrix;
use serde::{Deserialize, Serialize};

pub(crate) use self::calibration::CalibrationSet;
use self::decide::Decision;
pub(crate) use self::familiarity::Familiarity;
use self::stacker::{Stacker, StackingData};
use self::weights::{WeightPrior, activate};
use crate::neighbours::{Neighbourhood, Points, Responses};
use crate::network::Loss;
use crate::outputs::{Outputs, labels_in};
use crate::prediction::UNFAMILIAR;
use crate::{Prediction, Task};

/// The signals that come before the frozen branches': a constant, each output's base rate, the kernel
/// readout and the neighbours' vote.
const NEAR_SIGNALS: usize = 4;
const KERNEL: usize = 2;
/// With fewer rows than this, a calibration set's subset is too small to stand for the whole.
const ENOUGH_ROWS: usize = 200;

/// The calibrated combination of a model's branches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Blend {
    /// The share of the stored examples that have each label.
    base_rates: Vec<f32>,
    /// The neighbourhood alone, which knows every output.
    near: Stacker,
    /// All branches, over the outputs that the frozen ones know.
    full: Option<Stacker>,
    decision: Decision,
    familiarity: Familiarity,
}

/// What the branches say about some inputs.
pub(crate) struct BranchScores<'a> {
    pub points: &'a Points,
    pub responses: &'a Responses,
    /// The logits of each frozen branch. NaN marks rows that a branch was trained on.
    pub frozen: &'a [Matrix],
}

impl Blend {
    /// Fits to the calibration set's rows. Unless `with_neighbours`, the frozen branches answer alone.
    pub fn fit(
        outputs: &Outputs,
        neighbourhood: &Neighbourhood,
        calibration: &BranchScores,
        with_neighbours: bool,
    ) -> Self {
        let loss = outputs.loss();
        let mut counts = vec![0.0; outputs.len()];
        for (tag, target) in neighbourhood.entries().filter(|_| loss != Loss::Squared) {
            labels_in(target).for_each(|output| counts[output] += tag.weight);
        }
        let total: f32 = neighbourhood.entries().map(|(tag, _)| tag.weight).sum();
        let base_rates = counts.iter().map(|count| (count + 1e-3) / (total + 2e-3)).collect();
        let mut blend = Self { base_rates, ..Self::default() };

        let targets = calibration.points.targets.map(f16::to_f32);
        let weights = row_weights(outputs.task, calibration.points, neighbourhood);
        let signals = blend.near_signals(loss, calibration.responses);
        let prior = |mean, spread, signed| WeightPrior { mean, spread, signed };
        let priors =
            [prior(0.0, 1.0, true), prior(0.0, 1.0, true), prior(1.0, 1.0, false), prior(0.0, 0.5, false)];
        blend.near = Stacker::fit(
            &StackingData { loss, signals: &signals, targets: &targets, weights: &weights },
            &priors,
        );

        let unseen = Vec::from_iter((0..targets.rows()).filter(|&row| calibration.is_unseen(row)));
        if let Some(known) = calibration.frozen.first().map(Matrix::columns) {
            let is_known =
                |row: &usize| loss != Loss::CrossEntropy || targets.row(*row)[..known].contains(&1.0);
            let rows: Vec<usize> = unseen.iter().copied().filter(is_known).collect();
            let cut = |matrix: &Matrix| matrix.select(&rows).resized(rows.len(), known);
            let signals: Vec<Matrix> = signals.iter().chain(calibration.frozen).map(cut).collect();
            let weights: Vec<f32> = rows.iter().map(|&row| weights[row]).collect();
            let evidence =
                StackingData { loss, signals: &signals, targets: &cut(&targets), weights: &weights };
            blend.full =
                Some(Stacker::fit(&evidence, &blend.full_priors(calibration.frozen.len(), with_neighbours)));
        }

        let judged = if unseen.len() >= ENOUGH_ROWS || (!with_neighbours && unseen.len() > 1) {
            unseen
        } else {
            Vec::from_iter(0..targets.rows())
        };
        blend.decision =
            Decision::fit(loss, &blend.scores(loss, calibration).select(&judged), &targets.select(&judged));
        let signs = familiarity::signs(loss, calibration.responses);
        blend.familiarity = Familiarity::fit(&signs.into_iter().flatten().collect::<Vec<_>>());
        blend
    }

    /// A few hundred rows cannot place many weights, so these start from what the neighbourhood earned.
    fn full_priors(&self, branches: usize, with_neighbours: bool) -> Vec<WeightPrior> {
        const SPREAD: f32 = 0.2;
        const FROZEN_SHARE: f32 = 0.3;
        let near = (0..NEAR_SIGNALS).map(|signal| {
            let mean = if with_neighbours { (1.0 - FROZEN_SHARE) * self.near.weight(signal) } else { 0.0 };
            match signal {
                ..KERNEL => WeightPrior { mean, spread: 0.5, signed: true },
                _ => WeightPrior { mean, spread: if with_neighbours { SPREAD } else { 0.0 }, signed: false },
            }
        });
        let (mean, spread) = if with_neighbours {
            (FROZEN_SHARE / branches as f32, SPREAD)
        } else {
            (1.0 / branches as f32, 0.5)
        };
        near.chain(std::iter::repeat_n(WeightPrior { mean, spread, signed: false }, branches)).collect()
    }

    /// The first signals, each on about the scale of a logit.
    fn near_signals(&self, loss: Loss, responses: &Responses) -> Vec<Matrix> {
        let (rows, outputs) = (responses.kernel.rows(), responses.kernel.columns());
        // A ridge response estimates a probability, but strays past 0 and 1.
        let positive = |value: f32| (value + (value * value + 0.002).sqrt()) / 2.0;
        let as_logit = |response: &Matrix| match loss {
            Loss::CrossEntropy => {
                let gain = 3.0 + (outputs as f32).ln() * 1.5;
                response.map(|value| gain * value)
            }
            Loss::Binary => {
                response.map(|value| (positive(value).max(1e-6) / positive(1.0 - value).max(1e-6)).ln())
            }
            Loss::Squared => response.clone(),
        };
        let repeated = |row: Matrix| Matrix::from_rows(outputs, std::iter::repeat_n(row.values(), rows));
        let [constant, base_rates] = self.fixed_signals(loss).map(repeated);
        vec![constant, base_rates, as_logit(&responses.kernel), as_logit(&responses.vote)]
    }

    /// One row of each signal that is the same for all inputs.
    fn fixed_signals(&self, loss: Loss) -> [Matrix; KERNEL] {
        let rates = Matrix::new(1, self.base_rates.len(), self.base_rates.clone());
        let logit = |rate: f32| match loss {
            Loss::CrossEntropy => rate.ln(),
            Loss::Binary => (rate / (1.0 - rate).max(1e-6)).ln(),
            Loss::Squared => 0.0,
        };
        [rates.map(|_| 1.0), rates.map(logit)]
    }

    /// [`Self::scores`] for a blend whose frozen branches answer alone, from their logits.
    pub fn scores_alone(&self, loss: Loss, frozen: &[Matrix]) -> Matrix {
        let (stacker, outputs) = (self.full.as_ref().unwrap_or(&self.near), self.base_rates.len());
        let mut start = Matrix::zeros(1, outputs);
        stacker.add(0, &self.fixed_signals(loss), &mut start);
        let mut scores = Matrix::from_rows(outputs, std::iter::repeat_n(start.values(), frozen[0].rows()));
        stacker.add(NEAR_SIGNALS, frozen, &mut scores);
        activate(loss, outputs, scores.values_mut());
        scores
    }

    /// Probabilities, or standardised ratings.
    pub fn scores(&self, loss: Loss, branch_scores: &BranchScores) -> Matrix {
        let signals = self.near_signals(loss, branch_scores.responses);
        let mut scores = self.near.mix(loss, &signals);
        let (Some(full), Some(first)) = (&self.full, branch_scores.frozen.first()) else { return scores };
        let known = first.columns();
        let signals: Vec<Matrix> =
            signals.iter().chain(branch_scores.frozen).map(|s| s.resized(s.rows(), known)).collect();
        let mixed = full.mix(loss, &signals);
        for (row, (scores, mixed)) in scores.iter_rows_mut().zip(mixed.iter_rows()).enumerate() {
            if branch_scores.is_unseen(row) {
                // Frozen branches abstain on classes learned since: they only divide what those leave.
                let newer: f32 = scores[known..].iter().sum();
                let left = if loss == Loss::CrossEntropy { (1.0 - newer).max(0.0) } else { 1.0 };
                scores.iter_mut().zip(mixed).for_each(|(score, mixed)| *score = left * mixed);
            }
        }
        scores
    }

    /// The predictions that `scores` amount to.
    pub fn predictions(
        &self,
        outputs: &Outputs,
        branch_scores: &BranchScores,
        scores: &Matrix,
    ) -> Vec<Prediction> {
        let signs = familiarity::signs(outputs.loss(), branch_scores.responses);
        self.predictions_given(outputs, scores, signs.into_iter().map(|signs| self.familiarity.of(signs)))
    }

    /// The same, with familiarities that were found another way.
    pub fn predictions_given(
        &self,
        outputs: &Outputs,
        scores: &Matrix,
        familiarities: impl Iterator<Item = f32>,
    ) -> Vec<Prediction> {
        let predict = |(scores, familiarity)| Prediction {
            answer: self.decision.answer(outputs, scores),
            familiarity,
            unfamiliar: familiarity < UNFAMILIAR,
        };
        scores.iter_rows().zip(familiarities).map(predict).collect()
    }

    /// The weights of the kernel readout, the vote and each of `frozen` branches.
    pub fn weights(&self, frozen: usize) -> Vec<f32> {
        let stacker = self.full.as_ref().unwrap_or(&self.near);
        (KERNEL..NEAR_SIGNALS + frozen).map(|signal| stacker.weight(signal)).collect()
    }
}

/// How much each row of a calibration set counts in the fit.
fn row_weights(task: Task, points: &Points, neighbourhood: &Neighbourhood) -> Vec<f32> {
    /// Taken at its true share, a class rarer than this beside the commonest would hardly ever be predicted.
    const LEAST_SHARE: f32 = 0.1;
    let judged = points.can_be_judged(task, neighbourhood.entries());
    let mut weights: Vec<f32> =
        points.tags.iter().zip(judged).map(|(tag, it)| tag.weight * f32::from(it)).collect();
    if task == Task::Class {
        let (classes, totals) = points.weigh_classes(weights.iter().copied());
        let least = LEAST_SHARE * totals.iter().copied().fold(0.0, f32::max);
        for (weight, class) in weights.iter_mut().zip(classes) {
            *weight = weight.max(*weight / totals[class] * least);
        }
    }
    weights
}

impl BranchScores<'_> {
    /// Whether every frozen branch has an opinion on a row that it was not trained on.
    pub fn is_unseen(&self, row: usize) -> bool {
        self.frozen.iter().all(|scores| !scores.row(row)[0].is_nan())
    }
}
