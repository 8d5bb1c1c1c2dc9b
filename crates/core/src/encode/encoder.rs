//! One interface over the encoders for every kind of input.

use std::ops::Range;

use half::bf16;
use hedgerow_nn::Matrix;

use super::backbone::{ImageBackbone, TokenTable};
use super::picture::Pixels;
use super::text::TextEncoder;
use super::{Features, Layout, Pair, Pretrained, SeriesEncoder, TokenValues, Tokens};
use crate::progress::{Progress, to_the_end};
use crate::{Error, Image, Input, Kind, Result, Series, Text};

/// The encoder of one model.
pub enum Encoder {
    Text(Box<TextEncoder>),
    Image(Box<ImageBackbone>),
    Pixels(Pixels),
    Series(SeriesEncoder),
    Vector { width: usize },
    Pair(Pair),
}

impl Encoder {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Text(_) => Kind::Text,
            Self::Image(_) | Self::Pixels(_) => Kind::Image,
            Self::Series(_) => Kind::Series,
            Self::Vector { .. } => Kind::Vector,
            Self::Pair(pair) => pair.larger.kind(),
        }
    }

    /// What to call it in a summary.
    pub fn name(&self) -> String {
        match self {
            Self::Text(encoder) => encoder.name().into(),
            Self::Image(backbone) => backbone.name().into(),
            Self::Pixels(_) => "pixels".into(),
            Self::Series(_) => "random convolutions".into(),
            Self::Vector { .. } => "the numbers themselves".into(),
            Self::Pair(pair) => pair.name(),
        }
    }

    /// The number of pooled features.
    pub fn pooled_width(&self) -> usize {
        match self {
            Self::Text(encoder) => encoder.pooled_width(),
            Self::Image(backbone) => 2 * backbone.width(),
            Self::Pixels(pixels) => pixels.size().0 * pixels.size().1 * pixels.channels(),
            Self::Series(encoder) => encoder.width(),
            Self::Vector { width } => *width,
            Self::Pair(pair) => pair.smaller.pooled_width() + pair.larger.pooled_width(),
        }
    }

    /// The length of a token's vector, or `None` if tokens are hashes.
    pub fn token_width(&self) -> Option<usize> {
        match self {
            Self::Text(encoder) => encoder.token_width(),
            Self::Image(backbone) => Some(backbone.width()),
            Self::Pixels(pixels) => Some(pixels.channels()),
            Self::Series(encoder) => Some(encoder.channels()),
            Self::Vector { width } => Some(*width),
            Self::Pair(pair) => pair.larger.token_width(),
        }
    }

    /// How much each pooled feature counts in a distance, for an encoder that has a backbone.
    pub fn emphasis(&self) -> Option<Vec<f32>> {
        if let Self::Pair(pair) = self {
            return pair.emphasis();
        }
        if let Some(table) = self.table() {
            return table.emphasis();
        }
        Some(match self.pretrained()? {
            Pretrained::Image(backbone) => vec![1.0; 2 * backbone.width()],
            Pretrained::Text(backbone) => {
                // The last layer knows the meaning and the others the wording, and each gets half of a distance.
                let mut emphasis = vec![1.0; backbone.layers() * backbone.width()];
                emphasis.extend(std::iter::repeat_n((backbone.layers() as f32).sqrt(), backbone.width()));
                emphasis
            }
        })
    }

    /// The table that this takes its tokens from, under the fast preset.
    pub fn table(&self) -> Option<&TokenTable> {
        match self {
            Self::Text(encoder) if let TextEncoder::Table(table) = &**encoder => Some(table),
            _ => None,
        }
    }

    pub fn table_mut(&mut self) -> Option<&mut TokenTable> {
        match self {
            Self::Text(encoder) => {
                if let TextEncoder::Table(table) = &mut **encoder {
                    Some(table)
                } else {
                    None
                }
            }
            _ => None,
        }
    }

    /// Fails unless every input is of the kind that this encodes.
    pub fn check(kind: Kind, inputs: &[&Input]) -> Result<()> {
        match inputs.iter().find(|input| input.kind() != kind) {
            Some(other) => Err(Error::data(format!("the model takes {kind} input, not {}", other.kind()))),
            None => Ok(()),
        }
    }

    /// Roughly how much work it is to encode `input`, in bytes of text.
    pub fn cost(&self, input: &Input) -> usize {
        match (self, input) {
            (_, Input::Text(text)) => 64 + text.text.len(),
            (Self::Image(_) | Self::Pair(_), _) => 4096,
            (_, Input::Series(series)) => 128 + series.values.values().len() / 8,
            (_, Input::Vector(values)) => 16 + values.len() / 16,
            (_, Input::Image(_)) => 256,
        }
    }

    /// Divides `inputs` into runs that each take a fraction of a second and little memory.
    pub fn batches(&self, inputs: &[&Input]) -> Vec<Range<usize>> {
        const BATCH_COST: usize = 1 << 17;
        let (mut batches, mut start, mut spent) = (Vec::new(), 0, 0);
        for (end, input) in (1..).zip(inputs) {
            spent += self.cost(input);
            if spent >= BATCH_COST || end == inputs.len() {
                batches.push(start..end);
                (start, spent) = (end, 0);
            }
        }
        batches
    }

    /// Encodes inputs that have passed [`Self::check`], on all threads.
    pub fn encode(&self, inputs: &[&Input], keep_tokens: bool) -> Vec<Result<Features>> {
        to_the_end(|progress| self.try_encode(inputs, keep_tokens, progress))
    }

    /// Like [`Self::encode`], but `progress` can stop it within a text, which may be longer than any batch.
    pub fn try_encode(
        &self,
        inputs: &[&Input],
        keep_tokens: bool,
        progress: &dyn Progress,
    ) -> Result<Vec<Result<Features>>> {
        Ok(match self {
            Self::Text(encoder) => {
                encoder.encode(&texts(inputs), keep_tokens, progress)?.into_iter().map(Ok).collect()
            }
            Self::Image(backbone) => backbone.encode(&images(inputs), keep_tokens),
            Self::Pixels(pixels) => pixels.encode(&images(inputs), keep_tokens),
            Self::Series(encoder) => encoder.encode(&series(inputs), keep_tokens),
            Self::Pair(pair) => pair.encode(inputs, keep_tokens, progress)?,
            Self::Vector { width } => {
                vectors(inputs).into_iter().map(|values| pass_through(values, *width, keep_tokens)).collect()
            }
        })
    }
}

fn pass_through(values: &[f32], width: usize, keep_tokens: bool) -> Result<Features> {
    if values.len() != width {
        return Err(Error::data(format!(
            "the input has {} numbers, but the model takes {width}",
            values.len()
        )));
    }
    let token =
        || TokenValues::Vectors(Matrix::new(1, width, values.iter().map(|&v| bf16::from_f32(v)).collect()));
    let tokens = keep_tokens.then(|| Tokens { values: token(), layout: Layout::Steps });
    Ok(Features { pooled: values.to_vec(), tokens })
}

macro_rules! contents {
    ($($name:ident: $variant:ident($content:ty)),*) => {$(
        pub fn $name<'a>(inputs: &[&'a Input]) -> Vec<&'a $content> {
            inputs.iter().filter_map(|input| if let Input::$variant(content) = input { Some(content) } else { None }).collect()
        }
    )*};
}
contents!(texts: Text(Text), images: Image(Image), series: Series(Series), vectors: Vector(Vec<f32>));
