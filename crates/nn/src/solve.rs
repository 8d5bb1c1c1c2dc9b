//! Small dense factorisations, on the calling thread.

use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, Par, Side};

use crate::Matrix;
use crate::product::View;

/// The inverse of the lower Cholesky factor of `symmetric`, or `None` if it is not positive definite.
///
/// With `W` for the result, `Wᵀ W` is the inverse of `symmetric`.
pub fn inverse_cholesky(symmetric: View) -> Option<Matrix> {
    let size = symmetric.nrows();
    let precise = Mat::from_fn(size, size, |row, column| f64::from(symmetric[(row, column)]));
    let factor = precise.llt(Side::Lower).ok()?;
    let mut inverse = Mat::zeros(size, size);
    invert_lower_triangular(inverse.as_mut(), factor.L(), Par::Seq);
    let values = (0..size * size).map(|index| inverse[(index / size, index % size)] as f32);
    Some(Matrix::new(size, size, values.collect()))
}

/// Orthonormal columns whose span holds the columns of `tall`.
pub fn orthonormal(tall: View) -> Matrix {
    let mut basis = Matrix::zeros(tall.nrows(), tall.ncols());
    basis.view_mut().copy_from(tall.qr().compute_thin_Q());
    basis
}
