//! From a data set to a fitted model.
//!
//! [`EncodedDataset`] encodes each example once. A [`Plan`] names the frozen branches. A fit trains them on
//! most of the rows, solves the neighbourhood on all, and weighs them on the rest, which gives an [`Ensemble`].

mod augmented;
mod branch;
mod crossval;
mod encoders;
mod ensemble;
mod fit;
mod groups;
mod options;
mod plan;
mod prepare;
mod shared;
mod split;
mod teach;

use serde::{Deserialize, Serialize};

pub(crate) use self::branch::Branch;
pub(crate) use self::crossval::announce_folds;
pub use self::crossval::{CrossValidation, Spread, crossval};
pub(crate) use self::ensemble::{Ensemble, fairest};
pub(crate) use self::fit::share_of_time;
pub(crate) use self::groups::assign_groups;
pub use self::options::{Method, TrainOptions};
pub(crate) use self::plan::Plan;
pub(crate) use self::prepare::{EncodedDataset, Skipped, Usable, usable};
pub use self::shared::SharedEncoder;
use crate::network::Epoch;
use crate::read::Dataset;
use crate::{Error, Evaluation, Monitor, Prediction, Preset, Result, Task};

/// How a model was trained, and how well it did then.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Training {
    /// The preset.
    pub preset: Preset,
    /// The method.
    pub method: Method,
    /// The seed.
    pub seed: u64,
    /// How many examples it was trained on.
    pub examples: usize,
    /// How the validation figures were made, such as `on held-out examples`.
    pub validated_by: String,
    /// The figures of predictions that did not see their own examples.
    pub validation: Evaluation,
    /// The learning curve of each network.
    pub curves: Vec<Curve>,
}

/// How the training of one network went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Curve {
    /// The network.
    pub name: String,
    /// Its epochs in order.
    pub epochs: Vec<Epoch>,
}

/// All that training gives.
pub(crate) struct Outcome<'a> {
    pub prepared: EncodedDataset<'a>,
    pub ensemble: Ensemble,
    pub training: Training,
    /// Indices of examples, with predictions that did not see them.
    pub validation: Vec<(usize, Prediction)>,
}

pub(crate) fn train<'a>(
    dataset: &'a Dataset,
    options: &'a TrainOptions,
    monitor: &Monitor,
) -> Result<Outcome<'a>> {
    let plan = Plan::new(dataset, options);
    let prepared = EncodedDataset::new(dataset, options, &plan, monitor)?;
    train_prepared(prepared, plan, dataset, options, monitor)
}

fn train_prepared<'a>(
    mut prepared: EncodedDataset<'a>,
    plan: Plan,
    dataset: &Dataset,
    options: &TrainOptions,
    monitor: &Monitor,
) -> Result<Outcome<'a>> {
    let last_row = dataset.examples.len() as u64;
    let rows = prepared.points.rows_where(|tag| tag.row <= last_row);
    if rows.is_empty() {
        return Err(Error::data("no training example could be encoded"));
    }
    let offered = prepared.points.rows_where(|tag| tag.row > last_row);
    let given = prepared.without_copies(&rows, &offered);
    if let copies @ 1.. = offered.len() - given.len() {
        monitor
            .note(format!("Left out of validation, for being in the training data too: {copies} examples."));
    }
    note_unvalidated_classes(&prepared, &rows, monitor);
    plan.note_lack_of_tuning(dataset.schema.kind, options, monitor);

    let fit = prepared.fit(&plan, &rows, &given, options, &prepared.monitor)?;
    prepared.tokens = Vec::new();
    let curves = fit
        .ensemble
        .branches
        .iter()
        .zip(fit.curves)
        .map(|(branch, epochs)| Curve { name: branch.name(), epochs });
    let training = Training {
        preset: options.preset,
        method: options.method,
        seed: options.seed,
        examples: rows.len(),
        validated_by: fit.validated_by.into(),
        validation: prepared.evaluate(&fit.validation)?,
        curves: curves.filter(|curve| !curve.epochs.is_empty()).collect(),
    };
    let validation = prepared.by_index(fit.validation);
    Ok(Outcome {
        prepared,
        ensemble: Ensemble { last_trained_row: last_row, ..fit.ensemble },
        training,
        validation,
    })
}

fn note_unvalidated_classes(prepared: &EncodedDataset, rows: &[usize], monitor: &Monitor) {
    const NAMED: usize = 8;
    if prepared.outputs.task != Task::Class {
        return;
    }
    if prepared.outputs.len() == 1 {
        return monitor.note("There is one class, so the model can only say how familiar an input is.");
    }
    let entries = rows.iter().map(|&row| (&prepared.points.tags[row], prepared.points.targets.row(row)));
    let judged = prepared.points.can_be_judged(Task::Class, entries);
    let lone =
        rows.iter().filter(|&&row| !judged[row]).flat_map(|&row| prepared.examples[row].target.labels());
    let lone = Vec::from_iter(lone.collect::<std::collections::BTreeSet<_>>());
    if !lone.is_empty() {
        let more =
            if lone.len() > NAMED { format!(" and {} more", lone.len() - NAMED) } else { String::new() };
        let names: Vec<String> = lone.iter().take(NAMED).map(|name| format!("{name:?}")).collect();
        monitor.note(format!(
            "Kept but unvalidated, having one example or group each: {}{more}.",
            names.join(", ")
        ));
    }
}

impl EncodedDataset<'_> {
    fn evaluate(&self, predictions: &[(usize, Prediction)]) -> Result<Evaluation> {
        Evaluation::of(predictions.iter().map(|(row, prediction)| (prediction, &self.examples[*row].target)))
    }

    /// Renumbers predictions from rows here to indices in the data set, in that order.
    fn by_index(&self, mut predictions: Vec<(usize, Prediction)>) -> Vec<(usize, Prediction)> {
        predictions.iter_mut().for_each(|(row, _)| *row = self.points.tags[*row].row as usize - 1);
        predictions.sort_by_key(|(index, _)| *index);
        predictions
    }
}
