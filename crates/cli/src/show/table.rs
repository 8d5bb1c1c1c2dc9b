//! Aligned columns.

use console::{Alignment, measure_text_width, pad_str, style};

use super::printable;

/// A table whose columns of numbers are aligned right.
pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    widths: Vec<usize>,
    header_is_out: bool,
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let header: Vec<String> = header.into_iter().map(|name| printable(name.as_ref()).into()).collect();
        let widths = header.iter().map(|name| measure_text_width(name)).collect();
        Self { header, rows: Vec::new(), widths, header_is_out: false }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        /// One long cell, such as an error, must not push all the other rows apart.
        const WIDEST: usize = 60;
        let cells: Vec<String> = cells.into_iter().map(|cell| printable(cell.as_ref()).into()).collect();
        for (width, cell) in self.widths.iter_mut().zip(&cells) {
            *width = measure_text_width(cell).min(WIDEST).max(*width);
        }
        self.rows.push(cells);
    }

    /// The lines added since the last call, under the header if that is yet to be shown.
    pub fn take(&mut self) -> String {
        let is_number = |cell: &String| {
            cell.trim_end_matches('%').parse::<f64>().is_ok() || cell.is_empty() || cell == "-"
        };
        let numeric: Vec<bool> = (0..self.widths.len())
            .map(|at| self.rows.iter().filter_map(|row| row.get(at)).all(is_number))
            .collect();
        let line = |cells: &[String]| {
            let padded = cells.iter().zip(&self.widths).zip(&numeric).map(|((cell, &width), &numeric)| {
                pad_str(cell, width, if numeric { Alignment::Right } else { Alignment::Left }, None)
            });
            padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        let mut text = String::new();
        if !self.rows.is_empty() && !std::mem::replace(&mut self.header_is_out, true) {
            text = format!("{}\n", style(line(&self.header)).bold());
        }
        text.extend(self.rows.drain(..).map(|row| line(&row) + "\n"));
        text
    }
}
