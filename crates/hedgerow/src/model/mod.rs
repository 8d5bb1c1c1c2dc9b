//! A trained model.

mod explain;
pub(crate) mod held_out;
mod info;
mod provenance;
mod saved;
mod segmenter;
mod training;

use std::borrow::Borrow;

use hedgerow_core::data::{Schema, Spellings};
use hedgerow_core::encode::Encoder;
use hedgerow_core::masks::{MaskPredictor, not_for_masks};
use hedgerow_core::predictor::Predictor;

pub use self::held_out::HeldOutScore;
pub use self::info::{BranchInfo, Info, OutputInfo};
pub use self::provenance::{Provenance, RecordedOptions};
pub use self::segmenter::{MaskInfo, Segmenter};
pub(crate) use self::training::report;
pub use self::training::{Curve, MaskTraining, Training};
use crate::usable::Skipped;
use crate::{Evaluation, Example, Input, Monitor, Prediction, Result};

/// A trained model: all that prediction needs, the backbone included, and no training text or pixels.
///
/// Methods that take `&self` may be called from many threads at once. Work runs on the current rayon pool.
pub struct Model {
    schema: Schema,
    body: Body,
}

enum Body {
    Predictor(Box<Predictor>),
    Segmenter(Box<Segmenter>),
}

impl Model {
    pub(crate) fn of_predictor(schema: Schema, predictor: Predictor) -> Self {
        Self { schema, body: Body::Predictor(predictor.into()) }
    }

    pub(crate) fn of_segmenter(schema: Schema, predictor: MaskPredictor) -> Self {
        Self { schema, body: Body::Segmenter(Segmenter(predictor).into()) }
    }

    /// A copy that can be taught while this one goes on predicting. The two share the backbone. It fails for masks.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self::of_predictor(self.schema.clone(), self.predictor()?.clone()))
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
        self.predict_monitored(inputs, &Monitor::default())
    }

    /// Like [`Self::predict_all`], but `monitor` can interrupt it.
    pub fn predict_monitored(
        &self,
        inputs: &[impl Borrow<Input>],
        monitor: &Monitor,
    ) -> Result<Vec<Result<Prediction>>> {
        self.predictor()?.predict(&Vec::from_iter(inputs.iter().map(Borrow::borrow)), &monitor.quietly())
    }

    /// Roughly how much work it is to predict `input`, in bytes of text. It serves to tell short jobs from long ones.
    pub fn cost(&self, input: &Input) -> usize {
        self.predictor().map_or(0, |predictor| predictor.encoder.cost(input))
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
            for (index, prediction) in batch.clone().zip(predictor.predict(&inputs[batch.clone()], monitor)?)
            {
                match predictor.outputs.check(&examples[index].target).and(prediction) {
                    Ok(prediction) => predictions.push((index, prediction)),
                    Err(error) => skipped.add(&examples[index], &error),
                }
            }
            monitor.advance(batch.len())?;
        }
        skipped.finish();
        let spellings =
            Spellings::find(examples.iter().map(|example| &example.target), &predictor.outputs.names);
        let targets = Vec::from_iter(examples.iter().map(|example| spellings.of(&example.target)));
        let pairs = predictions.iter().map(|(index, prediction)| (prediction, &*targets[*index]));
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

    /// The number of channels in a series, or of numbers in a vector. `None` for other kinds.
    pub fn input_width(&self) -> Option<usize> {
        match &*self.predictor().ok()?.encoder {
            Encoder::Series(encoder) => Some(encoder.channels()),
            Encoder::Vector { width } => Some(*width),
            _ => None,
        }
    }

    /// A description of the model. One that draws masks has [`Segmenter::info`] instead.
    pub fn info(&self) -> Result<Info> {
        Info::new(self, self.predictor()?)
    }

    /// What predicts and evaluates, if the model was trained on masks. The methods here refuse such a model.
    pub fn segmenter(&self) -> Option<&Segmenter> {
        if let Body::Segmenter(segmenter) = &self.body { Some(segmenter) } else { None }
    }

    /// Brings the schema's classes up to date after a lesson, so that later files are read with those too.
    pub(crate) fn list_classes(&mut self) {
        if !self.schema.layout.classes.is_empty() {
            self.schema.layout.classes = self.outputs().to_vec();
            self.schema.layout.classes.sort_unstable();
        }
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
