//! The paper's M-step: ADMM on the constraint `z = f(X)`.
//!
//! The output layer reads a free variable `z` instead of the CNN's output `f`. The CNN never sees the loss:
//! it follows `z`, pulled by the penalty `ρ/2 |z − f|²` and by a dual vector `α` that each example keeps.

use std::sync::{Mutex, PoisonError};

use hedgerow_nn::Matrix;
use hedgerow_nn::math::add_scaled;

/// `ρ`.
const PENALTY: f32 = 1.0;
/// `η`, for `z` and `α`.
const STEP: f32 = 0.5;
/// An example's dual is an epoch old when it is next used. Unless `z` settles against it first, it goes on
/// pushing the CNN after the example is learned, and the features grow without bound.
const Z_STEPS: usize = 8;

/// A dual vector for each training row. A row is in one slice of a batch, so no lock is ever waited for.
pub(super) struct Duals(Vec<Mutex<Vec<f32>>>);

impl Duals {
    pub fn zeros(rows: usize, width: usize) -> Self {
        Self((0..rows).map(|_| Mutex::new(vec![0.0; width])).collect())
    }

    /// Moves `z`, which starts at `f`, and then `α`, for the training rows `rows`. Returns the loss at `f`
    /// and the gradient of the augmented Lagrangian with respect to `f`.
    ///
    /// `objective` gives the loss at a `z` and its gradient, and is last called on the final `z`. Losses and
    /// gradients are all scaled by `share`.
    pub fn step(
        &self,
        rows: &[usize],
        share: f32,
        f: &Matrix,
        mut objective: impl FnMut(&Matrix) -> (f32, Matrix),
    ) -> (f32, Matrix) {
        let dual = |row: usize| self.0[row].lock().unwrap_or_else(PoisonError::into_inner);
        let duals = Matrix::from_rows(f.columns(), rows.iter().map(|&row| dual(row).clone()));
        let (mut z, mut residuals) = (f.clone(), Matrix::<f32>::zeros(f.rows(), f.columns()));
        let (loss, mut slopes) = objective(&z);
        for _ in 0..Z_STEPS {
            for ((residual, slope), dual) in
                residuals.values_mut().iter_mut().zip(slopes.values()).zip(duals.values())
            {
                *residual -= STEP * (slope / share + dual + PENALTY * *residual);
            }
            z.clone_from(f);
            add_scaled(z.values_mut(), residuals.values(), 1.0);
            slopes = objective(&z).1;
        }
        for (&row, residual) in rows.iter().zip(residuals.iter_rows()) {
            add_scaled(&mut dual(row), residual, STEP);
        }
        let mut d_f = duals.map(|dual| -share * dual);
        add_scaled(d_f.values_mut(), residuals.values(), -share * PENALTY);
        (loss, d_f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_visits_close_the_constraint_and_leave_the_true_gradient() {
        let (duals, f) = (Duals::zeros(2, 1), Matrix::new(1, 1, vec![3.0]));
        let visit = || {
            let mut last = 0.0;
            let (_, d_f) = duals.step(&[1], 0.1, &f, |z| {
                last = z.values()[0];
                (0.05 * last * last, z.map(|z| 0.1 * z))
            });
            (last, d_f.values()[0])
        };
        // With no dual yet, z settles half-way between the loss's minimum and f.
        assert_eq!(visit(), (1.5, 0.15));
        let (z, slope) = (0..50).map(|_| visit()).fold((0.0, 0.0), |_, latest| latest);
        assert!((z - 3.0).abs() < 1e-4 && (slope - 0.3).abs() < 1e-4);
    }
}
