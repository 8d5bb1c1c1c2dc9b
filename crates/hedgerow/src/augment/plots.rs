//! The contact sheet and the plot of the spectra, as SVG.

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use hedgerow_core::encode::series;
use image::{DynamicImage, ImageFormat};

use super::{Generation, Spectra};
use crate::chart::{Axis, COLOURS, Chart, Layer};
use crate::{Image, Input, Target};

/// The pitch of the contact sheet's grid, and the part of it that an input fills, in pixels.
const CELL: usize = 64;
const SIDE: usize = CELL - 6;
/// Enough rows and columns to judge by, while the sheet stays about one screen wide.
const ROWS: usize = 40;
const REAL_COLUMNS: usize = 4;
const GENERATED_COLUMNS: usize = 12;
/// The room for the headings above the grid, and for the names on its left.
const HEADING: usize = 30;
const REAL_LEFT: usize = 150;
const GENERATED_LEFT: usize = REAL_LEFT + REAL_COLUMNS * CELL + CELL / 3;
/// More channels than this would be too flat to read in one cell.
const CHANNELS: usize = 3;

pub(super) fn png(picture: &DynamicImage) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    picture.write_to(&mut bytes, ImageFormat::Png).expect("8-bit pixels go into memory");
    bytes.into_inner()
}

fn base64_png(input: &Input) -> Option<String> {
    let Input::Image(Image::Pixels(picture)) = input else { return None };
    Some(BASE64_STANDARD.encode(png(picture)))
}

#[derive(Template)]
#[template(path = "contact_sheet.svg")]
struct ContactSheet<'a> {
    rows: Vec<Row<'a>>,
}

/// The inputs of one target.
#[derive(Default)]
struct Row<'a> {
    name: String,
    real: Vec<&'a Input>,
    generated: Vec<&'a Input>,
}

impl Row<'_> {
    /// The real and the generated inputs, each with their left edge and colour.
    fn sides(&self) -> [(&[&Input], usize, &str); 2] {
        [(&self.real, REAL_LEFT, COLOURS[0]), (&self.generated, GENERATED_LEFT, COLOURS[1])]
    }

    /// The first channels of a series, one above the other. Each has one scale along the whole row.
    fn polylines(&self, input: &Input) -> Vec<String> {
        let Input::Series(own) = input else { return Vec::new() };
        let all = series(&[&self.real[..], &self.generated].concat());
        let height = SIDE as f64 / own.values.rows().min(CHANNELS) as f64;
        let polyline = |(channel, values): (usize, &[f32])| {
            let of_all = all.iter().flat_map(|series| series.values.row(channel));
            let top = channel as f64 * height;
            let y = Axis::spanning(of_all.map(|&value| value.into()), top + height, top);
            let x = Axis::spanning([1.0, values.len() as f64], 0.0, SIDE as f64);
            line("", values).polyline(&x, &y)
        };
        own.values.iter_rows().take(CHANNELS).enumerate().map(polyline).collect()
    }
}

/// A line through `values` at x = 1, 2, 3 and so on.
fn line(name: &str, values: &[f32]) -> Layer {
    Layer::line(name, (1..).zip(values).map(|(place, &value)| (f64::from(place), value.into())))
}

fn name(target: &Target) -> String {
    /// As many characters as fit left of the grid.
    const LONGEST: usize = 20;
    let name = match target {
        Target::Ratings(values) => {
            Vec::from_iter(values.iter().map(|value| format!("{value:.2}"))).join(", ")
        }
        other => other.labels().join(", "),
    };
    let mut shown: String = name.escape_debug().take(LONGEST + 1).collect();
    if shown.chars().count() > LONGEST {
        shown.pop();
        shown.push('…');
    }
    shown
}

/// A row for each target: a few real inputs, then the first generated ones.
pub(super) fn contact_sheet(generation: &Generation) -> String {
    let mut rows: Vec<Row> = Vec::new();
    for (example, anchor) in generation.examples.iter().zip(&generation.anchors) {
        let name = name(&example.target);
        let place = rows.iter().position(|row| row.name == name).unwrap_or(rows.len());
        if place == rows.len() && place < ROWS {
            rows.push(Row { name, ..Row::default() });
        }
        let Some(row) = rows.get_mut(place) else { continue };
        if row.real.len() < REAL_COLUMNS && !row.real.contains(&anchor) {
            row.real.push(anchor);
        }
        if row.generated.len() < GENERATED_COLUMNS {
            row.generated.push(&example.input);
        }
    }
    ContactSheet { rows }.to_string()
}

pub(super) fn spectra(spectra: &Spectra) -> String {
    let chart = Chart {
        x: "frequency, in cycles across an example".into(),
        y: format!("mean log magnitude (gap {:.3})", spectra.gap),
        layers: vec![line("real", &spectra.real), line("generated", &spectra.generated)],
        x_is_whole: true,
        ..Chart::default()
    };
    chart.draw().to_string()
}
