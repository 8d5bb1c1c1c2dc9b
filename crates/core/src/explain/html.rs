//! Explanations and inputs as fragments of HTML. The templates escape all that they are given.

use std::fmt::Write;

use askama::Template;

use super::content::{Thumbnail, channels};
use super::probe::divide;
use super::text::abridge;
use super::{Content, Explanation, Passage, Place, Region};
use crate::{Answer, Input, Prediction, Stated};

const PICTURE_SIDE: u32 = 320;
const SHOWN_COLUMNS: usize = 10;
const SHOWN_CHANNELS: usize = 8;

#[derive(Template)]
#[template(path = "explanation.html")]
struct Fragment<'a> {
    explanation: &'a Explanation,
    figure: Figure<'a>,
}

enum Figure<'a> {
    Text(Vec<Passage<'a>>),
    Picture(Thumbnail),
    Series(Trace),
    Columns(Vec<&'a Region>),
    Missing(String),
}

#[derive(Template)]
#[template(path = "content.html")]
struct Preview<'a> {
    content: &'a Content,
}

impl Explanation {
    /// The answer and its evidence as HTML that needs no other file and no script, for a light or a dark
    /// page. `input` is what was explained.
    pub fn to_html(&self, input: &Input) -> String {
        let figure = match input {
            Input::Text(text) => Figure::Text(self.passages(&text.text)),
            Input::Image(image) => Thumbnail::of(image, PICTURE_SIDE)
                .map_or_else(|error| Figure::Missing(error.to_string()), Figure::Picture),
            Input::Series(series) => Figure::Series(Trace::new(&channels(series))),
            Input::Vector(_) => Figure::Columns(self.strongest(SHOWN_COLUMNS)),
        };
        Fragment { explanation: self, figure }.to_string()
    }
}

impl Content {
    /// A small view of it as HTML.
    pub fn to_html(&self) -> String {
        Preview { content: self }.to_string()
    }
}

impl Prediction {
    /// The answer in a few words, such as `refund (93%)` or `valence 3.40, arousal 2.90`.
    pub fn summary(&self) -> String {
        let scored =
            |label: &String| format!("{label} ({:.0}%)", 100.0 * self.values().get(label).unwrap_or(0.0));
        let labels = match &self.answer {
            Answer::Class { label, .. } => label.as_slice(),
            Answer::Labels { labels, .. } => labels,
            Answer::Ratings { ratings, .. } => return Stated::Ratings(ratings.clone()).to_string(),
        };
        if labels.is_empty() {
            "no label".into()
        } else {
            Vec::from_iter(labels.iter().map(scored)).join(", ")
        }
    }
}

impl Fragment<'_> {
    fn strength(&self, region: &Region) -> f32 {
        region.weight / self.explanation.greatest_weight()
    }

    /// Blue for, orange against: a pair that colour-blind readers can tell apart, on any background.
    fn colour(&self, strength: &f32, most_opaque: f32) -> String {
        let rgb = if *strength < 0.0 { "245,130,32" } else { "40,130,255" };
        format!("rgba({rgb},{:.2})", most_opaque * strength.abs())
    }
}

/// A series as an SVG path in a box `steps` wide, with a lane one unit high for each of the first channels.
struct Trace {
    steps: usize,
    lanes: usize,
    channels: usize,
    path: String,
}

impl Trace {
    fn new(channels: &[Vec<f32>]) -> Self {
        const BUCKETS: usize = 400;
        let mut path = String::new();
        for (lane, values) in channels.iter().take(SHOWN_CHANNELS).enumerate() {
            let (least, greatest) = extremes(values).unwrap_or_default();
            let height =
                |value: f32| if greatest > least { (value - least) / (greatest - least) } else { 0.5 };
            let mut pen = 'M';
            for bucket in divide(0..values.len(), BUCKETS) {
                // Both extremes are drawn, so that a spike in a long series stays visible.
                let Some((low, high)) = extremes(&values[bucket.clone()]) else {
                    pen = 'M';
                    continue;
                };
                let x = (bucket.start + bucket.end) as f32 / 2.0;
                for value in std::iter::once(low).chain((high > low).then_some(high)) {
                    let y = lane as f32 + 0.92 - 0.84 * height(value);
                    let _ = write!(path, "{}{x} {y:.3}", std::mem::replace(&mut pen, 'L'));
                }
            }
        }
        let steps = channels.first().map_or(0, Vec::len);
        Self { steps, lanes: channels.len().min(SHOWN_CHANNELS), channels: channels.len(), path }
    }
}

fn extremes(values: &[f32]) -> Option<(f32, f32)> {
    let finite = values.iter().copied().filter(|value| value.is_finite());
    finite.clone().reduce(f32::min).zip(finite.reduce(f32::max))
}

impl Thumbnail {
    /// The width in CSS pixels at which it is about 240 high, however small the picture is.
    fn shown_width(&self) -> u64 {
        (240 * u64::from(self.width) / u64::from(self.height)).clamp(24, PICTURE_SIDE.into())
    }
}
