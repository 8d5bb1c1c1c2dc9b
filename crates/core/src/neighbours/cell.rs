//! Kernel ridge regression on one set of points, solved exactly, with leave-out responses.

use std::ops::Range;
use std::sync::OnceLock;

use half::f16;
use half::slice::HalfFloatSliceExt;
use hedgerow_nn::math::{add_scaled, dot, exp};
use hedgerow_nn::product::{multiply_add, product, view_mut};
use hedgerow_nn::solve::inverse_cholesky;
use hedgerow_nn::{Matrix, vectorised};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::factor::{Factor, PANEL};
use super::points::{Points, QueryBlock, Tag};
use super::search::{KEY_TILE, Shortlist};
use crate::progress::{Progress, Unwatched};
use crate::{Error, ErrorKind, Result};

/// The kernel `exp(-sharpness * distance² / 2)` and the ridge of a point of weight 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    pub sharpness: f32,
    pub ridge: f32,
}

impl Kernel {
    /// The kernel's value at a squared distance.
    #[inline(always)]
    pub fn at(self, distance: f32) -> f32 {
        // Values this small change nothing, and their products would be slow subnormal numbers.
        const FLOOR: f32 = -20.0;
        let exponent = -0.5 * self.sharpness * distance;
        if exponent > FLOOR { exp(exponent) } else { 0.0 }
    }

    fn apply(self, distances: &mut [f32]) {
        vectorised!(for value in distances {
            *value = self.at(*value);
        });
    }
}

/// Points and the readout `response(x) = Σ kernel(x, point) * coefficient` fitted to their targets.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub points: Points,
    /// The output of each column of `coefficients` and `left_out`. Of thousands of classes a cell holds few, and
    /// its response to the others is zero.
    pub(super) outputs: Vec<u32>,
    pub(super) coefficients: Matrix,
    /// Each point's response from a fit that never saw its group.
    pub(super) left_out: Matrix<f16>,
    factor: Factor,
    /// The diagonal of the inverse kernel matrix, as far as `factor` reaches.
    precisions: Vec<f32>,
    /// Whether targets have changed since `coefficients` were summed.
    relabelled: bool,
    /// The points' content hashes, gathered when they are first asked for.
    contents: OnceLock<FxHashSet<u64>>,
}

/// What one cell says to a band of queries.
pub(super) struct CellResponse {
    /// A column for each of the cell's own outputs.
    pub responses: Matrix,
    pub nearest: Vec<Vec<(u32, f32)>>,
    /// Per query, whether a near point was passed over for being in its group.
    pub met_own_group: Vec<bool>,
}

impl Cell {
    /// A cell that is yet to be solved.
    pub fn new(points: Points) -> Self {
        Self { points, ..Self::default() }
    }

    /// The points that [`Self::solve`] has yet to take in.
    pub fn unsolved(&self) -> usize {
        self.points.len() - self.factor.len()
    }

    /// Whether one of the points has the input of `query`.
    pub(super) fn holds(&self, query: &Tag) -> bool {
        self.contents
            .get_or_init(|| self.points.tags.iter().map(|tag| tag.content).collect())
            .contains(&query.content)
    }

    /// Frees the factorisation. The next [`Self::solve`] rebuilds it.
    pub fn release(&mut self) {
        self.factor = Factor::default();
    }

    /// Whether there is a factorisation to free.
    pub fn is_factorised(&self) -> bool {
        self.factor.len() > 0
    }

    /// Gives a point another tag and target, and says whether the cell must be solved again.
    pub fn replace(&mut self, row: usize, tag: Tag, target: &[f16]) -> bool {
        let is_relabelled = !is_same(self.points.targets.row(row), target);
        let is_reweighed = tag.weight != self.points.tags[row].weight;
        self.points.targets.row_mut(row).copy_from_slice(target);
        self.points.tags[row] = tag;
        self.relabelled |= is_relabelled;
        if is_reweighed {
            self.release();
        }
        is_relabelled || is_reweighed
    }

    /// Brings the readout up to date with the points, at a cost that follows how many are new.
    pub fn solve(&mut self, kernel: Kernel, progress: &dyn Progress) -> Result<()> {
        self.solve_given(kernel, None, progress)
    }

