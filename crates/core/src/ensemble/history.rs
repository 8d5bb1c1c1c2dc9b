//! What a model remembers of its lessons, besides their examples.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_nn::Matrix;

use super::CalibrationSet;
use crate::Task;
use crate::neighbours::Tag;

/// The state that one lesson leaves for the next. Examples are named by their row numbers.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Tells this model from others, and from itself before a lesson. It chains a hash of the first calibration set
    /// with one of each lesson as it was given, so replaying a journal on another CPU leads to the same one.
    pub digest: u64,
    /// `None` in a model of format 1 until its next lesson.
    pub weight_scale: Option<WeightScale>,
    pub corrections: Corrections,
    /// The examples of small lessons, until there are enough to tell whether they are a fair sample.
    pub pending: Option<CalibrationSet>,
    /// Those of them that the model got wrong before it learned them.
    pub pending_misses: BTreeSet<u64>,
    /// The content hashes of taught inputs whose outcome varies, and so is not given back as the answer.
    pub counted_inputs: BTreeSet<u64>,
    /// The classes or labels whose examples were all forgotten.
    pub forgotten_outputs: BTreeSet<usize>,
    /// Whether any example was forgotten.
    pub has_forgotten: bool,
}

/// How a user's sample weights become those of stored examples.
#[derive(Clone, Debug, Default)]
pub struct WeightScale {
    /// The mean weight in training, which all weights are divided by. `None` if it was not recorded.
    pub mean: Option<f64>,
    /// What each class's weights are then multiplied by. Empty unless the classes are balanced.
    pub class_factors: Vec<f32>,
}

/// The stored examples that are not known to be a fair sample, such as a reviewer's list of mistakes.
#[derive(Clone, Debug, Default)]
pub struct Corrections {
    /// For each, the factor of at most 1 that its weight includes.
    pub factors: BTreeMap<u64, f32>,
    /// The last row number when the factors were last chosen. Later corrections count in full until the next time.
    pub last_weighed_row: u64,
}

impl Corrections {
    pub fn contains(&self, row: u64) -> bool {
        self.factors.contains_key(&row)
    }

    /// The factor that the weight of a stored example includes, which is 1 for a fair one.
    pub fn factor(&self, row: u64) -> f32 {
        self.factors.get(&row).copied().unwrap_or(1.0)
    }

    /// Adds `tags`, which count in full so far.
    pub fn add(&mut self, tags: &[Tag]) {
        self.factors.extend(tags.iter().map(|tag| (tag.row, 1.0)));
    }

    /// Takes out those that were found to be fair, or are no longer stored.
    pub fn remove(&mut self, tags: &[Tag]) {
        for tag in tags {
            self.factors.remove(&tag.row);
        }
    }
}

impl History {
    /// That of a model which starts with this `calibration` set.
    pub fn new(calibration: &CalibrationSet, weight_scale: Option<WeightScale>) -> Self {
        Self { digest: calibration.digest(0), weight_scale, ..Self::default() }
    }

    /// Lets `rows` wait, of which the model got the `missed` wrong.
    pub fn add_pending(&mut self, rows: CalibrationSet, missed: Vec<u64>) {
        self.pending_misses.extend(missed);
        match &mut self.pending {
            Some(pending) => pending.append(&rows),
            None => self.pending = Some(rows),
        }
    }

    /// The pending rows and how many of them were missed, once there are `enough`.
    pub fn take_pending(&mut self, enough: usize) -> Option<(CalibrationSet, usize)> {
        let rows = self.pending.take_if(|pending| pending.points.len() >= enough)?;
        let misses = std::mem::take(&mut self.pending_misses);
        let missed = rows.points.tags.iter().filter(|tag| misses.contains(&tag.row)).count();
        Some((rows, missed))
    }

    /// Gives the forgotten outputs, which frozen branches still know, a score of zero.
    pub(super) fn withhold_forgotten(&self, task: Task, scores: &mut Matrix) {
        if self.forgotten_outputs.is_empty() {
            return;
        }
        for scores in scores.iter_rows_mut() {
            // The floor leaves something to share out where a forgotten class had all the probability.
            scores.iter_mut().for_each(|score| *score = score.max(f32::MIN_POSITIVE));
            self.forgotten_outputs.iter().for_each(|&output| scores[output] = 0.0);
            if task == Task::Class {
                let total: f32 = scores.iter().sum();
                scores.iter_mut().for_each(|score| *score /= total);
            }
        }
    }
}
