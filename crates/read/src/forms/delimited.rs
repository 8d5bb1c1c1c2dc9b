//! CSV, TSV and their relatives, down to one text on each line.

use std::path::Path;

use super::Request;
use super::records::{Dialect, NO_DELIMITER, Records};
use crate::cell::{is_missing, is_number};
use crate::header::{self, Expected, could_be_names, usual_width};
use crate::source::TextSource;
use crate::table::{Row, SAMPLE_ROWS, Table};
use crate::{Kind, Result};

/// In order of preference: commas and bars also turn up inside cells, as decimal marks and between labels.
const DELIMITERS: [u8; 4] = *b"\t;,|";

pub(super) fn read(text: TextSource, path: &Path, request: &Request) -> Result<Table> {
    let expected = request.expected();
    let named_as_table =
        path.extension().is_some_and(|ending| ["csv", "tsv"].iter().any(|e| ending.eq_ignore_ascii_case(e)));
    let delimiter = choose_delimiter(&text, &expected, request, named_as_table);
    let mut dialect = Dialect { delimiter, quoting: true, width: 0 };
    let first = sample(&text, dialect, SAMPLE_ROWS);
    // A first row past a limit leaves no columns to go by.
    if let Some(row @ Row { fault: Some(fault), .. }) = first.first().filter(|row| row.len() == 0) {
        return Err(row.blame(fault.clone()));
    }
    dialect.width = usual_width(&first).0;
    if delimiter == NO_DELIMITER {
        dialect.quoting =
            named_as_table || first.first().is_some_and(|row| expected.heads_one_column(row.cell(0)));
    }
    // With many classes, it takes many rows to see the first row's label again, and so to know it for data.
    let more = if request.schema.is_none() { 10_000 / dialect.width.max(1) } else { 0 };
    let (live, top) = (text.live, sample(&text, dialect, more.max(SAMPLE_ROWS)));
    let grid = Table::new(Vec::new(), top, Records::new(text.into_lines(), dialect));
    Ok(header::settle(Table { delimiter: Some(delimiter), live, ..grid }, &expected))
}

fn sample(text: &TextSource, dialect: Dialect, rows: usize) -> Vec<Row> {
    Records::new(text.preview(), dialect).take(rows).collect()
}

/// The delimiter under which there is a header with known names or, failing that, the most even table.
fn choose_delimiter(text: &TextSource, expected: &Expected, request: &Request, named_as_table: bool) -> u8 {
    let first = text.preview().find(|line| !line.is_blank()).map(|line| line.text).unwrap_or_default();
    if let Some(&[delimiter]) = first.trim_matches('"').strip_prefix("sep=").map(str::as_bytes)
        && delimiter != b'"'
    {
        return delimiter;
    }
    let trials = DELIMITERS.into_iter().rev().map(|delimiter| Trial::new(text, delimiter, expected));
    let Some(best) = trials.max_by_key(|trial| (trial.named, trial.split, trial.even)) else {
        return NO_DELIMITER;
    };
    let texts_to_predict = request.schema.is_some_and(|schema| {
        schema.kind == Kind::Text && !request.labelled && request.options.input.is_empty()
    });
    let is_spaced = first.split_whitespace().nth(1).is_some()
        && first.split_whitespace().all(|cell| is_number(cell) || is_missing(cell));
    match texts_to_predict {
        _ if best.named => best.delimiter,
        _ if expected.heads_one_column(&first) && (best.split < 9 || !request.labelled) => NO_DELIMITER,
        true if best.is_more_than_sentences(expected, named_as_table) => best.delimiter,
        false if best.split >= 5 => best.delimiter,
        false if is_spaced => b' ',
        _ => NO_DELIMITER,
    }
}

/// The first rows under one delimiter.
struct Trial {
    delimiter: u8,
    rows: Vec<Row>,
    /// Whether there is a header with known names.
    named: bool,
    /// The tenths of the rows that have several cells.
    split: usize,
    /// The tenths that have the commonest number of cells, if that is several.
    even: usize,
}

impl Trial {
    fn new(text: &TextSource, delimiter: u8, expected: &Expected) -> Self {
        let mut rows = sample(text, Dialect { delimiter, quoting: true, width: 0 }, SAMPLE_ROWS);
        rows.retain(|row| !row.is_blank());
        let tenths = |count: usize| (count * 10 + rows.len() / 2) / rows.len().max(1);
        let (width, even) = usual_width(&rows);
        let named = rows.iter().take(header::TITLE_ROWS).enumerate().any(|(at, row)| {
            row.len() > 1
                && (at == 0 || row.len() == width && even * 2 > rows.len())
                && expected.names_in(row) > 0
        });
        let split = tenths(rows.iter().filter(|row| row.len() != 1).count());
        Self { delimiter, named, split, even: if width > 1 { tenths(even) } else { 0 }, rows }
    }

    /// Sentences hold commas too, so texts to predict are cut into columns only on good evidence.
    fn is_more_than_sentences(&self, expected: &Expected, named_as_table: bool) -> bool {
        let most = |test: &dyn Fn(&str) -> bool| {
            self.rows.iter().filter(|row| row.cells().any(test)).count() * 2 > self.rows.len()
        };
        let has_labels = most(&|cell| expected.is_class(cell));
        let is_punctuated = most(&|cell| cell.starts_with(' '));
        let looks_headed = self.rows.len() > 2 && could_be_names(&self.rows[0]);
        self.even >= 9
            && (self.delimiter == b'\t' || has_labels || !is_punctuated && (named_as_table || looks_headed))
    }
}
