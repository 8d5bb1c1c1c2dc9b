//! The methods that the two papers compare against, on hedgerow's own layers and trainer.
//!
//! The neighbourhood paper describes its three rivals in a few sentences each, so these are small
//! reconstructions for any kind of input, and not their authors' models. None learns token vectors.

mod hcdl;
mod lstm;
mod mcdl;
mod mscdl;
#[cfg(test)]
mod tests;

use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{Convolution, ConvolutionState, Size};

pub use self::hcdl::Hcdl;
pub use self::lstm::PlainLstm;
pub use self::mcdl::Mcdl;
pub use self::mscdl::Mscdl;

const POINT: Size = Size { rows: 1, columns: 1 };
const FILTERS: usize = 64;

/// The buffers of one convolution.
#[derive(Default)]
struct Map {
    state: ConvolutionState,
    values: Matrix,
}

impl Map {
    fn fill(&mut self, layer: &Convolution, weights: &[f32], input: &Matrix, sizes: &[Size]) {
        layer.forward(weights, input, sizes, &mut self.state, &mut self.values);
    }

    /// The values with one row for each of `inputs`.
    fn flattened(&self, inputs: usize) -> Matrix {
        Matrix::new(inputs, self.values.values().len() / inputs, self.values.values().into())
    }

    /// Writes the layer's gradient, and gives that of its input.
    fn back(
        &mut self,
        layer: &Convolution,
        weights: &[f32],
        slopes: &Matrix,
        gradient: &mut [f32],
    ) -> Matrix {
        let mut d_input = Matrix::default();
        layer.backward(weights, &mut self.state, slopes, gradient, Some(&mut d_input));
        d_input
    }
}

fn side_by_side(parts: &[&Matrix]) -> Matrix {
    let rows =
        (0..parts[0].rows()).map(|row| parts.iter().map(|part| part.row(row)).collect::<Vec<_>>().concat());
    Matrix::from_rows(parts.iter().map(|part| part.columns()).sum(), rows)
}

fn columns(matrix: &Matrix, first: usize, count: usize) -> Matrix {
    Matrix::from_rows(count, matrix.iter_rows().map(|row| &row[first..][..count]))
}
