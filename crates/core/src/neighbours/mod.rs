//! The neighbourhood: the examples that a model keeps, and what they say about a new input.
//!
//! A [`FeatureSpace`] turns pooled features into [`Points`]. A [`Neighbourhood`] fits kernel ridge regression
//! to them, in cells of a few thousand that are each solved exactly, so that the cost stays linear. The cells
//! come from k-means, and a query asks the few nearest. But up to four cells' worth of noisy targets are dealt out
//! at random, and a query asks all cells: their mean is then nearly the exact fit to all points.

mod cell;
mod factor;
mod index;
mod layout;
mod partition;
mod points;
mod respond;
mod saved;
pub mod search;
mod space;

use std::sync::Arc;

use half::f16;
use hedgerow_nn::Matrix;

use self::cell::is_same;
pub use self::cell::{Cell, Kernel};
pub use self::index::Index;
use self::layout::{CELL_SIZE, shared_cell};
use self::partition::CellSize;
pub use self::points::{Points, Tag};
pub use self::respond::{Hit, Responses};
pub use self::space::{FeatureSpace, moments};
use crate::Result;
use crate::progress::Progress;

/// The most that the points and their readout may add to a model.
const MAX_BYTES: usize = 1 << 30;
const SMALL_BYTES: usize = 5 << 20;

/// Stored examples with a kernel readout over them.
///
/// A clone is cheap: it shares the cells, and whichever side changes one gets a copy of it.
#[derive(Clone, Debug)]
pub struct Neighbourhood {
    kernel: Kernel,
    cells: Vec<Arc<Cell>>,
    centres: Matrix,
    /// Whether the points were dealt to the cells at random, and not by nearness.
    is_dealt: bool,
    /// How many more points may be added before the kernel is chosen afresh.
    pub until_tuning: usize,
    /// The bound on what the points and their readout add to a model, which learning keeps to. It is not saved.
    pub max_bytes: usize,
}

impl Neighbourhood {
    /// How many points fit [`Self::max_bytes`].
    pub fn most_points(&self) -> usize {
        self.max_bytes / point_bytes(&self.cells[0].points)
    }

    /// How many points of this shape fit the bound of a new neighbourhood.
    pub fn capacity(points: &Points) -> usize {
        MAX_BYTES / point_bytes(points)
    }

    /// How many of them training keeps where the neighbourhood is only asked for evidence, until the model learns.
    pub fn small_capacity(points: &Points) -> usize {
        (SMALL_BYTES / point_bytes(points)).min(CELL_SIZE.usual)
    }

    /// Fits `kernel` to `points`, in cells of at most `most_cell_rows`.
    pub fn new(
        points: Points,
        kernel: Kernel,
        most_cell_rows: usize,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let mut neighbourhood = Self::empty(kernel);
        neighbourhood.divide(points, CellSize::up_to(most_cell_rows.min(CELL_SIZE.most)));
        neighbourhood.solve(&vec![true; neighbourhood.cells.len()], 0, progress)?;
        Ok(neighbourhood)
    }

    fn empty(kernel: Kernel) -> Self {
        Self {
            kernel,
            cells: Vec::new(),
            centres: Matrix::default(),
            is_dealt: false,
            until_tuning: 0,
            max_bytes: MAX_BYTES,
        }
    }

    /// Divides and solves all points again with another kernel.
    pub fn set_kernel(&mut self, kernel: Kernel, progress: &dyn Progress) -> Result<()> {
        self.kernel = kernel;
        self.divide_again();
        self.refit(vec![true; self.cells.len()], progress)
    }

    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    pub fn len(&self) -> usize {
        self.parts().map(Points::len).sum()
    }

    /// All stored points, cell by cell.
    pub fn parts(&self) -> impl Iterator<Item = &Points> {
        self.cells.iter().map(|cell| &cell.points)
    }

    /// Each stored point's tag and target.
    pub fn entries(&self) -> impl Iterator<Item = (&Tag, &[f16])> {
        self.parts().flat_map(Points::entries)
    }

    /// Lets `edit` change the target, weight and row number of each stored point, and refits what that changes.
    pub fn edit(&mut self, edit: impl FnMut(&mut Tag, &mut [f16]), progress: &dyn Progress) -> Result<()> {
        self.update(edit, &self.cells[0].points.select(&[]), progress)
    }

