//! The encoders for text: a pretrained transformer, a table of word vectors, or nothing but hashes.

use std::ops::Range;

use half::bf16;
use hedgerow_nn::Matrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::backbone::TextBackbone;
use super::encoder::{Backbone, EncoderOptions};
use super::ngrams::{Vocabulary, words};
use super::word_table::WordTable;
use super::{Features, Layout, TokenValues, Tokens, language};
use crate::read::WordVectors;
use crate::{Monitor, Result, Text, regions};

const ENGLISH_BACKBONE: &str = "sentence-transformers/all-MiniLM-L6-v2";
const MULTILINGUAL_BACKBONE: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
/// The width of the random projection of n-grams that stands in for a backbone's pooled features.
const SKETCH_WIDTH: usize = 2048;

#[derive(Serialize, Deserialize)]
pub(crate) enum TextEncoder {
    Pretrained(Box<TextBackbone>),
    WordVectors(WordTable),
    Hashes(Vocabulary),
}

impl TextEncoder {
    pub fn fit(texts: &[&Text], options: &EncoderOptions, monitor: &Monitor) -> Result<Self> {
        let texts: Vec<&str> = texts.iter().map(|text| text.text.as_str()).collect();
        if let Some(path) = options.word_vectors {
            return Ok(Self::WordVectors(WordTable::new(&WordVectors::read(path)?, &texts)));
        }
        let name = match options.backbone {
            Backbone::None => return Ok(Self::Hashes(Vocabulary::of_sample(&texts))),
            Backbone::Named(name) => name,
            Backbone::Auto if language::is_english(&texts) => ENGLISH_BACKBONE,
            Backbone::Auto => {
                monitor.note(
                    "The texts are not all English, so the multilingual backbone is used (--backbone).",
                );
                MULTILINGUAL_BACKBONE
            }
        };
        Ok(Self::Pretrained(TextBackbone::open(name, monitor)?.into()))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Pretrained(backbone) => backbone.name(),
            Self::WordVectors(_) => "word vectors",
            Self::Hashes(_) => "hashed words",
        }
    }

    pub fn emphasis(&self) -> Option<Vec<f32>> {
        let Self::Pretrained(backbone) = self else { return None };
        // The last layer knows the meaning and the others the wording, and each gets half of a distance.
        let mut emphasis = vec![1.0; backbone.layers() * backbone.width()];
        emphasis.extend(std::iter::repeat_n((backbone.layers() as f32).sqrt(), backbone.width()));
        Some(emphasis)
    }

    pub fn encode(&self, texts: &[&Text], keep_tokens: bool) -> Vec<Features> {
        let features = |text: &Text, pooled, values, spans| Features {
            pooled,
            tokens: keep_tokens
                .then(|| Tokens { values, layout: Layout::Text { spans, breaks: regions::breaks(text) } }),
        };
        match self {
            Self::Pretrained(backbone) => {
                let encoded = backbone
                    .encode(&texts.iter().map(|text| text.text.as_str()).collect::<Vec<_>>(), keep_tokens);
                (texts.par_iter().zip(encoded))
                    .map(|(text, it)| features(text, it.pooled, TokenValues::Vectors(it.vectors), it.spans))
                    .collect()
            }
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
        }
    }

    /// The same tokens as rows of the backbone's input table, which know nothing of their context.
    pub fn context_free(&self, text: &Text, tokens: &Tokens) -> Tokens {
        let Self::Pretrained(backbone) = self else { return tokens.clone() };
        let vectors = backbone.embed(&backbone.tokenize(&text.text).0);
        Tokens { values: TokenValues::Vectors(vectors), layout: tokens.layout.clone() }
    }
}

fn hashed_words(text: &str) -> (Vec<u32>, Vec<Range<u32>>) {
    words(text).map(|word| (word.hash(), word.span.start as u32..word.span.end as u32)).unzip()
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
