//! One fit of an [`Ensemble`] to some rows of an encoded data set.

use hedgerow_core::branches::plain_texts;
use hedgerow_core::ensemble::{Blend, BranchScores, CalibrationSet, Ensemble, History, Shortcut};
use hedgerow_core::neighbours::{Neighbourhood, Points, Responses};
use hedgerow_nn::Matrix;

use super::augmented;
use super::branches::{BranchTrainer, Trained};
use super::dataset::EncodedDataset;
use super::split::Split;
use crate::fit::ensemble::calibrate;
use crate::fit::{Epoch, neighbourhood};
use crate::recipe::{BranchSpec, NeighbourhoodRole, Recipe};
use crate::{Monitor, Prediction, Result};

/// One part in this many is held out: enough to stack a few branches on, and little for them to miss.
const HELD_OUT_PARTS: usize = 7;
/// A branch that earns less than this weight is not worth its time at prediction.
const LEAST_WEIGHT: f32 = 0.02;

/// The result of [`fit`].
pub(crate) struct Fit {
    pub ensemble: Ensemble,
    /// The learning curve of each of the ensemble's branches.
    pub curves: Vec<Vec<Epoch>>,
    /// Rows with predictions that did not see them.
    pub validation: Vec<(usize, Prediction)>,
    /// How those were made.
    pub validated_by: &'static str,
}

/// Fits to `rows`, validating on `given` rows if there are any, else on a part of `rows`.
pub(crate) fn fit(
    data: &EncodedDataset,
    recipe: &Recipe,
    rows: &[usize],
    given: &[usize],
    monitor: &Monitor,
) -> Result<Fit> {
    let outputs = &data.outputs;
    let (split, validated_by) = split(data, recipe, rows, given);
    let generated = augmented::generate(data, recipe, &split, monitor)?;
    let trainer = BranchTrainer {
        data,
        split: &split,
        all_rows: data.readable(rows),
        generated: &generated,
        seed: recipe.seed,
    };
    let mut trained = train_branches(&trainer, recipe, monitor)?;
    let role = if trained.is_empty() { NeighbourhoodRole::Stacked } else { recipe.neighbourhood };

    // Leaving a group out is as good as never having seen it, except that in time it shows the future.
    let first_rows = if data.forward { &split.train } else { rows };
    let capacity = match role {
        NeighbourhoodRole::Standby => Neighbourhood::small_capacity(&data.points),
        _ => Neighbourhood::capacity(&data.points),
    };
    if first_rows.len() > capacity && role == NeighbourhoodRole::Stacked {
        let total = first_rows.len();
        monitor
            .note(format!("The neighbourhood keeps {capacity} of the {total} examples, which is its bound."));
    }
    let stored = stored_points(data, first_rows, capacity);
    let (neighbourhood, shortcut) = match role {
        NeighbourhoodRole::Standby => {
            (neighbourhood::fit_untuned(stored, monitor)?, shortcut(data, &split, &trained[0]))
        }
        _ => (neighbourhood::fit(stored, outputs.task, monitor)?, None),
    };
    let mut ensemble = Ensemble {
        neighbourhood,
        calibration: calibration_set(data, recipe, &split, &trained),
        branches: Default::default(),
        history: History::default(),
        blend: Blend::default(),
        with_neighbours: role == NeighbourhoodRole::Stacked,
        shortcut,
        last_trained_row: u64::MAX,
    };
    augmented::reweigh(&trainer, &mut ensemble.calibration);
    let responses = ensemble.calibration_responses();
    calibrate(&mut ensemble, outputs, &responses);
    if role == NeighbourhoodRole::Stacked && drop_idle_branches(&mut ensemble, &mut trained) {
        calibrate(&mut ensemble, outputs, &responses);
    }
    if let Some(trial) = augmented::trial(&trainer, recipe, &trained, monitor)? {
        trained.push(trial.network);
        let calibration = calibration_set(data, recipe, &split, &trained);
        if !augmented::adopt_if_better(
            &trainer,
            &mut ensemble,
            calibration,
            &responses,
            trial.generated,
            monitor,
        ) {
            trained.pop();
        }
    }
    let validation = validate(data, &ensemble, &split, &responses);

    if first_rows.len() < rows.len() {
        let later = rows.iter().copied().filter(|row| first_rows.binary_search(row).is_err());
        ensemble.neighbourhood.update(
            |_, _| (),
            &data.points.select(&Vec::from_iter(later.take(capacity))),
            monitor,
        )?;
        let responses = ensemble.calibration_responses();
        calibrate(&mut ensemble, outputs, &responses);
    }
    ensemble.neighbourhood.release();
    let (branches, curves): (Vec<_>, _) =
        trained.into_iter().map(|trained| (trained.branch, trained.curve)).unzip();
    ensemble.branches = branches.into();
    Ok(Fit { ensemble, curves, validation, validated_by })
}

