//! Works out what a model of format 1 did not record, at its next lesson. Until then its answers stay as they were.

use hedgerow_core::data::labels_in;
use hedgerow_core::ensemble::{CalibrationSet, Ensemble, WeightScale};
use hedgerow_core::neighbours::Tag;
use hedgerow_core::predictor::Predictor;
use rustc_hash::FxHashSet;

use super::absorb::recalibrate;
use super::fairness::Sample;
use super::forget::outputs_with_examples;
use crate::model::held_out::{Misses, predict_left_out, unjudged_rows};
use crate::{Monitor, Result, Task};

/// Gives the model a history if it lacks one, and says whether that makes its blend stale.
pub(super) fn from_format_1(predictor: &mut Predictor, monitor: &Monitor) -> Result<bool> {
    if predictor.ensemble.history.weight_scale.is_some() {
        return Ok(false);
    }
    let is_stale = judge_past_lessons(predictor, monitor)?;
    let Predictor { ensemble, outputs, .. } = predictor;
    let mut scale = WeightScale::default();
    if outputs.task == Task::Class {
        let has_examples = outputs_with_examples(ensemble);
        let forgotten = (0..outputs.len()).filter(|class| !has_examples.contains(class));
        ensemble.history.forgotten_outputs.extend(forgotten);
        scale.class_factors = class_factors(ensemble, outputs.len());
    }
    ensemble.history.weight_scale = Some(scale);
    Ok(is_stale)
}

/// Makes corrections of the taught examples unless, taken together, they are a fair sample.
fn judge_past_lessons(predictor: &mut Predictor, monitor: &Monitor) -> Result<bool> {
    let unjudged = unjudged_rows(&predictor.ensemble);
    if unjudged.is_empty() {
        return Ok(false);
    }
    let all = &predictor.ensemble.calibration;
    let others = Vec::from_iter((0..all.points.len()).filter(|row| unjudged.binary_search(row).is_err()));
    let (taught, trained) = (all.select(&unjudged), all.select(&others));
    // A model that holds as many mistakes as examples errs on everything alike, so one without them judges.
    let contents: FxHashSet<u64> = taught.points.tags.iter().map(|tag| tag.content).collect();
    let is_untaught = |tag: &Tag| !contents.contains(&tag.content);
    if !predictor.ensemble.neighbourhood.entries().any(|(tag, _)| is_untaught(tag)) {
        return Ok(false);
    }
    let mut judge = predictor.clone();
    judge.ensemble.neighbourhood.retain(is_untaught, monitor)?;
    judge.ensemble.calibration = trained.clone();
    recalibrate(&mut judge);
    if !sample(&judge, &taught).is_fair(judge.outputs.task, &sample(&judge, &trained)) {
        predictor.ensemble.calibration = trained;
        predictor.ensemble.history.corrections.add(&taught.points.tags);
    }
    Ok(true)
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

#[cfg(test)]
mod tests {
    use hedgerow_core::data::Schema;
    use hedgerow_nn::Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::metrics::Figures;
    use crate::{Dataset, Example, Id, Input, Kind, Model, Monitor, Target};

    /// Examples whose class is the sign of their first number, four times in five.
    fn draw(rows: u64, rng: &mut Rng) -> Vec<Example> {
        let example = |row| {
            let values = Vec::from_iter((0..3).map(|_| rng.random_range(-1.0..1.0f32)));
            let class = (values[0] > 0.0) == rng.random_bool(0.8);
            Example::new(Id::Row(row), Input::Vector(values), Target::Class(class.to_string()))
        };
        (1..=rows).map(example).collect()
    }

    /// A model as format 1 left it: every row that it was taught is stored in full and calibrates it.
    fn taught_as_of_old(rng: &mut Rng, is_sent: fn(&Model, &Example) -> bool) -> Model {
        let (schema, monitor) =
            (Schema::new(Kind::Vector, Task::Class, vec!["label".into()]), &Monitor::default());
        let dataset = Dataset { schema, examples: draw(400, rng), notes: Vec::new() };
        let mut model = Model::train(&dataset, &Default::default(), monitor).unwrap();
        let sent = Vec::from_iter(draw(4000, rng).into_iter().filter(|it| is_sent(&model, it)).take(400));
        let mut rows = model.lesson(&sent, monitor).unwrap().entries;
        let predictor = model.predictor_mut().unwrap();
        rows.points.tags.iter_mut().for_each(|tag| tag.row += predictor.last_row);
        predictor.last_row += sent.len() as u64;
        predictor.ensemble.neighbourhood.update(|_, _| (), &rows.points, monitor).unwrap();
        predictor.ensemble.calibration.append(&rows);
        predictor.ensemble.history.weight_scale = None;
        recalibrate(predictor);
        model
    }

    /// The accuracy and the calibration error.
    fn judge(model: &Model, test: &[Example]) -> (f32, f32) {
        match model.evaluate(test, &Monitor::default()).unwrap().0.figures {
            Figures::Class { accuracy, calibration_error, .. } => (accuracy, calibration_error),
            _ => unreachable!(),
        }
    }

    #[test]
    fn a_model_that_mistakes_have_spoiled_recovers_at_its_next_lesson() {
        let rng = &mut Rng::seed_from_u64(1);
        let mut model =
            taught_as_of_old(rng, |model, it| model.predict(it.input.clone()).unwrap().misses(&it.target));
        let test = draw(2000, rng);
        let before = judge(&model, &test);
        model.learn(&draw(1, rng), &Monitor::default()).unwrap();
        let after = judge(&model, &test);
        assert!(before.0 < 0.7 && after.0 > 0.75 && after.1 < 0.08, "{before:?} became {after:?}");
        assert_eq!(model.info().unwrap().corrections, 401);
    }

    #[test]
    fn its_fair_lessons_go_on_calibrating_it() {
        let rng = &mut Rng::seed_from_u64(2);
        let mut model = taught_as_of_old(rng, |_, _| true);
        model.learn(&draw(1, rng), &Monitor::default()).unwrap();
        let info = model.info().unwrap();
        assert_eq!((info.corrections, info.held_out.unwrap().rows), (1, 800));
    }
}
