//! Keeps every cell small enough to be solved in a moment, and solves those that have changed.

use std::sync::Arc;

use hedgerow_nn::Matrix;
use rayon::prelude::*;

use super::partition::{CellSize, centre, deal, partition, route};
use super::{Cell, Kernel, Neighbourhood, Points};
use crate::Result;
use crate::progress::Progress;

/// Solving a cell of n points takes 2 n³ / 3 operations: under a second on one core at the usual 4,096.
pub(super) const CELL_SIZE: CellSize = CellSize::up_to(5120);
/// A query asks every cell that was dealt, so there must be few.
pub(super) const MOST_DEALT_CELLS: usize = 4;
/// From this ridge up the targets are noisy, and a fit gains more from far points than from having all near ones.
const NOISY_RIDGE: f32 = 0.125;
/// The memory for factorisations that are kept, each of which makes the next lesson in its cell quick.
const KEPT_FACTOR_BYTES: usize = 512 << 20;

impl Neighbourhood {
    /// Makes new cells of `points`, in place of any others. They are yet to be solved.
    pub(super) fn divide(&mut self, points: Points, size: CellSize) {
        let count = points.len().div_ceil(size.usual);

        let may_deal = (2..=MOST_DEALT_CELLS).contains(&count) && self.kernel.ridge >= NOISY_RIDGE;
        let dealt = may_deal
            .then(|| Vec::from_iter(deal(&points, count).iter().map(|rows| points.select(rows))))
            // A few large groups may fall unevenly.
            .filter(|parts| {
                parts.iter().all(|part| 2 * count * part.len() >= points.len() && size.admits(part))
            });
        self.is_dealt = dealt.is_some();
        self.set_cells(
            dealt.unwrap_or_else(|| if count <= 1 { vec![points] } else { partition(points, size) }),
        );
    }

    /// Divides all stored points afresh.
    pub(super) fn divide_again(&mut self) {
        let mut all = Points::default();
        self.cells.drain(..).for_each(|cell| all.append(&cell.points));
        self.divide(all, CELL_SIZE);
    }

    pub(super) fn set_cells(&mut self, parts: Vec<Points>) {
        self.cells = parts.into_iter().map(shared_cell).collect();
        self.find_centres();
    }

    pub(super) fn find_centres(&mut self) {
        let centres: Vec<_> = self.cells.par_iter().map(|cell| centre(&cell.points)).collect();
        self.centres = Matrix::from_rows(centres[0].len(), &centres);
    }

    /// For each cell, the rows of `new` that belong in it.
    pub(super) fn homes(&self, new: &Points) -> Vec<Vec<usize>> {
        if self.is_dealt { deal(new, self.cells.len()) } else { route(new, &self.centres, 1) }
    }

    /// Divides the cells that are too large, and solves those and the ones that have `changed`.
    pub(super) fn refit(&mut self, mut changed: Vec<bool>, progress: &dyn Progress) -> Result<()> {
        // A lone cell is small however many classes it has, and dividing it would cost accuracy.
        let fits = |points: &Points| {
            if self.cells.len() == 1 { points.len() <= CELL_SIZE.most } else { CELL_SIZE.admits(points) }
        };
        let is_full: Vec<bool> = self.parts().map(|points| !fits(points)).collect();
        if is_full.contains(&true) && (self.is_dealt || self.cells.len() == 1) {
            self.divide_again();
            changed = vec![true; self.cells.len()];
        } else if is_full.contains(&true) {
            for full in (0..is_full.len()).rev().filter(|&cell| is_full[cell]) {
                changed.remove(full);
                let parts = partition(Arc::unwrap_or_clone(self.cells.remove(full)).points, CELL_SIZE);
                self.cells.extend(parts.into_iter().map(shared_cell));
                changed.resize(self.cells.len(), true);
            }
            self.find_centres();
        }
        let cells = self.cells.iter().zip(&changed).filter(|(_, changed)| **changed);
        progress.stage("Refitting the neighbourhood", cells.map(|(cell, _)| cell.unsolved()).sum());
        self.solve(&changed, KEPT_FACTOR_BYTES, progress)
    }

    /// Solves the `changed` cells, and keeps up to `kept_bytes` of factorisations.
    pub(super) fn solve(
        &mut self,
        changed: &[bool],
        kept_bytes: usize,
        progress: &dyn Progress,
    ) -> Result<()> {
        // Waves bound how many factorisations exist at once, which work stealing alone would not.
        const WAVE: usize = 8;
        let kept = self.factors_to_keep(changed, kept_bytes);
        // The mean of several fits has less variance than each, so each takes only its share of the ridge
        // (Zhang, Duchi and Wainwright 2013).
        let shares = if self.is_dealt { self.cells.len() } else { 1 };
        let kernel = Kernel { ridge: self.kernel.ridge / shares as f32, ..self.kernel };
        let mut cells = Vec::from_iter(self.cells.iter_mut().enumerate());
        cells.chunks_mut(WAVE).try_for_each(|wave| {
            wave.par_iter_mut().try_for_each(|(index, cell)| {
                if changed[*index] {
                    Arc::make_mut(cell).solve(kernel, progress)?;
                }
                if !kept[*index] {
                    release(cell);
                }
                Ok(())
            })
        })
    }

