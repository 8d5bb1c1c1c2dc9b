//! The one path from a row to an example.

use std::path::{Path, PathBuf};

use hedgerow_nn::Matrix;

use super::cell::{self, Mark};
use super::columns::{Columns, Content, Roles};
use super::dates::Clock;
use super::limits;
use super::names::{counted, quoted};
use super::options::ReadOptions;
use super::table::{Row, describe};
use crate::{Error, Example, Id, Image, Input, Kind, Result, Schema, Series, Setting, Target, Task, message};

/// A row that could not be read. The rows after it still can.
#[derive(Clone, Debug)]
pub struct RowError {
    /// What results call the row.
    pub id: Id,
    /// What is wrong with it.
    pub error: Error,
}

/// Joins the texts of several input columns, as paragraphs. Empty ones are left out.
pub fn join_texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().filter(|text| !text.trim().is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// A series of these channels, without the NaN that pads its end.
pub(super) fn series(mut channels: Vec<Vec<f32>>) -> Result<Input> {
    let length =
        |channel: &Vec<f32>| channel.iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1);
    let steps = channels.iter().map(length).max().unwrap_or(0);
    if steps == 0 {
        return Err(Error::data("the series has no values").with_help("fill it in or delete it"));
    }
    // One long channel would otherwise make each of many short ones as long.
    if channels.len() * steps > limits::ROW_BYTES.max(channels.iter().map(Vec::len).sum()) {
        return Err(limits::row_too_long());
    }
    channels.iter_mut().for_each(|channel| channel.resize(steps, f32::NAN));
    Ok(Input::Series(Series { values: Matrix::from_rows(steps, channels) }))
}

/// Turns the rows of one table into examples.
pub(super) struct Converter {
    pub roles: Roles,
    pub clock: Option<Clock>,
    task: Task,
    names: Vec<String>,
    input_mark: Mark,
    target_mark: Mark,
    separator: char,
    labels_are_exact: bool,
    /// Whether the input cells are lists of numbers.
    lists: bool,
    /// The channels of a series that has a column per step.
    channels: usize,
    /// Whether rows may differ in length, as series without a header do.
    ragged: bool,
    /// Where the pictures in the input and in the target column are.
    folders: [PathBuf; 2],
}

impl Converter {
    pub fn new(columns: &Columns, roles: Roles, schema: &Schema, options: &ReadOptions) -> Result<Self> {
        let table = columns.table;
        let clock = |at: usize| {
            let cells = table.sample.iter().map(move |row| (row.line, row.cell(at)));
            Clock::of(cells, options.date_order.or(schema.layout.date_order), columns.mark(&[at]))
        };
        let is_numeric = matches!(roles.kind, Kind::Series | Kind::Vector);
        let is_wide = roles.kind == Kind::Series && !roles.steps;
        let is_list = |at: &usize| columns.all[*at].content == Content::NumberLists;
        // A trend is worked out from the values of its column, which are read as a rating.
        let task = if schema.horizon().is_some() && roles.steps { Task::Rating } else { schema.task };
        let folder = |of: &[usize], wanted: bool| {
            of.first().filter(|_| wanted).map(|&at| picture_folder(columns, at)).unwrap_or_default()
        };
        Ok(Self {
            clock: roles.time.map(clock).transpose()?,
            task,
            names: (0..table.names.len()).map(|at| columns.name(at)).collect(),
            input_mark: columns.mark(if is_numeric { &roles.inputs } else { &[] }),
            target_mark: columns.mark(if task == Task::Rating { &roles.targets } else { &[] }),
            separator: options.label_separator.or(schema.layout.label_separator).unwrap_or('|'),
            labels_are_exact: table.labels_are_exact,
            lists: roles.inputs.iter().any(is_list),
            channels: columns.channels(&roles.inputs),
            ragged: is_wide && !table.has_header && roles.inputs.last() == Some(&(table.names.len() - 1)),
            folders: [
                folder(&roles.inputs, roles.kind == Kind::Image),
                folder(&roles.targets, task == Task::Mask),
            ],
            roles,
        })
    }

    /// What to call row `number`.
    #[inline]
    fn id(&self, row: &Row, number: u64) -> Id {
        let picture =
            self.roles.inputs.first().filter(|_| self.roles.kind == Kind::Image && row.input.is_none());
        match self.roles.id.or(picture.copied()).filter(|&at| at < row.len()) {
            Some(at) => Id::Name(row.cell(at).trim().to_owned()),
            None => Id::Row(number),
        }
    }

