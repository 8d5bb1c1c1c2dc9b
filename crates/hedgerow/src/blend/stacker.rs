//! Weighs the branches' scores into calibrated probabilities or ratings.

use hedgerow_nn::math::add_scaled;
use hedgerow_nn::{Matrix, vectorised};
use serde::{Deserialize, Serialize};

use super::weights::{Problem, WeightPrior, activate};
use crate::network::Loss;

/// Rows to fit a [`Stacker`] to.
pub(super) struct StackingData<'a> {
    pub loss: Loss,
    /// A matrix of scores per signal, each shaped like `targets`.
    pub signals: &'a [Matrix],
    pub targets: &'a Matrix,
    /// How much each row counts.
    pub weights: &'a [f32],
}

/// A weight per signal. Classes share one row of weights; each label or rating has its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stacker {
    weights: Matrix,
}

impl Stacker {
    pub fn fit(evidence: &StackingData, priors: &[WeightPrior]) -> Self {
        /// How far one output's weights are expected to stray from those that suit all outputs.
        const OWN_SPREAD: f32 = 0.15;
        let StackingData { loss, signals, targets, weights } = *evidence;
        let outputs = targets.columns();
        let mut importance: Vec<f32> = (targets.iter_rows().zip(weights))
            .flat_map(|(row, &weight)| {
                row.iter().map(move |target| if target.is_nan() { 0.0 } else { weight })
            })
            .collect();
        let targets = softened(loss, targets);
        let signals: Vec<&[f32]> = signals.iter().map(Matrix::values).collect();
        let solve = |signals: &[&[f32]], targets: &[f32], importance: &[f32], priors: &[WeightPrior]| {
            Problem { loss, classes: outputs, signals: signals.to_vec(), targets, importance }.solve(priors)
        };
        if loss == Loss::Squared {
            // The less noise there is, the more a squared error says against the priors.
            let problem = Problem {
                loss,
                classes: outputs,
                signals: signals.clone(),
                targets: &targets,
                importance: &importance,
            };
            let fitted = problem.outputs(&problem.solve(priors));
            let errors = fitted.iter().zip(&targets).zip(&importance).map(|((a, b), w)| w * (a - b).powi(2));
            let precision = (importance.iter().sum::<f32>() + 1.0) / (errors.sum::<f32>() + 1.0);
            importance.iter_mut().for_each(|importance| *importance *= precision);
        }
        let shared = solve(&signals, &targets, &importance, priors);
        if loss == Loss::CrossEntropy || outputs == 1 {
            return Self { weights: Matrix::from_rows(priors.len(), [shared]) };
        }
        let near_shared: Vec<WeightPrior> = (priors.iter().zip(shared))
            .map(|(&prior, mean)| WeightPrior { mean, spread: prior.spread.min(OWN_SPREAD), ..prior })
            .collect();
        let own = (0..outputs).map(|output| {
            let column =
                |values: &[f32]| values.iter().skip(output).step_by(outputs).copied().collect::<Vec<_>>();
            let signals: Vec<Vec<f32>> = signals.iter().map(|signal| column(signal)).collect();
            let signals: Vec<&[f32]> = signals.iter().map(Vec::as_slice).collect();
            solve(&signals, &column(&targets), &column(&importance), &near_shared)
        });
        Self { weights: Matrix::from_rows(priors.len(), own) }
    }

    /// A signal's weight, averaged over the outputs.
    pub fn weight(&self, signal: usize) -> f32 {
        self.weights.iter_rows().map(|row| row[signal]).sum::<f32>() / self.weights.rows() as f32
    }

    pub fn mix(&self, loss: Loss, signals: &[Matrix]) -> Matrix {
        let mut mixed = Matrix::zeros(signals[0].rows(), signals[0].columns());
        self.add(0, signals, &mut mixed);
        activate(loss, mixed.columns(), mixed.values_mut());
        mixed
    }

    /// Adds the weighted `signals`, which are those from the `first` on.
    pub fn add(&self, first: usize, signals: &[Matrix], mixed: &mut Matrix) {
        for (index, signal) in (first..).zip(signals) {
            if self.weights.rows() == 1 {
                vectorised!(add_scaled(mixed.values_mut(), signal.values(), self.weights.row(0)[index]));
                continue;
            }
            let scores = signal.values().iter().zip(self.weights.iter_rows().cycle());
            for (sum, (score, weights)) in mixed.values_mut().iter_mut().zip(scores) {
                *sum += weights[index] * score;
            }
        }
    }
}

/// The targets with no NaN, and with one row's worth of doubt spread over classes, so that a small set
/// without errors does not teach certainty.
fn softened(loss: Loss, targets: &Matrix) -> Vec<f32> {
    const ROWS_THAT_NEED_NONE: usize = 500;
    let doubt = match loss {
        Loss::CrossEntropy if targets.rows() < ROWS_THAT_NEED_NONE => 1.0 / (targets.rows() + 1) as f32,
        _ => 0.0,
    };
    let even = doubt / targets.columns() as f32;
    targets
        .values()
        .iter()
        .map(|target| if target.is_nan() { 0.0 } else { (1.0 - doubt) * target + even })
        .collect()
}
