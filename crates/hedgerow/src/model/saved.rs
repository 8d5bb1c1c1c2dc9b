//! The saved form of a model.

use hedgerow_core::format::{Archive, Draft, Record, load_schema, save_schema};
use hedgerow_core::masks::MaskPredictor;
use hedgerow_core::predictor::Predictor;

use super::{Body, Model, Segmenter};
use crate::Result;

impl Model {
    /// The content of the model's file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(self.draft()?.to_bytes())
    }

    /// The model in the content of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_archive(&Archive::from_bytes(bytes)?)
    }

    pub(crate) fn draft(&self) -> Result<Draft<'_>> {
        let model = Record::new().with("schema", save_schema(&self.schema));
        let model = match &self.body {
            Body::Predictor(predictor) => model.with("predictor", predictor.save()),
            Body::Segmenter(segmenter) => model.with("segmenter", segmenter.0.save()),
        };
        Draft::new(Record::new().with("model", model))
    }

    pub(crate) fn from_archive(archive: &Archive) -> Result<Self> {
        let from = archive.model()?;
        let schema = load_schema(from.part("schema"))?;
        let body = match from.optional("segmenter", |from| MaskPredictor::load(from, &schema))? {
            Some(masks) => Body::Segmenter(Segmenter(masks).into()),
            None => Body::Predictor(Predictor::load(from.part("predictor"), &schema)?.into()),
        };
        Ok(Self { schema, body })
    }
}
