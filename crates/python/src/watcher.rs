//! Follows a stream for drift.

use hedgerow::{Alarm, Error, WatchOptions};
use pyo3::prelude::*;

use crate::data::Data;
use crate::job::{Job, to_json};
use crate::model::Model;
use crate::predictions::batch_size;

#[pyclass(module = "hedgerow._native")]
pub struct Watcher {
    model: Py<Model>,
    /// None once the stream has ended.
    watcher: Option<hedgerow::Watcher>,
}

fn ended() -> Error {
    Error::usage("the watcher has finished").with_help("start another with watch()")
}

#[pymethods]
impl Watcher {
    #[new]
    fn new(model: Py<Model>, adapt: bool, delay: Option<usize>, job: Job) -> PyResult<Self> {
        let options = WatchOptions { adapt, delay: delay.unwrap_or(WatchOptions::default().delay) };
        let watcher = model.get().using(&job, |model, _| hedgerow::Watcher::new(model, options))?;
        Ok(Self { model, watcher: Some(watcher) })
    }

    /// The alarms that the next rows raise, as JSON.
    fn observe(&mut self, data: Data, job: Job) -> PyResult<String> {
        self.model.get().changing(&job, |model, work| {
            let (watcher, mut alarms) = (self.watcher.as_mut().ok_or_else(ended)?, Vec::<Alarm>::new());
            let rows = data.rows(model.schema(), work)?;
            work.in_batches("Watching", (&rows, batch_size(model)), |batch| {
                for run in batch.chunk_by(|a, b| a.is_ok() && b.is_ok()) {
                    if let [Err(bad)] = run {
                        watcher.skip(&bad.id, &bad.error, &work.monitor);
                    } else {
                        let examples: Vec<_> = run.iter().flatten().cloned().collect();
                        alarms.extend(watcher.observe(model, &examples, &work.monitor)?);
                    }
                }
                Ok(())
            })?;
            Ok(to_json(&alarms))
        })
    }

    /// The summary as JSON.
    fn finish(&mut self, job: Job) -> PyResult<String> {
        self.model.get().changing(&job, |model, work| {
            Ok(to_json(&self.watcher.take().ok_or_else(ended)?.finish(model, &work.monitor)?))
        })
    }
}
