//! The frame of a report, and the tables and cards that go in its panels.

use std::path::Path;

use askama::Template;
use hedgerow::{Content, Explanation, Id, Input};

/// A heading, some large figures, and panels.
#[derive(Template)]
#[template(path = "page.html")]
pub struct Page {
    title: String,
    summary: String,
    tiles: Vec<(String, String)>,
    panels: Vec<Panel>,
}

struct Panel {
    title: String,
    note: String,
    is_wide: bool,
    html: String,
}

impl Page {
    /// A page about `file`. Reports get passed on, so its folders are left out.
    pub(super) fn new(what: &str, file: &Path, summary: String) -> Self {
        let name = if file == Path::new("-") { "standard input".as_ref() } else { file_name(file) };
        Self { title: format!("{what} {}", name.display()), summary, tiles: Vec::new(), panels: Vec::new() }
    }

    pub(super) fn tile(&mut self, name: impl Into<String>, value: impl ToString) {
        self.tiles.push((name.into(), value.to_string()));
    }

    /// Adds a panel that can share its row with another.
    pub(super) fn half(&mut self, title: &str, note: &str, body: impl Template) {
        self.panels.push(Panel {
            title: title.into(),
            note: note.into(),
            is_wide: false,
            html: body.to_string(),
        });
    }

    /// Adds a panel that takes a whole row.
    pub(super) fn wide(&mut self, title: &str, note: &str, body: impl Template) {
        self.panels.push(Panel {
            title: title.into(),
            note: note.into(),
            is_wide: true,
            html: body.to_string(),
        });
    }
}

pub(super) fn file_name(file: &Path) -> &Path {
    file.file_name().map_or(file, Path::new)
}

#[derive(Template)]
#[template(path = "table.html")]
pub(super) struct Table {
    header: Vec<&'static str>,
    rows: Vec<Vec<Cell>>,
}

pub(super) enum Cell {
    Text(String),
    Number(String),
    /// A number from 0 to 1, with a bar.
    Share(f32),
    Content(Content),
}

impl Table {
    pub fn new<const N: usize>(header: [&'static str; N], rows: impl IntoIterator<Item = [Cell; N]>) -> Self {
        Self { header: header.into(), rows: rows.into_iter().map(Vec::from).collect() }
    }

    fn is_numeric(&self, column: &usize) -> bool {
        self.rows.first().is_some_and(|row| matches!(row[*column], Cell::Number(_)))
    }
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn count(count: impl ToString) -> Self {
        Self::Number(count.to_string())
    }

    pub fn figure(value: f32) -> Self {
        Self::Number(format!("{value:.3}"))
    }

    pub fn input(input: &Input) -> Self {
        Content::of(input).map_or_else(Self::text, Self::Content)
    }
}

/// Inputs, each with its evidence.
#[derive(Template)]
#[template(path = "cards.html")]
pub(super) struct Cards<'a> {
    pub cards: &'a [Card],
}

pub(super) struct Card {
    id: String,
    remark: String,
    html: String,
}

impl Card {
    pub fn explained(id: &Id, remark: String, explanation: &Explanation, input: &Input) -> Self {
        Self { html: explanation.to_html(input), ..Self::plain(id, remark) }
    }

    pub fn plain(id: &Id, remark: String) -> Self {
        Self {
            id: if let Id::Row(row) = id { format!("row {row}") } else { id.to_string() },
            remark,
            html: String::new(),
        }
    }
}

pub(super) fn percent(share: f32) -> String {
    format!("{:.1}%", 100.0 * share)
}
