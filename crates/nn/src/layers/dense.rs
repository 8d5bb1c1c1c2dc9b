//! The fully connected layer.

use super::{Block, Initialiser, reshape};
use crate::math::add_scaled;
use crate::product::{multiply, multiply_add};
use crate::{Matrix, vectorised};

/// `output = input · W + b`.
#[derive(Clone, Debug)]
pub struct Dense {
    /// `W`, with a row per input.
    pub matrix: Block,
    /// `b`.
    pub bias: Block,
}

impl Dense {
    /// A layer whose outputs start at `gain` times the scale of its inputs.
    pub fn new(initialiser: &mut Initialiser, inputs: usize, outputs: usize, gain: f32) -> Self {
        let matrix = initialiser.random(inputs, outputs, gain / (inputs as f32).sqrt());
        Self { matrix, bias: initialiser.zeros(1, outputs) }
    }

    /// The width of the output.
    pub fn outputs(&self) -> usize {
        self.matrix.columns
    }

    /// Computes a row of `output` for each row of `input`.
    pub fn forward(&self, weights: &[f32], input: &Matrix, output: &mut Matrix) {
        reshape(output, input.rows(), self.outputs());
        output.iter_rows_mut().for_each(|row| row.copy_from_slice(self.bias.of(weights)));
        multiply_add(output.view_mut(), input.view(), self.matrix.view(weights), 1.0);
    }

    /// Writes the gradients of this layer's weights and of its input.
    pub fn backward(
        &self,
        weights: &[f32],
        input: &Matrix,
        d_output: &Matrix,
        gradient: &mut [f32],
        d_input: &mut Matrix,
    ) {
        multiply(self.matrix.view_mut(gradient), input.view().transpose(), d_output.view());
        sum_rows(d_output, self.bias.of_mut(gradient));
        reshape(d_input, input.rows(), input.columns());
        multiply(d_input.view_mut(), d_output.view(), self.matrix.view(weights).transpose());
    }
}

/// Writes the sum of each column: the gradient of a bias.
pub(super) fn sum_rows(matrix: &Matrix, sums: &mut [f32]) {
    sums.fill(0.0);
    vectorised!(for row in matrix.iter_rows() {
        add_scaled(sums, row, 1.0);
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::check::check_gradients;

    #[test]
    fn gradients_match_finite_differences() {
        let mut initialiser = Initialiser::new(1);
        let layer = Dense::new(&mut initialiser, 5, 3, 1.0);
        check_gradients(
            initialiser,
            (4, 5),
            |weights, input, _: &mut (), output| layer.forward(weights, input, output),
            |weights, input, _, d_output, gradient, d_input| {
                layer.backward(weights, input, d_output, gradient, d_input);
            },
        );
    }
}
