//! A description of a model.

use hedgerow_core::data::labels_in;
use hedgerow_core::format;
use hedgerow_core::predictor::Predictor;
use serde::{Deserialize, Serialize};

use super::Model;
use super::held_out::evaluate_held_out;
use crate::{Error, ErrorKind, Evaluation, Kind, Result, Task, Training};

/// What a model takes, what it answers with and how it was made. It serialises as `hedgerow info --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// The version of the file format that this release saves it in.
    pub format: u64,
    /// The kind of input.
    pub kind: Kind,
    /// The task.
    pub task: Task,
    /// The names of the input columns.
    pub inputs: Vec<String>,
    /// The names of the target columns.
    pub targets: Vec<String>,
    /// The backbone, or what stands in for one.
    pub encoder: String,
    /// The classes, labels or ratings.
    pub outputs: Vec<OutputInfo>,
    /// How many examples the neighbourhood holds.
    pub stored_examples: usize,
    /// How many examples it has been taught since training.
    pub taught_examples: u64,
    /// How many of the stored examples are not known to be a fair sample, such as a reviewer's corrections.
    pub corrections: usize,

    /// Whether it has learned or forgotten since training, so that the figures in `training` are out of date.
    pub has_changed: bool,
    /// If so, its figures now on fair held-out examples, unless it has none to judge by.
    pub held_out: Option<Evaluation>,
    /// The parts of the blend.
    pub branches: Vec<BranchInfo>,
    /// How it was trained, and its figures then.
    pub training: Training,
}

/// One class, label or rating.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OutputInfo {
    /// Its name.
    pub name: String,
    /// How many of the stored examples have it.
    pub examples: usize,
}

/// One part of a blend.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BranchInfo {
    /// What it is.
    pub name: String,
    /// The factor on its scores.
    pub weight: f32,
}

impl Info {
    pub(super) fn new(model: &Model, predictor: &Predictor) -> Result<Self> {
        let Predictor { outputs, ensemble, .. } = predictor;
        let mut counts = vec![0; outputs.len()];
        for (_, target) in ensemble.neighbourhood.entries() {
            if outputs.task == Task::Rating {
                counts
                    .iter_mut()
                    .zip(target)
                    .for_each(|(count, value)| *count += usize::from(!value.is_nan()));
            } else {
                labels_in(target).for_each(|label| counts[label] += 1);
            }
        }
        let kernel = ensemble.neighbourhood.kernel();
        let readout = format!("kernel readout, sharpness {}, ridge {}", kernel.sharpness, kernel.ridge);
        let names = [readout, "neighbours' vote".into()]
            .into_iter()
            .chain(ensemble.branches.iter().map(|it| it.name()));
        let branches = names
            .zip(ensemble.blend.weights(ensemble.branches.len()))
            .map(|(name, weight)| BranchInfo { name, weight });
        let training = Training::deserialize(&predictor.report).map_err(|cause| {
            Error::new(
                ErrorKind::Model,
                format!("the model's report of its training cannot be read: {cause}"),
            )
        })?;
        let (history, taught_examples) = (&ensemble.history, predictor.last_row - ensemble.last_trained_row);
        let has_changed = taught_examples > 0 || history.has_forgotten;
        Ok(Self {
            format: format::VERSION,
            kind: model.schema.kind,
            task: model.schema.task,
            inputs: model.schema.inputs.clone(),
            targets: model.schema.targets.clone(),
            encoder: predictor.encoder.name(),
            outputs: outputs
                .names
                .iter()
                .zip(counts)
                .map(|(name, examples)| OutputInfo { name: name.clone(), examples })
                .collect(),
            stored_examples: ensemble.neighbourhood.len(),
            taught_examples,
            corrections: history.corrections.factors.len(),

            has_changed,
            held_out: has_changed.then(|| evaluate_held_out(predictor)).flatten(),
            branches: branches.filter(|branch| branch.weight > 0.0).collect(),
            training,
        })
    }
}
