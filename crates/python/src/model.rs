//! A model that Python's threads share.

use std::path::PathBuf;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use hedgerow::{Error, Examples, Line, Result, Setting, Task, message};
use pyo3::prelude::*;
use pyo3::sync::RwLockExt;
use pyo3::types::{PyBytes, PyType};

use crate::data::{Data, describe};
use crate::job::{Job, Work, raise, to_json};
use crate::predictions::Predictions;
use crate::settings::Settings;

#[pyclass(frozen, module = "hedgerow._native")]
pub struct Model(RwLock<hedgerow::Model>);

impl From<hedgerow::Model> for Model {
    fn from(model: hedgerow::Model) -> Self {
        Self(RwLock::new(model))
    }
}

// The calling thread takes the lock. A pool's thread that waited for it could hold up the job that has it.
impl Model {
    fn read(&self, py: Python) -> RwLockReadGuard<'_, hedgerow::Model> {
        self.0.read_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    pub fn using<T: Send>(
        &self,
        job: &Job,
        task: impl FnOnce(&hedgerow::Model, &Work) -> Result<T> + Send,
    ) -> PyResult<T> {
        let model = &*self.read(job.py());
        job.run(|work| task(model, work))
    }

    pub fn changing<T: Send>(
        &self,
        job: &Job,
        task: impl FnOnce(&mut hedgerow::Model, &Work) -> Result<T> + Send,
    ) -> PyResult<T> {
        let model = &mut *self.0.write_py_attached(job.py()).unwrap_or_else(PoisonError::into_inner);
        job.run(|work| task(model, work))
    }
}

#[pymethods]
impl Model {
    /// The model in the content of a file.
    #[new]
    fn new(py: Python, content: &[u8]) -> PyResult<Self> {
        py.detach(|| hedgerow::Model::from_bytes(content)).map(Self::from).map_err(raise)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let model = &*self.read(py);
        Ok(PyBytes::new(py, &py.detach(|| model.to_bytes()).map_err(raise)?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>(), (self.to_bytes(py)?,)))
    }

    #[staticmethod]
    fn load(path: PathBuf, job: Job) -> PyResult<Self> {
        job.run(|_| hedgerow::Model::load(path)).map(Self::from)
    }

    fn save(&self, path: PathBuf, job: Job) -> PyResult<()> {
        self.using(&job, |model, work| model.save(path, &work.monitor))
    }

    /// Trains a model, unless the data calls for a task that is not among `tasks`.
    #[staticmethod]
    fn train(
        data: Data,
        validation: Option<Data>,
        tasks: Vec<String>,
        settings: Settings,
        job: Job,
    ) -> PyResult<Self> {
        job.run(|work| {
            let mut options = settings.options()?;
            let dataset = data.dataset(None, work)?;
            let task = dataset.schema.task;
            if !tasks.contains(&task.to_string()) {
                let remedy = match task {
                    Task::Mask => "train masks with the hedgerow command".into(),
                    _ => message!("use hedgerow.Regressor, or pass {}", Setting::Task.is(Task::Class)),
                };
                return Err(Error::data(format!("the targets are {task}s")).with_help(remedy));
            }
            if let Some(validation) = validation {
                options.validation = validation.dataset(Some(&dataset.schema), work)?.examples;
            }
            hedgerow::Model::train(&dataset, &options, &work.monitor).map(Self::from)
        })
    }

    fn outputs(&self, py: Python) -> Vec<String> {
        self.read(py).outputs().to_vec()
    }

    fn input_width(&self, py: Python) -> Option<usize> {
        self.read(py).input_width()
    }

    fn schema(&self, py: Python) -> String {
        describe(self.read(py).schema())
    }

    fn info(&self, py: Python) -> PyResult<String> {
        Ok(to_json(&self.read(py).info().map_err(raise)?))
    }

    fn predict(&self, data: Data, min_confidence: Option<f32>, job: Job) -> PyResult<Predictions> {
        self.using(&job, |model, work| {
            Predictions::new(model, &data.rows(model.schema(), work)?, min_confidence, work)
        })
    }

    fn evaluate(&self, data: Data, job: Job) -> PyResult<String> {
        self.using(&job, |model, work| {
            let examples = data.dataset(Some(model.schema()), work)?.examples;
            Ok(to_json(&model.evaluate(&examples, &work.monitor)?.0))
        })
    }

    /// Each explanation as JSON, as HTML and in a few words.
    fn explain(
        &self,
        data: Data,
        output: Option<String>,
        examples: Option<Data>,
        job: Job,
    ) -> PyResult<Vec<(String, String, String)>> {
        self.using(&job, |model, work| {
            let examples = examples.map(|data| data.rows(model.schema(), work)).transpose()?;
            let examples = examples.map(|rows| Examples::new(rows.into_iter().flatten().collect()));
            let mut explained = Vec::new();
            work.in_batches("Explaining", (&data.examples(model.schema(), work)?, 1), |batch| {
                for example in batch {
                    let mut explanation =
                        model.explain_monitored(&example.input, output.as_deref(), &work.monitor)?;
                    examples.iter().for_each(|examples| explanation.attach(examples));
                    let json = to_json(&Line::new(&example.id, Ok(&explanation)));
                    explained.push((
                        json,
                        explanation.to_html(&example.input),
                        explanation.prediction.summary(),
                    ));
                }
                Ok(())
            })?;
            Ok(explained)
        })
    }

    fn learn(&self, data: Data, job: Job) -> PyResult<String> {
        self.changing(&job, |model, work| {
            let examples = data.dataset(Some(model.schema()), work)?.examples;
            model.learn(&examples, &work.monitor).map(|learned| to_json(&learned))
        })
    }

    fn forget(&self, data: Data, job: Job) -> PyResult<usize> {
        self.changing(&job, |model, work| {
            let examples = data.examples(model.schema(), work)?;
            model.forget(&Vec::from_iter(examples.iter().map(|example| &example.input)), &work.monitor)
        })
    }
}
