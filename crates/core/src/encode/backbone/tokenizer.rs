//! A model's own tokeniser, in a form that a model file can hold.

use std::ops::Range;

use hedgerow_nn::Matrix;
use tokenizers::pipeline::Normalize;
use tokenizers::{DecodeOptions, EncodeOptions, Token};

use super::spans::Folded;
use super::unigram::Unigram;

pub struct Tokenizer {
    /// The library's JSON.
    pub(super) definition: Matrix<u8>,
    /// The real vocabulary, where the definition has only a stand-in.
    pub(super) unigram: Option<Unigram>,
    pipeline: tokenizers::Tokenizer,
}

impl Tokenizer {
    /// The tokeniser that the tokenizers library's canonical JSON describes.
    pub fn new(canonical_json: &str) -> tokenizers::Result<Self> {
        let mut definition = serde_json::from_str(canonical_json)?;
        let unigram = Unigram::extract(&mut definition);
        let definition = serde_json::to_vec(&definition)?;
        Self::from_parts(Matrix::new(1, definition.len(), definition), unigram)
    }

    pub(super) fn from_parts(definition: Matrix<u8>, unigram: Option<Unigram>) -> tokenizers::Result<Self> {
        let pipeline = tokenizers::from_json(str::from_utf8(definition.values())?)?;
        Ok(Self { definition, unigram, pipeline })
    }

    /// The number of tokens that the model itself can produce.
    pub fn vocabulary(&self) -> usize {
        self.unigram.as_ref().map_or(self.pipeline.get_vocab_size(false), Unigram::len)
    }

    /// The special tokens that go before and after every sequence.
    pub fn frame(&self) -> [Vec<u32>; 2] {
        let template = self.pipeline.get_post_processor().single();
        [&template.prefix, &template.suffix]
            .map(|tokens| tokens.iter().map(|(token, _)| token.id()).collect())
    }

    /// The tokens of the whole text. One that spells out `[SEP]` is not given that special token.
    pub fn ids(&self, text: &str) -> Vec<u32> {
        let mut ids = Vec::new();
        self.push_ids(text, &mut ids);
        ids
    }

    /// Appends the [`Self::ids`] of a text.
    pub fn push_ids(&self, text: &str, out: &mut Vec<u32>) {
        let options = EncodeOptions::no_specials()
            .with_encode_special_tokens(true)
            .without_truncation()
            .without_padding();
        let mut tokens = Vec::new();
        // Only a vocabulary with no token for the unknown can fail. The text then counts as empty.
        if self.pipeline.encode_into(text, &options, &mut tokens).is_err() {
            tokens.clear();
        }
        let ids = tokens.into_iter().map(Token::id);
        match &self.unigram {
            Some(unigram) => out.extend(unigram.split(ids)),
            None => out.extend(ids),
        }
    }

    /// The bytes of `text` that each of its tokens came from.
    pub fn spans(&self, text: &str, ids: &[u32]) -> Vec<Range<u32>> {
        let normalise = |grapheme: &str| {
            self.pipeline.get_normalizers().iter().fold(grapheme.to_owned(), |text, normalizer| {
                normalizer.normalize(&text).map(Into::into).unwrap_or_default()
            })
        };
        Folded::new(text, normalise).locate(ids.iter().map(|&id| self.spelling(id)))
    }

    /// A token as the vocabulary writes it.
    pub fn spelling(&self, id: u32) -> String {
        match &self.unigram {
            Some(unigram) => String::from_utf8_lossy(unigram.piece(id)).into_owned(),
            None => self.pipeline.decode(&[id], &DecodeOptions::keep_specials()).unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #[test]
        fn our_unigram_search_gives_the_tokens_of_the_library(
            pieces in prop::collection::btree_map("▁?[ab好]{1,3}|▁|0x", 1..6, 1..25),
            text in "([abA好☃ ]|<0x61>){0,16}",
        ) {
            // Whole scores make ties common.
            let scored = pieces.iter().map(|(piece, &cost)| (&**piece, -f64::from(cost)));
            let vocabulary: Vec<_> = [("<unk>", 0.0)].into_iter().chain(scored).collect();
            let definition = json!({
                "version": "1.0",
                "added_tokens": [],
                "normalizer": {"type": "Lowercase"},
                "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
                    {"type": "WhitespaceSplit"},
                    {"type": "Metaspace", "replacement": "▁", "add_prefix_space": true},
                ]},
                "model": {"type": "Unigram", "unk_id": 0, "vocab": vocabulary},
            });
            let json = tokenizers::canonicalize_str(&definition.to_string()).unwrap();
            let ours = Tokenizer::new(&json).unwrap();
            prop_assert!(ours.unigram.is_some());
            let library = tokenizers::from_json(&json).unwrap().encode(&*text, &EncodeOptions::default()).wait();
            prop_assert_eq!(ours.ids(&text), library.unwrap()[0].ids().to_vec());
        }
    }
}