    /// The example in row `number`. A bad target is an error only if `strict`, and otherwise unknown.
    #[inline]
    pub fn example(&self, mut row: Row, number: u64, strict: bool) -> Result<Example, RowError> {
        let id = self.id(&row, number);
        let group =
            self.roles.group.map(|at| row.cell(at).trim().to_owned()).filter(|group| !group.is_empty());
        let mut parts = || {
            self.check(&mut row)?;
            let time = self.time(&row)?;
            let target =
                self.target(&row).or_else(|error| if strict { Err(error) } else { Ok(Target::Unknown) })?;
            // The commonest case, kept short for speed.
            if let (Kind::Text, &[only]) = (self.roles.kind, &self.roles.inputs[..]) {
                return Ok((row.take_cell(only).into(), target, time));
            }
            Ok((self.input(&mut row)?, target, time))
        };
        match parts() {
            Ok((input, target, time)) => {
                Ok(Example { id, input, target, weight: 1.0, group, time, steps: None })
            }
            Err(error) => Err(RowError { id, error: row.blame(error) }),
        }
    }

    #[inline]
    fn time(&self, row: &Row) -> Result<Option<f64>> {
        let (Some(at), Some(clock)) = (self.roles.time, &self.clock) else { return Ok(None) };
        let unreadable = || {
            self.bad_cell(row, at, "a date or a time")
                .with_help("write it as 2024-01-31 or 2024-01-31 14:30:00")
        };
        clock.read(row.cell(at)).map(Some).ok_or_else(unreadable)
    }

    fn input(&self, row: &mut Row) -> Result<Input> {
        if let Some(input) = row.input.take().filter(|input| input.kind() == self.roles.kind) {
            return Ok(*input);
        }

        match self.roles.kind {
            Kind::Text => Ok(join_texts(self.roles.inputs.iter().map(|&at| row.cell(at))).into()),
            Kind::Image => {
                picture(&self.folders[0], row.cell(self.roles.inputs[0])).map(Input::Image).ok_or_else(|| {
                    Error::data("the row has no picture").with_help("fill in its path, or delete the row")
                })
            }
            Kind::Series if !self.roles.steps && self.lists => series(self.number_lists(row)?),
            Kind::Series if !self.roles.steps => {
                let values = self.numbers(row)?;
                series(
                    values.chunks(values.len().div_ceil(self.channels).max(1)).map(<[f32]>::to_vec).collect(),
                )
            }
            _ if self.lists => Ok(Input::Vector(self.number_lists(row)?.concat())),
            _ => Ok(Input::Vector(self.numbers(row)?)),
        }
    }

    #[inline]
    fn check(&self, row: &mut Row) -> Result<()> {
        match row.fault.take() {
            Some(fault) => Err(fault),
            None if row.len() == self.names.len() => Ok(()),
            None => self.check_width(row),
        }
    }

    fn check_width(&self, row: &Row) -> Result<()> {
        let width = self.names.len();
        let too_long =
            row.len() > width && !self.ragged && row.cells().skip(width).any(|cell| !cell.trim().is_empty());
        // Programs leave off empty cells at the end of a row, but one that ends before its input is broken.
        let may_end_early = self.roles.kind == Kind::Series && !self.roles.steps;
        let too_short =
            row.len() < width && !may_end_early && self.roles.inputs.iter().any(|&at| at >= row.len());
        if !too_long && !too_short {
            return Ok(());
        }
        Err(Error::data(format!(
            "the row has {}, but the table has {}",
            counted(row.len(), "cell"),
            counted(width, "column")
        ))
        .with_help("put quotes around a cell that holds the delimiter or a line break"))
    }

    fn numbers(&self, row: &Row) -> Result<Vec<f32>> {
        let further = self.names.len()..if self.ragged { row.len() } else { 0 };
        let mut values = Vec::with_capacity(self.roles.inputs.len());
        for at in self.roles.inputs.iter().copied().chain(further) {
            let value = cell::measurement(row.cell(at), self.input_mark);
            values.push(value.ok_or_else(|| self.bad_number(row, at, "mark a missing value"))?);
        }
        Ok(values)
    }

    fn number_lists(&self, row: &Row) -> Result<Vec<Vec<f32>>> {
        let mut lists = Vec::new();
        for &at in &self.roles.inputs {
            let single = || {
                Some(vec![vec![cell::measurement(row.cell(at), self.input_mark)?]])
                    .filter(|_| self.roles.inputs.len() > 1)
            };
            lists.extend(
                cell::number_lists(row.cell(at))
                    .or_else(single)
                    .ok_or_else(|| self.bad_cell(row, at, "a list of numbers"))?,
            );
        }
        Ok(lists)
    }

