//! What the commands print. Users' text always passes through [`printable`] or [`Records`].

mod cells;
mod evaluation;
mod progress;
mod provenance;
mod records;
mod summary;
mod table;

use std::borrow::Cow;
use std::io::{self, Write};

pub use cells::Cells;
pub use evaluation::{evaluation, headline};
pub use progress::Progress;
pub use provenance::facts;
pub use records::{Page, Records, write_json};
pub use summary::{count, dataset_summary};
pub use table::Table;

/// `text` with control characters spelled out, so that it cannot move the cursor or recolour a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Writes a line to standard error, which may be closed.
pub fn note(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Whether `error` says that nobody reads standard output any more.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes a command's one result: `value` under `--json`, else `text`.
pub fn result(
    json: bool,
    value: &impl serde::Serialize,
    text: impl FnOnce() -> String,
) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    Ok(if json { write_json(&mut out, value) } else { writeln!(out, "{}", text().trim_end()) }?)
}
