//! Joins inputs to their targets, as the library's examples.

use std::collections::HashMap;

use hedgerow::read::{ReadOptions, RowError, Rows, Schema};
use hedgerow::{Dataset, Error, Example, Id, Image, Input, Kind, Result, Target, Task};
use pyo3::prelude::*;

use crate::job::Work;
use crate::source::{Column, Frame, Source, matrix};

/// How many rows the reader is shown, where it only has to say what the inputs are.
const ROWS_TO_JUDGE: usize = 2000;

/// An example, or why its row could not be read.
pub type Row = Result<Example, RowError>;

/// A `hedgerow._data.Data`.
#[derive(FromPyObject)]
pub struct Data {
    source: Source,
    /// None where the source holds the targets, or none are needed.
    targets: Option<Targets>,
    weights: Option<Vec<f32>>,
    groups: Option<Vec<Option<String>>>,
    /// The type of the labels in each column that may be the target.
    label_types: HashMap<String, String>,
    /// [`ReadOptions`] as JSON.
    options: String,
}

/// A `hedgerow._labels.Targets`.
struct Targets {
    task: Task,
    names: Vec<String>,
    values: Vec<Target>,
}

impl FromPyObject<'_, '_> for Targets {
    type Error = PyErr;

    fn extract(targets: Borrowed<PyAny>) -> PyResult<Self> {
        fn known<T>(values: Vec<Option<T>>, target: fn(T) -> Target) -> Vec<Target> {
            values.into_iter().map(|value| value.map_or(Target::Unknown, target)).collect()
        }
        let (task, names, values, _): (String, _, Bound<PyAny>, Option<String>) = targets.extract()?;
        let (task, values) = match &*task {
            "class" => (Task::Class, known(values.extract()?, Target::Class)),
            "multilabel" => (Task::Multilabel, known(values.extract()?, Target::Labels)),
            _ => {
                (Task::Rating, matrix(&values)?.iter_rows().map(|row| Target::Ratings(row.into())).collect())
            }
        };
        Ok(Self { task, names, values })
    }
}

/// What the Python package needs to know of a schema, as JSON.
pub fn describe(schema: &Schema) -> String {
    let Schema { kind, task, targets, inputs, label_type, .. } = schema;
    serde_json::json!({ "kind": kind, "task": task, "targets": targets, "inputs": inputs, "label_type": label_type }).to_string()
}

impl Data {
    /// Labelled data: to train on, or for the model whose schema it is `like`.
    pub fn dataset(self, like: Option<&Schema>, work: &Work) -> Result<Dataset> {
        let options = self.options()?;
        let label_type = |schema: &Schema| self.label_types.get(schema.targets.first()?).cloned();
        let mut dataset = match (&self.source, &self.targets, like) {
            (source, Some(targets), _) => {
                let mut schema =
                    like.cloned().map_or_else(|| understand(source, targets, &options, work), Ok)?;
                schema.label_type = label_type(&schema);
                return Ok(Dataset { examples: self.examples(&schema, work)?, schema, notes: Vec::new() });
            }
            (Source::File(path), _, None) => Dataset::read(path, &options),
            (Source::File(path), _, Some(schema)) => Dataset::read_like(path, schema, &options),
            (Source::Frame(frame), ..) => {
                Dataset::from_table(frame.names.clone(), frame.rows(), like, &options)
            }
            _ => Err(Error::usage("this requires y to be passed, but the target y is None")),
        }?;
        work.note_all(&dataset.notes);
        dataset.schema.label_type = label_type(&dataset.schema);
        Ok(dataset)
    }

