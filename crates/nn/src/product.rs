//! Matrix products in f32. Only this module knows which library computes them.

use faer::{Accum, Par};
use rayon::prelude::*;

use crate::Matrix;

/// A borrowed matrix with any strides: transposing it or taking a block copies nothing.
pub type View<'a> = faer::MatRef<'a, f32>;
/// A [`View`] that can be written to.
pub type ViewMut<'a> = faer::MatMut<'a, f32>;

impl Matrix {
    /// This matrix as an operand of [`multiply`].
    pub fn view(&self) -> View<'_> {
        View::from_row_major_slice(self.values(), self.rows(), self.columns())
    }

    /// This matrix as the result of [`multiply`].
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        let (rows, columns) = (self.rows(), self.columns());
        ViewMut::from_row_major_slice_mut(self.values_mut(), rows, columns)
    }
}

/// Row-major `values` as a matrix with `columns` columns.
pub fn view(values: &[f32], columns: usize) -> View<'_> {
    View::from_row_major_slice(values, values.len() / columns.max(1), columns)
}

/// Row-major `values` as a writable matrix with `columns` columns.
pub fn view_mut(values: &mut [f32], columns: usize) -> ViewMut<'_> {
    let rows = values.len() / columns.max(1);
    ViewMut::from_row_major_slice_mut(values, rows, columns)
}

/// `out = a · b`, on the calling thread.
pub fn multiply(out: ViewMut, a: View, b: View) {
    faer::linalg::matmul::matmul(out, Accum::Replace, a, b, 1.0, Par::Seq);
}

/// `out += scale * a · b`, on the calling thread.
pub fn multiply_add(out: ViewMut, a: View, b: View, scale: f32) {
    faer::linalg::matmul::matmul(out, Accum::Add, a, b, scale, Par::Seq);
}

/// `a · b`, on all threads.
pub fn product(a: View, b: View) -> Matrix {
    // A fixed band height keeps the order of each sum the same at any thread count.
    const BAND: usize = 192;
    let columns = b.ncols();
    let mut out = Matrix::zeros(a.nrows(), columns);
    out.values_mut().par_chunks_mut(BAND * columns.max(1)).enumerate().for_each(|(band, values)| {
        let rows = values.len() / columns;
        multiply(view_mut(values, columns), a.subrows(band * BAND, rows), b);
    });
    out
}
