//! A factorisation of the kernel matrix that grows with it.

use std::sync::Arc;

use hedgerow_nn::Matrix;
use hedgerow_nn::product::{multiply, multiply_add, product, view_mut};
use hedgerow_nn::solve::inverse_cholesky;
use rayon::prelude::*;

/// Points are added this many at a time.
pub(super) const PANEL: usize = 256;

/// The upper triangular `U` with `U Uᵀ = A⁻¹`, for a positive definite `A`.
///
/// New rows and columns of `A` only add columns to `U`. So one routine, made of matrix products, serves
/// the first fit and every later lesson, and `A` itself is never stored. The columns are kept in panels
/// that stop at the diagonal.
#[derive(Clone, Debug, Default)]
pub(super) struct Factor {
    /// Shared between copies, as a panel never changes.
    panels: Vec<Arc<Matrix>>,
}

impl Factor {
    /// The size of `A`.
    pub fn len(&self) -> usize {
        self.panels.last().map_or(0, |panel| panel.rows())
    }

    pub fn panels(&self) -> &[Arc<Matrix>] {
        &self.panels
    }

    /// The columns that `U` gains when `A` gains `new_rows`, which reach up to their own diagonal block.
    /// `None` if rounding has left `A` indefinite.
    pub fn next_panel(&self, new_rows: &Matrix) -> Option<Matrix> {
        let (old, new) = (self.len(), new_rows.rows());
        let parts: Vec<(Matrix, Matrix)> = (self.panels.par_iter().with_max_len(1))
            .map(|panel| {
                let mut part = Matrix::zeros(panel.columns(), new);
                let cross = new_rows.view().subcols(0, panel.rows());
                multiply(part.view_mut(), panel.view().transpose(), cross.transpose());
                let mut explained = Matrix::zeros(new, new);
                multiply(explained.view_mut(), part.view().transpose(), part.view());
                (part, explained)
            })
            .collect();
        let mut schur = Matrix::from_rows(new, new_rows.iter_rows().map(|row| &row[old..]));
        for (_, explained) in &parts {
            schur.values_mut().iter_mut().zip(explained.values()).for_each(|(value, less)| *value -= less);
        }
        let mut unscaled = Matrix::zeros(old + new, new);
        let (above, diagonal) = unscaled.values_mut().split_at_mut(old * new);
        diagonal.iter_mut().step_by(new + 1).for_each(|value| *value = 1.0);
        let fill_band = |(band, values): (usize, &mut [f32])| {
            let first = band * PANEL;
            for (panel, (part, _)) in self.panels.iter().zip(&parts).filter(|(panel, _)| panel.rows() > first)
            {
                let rows = (values.len() / new).min(panel.rows() - first);
                let out = view_mut(&mut values[..rows * new], new);
                multiply_add(out, panel.view().subrows(first, rows), part.view(), -1.0);
            }
        };
        let (corner, ()) = rayon::join(
            || inverse_cholesky(schur.view()),
            || above.par_chunks_mut(PANEL * new).with_max_len(1).enumerate().for_each(fill_band),
        );
        Some(product(unscaled.view(), corner?.view().transpose()))
    }

    /// Appends the result of [`Self::next_panel`].
    pub fn push(&mut self, panel: Matrix) {
        // Lessons of one example each would otherwise leave thousands of slivers.
        const SLIVER: usize = 32;
        match self.panels.last_mut() {
            Some(last) if last.columns() + panel.columns() <= SLIVER => {
                let mut joined = last.resized(panel.rows(), last.columns() + panel.columns());
                joined.view_mut().subcols_mut(last.columns(), panel.columns()).copy_from(panel.view());
                *last = Arc::new(joined);
            }
            _ => self.panels.push(Arc::new(panel)),
        }
    }

    /// The block of `A⁻¹` at the given rows and the same columns.
    pub fn inverse_block(&self, rows: &[usize]) -> Matrix {
        let mut block = Matrix::zeros(rows.len(), rows.len());
        for panel in &self.panels {
            // The rows ascend, and those below a panel's diagonal are zero.
            let part = panel.select(&rows[..rows.partition_point(|&row| row < panel.rows())]);
            let out = block.view_mut().submatrix_mut(0, 0, part.rows(), part.rows());
            multiply_add(out, part.view(), part.view().transpose(), 1.0);
        }
        block
    }
}
