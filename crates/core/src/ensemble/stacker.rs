//! Weighs the branches' scores into calibrated probabilities or ratings.

use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::{add_scaled, sigmoid, softmax};
use hedgerow_nn::{Matrix, vectorised};

/// A weight per signal. Classes share one row of weights; each label or rating has its own.
#[derive(Clone, Debug, Default)]
pub struct Stacker {
    pub weights: Matrix,
}

impl Stacker {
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

/// Turns sums of signals into probabilities, or leaves them as ratings.
pub fn activate(loss: Loss, classes: usize, values: &mut [f32]) {
    vectorised!(match loss {
        Loss::CrossEntropy => {
            for row in values.chunks_mut(classes) {
                softmax(row);
            }
        }
        Loss::Binary => {
            for value in values {
                *value = sigmoid(*value);
            }
        }
        Loss::Squared => {}
    });
}
