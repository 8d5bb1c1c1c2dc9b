//! Works out what a model of format 1 did not record, at its next lesson. Until then its answers stay as they were.

use hedgerow_core::data::labels_in;
use hedgerow_core::ensemble::{CalibrationSet, Ensemble, WeightScale};
use hedgerow_core::predictor::Predictor;

use super::absorb::recalibrate;
use super::fairness::Sample;
use super::forget::outputs_with_examples;
use crate::Task;
use crate::model::held_out::{Misses, predict_left_out, unjudged_rows};

/// Gives the model a history if it lacks one, and says whether that makes its blend stale.
pub(super) fn from_format_1(predictor: &mut Predictor) -> bool {
    if predictor.ensemble.history.weight_scale.is_some() {
        return false;
    }
    let is_stale = judge_past_lessons(predictor);
    let Predictor { ensemble, outputs, .. } = predictor;
    let mut scale = WeightScale::default();
    if outputs.task == Task::Class {
        let has_examples = outputs_with_examples(ensemble);
        let forgotten = (0..outputs.len()).filter(|class| !has_examples.contains(class));
        ensemble.history.forgotten_outputs.extend(forgotten);
        scale.class_factors = class_factors(ensemble, outputs.len());
    }
    ensemble.history.weight_scale = Some(scale);
    is_stale
}

/// Makes corrections of the taught examples unless, taken together, they are a fair sample.
fn judge_past_lessons(predictor: &mut Predictor) -> bool {
    let unjudged = unjudged_rows(&predictor.ensemble);
    if unjudged.is_empty() {
        return false;
    }
    let all = predictor.ensemble.calibration.clone();
    let others = Vec::from_iter((0..all.points.len()).filter(|row| unjudged.binary_search(row).is_err()));
    let (taught, trained) = (all.select(&unjudged), all.select(&others));
    // A blend that was fitted to mistakes errs on everything alike.
    predictor.ensemble.calibration = trained.clone();
    recalibrate(predictor);
    if sample(predictor, &taught).is_fair(predictor.outputs.task, &sample(predictor, &trained)) {
        predictor.ensemble.calibration = all;
    } else {
        predictor.ensemble.history.corrections.add(&taught.points.tags);
    }
    true
}

fn sample<'a>(predictor: &Predictor, rows: &'a CalibrationSet) -> Sample<'a> {
    let targets = &rows.points.targets;
    let pairs = predict_left_out(predictor, rows).into_iter().zip(targets.iter_rows());
    let missed =
        pairs.filter(|(prediction, target)| prediction.misses(&predictor.outputs.decode(target))).count();
    Sample { misses: Misses { missed, rows: targets.rows() }, targets }
}

/// The mean weight of each class, if training balanced them: then they have unequal counts but equal totals.
fn class_factors(ensemble: &Ensemble, classes: usize) -> Vec<f32> {
    /// Corrections and forgetting may have moved the totals a little.
    const NEARLY_EQUAL: f32 = 1.2;
    let (mut counts, mut totals) = (vec![0.0f32; classes], vec![0.0f32; classes]);
    for (tag, target) in
        ensemble.neighbourhood.entries().filter(|(tag, _)| tag.row <= ensemble.last_trained_row)
    {
        for class in labels_in(target) {
            counts[class] += 1.0;
            totals[class] += tag.weight;
        }
    }
    let are_equal = |values: &[f32]| {
        let present = || values.iter().copied().filter(|value| *value > 0.0);
        present().fold(0.0, f32::max) <= NEARLY_EQUAL * present().fold(f32::INFINITY, f32::min)
    };
    let has_weights = counts.iter().zip(&totals).any(|(count, total)| (count - total).abs() > 0.1 * count);
    if !has_weights || are_equal(&counts) || !are_equal(&totals) {
        return Vec::new();
    }
    totals.iter().zip(counts).map(|(total, count)| if count > 0.0 { total / count } else { 1.0 }).collect()
}
