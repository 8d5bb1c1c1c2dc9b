//! A loss that a change in the mix of targets does not move.
//!
//! In a sorted stream, any model that has seen the last few rows can tell the next one's class. That says nothing
//! against older examples. So each model is told the mix of the rows that it is scored on, and its scores are moved
//! there from the mix that it was fitted to, by Bayes' rule (Saerens, Latinne and Decaestecker 2002). What is left
//! to score is whether it knows which inputs go with which targets.

use half::f16;
use hedgerow_core::ensemble::Decision;
use hedgerow_core::predictor::Predictor;
use hedgerow_nn::Matrix;

use crate::Task;

/// The probability that is spread over all classes, so that none is ruled out.
const DOUBT: f32 = 0.04;

/// The mean and the mean square of each output over some targets.
#[derive(Clone, Default)]
pub(super) struct Mix {
    sums: Vec<Sums>,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    weight: f32,
    values: f32,
    squares: f32,
}

impl Mix {
    /// The mix of targets with these weights.
    pub fn of<'a>(targets: impl Iterator<Item = (f32, &'a [f16])>) -> Self {
        let mut sums = Vec::new();
        for (weight, target) in targets {
            sums.resize(target.len(), Sums::default());
            for (sums, value) in sums.iter_mut().zip(target).filter(|(_, value)| !value.is_nan()) {
                sums.weight += weight;
                if value.to_bits() != 0 {
                    sums.values += weight * value.to_f32();
                    sums.squares += weight * value.to_f32().powi(2);
                }
            }
        }
        Self { sums }
    }

    fn of_rows(targets: &Matrix<f16>) -> Self {
        Self::of(targets.iter_rows().map(|target| (1.0, target)))
    }

    /// Whether any of the targets has a value for `output`.
    pub fn has(&self, output: usize) -> bool {
        self.sums.get(output).is_some_and(|sums| sums.weight > 0.0)
    }

    pub fn mean(&self, output: usize) -> f32 {
        self.sums.get(output).map_or(0.0, |sums| sums.values / sums.weight.max(f32::MIN_POSITIVE))
    }

    fn variance(&self, output: usize) -> f32 {
        let sums = self.sums[output];
        (sums.squares / sums.weight.max(f32::MIN_POSITIVE) - self.mean(output).powi(2)).max(0.0)
    }
}

/// Squared errors, on one scale for all tasks.
pub(super) struct Loss {
    task: Task,
    /// The variance of the model's usual error on each rating.
    noise: Vec<f32>,
}

impl Loss {
    pub fn new(predictor: &Predictor) -> Self {
        /// The width of a normal distribution's 90% interval, in deviations.
        const WIDTH: f32 = 3.29;
        /// A model that is all but exact must not take each rounding error for a change.
        const LEAST_NOISE: f32 = 0.01;
        let variance = |[low, high]: &[f32; 2]| ((high - low) / WIDTH).powi(2).max(LEAST_NOISE);
        let noise = match &predictor.ensemble.blend.decision {
            Decision::Margins(margins) => margins.iter().map(variance).collect(),
            _ => Vec::new(),
        };
        Self { task: predictor.outputs.task, noise }
    }

    /// The loss of one score, which is none where the target is missing.
    pub fn of(&self, output: usize, score: f32, target: f16) -> f32 {
        match self.task {
            _ if target.is_nan() => 0.0,
            Task::Rating => self.scale(output) * (score - target.to_f32()).powi(2),
            _ => (score.clamp(0.0, 1.0) - target.to_f32()).powi(2),
        }
    }

    /// Each output's loss over a block of rows, for a model that was fitted to the mix `known` and is told theirs.
    pub fn of_block(&self, mut scores: Matrix, known: &Mix, targets: &Matrix<f16>) -> Vec<f32> {
        let told = Mix::of_rows(targets);
        let mut losses = vec![0.0; targets.columns()];
        for (scores, target) in scores.iter_rows_mut().zip(targets.iter_rows()) {
            self.shift(scores, known, &told);
            for (output, loss) in losses.iter_mut().enumerate() {
                *loss += self.of(output, scores[output], target[output]);
            }
        }
        losses
    }

