//! A trained model and its file.

mod file;
mod info;
mod predictor;
mod shape;

use std::borrow::Borrow;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::file::ModelFile;
pub use self::info::{BranchInfo, Info, OutputInfo};
pub(crate) use self::predictor::{EncodedBatch, Predictor};
use crate::masks::{Segmenter, not_for_masks};
use crate::read::{Dataset, Schema};
use crate::store::{disk, format};
use crate::train::{self, EncodedDataset, Outcome, Skipped};
use crate::{Evaluation, Example, Input, Monitor, Prediction, Result, Task, TrainOptions};

/// A trained model: all that prediction needs, the backbone included, and no training text or pixels.
///
/// Methods that take `&self` may be called from many threads at once. Work runs on the current rayon pool.
#[derive(Serialize, Deserialize)]
pub struct Model {
    schema: Schema,
    body: Body,
}

#[derive(Serialize, Deserialize)]
enum Body {
    Predictor(Box<Predictor>),
    Segmenter(Box<Segmenter>),
}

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
            let body = Body::Segmenter(Segmenter::train(dataset, options, monitor)?.into());
            return Ok((Self { schema: dataset.schema.clone(), body }, Vec::new()));
        }
        Ok(Self::assemble(&dataset.schema, train::train(dataset, options, monitor)?))
    }

    pub(crate) fn assemble(schema: &Schema, outcome: Outcome) -> (Self, Vec<(usize, Prediction)>) {
        let Outcome { prepared, ensemble, training, validation } = outcome;
        let (EncodedDataset { outputs, encoder, space, .. }, last_row) =
            (prepared, ensemble.last_trained_row);
        let predictor =
            Predictor { outputs, encoder, space, ensemble, training, last_row, changes_since_calibration: 0 };
        (Self { schema: schema.clone(), body: Body::Predictor(predictor.into()) }, validation)
    }

    /// Predicts one input.
    pub fn predict(&self, input: impl Into<Input>) -> Result<Prediction> {
        self.predict_all(&[input.into()])?.remove(0)
    }

    /// Predicts many inputs, which is much faster than one at a time.
    ///
    /// An input that cannot be encoded, such as a broken picture, has an error in its place. The whole
    /// call fails only if an input is of another kind than the model's.
    pub fn predict_all(&self, inputs: &[impl Borrow<Input>]) -> Result<Vec<Result<Prediction>>> {
        self.predictor()?.predict(&inputs.iter().map(Borrow::borrow).collect::<Vec<_>>())
    }

    /// Scores the model on labelled examples. Those that cannot be encoded are noted and skipped; the
    /// others' indices come back with their predictions.
    pub fn evaluate(
        &self,
        examples: &[Example],
        monitor: &Monitor,
    ) -> Result<(Evaluation, Vec<(usize, Prediction)>)> {
        let predictor = self.predictor()?;
        let inputs: Vec<&Input> = examples.iter().map(|example| &example.input).collect();
        let (mut predictions, mut skipped) = (Vec::new(), Skipped { monitor, count: 0 });
        monitor.stage("Predicting", inputs.len());
        for batch in predictor.encoder.batches(&inputs) {
            for (index, prediction) in batch.clone().zip(predictor.predict(&inputs[batch.clone()])?) {
                match predictor.outputs.check(&examples[index].target).and(prediction) {
                    Ok(prediction) => predictions.push((index, prediction)),
                    Err(error) => skipped.add(&examples[index], &error),
                }
            }
            monitor.advance(batch.len())?;
        }
        skipped.finish();
        let pairs = predictions.iter().map(|(index, prediction)| (prediction, &examples[*index].target));
        Ok((Evaluation::of(pairs)?, predictions))
    }

    /// What the model's data looks like, for reading more of it.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The names of the classes, labels or ratings, in the order of every prediction's values.
    pub fn outputs(&self) -> &[String] {
        self.predictor().map_or(&[], |predictor| &predictor.outputs.names)
    }

    /// A description of the model. One that draws masks has [`Segmenter::info`] instead.
    pub fn info(&self) -> Result<Info> {
        Ok(Info::new(self, self.predictor()?))
    }

    /// What predicts and evaluates, if the model was trained on masks. The methods here refuse such a model.
    pub fn segmenter(&self) -> Option<&Segmenter> {
        if let Body::Segmenter(segmenter) = &self.body { Some(segmenter) } else { None }
    }

    /// Opens a model file, with the corrections that a server has journalled beside it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(file::load(path.as_ref())?.0)
    }

    /// Saves atomically and durably. It refuses to replace a file that is not a model, and waits while a
    /// [`ModelFile`] holds the path.
    pub fn save(&self, path: impl AsRef<Path>, monitor: &Monitor) -> Result<()> {
        Self::check_destination(&path)?;
        let _lock = disk::Lock::acquire(path.as_ref(), monitor)?;
        file::save(self, path.as_ref()).map(drop)
    }

    /// Fails if [`Self::save`] would refuse `path`. Call it before a long training.
    pub fn check_destination(path: impl AsRef<Path>) -> Result<()> {
        disk::check_destination(path.as_ref())
    }

    /// The content of the model's file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        format::encode(self)
    }

    /// The model in the content of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        format::decode(bytes)
    }

    pub(crate) fn predictor(&self) -> Result<&Predictor> {
        if let Body::Predictor(predictor) = &self.body { Ok(predictor) } else { Err(not_for_masks()) }
    }

    pub(crate) fn predictor_mut(&mut self) -> Result<&mut Predictor> {
        if let Body::Predictor(predictor) = &mut self.body { Ok(predictor) } else { Err(not_for_masks()) }
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Model").field("schema", &self.schema).finish_non_exhaustive()
    }
}
