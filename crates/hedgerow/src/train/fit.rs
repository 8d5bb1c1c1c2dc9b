//! One fit of a [`Head`] to some of the prepared examples.

use std::time::Instant;

use hedgerow_nn::Matrix;

use super::head::{Head, fairest};
use super::plan::{Plan, Trained};
use super::split::Split;
use super::{Method, Prepared, TrainOptions};
use crate::blend::{Blend, Ledger, Opinions};
use crate::neighbours::Neighbourhood;
use crate::network::Epoch;
use crate::{Monitor, Prediction, Result};

/// One part in this many is held out.
const HELD_OUT_PARTS: usize = 7;
/// A branch that earns less than this weight is not worth its time at prediction.
const LEAST_WEIGHT: f32 = 0.02;

/// The result of a fit.
pub(crate) struct Fit {
    pub head: Head,
    /// The learning curve of each of the head's branches.
    pub curves: Vec<Vec<Epoch>>,
    /// Rows with predictions that did not see them.
    pub validation: Vec<(usize, Prediction)>,
    /// How those were made.
    pub validated_by: &'static str,
}

impl Prepared<'_> {
    /// Fits to `rows`, validating on `given` rows if there are any, else on a part of `rows`.
    pub fn fit(
        &self,
        plan: &Plan,
        rows: &[usize],
        given: &[usize],
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Fit> {
        let capacity = Ledger::capacity(self.outputs.len());
        let with_inputs = &rows[..rows.partition_point(|&row| row < self.with_inputs)];
        let (mut split, validated_by) = if !given.is_empty() {
            (Split { train: rows.to_vec(), test: given.to_vec() }, "on the validation data")
        } else if plan.branches.is_empty() && !self.forward {
            (Split { train: rows.to_vec(), test: Vec::new() }, "by leaving one out")
        } else {
            let parts = HELD_OUT_PARTS.max(with_inputs.len() / capacity);
            (
                self.hold_out(with_inputs, parts),
                if self.forward { "forward in time" } else { "on held-out examples" },
            )
        };
        split.test.truncate(capacity);

        let generated = self.generate(plan, &split, options, monitor)?;
        let mut trained: Vec<Trained> = Vec::new();
        for (done, &wanted) in plan.branches.iter().enumerate() {
            let is_optional = options.method == Method::Blend;
            if is_optional && (monitor.out_of_time() || split.test.is_empty()) {
                break;
            }
            // The neighbourhood, which comes last, gets a share like each branch.
            let share = share_of_time(monitor, plan.branches.len() - done + 1);
            trained.push(self.train_branch(wanted, (&split, with_inputs), &generated, options, &share)?);
        }

        // Leaving a group out is as good as never having seen it, except that in time it shows the future.
        let first_rows = if self.forward { &split.train } else { rows };
        let mut head = Head {
            neighbourhood: self.fit_neighbourhood(first_rows, monitor)?,
            ledger: self.ledger(&split, &trained, capacity),
            branches: Vec::new(),
            blend: Blend::default(),
            with_neighbours: options.method == Method::Blend,
            last_trained_row: u64::MAX,
        };
        self.calibrate_for(&generated, &split, &mut head.ledger);
        let responses = head.ledger_responses();
        head.calibrate(&self.outputs, &responses);
        let weights = head.blend.weights(trained.len());
        let idle = weights[weights.len() - trained.len()..].iter().map(|&weight| weight < LEAST_WEIGHT);
        for (branch, _) in idle.enumerate().rev().filter(|&(_, idle)| idle && options.method == Method::Blend)
        {
            trained.remove(branch);
            head.ledger.remove_branch(branch);
        }
        if head.blend.weights(0).len() + trained.len() < weights.len() {
            head.calibrate(&self.outputs, &responses);
        }
        self.offer_augmented_branch((&mut head, &mut trained), (&split, &responses), options, monitor)?;

        let opinions =
            Opinions { points: &head.ledger.points, responses: &responses, frozen: &head.ledger.frozen() };
        let ledger_rows = ledger_rows(&split, capacity);
        let skipped = if split.test.is_empty() { 0 } else { ledger_rows.len() - split.test.len() };
        let validation =
            ledger_rows.into_iter().zip(head.decide(&self.outputs, &opinions)).skip(skipped).collect();
        let validated_by = if split.test.is_empty() { "by leaving one out" } else { validated_by };
        if first_rows.len() < rows.len() {
            let later: Vec<usize> =
                rows.iter().copied().filter(|row| first_rows.binary_search(row).is_err()).collect();
            head.neighbourhood.add(&self.points.select(&later), monitor)?;
            head.calibrate(&self.outputs, &head.ledger_responses());
        }
        head.neighbourhood.release();
        let curves;
        (head.branches, curves) = trained.into_iter().map(|trained| (trained.branch, trained.curve)).unzip();
        Ok(Fit { head, curves, validation, validated_by })
    }

    /// A neighbourhood of as many of `rows` as fit its bound.
    pub fn fit_neighbourhood(&self, rows: &[usize], monitor: &Monitor) -> Result<Neighbourhood> {
        let capacity = Neighbourhood::capacity(&self.points);
        let mut rows = rows.to_vec();
        if rows.len() > capacity {
            monitor.note(format!(
                "The neighbourhood keeps {capacity} of the {} examples, which is its bound.",
                rows.len()
            ));
            let entries = rows.iter().map(|&row| (&self.points.tags[row], self.points.targets.row(row)));
            rows =
                fairest(self.outputs.task, entries, capacity).into_iter().map(|place| rows[place]).collect();
        }
        Neighbourhood::fit(self.points.select(&rows), self.outputs.task, monitor)
    }

    pub(super) fn ledger(&self, split: &Split, trained: &[Trained], capacity: usize) -> Ledger {
        let rows = ledger_rows(split, capacity);
        let logits = trained.iter().map(|trained| {
            let mut logits =
                Matrix::zeros(rows.len() - split.test.len(), self.outputs.len()).map(|_: f32| f32::NAN);
            logits.append(&trained.held_out);
            logits
        });
        Ledger::new(self.points.select(&rows), &logits.collect::<Vec<_>>())
    }
}

/// Training rows, as many as there is room for, and then the held-out rows.
fn ledger_rows(split: &Split, capacity: usize) -> Vec<usize> {
    // The very first rows are one of each class, and so no random sample.
    let room = (capacity - split.test.len()).min(split.train.len());
    [&split.train[split.train.len() - room..], &split.test].concat()
}

/// `monitor` with a deadline after one of `shares` equal parts of the time that is left.
pub(crate) fn share_of_time(monitor: &Monitor, shares: usize) -> Monitor {
    let now = Instant::now();
    monitor.until(monitor.deadline().map(|end| now + end.saturating_duration_since(now) / shares as u32))
}
