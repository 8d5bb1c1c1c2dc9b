//! Fits kernel ridge regression to the stored examples, within bounds of time and size.

use std::time::Instant;

use half::f16;
use hedgerow_core::data::labels_in;
use hedgerow_core::neighbours::{Cell, Kernel, Neighbourhood, Points, Tag};
use rustc_hash::FxHashMap;

use super::kernel::{SAMPLE_ROWS, choose_kernel, usual_kernel};
use crate::{Monitor, Result, Task};

/// Chooses a kernel and fits it to `points`, which must be in random order. Under a deadline the
/// cells are made small enough to meet it.
pub(crate) fn fit(points: Points, task: Task, monitor: &Monitor) -> Result<Neighbourhood> {
    monitor.stage("Fitting the neighbourhood", points.len());
    let kernel = choose_kernel(&points, task, &monitor.share_of_time(3))?;
    let mut neighbourhood = solve(points, kernel, monitor)?;
    neighbourhood.until_tuning = neighbourhood.len();
    Ok(neighbourhood)
}

/// A neighbourhood that is only asked for evidence. Choosing its kernel waits for the first lesson.
pub(crate) fn fit_untuned(points: Points, monitor: &Monitor) -> Result<Neighbourhood> {
    monitor.stage("Fitting the neighbourhood", points.len());
    solve(points, usual_kernel(), monitor)
}

fn solve(points: Points, kernel: Kernel, monitor: &Monitor) -> Result<Neighbourhood> {
    let most_cell_rows = affordable_cell_rows(&points, kernel, monitor)?;
    Neighbourhood::new(points, kernel, most_cell_rows, monitor)
}

/// Chooses the kernel again once as many points have been added as it was chosen for, and says
/// whether it changed. Spread over those points, this costs a constant factor. Only fair points have a say.
pub(crate) fn tune_if_due(
    neighbourhood: &mut Neighbourhood,
    task: Task,
    is_fair: impl Fn(&Tag) -> bool,
    monitor: &Monitor,
) -> Result<bool> {
    if neighbourhood.until_tuning > 0 {
        return Ok(false);
    }
    neighbourhood.until_tuning = neighbourhood.len();
    // Hashes give a sample that does not depend on the order of the lessons.
    let mut hashes: Vec<u64> =
        neighbourhood.entries().filter(|(tag, _)| is_fair(tag)).map(|(tag, _)| tag.content).collect();
    let Some(place) = SAMPLE_ROWS.min(hashes.len()).checked_sub(1) else { return Ok(false) };
    let last = *hashes.select_nth_unstable(place).1;
    let mut sample = Points::default();
    for part in neighbourhood.parts() {
        sample.append(&part.select(&part.rows_where(|tag| tag.content <= last && is_fair(tag))));
    }
    let kernel = choose_kernel(&sample, task, monitor)?;
    if kernel == neighbourhood.kernel() {
        return Ok(false);
    }
    neighbourhood.set_kernel(kernel, monitor)?;
    Ok(true)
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

/// The places of the `capacity` entries to keep when there are more. Each class gives up its last
/// entries in `entries`, and the largest classes give up theirs first.
pub(crate) fn fairest<'a>(
    task: Task,
    entries: impl Iterator<Item = (&'a Tag, &'a [f16])>,
    capacity: usize,
) -> Vec<usize> {
    let mut seen = FxHashMap::<Option<usize>, usize>::default();
    let mut ranked: Vec<(usize, usize)> = (entries.enumerate())
        .map(|(place, (_, target))| {
            let count = seen.entry(labels_in(target).next().filter(|_| task == Task::Class)).or_default();
            *count += 1;
            (*count, place)
        })
        .collect();
    ranked.sort_unstable();
    let mut kept: Vec<usize> = ranked.into_iter().take(capacity).map(|(_, place)| place).collect();
    kept.sort_unstable();
    kept
}
