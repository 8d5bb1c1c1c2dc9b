//! The one shape that every form of input is brought into.

use std::ops::Range;
use std::path::PathBuf;

use smallvec::SmallVec;

use super::names::quoted;
use super::source::Progress;
use crate::{Error, Input, Kind, Message};

/// How many rows are looked at before a stream starts.
pub(super) const SAMPLE_ROWS: usize = 200;

/// A row of cells, spelled as in the file.
#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    /// The cells, with one byte after each but perhaps the last.
    text: String,
    ends: SmallVec<[u32; 4]>,
    /// Where the row starts in its file, from 1; 0 where there are no lines.
    pub line: u64,
    /// The input, in forms that do not spell it in cells.
    pub input: Option<Box<Input>>,
    /// Why the row is unreadable.
    pub fault: Option<Error>,
}

impl Row {
    pub fn new(line: u64, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut row = Self { line, ..Self::default() };
        cells.into_iter().for_each(|cell| row.push(cell.as_ref()));
        row
    }

    pub fn with_capacity(line: u64, bytes: usize, cells: usize) -> Self {
        Self {
            text: String::with_capacity(bytes),
            ends: SmallVec::with_capacity(cells),
            line,
            ..Self::default()
        }
    }

    /// Cuts `text` at each `delimiter`, an ASCII character, into at most `most` cells.
    #[inline]
    pub fn split(line: u64, text: String, delimiter: u8, most: usize) -> Self {
        let mut ends = SmallVec::new();
        memchr::memchr_iter(delimiter, text.as_bytes()).take(most - 1).for_each(|end| ends.push(end as u32));
        ends.push(text.len() as u32);
        Self { text, ends, line, ..Self::default() }
    }

    /// A row of a form whose only cell is the label.
    pub fn labelled(line: u64, label: &str, input: Input) -> Self {
        Self { input: Some(Box::new(input)), ..Self::new(line, [label]) }
    }

    pub fn failed(line: u64, fault: Error) -> Self {
        Self { line, fault: Some(fault), ..Self::default() }
    }

    pub fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.ends.push(self.text.len() as u32);
        self.text.push('\n');
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    fn place(&self, column: usize) -> Range<usize> {
        let Some(&end) = self.ends.get(column) else { return 0..0 };
        column.checked_sub(1).map_or(0, |before| self.ends[before] as usize + 1)..end as usize
    }

    /// A cell; empty past the end of the row.
    #[inline]
    pub fn cell(&self, column: usize) -> &str {
        &self.text[self.place(column)]
    }

    /// A cell, which leaves the row empty. It keeps the row's memory unless much of that would be wasted.
    #[inline]
    pub fn take_cell(&mut self, column: usize) -> String {
        let place = self.place(column);
        self.ends.clear();
        let mut text = std::mem::take(&mut self.text);
        text.truncate(place.end);
        if place.start > 0 {
            text.drain(..place.start);
        }
        text.shrink_to(2 * text.len() + 64);
        text
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator + Clone {
        (0..self.len()).map(|column| self.cell(column))
    }

    /// How many cells hold something.
    pub fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.trim().is_empty()).count()
    }

    pub fn is_blank(&self) -> bool {
        self.input.is_none() && self.fault.is_none() && self.cells().all(|cell| cell.trim().is_empty())
    }

    /// `error`, placed at this row.
    pub fn blame(&self, error: Error) -> Error {
        if self.line == 0 || error.line().is_some() { error } else { error.at_line(self.line) }
    }
}

pub(super) type RowStream = Box<dyn Iterator<Item = Row> + Send>;

/// Rows under column names.
pub(super) struct Table {
    pub names: Vec<String>,
    /// Whether the names come from the file.
    pub has_header: bool,
    /// The kind of input, if the rows carry it ready-made. Their cells are then a label and perhaps an id.
    pub carries: Option<Kind>,
    /// A copy of the first rows.
    pub sample: Vec<Row>,
    /// All the rows.
    pub rows: RowStream,
    pub delimiter: Option<u8>,
    /// Whether the form itself says that each label is a class, as with folder names, whatever it looks like.
    pub labels_are_exact: bool,
    /// The file, beside which the pictures that it names are looked for.
    pub path: PathBuf,
    pub live: bool,
    pub progress: Progress,
    pub notes: Vec<Message>,
}

impl Table {
    pub fn new(
        names: Vec<String>,
        sample: Vec<Row>,
        rows: impl Iterator<Item = Row> + Send + 'static,
    ) -> Self {
        Self {
            names,
            has_header: true,
            carries: None,
            sample,
            rows: Box::new(rows),
            delimiter: None,
            labels_are_exact: false,
            path: PathBuf::new(),
            live: false,
            progress: Progress::default(),
            notes: Vec::new(),
        }
    }

    /// A table of rows that can be read ahead without waiting.
    pub fn sampled(names: Vec<String>, mut rows: impl Iterator<Item = Row> + Send + 'static) -> Self {
        let sample: Vec<Row> = rows.by_ref().take(SAMPLE_ROWS).collect();
        Self::new(names, sample.clone(), sample.into_iter().chain(rows))
    }

    /// A table in memory.
    pub fn of_cells(
        names: Vec<String>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
    ) -> Self {
        let rows: Vec<Row> = rows.into_iter().zip(1..).map(|(cells, line)| Row::new(line, cells)).collect();
        Self::sampled(names, rows.into_iter())
    }

    /// A table of [`Row::labelled`] rows.
    pub fn carrying(kind: Kind, rows: impl Iterator<Item = Row> + Send + 'static) -> Self {
        Self { carries: Some(kind), ..Self::new(vec!["label".into()], Vec::new(), rows) }
    }

    /// This table of carried inputs, with a second cell in each row that names it.
    pub fn with_ids(mut self) -> Self {
        self.names.push("id".into());
        self
    }

    /// This table, with progress counted in rows.
    pub fn of_length(self, total: u64) -> Self {
        let progress = Progress::of(Some(total));
        let counter = progress.clone();
        Self { rows: Box::new(self.rows.inspect(move |_| counter.advance(1))), progress, ..self }
    }
}

/// What a column without a name is called.
pub(super) fn unnamed(column: usize) -> String {
    format!("column {}", column + 1)
}

/// `column "price"`, or `column 3` for one without a name.
pub(super) fn describe(name: &str, column: usize) -> String {
    if name.is_empty() || name == unnamed(column) {
        unnamed(column)
    } else {
        format!("column {}", quoted(name))
    }
}
