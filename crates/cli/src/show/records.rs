//! A stream of results: JSON Lines, CSV, or a table on a terminal.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use super::{Cells, Table};
use crate::Context;

/// Writes records to standard output.
pub struct Records<'a> {
    context: &'a Context,
    /// For a person, who gets columns that line up.
    table: Option<Table>,
    pending: Page,
}

/// Records that are ready to be written. Each thread can fill one.
pub enum Page {
    Json(Vec<u8>),
    Csv(Vec<u8>),
    Table(Vec<Vec<String>>),
}

impl Page {
    /// Adds a record, which is `value` in JSON and what `fill` gives otherwise.
    pub fn push(&mut self, value: &impl Serialize, fill: impl FnOnce(&mut Cells)) -> io::Result<()> {
        let mut cells = match self {
            Self::Json(out) => return write_json(out, value),
            Self::Csv(out) => Cells::Csv(out),
            Self::Table(rows) => Cells::Table(rows.push_mut(Vec::new())),
        };
        fill(&mut cells);
        cells.end();
        Ok(())
    }
}

impl<'a> Records<'a> {
    pub fn new(header: &[impl AsRef<str>], context: &'a Context) -> io::Result<Self> {
        let table = Self::go_to_a_terminal(context).then(|| Table::new(header));
        let mut records = Self { context, table, pending: Page::Json(Vec::new()) };
        records.pending = records.page();
        if let Page::Csv(_) = records.pending {
            records.push(&(), || header.iter().map(|name| name.as_ref().into()).collect())?;
        }
        Ok(records)
    }

    /// Whether the records become a table for a person, which has room for fewer columns.
    pub fn go_to_a_terminal(context: &Context) -> bool {
        !context.json && io::stdout().is_terminal()
    }

    /// An empty page, for [`Self::write`].
    pub fn page(&self) -> Page {
        match self.table {
            Some(_) => Page::Table(Vec::new()),
            None if self.context.json => Page::Json(Vec::new()),
            None => Page::Csv(Vec::new()),
        }
    }

    /// Keeps a record for [`Self::flush`], which is `value` in JSON and `texts` otherwise.
    pub fn push(&mut self, value: &impl Serialize, texts: impl FnOnce() -> Vec<String>) -> io::Result<()> {
        self.pending.push(value, |cells| texts().iter().for_each(|text| cells.text(text)))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.write([])
    }

    /// Writes the records that were kept, and then `pages`.
    pub fn write(&mut self, pages: impl IntoIterator<Item = Page>) -> io::Result<()> {
        let (empty, mut out) = (self.page(), io::stdout().lock());
        let mut write = |bytes: &[u8]| self.context.progress.beside(|| out.write_all(bytes));
        for page in [std::mem::replace(&mut self.pending, empty)].into_iter().chain(pages) {
            match (page, &mut self.table) {
                (Page::Json(bytes) | Page::Csv(bytes), _) => write(&bytes)?,
                (Page::Table(rows), Some(table)) => rows.into_iter().for_each(|row| table.row(row)),
                (Page::Table(_), None) => unreachable!("only a table has such pages"),
            }
        }
        self.table.as_mut().map_or(Ok(()), |table| write(table.take().as_bytes()))
    }
}

/// Writes `value` as one line.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
