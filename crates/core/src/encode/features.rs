//! What an encoder gives for one input.

use std::ops::Range;

use half::bf16;
use hedgerow_nn::Matrix;

use crate::Break;

/// One encoded input.
#[derive(Clone, Debug, Default)]
pub struct Features {
    /// A description of the whole input, of one length for all inputs.
    pub pooled: Vec<f32>,
    /// A description of each part, if the caller asked for it.
    pub tokens: Option<Tokens>,
}

/// The parts of one input: words, patches, pixels or time steps. An empty text has none.
#[derive(Clone, Debug)]
pub struct Tokens {
    /// What each token is.
    pub values: TokenValues,
    /// Where each token is.
    pub layout: Layout,
}

/// What the tokens of an input are.
#[derive(Clone, Debug)]
pub enum TokenValues {
    /// A row per token.
    Vectors(Matrix<bf16>),
    /// A hash per token, for networks that learn their own token vectors.
    Hashes(Vec<u32>),
}

impl TokenValues {
    /// The number of tokens.
    pub fn count(&self) -> usize {
        match self {
            Self::Vectors(vectors) => vectors.rows(),
            Self::Hashes(hashes) => hashes.len(),
        }
    }
}

/// Where the tokens of an input lie in their source.
#[derive(Clone, Debug)]
pub enum Layout {
    /// In a text.
    Text {
        /// The bytes that each token came from, in order.
        spans: Vec<Range<u32>>,
        /// The tree over the text.
        breaks: Vec<Break>,
    },
    /// Evenly along a series.
    Steps,
    /// Evenly over a picture, row after row.
    Grid {
        /// Tokens from top to bottom.
        rows: usize,
        /// Tokens from left to right.
        columns: usize,
    },
}
