//! Reads labelled data whole, and says what it made of it.

use std::path::Path;

use hedgerow_core::data::MOST_CLASSES;

use super::cell::Mark;
use super::columns::{Columns, Content, Roles};
use super::convert::Converter;
use super::forms::{self, Request};
use super::names::{counted, fold, quoted};
use super::options::ReadOptions;
use super::recording::{Cutter, Step};
use super::rows::converter_like;
use super::table::{Row, Table};
use super::{guess, spelling, task};
use crate::{
    Error, Example, FileLayout, Input, Kind, Message, Result, Schema, Setting, Target, Task, Windows, message,
};

/// Labelled examples.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// What the data looks like.
    pub schema: Schema,
    /// The examples in the order of the file. Each has a target.
    pub examples: Vec<Example>,
    /// Short sentences on what was guessed, left unused, skipped or merged.
    pub notes: Vec<Message>,
}

impl Dataset {
    /// Reads a file, a folder or `-` for standard input, working out whatever `options` leave open.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Self::open(path.as_ref(), None, options)
    }

    /// Reads more data for the model that has this `schema`.
    pub fn read_like(path: impl AsRef<Path>, schema: &Schema, options: &ReadOptions) -> Result<Self> {
        Self::open(path.as_ref(), Some(schema), options)
    }

    /// Reads a table in memory as if it were a file: like [`read_like`](Self::read_like) if there is a
    /// `schema`, else like [`read`](Self::read). A missing value is an empty cell, and a list is spelled as JSON.
    pub fn from_table(
        names: Vec<String>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
        schema: Option<&Schema>,
        options: &ReadOptions,
    ) -> Result<Self> {
        Self::new(Table::of_cells(names, rows), schema, options)
    }

    fn open(path: &Path, schema: Option<&Schema>, options: &ReadOptions) -> Result<Self> {
        forms::open(path, &Request { options, schema, labelled: true })
            .and_then(|table| Self::new(table, schema, options))
            .map_err(|error| error.in_file(forms::shown(path)))
    }

    fn new(mut table: Table, trained: Option<&Schema>, options: &ReadOptions) -> Result<Self> {
        let windows = options.windows(trained.and_then(|schema| schema.layout.windows))?;
        let mut skipped = Skipped { allowed: options.skip_bad_rows, ..Skipped::default() };
        let numbers = load(&mut table, &mut skipped)?;
        let (mut schema, converter) = match trained {
            Some(schema) => (schema.clone(), converter_like(&mut table, schema, options, true)?),
            None => understand(&mut table, windows, options)?,
        };
        let Table { sample: rows, mut notes, labels_are_exact, .. } = table;
        if matches!(schema.task, Task::Class | Task::Multilabel) && !labels_are_exact {
            let cells = rows.iter().flat_map(|row| converter.roles.targets.iter().map(|&at| row.cell(at)));
            notes.extend(spelling::stray_spaces(cells));
        }
        let mut steps = Vec::with_capacity(rows.len());
        for (row, number) in rows.into_iter().zip(numbers) {
            match converter.example(row, number, true) {
                Ok(example) => steps.push(Step { row: number, example }),
                Err(failed) => skipped.unreadable(failed.error)?,
            }
        }
        let known = std::mem::take(&mut schema.layout.classes);
        if !labels_are_exact {
            spelling::unify(&mut steps, &known, &mut notes);
        }
        let mut classes = spelling::classes(&steps);
        let mut examples = match converter.roles.steps {
            true => join(steps, Cutter { windows, clock: converter.clock }, &mut skipped, &mut notes)?,
            false => steps.into_iter().map(|step| step.example).collect(),
        };
        skipped.report(&mut notes);
        keep_usable(&mut examples, &schema, trained.is_none(), &mut notes)?;
        if classes.len() > MOST_CLASSES {
            return Err(Error::data(format!(
                "there are {} classes, more than the limit of {MOST_CLASSES}",
                classes.len()
            ))
            .with_help(message!(
                "check that {} names the column of labels, or pass {} for numbers",
                Setting::Target,
                Setting::Task.is("rating")
            )));
        }
        if trained.is_some() {
            classes = known;
        }
        schema.layout.classes = classes;
        Ok(Self { schema, examples, notes })
    }
}

/// The rows that could not be read.
#[derive(Default)]
struct Skipped {
    allowed: bool,
    count: usize,
    first: Option<Error>,
}

impl Skipped {
    fn unreadable(&mut self, error: Error) -> Result<()> {
        if !self.allowed {
            return Err(
                error.with_other_help(message!("pass {} to leave such rows out", Setting::SkipBadRows))
            );
        }
        self.count += 1;
        self.first.get_or_insert(error);
        Ok(())
    }

