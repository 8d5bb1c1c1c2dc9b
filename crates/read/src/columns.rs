//! What each column of a table holds, and the roles that columns can have.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cell::{self, Mark, is_missing, is_number};
use super::dates::is_date;
use super::names::{self, fold, listed, numbered, quoted};
use super::table::{Row, Table, unnamed};
use crate::{Error, Kind, Message, Result, Setting, message};

/// The part that each column plays, by position.
#[derive(Clone, Debug)]
pub(super) struct Roles {
    pub kind: Kind,
    pub inputs: Vec<usize>,
    pub targets: Vec<usize>,
    /// Where a file has only some of a model's ratings, the column of each. Otherwise empty.
    pub some_ratings: Vec<Option<usize>>,
    pub id: Option<usize>,
    pub group: Option<usize>,
    pub time: Option<usize>,
    /// Whether a row is one time step. The id then names its recording.
    pub steps: bool,
}

impl Roles {
    /// How many values a rating from these columns has.
    pub fn outputs(&self) -> usize {
        self.targets.len().max(self.some_ratings.len())
    }

    pub fn none(kind: Kind) -> Self {
        Self {
            kind,
            inputs: Vec::new(),
            targets: Vec::new(),
            some_ratings: Vec::new(),
            id: None,
            group: None,
            time: None,
            steps: false,
        }
    }

    /// The roles in a table whose rows carry their input.
    pub fn carried(kind: Kind, table: &Table) -> Self {
        Self { targets: vec![0], id: Some(1).filter(|_| table.names.len() > 1), ..Self::none(kind) }
    }

    pub fn used(&self) -> FxHashSet<usize> {
        let single = [self.id, self.group, self.time].into_iter().flatten();
        self.inputs.iter().chain(&self.targets).copied().chain(single).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Content {
    Empty,
    Numbers,
    NumberLists,
    Dates,
    Pictures,
    Words,
}

/// A column's name, and what a sample of its cells shows.
pub(super) struct Column {
    /// The folded name.
    pub name: String,
    pub content: Content,
    pub filled: usize,
    pub distinct: usize,
    /// The length of the distinct cells together, which is far greater for texts than for labels.
    pub variety: usize,
    /// Whether the cells are phrases, in any script, and not single words or codes.
    pub prose: bool,
    /// Whether the cells are all different codes, such as `a17f`.
    codes: bool,
}

pub(super) fn is_picture(path: &str) -> bool {
    let known = |ending: &std::ffi::OsStr| {
        image::ImageFormat::from_extension(ending).is_some()
            || ["heic", "heif"].iter().any(|e| ending.eq_ignore_ascii_case(e))
    };
    Path::new(path.trim()).extension().is_some_and(known)
}

impl Column {
    fn new<'a>(name: &str, cells: impl Iterator<Item = &'a str>) -> Self {
        let cells: Vec<&str> = cells.map(str::trim).filter(|cell| !cell.is_empty()).collect();
        let distinct: FxHashSet<&str> = cells.iter().copied().collect();
        let present: Vec<&str> = cells.iter().copied().filter(|cell| !is_missing(cell)).collect();
        // A few cells of another sort are mistakes, to be reported with their lines.
        let mostly = |test: &dyn Fn(&str) -> bool| {
            let tried = present.iter().step_by(present.len().div_ceil(50).max(1));
            tried.clone().filter(|cell| test(cell)).count() * 3 >= tried.count() * 2
        };
        let content = match () {
            () if cells.is_empty() => Content::Empty,
            () if mostly(&|cell| is_number(cell) || cell::flag(cell).is_some()) => Content::Numbers,
            () if mostly(&|cell| cell::number_lists(cell).is_some()) => Content::NumberLists,
            () if mostly(&is_picture) => Content::Pictures,
            () if mostly(&is_date) => Content::Dates,
            () => Content::Words,
        };
        let is_phrase =
            |cell: &str| cell.split_whitespace().nth(2).is_some() || cell.len() >= 20 && !cell.is_ascii();
        let is_code = |cell: &&str| cell.len() <= 64 && cell.bytes().all(|byte| byte.is_ascii_graphic());
        let with_digits = cells.iter().filter(|cell| cell.contains(|c: char| c.is_ascii_digit())).count();
        let words = content == Content::Words;
        Self {
            name: fold(name),
            content,
            filled: cells.len(),
            distinct: distinct.len(),
            variety: distinct.iter().map(|cell| cell.len()).sum(),
            prose: words && present.iter().filter(|cell| is_phrase(cell)).count() * 2 >= present.len(),
            codes: words
                && cells.len() >= 5
                && distinct.len() == cells.len()
                && cells.iter().all(is_code)
                && with_digits * 3 > cells.len(),
        }
    }

    /// Whether the column is bookkeeping. The subject of an e-mail is not.
    pub fn is_spare(&self) -> bool {
        names::is_spare(&self.name) && !self.prose && self.content != Content::NumberLists
    }

    pub fn repeats(&self) -> bool {
        self.distinct * 2 <= self.filled
    }
}

/// The columns of a table.
pub(super) struct Columns<'a> {
    pub table: &'a Table,
    pub all: Vec<Column>,
    /// The rows that were looked at.
    pub rows: Vec<&'a Row>,
    by_name: FxHashMap<String, Vec<usize>>,
}

