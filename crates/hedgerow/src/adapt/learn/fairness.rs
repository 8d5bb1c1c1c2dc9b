//! Tells a fair sample from examples that were picked: for being mistakes, or by their class.
//!
//! A sample is fair if the model, before learning it, errs on it about as often as on its held-out examples,
//! and its targets come in about the same mix. A difference counts if it is both large and beyond chance.

use half::f16;
use hedgerow_core::data::labels_in;
use hedgerow_nn::Matrix;

use crate::Task;
use crate::model::held_out::Misses;

/// A difference of this many standard errors comes by chance once in 80 times.
const BEYOND_CHANCE: f32 = 2.5;
/// The odds of a mistake may be up to this many times the usual, as later data is often a little harder.
const MOST_ODDS: f32 = 1.5;
/// They may be far lower, since leaving an example out understates a model that has few.
const LEAST_ODDS: f32 = 1.0 / 3.0;
/// The share of a sample that may belong to other classes than is usual.
const MOST_SHIFT: f32 = 0.2;

/// What a sample is judged by.
#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    pub misses: Misses,
    pub targets: &'a Matrix<f16>,
}

impl Sample<'_> {
    /// Whether this could have been drawn as the `usual` sample was.
    pub fn is_fair(&self, task: Task, usual: &Sample) -> bool {
        let mixes = histograms(task, self.targets).into_iter().zip(histograms(task, usual.targets));
        // A model with a handful of examples has too few to show that nothing but mistakes is unusual.
        self.misses.missed < self.misses.rows
            && !self.misses.differ_from(usual.misses)
            && mixes.into_iter().all(|(mix, usual)| shift(&mix, &usual) <= MOST_SHIFT)
    }
}

impl Misses {
    fn differ_from(self, usual: Self) -> bool {
        let share = |it: Self| Share { part: it.missed as f32, whole: it.rows as f32 };
        let odds = |it: Self| (it.missed as f32 + 0.5) / ((it.rows - it.missed) as f32 + 0.5);
        share(self).gap(share(usual), BEYOND_CHANCE) > 0.0
            && !(LEAST_ODDS..=MOST_ODDS).contains(&(odds(self) / odds(usual)))
    }
}

#[derive(Clone, Copy)]
struct Share {
    part: f32,
    whole: f32,
}

impl Share {
    /// How far two shares are apart, less some standard errors of their difference.
    fn gap(self, other: Self, standard_errors: f32) -> f32 {
        if self.whole == 0.0 || other.whole == 0.0 {
            return 0.0;
        }
        let pooled = (self.part + other.part) / (self.whole + other.whole);
        let variance = pooled * (1.0 - pooled) * (self.whole.recip() + other.whole.recip());
        let difference = self.part / self.whole - other.part / other.whole;
        (difference.abs() - standard_errors * variance.sqrt()).max(0.0)
    }
}

/// The total variation distance between two histograms, less what chance explains in each bin.
fn shift(counts: &[f32], usual: &[f32]) -> f32 {
    const ALLOWANCE: f32 = 2.0;
    let (whole, usual_whole) = (counts.iter().sum(), usual.iter().sum());
    let gap = |(bin, &part): (usize, &f32)| {
        let usual = Share { part: usual.get(bin).copied().unwrap_or(0.0), whole: usual_whole };
        Share { part, whole }.gap(usual, ALLOWANCE)
    };
    counts.iter().enumerate().map(gap).sum::<f32>() / 2.0
}

/// The count of each class or label, or for each rating the counts of its low, middle and high values.
fn histograms(task: Task, targets: &Matrix<f16>) -> Vec<Vec<f32>> {
    /// A third of a normal distribution lies beyond this on each side.
    const TERCILE: f32 = 0.43;
    if task != Task::Rating {
        let mut counts = vec![0.0; targets.columns()];
        targets.iter_rows().flat_map(labels_in).for_each(|label| counts[label] += 1.0);
        return vec![counts];
    }
    let mut bands = vec![vec![0.0; 3]; targets.columns()];
    for row in targets.iter_rows() {
        for (counts, score) in bands.iter_mut().zip(row).filter(|(_, score)| !score.is_nan()) {
            counts[usize::from(score.to_f32() > -TERCILE) + usize::from(score.to_f32() > TERCILE)] += 1.0;
        }
    }
    bands
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// How a made-up sample is drawn.
    #[derive(Clone, Copy)]
    struct Source {
        rows: usize,
        /// Its classes are among this many of ten.
        classes: usize,
        error_rate: f64,
    }

    const USUAL: Source = Source { rows: 500, classes: 10, error_rate: 0.2 };

    /// In how many of 200 trials a sample from `source` passes as fair.
    fn passes(source: Source) -> usize {
        let mut rng = hedgerow_nn::Rng::seed_from_u64(1);
        let mut draw = |Source { rows, classes, error_rate }| {
            let mut targets = Matrix::zeros(rows, 10);
            targets.iter_rows_mut().for_each(|row| row[rng.random_range(0..classes)] = f16::ONE);
            (Misses { missed: (0..rows).filter(|_| rng.random_bool(error_rate)).count(), rows }, targets)
        };
        let mut trial = || {
            let drawn = [draw(source), draw(USUAL)];
            let [sample, usual] =
                drawn.each_ref().map(|(misses, targets)| Sample { misses: *misses, targets });
            sample.is_fair(Task::Class, &usual)
        };
        (0..200).filter(|_| trial()).count()
    }

    #[test]
    fn fair_samples_of_any_size_pass() {
        for rows in [10, 100, 5000] {
            assert!(passes(Source { rows, ..USUAL }) >= 194, "{rows}");
        }
    }

    #[test]
    fn mistakes_confirmations_and_sorted_rows_do_not() {
        let lesson = Source { rows: 100, ..USUAL };
        assert_eq!(passes(Source { error_rate: 1.0, ..lesson }), 0);
        assert_eq!(passes(Source { error_rate: 0.55, ..lesson }), 0);
        assert_eq!(passes(Source { error_rate: 0.0, ..lesson }), 0);
        assert_eq!(passes(Source { classes: 2, ..lesson }), 0);
    }
}
