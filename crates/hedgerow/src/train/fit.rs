//! One fit of an [`Ensemble`] to some of the prepared examples.

use std::time::Instant;

use hedgerow_nn::Matrix;

use super::branch::plain_texts;
use super::ensemble::{Ensemble, fairest};
use super::plan::Plan;
use super::split::Split;
use super::teach::Trained;
use super::{EncodedDataset, Method, TrainOptions};
use crate::augment::Generated;
use crate::blend::{Blend, BranchScores, CalibrationSet};
use crate::fast::Shortcut;
use crate::neighbours::{Neighbourhood, Points, Responses};
use crate::network::Epoch;
use crate::{Monitor, Prediction, Result};

/// One part in this many is held out.
const HELD_OUT_PARTS: usize = 7;
/// A branch that earns less than this weight is not worth its time at prediction.
const LEAST_WEIGHT: f32 = 0.02;

/// The result of a fit.
pub(crate) struct Fit {
    pub ensemble: Ensemble,
    /// The learning curve of each of the ensemble's branches.
    pub curves: Vec<Vec<Epoch>>,
    /// Rows with predictions that did not see them.
    pub validation: Vec<(usize, Prediction)>,
    /// How those were made.
    pub validated_by: &'static str,
}

impl EncodedDataset<'_> {
    /// Fits to `rows`, validating on `given` rows if there are any, else on a part of `rows`.
    pub fn fit(
        &self,
        plan: &Plan,
        rows: &[usize],
        given: &[usize],
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Fit> {
        let with_inputs = &rows[..rows.partition_point(|&row| row < self.with_inputs)];
        // The fast preset's file should be small.
        let capacity =
            CalibrationSet::capacity(self.outputs.len()) / if self.encoder.table().is_some() { 2 } else { 1 };
        let (split, validated_by) = self.split(plan, (rows, with_inputs, given), capacity);
        let generated = self.generate(plan, &split, options, monitor)?;
        let mut trained = self.train_branches(plan, (&split, with_inputs), &generated, options, monitor)?;
        let shortcut = self.shortcut(&split, &trained);

        // Leaving a group out is as good as never having seen it, except that in time it shows the future.
        let first_rows = if self.forward { &split.train } else { rows };
        let bound = if shortcut.is_some() { Neighbourhood::small_capacity } else { Neighbourhood::capacity };
        let with_neighbours = options.method == Method::Blend && shortcut.is_none();
        let stored = self.stored_points(first_rows, bound(&self.points), with_neighbours, monitor);
        let neighbourhood = match shortcut {
            Some(_) => Neighbourhood::untuned(stored, monitor)?,
            None => Neighbourhood::fit(stored, self.outputs.task, monitor)?,
        };
        let mut ensemble = Ensemble {
            neighbourhood,
            calibration: self.calibration(&split, &trained, capacity),
            branches: Vec::new(),
            blend: Blend::default(),
            with_neighbours,
            shortcut,
            last_trained_row: u64::MAX,
        };
        self.calibrate_for(&generated, &split, &mut ensemble.calibration);
        let responses = ensemble.calibration_responses();
        ensemble.calibrate(&self.outputs, &responses);
        if with_neighbours {
            self.drop_idle_branches(&mut ensemble, &mut trained, &responses);
        }
        self.offer_augmented_branch((&mut ensemble, &mut trained), (&split, &responses), options, monitor)?;
        let validation = self.validate(&ensemble, &split, &responses);

        if first_rows.len() < rows.len() {
            let later = rows.iter().copied().filter(|row| first_rows.binary_search(row).is_err());
            ensemble
                .neighbourhood
                .add(&self.points.select(&Vec::from_iter(later.take(bound(&self.points)))), monitor)?;
            ensemble.calibrate(&self.outputs, &ensemble.calibration_responses());
        }
        ensemble.neighbourhood.release();
        let curves;
        (ensemble.branches, curves) =
            trained.into_iter().map(|trained| (trained.branch, trained.curve)).unzip();
        Ok(Fit { ensemble, curves, validation, validated_by })
    }

    /// The rows to train branches on and at most `capacity` to judge them by, with the name of that method.
    fn split(
        &self,
        plan: &Plan,
        (rows, with_inputs, given): (&[usize], &[usize], &[usize]),
        capacity: usize,
    ) -> (Split, &'static str) {
        let mut split = if !given.is_empty() || (plan.branches.is_empty() && !self.forward) {
            Split { train: rows.to_vec(), test: given.to_vec() }
        } else {
            self.hold_out(with_inputs, HELD_OUT_PARTS.max(with_inputs.len() / capacity))
        };
        split.test.truncate(capacity);
        let name = match (split.test.is_empty(), given.is_empty(), self.forward) {
            (true, ..) => "by leaving one out",
            (_, false, _) => "on the validation data",
            (.., true) => "forward in time",
            _ => "on held-out examples",
        };
        (split, name)
    }

    fn train_branches(
        &self,
        plan: &Plan,
        (split, all): (&Split, &[usize]),
        generated: &Generated,
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Vec<Trained>> {
        let mut trained = Vec::new();
        for (done, &wanted) in plan.branches.iter().enumerate() {
            let is_optional = options.method == Method::Blend;
            if is_optional && (monitor.out_of_time() || split.test.is_empty()) {
                break;
            }
            let claims = plan.branches[done..].iter().map(|wanted| wanted.time()).sum::<usize>() + 1;
            let share = part_of_time(monitor, wanted.time() as f32 / claims as f32);
            trained.extend(self.train_branch(wanted, (split, all), generated, options, &share)?);
        }
        Ok(trained)
    }

    fn shortcut(&self, split: &Split, trained: &[Trained]) -> Option<Shortcut> {
        let table = self.encoder.table().filter(|_| Shortcut::serves(trained.iter().map(|it| &it.branch)))?;
        Some(Shortcut::fit(
            &self.outputs,
            table,
            trained[0].judged.as_slice(),
            &plain_texts(&self.inputs(&split.test)),
        ))
    }

    fn drop_idle_branches(&self, ensemble: &mut Ensemble, trained: &mut Vec<Trained>, responses: &Responses) {
        let (count, weights) = (trained.len(), ensemble.blend.weights(trained.len()));
        for branch in (0..count).rev().filter(|branch| weights[weights.len() - count + branch] < LEAST_WEIGHT)
        {
            trained.remove(branch);
            ensemble.calibration.remove_branch(branch);
        }
        if trained.len() < count {
            ensemble.calibrate(&self.outputs, responses);
        }
    }

    /// The predictions for the held-out rows or, if there are none, for all of the calibration set's.
    fn validate(
        &self,
        ensemble: &Ensemble,
        split: &Split,
        responses: &Responses,
    ) -> Vec<(usize, Prediction)> {
        let branch_scores = BranchScores {
            points: &ensemble.calibration.points,
            responses,
            frozen: &ensemble.calibration.frozen(),
        };
        let rows = calibration_rows(split, ensemble.calibration.points.len());
        let first = if split.test.is_empty() { 0 } else { rows.len() - split.test.len() };
        let all =
            rows.into_iter().zip(ensemble.decide(&self.outputs, &branch_scores)).enumerate().skip(first);
        all.filter(|&(place, _)| split.test.is_empty() || branch_scores.is_unseen(place))
            .map(|(_, judged)| judged)
            .collect()
    }

    /// Up to `capacity` of `rows` for a neighbourhood. Leaving rows out is worth a note if it `answers`.
    fn stored_points(&self, rows: &[usize], capacity: usize, answers: bool, monitor: &Monitor) -> Points {
        let mut rows = rows.to_vec();
        if rows.len() > capacity {
            if answers {
                monitor.note(format!(
                    "The neighbourhood keeps {capacity} of the {} examples, which is its bound.",
                    rows.len()
                ));
            }
            let entries = rows.iter().map(|&row| (&self.points.tags[row], self.points.targets.row(row)));
            rows =
                fairest(self.outputs.task, entries, capacity).into_iter().map(|place| rows[place]).collect();
        }
        self.points.select(&rows)
    }

    pub(super) fn calibration(&self, split: &Split, trained: &[Trained], capacity: usize) -> CalibrationSet {
        let rows = calibration_rows(split, capacity);
        let logits = trained.iter().map(|trained| {
            let mut logits =
                Matrix::zeros(rows.len() - split.test.len(), self.outputs.len()).map(|_: f32| f32::NAN);
            logits.append(&trained.held_out);
            logits
        });
        CalibrationSet::new(self.points.select(&rows), &logits.collect::<Vec<_>>())
    }
}

/// Training rows, as many as there is room for, and then the held-out rows.
fn calibration_rows(split: &Split, capacity: usize) -> Vec<usize> {
    // The very first rows are one of each class, and so no random sample.
    let room = (capacity - split.test.len()).min(split.train.len());
    [&split.train[split.train.len() - room..], &split.test].concat()
}

/// `monitor` with a deadline after one of `shares` equal parts of the time that is left.
pub(crate) fn share_of_time(monitor: &Monitor, shares: usize) -> Monitor {
    part_of_time(monitor, 1.0 / shares as f32)
}

pub(super) fn part_of_time(monitor: &Monitor, part: f32) -> Monitor {
    let now = Instant::now();
    monitor.until(monitor.deadline().map(|end| now + end.saturating_duration_since(now).mul_f32(part)))
}
