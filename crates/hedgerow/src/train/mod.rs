//! From a data set to a trained model.
//!
//! A [`Recipe`] says what to train. [`encode`] encodes each example once. [`fit`] trains the frozen branches on
//! most of the rows, solves the neighbourhood on all, and stacks them on the rest.

mod augmented;
mod branches;
mod crossval;
mod dataset;
mod encoders;
mod encoding;
mod ensemble;
mod groups;
pub(crate) mod masks;
mod shared;
mod split;
#[cfg(test)]
mod tests;

use hedgerow_core::ensemble::{Ensemble, History};
use hedgerow_core::predictor::Predictor;

pub use self::crossval::{CrossValidation, Spread, crossval};
pub(crate) use self::dataset::EncodedDataset;
pub(crate) use self::encoding::encode;
pub(crate) use self::ensemble::fit;
pub use self::shared::SharedEncoder;
use crate::model::report;
use crate::recipe::Recipe;
use crate::{
    Curve, Dataset, Error, Model, Monitor, Prediction, Provenance, Result, Task, TrainOptions, Training,
};

impl Model {
    /// Trains a model.
    pub fn train(dataset: &Dataset, options: &TrainOptions, monitor: &Monitor) -> Result<Self> {
        Ok(Self::train_and_validate(dataset, options, monitor)?.0)
    }

    /// Trains a model, and gives the predictions behind its validation figures. Each comes with the index
    /// of its example in the data set, followed by [`TrainOptions::validation`]. Masks have none.
    pub fn train_and_validate(
        dataset: &Dataset,
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<(Self, Vec<(usize, Prediction)>)> {
        if dataset.schema.task == Task::Mask {
            let segmenter = masks::train(dataset, options, monitor)?;
            return Ok((Self::of_segmenter(dataset.schema.clone(), segmenter), Vec::new()));
        }
        let recipe = Recipe::new(dataset, options)?;
        train_encoded(dataset, encode(dataset, &options.validation, &recipe, monitor)?, &recipe, options)
    }
}

/// The rest of [`Model::train_and_validate`]. `options` are only recorded.
fn train_encoded(
    dataset: &Dataset,
    mut data: EncodedDataset,
    recipe: &Recipe,
    options: &TrainOptions,
) -> Result<(Model, Vec<(usize, Prediction)>)> {
    let monitor = &data.monitor;
    let last_row = dataset.examples.len() as u64;
    let rows = data.points.rows_where(|tag| tag.row <= last_row);
    if rows.is_empty() {
        return Err(Error::data("no training example could be encoded"));
    }
    let offered = data.points.rows_where(|tag| tag.row > last_row);
    let given = data.splitter().without_copies(&rows, &offered);
    if let copies @ 1.. = offered.len() - given.len() {
        monitor
            .note(format!("Left out of validation, for being in the training data too: {copies} examples."));
    }
    note_unvalidated_classes(&data, &rows, monitor);
    recipe.notes.iter().for_each(|note| monitor.note(note));

    let fit = fit(&data, recipe, &rows, &given, monitor)?;
    data.tokens = Vec::new();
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
        validation: data.evaluate(&fit.validation)?,
        curves: curves.filter(|curve| !curve.epochs.is_empty()).collect(),
        provenance: Some(Provenance::new(options, data.encoders.revisions.clone(), data.data_hash)),
    };
    let validation = data.by_index(fit.validation);
    let history = History::new(&fit.ensemble.calibration, Some(data.weight_scale));
    let predictor = Predictor {
        outputs: data.outputs,
        encoder: data.encoders.frozen,
        space: data.space.into(),
        ensemble: Ensemble { last_trained_row: last_row, history, ..fit.ensemble },
        report: report(&training),
        last_row,
        changes_since_calibration: 0,
    };
    Ok((Model::of_predictor(dataset.schema.clone(), predictor), validation))
}

fn note_unvalidated_classes(data: &EncodedDataset, rows: &[usize], monitor: &Monitor) {
    const NAMED: usize = 8;
    if data.outputs.task != Task::Class {
        return;
    }
    if data.outputs.len() == 1 {
        return monitor.note("There is one class, so the model can only say how familiar an input is.");
    }
    let entries = rows.iter().map(|&row| (&data.points.tags[row], data.points.targets.row(row)));
    let judged = data.points.can_be_judged(Task::Class, entries);
    let lone = rows.iter().filter(|&&row| !judged[row]).flat_map(|&row| data.examples[row].target.labels());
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
