//! Lets examples fade with age while the drift does not stop.
//!
//! Under steady drift, challengers win again and again, and the model is always one win behind. The examples that
//! outlast those wins were picked for agreeing with each, so they add little and make every lesson slower.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use half::f16;
use hedgerow_core::data::labels_in;
use hedgerow_core::neighbours::Tag;
use hedgerow_core::predictor::Predictor;
use rustc_hash::FxHashMap;

use super::challengers::{LONGEST_LIFE, Win};
use crate::adapt::learn::exchange;
use crate::{Monitor, Result, Task};

/// One change can bring two wins, as can a change that is undone. So drift is steady from this many.
const STEADY_WINS: usize = 3;
/// Drift is over after this many rows without a win.
const CALM_ROWS: u64 = 4 * LONGEST_LIFE as u64;
/// An example's weight halves with this many newer ones. Half and twice as many do about as well.
const HALF_LIFE: usize = 256;
/// At this age its weight no longer matters, and it goes.
const OLDEST: usize = 8 * HALF_LIFE;
/// A class ages as if it had at least one example in this many, so that a run of others cannot wipe it out.
const RAREST: usize = 10;

/// A series of wins on one output, of which no two rest on the same rows.
#[derive(Clone, Copy)]
struct Wins {
    count: usize,
    /// The first winner's first row.
    since: u64,
    /// The row of the last win.
    until: u64,
}

/// Which outputs drift steadily, and how far their examples have faded.
#[derive(Default)]
pub(super) struct Fading {
    wins: BTreeMap<usize, Wins>,
    /// By row, the factor that a stored example's weight includes.
    factors: FxHashMap<u64, f32>,
    /// The row at which they were last brought up to date.
    faded_at: u64,
}

impl Fading {
    pub fn note(&mut self, win: &Win, row: u64) {
        for &output in &win.outputs {
            let wins = self.wins.entry(output).or_insert(Wins { count: 1, since: win.first_row, until: row });
            if win.first_row > wins.until {
                *wins = Wins { count: wins.count + 1, until: row, ..*wins };
            }
        }
    }

    /// Starts afresh on an output that has its first meaning again.
    pub fn clear(&mut self, output: usize) {
        self.wins.remove(&output);
    }

    /// Whether drift is steady on this target's class, or else on all outputs.
    pub fn applies_to(&self, task: Task, target: &[f16]) -> bool {
        let is_steady = |output: usize| self.wins.get(&output).is_some_and(Wins::are_steady);
        if task == Task::Class { labels_in(target).any(is_steady) } else { (0..target.len()).all(is_steady) }
    }

    /// Brings the weights up to date if they are due, and says how many examples went.
    pub fn fade(&mut self, predictor: &mut Predictor, monitor: &Monitor) -> Result<usize> {
        let row = predictor.last_row;
        self.wins.retain(|_, wins| row <= wins.until + CALM_ROWS);
        // New weights mean a whole refit, so they wait until they differ enough.
        if !self.wins.values().any(Wins::are_steady) || row < self.faded_at + HALF_LIFE as u64 / 2 {
            return Ok(0);
        }
        let ages = self.ages(predictor.outputs.task, predictor.ensemble.neighbourhood.entries());
        let mut factors = self.factors.clone();
        let reweigh = |tag: &mut Tag, _: &mut [f16]| {
            if let Some(&age @ ..OLDEST) = ages.get(&tag.row) {
                let factor = 0.5f32.powf(age as f32 / HALF_LIFE as f32);
                tag.weight *= factor / factors.insert(tag.row, factor).unwrap_or(1.0);
            }
        };
        let mut next = predictor.clone();
        next.ensemble.neighbourhood.edit(reweigh, monitor)?;
        let keep = |tag: &Tag| ages.get(&tag.row).is_none_or(|&age| age < OLDEST);
        let gone = exchange(&mut next, keep, &Default::default(), monitor)?;

        let stored = next.ensemble.neighbourhood.entries();
        self.factors = stored.filter_map(|(tag, _)| Some((tag.row, *factors.get(&tag.row)?))).collect();
        self.faded_at = row;
        *predictor = next;
        Ok(gone)
    }

    /// By row, how many newer examples each of those that fade has among them.
    fn ages<'a>(
        &self,
        task: Task,
        stored: impl Iterator<Item = (&'a Tag, &'a [f16])>,
    ) -> FxHashMap<u64, usize> {
        let mut fading = Vec::from_iter(stored.filter(|(_, target)| self.applies_to(task, target)));
        fading.sort_by_key(|(tag, _)| Reverse(tag.row));
        let mut counts = FxHashMap::<usize, usize>::default();
        let mut ages = FxHashMap::default();
        for (newer, (tag, target)) in fading.into_iter().enumerate() {
            let mut age = newer;
            for label in labels_in(target).filter(|_| task != Task::Rating) {
                let count = counts.entry(label).or_default();
                age = age.min(RAREST * *count);
                *count += 1;
            }
            ages.insert(tag.row, age);
        }
        ages
    }
}

impl Wins {
    /// A few wins in quick succession are the aftermath of one change.
    fn are_steady(&self) -> bool {
        self.count >= STEADY_WINS && self.until - self.since >= LONGEST_LIFE as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLASSES: [[f16; 2]; 2] = [[f16::ONE, f16::ZERO], [f16::ZERO, f16::ONE]];

    /// After wins on `outputs` that each took 100 rows from one of `first_rows`.
    fn after(first_rows: &[u64], outputs: &[usize]) -> Fading {
        let mut fading = Fading::default();
        for &first_row in first_rows {
            fading.note(&Win { first_row, outputs: outputs.to_vec() }, first_row + 100);
        }
        fading
    }

    #[test]
    fn only_a_class_that_keeps_changing_fades() {
        let fades = |rows: &[u64]| CLASSES.map(|class| after(rows, &[0]).applies_to(Task::Class, &class));
        assert_eq!(fades(&[5000, 6000, 7000]), [true, false]);
        for first_rows in [&[5000, 7000][..], &[5000, 5200, 5400], &[5000, 7000, 7050]] {
            assert_eq!(fades(first_rows), [false; 2], "{first_rows:?}");
        }
    }

    #[test]
    fn a_long_run_of_one_class_leaves_the_newest_of_another() {
        let tags = Vec::from_iter((0..4000).map(|row| Tag { row, ..Tag::default() }));
        let stored = tags.iter().map(|tag| (tag, &CLASSES[usize::from(tag.row >= 1000)][..]));
        let ages = after(&[1000, 2000, 3000], &[0, 1]).ages(Task::Class, stored);
        assert_eq!([3999, 3000, 999, 989].map(|row| ages[&row]), [0, 999, 0, 10 * RAREST]);
    }
}
