//! The branches that are frozen after training.

use std::borrow::Borrow;

use hedgerow_nn::Matrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Input;
use crate::encode::{Encoder, Tokens, texts};
use crate::idn::Idn;
use crate::linear::Linear;
use crate::regional::Regional;

/// A model that turns an input, or its tokens, into logits.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Branch {
    /// The regional network on the encoder's output.
    Regional(Regional),
    /// The regional network on the backbone's input table.
    Lexical(Regional),
    Idn(Idn),
    Ngrams(Linear),
}

impl Branch {
    pub fn name(&self) -> String {
        match self {
            Self::Regional(network) => format!("regional network, depth {}", network.depth()),
            Self::Lexical(network) => format!("regional network on words, depth {}", network.depth()),
            Self::Idn(_) => "iterative deep neighbourhood".into(),
            Self::Ngrams(_) => "n-grams".into(),
        }
    }

    pub fn needs_tokens(&self) -> bool {
        !matches!(self, Self::Ngrams(_))
    }

    /// Logits, or standardised ratings. `tokens` may be empty unless [`Self::needs_tokens`].
    pub fn run(&self, encoder: &Encoder, inputs: &[&Input], tokens: &[impl Borrow<Tokens>]) -> Matrix {
        let tokens: Vec<&Tokens> = tokens.iter().map(Borrow::borrow).collect();
        match self {
            Self::Regional(network) => network.run(&tokens).logits,
            Self::Lexical(network) => {
                network.run(&Vec::from_iter(&context_free(encoder, inputs, &tokens))).logits
            }
            Self::Idn(network) => network.run(&tokens).logits,
            Self::Ngrams(linear) => linear.run(&plain_texts(inputs)),
        }
    }
}

/// What [`Branch::Lexical`] reads.
pub(super) fn context_free(encoder: &Encoder, inputs: &[&Input], tokens: &[&Tokens]) -> Vec<Tokens> {
    let Encoder::Text(encoder) = encoder else { return Vec::new() };
    texts(inputs).par_iter().zip(tokens).map(|(text, tokens)| encoder.context_free(text, tokens)).collect()
}

pub(super) fn plain_texts<'a>(inputs: &[&'a Input]) -> Vec<&'a str> {
    texts(inputs).into_iter().map(|text| text.text.as_str()).collect()
}