    /// The same, perhaps given the squared distances between all the points.
    pub fn solve_given(
        &mut self,
        kernel: Kernel,
        distances: Option<&Matrix>,
        progress: &dyn Progress,
    ) -> Result<()> {
        self.contents.take();
        let old_outputs = std::mem::replace(&mut self.outputs, self.points.used_outputs());
        let (rows, outputs) = (self.points.len(), self.outputs.len());
        let targets = self.own_targets().map(|target| if target.is_nan() { 0.0 } else { target.to_f32() });
        let afresh =
            std::mem::take(&mut self.relabelled) || self.factor.len() == 0 || old_outputs != self.outputs;
        if afresh {
            (self.coefficients, self.precisions) = Default::default();
        }
        self.coefficients = self.coefficients.resized(rows, outputs);
        self.precisions.resize(rows, 0.0);
        let mut factor = std::mem::take(&mut self.factor);
        if afresh {
            factor.panels().iter().for_each(|panel| self.take_in(panel, &targets));
        }
        while factor.len() < rows {
            let new = factor.len()..rows.min(factor.len() + PANEL);
            let mut new_rows = match distances {
                Some(all) => Matrix::from_rows(new.end, new.clone().map(|row| &all.row(row)[..new.end])),
                None => self.points.distances_so_far(new.clone()),
            };
            new_rows.values_mut().par_chunks_mut(new.end).zip(new).for_each(|(values, row)| {
                kernel.apply(values);
                values[row] = 1.0 + (kernel.ridge / self.points.tags[row].weight).clamp(1e-3, 1e6);
            });
            let panel = factor.next_panel(&new_rows).ok_or_else(singular)?;
            self.take_in(&panel, &targets);
            progress.advance(panel.columns())?;
            factor.push(panel);
        }
        self.factor = factor;
        self.leave_groups_out(&targets)?;
        self.solve_ratings_with_gaps(kernel)
    }

    /// The targets' columns for the cell's own outputs.
    fn own_targets(&self) -> Matrix<f16> {
        let rows = self.points.targets.iter_rows();
        let values = rows.flat_map(|target| self.outputs.iter().map(|&output| target[output as usize]));
        Matrix::new(self.points.len(), self.outputs.len(), values.collect())
    }

    /// The weighted squared error of the leave-out responses, summed over the rows that are `judged`.
    pub fn left_out_error(&self, judged: &[bool]) -> f64 {
        let targets = self.own_targets();
        let error = |row: usize| {
            let pairs = self.left_out.row(row).iter().zip(targets.row(row));
            let squares = pairs.map(|(response, target)| (response.to_f32() - target.to_f32()).powi(2));
            f64::from(self.points.tags[row].weight * squares.filter(|square| !square.is_nan()).sum::<f32>())
        };
        (0..judged.len()).filter(|&row| judged[row]).map(error).sum()
    }

    /// Adds one panel's share of `coefficients = U Uᵀ targets` and of the diagonal of `U Uᵀ`.
    fn take_in(&mut self, panel: &Matrix, targets: &Matrix) {
        let (rows, outputs) = (panel.rows(), targets.columns());
        let projected = product(panel.view().transpose(), targets.view().subrows(0, rows));
        (self.coefficients.values_mut()[..rows * outputs].par_chunks_mut(KEY_TILE * outputs))
            .zip(self.precisions[..rows].par_chunks_mut(KEY_TILE))
            .enumerate()
            .for_each(|(band, (coefficients, precisions))| {
                let first = band * KEY_TILE;
                let part = panel.view().subrows(first, precisions.len());
                multiply_add(view_mut(coefficients, outputs), part, projected.view(), 1.0);
                vectorised!(for (row, precision) in (first..).zip(precisions) {
                    *precision += dot(panel.row(row), panel.row(row));
                });
            });
    }

    /// Without group `g`, the fit misses its targets by `(A⁻¹)[g, g]⁻¹ coefficients[g]`.
    fn leave_groups_out(&mut self, targets: &Matrix) -> Result<()> {
        let mut misses = self.coefficients.clone();
        for (miss, precision) in misses.iter_rows_mut().zip(&self.precisions) {
            miss.iter_mut().for_each(|miss| *miss /= precision);
        }
        let mut groups = FxHashMap::<u64, Vec<usize>>::default();
        for (row, tag) in self.points.tags.iter().enumerate() {
            groups.entry(tag.group).or_default().push(row);
        }
        let shared: Vec<Vec<usize>> = groups.into_values().filter(|rows| rows.len() > 1).collect();
        let group_misses = shared.par_iter().map(|rows| {
            let half = inverse_cholesky(self.factor.inverse_block(rows).view()).ok_or_else(singular)?;
            let whitened = product(half.view(), self.coefficients.select(rows).view());
            Ok(product(half.view().transpose(), whitened.view()))
        });
        for (rows, group) in shared.iter().zip(group_misses.collect::<Result<Vec<_>>>()?) {
            rows.iter()
                .zip(group.iter_rows())
                .for_each(|(&row, miss)| misses.row_mut(row).copy_from_slice(miss));
        }
        misses
            .values_mut()
            .iter_mut()
            .zip(targets.values())
            .for_each(|(miss, target)| *miss = target - *miss);
        self.left_out = misses.map(f16::from_f32);
        Ok(())
    }

