//! The encoder that Spark's workers share.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::data::{Data, describe};
use crate::job::{Job, raise};
use crate::model::Model;
use crate::settings::Settings;

#[pyclass(frozen, module = "hedgerow._native")]
pub struct SharedEncoder(hedgerow::SharedEncoder);

#[pymethods]
impl SharedEncoder {
    #[classattr]
    const SAMPLE_ROWS: usize = hedgerow::SharedEncoder::SAMPLE_ROWS;

    /// Opens what `fit` gave.
    #[new]
    fn new(py: Python, content: &[u8]) -> PyResult<Self> {
        py.detach(|| hedgerow::SharedEncoder::from_bytes(content)).map(Self).map_err(raise)
    }

    /// An encoder for `total` examples like `sample`, as bytes.
    #[staticmethod]
    fn fit(sample: Data, total: usize, settings: Settings, job: Job) -> PyResult<Vec<u8>> {
        job.run(|work| {
            let sample = sample.dataset(None, work)?;
            hedgerow::SharedEncoder::fit(&sample, total, &settings.options()?, &work.monitor)?.to_bytes()
        })
    }

    fn schema(&self) -> String {
        describe(self.0.schema())
    }

    fn encode(&self, data: Data, job: Job) -> PyResult<Vec<u8>> {
        job.run(|work| self.0.encode(&data.examples(self.0.schema(), work)?, &work.monitor))
    }

    /// Trains with the encoder in `content` on an iterable of parts.
    #[staticmethod]
    fn train(content: &[u8], parts: &Bound<PyAny>, settings: Settings, job: Job) -> PyResult<Model> {
        let parts = parts.try_iter()?.map(|part| Ok(part?.cast::<PyBytes>()?.as_bytes().to_vec()));
        let parts: Vec<Vec<u8>> = parts.collect::<PyResult<_>>()?;
        job.run(|work| {
            hedgerow::SharedEncoder::from_bytes(content)?.train(parts, &settings.options()?, &work.monitor)
        })
        .map(Model::from)
    }
}
