//! The contact sheet and the plot of the spectra, as SVG.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{DynamicImage, ImageFormat};

use super::{Generation, Spectra};
use crate::{Image, Input, Target};

const REAL: &str = "#1b6ca8";
const GENERATED: &str = "#c4550a";
/// The side of a cell of the contact sheet, and the room for the names on its left.
const CELL: usize = 64;
const MARGIN: usize = 150;
/// The most rows, and the most real and generated inputs in each.
const ROWS: usize = 40;
const COLUMNS: (usize, usize) = (4, 12);

pub(super) fn png(picture: &DynamicImage) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    picture.write_to(&mut bytes, ImageFormat::Png).expect("8-bit pixels go into memory");
    bytes.into_inner()
}

fn document(width: usize, height: usize, body: &str) -> String {
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         font-family=\"sans-serif\" font-size=\"13\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
    )
}

fn text((x, y): (usize, usize), anchor: &str, colour: &str, words: &str) -> String {
    let Ok(words) = askama::filters::escape(words, askama::filters::Html);
    format!("<text x=\"{x}\" y=\"{y}\" text-anchor=\"{anchor}\" fill=\"{colour}\">{words}</text>\n")
}

/// The least and the greatest of `values`, kept apart.
fn range<'a>(values: impl Iterator<Item = &'a f32>) -> (f32, f32) {
    let (low, high) =
        values.fold((f32::MAX, f32::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    (low, high.max(low.next_up()))
}

/// A line through `values` that fills a box of `[x, y, width, height]`.
fn line(values: &[f32], (low, high): (f32, f32), frame: [usize; 4], colour: &str) -> String {
    let [x, y, width, height] = frame.map(|side| side as f32);
    let point = |(at, value): (usize, &f32)| {
        let along = at as f32 / (values.len() - 1).max(1) as f32;
        format!("{:.1},{:.1} ", x + width * along, y + height * ((high - value) / (high - low)))
    };
    let points: String = values.iter().enumerate().map(point).collect();
    format!("<polyline points=\"{points}\" fill=\"none\" stroke=\"{colour}\"/>\n")
}

fn name(target: &Target) -> String {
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
    let mut rows: Vec<(String, [Vec<&Input>; 2])> = Vec::new();
    for (example, anchor) in generation.examples.iter().zip(&generation.anchors) {
        let name = name(&example.target);
        let place = rows.iter().position(|row| row.0 == name).unwrap_or(rows.len());
        if place == rows.len() && place < ROWS {
            rows.push((name, Default::default()));
        }
        let Some((_, [real, generated])) = rows.get_mut(place) else { continue };
        if real.len() < COLUMNS.0 && !real.contains(&anchor) {
            real.push(anchor);
        }
        if generated.len() < COLUMNS.1 {
            generated.push(&example.input);
        }
    }
    let starts = [MARGIN, MARGIN + COLUMNS.0 * CELL + CELL / 3];
    let mut body = text((starts[0], 20), "start", REAL, "Real")
        + &text((starts[1], 20), "start", GENERATED, "Generated");
    for (row, (name, sides)) in rows.iter().enumerate() {
        let top = 30 + row * CELL;
        body += &text((MARGIN - 8, top + CELL / 2 + 2), "end", "black", name);
        let series = hedgerow_core::encode::series(&sides.concat());
        for ((inputs, start), colour) in sides.iter().zip(starts).zip([REAL, GENERATED]) {
            for (input, left) in inputs.iter().zip((start..).step_by(CELL)) {
                let side = CELL - 6;
                if let Input::Image(Image::Pixels(picture)) = input {
                    let data = BASE64_STANDARD.encode(png(picture));
                    body += &format!(
                        "<image x=\"{left}\" y=\"{top}\" width=\"{side}\" height=\"{side}\" href=\"data:image/png;base64,{data}\"/>\n"
                    );
                } else if let Input::Series(own) = input {
                    // The first few channels lie one above the other, each on one scale along the row.
                    let shown = own.values.rows().min(3);
                    for (channel, values) in own.values.iter_rows().take(shown).enumerate() {
                        let range = range(series.iter().flat_map(|series| series.values.row(channel)));
                        body += &line(
                            values,
                            range,
                            [left, top + channel * side / shown, side, side / shown],
                            colour,
                        );
                    }
                }
            }
        }
    }
    document(starts[1] + COLUMNS.1 * CELL, 34 + rows.len() * CELL, &body)
}

pub(super) fn spectra(spectra: &Spectra) -> String {
    let frame @ [left, top, width, height] = [60, 40, 520, 280];
    let (low, high) = range(spectra.real.iter().chain(&spectra.generated));
    let (right, bottom) = (left + width, top + height);
    let body = [
        text((left, 22), "start", "black", &format!("Mean log magnitude (gap {:.3})", spectra.gap)),
        text((right, top + 14), "end", REAL, "Real"),
        text((right, top + 32), "end", GENERATED, "Generated"),
        format!("<path d=\"M{left} {top}V{bottom}H{right}\" fill=\"none\" stroke=\"#888\"/>\n"),
        text((left - 6, top + 5), "end", "black", &format!("{high:.1}")),
        text((left - 6, bottom + 5), "end", "black", &format!("{low:.1}")),
        text((left, bottom + 20), "middle", "black", "1"),
        text((right, bottom + 20), "middle", "black", &spectra.real.len().to_string()),
        text((left + width / 2, bottom + 20), "middle", "black", "Frequency, in cycles across an example"),
        line(&spectra.real, (low, high), frame, REAL),
        line(&spectra.generated, (low, high), frame, GENERATED),
    ];
    document(right + 24, bottom + 34, &body.concat())
}
