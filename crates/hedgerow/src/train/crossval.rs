//! Cross-validation.

use serde::Serialize;

use super::{encode, fit};
use crate::recipe::Recipe;
use crate::{Dataset, Error, Evaluation, Monitor, Prediction, Result, TrainOptions};

/// The result of [`crossval`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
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
#[non_exhaustive]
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
    check_folds(folds, options)?;
    let recipe = Recipe::new(dataset, options)?;
    let data = encode(dataset, &[], &recipe, monitor)?;
    let rows = Vec::from_iter(0..data.points.len());
    let splits = data.splitter().folds(&rows, folds.min(rows.len()));
    announce_folds(splits.len(), folds, monitor)?;
    let (mut predictions, mut headlines) = (Vec::new(), Vec::new());
    for (done, split) in splits.iter().enumerate() {
        let share = data.monitor.share_of_time(splits.len() - done).quietly();
        let ensemble = fit(&data, &recipe, &split.train, &[], &share)?.ensemble;
        let fold = match ensemble.predict_by_shortcut(
            &data.outputs,
            &data.encoders.frozen,
            &data.inputs(&split.test),
        ) {
            Some(fold) => fold,
            None => {
                let frozen = data.logits(&ensemble.branches, &split.test)?;
                ensemble.predict(&data.outputs, &data.points.select(&split.test), &frozen)
            }
        };
        let fold: Vec<(usize, Prediction)> = split.test.iter().copied().zip(fold).collect();
        headlines.push(data.evaluate(&fold)?.headline());
        predictions.extend(fold);
        monitor.advance(1)?;
    }
    Ok(CrossValidation {
        split: data.splitter().method("stratified"),
        figures: Spread::gather(headlines),
        pooled: data.evaluate(&predictions)?,
        predictions: data.by_index(predictions),
    })
}

pub(super) fn check_folds(folds: usize, options: &TrainOptions) -> Result<()> {
    if folds < 2 || !options.validation.is_empty() {
        return Err(Error::usage("cross-validation takes at least 2 folds, and no validation data"));
    }
    Ok(())
}

/// Begins the stage of cross-validation, if any of the `wanted` folds could be `made`.
pub(super) fn announce_folds(made: usize, wanted: usize, monitor: &Monitor) -> Result<()> {
    if made == 0 {
        return Err(Error::data("there are too few distinct examples or groups to make folds"));
    }
    if made < wanted {
        monitor.note(format!("The examples or groups allow only {made} folds."));
    }
    monitor.stage("Cross-validating", made);
    Ok(())
}
