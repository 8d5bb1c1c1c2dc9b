//! The encoders for text: a pretrained transformer, its input table, word vectors, or nothing but hashes.

use std::ops::Range;

use half::bf16;
use hedgerow_nn::Matrix;
use rayon::prelude::*;

use super::backbone::{TextBackbone, TokenTable};
use super::excerpts::excerpts;
use super::ngrams::{Vocabulary, words};
use super::word_table::WordTable;
use super::{Features, Layout, TokenValues, Tokens};
use crate::encode::regions;
use crate::progress::Progress;
use crate::{Result, Text};

/// The width of the random projection of n-grams that stands in for a backbone's pooled features.
const SKETCH_WIDTH: usize = 2048;

pub enum TextEncoder {
    Pretrained(Box<TextBackbone>),
    Table(Box<TokenTable>),
    WordVectors(WordTable),
    Hashes(Vocabulary),
}

impl TextEncoder {
    pub fn name(&self) -> &str {
        match self {
            Self::Pretrained(backbone) => backbone.name(),
            Self::Table(table) => table.name(),
            Self::WordVectors(_) => "word vectors",
            Self::Hashes(_) => "hashed words",
        }
    }

    pub fn pooled_width(&self) -> usize {
        match self {
            Self::Pretrained(backbone) => (backbone.layers() + 1) * backbone.width(),
            Self::Table(table) => table.pooled_width(),
            Self::WordVectors(table) => 2 * table.width(),
            Self::Hashes(_) => SKETCH_WIDTH,
        }
    }

    pub fn token_width(&self) -> Option<usize> {
        match self {
            Self::Pretrained(backbone) => Some(backbone.width()),
            Self::Table(table) => Some(table.width()),
            Self::WordVectors(table) => Some(table.width()),
            Self::Hashes(_) => None,
        }
    }

    pub fn encode(
        &self,
        texts: &[&Text],
        keep_tokens: bool,
        progress: &dyn Progress,
    ) -> Result<Vec<Features>> {
        let features = |text: &Text, pooled, values, spans| Features {
            pooled,
            tokens: keep_tokens
                .then(|| Tokens { values, layout: Layout::Text { spans, breaks: regions::breaks(text) } }),
        };
        Ok(match self {
            Self::Pretrained(backbone) => {
                let encoded = backbone.try_encode(
                    &texts.iter().map(|text| text.text.as_str()).collect::<Vec<_>>(),
                    keep_tokens,
                    progress,
                )?;
                (texts.par_iter().zip(encoded))
                    .map(|(text, it)| features(text, it.pooled, TokenValues::Vectors(it.vectors), it.spans))
                    .collect()
            }
            Self::Table(table) => (texts.par_iter())
                .map(|text| {
                    let tokenised = table.tokenise(&[&text.text]);
                    let ids = tokenised.text(0);
                    let (vectors, spans) = (
                        table.embed(&excerpts(ids.to_vec())),
                        if keep_tokens { excerpts(table.spans(&text.text, ids)) } else { Vec::new() },
                    );
                    features(text, table.pool(&vectors), TokenValues::Vectors(vectors), spans)
                })
                .collect(),
            Self::WordVectors(table) => (texts.par_iter())
                .map(|text| {
                    let (hashes, spans) = hashed_words(&text.text);
                    let vectors = table.look_up(&hashes);
                    features(text, mean_and_greatest(&vectors), TokenValues::Vectors(vectors), spans)
                })
                .collect(),
            Self::Hashes(vocabulary) => (texts.par_iter())
                .map(|text| {
                    let (hashes, spans) = hashed_words(&text.text);
                    features(
                        text,
                        vocabulary.sketch(&text.text, SKETCH_WIDTH),
                        TokenValues::Hashes(hashes),
                        spans,
                    )
                })
                .collect(),
        })
    }
}

fn hashed_words(text: &str) -> (Vec<u32>, Vec<Range<u32>>) {
    let all = words(text).map(|word| (word.hash(), word.span.start as u32..word.span.end as u32));
    excerpts(all.collect()).into_iter().unzip()
}

fn mean_and_greatest(vectors: &Matrix<bf16>) -> Vec<f32> {
    let mut pooled = vec![0.0; 2 * vectors.columns()];
    let (means, greatest) = pooled.split_at_mut(vectors.columns());
    for vector in vectors.iter_rows() {
        for ((mean, greatest), value) in means.iter_mut().zip(&mut *greatest).zip(vector) {
            *mean += value.to_f32() / vectors.rows() as f32;
            *greatest = value.to_f32().max(*greatest);
        }
    }
    pooled
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::branches::network::token_count;

    #[test]
    fn the_tokens_of_a_very_long_text_are_bounded_and_keep_their_places() {
        let text = Text { text: "one two. ".repeat(30_000) + "end", parse: None };
        let encoder = TextEncoder::Hashes(Vocabulary::of_sample(&["one"]));
        let tokens =
            encoder.encode(&[&text], true, &crate::progress::Unwatched).unwrap().remove(0).tokens.unwrap();
        let Layout::Text { spans, .. } = &tokens.layout else { panic!("not the layout of a text") };
        assert_eq!((token_count(&tokens), spans.len()), (32_768, 32_768));
        assert_eq!(spans.last(), Some(&(270_000..270_003)));
    }
}
