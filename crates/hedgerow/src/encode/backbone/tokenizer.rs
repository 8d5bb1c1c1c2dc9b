//! A model's own tokeniser, in a form that a model file can hold.

use std::ops::Range;
use std::path::Path;

use hedgerow_nn::Matrix;
use serde::{Deserialize, Serialize, Serializer};
use tokenizers::pipeline::Normalize;
use tokenizers::{DecodeOptions, EncodeOptions, Token};

use super::spans::Folded;
use super::unusable;
use crate::Result;

/// It serialises as the bytes of its JSON definition.
#[derive(Deserialize)]
#[serde(try_from = "Matrix<u8>")]
pub(super) struct Tokenizer {
    definition: Matrix<u8>,
    pipeline: tokenizers::Tokenizer,
}

impl TryFrom<Matrix<u8>> for Tokenizer {
    type Error = tokenizers::Error;

    fn try_from(definition: Matrix<u8>) -> tokenizers::Result<Self> {
        let pipeline = tokenizers::from_json(str::from_utf8(definition.values())?)?;
        Ok(Self { definition, pipeline })
    }
}

impl Serialize for Tokenizer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.definition.serialize(serializer)
    }
}

impl Tokenizer {
    pub fn open(path: &Path) -> Result<Self> {
        let json = tokenizers::canonicalize_file(path).map_err(|cause| unusable(cause).in_file(path))?;
        Matrix::new(1, json.len(), json.into_bytes())
            .try_into()
            .map_err(|cause| unusable(cause).in_file(path))
    }

    /// The number of tokens that the model itself can produce.
    pub fn vocabulary(&self) -> usize {
        self.pipeline.get_vocab_size(false)
    }

    /// The special tokens that go before and after every sequence.
    pub fn frame(&self) -> [Vec<u32>; 2] {
        let template = self.pipeline.get_post_processor().single();
        [&template.prefix, &template.suffix]
            .map(|tokens| tokens.iter().map(|(token, _)| token.id()).collect())
    }

    /// The tokens of the whole text. One that spells out `[SEP]` is not given that special token.
    pub fn ids(&self, text: &str) -> Vec<u32> {
        let options = EncodeOptions::no_specials()
            .with_encode_special_tokens(true)
            .without_truncation()
            .without_padding();
        let mut tokens = Vec::new();
        // Only a vocabulary with no token for the unknown can fail. The text then counts as empty.
        if self.pipeline.encode_into(text, &options, &mut tokens).is_err() {
            tokens.clear();
        }
        tokens.into_iter().map(Token::id).collect()
    }

    /// The bytes of `text` that each of its tokens came from.
    pub fn spans(&self, text: &str, ids: &[u32]) -> Vec<Range<u32>> {
        let normalise = |grapheme: &str| {
            self.pipeline.get_normalizers().iter().fold(grapheme.to_owned(), |text, normalizer| {
                normalizer.normalize(&text).map(Into::into).unwrap_or_default()
            })
        };
        let options = DecodeOptions::keep_specials();
        let spellings = ids.iter().map(|&id| self.pipeline.decode(&[id], &options).unwrap_or_default());
        Folded::new(text, normalise).locate(spellings)
    }
}
