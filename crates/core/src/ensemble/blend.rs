//! Stacks the scores of the neighbourhood and the frozen branches into one calibrated [`Prediction`].

use std::collections::BTreeSet;

use hedgerow_nn::Matrix;
use hedgerow_nn::loss::Loss;

use super::{Decision, Familiarity, Stacker, activate, familiarity};
use crate::Prediction;
use crate::data::{Outputs, UNFAMILIAR};
use crate::neighbours::{Points, Responses};

/// The signals that come before the frozen branches': a constant, each output's base rate, the kernel
/// readout and the neighbours' vote.
pub const NEAR_SIGNALS: usize = 4;
/// The place of the kernel readout among them.
pub const KERNEL: usize = 2;

/// The calibrated combination of a model's branches.
#[derive(Clone, Debug, Default)]
pub struct Blend {
    /// The share of the stored examples that have each label.
    pub base_rates: Vec<f32>,
    /// The neighbourhood alone, which knows every output.
    pub near: Stacker,
    /// All branches, over the outputs that the frozen ones know.
    pub full: Option<Stacker>,
    /// The outputs whose meaning has changed since the frozen branches learned it.
    pub outdated_outputs: BTreeSet<usize>,
    pub decision: Decision,
    pub familiarity: Familiarity,
}

/// What the branches say about some inputs.
pub struct BranchScores<'a> {
    pub points: &'a Points,
    pub responses: &'a Responses,
    /// The logits of each frozen branch. NaN marks rows that a branch was trained on.
    pub frozen: &'a [Matrix],
}

impl Blend {
    /// The first signals, each on about the scale of a logit.
    pub fn near_signals(&self, loss: Loss, responses: &Responses) -> Vec<Matrix> {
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
        let current = Vec::from_iter((0..known).filter(|output| !self.outdated_outputs.contains(output)));
        for (row, (scores, mixed)) in scores.iter_rows_mut().zip(mixed.iter_rows()).enumerate() {
            if branch_scores.is_unseen(row) {
                // Frozen branches abstain on classes that are new or outdated: they only divide what those leave.
                let total = |scores: &[f32]| current.iter().map(|&output| scores[output]).sum::<f32>();
                let scale = if loss == Loss::CrossEntropy && current.len() < scores.len() {
                    total(scores) / total(mixed)
                } else {
                    1.0
                };
                if scale.is_finite() {
                    current.iter().for_each(|&output| scores[output] = scale * mixed[output]);
                }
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

impl BranchScores<'_> {
    /// Whether every frozen branch has an opinion on a row that it was not trained on.
    pub fn is_unseen(&self, row: usize) -> bool {
        self.frozen.iter().all(|scores| !scores.row(row)[0].is_nan())
    }
}
