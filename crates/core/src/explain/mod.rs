//! The evidence for an answer: which parts of the input drove it, and which stored examples.
//!
//! A part is weighed by taking it out and asking the whole model again, so the weights cover every branch
//! of the blend and its calibration. A [`Probe`] does the asking; each kind of input has its own way to
//! choose and remove parts.

mod content;
mod html;
mod neighbours;
mod numbers;
mod picture;
mod probe;
mod text;

use serde::Serialize;

pub use self::content::Content;
pub use self::neighbours::{Examples, Neighbour};
use self::probe::Probe;
pub use self::text::Passage;
use crate::predictor::Predictor;
use crate::progress::Progress;
use crate::{Input, Prediction, Result};

/// A prediction with its evidence. It serialises as a line of `hedgerow explain --json`, less the id.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    /// The prediction itself.
    #[serde(flatten)]
    pub prediction: Prediction,
    /// The class, label or rating that the weights are about. For a model of one class it is
    /// `familiarity`, and the weights are changes in the similarity to the nearest stored example.
    pub explained: String,
    /// Parts of the input that do not overlap, greatest weight first.
    pub regions: Vec<Region>,
    /// The nearest stored example, and those near it that weighed most.
    pub neighbours: Vec<Neighbour>,
}

/// A part of an input, and what it did.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Region {
    /// Where it is.
    #[serde(flatten)]
    pub place: Place,
    /// How far the explained score or rating falls without it. Negative if it rises. For a picture, this
    /// is averaged with how far the part alone raises that of a blank picture.
    pub weight: f32,
}

/// Where a [`Region`] is. Positions count from 0, and ends are exclusive.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Place {
    /// In a text.
    Phrase {
        /// Its first code point.
        start: usize,
        /// The code point after its last.
        end: usize,
        /// The phrase itself.
        text: String,
    },
    /// In a series, across all channels.
    Steps {
        /// Its first step.
        start: usize,
        /// The step after its last.
        end: usize,
    },
    /// In a picture.
    Cell {
        /// Left, top, right and bottom, in the pixels of the upright picture.
        #[serde(rename = "box")]
        edges: [u32; 4],
    },
    /// In a vector.
    Column {
        /// Its position.
        start: usize,
        /// The next position.
        end: usize,
        /// The column's name, or its number from 1 if it has none.
        column: String,
        /// The number in it.
        value: f32,
    },
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Phrase { text, .. } => f.write_str(text),
            Self::Steps { start, end } => write!(f, "steps {start}..{end}"),
            Self::Cell { edges: [left, top, right, bottom] } => {
                write!(f, "x {left}..{right} y {top}..{bottom}")
            }
            Self::Column { column, value, .. } => write!(f, "{column} = {value}"),
        }
    }
}

impl Predictor {
    /// Predicts one input and gives the evidence for the `chosen` output, or else for its answer. `columns`
    /// names the numbers of a vector.
    pub fn explain(
        &self,
        input: &Input,
        chosen: Option<usize>,
        columns: &[String],
        progress: &dyn Progress,
    ) -> Result<Explanation> {
        let (probe, prediction, nearest) = Probe::new(self, input, chosen, progress)?;
        let mut regions = match input {
            Input::Text(text) => text::regions(&probe, &text.text),
            Input::Image(image) => picture::regions(&probe, image),
            Input::Series(series) => numbers::stretches(&probe, series),
            Input::Vector(values) => numbers::columns(&probe, values, columns),
        }?;
        regions.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let neighbours = if input.is_blank() { Vec::new() } else { neighbours::weightiest(&probe, &nearest) };
        Ok(Explanation { prediction, explained: probe.subject().to_owned(), regions, neighbours })
    }
}

impl Explanation {
    /// The greatest size of any region's weight.
    fn greatest_weight(&self) -> f32 {
        self.regions.iter().fold(f32::MIN_POSITIVE, |greatest, region| greatest.max(region.weight.abs()))
    }

    /// The `count` regions whose weights are greatest in size, for or against, greatest weight first.
    pub fn strongest(&self, count: usize) -> Vec<&Region> {
        let mut regions: Vec<&Region> = self.regions.iter().collect();
        keep_strongest(&mut regions, count, |region| region.weight);
        regions
    }
}

/// Keeps the `count` items with the greatest weights of either sign, greatest first. Ties keep their order.
fn keep_strongest<T>(items: &mut Vec<T>, count: usize, weight: impl Fn(&T) -> f32) {
    items.sort_by(|a, b| weight(b).abs().total_cmp(&weight(a).abs()));
    items.truncate(count);
    items.sort_by(|a, b| (weight(b) + 0.0).total_cmp(&(weight(a) + 0.0)));
}
