//! Finds the header of a grid of cells, under any title, or finds that it has none.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cell::{is_missing, is_number};
use super::dates::is_date;
use super::names::{self, counted, fold, quoted};
use super::options::{ReadOptions, Schema};
use super::table::{Row, Table, unnamed};

/// How far down a header may lie.
const TITLE_ROWS: usize = 30;

/// The column names that the options and the model lead us to expect.
pub(super) struct Expected(FxHashSet<String>);

impl Expected {
    pub fn new(options: &ReadOptions, schema: Option<&Schema>) -> Self {
        let asked = options
            .input
            .iter()
            .chain(&options.target)
            .chain(&options.id)
            .chain(&options.group)
            .chain(&options.time);
        let trained = schema.into_iter().flat_map(|schema| schema.inputs.iter().chain(&schema.targets));
        Self(
            asked
                .chain(trained)
                .filter(|name| !is_number(name))
                .map(|name| fold(name))
                .filter(|name| !name.is_empty())
                .collect(),
        )
    }

    /// How many cells of `row` are expected or familiar names, unless the row cannot be a header.
    pub fn names_in(&self, row: &Row) -> usize {
        let short = || row.cells().filter(|cell| cell.len() < 1000).map(fold);
        if !could_be_names(row) {
            return short().filter(|name| self.0.contains(name)).count();
        }
        short().filter(|name| self.0.contains(name) || names::is_familiar(name)).count()
    }
}

pub(super) fn could_be_names(row: &Row) -> bool {
    row.cells().all(|cell| {
        cell.chars().count() <= 50 && cell.split_whitespace().count() <= 5 && !cell.ends_with(['!', '?'])
    })
}

/// The commonest number of cells in a row, and how many rows have it.
pub(super) fn usual_width<'a>(rows: impl IntoIterator<Item = &'a Row>) -> (usize, usize) {
    let mut counts = FxHashMap::default();
    rows.into_iter().for_each(|row| *counts.entry(row.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(width, count)| (count, width)).unwrap_or((1, 0))
}

/// Makes a table of `grid`, whose rows still include any title and header.
pub(super) fn settle(mut grid: Table, expected: &Expected) -> Table {
    let Some(at) = find(&grid.sample, expected) else {
        grid.names =
            (0..usual_width(grid.sample.iter().filter(|row| !row.is_blank())).0).map(unnamed).collect();
        grid.has_header = false;
        if grid.names.len() > 1 {
            grid.notes.push(
                "The first row looks like the others, so it is read as data and not as a header.".into(),
            );
        }
        return grid;
    };
    let top: Vec<Row> = grid.sample.drain(..=at).collect();
    let mut title = top[..at].iter().filter(|row| !row.is_blank() && !row.cell(0).starts_with("sep="));
    if let Some(first) = title.next() {
        let lines = counted(title.count() + 1, "line");
        grid.notes.push(format!("Skipped {lines} above the header, from {}.", quoted(first.cell(0))));
    }
    grid.names = top[at].cells().map(|name| name.trim().to_owned()).collect();
    // R writes no name at all over its row names.
    let numbered =
        |(row, number): (&Row, u32)| row.len() == grid.names.len() + 1 && row.cell(0).parse() == Ok(number);
    if grid.sample.len() > 1 && grid.sample.iter().zip(1..).all(numbered) {
        grid.names.insert(0, String::new());
    }
    Table { rows: Box::new(grid.rows.skip(at + 1)), ..grid }
}

/// Which of `rows` is the header.
fn find(rows: &[Row], expected: &Expected) -> Option<usize> {
    let width = rows.iter().map(Row::filled).max()?;
    if width <= 1 && usual_width(rows).0 <= 1 {
        let first = rows.iter().position(|row| !row.is_blank())?;
        let over_numbers = || !is_value(rows[first].cell(0)) && holds_values(&rows[first + 1..], 0);
        return (expected.names_in(&rows[first]) > 0 || over_numbers()).then_some(first);
    }
    let top = || rows.iter().enumerate().take(TITLE_ROWS).filter(|(_, row)| row.fault.is_none());
    let is_title = |row: &Row| {
        row.filled() < 2 || row.filled() * 2 <= width && row.len() != width || row.cell(0).starts_with("# ")
    };
    let first = top().find(|(_, row)| !is_title(row)).or_else(|| top().find(|(_, row)| !row.is_blank()))?.0;
    // Lines such as `Exported:,2024-05-01` are as wide as a small table, so only names can show it to start lower.
    let named = top().find(|&(at, row)| {
        let enough = if at <= first { 1 } else { 2 };
        row.len() > 1
            && (row.filled() > 1 || at == first)
            && expected.names_in(row) >= enough
            && !recurs(row, &rows[at + 1..])
    });
    named.map(|(at, _)| at).or_else(|| is_header(&rows[first], &rows[first + 1..]).then_some(first))
}

fn is_value(cell: &str) -> bool {
    is_number(cell) || is_date(cell) || cell.starts_with('[')
}

/// Whether nearly all of a column is numbers, dates or lists.
fn holds_values(rows: &[Row], column: usize) -> bool {
    let cells = rows.iter().map(|row| row.cell(column)).filter(|cell| !is_missing(cell)).take(20);
    let (count, values) =
        cells.fold((0, 0), |(count, values), cell| (count + 1, values + usize::from(is_value(cell))));
    count > 0 && values * 10 >= count * 8
}

/// Whether a cell of `first` comes again in its column, as labels do, other than in a repeated header.
fn recurs(first: &Row, rest: &[Row]) -> bool {
    let mut others = rest.iter().filter(|row| !row.cells().eq(first.cells()));
    others.any(|row| {
        row.cells().zip(first.cells()).any(|(a, b)| a == b && !a.trim().is_empty() && !is_number(a))
    })
}

fn is_header(first: &Row, rest: &[Row]) -> bool {
    let named_values =
        |(column, cell): (usize, &str)| !is_missing(cell) && !is_value(cell) && holds_values(rest, column);
    if first.cells().enumerate().any(named_values) && !recurs(first, rest) {
        return true;
    }
    // pandas calls columns 0, 1, 2, and a wide series may have dates for names.
    let mut numbers = first.cells().filter(|cell| is_number(cell)).peekable();
    let start = numbers.peek().and_then(|cell| cell.parse::<u32>().ok()).filter(|&start| start <= 1);
    let counts_up =
        |start: u32| numbers.clone().zip(start..).all(|(cell, number)| cell.parse() == Ok(number));
    let needed = if holds_values(rest, 0) && holds_values(rest, 1) { 4 } else { 2 };
    if start.is_some_and(counts_up) && numbers.count() >= needed {
        return true;
    }
    could_be_names(first)
        && !first.cells().any(|cell| is_value(cell) || super::columns::is_picture(cell))
        && !recurs(first, rest)
}
