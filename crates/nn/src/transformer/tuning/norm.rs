//! Layer normalisation with frozen factors.

use crate::layers::reshape;
use crate::math::{dot, sum, sum_pairs};
use crate::transformer::Norm;
use crate::{Matrix, vectorised};

/// The output of a [`Norm`], with what its backward pass needs.
#[derive(Default)]
pub(super) struct Normalised {
    pub values: Matrix,
    /// The rows before they were scaled and shifted.
    standard: Matrix,
    inverse_deviations: Vec<f32>,
}

impl Normalised {
    pub fn forward(&mut self, norm: &Norm, epsilon: f32, input: &Matrix) {
        let share = 1.0 / input.columns() as f32;
        reshape(&mut self.values, input.rows(), input.columns());
        reshape(&mut self.standard, input.rows(), input.columns());
        self.inverse_deviations.clear();
        let outputs = self.standard.iter_rows_mut().zip(self.values.iter_rows_mut());
        vectorised!(for (row, (standard, values)) in input.iter_rows().zip(outputs) {
            let mean = sum(row) * share;
            let inverse =
                1.0 / (sum_pairs(row, row, |x, _| (x - mean) * (x - mean)) * share + epsilon).sqrt();
            self.inverse_deviations.push(inverse);
            let factors = norm.scale.values().iter().zip(norm.shift.values());
            for (((x, standard), value), (scale, shift)) in row.iter().zip(standard).zip(values).zip(factors)
            {
                *standard = (x - mean) * inverse;
                *value = *standard * scale + shift;
            }
        });
    }

    /// Turns the gradient of the output into that of the input.
    pub fn backward(&self, norm: &Norm, slopes: &mut Matrix) {
        let share = 1.0 / slopes.columns() as f32;
        let kept = self.standard.iter_rows().zip(&self.inverse_deviations);
        vectorised!(for (slopes, (standard, inverse)) in slopes.iter_rows_mut().zip(kept) {
            for (slope, scale) in slopes.iter_mut().zip(norm.scale.values()) {
                *slope *= scale;
            }
            let (mean, along) = (sum(slopes) * share, dot(slopes, standard) * share);
            for (slope, standard) in slopes.iter_mut().zip(standard) {
                *slope = (*slope - mean - standard * along) * inverse;
            }
        });
    }
}
