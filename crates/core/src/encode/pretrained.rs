//! A backbone of either kind, opened up for fine-tuning.

use hedgerow_nn::Matrix;
use hedgerow_nn::transformer::Transformer;
use rayon::prelude::*;

use super::backbone::{ImageBackbone, TextBackbone};
use super::{Encoder, TextEncoder};
use crate::Input;

/// An encoder that has a transformer.
#[derive(Clone, Copy)]
pub enum Pretrained<'a> {
    Text(&'a TextBackbone),
    Image(&'a ImageBackbone),
}

impl Encoder {
    /// The transformer that this takes its tokens from, if any.
    pub fn pretrained(&self) -> Option<Pretrained<'_>> {
        match self {
            Self::Text(encoder) => match &**encoder {
                TextEncoder::Pretrained(backbone) => Some(Pretrained::Text(backbone)),
                _ => None,
            },
            Self::Image(backbone) => Some(Pretrained::Image(backbone)),
            Self::Pair(pair) => pair.larger.pretrained(),
            _ => None,
        }
    }
}

impl<'a> Pretrained<'a> {
    pub fn transformer(self) -> &'a Transformer {
        match self {
            Self::Text(backbone) => backbone.transformer(),
            Self::Image(backbone) => backbone.transformer(),
        }
    }

    /// About how many tokens `input` has.
    pub fn tokens(self, input: &Input) -> usize {
        match (self, input) {
            (Self::Text(backbone), Input::Text(text)) => backbone.tokens(&text.text),
            (Self::Image(backbone), _) => (backbone.image_size() / backbone.patch_size()).pow(2) + 1,
            _ => 1,
        }
    }

    /// The mean number of tokens of `inputs`, which are in random order.
    pub fn mean_tokens(self, inputs: &[&Input]) -> f64 {
        /// Enough for a mean that only sets a budget.
        const SAMPLE: usize = 512;
        let sample = &inputs[..inputs.len().min(SAMPLE)];
        sample.par_iter().map(|input| self.tokens(input)).sum::<usize>() as f64 / sample.len() as f64
    }

    /// What the transformer reads of `input`: up to `most` sequences, with a row per token. A picture that
    /// cannot be decoded is blank.
    pub fn embed(self, input: &Input, most: usize) -> Vec<Matrix> {
        match (self, input) {
            (Self::Text(backbone), Input::Text(text)) => backbone.embed_windows(&text.text, most),
            (Self::Image(backbone), Input::Image(image)) => vec![backbone.embed(image)],
            _ => panic!("an input of another kind than the encoder's"),
        }
    }
}
