//! CSV, TSV and their relatives, down to one text on each line.

use std::collections::VecDeque;
use std::path::Path;

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use super::Request;
use crate::Result;
use crate::read::cell::{is_missing, is_number};
use crate::read::header::{self, Expected, could_be_names, usual_width};
use crate::read::limits::{self, COLUMNS, ROW_BYTES};
use crate::read::source::{Line, Lines, TextSource};
use crate::read::table::{Row, SAMPLE_ROWS, Table};
use crate::{Error, Kind};

/// In order of preference: commas and bars also turn up inside cells, as decimal marks and between labels.
const DELIMITERS: [u8; 4] = *b"\t;,|";
/// Stands for a delimiter where there is only one column, since no line holds it.
const NO_DELIMITER: u8 = b'\r';

#[derive(Clone, Copy)]
struct Dialect {
    /// A space stands for any run of white space.
    delimiter: u8,
    quoting: bool,
    /// The number of columns; 0 while it is not known.
    width: usize,
}

pub(super) fn read(text: TextSource, path: &Path, request: &Request) -> Result<Table> {
    let expected = request.expected();
    let named_as_table =
        path.extension().is_some_and(|ending| ["csv", "tsv"].iter().any(|e| ending.eq_ignore_ascii_case(e)));
    let delimiter = choose_delimiter(&text, &expected, request, named_as_table);
    let mut dialect = Dialect { delimiter, quoting: true, width: 0 };
    let first = sample(&text, dialect);
    if let Some(row) = first.first().filter(|row| row.len() == 0 && row.fault.is_some()) {
        return Err(row.blame(row.fault.clone().unwrap_or_else(limits::row_too_long)));
    }
    dialect.width = usual_width(&first).0;
    if delimiter == NO_DELIMITER {
        dialect.quoting = named_as_table || first.first().is_some_and(|row| expected.names_in(row) > 0);
    }
    let grid = Table::new(Vec::new(), sample(&text, dialect), Records::new(text.into_lines(), dialect));
    Ok(header::settle(Table { delimiter: Some(delimiter), ..grid }, &expected))
}

fn sample(text: &TextSource, dialect: Dialect) -> Vec<Row> {
    Records::new(text.preview(), dialect).take(SAMPLE_ROWS).collect()
}

/// The delimiter under which there is a header with known names or, failing that, the most even table.
fn choose_delimiter(text: &TextSource, expected: &Expected, request: &Request, named_as_table: bool) -> u8 {
    let first = text.preview().find(|line| !line.is_blank()).map(|line| line.text).unwrap_or_default();
    if let Some(&[delimiter]) = first.trim_matches('"').strip_prefix("sep=").map(str::as_bytes) {
        return delimiter;
    }
    let tried = DELIMITERS.into_iter().rev().map(|delimiter| {
        let mut rows = sample(text, Dialect { delimiter, quoting: true, width: 0 });
        rows.retain(|row| !row.is_blank());
        let (width, even) = usual_width(&rows);
        let named = rows.iter().take(30).enumerate().any(|(at, row)| {
            row.len() > 1
                && (at == 0 || row.len() == width && even * 2 > rows.len())
                && expected.names_in(row) > 0
        });
        let split = rows.iter().filter(|row| row.len() > 1).count();
        let tenths = |count: usize| (count * 10 + rows.len() / 2) / rows.len().max(1);
        let score = (named, tenths(split), if width > 1 { tenths(even) } else { 0 });
        let looks_headed =
            rows.len() > 2 && could_be_names(&rows[0]) && !rows[0].cells().any(|cell| cell.starts_with(' '));
        (score, delimiter, even == rows.len() && (looks_headed || delimiter == b'\t'))
    });
    let ((named, split, even), delimiter, plainly_a_table) =
        tried.max_by_key(|&(score, ..)| score).unwrap_or_default();
    if named {
        return delimiter;
    }
    if expected.names_in(&Row::new(0, [first.trim_matches('"')])) > 0 && split < 9 {
        return NO_DELIMITER;
    }
    // Sentences hold commas too, so texts to predict are cut into columns only on good evidence.
    let kind = request.schema.map(|schema| schema.kind);
    if kind == Some(Kind::Text) && !request.labelled && request.options.input.is_empty() {
        let is_table = even >= 9 && (named_as_table || plainly_a_table);
        return if is_table { delimiter } else { NO_DELIMITER };
    }
    let is_spaced = first.split_whitespace().count() > 1
        && first.split_whitespace().all(|cell| is_number(cell) || is_missing(cell));
    match split {
        5.. => delimiter,
        _ if is_spaced => b' ',
        _ => NO_DELIMITER,
    }
}

/// Rows from lines. A quote that does not follow the rules of CSV is taken as part of the text, so that a
/// stray one cannot swallow the rows below it.
struct Records {
    lines: Lines,
    /// Lines that were read in search of a closing quote, and turned out to be rows of their own.
    returned: VecDeque<Line>,
    dialect: Dialect,
    parser: csv_core::Reader,
    unquoted: Vec<u8>,
    ends: Vec<usize>,
}