    /// The target in `row`; unknown where it was left empty.
    fn target(&self, row: &Row) -> Result<Target> {
        let targets = &self.roles.targets[..];
        let Some(cell) = targets.iter().map(|&at| row.cell(at).trim()).find(|cell| !cell.is_empty()) else {
            return Ok(Target::Unknown);
        };
        Ok(match self.task {
            Task::Mask => picture(&self.folders[1], cell).map_or(Target::Unknown, Target::Mask),
            Task::Rating => {
                let ratings: Result<Vec<f32>> = match &self.roles.some_ratings[..] {
                    [] => targets.iter().map(|&at| self.rating(row, at)).collect(),
                    some => {
                        some.iter().map(|at| at.map_or(Ok(f32::NAN), |at| self.rating(row, at))).collect()
                    }
                };
                let ratings = ratings?;
                if ratings.iter().all(|rating| rating.is_nan()) {
                    Target::Unknown
                } else {
                    Target::Ratings(ratings)
                }
            }
            Task::Class if self.labels_are_exact => Target::Class(row.cell(targets[0]).to_owned()),
            Task::Class if targets.len() > 1 => match <[String; 1]>::try_from(self.flagged(row)?) {
                Ok([class]) => Target::Class(class),
                Err(_) => {
                    return Err(Error::data("the row does not have exactly one class")
                        .with_help(message!("pass {}", Setting::Task.is("multilabel"))));
                }
            },
            Task::Class if !cell.starts_with('[') => Target::Class(cell.to_owned()),
            Task::Class => Target::Class(
                cell::list(cell)
                    .filter(|list| list.len() == 1)
                    .and_then(|mut list| list.pop())
                    .unwrap_or_else(|| cell.to_owned()),
            ),
            Task::Multilabel => {
                let split = || {
                    cell::list(cell).unwrap_or_else(|| {
                        cell.split(self.separator).map(|label| label.trim().to_owned()).collect()
                    })
                };
                let mut labels = if targets.len() > 1 { self.flagged(row)? } else { split() };
                labels.retain(|label| !label.is_empty());
                labels.sort_unstable();
                labels.dedup();
                Target::Labels(labels)
            }
        })
    }

    fn rating(&self, row: &Row, at: usize) -> Result<f32> {
        let cell = row.cell(at).trim();
        let is_empty = cell.is_empty()
            || cell.eq_ignore_ascii_case("nan")
            || self.roles.inputs.contains(&at) && cell::is_missing(cell);
        let rating = cell::measurement(cell, self.target_mark).filter(|rating| is_empty || !rating.is_nan());
        rating.ok_or_else(|| self.bad_number(row, at, "skip this rating"))
    }

    /// The names of the target columns that say yes.
    fn flagged(&self, row: &Row) -> Result<Vec<String>> {
        let mut labels = Vec::new();
        for &at in self.roles.targets.iter().filter(|&&at| !row.cell(at).trim().is_empty()) {
            if cell::flag(row.cell(at)).ok_or_else(|| self.bad_cell(row, at, "0 or 1"))? {
                labels.push(self.names[at].clone());
            }
        }
        Ok(labels)
    }

    fn bad_cell(&self, row: &Row, at: usize, wanted: &str) -> Error {
        let column = describe(self.names.get(at).map_or("", |name| name), at);

        Error::data(format!("{column} holds {}, not {wanted}", quoted(row.cell(at))))
            .with_help("fix the cell")
    }

    fn bad_number(&self, row: &Row, at: usize, meaning_of_empty: &str) -> Error {
        if cell::measurement(row.cell(at), Mark::Either).is_some_and(f32::is_finite) {
            let error =
                self.bad_cell(row, at, "clearly one number: its comma may mark decimals or thousands");
            return error.with_help("save the numbers with a decimal point and no thousands separator");
        }
        self.bad_cell(row, at, "a number")
            .with_help(format!("fix the cell, or leave it empty to {meaning_of_empty}"))
    }
}

/// The picture at a path that may have been written on Windows.
fn picture(folder: &Path, path: &str) -> Option<Image> {
    Some(path.trim())
        .filter(|path| !path.is_empty())
        .map(|path| Image::File(folder.join(path.replace('\\', "/"))))
}

/// The folder that a column's paths start from: the table's own, a usual one beside it, or the current one.
fn picture_folder(columns: &Columns, at: usize) -> PathBuf {
    let table = &columns.table.path;
    let beside = table.parent().unwrap_or(Path::new(""));
    let holds_some = |folder: &PathBuf| {
        let mut pictures = columns.rows.iter().take(20).filter_map(|row| picture(folder, row.cell(at)));
        pictures.any(|picture| matches!(picture, Image::File(path) if path.is_file()))
    };
    let usual = [beside.to_owned(), beside.join("images"), table.with_extension(""), PathBuf::new()];
    usual.into_iter().find(holds_some).unwrap_or_else(|| beside.to_owned())
}
