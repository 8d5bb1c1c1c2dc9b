//! The neighbourhood: the examples that a model keeps, and what they say about a new input.
//!
//! A [`FeatureSpace`] turns pooled features into [`Points`]. A [`Neighbourhood`] fits kernel ridge regression
//! to them. Up to [`EXACT_ROWS`] points form one cell, which is solved exactly. More are divided into
//! cells by k-means: each is solved exactly, a query asks the few nearest, and the cost stays linear.

mod cell;
mod factor;
mod index;
mod partition;
mod points;
mod respond;
pub(crate) mod search;
mod space;
mod tune;

use std::time::Instant;

use half::f16;
use hedgerow_nn::Matrix;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::cell::Cell;
pub(crate) use self::cell::Kernel;
pub use self::index::Index;
use self::partition::{centre, partition, route};
pub(crate) use self::points::{Points, Tag};
pub(crate) use self::respond::{Hit, Responses};
pub(crate) use self::space::{FeatureSpace, moments};
pub(crate) use self::tune::least_error;
use crate::{Monitor, Result, Task};

/// The most points in one cell. Its factorisation takes 2 n² bytes and 2 n³ / 3 operations.
const EXACT_ROWS: usize = 16_384;
/// The usual size of a cell where there are several.
const CELL_ROWS: usize = 4096;
/// The most that the points and their readout may add to a model.
const MAX_BYTES: usize = 1 << 30;
const SMALL_BYTES: usize = 5 << 20;

/// Stored examples with a kernel readout over them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Neighbourhood {
    kernel: Kernel,
    cells: Vec<Cell>,
    centres: Matrix,
    /// How many more points may be added before the kernel is chosen afresh.
    until_tuning: usize,
}

impl Neighbourhood {
    /// How many points of this shape fit the bound.
    pub fn capacity(points: &Points) -> usize {
        MAX_BYTES / point_bytes(points)
    }

    /// How many of them training keeps where the neighbourhood is only asked for evidence, until the model learns.
    pub fn small_capacity(points: &Points) -> usize {
        (SMALL_BYTES / point_bytes(points)).min(CELL_ROWS)
    }

    /// Chooses a kernel and fits it to `points`, which must be in random order. Under a deadline the
    /// cells are made small enough to meet it.
    pub fn fit(points: Points, task: Task, monitor: &Monitor) -> Result<Self> {
        monitor.stage("Fitting the neighbourhood", points.len());
        let start = Instant::now();
        let a_third = monitor.deadline().map(|end| start + end.saturating_duration_since(start) / 3);
        let kernel = tune::choose_kernel(&points, task, &monitor.until(a_third))?;
        Ok(Self { until_tuning: points.len(), ..Self::with_kernel(points, kernel, monitor)? })
    }

    /// A neighbourhood that is only asked for evidence. Choosing its kernel waits for the first lesson.
    pub fn untuned(points: Points, monitor: &Monitor) -> Result<Self> {
        monitor.stage("Fitting the neighbourhood", points.len());
        Self::with_kernel(points, tune::usual_kernel(), monitor)
    }