    /// The same, and then adds the `new` points, beside any others of the same input. They may have more outputs.
    pub fn update(
        &mut self,
        mut edit: impl FnMut(&mut Tag, &mut [f16]),
        new: &Points,
        progress: &dyn Progress,
    ) -> Result<()> {
        let mut changed = Vec::new();
        for cell in &mut self.cells {
            if cell.points.outputs() != new.outputs() {
                Arc::make_mut(cell).points.widen(new.outputs());
            }
            changed.push(edit_cell(cell, &mut edit));
        }
        self.until_tuning = self.until_tuning.saturating_sub(new.len());
        for (index, rows) in self.homes(new).iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            Arc::make_mut(&mut self.cells[index]).points.append(&new.select(rows));
            changed[index] = true;
        }
        self.refit(changed, progress)
    }

    /// Drops the points that fail `keep`, at least one of which must pass, and refits their cells.
    pub fn retain(&mut self, keep: impl Fn(&Tag) -> bool, progress: &dyn Progress) -> Result<()> {
        let mut changed = Vec::new();
        self.cells.retain_mut(|cell| {
            let rows = cell.points.rows_where(&keep);
            if !rows.is_empty() {
                changed.push(rows.len() < cell.points.len());
            }
            if rows.len() < cell.points.len() {
                *cell = shared_cell(cell.points.select(&rows));
            }
            !rows.is_empty()
        });
        if self.cells.len() > 1 && self.len() <= CELL_SIZE.usual / 2 {
            // What is left is better fitted as a whole.
            self.divide_again();
            changed = vec![true; self.cells.len()];
        }
        self.find_centres();
        self.refit(changed, progress)
    }
}

/// Lets `edit` change each point of a cell, which is copied only if it does. Says whether it must be solved again.
fn edit_cell(cell: &mut Arc<Cell>, mut edit: impl FnMut(&mut Tag, &mut [f16])) -> bool {
    let (mut target, mut is_stale) = (Vec::new(), false);
    for row in 0..cell.points.len() {
        let mut tag = cell.points.tags[row];
        cell.points.targets.row(row).clone_into(&mut target);
        edit(&mut tag, &mut target);
        if tag != cell.points.tags[row] || !is_same(&target, cell.points.targets.row(row)) {
            is_stale |= Arc::make_mut(cell).replace(row, tag, &target);
        }
    }
    is_stale
}

fn point_bytes(points: &Points) -> usize {
    /// About the most outputs that one cell has coefficients and leave-out responses for.
    const CELL_OUTPUTS: usize = 1024;
    points.codes.columns() + size_of::<Tag>() + 2 * points.outputs() + 6 * points.outputs().min(CELL_OUTPUTS)
}

#[cfg(test)]
pub mod testing {
    use hedgerow_nn::Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    pub fn random(rows: usize, columns: usize, seed: u64) -> Matrix {
        let mut rng = Rng::seed_from_u64(seed);
        Matrix::zeros(rows, columns).map(|_: f32| rng.random_range(-1.0..1.0))
    }

    /// Distinct points whose two targets are smooth functions of their place.
    pub fn points(rows: usize, seed: u64) -> Points {
        let vectors = random(rows, 4, seed);
        let mut points = Points::quantise(&vectors);
        let targets = vectors.iter_rows().map(|v| [(2.0 * v[0]).sin(), v[1] * v[2]].map(f16::from_f32));
        points.targets = Matrix::from_rows(2, targets);
        for (row, tag) in (seed << 32..).zip(&mut points.tags) {
            (tag.content, tag.fingerprint, tag.group, tag.row) = (row, row, row, row);
        }
        points
    }

    pub fn mean_error(responses: &Matrix, points: &Points) -> f32 {
        let pairs = responses.values().iter().zip(points.targets.values());
        pairs.map(|(response, target)| (response - target.to_f32()).abs()).sum::<f32>()
            / (2 * points.len()) as f32
    }

    pub fn assert_close(found: &Matrix, expected: &Matrix) {
        assert_eq!((found.rows(), found.columns()), (expected.rows(), expected.columns()));
        for (found, expected) in found.values().iter().zip(expected.values()) {
            assert!((found - expected).abs() < 5e-3, "{found} is not {expected}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::testing::points;
    use super::*;
    use crate::progress::Unwatched;

    #[test]
    fn a_clone_copies_only_the_cell_that_it_changes_and_leaves_the_original_as_it_was() {
        let original =
            Neighbourhood::new(points(900, 1), Kernel { sharpness: 2.0, ridge: 0.02 }, 300, &Unwatched)
                .unwrap();
        let (lesson, mut clone) = (points(1, 2), original.clone());
        let before = original.respond(&lesson).kernel;
        clone.update(|_, _| (), &lesson, &Unwatched).unwrap();
        let copied = original.cells.iter().zip(&clone.cells).filter(|(a, b)| !Arc::ptr_eq(a, b));
        assert_eq!((copied.count(), original.len(), clone.len()), (1, 900, 901));
        assert_eq!(original.respond(&lesson).kernel, before);
        assert_ne!(clone.respond(&lesson).kernel, before);
    }
}