impl Records {
    fn new(lines: Lines, dialect: Dialect) -> Self {
        let parser =
            ReaderBuilder::new().delimiter(dialect.delimiter).terminator(Terminator::Any(b'\n')).build();
        Self {
            lines,
            returned: VecDeque::new(),
            dialect,
            parser,
            unquoted: Vec::new(),
            ends: vec![0; COLUMNS + 1],
        }
    }

    fn next_line(&mut self) -> Option<Line> {
        self.returned.pop_front().or_else(|| self.lines.next())
    }

    fn split(&self, line: Line) -> Row {
        let mut row = match self.dialect.delimiter {
            b' ' => Row::new(line.number, line.text.split_whitespace().take(COLUMNS + 1)),
            NO_DELIMITER => Row::split(line.number, line.text, NO_DELIMITER, 1),
            delimiter => Row::split(line.number, line.text, delimiter, COLUMNS + 1),
        };
        row.fault = line.fault;
        row
    }

    fn quoted(&mut self, mut first: Line) -> Row {
        let (first_length, mut further) = (first.text.len(), Vec::new());
        // Searching the same lines again for each stray quote among them would take quadratic time.
        let may_go_on = self.returned.is_empty();
        let (mut read, mut written, mut cells) = (0, 0, 0);
        self.parser.reset();
        let closed = loop {
            first.text.push('\n');
            let raw = first.text.as_bytes();
            if self.unquoted.len() <= raw.len() {
                self.unquoted.resize(raw.len() + 1, 0);
            }
            let (result, _, bytes, ends) =
                self.parser.read_record(&raw[read..], &mut self.unquoted[written..], &mut self.ends[cells..]);
            (read, written, cells) = (raw.len(), written + bytes, cells + ends);
            if result != ReadRecordResult::InputEmpty || !may_go_on || read > ROW_BYTES {
                break result == ReadRecordResult::Record;
            }
            let Some(line) = self.lines.next() else { break false };
            first.text.push_str(&line.text);
            further.push(line);
        };
        if closed
            && !self.are_rows(&first.text, &further)
            && let Some(mut row) = self.checked(&first, written, cells)
        {
            row.fault = first.fault.or_else(|| further.into_iter().find_map(|line| line.fault));
            return row;
        }
        self.returned.extend(further);
        first.text.truncate(first_length);
        let mut row = self.split(first);
        if row.len() != self.dialect.width && self.dialect.width > 0 && row.fault.is_none() {
            let fault = Error::data("a quote opens a cell and does not close it properly");
            row.fault =
                Some(fault.with_help("close the quote, and write a quote inside a quoted cell as \"\""));
        }
        row
    }

    /// Whether two stray quotes happen to enclose whole rows of a tab-separated file.
    fn are_rows(&self, raw: &str, further: &[Line]) -> bool {
        let Dialect { delimiter, width, .. } = self.dialect;
        let tabs = |line: &str| line.matches('\t').count();
        let is_row = |line: &str| tabs(line) > 0 && (width == 0 || tabs(line) + 1 == width);
        delimiter == b'\t' && !further.is_empty() && raw.lines().filter(|line| !line.is_empty()).all(is_row)
    }

    /// The parsed row, unless text follows a closing quote, which the parser lets pass.
    fn checked(&self, raw: &Line, written: usize, cells: usize) -> Option<Row> {
        let unquoted = str::from_utf8(&self.unquoted[..written]).ok()?;
        let mut row = Row::with_capacity(raw.number, written + cells, cells);
        let (mut rest, mut start) = (raw.text.as_bytes(), 0);
        for &end in &self.ends[..cells] {
            let cell = unquoted.get(start..end)?;
            let mut length = cell.len();
            if rest.first() == Some(&b'"') {
                length += 2 + memchr::memchr_iter(b'"', cell.as_bytes()).count();
                // Spaces after the closing quote are harmless.
                rest.get(..length)?.trim_ascii_end().ends_with(b"\"").then_some(())?;
            }
            (rest, start) = (rest.get(length + 1..)?, end);
            row.push(cell);
        }
        rest.is_empty().then_some(row)
    }
}

impl Iterator for Records {
    type Item = Row;

    fn next(&mut self) -> Option<Row> {
        let mut line = self.next_line()?;
        // With one column, a blank line is an empty text.
        while self.dialect.delimiter != NO_DELIMITER && line.is_blank() && !line.text.contains('\t') {
            line = self.next_line()?;
        }
        if line.text.is_empty()
            && let Some(fault) = line.fault
        {
            return Some(Row::failed(line.number, fault));
        }
        let has_quote = self.dialect.quoting && memchr::memchr(b'"', line.text.as_bytes()).is_some();
        let row = if has_quote { self.quoted(line) } else { self.split(line) };
        Some(if row.len() > COLUMNS { Row::failed(row.line, limits::too_many_columns()) } else { row })
    }
}
