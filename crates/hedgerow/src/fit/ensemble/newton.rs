//! Fits the few weights of a blend by Newton's method.

use hedgerow_core::ensemble::activate;
use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::{add_scaled, dot, sum_pairs};
use hedgerow_nn::vectorised;

/// Targets, and the signals whose weighted sum should predict them. All are flat and of one length.
pub(super) struct Problem<'a> {
    pub loss: Loss,
    /// How many consecutive values share a softmax.
    pub classes: usize,
    pub signals: Vec<&'a [f32]>,
    pub targets: &'a [f32],
    /// How much each value counts.
    pub importance: &'a [f32],
}

/// What is believed of one weight before any data: a Gaussian, perhaps cut off at zero.
#[derive(Clone, Copy)]
pub(super) struct WeightPrior {
    pub mean: f32,
    pub spread: f32,
    pub signed: bool,
}

/// The loss of one probability or rating.
#[inline]
pub(super) fn misfit(loss: Loss, output: f32, target: f32) -> f32 {
    let surprise = |share: f32, chance: f32| if share > 0.0 { -share * chance.max(1e-12).ln() } else { 0.0 };
    match loss {
        Loss::CrossEntropy => surprise(target, output),
        Loss::Binary => surprise(target, output) + surprise(1.0 - target, 1.0 - output),
        Loss::Squared => 0.5 * (output - target).powi(2),
    }
}

impl Problem<'_> {
    /// The most probable weights.
    pub fn solve(&self, priors: &[WeightPrior]) -> Vec<f32> {
        let mut weights: Vec<f32> = priors.iter().map(|prior| prior.mean).collect();
        let mut outputs = self.outputs(&weights);
        let mut cost = self.cost(&weights, &outputs, priors);
        'newton: for _ in 0..30 {
            let goal = self.newton_step(&weights, &outputs, priors);
            for fraction in (0..8).map(|halvings| 0.5f32.powi(halvings)) {
                let trial: Vec<f32> =
                    weights.iter().zip(&goal).map(|(at, to)| at + fraction * (to - at)).collect();
                let trial_outputs = self.outputs(&trial);
                let gain = cost - self.cost(&trial, &trial_outputs, priors);
                if gain > 0.0 {
                    (weights, outputs, cost) = (trial, trial_outputs, cost - gain);
                    if gain > 0.01 {
                        continue 'newton;
                    }
                    break;
                }
            }
            break;
        }
        weights
    }

    pub fn outputs(&self, weights: &[f32]) -> Vec<f32> {
        let mut sums = vec![0.0; self.targets.len()];
        vectorised!(for (signal, &weight) in self.signals.iter().zip(weights) {
            add_scaled(&mut sums, signal, weight);
        });
        activate(self.loss, self.classes, &mut sums);
        sums
    }

    fn cost(&self, weights: &[f32], outputs: &[f32], priors: &[WeightPrior]) -> f64 {
        let values = outputs.iter().zip(self.targets).zip(self.importance);
        let misfit = values.map(|((&output, &target), importance)| {
            f64::from(importance * misfit(self.loss, output, target))
        });
        let doubt = weights.iter().zip(priors).filter(|(_, prior)| prior.spread > 0.0);
        misfit.chain(doubt.map(|(weight, b)| 0.5 * f64::from((weight - b.mean) / b.spread).powi(2))).sum()
    }

    /// The minimum, within the bounds, of the cost's quadratic approximation at `weights`.
    fn newton_step(&self, weights: &[f32], outputs: &[f32], priors: &[WeightPrior]) -> Vec<f32> {
        let (mut slopes, curvatures) = self.derivatives(outputs);
        let mut goal: Vec<f64> = weights.iter().map(|&weight| weight.into()).collect();
        for _ in 0..2000 {
            for (index, prior) in priors.iter().enumerate().filter(|(_, prior)| prior.spread > 0.0) {
                let stiffness = f64::from(prior.spread).powi(-2);
                let slope = slopes[index] + stiffness * (goal[index] - f64::from(prior.mean));
                let free = goal[index] - slope / (curvatures[index][index] + stiffness);
                let change = if prior.signed { free } else { free.max(0.0) } - goal[index];
                goal[index] += change;
                slopes.iter_mut().zip(&curvatures[index]).for_each(|(slope, bend)| *slope += change * bend);
            }
        }
        goal.into_iter().map(|weight| weight as f32).collect()
    }

    /// The gradient and the Hessian of the misfit.
    fn derivatives(&self, outputs: &[f32]) -> (Vec<f64>, Vec<Vec<f64>>) {
        let weighted = |term: fn(f32, f32) -> f32| -> Vec<f32> {
            let values = outputs.iter().zip(self.targets).zip(self.importance);
            values.map(|((&output, &target), importance)| importance * term(output, target)).collect()
        };
        let errors = weighted(|output, target| output - target);
        let bends = weighted(match self.loss {
            Loss::CrossEntropy => |output, _| output,
            Loss::Binary => |output, _| output * (1.0 - output),
            Loss::Squared => |_, _| 1.0,
        });
        // Scaled like this, the Hessian is the matrix of the signals' dot products.
        let scale = |signal: &&[f32]| {
            let mut scaled = signal.to_vec();
            vectorised!({
                if self.loss == Loss::CrossEntropy {
                    for (row, chances) in scaled.chunks_mut(self.classes).zip(outputs.chunks(self.classes)) {
                        let mean = dot(row, chances);
                        row.iter_mut().for_each(|value| *value -= mean);
                    }
                }
                scaled.iter_mut().zip(&bends).for_each(|(value, bend)| *value *= bend.sqrt());
            });
            scaled
        };
        let scaled: Vec<Vec<f32>> = self.signals.iter().map(scale).collect();
        let product = |a: &[f32], b: &[f32]| f64::from(vectorised!(sum_pairs(a, b, |a, b| a * b)));
        (
            self.signals.iter().map(|signal| product(signal, &errors)).collect(),
            scaled.iter().map(|a| scaled.iter().map(|b| product(a, b)).collect()).collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn random(rows: usize, columns: usize, seed: u64) -> hedgerow_nn::Matrix {
        let mut rng = hedgerow_nn::Rng::seed_from_u64(seed);
        hedgerow_nn::Matrix::zeros(rows, columns).map(|_: f32| rng.random_range(-1.0..1.0))
    }

    #[test]
    fn recovers_the_weights_behind_the_targets_and_keeps_the_bounds() {
        let signals = random(3, 3000, 1);
        let ones = vec![1.0; 3000];
        for loss in [Loss::CrossEntropy, Loss::Binary, Loss::Squared] {
            let blank = Problem {
                loss,
                classes: 3,
                signals: signals.iter_rows().collect(),
                targets: &ones,
                importance: &ones,
            };
            let targets = blank.outputs(&[2.0, -1.0, 0.5]);
            let problem = Problem { targets: &targets, ..blank };
            let free = WeightPrior { mean: 0.0, spread: 100.0, signed: true };
            let found = problem.solve(&[free; 3]);
            assert!(found.iter().zip([2.0, -1.0, 0.5]).all(|(a, b)| (a - b).abs() < 0.02), "{found:?}");
            let bounded = problem.solve(&[
                free,
                WeightPrior { signed: false, ..free },
                WeightPrior { spread: 0.0, ..free },
            ]);
            assert_eq!(bounded[1..], [0.0, 0.0]);
        }
    }
}
