//! What users bring, whatever file or interface it came through.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use hedgerow_nn::Matrix;
use serde::{Deserialize, Serialize};

/// The kind of input that a model takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// Texts of any length.
    Text,
    /// Pictures.
    Image,
    /// Time series with one or more channels.
    Series,
    /// Rows of numbers: features or embeddings.
    Vector,
}

/// What a model answers with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Task {
    /// One class per input.
    Class,
    /// Any number of labels per input.
    Multilabel,
    /// One or more numbers per input.
    Rating,
    /// One class per pixel.
    Mask,
}

/// One thing to classify or rate.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// A text.
    Text(Text),
    /// A picture.
    Image(Image),
    /// A time series.
    Series(Series),
    /// A row of numbers, with NaN where one is missing.
    Vector(Vec<f32>),
}

impl Input {
    /// The kind of this input.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Text(_) => Kind::Text,
            Self::Image(_) => Kind::Image,
            Self::Series(_) => Kind::Series,
            Self::Vector(_) => Kind::Vector,
        }
    }

    /// Whether this is an empty text, or a vector with every number missing.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Text(text) => text.text.trim().is_empty(),
            Self::Vector(values) => values.iter().all(|value| value.is_nan()),
            Self::Image(_) | Self::Series(_) => false,
        }
    }
}

impl From<String> for Input {
    fn from(text: String) -> Self {
        Self::Text(Text { text, parse: None })
    }
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// A text, perhaps with a parse tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Text {
    /// The text. Several input columns are joined as paragraphs.
    pub text: String,
    /// A given tree, in order of position. Without one, the built-in tree is used.
    pub parse: Option<Vec<Break>>,
}

/// A boundary in a tree over a text. Cutting the tree at depth D splits the text at every break whose
/// depth is at most D. The root is depth 1, so the boundaries between its children have depth 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Break {
    /// The byte offset at which the next region starts.
    pub at: u32,
    /// The least depth at which this is a boundary. A chain of single children costs no depth.
    pub depth: u8,
}

/// A picture, decoded only when it is needed.
#[derive(Clone, Debug, PartialEq)]
pub enum Image {
    /// An image file.
    File(PathBuf),
    /// The content of an image file.
    Bytes(Arc<[u8]>),
    /// Decoded pixels.
    Pixels(Arc<image::DynamicImage>),
}

/// A time series.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// A row per channel and a column per time step, with NaN in gaps.
    pub values: Matrix,
}

impl Series {
    /// The number of steps up to the last that holds a value. Any after it are padding.
    pub fn steps(&self) -> usize {
        let last =
            self.values.iter_rows().filter_map(|row| row.iter().rposition(|value| value.is_finite())).max();
        last.map_or(0, |last| last + 1)
    }
}

/// The right answer for an input.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Target {
    /// None was given.
    #[default]
    Unknown,
    /// A class, spelled as in the data.
    Class(String),
    /// A set of labels, perhaps empty.
    Labels(Vec<String>),
    /// A value for each of the data's ratings, NaN where it was left empty.
    Ratings(Vec<f32>),
    /// A picture in which each colour stands for a class.
    Mask(Image),
}

impl Target {
    /// The class, or the labels, or nothing for other targets.
    pub fn labels(&self) -> &[String] {
        match self {
            Self::Class(class) => std::slice::from_ref(class),
            Self::Labels(labels) => labels,
            Self::Unknown | Self::Ratings(_) | Self::Mask(_) => &[],
        }
    }

    /// Whether there is anything to learn from.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Unknown => false,
            Self::Ratings(values) => values.iter().any(|value| !value.is_nan()),
            Self::Class(_) | Self::Labels(_) | Self::Mask(_) => true,
        }
    }
}

/// What an example is called in results. Its identity inside a model is the hash of its content instead.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum Id {
    /// The row number, from 1.
    Row(u64),
    /// The id column, or the path relative to the folder given.
    Name(String),
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Row(row) => row.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

/// An input, with all else that the data says about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    /// What results call it.
    pub id: Id,
    /// What the model sees.
    pub input: Input,
    /// The right answer.
    pub target: Target,
    /// How much it counts in training; 1 by default.
    pub weight: f32,
    /// Examples of one group, such as a speaker or a recording, stay on one side of every split.
    pub group: Option<String>,
    /// When it happened, in any unit. Validation on examples with times runs forward in time.
    pub time: Option<f64>,
    /// For a window of a recording: the steps that it and its target were read from.
    pub steps: Option<std::ops::Range<u64>>,
}

impl Example {
    /// An example of weight 1, with no group or time.
    pub fn new(id: Id, input: impl Into<Input>, target: Target) -> Self {
        Self { id, input: input.into(), target, weight: 1.0, group: None, time: None, steps: None }
    }
}
