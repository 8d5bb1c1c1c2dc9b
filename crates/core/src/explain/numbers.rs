//! Weighs the stretches of a series and the columns of a vector.

use std::ops::Range;

use super::probe::{Probe, divide, mean_fall, narrow_down, windows};
use super::{Place, Region};
use crate::{Input, Result, Series};

/// A series is weighed in this many parts, which a reader can still tell apart.
const STRETCHES: usize = 16;
/// How many stretches are bridged at once. A line across one stretch hides a spike, but not a slow swell.
const BRIDGED: [usize; 3] = [1, 2, 4];
/// Vectors are cheap to predict, so all but wide embeddings have every column weighed.
const COLUMNS_PER_ROUND: usize = 256;

pub(super) fn stretches(probe: &Probe, series: &Series) -> Result<Vec<Region>> {
    let stretches = divide(0..series.steps(), STRETCHES);
    let windows: Vec<_> = BRIDGED.iter().flat_map(|&width| windows(stretches.len(), width)).collect();
    let without = |window: &Range<usize>| {
        let mut copy = series.clone();
        let steps = stretches[window.start].start..stretches[window.end - 1].end;
        copy.values.iter_rows_mut().for_each(|channel| bridge(channel, steps.clone()));
        Input::Series(copy)
    };
    let falls = probe.falls(Input::Series(series.clone()), windows.iter().map(without))?;
    let region = |(at, steps): (usize, &Range<usize>)| Region {
        place: Place::Steps { start: steps.start, end: steps.end },
        weight: mean_fall(&windows, &falls, |window| window.contains(&at)),
    };
    Ok(stretches.iter().enumerate().map(region).collect())
}

/// Replaces the values in `steps` by a line between those on either side, which adds no edge of its own.
fn bridge(channel: &mut [f32], steps: Range<usize>) {
    let before = (0..steps.start).rfind(|&step| channel[step].is_finite());
    let after = (steps.end..channel.len()).find(|&step| channel[step].is_finite());
    let (Some(from), Some(to)) = (before.or(after), after.or(before)) else { return };
    let slope = (channel[to] - channel[from]) / (to - from).max(1) as f32;
    for step in steps {
        if channel[step].is_finite() {
            channel[step] = channel[from] + slope * (step as f32 - from as f32);
        }
    }
}

pub(super) fn columns(probe: &Probe, values: &[f32], names: &[String]) -> Result<Vec<Region>> {
    let present = Vec::from_iter((0..values.len()).filter(|&column| !values[column].is_nan()));
    // The model takes a missing number to be its column's mean.
    let without = |run: &Range<usize>| {
        let mut copy = values.to_vec();
        present[run.clone()].iter().for_each(|&column| copy[column] = f32::NAN);
        Input::Vector(copy)
    };
    let weighed = narrow_down(present.len(), COLUMNS_PER_ROUND, |runs| {
        probe.falls(Input::Vector(values.to_vec()), runs.iter().map(without))
    })?;
    let region = |(at, weight): (usize, f32)| {
        let start = present[at];
        let column = if names.len() == values.len() { names[start].clone() } else { (start + 1).to_string() };
        Region { place: Place::Column { start, end: start + 1, column, value: values[start] }, weight }
    };
    Ok(weighed.into_iter().map(region).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bridge_is_a_line_that_is_level_at_an_end_and_keeps_gaps() {
        let bridged = |steps| {
            let mut channel = [0.0, 9.0, f32::NAN, 9.0, 4.0];
            bridge(&mut channel, steps);
            format!("{channel:?}")
        };
        assert_eq!(bridged(1..4), "[0.0, 1.0, NaN, 3.0, 4.0]");
        assert_eq!(bridged(3..5), "[0.0, 9.0, NaN, 9.0, 9.0]");
        assert_eq!(bridged(0..4), "[4.0, 4.0, NaN, 4.0, 4.0]");
        assert_eq!(bridged(0..5), "[0.0, 9.0, NaN, 9.0, 4.0]");
    }
}
