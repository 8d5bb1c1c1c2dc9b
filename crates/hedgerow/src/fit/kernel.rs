//! Chooses the kernel by the error of its leave-out responses.

use hedgerow_core::neighbours::{Cell, Kernel, Points};
use rustc_hash::FxHashMap;

use crate::{Monitor, Result, Task};

/// The best kernel hardly depends on the number of points, so a sample decides.
pub(super) const SAMPLE_ROWS: usize = 1536;

/// A place on the grid of kernels: powers of two for the sharpness and the ridge.
type Powers = (i32, i32);

const START: Powers = (0, -2);

fn kernel((sharpness, ridge): Powers) -> Kernel {
    Kernel { sharpness: 2f32.powi(sharpness), ridge: 2f32.powi(ridge) }
}

/// The kernel that suits most data.
pub(super) fn usual_kernel() -> Kernel {
    kernel(START)
}

/// The best kernel for `points`, which must be in random order.
pub(super) fn choose_kernel(points: &Points, task: Task, monitor: &Monitor) -> Result<Kernel> {
    Ok(kernel(descend(points, task, monitor)?.0))
}

/// The leave-out error of the best kernel, by which two encodings of the same examples can be compared.
pub(crate) fn least_error(points: &Points, task: Task, monitor: &Monitor) -> Result<f64> {
    Ok(descend(points, task, monitor)?.1)
}

/// Walks downhill on the grid from the usual kernel.
fn descend(points: &Points, task: Task, monitor: &Monitor) -> Result<(Powers, f64)> {
    let sample = points.select(&Vec::from_iter(0..points.len().min(SAMPLE_ROWS)));
    let judged = sample.can_be_judged(task, sample.entries());
    let distances = sample.distances_so_far(0..sample.len());
    let mut cell = Cell::new(sample);
    let mut errors = FxHashMap::default();
    let mut error_at = |powers: Powers| -> Result<f64> {
        if let Some(&error) = errors.get(&powers) {
            return Ok(error);
        }
        monitor.advance(0)?;
        cell.release();
        let solved = cell.solve_given(kernel(powers), Some(&distances), &Monitor::default());
        let error = solved.map_or(f64::INFINITY, |()| cell.left_out_error(&judged));
        errors.insert(powers, error);
        Ok(error)
    };
    let mut best = (START, error_at(START)?);
    // A wider kernel wants a smaller ridge, so the valley runs along the first diagonal.
    const STEPS: [Powers; 6] = [(-1, -1), (1, 1), (0, -1), (0, 1), (-1, 0), (1, 0)];
    'walk: while !monitor.out_of_time() {
        for step in STEPS {
            let next = (best.0.0 + step.0, best.0.1 + step.1);
            if (-5..=6).contains(&next.0) && (-10..=3).contains(&next.1) {
                let error = error_at(next)?;
                if error < best.1 * 0.999 {
                    best = (next, error);
                    continue 'walk;
                }
            }
        }
        break;
    }
    Ok(best)
}
