//! The model for classes, labels and ratings: an encoder, a space and an ensemble.

use std::sync::Arc;

use hedgerow_nn::Matrix;
use rayon::prelude::*;

use crate::branches::Branch;
use crate::data::{Identity, Outputs, Schema};
use crate::encode::{Encoder, Encoders, Tokens};
use crate::ensemble::{Ensemble, EnsembleContext};
use crate::format::{MAX_COUNT, Reader, Record};
use crate::neighbours::{FeatureSpace, Points};
use crate::progress::{Progress, to_the_end};
use crate::{Input, Prediction, Result, Task};

/// A clone shares the frozen parts, so it is cheap to change a copy and keep that only if all goes well.
#[derive(Clone)]
pub struct Predictor {
    pub outputs: Outputs,
    pub encoder: Arc<Encoder>,
    pub space: Arc<FeatureSpace>,
    pub ensemble: Ensemble,
    /// How it was trained, as JSON that no prediction depends on.
    pub report: serde_json::Value,
    /// The row number of the last example given, in training or since.
    pub last_row: u64,
    /// How many examples were taught or forgotten since the blend was last fitted.
    pub changes_since_calibration: usize,
}

/// What the frozen parts of a model make of some inputs.
pub struct EncodedBatch {
    /// A point for each input that could be encoded.
    pub points: Points,
    /// Each frozen branch's logits for those points.
    pub frozen: Vec<Matrix>,
    /// For each input, the row of its point or why it has none.
    pub rows: Vec<Result<usize>>,
}

impl Predictor {
    /// Encodes one batch of inputs of the model's kind.
    pub fn encode(&self, inputs: &[&Input]) -> EncodedBatch {
        to_the_end(|progress| self.try_encode(inputs, progress))
    }

    /// Like [`Self::encode`], but `progress` can stop it.
    pub fn try_encode(&self, inputs: &[&Input], progress: &dyn Progress) -> Result<EncodedBatch> {
        progress.advance(0)?;
        let branches = &self.ensemble.branches;
        let features =
            self.encoder.try_encode(inputs, branches.iter().any(Branch::needs_tokens), progress)?;
        let identities: Vec<_> =
            inputs.par_iter().with_min_len(64).map(|input| Identity::of(input)).collect();
        let (mut pooled, mut tokens, mut good) =
            (Matrix::zeros(0, self.space.width()), Vec::<Tokens>::new(), Vec::new());
        let rows = (inputs.iter().zip(features).zip(identities))
            .map(|((&input, features), identity)| {
                let (features, identity) = (features?, identity?);
                pooled.push_row(&features.pooled);
                tokens.extend(features.tokens);
                good.push((input, identity));
                Ok(good.len() - 1)
            })
            .collect();
        let (inputs, identities): (Vec<&Input>, Vec<Identity>) = good.into_iter().unzip();

        let run = |branch: &Branch| branch.run(&self.encoder, &inputs, &tokens);
        let (mut points, frozen) =
            rayon::join(|| self.space.place(pooled), || branches.par_iter().map(run).collect());
        for (tag, identity) in points.tags.iter_mut().zip(identities) {
            (tag.content, tag.fingerprint, tag.group) =
                (identity.content, identity.fingerprint, identity.fingerprint);
        }

        Ok(EncodedBatch { points, frozen, rows })
    }

    /// The predictions for `inputs`, of which `encoded` was made.
    pub fn predict_encoded(&self, inputs: &[&Input], encoded: &EncodedBatch) -> Vec<Result<Prediction>> {
        if let Some(predictions) = self.predict_by_shortcut(inputs) {
            return predictions;
        }
        let mut predictions =
            self.ensemble.predict(&self.outputs, &encoded.points, &encoded.frozen).into_iter();
        let next = |(row, input): (&Result<usize>, &&Input)| {
            row.clone().map(|_| unless_blank(input, predictions.next().expect("a prediction for each point")))
        };
        encoded.rows.iter().zip(inputs).map(next).collect()
    }

    fn predict_by_shortcut(&self, inputs: &[&Input]) -> Option<Vec<Result<Prediction>>> {
        let predictions = self.ensemble.predict_by_shortcut(&self.outputs, &self.encoder, inputs)?;
        Some(
            inputs
                .iter()
                .zip(predictions)
                .map(|(input, prediction)| Ok(unless_blank(input, prediction)))
                .collect(),
        )
    }

    /// Predicts any number of inputs, unless `progress` stops it.
    pub fn predict(&self, inputs: &[&Input], progress: &dyn Progress) -> Result<Vec<Result<Prediction>>> {
        Encoder::check(self.encoder.kind(), inputs)?;
        if let Some(predictions) = self.predict_by_shortcut(inputs) {
            return Ok(predictions);
        }
        let mut predictions = Vec::with_capacity(inputs.len());
        for batch in self.encoder.batches(inputs) {
            let batch = &inputs[batch];
            predictions.extend(self.predict_encoded(batch, &self.try_encode(batch, progress)?));
        }
        Ok(predictions)
    }
}

impl Predictor {
    pub fn save(&self) -> Record<'_> {
        Record::new()
            .with("outputs", self.outputs.save())
            .with("encoder", self.encoder.save())
            .with("space", self.space.save())
            .with("ensemble", self.ensemble.save())
            .with("report", &self.report)
            .with("last_row", &self.last_row)
            .with("changes_since_calibration", &self.changes_since_calibration)
    }

    /// The predictor of a model that has this schema.
    pub fn load(from: Reader, schema: &Schema) -> Result<Self> {
        let outputs = Outputs::load(from.part("outputs"))?;
        let encoders = Encoders::load(&from)?;
        let encoder = encoders.get(&from, "encoder")?;
        from.ensure(
            (schema.kind, schema.task) == (encoder.kind(), outputs.task)
                && (schema.task != Task::Rating || schema.targets.len() == outputs.len()),
            "does not suit the schema",
        )?;
        let space = FeatureSpace::load(from.part("space"), encoder.pooled_width())?;
        let context = EnsembleContext {
            outputs: &outputs,
            encoder: &encoder,
            encoders: &encoders,
            dimensions: space.dimensions(),
        };
        let ensemble = Ensemble::load(from.part("ensemble"), &context)?;
        Ok(Self {
            report: from.get("report")?,
            last_row: from.within("last_row", ensemble.last_trained_row..=MAX_COUNT)?,
            changes_since_calibration: from.get("changes_since_calibration")?,
            outputs,
            encoder,
            space: space.into(),
            ensemble,
        })
    }
}

fn unless_blank(input: &Input, prediction: Prediction) -> Prediction {
    if input.is_blank() {
        Prediction { familiarity: 0.0, unfamiliar: true, ..prediction }
    } else {
        prediction
    }
}