    fn with_kernel(points: Points, kernel: Kernel, monitor: &Monitor) -> Result<Self> {
        let affordable = affordable_cell_rows(&points, kernel, monitor)?;
        let parts = if points.len() <= affordable.min(EXACT_ROWS) {
            vec![points]
        } else {
            partition(points, (affordable / 2).min(CELL_ROWS))
        };
        let cells = parts.into_iter().map(Cell::new).collect();
        let mut neighbourhood = Self { kernel, cells, centres: Matrix::default(), until_tuning: 0 };
        neighbourhood.find_centres();
        neighbourhood.solve(&vec![true; neighbourhood.cells.len()], monitor)?;
        Ok(neighbourhood)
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

    /// Adds `points` and refits the cells that they fall in. A point that is stored already takes the
    /// new target and row number instead.
    pub fn add(&mut self, points: &Points, monitor: &Monitor) -> Result<()> {
        let rows: FxHashMap<u64, usize> = points.tags.iter().map(|tag| tag.content).zip(0..).collect();
        let mut known = vec![false; points.len()];
        let mut changed = vec![false; self.cells.len()];
        for (cell, changed) in self.cells.iter_mut().zip(&mut changed) {
            if cell.points.outputs() != points.outputs() {
                cell.widen(points.outputs());
            }
            for stored in 0..cell.points.len() {
                if let Some(&row) = rows.get(&cell.points.tags[stored].content) {
                    known[row] = true;
                    cell.points.tags[stored].row = points.tags[row].row;
                    if cell.points.targets.row(stored) != points.targets.row(row) {
                        cell.relabel(stored, points.targets.row(row));
                        *changed = true;
                    }
                }
            }
        }
        let new = points.select(&Vec::from_iter((0..points.len()).filter(|&row| !known[row])));
        self.until_tuning = self.until_tuning.saturating_sub(new.len());
        for (index, rows) in
            route(&new, &self.centres, 1).iter().enumerate().filter(|(_, rows)| !rows.is_empty())
        {
            self.cells[index].points.append(&new.select(rows));
            changed[index] = true;
        }
        while let Some(full) = self.cells.iter().position(|cell| cell.points.len() > EXACT_ROWS) {
            changed.remove(full);
            let parts = partition(self.cells.remove(full).points, CELL_ROWS);
            self.cells.extend(parts.into_iter().map(Cell::new));
            changed.resize(self.cells.len(), true);
            self.find_centres();
        }
        self.refit(&changed, monitor)
    }

    /// Chooses the kernel again once as many points have been added as it was chosen for, and says
    /// whether it changed. Spread over those points, this costs a constant factor.
    pub fn tune_if_due(&mut self, task: Task, monitor: &Monitor) -> Result<bool> {
        if self.until_tuning > 0 {
            return Ok(false);
        }
        self.until_tuning = self.len();
        // Hashes give a sample that does not depend on the order of the lessons.
        let mut hashes: Vec<u64> = self.entries().map(|(tag, _)| tag.content).collect();
        let last = *hashes.select_nth_unstable(tune::SAMPLE_ROWS.min(self.len()) - 1).1;
        let mut sample = Points::default();
        self.parts()
            .for_each(|part| sample.append(&part.select(&part.rows_where(|tag| tag.content <= last))));
        let kernel = tune::choose_kernel(&sample, task, monitor)?;
        if std::mem::replace(&mut self.kernel, kernel) == kernel {
            return Ok(false);
        }
        self.release();
        self.refit(&vec![true; self.cells.len()], monitor).map(|()| true)
    }

    /// Drops the points that fail `keep`, at least one of which must pass, and refits their cells.
    pub fn retain(&mut self, keep: impl Fn(&Tag) -> bool, monitor: &Monitor) -> Result<()> {
        let mut changed = Vec::new();
        self.cells.retain_mut(|cell| {
            let rows = cell.points.rows_where(&keep);
            if !rows.is_empty() {
                changed.push(rows.len() < cell.points.len());
            }
            if rows.len() < cell.points.len() {
                *cell = Cell::new(cell.points.select(&rows));
            }
            !rows.is_empty()
        });
        self.find_centres();
        self.refit(&changed, monitor)
    }

    /// Frees the factorisations, which only learning needs.
    pub fn release(&mut self) {
        self.cells.iter_mut().for_each(Cell::release);
    }

    fn find_centres(&mut self) {
        let centres: Vec<_> = self.cells.par_iter().map(|cell| centre(&cell.points)).collect();
        self.centres = Matrix::from_rows(centres[0].len(), &centres);
    }

    fn refit(&mut self, changed: &[bool], monitor: &Monitor) -> Result<()> {
        let cells = self.cells.iter().zip(changed).filter(|(_, changed)| **changed);
        monitor.stage("Refitting the neighbourhood", cells.map(|(cell, _)| cell.unsolved()).sum());
        self.solve(changed, monitor)
    }

    fn solve(&mut self, changed: &[bool], monitor: &Monitor) -> Result<()> {
        // Keeping one factorisation makes the next lesson quick; keeping all would take gigabytes.
        let keep = changed.iter().filter(|changed| **changed).count() <= 1;
        let kernel = self.kernel;
        let solve = |(cell, &changed): (&mut Cell, &bool)| {
            if changed {
                cell.solve(kernel, monitor)?;
            }
            if !(changed && keep) {
                cell.release();
            }
            Ok(())
        };
        if !changed.contains(&true) {
            return Ok(());
        }
        // Waves bound how many factorisations exist at once, which work stealing alone would not.
        const WAVE: usize = 8;
        (self.cells.chunks_mut(WAVE).zip(changed.chunks(WAVE)))
            .try_for_each(|(cells, changed)| cells.par_iter_mut().zip(changed).try_for_each(solve))
    }
}

fn point_bytes(points: &Points) -> usize {
    points.codes.columns() + size_of::<Tag>() + 8 * points.outputs()
}

/// The size of cell with which all points can be solved before the deadline, judged by a small trial.
fn affordable_cell_rows(points: &Points, kernel: Kernel, monitor: &Monitor) -> Result<usize> {
    const TRIAL_ROWS: usize = 1024;
    const LEAST: usize = 256;
    let Some(deadline) = monitor.deadline().filter(|_| points.len() > TRIAL_ROWS) else {
        return Ok(usize::MAX);
    };
    let start = Instant::now();
    Cell::new(points.select(&Vec::from_iter(0..TRIAL_ROWS))).solve(kernel, &Monitor::default())?;
    let at_trial_size = start.elapsed().as_secs_f64() * points.len() as f64 / TRIAL_ROWS as f64;
    let ratio = deadline.saturating_duration_since(Instant::now()).as_secs_f64() / at_trial_size;
    // The time per point grows at most with the square of the cell's size, and falls at least linearly.
    Ok(((TRIAL_ROWS as f64 * ratio.sqrt().min(ratio)) as usize).max(LEAST))
}

#[cfg(test)]
pub(crate) mod testing {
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

    pub fn assert_close(found: &Matrix, expected: &Matrix) {
        assert_eq!((found.rows(), found.columns()), (expected.rows(), expected.columns()));
        for (found, expected) in found.values().iter().zip(expected.values()) {
            assert!((found - expected).abs() < 5e-3, "{found} is not {expected}");
        }
    }
}
