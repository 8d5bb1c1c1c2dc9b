//! A stream of results: JSON Lines, CSV, or a table on a terminal.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use hedgerow::Id;
use serde::Serialize;

use super::{Table, printable};
use crate::Context;

/// Collects records, and writes them to standard output on [`Self::flush`].
pub struct Records<'a> {
    context: &'a Context,
    format: Format,
    pending: Vec<u8>,
}

enum Format {
    Json,
    Csv,
    Table(Table),
}

impl<'a> Records<'a> {
    pub fn new(header: &[impl AsRef<str>], context: &'a Context) -> io::Result<Self> {
        let mut pending = Vec::new();
        let format = if context.json {
            Format::Json
        } else if Self::go_to_a_terminal(context) {
            Format::Table(Table::new(header))
        } else {
            write_csv(&mut pending, header)?;
            Format::Csv
        };
        Ok(Self { context, format, pending })
    }

    /// Whether the records become a table for a person, which has room for fewer columns.
    pub fn go_to_a_terminal(context: &Context) -> bool {
        !context.json && io::stdout().is_terminal()
    }

    /// Adds a record, which is `value` in JSON and `cells` otherwise.
    pub fn push(&mut self, value: &impl Serialize, cells: impl FnOnce() -> Vec<String>) -> io::Result<()> {
        match &mut self.format {
            Format::Json => write_json(&mut self.pending, value)?,
            Format::Csv => write_csv(&mut self.pending, &cells())?,
            Format::Table(table) => table.row(cells()),
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if let Format::Table(table) = &mut self.format {
            self.pending = table.take().into_bytes();
        }
        self.context.progress.beside(|| io::stdout().lock().write_all(&self.pending))?;
        self.pending.clear();
        Ok(())
    }
}

/// A line of JSON output: an answer for one row, or why there is none.
#[derive(Serialize)]
pub struct Line<'a, T> {
    pub id: &'a Id,
    #[serde(flatten)]
    pub answer: Option<&'a T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl<'a, T> Line<'a, T> {
    pub fn new(id: &'a Id, outcome: Result<&'a T, &hedgerow::Error>) -> Self {
        Self { id, answer: outcome.ok(), error: outcome.err().map(ToString::to_string) }
    }
}

/// Writes `value` as one line.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

fn write_csv(out: &mut Vec<u8>, cells: &[impl AsRef<str>]) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(out);
    cells.iter().try_for_each(|cell| writer.write_field(inert(cell.as_ref()).as_bytes()))?;
    writer.write_record(None::<&[u8]>)?;
    writer.flush()
}

/// `cell` as a spreadsheet will show it without running it.
fn inert(cell: &str) -> Cow<'_, str> {
    let cell = printable(cell);
    let is_formula =
        cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.len() > 1 && cell.parse::<f64>().is_err();
    if is_formula { format!("'{cell}").into() } else { cell }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_and_escapes_stay_text_while_numbers_stay_numbers() {
        let mut out = Vec::new();
        write_csv(&mut out, &["=1+1", "@SUM(A1)", "-1", "-", "a,b", "\x1b[2J"]).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), "'=1+1,'@SUM(A1),-1,-,\"a,b\",\\u{1b}[2J\n");
    }
}
