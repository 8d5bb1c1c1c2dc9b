//! Cuts the lines of a delimited file into rows.

use std::collections::VecDeque;

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use crate::Error;
use crate::limits::{self, COLUMNS, ROW_BYTES};
use crate::lines::{Line, Lines};
use crate::source::utf8;
use crate::table::Row;

/// Stands for a delimiter where there is only one column, since no line holds it.
pub(super) const NO_DELIMITER: u8 = b'\r';

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    /// A space stands for any run of white space.
    pub delimiter: u8,
    pub quoting: bool,
    /// The number of columns; 0 while it is not known.
    pub width: usize,
}

/// Rows from lines. A quote that does not follow the rules of CSV is taken as part of the text, so that a
/// stray one cannot swallow the rows below it.
pub(super) struct Records {
    lines: Lines,
    /// Lines that were read in search of a closing quote, and turned out to be rows of their own.
    returned: VecDeque<Line>,
    dialect: Dialect,
    /// The most cells in a row so far.
    widest: usize,
    parser: csv_core::Reader,
    unquoted: Vec<u8>,
    ends: Vec<usize>,
}

impl Records {
    pub fn new(lines: Lines, dialect: Dialect) -> Self {
        let parser =
            ReaderBuilder::new().delimiter(dialect.delimiter).terminator(Terminator::Any(b'\n')).build();
        Self {
            lines,
            returned: VecDeque::new(),
            dialect,
            widest: 0,
            parser,
            unquoted: Vec::new(),
            ends: vec![0; COLUMNS + 1],
        }
    }

    #[inline]
    fn next_line(&mut self) -> Option<Line> {
        self.returned.pop_front().or_else(|| self.lines.next())
    }

    #[inline]
    fn split(&self, line: Line) -> Row {
        let mut row = match self.dialect.delimiter {
            b' ' => Row::new(line.number, line.text.split_whitespace().take(COLUMNS + 1)),
            NO_DELIMITER => Row::split(line.number, line.text, NO_DELIMITER, 1),
            delimiter => Row::split(line.number, line.text, delimiter, COLUMNS + 1),
        };
        row.fault = line.fault;
        row
    }

    #[inline(never)]
    fn quoted(&mut self, mut first: Line) -> Row {
        let (first_length, mut further) = (first.text.len(), Vec::new());
        // Searching the same lines again for each stray quote among them would take quadratic time.
        let may_go_on = self.returned.is_empty();
        let (mut read, mut written, mut cells) = (0, 0, 0);
        self.parser.reset();
        first.text.push('\n');
        let closed = loop {
            let raw = first.text.as_bytes();
            if self.unquoted.len() <= raw.len() {
                self.unquoted.resize(raw.len() + 1, 0);
            }
            let (result, _, bytes, ends) =
                self.parser.read_record(&raw[read..], &mut self.unquoted[written..], &mut self.ends[cells..]);
            (read, written, cells) = (raw.len(), written + bytes, cells + ends);
            if result != ReadRecordResult::InputEmpty
                || !may_go_on
                || !self.read_to_quote(&mut first.text, &mut further)
            {
                break result == ReadRecordResult::Record;
            }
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

    /// Adds lines to `raw` up to the next that holds a quote, and says whether there was one.
    fn read_to_quote(&mut self, raw: &mut String, further: &mut Vec<Line>) -> bool {
        while raw.len() <= ROW_BYTES
            && let Some(line) = self.lines.next()
        {
            raw.extend([&line.text, "\n"]);
            let found = has_quote(&line);
            further.push(line);
            if found {
                return true;
            }
        }
        false
    }

    /// Whether two stray quotes happen to enclose whole rows of a tab-separated file.
    fn are_rows(&self, raw: &str, further: &[Line]) -> bool {
        let Dialect { delimiter, width, .. } = self.dialect;
        let width = if width == 0 { self.widest } else { width };
        let tabs = |line: &str| line.matches('\t').count();
        let is_row = |line: &str| tabs(line) > 0 && (width == 0 || tabs(line) + 1 == width);
        delimiter == b'\t' && !further.is_empty() && raw.lines().filter(|line| !line.is_empty()).all(is_row)
    }

    /// The parsed row, unless text follows a closing quote, which the parser lets pass.
    fn checked(&self, raw: &Line, written: usize, cells: usize) -> Option<Row> {
        let unquoted = utf8(&self.unquoted[..written])?;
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

fn has_quote(line: &Line) -> bool {
    memchr::memchr(b'"', line.text.as_bytes()).is_some()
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
        let row = if self.dialect.quoting && has_quote(&line) { self.quoted(line) } else { self.split(line) };
        self.widest = self.widest.max(row.len());
        Some(if row.len() > COLUMNS { Row::failed(row.line, limits::too_many_columns()) } else { row })
    }
}
