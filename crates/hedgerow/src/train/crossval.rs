//! Cross-validation.

use serde::Serialize;

use super::fit::share_of_time;
use super::{EncodedDataset, Plan, TrainOptions};
use crate::read::Dataset;
use crate::{Error, Evaluation, Monitor, Prediction, Result};

/// The result of [`crossval`].
#[derive(Clone, Debug, Serialize)]
pub struct CrossValidation {
    /// How the folds were made: `stratified`, `by group` or `forward in time`.
    pub split: &'static str,
    /// Each headline figure over the folds.
    pub figures: Vec<Spread>,
    /// The figures of all folds' predictions taken together.
    pub pooled: Evaluation,
    /// The index in the data set of each example that was tested, with its prediction.
    #[serde(skip)]
    pub predictions: Vec<(usize, Prediction)>,
}

/// One figure over the folds.
#[derive(Clone, Debug, Serialize)]
pub struct Spread {
    /// What was measured.
    pub name: String,
    /// The mean over the folds.
    pub mean: f32,
    /// The sample standard deviation over the folds.
    pub deviation: f32,
    /// The value in each fold.
    pub folds: Vec<f32>,
}

impl Spread {
    /// Gathers the figures of all `folds` by name.
    pub(crate) fn gather(folds: impl IntoIterator<Item = Vec<(String, f32)>>) -> Vec<Self> {
        let mut spreads: Vec<Self> = Vec::new();
        for (name, value) in folds.into_iter().flatten() {
            match spreads.iter_mut().find(|spread| spread.name == name) {
                Some(spread) => spread.folds.push(value),
                None => spreads.push(Self { name, mean: 0.0, deviation: 0.0, folds: vec![value] }),
            }
        }
        for Self { mean, deviation, folds, .. } in &mut spreads {
            let count = folds.len() as f32;
            *mean = folds.iter().sum::<f32>() / count;
            *deviation = (folds.iter().map(|value| (value - *mean).powi(2)).sum::<f32>()
                / (count - 1.0).max(1.0))
            .sqrt();
        }
        spreads
    }
}

/// Estimates how well [`Model::train`](crate::Model::train) does on such data, encoding each example once.
///
/// Folds are stratified and keep near copies and groups together. If the examples have times, each fold is
/// predicted from all that came before it. A time limit is for all folds together.
pub fn crossval(
    dataset: &Dataset,
    folds: usize,
    options: &TrainOptions,
    monitor: &Monitor,
) -> Result<CrossValidation> {
    options.check_folds(folds)?;
    let plan = Plan::new(dataset, options);
    let prepared = EncodedDataset::new(dataset, options, &plan, monitor)?;
    let rows = Vec::from_iter(0..prepared.points.len());
    let splits = prepared.folds(&rows, folds.min(rows.len()));
    announce_folds(splits.len(), folds, monitor)?;
    let (mut predictions, mut headlines) = (Vec::new(), Vec::new());
    for (done, split) in splits.iter().enumerate() {
        let share = share_of_time(&prepared.monitor, splits.len() - done).quietly();
        let ensemble = prepared.fit(&plan, &split.train, &[], options, &share)?.ensemble;
        let fold = match ensemble.predict_by_shortcut(
            &prepared.outputs,
            &prepared.encoder,
            &prepared.inputs(&split.test),
        ) {
            Some(fold) => fold,
            None => {
                let frozen = prepared.run_branches(&ensemble.branches, &split.test)?;
                ensemble.predict(&prepared.outputs, &prepared.points.select(&split.test), &frozen)
            }
        };
        let fold: Vec<(usize, Prediction)> = split.test.iter().copied().zip(fold).collect();
        headlines.push(prepared.evaluate(&fold)?.headline());
        predictions.extend(fold);
        monitor.advance(1)?;
    }
    let split = match prepared.forward {
        true => "forward in time",
        false if prepared.examples.iter().any(|example| example.group.is_some()) => "by group",
        false => "stratified",
    };
    let pooled = prepared.evaluate(&predictions)?;
    Ok(CrossValidation {
        split,
        figures: Spread::gather(headlines),
        pooled,
        predictions: prepared.by_index(predictions),
    })
}

/// Begins the stage of cross-validation, if any of the `wanted` folds could be `made`.
pub(crate) fn announce_folds(made: usize, wanted: usize, monitor: &Monitor) -> Result<()> {
    if made == 0 {
        return Err(Error::data("there are too few distinct examples or groups to make folds"));
    }
    if made < wanted {
        monitor.note(format!("The examples or groups allow only {made} folds."));
    }
    monitor.stage("Cross-validating", made);
    Ok(())
}
