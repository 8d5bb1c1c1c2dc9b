//! Recognises a file by its content, and presents it as a table.

mod delimited;

use std::path::{Path, PathBuf};

use super::header::Expected;
use super::options::{ReadOptions, Schema};
use super::source::Source;
use super::table::Table;
use crate::Result;

/// What the file is wanted for.
pub(super) struct Request<'a> {
    pub options: &'a ReadOptions,
    /// That of the model, if there is one yet.
    pub schema: Option<&'a Schema>,
    /// Whether targets are needed. If not, a pipe is followed as it flows.
    pub labelled: bool,
}

impl Request<'_> {
    fn expected(&self) -> Expected {
        Expected::new(self.options, self.schema)
    }
}

/// What messages call `path`.
pub(super) fn shown(path: &Path) -> PathBuf {
    if path == "-" { "standard input".into() } else { path.to_owned() }
}

pub(super) fn open(path: &Path, request: &Request) -> Result<Table> {
    let text = Source::open(path, !request.labelled)?.into_text();
    let (live, progress, guessed) = (text.live, text.progress.clone(), text.guessed);
    let mut table = delimited::read(text, path, request)?;
    table.notes.extend(guessed.map(|encoding| format!("The file is not UTF-8, and is read as {encoding}.")));
    Ok(Table { live, progress, path: path.to_owned(), ..table })
}