    /// The same for the model that is to be beaten. On random labels, any vague model beats a confident one. So
    /// where its scores are unrelated to the targets, it loses no more than the mix alone would.
    pub fn to_beat(&self, scores: Matrix, known: &Mix, targets: &Matrix<f16>) -> Vec<f32> {
        /// In standard errors. One block of random labels in eight passes, and a win takes four close together.
        const BEYOND_CHANCE: f32 = 1.5;
        let (told, rows) = (Mix::of_rows(targets), targets.rows() as f32);
        let most = |output: usize| {
            let mean_score = scores.iter_rows().map(|row| row[output]).sum::<f32>() / rows;
            let (mut target_squares, mut score_squares, mut products) = (0.0f32, 0.0f32, 0.0f32);
            for (scores, target) in
                scores.iter_rows().zip(targets.iter_rows()).filter(|(_, it)| !it[output].is_nan())
            {
                let score = scores[output] - mean_score;
                let target = target[output].to_f32() - told.mean(output);
                target_squares += target * target;
                score_squares += score * score;
                products += score * target;
            }
            let standard_error = (target_squares * score_squares / rows).sqrt();
            let is_related = products.abs() > BEYOND_CHANCE * standard_error;
            if is_related { f32::INFINITY } else { self.scale(output) * target_squares }
        };
        let bounds = Vec::from_iter((0..targets.columns()).map(most));
        self.of_block(scores, known, targets)
            .into_iter()
            .zip(bounds)
            .map(|(loss, most)| loss.min(most))
            .collect()
    }

    /// What a squared error is multiplied by.
    fn scale(&self, output: usize) -> f32 {
        /// The usual error of a rating costs as much as that of a fair two-class model.
        const USUAL_LOSS: f32 = 0.125;
        self.noise.get(output).map_or(1.0, |noise| USUAL_LOSS / noise)
    }

    /// Moves one row's scores from one mix to another.
    fn shift(&self, scores: &mut [f32], from: &Mix, to: &Mix) {
        let doubt = DOUBT / if self.task == Task::Class { scores.len() as f32 } else { 2.0 };
        let weigh = |chance: f32, from: f32, to: f32| to * (chance.clamp(0.0, 1.0) + doubt) / (from + doubt);
        for (output, score) in scores.iter_mut().enumerate() {
            let (old_mean, new_mean) = (from.mean(output), to.mean(output));
            *score = match self.task {
                Task::Rating => {
                    // All three are taken to be normal, so their precisions add up.
                    let noise = self.noise[output];
                    let (old, new) = (from.variance(output).max(noise), to.variance(output).max(1e-6));
                    (*score / noise - old_mean / old + new_mean / new)
                        / (noise.recip() - old.recip() + new.recip())
                }
                Task::Multilabel => {
                    let present = weigh(*score, old_mean, new_mean);
                    present / (present + weigh(1.0 - *score, 1.0 - old_mean, 1.0 - new_mean))
                }
                _ => weigh(*score, old_mean, new_mean),
            };
        }
        if self.task == Task::Class {
            let total: f32 = scores.iter().sum();
            scores.iter_mut().for_each(|score| *score /= total);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(rows: &[[f32; 2]]) -> Matrix<f16> {
        Matrix::from_rows(2, rows).map(f16::from_f32)
    }

    fn mix(rows: &[[f32; 2]]) -> Mix {
        Mix::of_rows(&targets(rows))
    }

    const BOTH: [[f32; 2]; 2] = [[1.0, 0.0], [0.0, 1.0]];

    #[test]
    fn rows_of_one_target_cost_no_model_anything_but_mixed_rows_do() {
        for task in [Task::Class, Task::Multilabel, Task::Rating] {
            let loss = Loss { task, noise: vec![0.1; 2] };
            let of = |scores: [[f32; 2]; 2], truth: [[f32; 2]; 2]| {
                loss.of_block(Matrix::from_rows(2, scores), &mix(&BOTH), &targets(&truth))[0]
            };
            let swapped = [BOTH[1], BOTH[0]];
            assert!(of(swapped, [BOTH[0]; 2]) < 1e-6, "{task}");
            assert!(of(BOTH, BOTH) < 0.01 && of(swapped, BOTH) > 1.9, "{task}");
        }
    }

    #[test]
    fn a_model_is_excused_on_unrelated_targets_but_not_on_opposite_ones() {
        let loss = Loss { task: Task::Class, noise: Vec::new() };
        let to_beat = |class: fn(usize) -> usize| {
            let truth = Vec::from_iter((0..16).map(|row| BOTH[class(row) % 2]));
            loss.to_beat(Matrix::from_rows(2, BOTH.repeat(8)), &mix(&BOTH), &targets(&truth))[0]
        };
        assert!(to_beat(|row| row) < 0.01);
        assert_eq!(to_beat(|row| row / 2), 4.0);
        assert!(to_beat(|row| row + 1) > 15.0);
    }

    #[test]
    fn a_score_that_is_only_the_old_mix_becomes_the_new_mix() {
        let (old, new) = (mix(&BOTH), mix(&[BOTH[0], BOTH[0], BOTH[0], BOTH[1]]));
        for task in [Task::Class, Task::Multilabel, Task::Rating] {
            let mut scores = [0.5, 0.5];
            Loss { task, noise: vec![0.25; 2] }.shift(&mut scores, &old, &new);
            assert!((scores[0] - 0.75).abs() < 1e-5 && (scores[1] - 0.25).abs() < 1e-5, "{task}: {scores:?}");
        }
    }
}