impl<'a> Columns<'a> {
    pub fn of(table: &'a Table) -> Self {
        // Runs of rows from all over the table, since it may be sorted; fewer if it is wide.
        const RUN: usize = 20;
        let runs = (10_000 / table.names.len().max(1)).clamp(2, 100);
        let spread = table.sample.chunks(RUN).step_by(table.sample.len().div_ceil(RUN * runs).max(1));
        let rows: Vec<&Row> = spread.flatten().filter(|row| row.fault.is_none()).collect();
        let column = |(at, name): (usize, &String)| Column::new(name, rows.iter().map(|row| row.cell(at)));
        let all: Vec<Column> = table.names.iter().enumerate().map(column).collect();
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        all.iter()
            .enumerate()
            .for_each(|(at, column)| by_name.entry(column.name.clone()).or_default().push(at));
        Self { table, all, rows, by_name }
    }

    pub fn name(&self, column: usize) -> String {
        Some(self.table.names[column].clone())
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| unnamed(column))
    }

    pub fn list(&self, columns: &[usize]) -> String {
        listed(columns.iter().map(|&column| self.name(column)))
    }

    /// An error that lists the columns.
    pub fn unclear(&self, problem: impl std::fmt::Display, help: impl Into<Message>) -> Error {
        let all: Vec<usize> = (0..self.all.len()).collect();
        Error::data(format!("{problem}; the columns are {}", self.list(&all))).with_help(help)
    }

    /// The column of this name, if there is one.
    pub fn named(&self, name: &str) -> Result<Option<usize>> {
        let Some(alike) = self.by_name.get(&fold(name)) else {
            let number =
                name.strip_prefix("column ").and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
            return Ok(number.filter(|&at| self.table.names.get(at).is_some_and(String::is_empty)));
        };
        let exact: Vec<usize> = alike.iter().copied().filter(|&at| self.table.names[at] == name).collect();
        match (&alike[..], &exact[..]) {
            (&[only], _) | (_, &[only]) => Ok(Some(only)),
            _ => {
                Err(self
                    .unclear(format!("several columns are called {}", quoted(name)), "rename one of them"))
            }
        }
    }

    /// The column that `option` gives by name or by number.
    pub fn asked(&self, name: &str, option: Setting) -> Result<usize> {
        let number = || name.trim().parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < self.all.len());
        self.named(name)?.or_else(number).ok_or_else(|| {
            self.unclear(
                format!("there is no column {}", quoted(name)),
                message!("give {} a name, or a number from 1", option),
            )
        })
    }

    pub fn all_asked(&self, names: &[String], option: Setting) -> Result<Vec<usize>> {
        names.iter().map(|name| self.asked(name, option)).collect()
    }

    /// The columns without a role that pass `test`.
    pub fn free(&self, roles: &Roles, test: impl Fn(&Column) -> bool) -> Vec<usize> {
        let used = roles.used();
        (0..self.all.len()).filter(|at| !used.contains(at) && test(&self.all[*at])).collect()
    }

    /// Those of the free columns that could be an input or a target.
    pub fn candidates(&self, roles: &Roles, test: impl Fn(&Column) -> bool) -> Vec<usize> {
        self.free(roles, |column| column.content != Content::Empty && !column.is_spare() && test(column))
    }

    /// The column that names the rows.
    pub fn id(&self, roles: &Roles) -> Option<usize> {
        let first = |test: &dyn Fn(&Column) -> bool| self.free(roles, test).first().copied();
        let beside_text = self.all.iter().any(|column| column.prose);
        first(&|column| column.name == "id")
            .or_else(|| {
                first(&|column| {
                    names::is_id(&column.name) && column.filled > 0 && column.distinct == column.filled
                })
            })
            .or_else(|| first(&|column| column.codes && beside_text && !self.table.has_header))
    }

    /// The column that orders the steps of a recording.
    pub fn time(&self, roles: &Roles) -> Option<usize> {
        let dates = self.free(roles, |column| column.content == Content::Dates);
        let named = self.free(roles, |column| names::is_time(&column.name));
        // A date beside a time of day orders the steps only in part, and the sort keeps the rest as it is.
        dates.first().or(named.first()).copied()
    }

    /// The column that tells apart the recordings of a long table.
    pub fn recording(&self, roles: &Roles) -> Option<usize> {
        let named = self
            .free(roles, |column| names::is_recording(&column.name) && column.filled > 0 && column.repeats());
        named.into_iter().rev().max_by_key(|&at| self.all[at].distinct)
    }

    /// The free columns that hold input of this kind.
    pub fn inputs(&self, roles: &Roles, kind: Kind) -> Result<Vec<usize>> {
        let holding = |content| {
            self.candidates(roles, |column| {
                column.content == content && !names::mentions_target(&column.name)
            })
        };
        let found = match kind {
            Kind::Text => return Ok(vec![self.text(roles)?]),
            Kind::Image => {
                self.free(roles, |column| column.content == Content::Pictures).into_iter().take(1).collect()
            }
            _ if !holding(Content::NumberLists).is_empty() => holding(Content::NumberLists),
            // A step that no sampled series reaches is still a step.
            Kind::Series if !roles.steps => self.in_step_order(self.free(roles, |column| {
                let is_step = column.content == Content::Numbers
                    || column.content == Content::Empty && numbered(&column.name).is_some();
                is_step && !column.is_spare()
            })),
            _ => holding(Content::Numbers),
        };
        match found.is_empty() {
            true => Err(self.unclear(
                format!("no column holds {kind} input"),
                message!("name the input with {}", Setting::Input),
            )),
            false => Ok(found),
        }
    }

    fn text(&self, roles: &Roles) -> Result<usize> {
        if let [only] = self.free(roles, |_| true)[..] {
            return Ok(only);
        }
        let mut words = self.candidates(roles, |column| column.content == Content::Words);
        words.sort_by_key(|&at| std::cmp::Reverse(self.all[at].variety));
        let named: Vec<usize> =
            words.iter().copied().filter(|&at| names::is_text(&self.all[at].name)).collect();
        let plainly_named = self.free(roles, |column| column.name == "text");
        let stands_out = |best: usize, next: usize| {
            let (best, next) = (&self.all[best], &self.all[next]);
            best.variety >= 3 * next.variety && (!next.prose || next.repeats())
                || best.prose && !next.prose
                || words.len() == 2 && roles.targets.is_empty()
        };
        match (&plainly_named[..], &named[..], &words[..]) {
            (&[only], ..) | (_, &[only], _) | (.., &[only]) => Ok(only),
            (.., &[best, next, ..]) if stands_out(best, next) => Ok(best),
            (.., []) => {
                Err(self.unclear("no column holds text", message!("name the input with {}", Setting::Input)))
            }
            _ => Err(self.unclear(
                "it is not clear which column holds the text",
                message!("name one or more with {}", Setting::Input),
            )),
        }
    }

    /// Columns such as `x0, x1, y0, y1` by channel and then by step, without those that are not numbered.
    fn in_step_order(&self, columns: Vec<usize>) -> Vec<usize> {
        let key = |&at: &usize| Some((numbered(&self.all[at].name)?, at));
        let mut steps: Vec<_> = columns.iter().filter_map(key).collect();
        let stems = steps.iter().map(|((stem, _), _)| stem).collect::<FxHashSet<_>>().len();
        if steps.len() * 2 <= columns.len()
            || stems * 2 > steps.len()
            || is_date(&self.table.names[steps[0].1])
        {
            return columns;
        }
        steps.sort_unstable();
        steps.into_iter().map(|(_, at)| at).collect()
    }

    /// How many channels the step columns of a wide series make.
    pub fn channels(&self, inputs: &[usize]) -> usize {
        let stem = |at: usize| {
            numbered(&self.all[at].name)
                .map(|(stem, _)| stem)
                .filter(|stem| stem.starts_with(char::is_alphabetic))
        };
        let channels: Vec<&[usize]> = inputs.chunk_by(|&a, &b| stem(a) == stem(b)).collect();
        let even = channels.iter().all(|steps| steps.len() > 1 && steps.len() == channels[0].len());
        if even { channels.len().max(1) } else { 1 }
    }

    /// The decimal mark of these columns.
    pub fn mark(&self, columns: &[usize]) -> Mark {
        Mark::of(
            self.table.sample.iter().flat_map(|row| columns.iter().map(|&at| row.cell(at))),
            self.table.delimiter,
        )
    }
}
