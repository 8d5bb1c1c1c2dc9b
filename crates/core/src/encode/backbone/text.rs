//! BERT, RoBERTa and XLM-R as text encoders.

use std::ops::Range;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use hedgerow_nn::Matrix;
use hedgerow_nn::math::add_scaled;
use hedgerow_nn::transformer::{Encoded, OutputRequest, Transformer};
use rayon::prelude::*;

use super::tokenizer::Tokenizer;
use crate::Result;
use crate::encode::excerpts::excerpts;
use crate::progress::{Progress, to_the_end};

/// A pretrained text encoder with its tokeniser.
pub struct TextBackbone {
    pub name: String,
    pub tokenizer: Tokenizer,
    /// A row per token of the vocabulary.
    pub words: Matrix<f16>,
    /// A row per place in the window, with the first segment's embedding added.
    pub positions: Matrix,
    pub transformer: Transformer,
}

/// What a [`TextBackbone`] makes of one text. All but `pooled` are empty unless tokens were asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EncodedText {
    /// The token mean of the embeddings and of every layer, end to end, the last layer last.
    pub pooled: Vec<f32>,
    /// The last layer's vector for each token, without the special tokens.
    pub vectors: Matrix<bf16>,
    /// Each token's number in the vocabulary.
    pub ids: Vec<u32>,
    /// The bytes that each token came from.
    pub spans: Vec<Range<u32>>,
}

impl TextBackbone {
    /// This backbone, unless its parts do not fit together.
    pub fn checked(self) -> Result<Self, &'static str> {
        let specials = self.specials();
        if self.words.columns() != self.width() || self.positions.columns() != self.width() {
            Err("the embeddings are not as wide as the layers")
        } else if self.tokenizer.vocabulary().max(1) > self.words.rows() {
            Err("the tokeniser has more tokens than there are embeddings")
        } else if specials == 0 || specials >= self.positions.rows() {
            Err("the tokeniser adds no special tokens, or they fill the window")
        } else {
            Ok(self)
        }
    }

    /// The model's id, or the name of its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The length of a token's vector.
    pub fn width(&self) -> usize {
        self.transformer.width()
    }

    /// The number of layers after the embeddings.
    pub fn layers(&self) -> usize {
        self.transformer.layers()
    }

    /// The [`Self::ids`] of a text, and the bytes that each came from.
    pub fn tokenize(&self, text: &str) -> (Vec<u32>, Vec<Range<u32>>) {
        let ids = self.tokenizer.ids(text);
        let spans = self.tokenizer.spans(text, &ids);
        (excerpts(ids), excerpts(spans))
    }

    /// The tokens of a text, without the special ones. A very long text gives excerpts.
    pub fn ids(&self, text: &str) -> Vec<u32> {
        excerpts(self.tokenizer.ids(text))
    }

    /// The rows of the input embedding table for these tokens.
    pub fn embed(&self, ids: &[u32]) -> Matrix<bf16> {
        let (mut out, mut row) = (Matrix::zeros(ids.len(), self.width()), vec![0.0; self.width()]);
        for (out, &id) in out.iter_rows_mut().zip(ids) {
            self.word(id).convert_to_f32_slice(&mut row);
            HalfFloatSliceExt::convert_from_f32_slice(out, &row);
        }
        out
    }

    /// A damaged vocabulary may skip numbers, and so hold ids past its size.
    fn word(&self, id: u32) -> &[f16] {
        self.words.row((id as usize).min(self.words.rows() - 1))
    }

    /// Writes what the transformer reads for one window, with the special tokens around it.
    fn fill(&self, ids: &[u32], out: &mut [f32]) {
        let [before, after] = self.tokenizer.frame();
        let ids = before.iter().chain(ids).chain(&after);
        for ((out, &id), position) in out.chunks_mut(self.width()).zip(ids).zip(self.positions.iter_rows()) {
            self.word(id).convert_to_f32_slice(out);
            add_scaled(out, position, 1.0);
        }
    }

    fn specials(&self) -> usize {
        self.tokenizer.frame().concat().len()
    }

    pub fn transformer(&self) -> &Transformer {
        &self.transformer
    }

    /// How many tokens a text has, with the special ones of one window.
    pub fn tokens(&self, text: &str) -> usize {
        self.ids(text).len() + self.specials()
    }

    /// What the transformer reads for each window of a text, or for `most` of them that are evenly spread.
    pub fn embed_windows(&self, text: &str, most: usize) -> Vec<Matrix> {
        let ids = self.ids(text);
        let all = Vec::from_iter(windows(&ids, self.positions.rows() - self.specials()));
        let count = all.len().min(most);
        let embed = |place: usize| {
            let ids = all[place * (all.len() - 1) / (count - 1).max(1)];
            let mut out = Matrix::zeros(ids.len() + self.specials(), self.width());
            self.fill(ids, out.values_mut());
            out
        };
        (0..count).map(embed).collect()
    }

    /// Encodes texts on all threads. One that is longer than the window is cut into near-equal windows.
    pub fn encode(&self, texts: &[&str], keep_tokens: bool) -> Vec<EncodedText> {
        to_the_end(|progress| self.try_encode(texts, keep_tokens, progress))
    }

    /// Like [`Self::encode`], but `progress` can stop it, in the middle of a long text too.
    pub fn try_encode(
        &self,
        texts: &[&str],
        keep_tokens: bool,
        progress: &dyn Progress,
    ) -> Result<Vec<EncodedText>> {
        let tokenize = |text: &&str| {
            let (ids, spans) = if keep_tokens { self.tokenize(text) } else { (self.ids(text), vec![]) };
            EncodedText { ids, spans, ..Default::default() }
        };
        let mut texts: Vec<_> = texts.par_iter().map(tokenize).collect();

        let [before, after] = self.tokenizer.frame();
        let specials = before.len() + after.len();
        let room = self.positions.rows() - specials;
        let windows: Vec<_> = texts.iter().flat_map(|text| windows(&text.ids, room)).collect();
        let lengths: Vec<_> = windows.iter().map(|ids| ids.len() + specials).collect();
        let wanted = OutputRequest { states: self.layers() + 1, tokens: keep_tokens };
        let embed = |window: usize, out: &mut [f32]| self.fill(windows[window], out);
        let encoded = self.transformer.try_run(&lengths, wanted, embed, || progress.advance(0))?;

        let mut encoded = encoded.into_iter().zip(lengths);
        for text in &mut texts {
            let count = self::windows(&text.ids, room).len();
            let total = text.ids.len() + count * specials;
            text.pooled = vec![0.0; wanted.states * self.width()];
            let mut vectors = Vec::with_capacity(text.spans.len() * self.width());
            for (Encoded { means, tokens, .. }, length) in encoded.by_ref().take(count) {
                add_scaled(&mut text.pooled, means.values(), length as f32 / total as f32);
                let inner = tokens.iter_rows().take(length - after.len()).skip(before.len());
                inner.for_each(|token| vectors.extend_from_slice(token));
            }
            text.vectors = Matrix::new(text.spans.len(), self.width(), vectors);
            if !keep_tokens {
                text.ids = vec![];
            }
        }
        Ok(texts)
    }
}

/// The fewest near-equal runs of at most `room` tokens. An empty text has one.
fn windows(ids: &[u32], room: usize) -> impl ExactSizeIterator<Item = &[u32]> {
    let count = ids.len().div_ceil(room).max(1);
    (0..count).map(move |window| &ids[window * ids.len() / count..(window + 1) * ids.len() / count])
}