    fn report(&self, notes: &mut Vec<Message>) {
        notes.extend(
            self.first.as_ref().map(|first| {
                message!("Skipped {}; the first, {first}.", counted(self.count, "unreadable row"))
            }),
        );
    }
}

/// Makes all the rows that hold data the table's sample, and returns their numbers.
fn load(table: &mut Table, skipped: &mut Skipped) -> Result<Vec<u64>> {
    let (mut numbers, mut empty, mut headers) = (Vec::new(), 0, 0);
    table.sample.clear();
    for (mut row, number) in table.rows.by_ref().zip(1..) {
        if let Some(fault) = row.fault.take() {
            skipped.unreadable(row.blame(fault))?;
        } else if row.is_blank() {
            empty += 1;
        } else if table.carries.is_none()
            && row.cells().map(|cell| cell.trim_start_matches('\u{feff}').trim()).eq(&table.names)
        {
            headers += 1;
        } else {
            table.sample.push(row);
            numbers.push(number);
        }
    }
    let totals = usize::from(ends_with_totals(&table.sample));
    table.sample.truncate(numbers.len() - totals);
    for (count, what) in [(empty, "empty row"), (headers, "repeated header"), (totals, "row of totals")] {
        table.notes.extend((count > 0).then(|| message!("Skipped {}.", counted(count, what))));
    }
    match numbers.is_empty() {
        true => Err(skipped.first.take().unwrap_or_else(|| {
            Error::data("there are no rows of data").with_help("check that the file was saved whole")
        })),
        false => Ok(numbers),
    }
}

/// Whether the last row is a spreadsheet's `Total`, with the sum of a column above it.
fn ends_with_totals(rows: &[Row]) -> bool {
    let Some((last, above @ [_, _, ..])) = rows.split_last() else { return false };
    let is_sum = |at: usize| {
        let sum: f64 = above.iter().filter_map(|row| Mark::Either.number(row.cell(at))).sum();
        Mark::Either
            .number(last.cell(at))
            .is_some_and(|total| total != 0.0 && (total - sum).abs() <= 1e-3 * total.abs())
    };
    last.cells().any(|cell| matches!(&*fold(cell), "total" | "totals" | "total:" | "grand total" | "sum"))
        && (0..last.len()).any(is_sum)
}

/// Works out the schema of training data.
fn understand(
    table: &mut Table,
    windows: Option<Windows>,
    options: &ReadOptions,
) -> Result<(Schema, Converter)> {
    let mut notes = Vec::new();
    let columns = Columns::of(table);
    let roles = match table.carries {
        Some(kind) => {
            check_no_columns_asked(kind, options)?;
            Roles::carried(kind, table)
        }
        None => guess::roles(&columns, options, &mut notes)?,
    };
    let task = task::choose(&columns, &roles.targets, roles.kind, options, &mut notes)?;
    let used = roles.used();
    let unused = columns.free(&roles, |column| column.content != Content::Empty || !column.name.is_empty());
    if !unused.is_empty() {
        notes.push(message!(
            "Not used: {}. To use a column, name it in {} or {}.",
            columns.list(&unused),
            Setting::Input,
            Setting::Target
        ));
    }
    let names = |of: &[usize]| of.iter().map(|&at| columns.name(at)).collect::<Vec<_>>();
    let name = |of: Option<usize>| of.filter(|_| table.carries.is_none()).map(|at| columns.name(at));
    if let (true, Some(time)) = (roles.steps && options.time.is_none(), roles.time) {
        notes.push(message!(
            "Each row is a time step, in the order of {}. To choose another column, pass {}.",
            columns.list(&[time]),
            Setting::Time
        ));
    }
    if let Some(id) = name(roles.id).filter(|_| options.id.is_none()) {
        let named = if roles.steps { "recordings" } else { "rows" };
        notes.push(message!(
            "{} names the {named}. To choose another column, pass {}.",
            quoted(&id),
            Setting::Id
        ));
    }
    if let Some(trend) = windows.and_then(|windows| windows.trend).filter(|_| options.flat.is_none()) {
        notes.push(message!(
            "A change of up to {}% counts as flat. To change that, pass {}.",
            trend.flat.to_string(),
            Setting::Flat
        ));
    }
    // Later series may have more steps or fewer.
    let is_wide = roles.kind == Kind::Series && !roles.steps && options.input.is_empty();
    let by_step = is_wide && roles.inputs.iter().all(|&at| columns.all[at].content != Content::NumberLists);
    let layout = FileLayout {
        columns: (0..columns.all.len())
            .map(|at| name(Some(at).filter(|at| used.contains(at))).unwrap_or_default())
            .collect(),
        id: name(roles.id),
        group: name(roles.group),
        time: name(roles.time),
        label_separator: options.label_separator,
        date_order: options.date_order,
        steps: roles.steps,
        windows,
        classes: Vec::new(),
    };
    let inputs = if by_step { Vec::new() } else { names(&roles.inputs) };
    let schema =
        Schema { kind: roles.kind, task, targets: names(&roles.targets), inputs, label_type: None, layout };
    let converter = Converter::new(&columns, roles, &schema, options)?;
    table.notes.extend(notes);
    Ok((schema, converter))
}