    /// A rating that some points lack cannot share the others' factorisation, so it gets a fit of its own.
    fn solve_ratings_with_gaps(&mut self, kernel: Kernel) -> Result<()> {
        let all_targets = self.own_targets();
        if !all_targets.values().iter().any(|target| target.is_nan()) {
            return Ok(());
        }
        for output in 0..self.outputs.len() {
            let target = |row: usize| all_targets.row(row)[output];
            let rated: Vec<usize> = (0..self.points.len()).filter(|&row| !target(row).is_nan()).collect();
            if rated.len() == self.points.len() {
                continue;
            }
            let targets = Matrix::from_rows(1, rated.iter().map(|&row| [target(row)]));
            let mut own = Self::new(Points { targets, ..self.points.select(&rated) });
            own.solve(kernel, &Unwatched)?;
            self.coefficients.iter_rows_mut().for_each(|row| row[output] = 0.0);
            for (place, &row) in rated.iter().enumerate() {
                self.coefficients.row_mut(row)[output] = own.coefficients.row(place)[0];
                self.left_out.row_mut(row)[output] = own.left_out.row(place)[0];
            }
        }
        Ok(())
    }

    /// The response and at least the `k` nearest points for each query. With `apart`, a query's own group is not
    /// among them.
    pub(super) fn ask(&self, queries: &QueryBlock, kernel: Kernel, k: usize, apart: bool) -> CellResponse {
        /// So few queries make only one band, which would leave the other threads idle.
        const FEW: usize = 8;
        let rows = self.points.len();
        if queries.tags().len() > FEW || rows < 4 * KEY_TILE {
            return self.ask_among(0..rows, queries, kernel, k, apart);
        }
        let ask = |rows| self.ask_among(rows, queries, kernel, k, apart);
        let (mut reply, rest) = rayon::join(|| ask(0..rows / 2), || ask(rows / 2..rows));
        add_scaled(reply.responses.values_mut(), rest.responses.values(), 1.0);
        reply.nearest.iter_mut().zip(rest.nearest).for_each(|(nearest, more)| nearest.extend(more));
        reply.met_own_group.iter_mut().zip(rest.met_own_group).for_each(|(met, also)| *met |= also);
        reply
    }

    fn ask_among(
        &self,
        rows: Range<usize>,
        queries: &QueryBlock,
        kernel: Kernel,
        k: usize,
        apart: bool,
    ) -> CellResponse {
        let tags = queries.tags();
        let mut responses = Matrix::zeros(tags.len(), self.outputs.len());
        let mut lists: Vec<Shortlist> = tags.iter().map(|_| Shortlist::new(k)).collect();
        let mut met_own_group = vec![false; tags.len()];
        for first in rows.clone().step_by(KEY_TILE) {
            let mut tile = queries.distances(&self.points, first..rows.end.min(first + KEY_TILE));
            vectorised!(for (query, distances) in tile.iter_rows().enumerate() {
                lists[query].offer(first, distances, |key| {
                    let own_group = apart && self.points.tags[key].group == tags[query].group;
                    met_own_group[query] |= own_group;
                    !own_group
                });
            });
            if self.outputs.is_empty() {
                continue;
            }
            kernel.apply(tile.values_mut());
            let coefficients = self.coefficients.view().subrows(first, tile.columns());
            multiply_add(responses.view_mut(), tile.view(), coefficients, 1.0);
        }
        CellResponse {
            responses,
            nearest: lists.into_iter().map(Shortlist::into_found).collect(),
            met_own_group,
        }
    }
}

/// Whether two targets are equal, missing ratings included.
pub(super) fn is_same(a: &[f16], b: &[f16]) -> bool {
    a.reinterpret_cast() == b.reinterpret_cast()
}

