//! The answers for many inputs, to be taken as arrays or as JSON.

use bytemuck::Pod;
use hedgerow::{Answer, Id, Input, Kind, Line, Model, Prediction, Result};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::data::Row;
use crate::job::{Work, to_json};

/// Each array has a row per input, which is all zeros if the input failed.
#[pyclass(frozen, module = "hedgerow._native")]
pub struct Predictions {
    rows: Vec<(Id, Result<Prediction>)>,
    outputs: usize,
}

/// How many inputs to take between looks for Ctrl-C.
pub fn batch_size(model: &Model) -> usize {
    if model.schema().kind == Kind::Image { 64 } else { 2048 }
}

impl Predictions {
    pub fn new(model: &Model, given: &[Row], min_confidence: Option<f32>, work: &Work) -> Result<Self> {
        min_confidence
            .map_or(Ok(()), |least| Prediction::check_min_confidence(least, model.schema().task))?;
        let mut rows: Vec<(Id, Result<Prediction>)> = Vec::with_capacity(given.len());
        work.in_batches("Predicting", (given, batch_size(model)), |batch| {
            let inputs: Vec<&Input> = batch.iter().flatten().map(|example| &example.input).collect();
            let mut predictions = model.predict_monitored(&inputs, &work.monitor)?.into_iter();
            rows.extend(batch.iter().map(|row| match row {
                Ok(example) => (example.id.clone(), predictions.next().expect("a prediction for each input")),
                Err(bad) => (bad.id.clone(), Err(bad.error.clone())),
            }));
            Ok(())
        })?;
        if let Some(confidence) = min_confidence {
            rows.iter_mut().flat_map(|(_, outcome)| outcome).for_each(|it| it.abstain_below(confidence));
        }
        Ok(Self { rows, outputs: model.outputs().len() })
    }

    fn array<'py, T: Pod>(
        &self,
        py: Python<'py>,
        width: usize,
        fill: impl Fn(&Prediction, &mut [T]),
    ) -> Bound<'py, PyByteArray> {
        let mut values = vec![T::zeroed(); self.rows.len() * width];
        for ((_, outcome), row) in self.rows.iter().zip(values.chunks_exact_mut(width)) {
            outcome.iter().for_each(|prediction| fill(prediction, row));
        }
        PyByteArray::new(py, bytemuck::cast_slice(&values))
    }
}

#[pymethods]
impl Predictions {
    /// A `float32` for each output: its score or rating.
    fn values<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        self.array(py, self.outputs, |prediction, row| row.copy_from_slice(prediction.values().values()))
    }

    /// A `bool` for each output: whether it is the class, or among the labels.
    fn chosen<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        self.array(py, self.outputs, |prediction, row| {
            let labels = match &prediction.answer {
                Answer::Class { label, .. } => label.as_slice(),
                Answer::Labels { labels, .. } => labels,
                Answer::Ratings { .. } => &[],
            };
            for (cell, name) in row.iter_mut().zip(prediction.values().names()) {
                *cell = u8::from(labels.contains(name));
            }
        })
    }

    /// Two `float32` for each rating: the ends of its interval.
    fn intervals<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        self.array(py, self.outputs, |prediction, row| {
            if let Answer::Ratings { intervals, .. } = &prediction.answer {
                row.copy_from_slice(intervals.values());
            }
        })
    }

    /// A `float32`.
    fn familiarity<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        self.array(py, 1, |prediction, row| row[0] = prediction.familiarity)
    }

    /// A `bool`.
    fn unfamiliar<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        self.array(py, 1, |prediction, row| row[0] = u8::from(prediction.unfamiliar))
    }

    /// The index of each input that failed, with the cause.
    fn errors(&self) -> Vec<(usize, String)> {
        let errors = self.rows.iter().map(|(_, outcome)| outcome.as_ref().err());
        errors.enumerate().filter_map(|(index, error)| Some((index, error?.to_string()))).collect()
    }

    /// A list of the lines of `hedgerow predict --json`.
    fn to_json(&self) -> String {
        to_json(&Vec::from_iter(self.rows.iter().map(|(id, outcome)| Line::new(id, outcome.as_ref()))))
    }
}
