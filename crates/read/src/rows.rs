//! Streams the inputs of a file for a trained model.

use std::path::{Path, PathBuf};

use super::columns::{Columns, Roles};
use super::convert::{Converter, RowError};
use super::forms::{self, Request};
use super::options::ReadOptions;
use super::recording::{Cutter, Follower, Step};
use super::source::Progress;
use super::table::Table;
use super::{matching, task};
use crate::{Error, Example, Message, Result, Schema, Task};

/// The inputs in a file, one item for each row and in order, read as they are asked for.
///
/// An example has a target where the file gives a readable one, and [`Target::Unknown`](crate::Target)
/// otherwise. Memory stays flat, except for a workbook and for a file of time steps, which has to be sorted.
pub struct Rows {
    items: Box<dyn Iterator<Item = Result<Example, RowError>> + Send>,
    progress: Progress,
    live: bool,
    notes: Vec<Message>,
}

impl Rows {
    /// Opens a file, a folder or `-` for standard input. Columns are matched to the schema's by name.
    pub fn open(path: impl AsRef<Path>, schema: &Schema, options: &ReadOptions) -> Result<Self> {
        let file = forms::shown(path.as_ref());
        let table = forms::open(path.as_ref(), &Request { options, schema: Some(schema), labelled: false });
        table
            .and_then(|table| Self::new(table, Some(file.clone()), schema, options))
            .map_err(|error| error.in_file(file))
    }

    /// Reads a table in memory, spelled as for [`Dataset::from_table`](super::Dataset::from_table).
    pub fn from_table(
        names: Vec<String>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
        schema: &Schema,
        options: &ReadOptions,
    ) -> Result<Self> {
        Self::new(Table::of_cells(names, rows), None, schema, options)
    }

    fn new(mut table: Table, file: Option<PathBuf>, schema: &Schema, options: &ReadOptions) -> Result<Self> {
        if schema.layout.steps && !table.live {
            // All rows are needed for sorting, and a late one may settle whether the day comes first.
            table.sample = table.rows.by_ref().filter(|row| !row.is_blank()).collect();
            table.rows = Box::new(table.sample.clone().into_iter());
        }
        let converter = converter_like(&mut table, schema, options, false)?;
        let cutter = Cutter { windows: options.windows(schema.layout.windows)?, clock: converter.clock };
        let Table { rows, progress, live, mut notes, .. } = table;
        let placed =
            move |RowError { id, error }| RowError { id, error: file.iter().fold(error, Error::in_file) };
        let are_steps = converter.roles.steps;
        let numbered = rows.zip(1..);
        let items: Box<dyn Iterator<Item = _> + Send> = if are_steps {
            let steps = numbered.filter(|(row, _)| !row.is_blank()).map(move |(row, number)| {
                converter.example(row, number, false).map(|example| Step { row: number, example })
            });
            if live {
                Box::new(follow(steps, cutter).map(move |item| item.map_err(&placed)))
            } else {
                Box::new(cut(steps, cutter, &mut notes)?.into_iter().map(move |item| item.map_err(&placed)))
            }
        } else {
            Box::new(
                numbered.map(move |(row, number)| converter.example(row, number, false).map_err(&placed)),
            )
        };
        Ok(Self { items, progress, live, notes })
    }

    /// What was guessed about the file, in short sentences.
    pub fn notes(&self) -> &[Message] {
        &self.notes
    }

    /// A handle on how much of the input has been read.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// Whether the input is a pipe, on which the next row may be long in coming.
    pub fn is_live(&self) -> bool {
        self.live
    }
}

impl Iterator for Rows {
    type Item = Result<Example, RowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.items.next()
    }
}

/// The converter that reads `table` as the model of `schema` needs it.
pub(super) fn converter_like(
    table: &mut Table,
    schema: &Schema,
    options: &ReadOptions,
    labelled: bool,
) -> Result<Converter> {
    matching::lend_header(table, schema, options);
    let mut notes = Vec::new();
    let columns = Columns::of(table);
    let mut roles = match table.carries {
        Some(kind) if kind != schema.kind => {
            return Err(Error::data(format!(
                "this is {kind} data, but the model takes {} data",
                schema.kind
            )));
        }
        Some(kind) => Roles::carried(kind, table),
        None => matching::roles(&columns, schema, options, labelled, &mut notes)?,
    };
    if schema.task == Task::Rating && roles.outputs() != schema.targets.len() {
        roles.targets.clear();
    }
    let has_separator = options.label_separator.or(schema.layout.label_separator).is_some();
    if let (true, Task::Multilabel, &[labels]) = (labelled && !has_separator, schema.task, &roles.targets[..])
    {
        task::check_not_joined(&columns, labels)?;
    }
    if !labelled && !roles.steps {
        // Only validation needs it, so a bad date is no reason to withhold an answer.
        roles.time = None;
    }
    let converter = Converter::new(&columns, roles, schema, options)?;
    table.notes.extend(notes);
    Ok(converter)
}

fn cut(
    steps: impl Iterator<Item = Result<Step, RowError>>,
    cutter: Cutter,
    notes: &mut Vec<Message>,
) -> Result<Vec<Result<Example, RowError>>> {
    let mut items = Vec::new();
    let steps = steps.filter_map(|step| step.map_err(|error| items.push(Err(error))).ok()).collect();
    items.extend(cutter.cut(steps, notes)?);
    Ok(items)
}

fn follow(
    steps: impl Iterator<Item = Result<Step, RowError>>,
    cutter: Cutter,
) -> impl Iterator<Item = Result<Example, RowError>> {
    let mut follower = Follower::new(cutter);
    steps.map(Some).chain([None]).flat_map(move |step| match step {
        Some(Ok(step)) => Vec::from_iter(follower.push(step)),
        Some(Err(error)) => vec![Err(error)],
        None => follower.finish(),
    })
}