fn check_no_columns_asked(kind: Kind, options: &ReadOptions) -> Result<()> {
    let given = [
        (Setting::Input, !options.input.is_empty()),
        (Setting::Target, !options.target.is_empty()),
        (Setting::Id, options.id.is_some()),
        (Setting::Group, options.group.is_some()),
        (Setting::Time, options.time.is_some()),
        (Setting::Window, options.window.is_some()),
        (Setting::Kind, options.kind.is_some_and(|asked| asked != kind)),
    ];
    match given.iter().find(|(_, given)| *given) {
        Some((option, _)) => {
            Err(Error::usage(message!("this is {kind} data without columns, so {} does not apply", *option)))
        }
        None => Ok(()),
    }
}

fn join(
    steps: Vec<Step>,
    cutter: Cutter,
    skipped: &mut Skipped,
    notes: &mut Vec<Message>,
) -> Result<Vec<Example>> {
    let (mut examples, mut short) = (Vec::new(), Vec::new());
    for item in cutter.cut(steps, notes)? {
        match item {
            Ok(example) => examples.push(example),
            Err(failed) if cutter.windows.is_some() => short.push(failed.error),
            Err(failed) => skipped.unreadable(failed.error)?,
        }
    }
    if let Some(first) = short.first() {
        if examples.is_empty() {
            return Err(first.clone());
        }
        notes.push(message!("Skipped {}: {first}.", counted(short.len(), "short recording")));
    }
    if let Some(Windows { length, stride, .. }) = cutter.windows {
        notes.push(message!(
            "Cut windows of {}, one every {stride}. To change that, pass {}.",
            counted(length, "step"),
            Setting::Stride
        ));
    }
    Ok(examples)
}

/// Drops, and counts aloud, the examples that nothing can be learned from.
fn keep_usable(
    examples: &mut Vec<Example>,
    schema: &Schema,
    training: bool,
    notes: &mut Vec<Message>,
) -> Result<()> {
    let noun = if schema.layout.windows.is_some() { "window" } else { "row" };
    let mut skip = |reason: &str, test: &dyn Fn(&Example) -> bool| {
        let mut dropped = examples.extract_if(.., |example| test(example));
        if let Some(first) = dropped.next() {
            notes.push(message!(
                "Skipped {} {reason} (the first is {}).",
                counted(dropped.count() + 1, noun),
                first.id.to_string().escape_debug().to_string()
            ));
        }
    };
    let unlabelled = match schema.task {
        _ if schema.horizon().is_some() => "whose outcome is not known",
        Task::Class => "with no label",
        Task::Multilabel => "with an empty cell for labels, where [] would say that none applies",
        Task::Rating => "with no rating",
        Task::Mask => "with no mask",
    };
    skip(unlabelled, &|example| example.target == Target::Unknown);
    skip("with no text", &|example| {
        training && matches!(&example.input, Input::Text(text) if text.text.trim().is_empty())
    });
    for (at, name) in schema.targets.iter().enumerate() {
        let is_empty =
            |example: &&Example| matches!(&example.target, Target::Ratings(ratings) if ratings[at].is_nan());
        let empty = examples.iter().filter(is_empty).count();
        notes.extend((empty > 0).then(|| {
            message!("{} is empty in {}, skipped for that rating.", quoted(name), counted(empty, noun))
        }));
    }
    let width = |example: &Example| match &example.input {
        Input::Vector(values) => Some(counted(values.len(), "number")),
        Input::Series(series) => Some(counted(series.values.rows(), "channel")),
        _ => None,
    };
    let first = examples.first().ok_or_else(|| {
        Error::data(format!("no {noun} has both an input and a target")).with_help(message!(
            "give labelled data, or name its columns with {} and {}",
            Setting::Input,
            Setting::Target
        ))
    })?;
    let Some(usual) = width(first) else { return Ok(()) };
    match examples
        .iter()
        .find_map(|example| Some((&example.id, width(example).filter(|width| *width != usual)?)))
    {
        Some((id, odd)) => Err(Error::data(format!(
            "{noun} {} has {odd}, but the first has {usual}",
            quoted(&id.to_string())
        ))),
        None => Ok(()),
    }
}