    /// A row for each input, in order, for the model that has this `schema`.
    pub fn rows(self, schema: &Schema, work: &Work) -> Result<Vec<Row>> {
        let options = self.options()?;
        let collect = |rows: Rows| {
            work.note_all(rows.notes());
            rows.collect()
        };
        let mut rows: Vec<Row> = match self.source {
            Source::File(path) => collect(Rows::open(path, schema, &options)?),
            Source::Frame(frame) => {
                // Spelling numbers out for the reader would take longer than predicting from them.
                let is_plain = schema.kind == Kind::Vector && options.input.is_empty();
                match is_plain.then(|| frame.vectors(&schema.inputs)).flatten() {
                    Some(vectors) => numbered(vectors),
                    None => collect(Rows::from_table(frame.names.clone(), frame.rows(), schema, &options)?),
                }
            }
            Source::Inputs(inputs, _) => numbered(inputs),
            Source::Strings(paths, _) if schema.kind == Kind::Image => {
                numbered(paths.into_iter().map(|path| Input::Image(Image::File(path.into()))))
            }
            Source::Strings(texts, _) => numbered(texts.into_iter().map(Input::from)),
        };
        fill(&mut rows, ("y", self.targets.map(|it| it.values)), |example| &mut example.target)?;
        fill(&mut rows, ("sample_weight", self.weights), |example| &mut example.weight)?;
        fill(&mut rows, ("groups", self.groups), |example| &mut example.group)?;
        Ok(rows)
    }

    /// [`Self::rows`], all of which must be readable.
    pub fn examples(self, schema: &Schema, work: &Work) -> Result<Vec<Example>> {
        self.rows(schema, work)?.into_iter().map(|row| row.map_err(|bad| bad.error)).collect()
    }

    fn options(&self) -> Result<ReadOptions> {
        let options: serde_json::Value =
            serde_json::from_str(&self.options).map_err(|cause| Error::usage(cause.to_string()))?;
        serde_json::from_value(options).map_err(|cause| Error::usage(format!("in kind or read: {cause}")))
    }
}

fn numbered(inputs: impl IntoIterator<Item = Input>) -> Vec<Row> {
    inputs
        .into_iter()
        .zip(1..)
        .map(|(input, row)| Ok(Example::new(Id::Row(row), input, Target::Unknown)))
        .collect()
}

fn fill<T>(
    rows: &mut [Row],
    (name, values): (&str, Option<Vec<T>>),
    field: fn(&mut Example) -> &mut T,
) -> Result<()> {
    let Some(values) = values else { return Ok(()) };
    if values.len() != rows.len() {
        let (inputs, given) = (rows.len(), values.len());
        return Err(Error::data(format!(
            "inconsistent numbers of samples: X has {inputs}, and {name} has {given}"
        )));
    }
    for (row, value) in rows.iter_mut().zip(values) {
        if let Ok(example) = row {
            *field(example) = value;
        }
    }
    Ok(())
}

/// The schema of training data whose targets come apart from its inputs.
fn understand(source: &Source, targets: &Targets, options: &ReadOptions, work: &Work) -> Result<Schema> {
    let plain = |kind, names: &[String]| {
        let mut schema = Schema::new(kind, targets.task, targets.names.clone());
        schema.inputs = names.to_vec();
        schema
    };
    match source {
        Source::Inputs(inputs, names) => Ok(plain(inputs.first().map_or(Kind::Text, Input::kind), names)),
        Source::Strings(strings, names) => {
            let sample = Column::Cells(strings.iter().take(ROWS_TO_JUDGE).cloned().collect());
            let frame = Frame { names: vec!["input".into()], columns: vec![sample] };
            let are_pictures = judge(&frame, "label", options).is_ok_and(|it| it.schema.kind == Kind::Image);
            Ok(plain(if are_pictures { Kind::Image } else { Kind::Text }, names))
        }
        Source::Frame(frame) => {
            let Dataset { mut schema, notes, .. } = judge(frame, &targets.names[0], options)?;
            work.note_all(&notes);
            (schema.task, schema.targets) = (targets.task, targets.names.clone());
            Ok(schema)
        }
        Source::File(_) => {
            Err(Error::usage("a file holds its own targets").with_help("give y as a column's name"))
        }
    }
}

/// What the reader makes of some of a frame's rows, with their numbers standing in for the target.
fn judge(frame: &Frame, target: &str, options: &ReadOptions) -> Result<Dataset> {
    let names = frame.names.iter().cloned().chain([target.to_owned()]).collect();
    let rows = (0..frame.len()).step_by(frame.len().div_ceil(ROWS_TO_JUDGE).max(1));
    let options =
        ReadOptions { target: vec![target.to_owned()], task: Some(Task::Rating), ..options.clone() };
    Dataset::from_table(names, rows.map(|row| frame.row(row).chain([row.to_string().into()])), None, &options)
}
