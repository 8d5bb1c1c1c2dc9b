//! Finds the header of a grid of cells, under any title, or finds that it has none.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cell::{is_missing, is_number};
use super::columns::is_picture;
use super::dates::is_date;
use super::names::{self, counted, fold, quoted};
use super::options::ReadOptions;
use super::table::{Row, Table, unnamed};
use crate::{Schema, message};

/// How far down a header may lie.
pub(super) const TITLE_ROWS: usize = 30;

/// What the options and the model lead us to expect.
pub(super) struct Expected<'a> {
    names: FxHashSet<String>,
    classes: &'a [String],
}

impl<'a> Expected<'a> {
    pub fn new(options: &ReadOptions, schema: Option<&'a Schema>) -> Self {
        let asked = options
            .input
            .iter()
            .chain(&options.target)
            .chain(&options.id)
            .chain(&options.group)
            .chain(&options.time);
        let trained = schema.into_iter().flat_map(|schema| schema.inputs.iter().chain(&schema.targets));
        let names = asked.chain(trained).filter(|name| !is_number(name)).map(|name| fold(name));
        Self {
            names: names.filter(|name| !name.is_empty()).collect(),
            classes: schema.map_or(&[], |schema| &schema.layout.classes),
        }
    }

    pub fn is_class(&self, cell: &str) -> bool {
        self.classes.iter().any(|class| class == cell)
    }

    /// Whether `line`, at the top of a file with one column, is the column's name.
    pub fn heads_one_column(&self, line: &str) -> bool {
        let name = if line.len() < 1000 { fold(line.trim_matches('"')) } else { return false };
        self.names.contains(&name)
            || names::is_text(&name) && !name.contains(' ')
            || matches!(&*name, "path" | "image")
    }

    /// How many cells of `row` are expected or familiar names, unless the row cannot be a header.
    pub fn names_in(&self, row: &Row) -> usize {
        let short = || row.cells().filter(|cell| cell.len() < 1000).map(fold);
        if !could_be_names(row) {
            return short().filter(|name| self.names.contains(name)).count();
        }
        short().filter(|name| self.names.contains(name) || names::is_familiar(name)).count()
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
    let (start, has_header) = find(&grid.sample, expected);
    let skipped = start + usize::from(has_header);
    let top: Vec<Row> = grid.sample.drain(..skipped).collect();
    grid.rows.by_ref().take(skipped).for_each(drop);
    let mut title = top[..start].iter().filter(|row| !row.is_blank() && !row.cell(0).starts_with("sep="));
    if let Some(first) = title.next() {
        let lines = counted(title.count() + 1, "line");
        grid.notes.push(message!("Skipped {lines} above the table, from {}.", quoted(first.cell(0))));
    }
    grid.has_header = has_header;
    if !has_header {
        grid.names =
            (0..usual_width(grid.sample.iter().filter(|row| !row.is_blank())).0).map(unnamed).collect();
        if grid.names.len() > 1 && grid.sample.first().is_some_and(|row| !is_numeric(row)) {
            grid.notes.push(
                "The first row looks like the others, so it is read as data and not as a header.".into(),
            );
        }
        return grid;
    }
    if grid.live && grid.sample.is_empty() {
        // Nothing can be answered before the first row, and it shows what the columns hold.
        grid.sample.extend(grid.rows.next());
        grid.rows = Box::new(grid.sample.clone().into_iter().chain(grid.rows));
    }
    grid.names = top[start].cells().map(|name| name.trim().to_owned()).collect();
    // R writes no name at all over its row names.
    let numbered =
        |(row, number): (&Row, u32)| row.len() == grid.names.len() + 1 && row.cell(0).parse() == Ok(number);
    if grid.sample.len() > 1 && grid.sample.iter().zip(1..).all(numbered) {
        grid.names.insert(0, String::new());
    }
    grid
}

/// The row at which the table starts, and whether that is a header.
fn find(rows: &[Row], expected: &Expected) -> (usize, bool) {
    let top = || rows.iter().enumerate().take(TITLE_ROWS).filter(|(_, row)| row.fault.is_none());
    let Some((filled, only)) = top().find(|(_, row)| !row.is_blank()) else { return (0, false) };
    let width = rows.iter().map(Row::filled).max().unwrap_or(0);
    if width <= 1 && usual_width(rows).0 <= 1 {
        let over_numbers = || !is_value(only.cell(0)) && holds_values(&rows[filled + 1..], 0);
        return if expected.heads_one_column(only.cell(0)) || over_numbers() {
            (filled, true)
        } else {
            (0, false)
        };
    }
    let is_title = |row: &Row| {
        let is_narrow = row.filled() < 2 || row.filled() * 2 <= width && row.len() != width;
        is_narrow && !is_number(row.cell(0)) || row.cell(0).starts_with("# ")
    };
    let first = top().find(|(_, row)| !is_title(row)).map_or(filled, |(at, _)| at);
    // Lines such as `Exported:,2024-05-01` are as wide as a small table, so only names can show it to start lower.
    let named = top().find(|&(at, row)| {
        let enough = if at <= first { 1 } else { 2 };
        let is_wide = row.len() > 1 && (row.filled() > 1 || at == first || row.cell(0).is_empty());
        is_wide && expected.names_in(row) >= enough && !recurs(row, &rows[at + 1..])
    });
    match named {
        Some((at, _)) => (at, true),
        None if is_header(&rows[first], &rows[first + 1..], expected) => (first, true),
        // Above texts without a header, a title cannot be told from a text without a label.
        None if is_numeric(&rows[first]) => (first, false),
        None => (0, false),
    }
}

fn is_numeric(row: &Row) -> bool {
    row.filled() > 1 && row.cells().all(|cell| is_number(cell) || is_missing(cell))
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

fn is_header(first: &Row, rest: &[Row], expected: &Expected) -> bool {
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
    let over_words = |at| {
        is_number(first.cell(at))
            && rest.first().is_some_and(|row| !is_missing(row.cell(at)))
            && !holds_values(rest, at)
    };
    let needed = if over_words(0) || over_words(1) { 2 } else { 4 };
    if start.is_some_and(counts_up) && numbers.count() >= needed {
        return true;
    }
    could_be_names(first)
        && !first.cells().any(|cell| is_value(cell) || is_picture(cell) || expected.is_class(cell))
        && !recurs(first, rest)
}