    /// For each cell, whether its factorisation fits into `bytes`. The cells that have `changed` come first.
    fn factors_to_keep(&self, changed: &[bool], mut bytes: usize) -> Vec<bool> {
        let mut order =
            Vec::from_iter((0..self.cells.len()).filter(|&at| changed[at] || self.cells[at].is_factorised()));
        order.sort_by_key(|&cell| !changed[cell]);
        let mut kept = vec![false; self.cells.len()];
        for cell in order {
            // A triangle of 32-bit numbers.
            if let Some(left) = bytes.checked_sub(2 * self.cells[cell].points.len().pow(2)) {
                (kept[cell], bytes) = (true, left);
            }
        }
        kept
    }

    /// Frees the factorisations, which only learning needs.
    pub fn release(&mut self) {
        self.cells.iter_mut().for_each(release);
    }
}

pub(super) fn shared_cell(points: Points) -> Arc<Cell> {
    Arc::new(Cell::new(points))
}

fn release(cell: &mut Arc<Cell>) {
    if cell.is_factorised() {
        Arc::make_mut(cell).release();
    }
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;
    use crate::neighbours::testing::{mean_error, points, random};
    use crate::progress::Unwatched;

    fn fit(points: Points, ridge: f32, most_cell_rows: usize) -> Neighbourhood {
        Neighbourhood::new(points, Kernel { sharpness: 1.0, ridge }, most_cell_rows, &Unwatched).unwrap()
    }

    #[test]
    fn dealt_cells_fit_noisy_targets_nearly_as_well_as_one_cell_of_them_all() {
        let (mut stored, queries) = (points(1200, 1), points(200, 2));
        for (target, noise) in stored.targets.values_mut().iter_mut().zip(random(1200, 2, 3).values()) {
            *target += f16::from_f32(*noise);
        }
        let (exact, dealt) = (fit(stored.clone(), 2.0, usize::MAX), fit(stored, 2.0, 400));
        assert_eq!((exact.cells.len(), dealt.cells.len(), dealt.is_dealt), (1, 4, true));
        let one_share = fit(dealt.cells[0].points.clone(), 2.0, usize::MAX);
        let [exact, dealt, one_share] =
            [exact, dealt, one_share].map(|it| mean_error(&it.respond(&queries).kernel, &queries));
        assert!(dealt < 1.3 * exact && dealt < one_share, "{dealt} beside {exact} and {one_share}");
    }

    #[test]
    fn one_large_group_is_not_dealt() {
        let mut stored = points(900, 1);
        stored.tags[100..].iter_mut().for_each(|tag| tag.group = 7);
        let neighbourhood = fit(stored, 2.0, 400);
        assert!(!neighbourhood.is_dealt && neighbourhood.parts().all(|part| part.len() <= 400));
    }

    #[test]
    fn growing_cells_are_divided_and_still_answer_rightly() {
        for (ridge, is_dealt) in [(0.02, false), (NOISY_RIDGE, true)] {
            let (mut neighbourhood, queries) = (fit(points(300, 1), ridge, usize::MAX), points(200, 2));

            for (lesson, least_cells) in [(3, 2), (4, 3)] {
                neighbourhood.update(|_, _| (), &points(5000, lesson), &Unwatched).unwrap();
                assert!(neighbourhood.cells.len() >= least_cells && neighbourhood.is_dealt == is_dealt);
                assert!(neighbourhood.parts().all(|part| part.len() <= CELL_SIZE.most));
                let error = mean_error(&neighbourhood.respond(&queries).kernel, &queries);
                // Answering 0 would miss by about 0.45.
                assert!(error < 0.04, "{error}");
            }
            assert_eq!(neighbourhood.len(), 10_300);
        }
    }

    #[test]
    fn many_classes_take_few_coefficients_and_are_told_apart() {
        const CLASSES: usize = 1500;
        let centres = random(CLASSES, 16, 1);
        let examples = |rows: usize, seed| {
            let mut vectors = random(rows, 16, seed).map(|noise| 0.1 * noise);
            let mut targets = Matrix::zeros(rows, CLASSES);
            for row in 0..rows {
                hedgerow_nn::math::add_scaled(vectors.row_mut(row), centres.row(row % CLASSES), 1.0);
                targets.row_mut(row)[row % CLASSES] = f16::ONE;
            }
            Points { targets, ..Points::quantise(&vectors) }
        };
        let mut stored = examples(3 * CLASSES, 2);
        stored.tags.iter_mut().zip(1..).for_each(|(tag, row)| (tag.content, tag.group) = (row, row));
        let neighbourhood = fit(stored, 0.02, usize::MAX);
        let coefficients: usize =
            neighbourhood.cells.iter().map(|cell| cell.coefficients.values().len()).sum();
        assert!(coefficients < 3 * CLASSES * CLASSES / 2, "{coefficients}");
        let answers = neighbourhood.respond(&examples(CLASSES, 3)).kernel;
        assert!(answers.iter_rows().map(hedgerow_nn::math::argmax).eq(0..CLASSES));
    }

    #[test]
    fn factorisations_are_kept_within_their_memory_and_the_newest_first() {
        let mut neighbourhood = fit(points(1200, 1), 2.0, 400);
        let one_cell = 2 * 400 * 400;
        let factorised =
            |it: &Neighbourhood| Vec::from_iter(it.cells.iter().map(|cell| cell.is_factorised()));
        neighbourhood.solve(&[true, true, false, false], 2 * one_cell, &Unwatched).unwrap();
        assert_eq!(factorised(&neighbourhood), [true, true, false, false]);
        neighbourhood.solve(&[false, false, false, true], one_cell, &Unwatched).unwrap();
        assert_eq!(factorised(&neighbourhood), [false, false, false, true]);
    }
}