fn singular() -> Error {
    Error::new(ErrorKind::Training, "the kernel matrix is too close to singular to solve")
        .with_help("check for extreme example weights")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::neighbours::testing::{assert_close, points};

    const KERNEL: Kernel = Kernel { sharpness: 1.0, ridge: 0.2 };

    fn solved(points: Points) -> Cell {
        let mut cell = Cell::new(points);
        cell.solve(KERNEL, &Unwatched).unwrap();
        cell
    }

    fn responses(cell: &Cell, queries: &Points) -> Matrix {
        cell.ask(&queries.query_block(0..queries.len()), KERNEL, 1, false).responses
    }

    #[test]
    fn a_lone_query_gets_the_response_that_it_gets_in_a_batch() {
        let (cell, queries) = (solved(points(4 * KEY_TILE + 1, 6)), points(20, 7));
        assert_close(&responses(&cell, &queries.select(&[3])), &responses(&cell, &queries).select(&[3]));
    }

    #[test]
    fn coefficients_satisfy_the_ridge_equations() {
        let cell = solved(points(2 * PANEL + 3, 1));
        let mut fitted = responses(&cell, &cell.points);
        for (value, coefficient) in fitted.values_mut().iter_mut().zip(cell.coefficients.values()) {
            *value += KERNEL.ridge * coefficient;
        }
        assert_close(&fitted, &cell.points.targets.map(f16::to_f32));
    }

    #[test]
    fn left_out_responses_match_a_fit_without_the_group() {
        let mut all = points(PANEL + 40, 2);
        let group = [3, 100, PANEL + 9];
        group.iter().for_each(|&row| all.tags[row].group = u64::MAX);
        let cell = solved(all.clone());
        for rows in [&group[..], &[7]] {
            let without = solved(all.select(&all.rows_where(|tag| tag.group != all.tags[rows[0]].group)));
            assert_close(
                &cell.left_out.select(rows).map(f16::to_f32),
                &responses(&without, &all.select(rows)),
            );
        }
    }

    #[test]
    fn growing_and_relabelling_match_one_fit() {
        let mut all = points(PANEL + 50, 3);
        let mut cell = solved(all.select(&Vec::from_iter(0..PANEL + 5)));
        for row in PANEL + 5..all.len() {
            cell.points.append(&all.select(&[row]));
            cell.solve(KERNEL, &Unwatched).unwrap();
        }
        assert_close(&cell.coefficients, &solved(all.clone()).coefficients);
        all.targets.row_mut(4).fill(f16::ONE);
        all.tags[9].weight = 0.1;
        for row in [4, 9] {
            assert!(cell.replace(row, all.tags[row], all.targets.row(row)));
            cell.solve(KERNEL, &Unwatched).unwrap();
            assert_close(&cell.coefficients, &solved(cell.points.clone()).coefficients);
        }
    }

    #[test]
    fn outputs_that_no_point_has_take_no_room_until_one_does() {
        let narrow = points(61, 8);
        let spread = |target: &[f16]| [target[0], f16::ZERO, f16::ZERO, target[1]];
        let mut wide = Points {
            targets: Matrix::from_rows(4, narrow.targets.iter_rows().map(spread)),
            ..narrow.clone()
        };
        let mut cell = solved(wide.clone());
        assert_eq!(cell.outputs, [0, 3]);
        assert_eq!(cell.coefficients, solved(narrow).coefficients);

        wide.targets.row_mut(60)[1] = f16::ONE;
        cell = solved(wide.select(&Vec::from_iter(0..60)));
        cell.points.append(&wide.select(&[60]));
        cell.solve(KERNEL, &Unwatched).unwrap();
        assert_eq!(cell.outputs, [0, 1, 3]);
        assert_close(&cell.coefficients, &solved(wide).coefficients);
    }

    #[test]
    fn a_missing_rating_is_skipped_for_that_rating_alone() {
        let whole = points(60, 4);
        let mut gappy = whole.clone();
        (0..20).for_each(|row| gappy.targets.row_mut(row)[0] = f16::NAN);
        let queries = points(5, 5);
        let mut expected = responses(&solved(whole.clone()), &queries);
        let rated = responses(&solved(whole.select(&Vec::from_iter(20..60))), &queries);
        expected.iter_rows_mut().zip(rated.iter_rows()).for_each(|(row, rated)| row[0] = rated[0]);
        assert_close(&responses(&solved(gappy), &queries), &expected);
    }
}