/// The rows to train branches on and to validate them on, with the name of that method.
fn split(data: &EncodedDataset, recipe: &Recipe, rows: &[usize], given: &[usize]) -> (Split, &'static str) {
    let (capacity, readable) = (recipe.calibration_rows(data.outputs.len()), data.readable(rows));
    let mut split = if !given.is_empty() || (recipe.branches.is_empty() && !data.forward) {
        Split { train: rows.to_vec(), test: given.to_vec() }
    } else {
        data.splitter().hold_out(readable, HELD_OUT_PARTS.max(readable.len() / capacity))
    };
    split.test.truncate(capacity);
    let name = match (split.test.is_empty(), given.is_empty(), data.forward) {
        (true, ..) => "by leaving one out",
        (_, false, _) => "on the validation data",
        (.., true) => "forward in time",
        _ => "on held-out examples",
    };
    (split, name)
}

/// Trains each branch in its share of the time that is left.
fn train_branches(trainer: &BranchTrainer, recipe: &Recipe, monitor: &Monitor) -> Result<Vec<Trained>> {
    let are_optional = recipe.neighbourhood != NeighbourhoodRole::Evidence;
    let mut trained = Vec::new();
    for (done, spec) in recipe.branches.iter().enumerate() {
        if are_optional && (monitor.out_of_time() || trainer.split.test.is_empty()) {
            break;
        }
        let claims = recipe.branches[done..].iter().map(BranchSpec::time).sum::<usize>() + 1;
        trained.extend(trainer.train(spec, &monitor.part_of_time(spec.time() as f32 / claims as f32))?);
    }
    Ok(trained)
}

fn shortcut(data: &EncodedDataset, split: &Split, ngrams: &Trained) -> Option<Shortcut> {
    let held_out = plain_texts(&data.inputs(&split.test));
    Some(Shortcut::fit(&data.outputs, data.encoders.frozen.table()?, ngrams.validated.as_slice(), &held_out))
}

/// Says whether any branch was dropped.
fn drop_idle_branches(ensemble: &mut Ensemble, trained: &mut Vec<Trained>) -> bool {
    let (count, weights) = (trained.len(), ensemble.blend.weights(trained.len()));
    for branch in (0..count).rev().filter(|branch| weights[weights.len() - count + branch] < LEAST_WEIGHT) {
        trained.remove(branch);
        ensemble.calibration.remove_branch(branch);
    }
    trained.len() < count
}

/// The predictions for the held-out rows or, if there are none, for all of the calibration set's.
fn validate(
    data: &EncodedDataset,
    ensemble: &Ensemble,
    split: &Split,
    responses: &Responses,
) -> Vec<(usize, Prediction)> {
    let calibration = &ensemble.calibration;
    let scores = BranchScores { points: &calibration.points, responses, frozen: &calibration.frozen() };
    let rows = calibration_rows(split, calibration.points.len());
    let first = if split.test.is_empty() { 0 } else { rows.len() - split.test.len() };
    let all = rows.into_iter().zip(ensemble.decide(&data.outputs, &scores)).enumerate().skip(first);
    all.filter(|&(place, _)| split.test.is_empty() || scores.is_unseen(place)).map(|(_, it)| it).collect()
}

/// Up to `capacity` of `rows`, for a neighbourhood.
fn stored_points(data: &EncodedDataset, rows: &[usize], capacity: usize) -> Points {
    if rows.len() <= capacity {
        return data.points.select(rows);
    }
    let entries = rows.iter().map(|&row| (&data.points.tags[row], data.points.targets.row(row)));
    let places = neighbourhood::fairest(data.outputs.task, entries, capacity);
    data.points.select(&Vec::from_iter(places.into_iter().map(|place| rows[place])))
}

fn calibration_set(
    data: &EncodedDataset,
    recipe: &Recipe,
    split: &Split,
    trained: &[Trained],
) -> CalibrationSet {
    let outputs = data.outputs.len();
    let rows = calibration_rows(split, recipe.calibration_rows(outputs));
    let logits = trained.iter().map(|trained| {
        let mut logits = Matrix::zeros(rows.len() - split.test.len(), outputs).map(|_: f32| f32::NAN);
        logits.append(&trained.held_out);
        logits
    });
    CalibrationSet::new(data.points.select(&rows), &logits.collect::<Vec<_>>())
}

/// Training rows, as many as there is room for, and then the held-out rows.
fn calibration_rows(split: &Split, capacity: usize) -> Vec<usize> {
    // The very first rows are one of each class, and so no random sample.
    let room = (capacity - split.test.len()).min(split.train.len());
    [&split.train[split.train.len() - room..], &split.test].concat()
}
