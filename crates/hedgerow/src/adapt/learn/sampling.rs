//! Sends each new example to the calibration set, to the corrections, or to wait among those that are pending.

use hedgerow_core::data::{Outputs, labels_in};
use hedgerow_core::ensemble::{CalibrationSet, Ensemble};
use hedgerow_core::predictor::Predictor;
use rustc_hash::FxHashSet;

use super::fairness::Sample;
use crate::Task;
use crate::model::held_out::{HeldOut, Misses};

/// Fewer rows cannot show that they are fair, so smaller lessons are judged together.
const ROWS_TO_JUDGE: usize = 100;
/// With so many examples, a class that was founded by a lesson is judged like any other.
const ROWS_OF_A_GROWN_CLASS: usize = 30;

/// What a lesson's fairness is judged by: the model before the lesson, and how it did then.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub model: &'a Predictor,
    pub held_out: &'a HeldOut,
}

/// Sorts the rows that are about to be `added` to the neighbourhood. Without `evidence`, all are fair.
pub(super) fn sort(
    ensemble: &mut Ensemble,
    outputs: &Outputs,
    added: &CalibrationSet,
    evidence: Option<Evidence>,
) {
    let Some(Evidence { model, held_out }) = evidence else {
        return add_to_calibration(ensemble, added.clone());
    };
    // Nothing is usual yet for a new class, so its first examples are all that there is to calibrate it by.
    let is_young = young_classes(ensemble, outputs);
    let (founding, others): (Vec<usize>, Vec<usize>) = (0..added.points.len())
        .partition(|&row| labels_in(added.points.targets.row(row)).any(|class| is_young[class]));
    let rows = added.select(&others);
    let missed = missed_rows(model, outputs, &rows);

    let enough = ROWS_TO_JUDGE.min(ensemble.calibration.points.len());
    let history = &mut ensemble.history;
    history.corrections.add(&rows.points.tags);
    let complete = if rows.points.len() >= enough {
        Some((rows, missed.len()))
    } else {
        history.add_pending(rows, missed);
        history.take_pending(enough)
    };
    if let Some((rows, missed)) = complete {
        let sample =
            Sample { misses: Misses { missed, rows: rows.points.len() }, targets: &rows.points.targets };
        let usual = Sample { misses: held_out.misses(), targets: &ensemble.calibration.points.targets };
        if sample.is_fair(outputs.task, &usual) {
            ensemble.history.corrections.remove(&rows.points.tags);
            add_to_calibration(ensemble, rows);
        }
    }
    add_to_calibration(ensemble, added.select(&founding));
}

/// For each output, whether it is a class or label that training did not have and that has few fair examples.
fn young_classes(ensemble: &Ensemble, outputs: &Outputs) -> Vec<bool> {
    if outputs.task == Task::Rating {
        return vec![false; outputs.len()];
    }
    let (mut fair_rows, mut is_trained) = (vec![0; outputs.len()], vec![false; outputs.len()]);
    for (tag, target) in ensemble.neighbourhood.entries() {
        for class in labels_in(target) {
            fair_rows[class] += usize::from(!ensemble.history.corrections.contains(tag.row));
            is_trained[class] |= tag.row <= ensemble.last_trained_row;
        }
    }
    let classes = fair_rows.iter().filter(|rows| **rows > 0).count();
    let grown = (fair_rows.iter().sum::<usize>() / classes.max(1)).clamp(1, ROWS_OF_A_GROWN_CLASS);
    fair_rows.into_iter().zip(is_trained).map(|(rows, is_trained)| !is_trained && rows < grown).collect()
}

/// The row numbers of those of `rows` that `model` gets wrong.
fn missed_rows(model: &Predictor, outputs: &Outputs, rows: &CalibrationSet) -> Vec<u64> {
    if rows.points.len() == 0 {
        return Vec::new();
    }
    let predictions = model.ensemble.predict(&model.outputs, &rows.points, &rows.frozen());
    (rows.points.entries().zip(predictions))
        .filter(|((_, target), prediction)| prediction.misses(&outputs.decode(target)))
        .map(|((tag, _), _)| tag.row)
        .collect()
}

fn add_to_calibration(ensemble: &mut Ensemble, mut rows: CalibrationSet) {
    if rows.points.len() == 0 {
        return;
    }
    let Ensemble { calibration, neighbourhood, history, .. } = ensemble;
    // The calibration set can hold examples that are not stored, such as those given for validation.
    let present: FxHashSet<u64> = calibration.points.tags.iter().map(|tag| tag.content).collect();
    rows.retain(|tag| !present.contains(&tag.content) || history.counted_inputs.contains(&tag.content));
    // One lesson, often of a few classes, gets no more than twice its share of the stored examples.
    let (capacity, count) = (CalibrationSet::capacity(calibration.points.outputs()), rows.points.len());
    let share = 2 * capacity * count / (neighbourhood.len() + count);
    rows.keep_newest(share.max(capacity / 10));
    calibration.append(&rows);
    calibration.keep_newest(capacity);
}
