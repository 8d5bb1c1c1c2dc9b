//! The branches that are frozen after training, a folder for each algorithm.

pub mod idn;
pub mod lora;
pub mod network;
pub mod ngrams;
pub mod regional;
mod saved;
mod token_cache;
pub mod token_cnn;

use std::borrow::Borrow;

use hedgerow_nn::Matrix;
use rayon::prelude::*;

pub(crate) use self::saved::BranchContext;
use crate::Input;
use crate::branches::idn::Idn;
use crate::branches::lora::Lora;
use crate::branches::ngrams::{Linear, TokenNgrams};
use crate::branches::regional::Regional;
use crate::branches::token_cnn::TokenCnn;
use crate::encode::backbone::{TokenTable, Tokenised};
use crate::encode::{Encoder, Pretrained, TokenValues, Tokens, texts};

/// A model that turns an input, or its tokens, into logits.
#[derive(Clone)]
pub enum Branch {
    /// The regional network on the encoder's output.
    Regional(Regional),
    /// The regional network on the backbone's input table.
    Lexical(Regional),
    Idn(Box<Idn>),
    Ngrams(Linear),
    TokenNgrams(TokenNgrams),
    TokenCnn(TokenCnn),
    Lora(Lora),
}

impl Branch {
    pub fn name(&self) -> String {
        match self {
            Self::Regional(network) => format!("regional network, depth {}", network.depth()),
            Self::Lexical(network) => format!("regional network on words, depth {}", network.depth()),
            Self::Idn(_) => "iterative deep neighbourhood".into(),
            Self::Ngrams(_) => "n-grams".into(),
            Self::TokenNgrams(_) => "tokens, their letters and pairs".into(),
            Self::TokenCnn(_) => "convolution on tokens".into(),
            Self::Lora(tuned) => tuned.name(),
        }
    }

    /// The number of logits that it gives.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Regional(branch) | Self::Lexical(branch) => branch.network.head.outputs(),
            Self::Idn(branch) => branch.network.head.outputs(),
            Self::Ngrams(linear) => linear.outputs(),
            Self::TokenNgrams(branch) => branch.linear.outputs(),
            Self::TokenCnn(branch) => branch.network.head.outputs(),
            Self::Lora(branch) => branch.head.outputs(),
        }
    }

    pub fn needs_tokens(&self) -> bool {
        matches!(self, Self::Regional(_) | Self::Lexical(_) | Self::Idn(_))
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
            Self::TokenNgrams(grams) => on_table(encoder, inputs, |table, texts| grams.run(table, texts).0),
            Self::TokenCnn(windows) => on_table(encoder, inputs, |table, texts| windows.run(table, texts)),
            Self::Lora(tuned) => tuned.run(inputs),
        }
    }
}

/// What [`Branch::Lexical`] reads.
pub fn context_free(encoder: &Encoder, inputs: &[&Input], tokens: &[&Tokens]) -> Vec<Tokens> {
    let Some(Pretrained::Text(backbone)) = encoder.pretrained() else { return Vec::new() };
    let embed = |(text, tokens): (&&str, &&Tokens)| Tokens {
        values: TokenValues::Vectors(backbone.embed(&backbone.ids(text))),
        layout: tokens.layout.clone(),
    };
    plain_texts(inputs).par_iter().zip(tokens).map(embed).collect()
}

fn on_table(encoder: &Encoder, inputs: &[&Input], run: impl Fn(&TokenTable, &Tokenised) -> Matrix) -> Matrix {
    let table = encoder.table().expect("the branch was trained on a table");
    run(table, &table.tokenise(&plain_texts(inputs)))
}

pub fn plain_texts<'a>(inputs: &[&'a Input]) -> Vec<&'a str> {
    texts(inputs).into_iter().map(|text| text.text.as_str()).collect()
}
