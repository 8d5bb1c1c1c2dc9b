//! Decides which stored examples a shift has made outdated.

use std::collections::BTreeSet;

use hedgerow_core::data::labels_in;
use hedgerow_core::predictor::Predictor;
use rustc_hash::{FxHashMap, FxHashSet};

use super::drift::{Cause, Shift};
use super::learn::retain;
use crate::{Monitor, Result, Task};

/// Where only recent examples count, these many are kept: in all, and at least of each class.
const RECENT: usize = 3000;
const RECENT_OF_A_CLASS: usize = 300;
/// Past this redundancy, errors come in bursts, which shows that the right answers move with time.
const BURSTY: f64 = 2.5;
/// For how many rows after a shift the evidence against old examples is gathered.
const PATIENCE: u64 = 3000;

/// How one labelled row went. For labels and ratings, all rows are of class 0.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub predicted: usize,
    /// Whether the true class came after training, which contradicts no older example.
    pub is_new_class: bool,
    pub is_wrong: bool,
}

/// The evidence since one shift.
pub(super) struct Aftermath {
    /// The model's row number at which the shift began.
    began: u64,
    errors_rose: bool,
    /// A run of errors then contradicts no class, and recent examples are all that stays current.
    errors_burst: bool,
    /// Per class: how often it was predicted, and how often wrongly.
    predictions: FxHashMap<usize, (usize, usize)>,
    cleared: FxHashSet<usize>,
}

impl Aftermath {
    pub fn new(began: u64, shift: &Shift) -> Self {
        Self {
            began,
            errors_rose: shift.cause == Cause::Errors,
            errors_burst: shift.error_redundancy > BURSTY,
            predictions: FxHashMap::default(),
            cleared: FxHashSet::default(),
        }
    }

    pub fn note(&mut self, outcome: Outcome) {
        if !outcome.is_new_class {
            let (count, wrong) = self.predictions.entry(outcome.predicted).or_default();
            *count += 1;
            *wrong += usize::from(outcome.is_wrong);
        }
    }

    pub fn is_over(&self, predictor: &Predictor) -> bool {
        predictor.last_row > self.began + PATIENCE
    }

    /// Lets go of what the evidence so far has outdated, and says how many examples that was.
    pub fn let_go(
        &mut self,
        predictor: &mut Predictor,
        usual_error: f64,
        monitor: &Monitor,
    ) -> Result<usize> {
        let contradicted = self.contradicted(usual_error);
        let trim = std::mem::take(&mut self.errors_rose) || self.errors_burst;
        if contradicted.is_empty() && !trim {
            return Ok(0);
        }
        let by_class = predictor.outputs.task == Task::Class;
        let mut entries: Vec<(u64, usize)> = (predictor.ensemble.neighbourhood.entries())
            .map(|(tag, target)| (tag.row, labels_in(target).next().filter(|_| by_class).unwrap_or(0)))
            .collect();
        entries.sort_unstable_by(|a, b| b.cmp(a));
        let (mut counts, mut outdated) = (FxHashMap::<usize, usize>::default(), FxHashSet::default());
        for (newer, (row, class)) in entries.into_iter().enumerate() {
            let count = counts.entry(class).or_default();
            *count += 1;
            let is_old = newer >= RECENT && *count > RECENT_OF_A_CLASS;
            if (trim && is_old) || (row < self.began && contradicted.contains(&class)) {
                outdated.insert(row);
            }
        }
        if outdated.len() == predictor.ensemble.neighbourhood.len() {
            return Ok(0);
        }
        self.cleared.extend(&contradicted);
        if !contradicted.is_empty() {
            // How the frozen branches did before the shift no longer says how far to trust them.
            predictor.ensemble.calibration.retain(|tag| tag.row >= self.began);
        }
        retain(predictor, |tag| !outdated.contains(&tag.row), monitor)
    }

    /// The classes whose predictions are now mostly wrong, far beyond chance.
    fn contradicted(&self, usual_error: f64) -> BTreeSet<usize> {
        const MOSTLY: f64 = 0.7;
        /// About one chance in a thousand.
        const EVIDENCE: f64 = 6.9;
        let usual = usual_error.clamp(0.1, 0.9);
        let is_contradicted = |count: usize, wrong: usize| {
            let rate = wrong as f64 / count as f64;
            let term =
                |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
            !self.errors_burst
                && rate > usual.max(MOSTLY)
                && count as f64 * (term(rate, usual) + term(1.0 - rate, 1.0 - usual)) >= EVIDENCE
        };
        let classes = self.predictions.iter().filter(|(_, (count, wrong))| is_contradicted(*count, *wrong));
        classes.map(|(&class, _)| class).filter(|class| !self.cleared.contains(class)).collect()
    }
}
