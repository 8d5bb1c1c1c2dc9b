//! Scores a model on fair examples, each of which it answers as if it had never seen it.

use half::f16;
use hedgerow_core::data::{Outputs, labels_in};
use hedgerow_core::ensemble::{BranchScores, CalibrationSet, Ensemble};
use hedgerow_core::neighbours::Tag;
use hedgerow_core::predictor::Predictor;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::{Answer, Evaluation, Prediction, Target};

/// A change on the same rows is clear from this many.
const MOST_ROWS: usize = 1000;
/// Scoring takes longer than learning a few examples, so a small lesson is scored on fewer rows.
const LEAST_ROWS: usize = 200;
const ROWS_PER_TAUGHT_EXAMPLE: usize = 20;

/// A model's main figure before and after a lesson, on the same fair examples.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HeldOutScore {
    /// The name of the figure, as in [`Evaluation::headline`].
    pub metric: String,
    /// How many examples it is of. None of them came with the lesson.
    pub rows: usize,
    /// The figure before the lesson.
    pub before: f32,
    /// The figure after it.
    pub after: f32,
}

/// How well a model does now on its fair held-out examples, if it has any.
pub(crate) fn evaluate_held_out(predictor: &Predictor) -> Option<Evaluation> {
    let held_out = HeldOut::new(predictor, &predictor.outputs, usize::MAX, |_, _| ());
    held_out.evaluate(&held_out.predictions)
}

/// How often a model erred.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Misses {
    pub missed: usize,
    pub rows: usize,
}

/// Some of the calibration set, and what one model says about it.
pub(crate) struct HeldOut {
    rows: CalibrationSet,
    targets: Vec<Target>,
    predictions: Vec<Prediction>,
}

impl HeldOut {
    /// Enough rows to judge a lesson of `taught` examples. `revise` may correct their targets, to any of `outputs`.
    pub fn new(
        predictor: &Predictor,
        outputs: &Outputs,
        taught: usize,
        revise: impl FnMut(&mut Tag, &mut [f16]),
    ) -> Self {
        let wanted = taught.saturating_mul(ROWS_PER_TAUGHT_EXAMPLE).clamp(LEAST_ROWS, MOST_ROWS);
        let mut rows = choose_rows(&predictor.ensemble, &predictor.outputs, wanted);
        rows.points.widen(outputs.len());
        rows.points.edit(revise);
        let targets = rows.points.targets.iter_rows().map(|target| outputs.decode(target)).collect();
        Self { predictions: predict_left_out(predictor, &rows), rows, targets }
    }

    pub fn misses(&self) -> Misses {
        let pairs = self.predictions.iter().zip(&self.targets);
        let missed = pairs.filter(|(prediction, target)| prediction.misses(target)).count();
        Misses { missed, rows: self.targets.len() }
    }

    /// The score of the model that this was made with, and that of the one that it has become.
    pub fn compare(&self, taught: &Predictor) -> Option<HeldOutScore> {
        let known = self.predictions.first()?.values().names();
        let mut predictions = predict_left_out(taught, &self.rows);
        // Nobody was asked whether the older examples have a new label.
        for prediction in &mut predictions {
            if let Answer::Labels { labels, .. } = &mut prediction.answer {
                labels.retain(|label| known.contains(label));
            }
        }
        let (before, after) = (self.evaluate(&self.predictions)?, self.evaluate(&predictions)?.headline());
        before.headline().into_iter().find_map(|(metric, figure)| {
            let after = after.iter().find(|(name, _)| *name == metric)?.1;
            Some(HeldOutScore { metric, rows: before.rows, before: figure, after })
        })
    }

    fn evaluate(&self, predictions: &[Prediction]) -> Option<Evaluation> {
        Evaluation::of(predictions.iter().zip(&self.targets)).ok()
    }
}

/// The fair rows that could be answered rightly, and that the frozen branches never saw if there are such.
fn choose_rows(ensemble: &Ensemble, outputs: &Outputs, wanted: usize) -> CalibrationSet {
    let Ensemble { calibration, neighbourhood, .. } = ensemble;
    let can_be_judged = calibration.points.can_be_judged(outputs.task, neighbourhood.entries());
    let unjudged = unjudged_rows(ensemble);
    let (unseen, seen): (Vec<usize>, Vec<usize>) = (0..calibration.points.len())
        .filter(|row| can_be_judged[*row] && unjudged.binary_search(row).is_err())
        .partition(|&row| calibration.is_unseen(row));
    let rows = if unseen.is_empty() { seen } else { unseen };
    let count = rows.len().min(wanted);
    calibration.select(&Vec::from_iter((0..count).map(|place| rows[place * rows.len() / count])))
}

pub(crate) fn predict_left_out(predictor: &Predictor, rows: &CalibrationSet) -> Vec<Prediction> {
    if rows.points.len() == 0 {
        return Vec::new();
    }
    let responses = predictor.ensemble.neighbourhood.respond_left_out(&rows.points);
    let scores = BranchScores { points: &rows.points, responses: &responses, frozen: &rows.frozen() };
    predictor.ensemble.decide(&predictor.outputs, &scores)
}

/// The rows of the calibration set that lessons put there untested, in order. Those of classes that lessons
/// founded do not count, nor do any if no rows of training are left to test them against.
pub(crate) fn unjudged_rows(ensemble: &Ensemble) -> Vec<usize> {
    if ensemble.history.weight_scale.is_some() {
        return Vec::new();
    }
    let (trained, taught): (Vec<_>, Vec<_>) =
        ensemble.neighbourhood.entries().partition(|(tag, _)| tag.row <= ensemble.last_trained_row);
    // Rows that were given for validation have high numbers too, but are not stored.
    let taught: FxHashSet<u64> = taught.iter().map(|(tag, _)| tag.content).collect();
    let old_classes: FxHashSet<usize> = trained.iter().flat_map(|(_, target)| labels_in(target)).collect();
    let points = &ensemble.calibration.points;
    let mut rows = points.rows_where(|tag| taught.contains(&tag.content));
    if rows.len() == points.len() {
        return Vec::new();
    }
    rows.retain(|&row| labels_in(points.targets.row(row)).all(|class| old_classes.contains(&class)));
    rows
}
