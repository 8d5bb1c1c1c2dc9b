//! A text backbone's tokeniser and input table, without its layers.

use std::ops::Range;
use std::sync::Mutex;

use half::bf16;
use half::slice::HalfFloatSliceExt;
use hedgerow_nn::math::{add_scaled, dot, round};
use hedgerow_nn::{Matrix, vectorised};
use rayon::prelude::*;

use super::recent::RecentWords;
use super::tokenizer::Tokenizer;
use crate::Result;

/// The middle of the sixteen levels of a code.
const ZERO: f32 = 7.5;
/// The step that rounds a normal distribution to sixteen levels with the least error, in deviations.
const STEP: f32 = 0.335;
/// So much of each token's vector describes a text's opening. More adds little, and would need a projection.
const OPENING_WIDTH: usize = 128;
/// In the opening, each token counts this much of the one before it.
const OPENING_DECAY: f32 = 0.6;
/// The opening's share of the squared distance between two texts.
const OPENING_SHARE: f32 = 0.2;

/// A vector for each token, whatever its context.
pub struct TokenTable {
    pub(super) name: String,
    pub(super) tokenizer: Tokenizer,
    /// A row per token, with two values in each byte. The mean token has been subtracted.
    pub(super) codes: Matrix<u8>,
    /// The size of a level in each row.
    pub(super) steps: Matrix,
    /// How many of a text's pooled features describe its opening.
    pub(super) opening_width: usize,
    /// As many as threads have needed at once.
    pub(super) idle: Mutex<Vec<RecentWords>>,
}

/// The tokens of some texts, each less than [`TokenTable::len`].
pub struct Tokenised {
    ids: Vec<u32>,
    ends: Vec<usize>,
}

impl Tokenised {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn text(&self, index: usize) -> &[u32] {
        &self.ids[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }
}

impl TokenTable {
    /// A table of the `codes` and `steps` that [`Self::compress`] made of a backbone's embeddings.
    pub fn new(
        backbone: &str,
        tokenizer: Tokenizer,
        codes: Matrix<u8>,
        steps: Matrix,
    ) -> Result<Self, &'static str> {
        let name = format!("the tokens of {backbone}");

        Self { name, tokenizer, codes, steps, opening_width: 0, idle: Mutex::default() }.checked()
    }

    /// The codes and steps for a table. Networks are trained on the rounded values, and so lose next to nothing.
    pub fn compress(mut words: Matrix) -> (Matrix<u8>, Matrix) {
        let (rows, width) = (words.rows(), words.columns());
        let mut mean = vec![0.0; width];
        words.iter_rows().for_each(|row| add_scaled(&mut mean, row, 1.0 / rows as f32));
        let mut codes = Matrix::zeros(rows, width.div_ceil(2));
        let pairs = codes
            .values_mut()
            .par_chunks_mut(width.div_ceil(2))
            .zip(words.values_mut().par_chunks_mut(width));
        let steps = pairs.map(|(codes, row)| {
            vectorised!({
                add_scaled(row, &mean, -1.0);
                let step = STEP * (dot(row, row) / width as f32).sqrt().max(1e-20);
                let code = |value: f32| round(value / step + ZERO).clamp(0, 15) as u8;
                for (codes, [low, high]) in codes.iter_mut().zip(row.as_chunks().0) {
                    *codes = code(*low) | code(*high) << 4;
                }
                step
            })
        });
        let steps = Matrix::new(rows, 1, steps.collect());
        (codes, steps)
    }

    pub(super) fn checked(self) -> Result<Self, &'static str> {
        if self.tokenizer.vocabulary().max(1) > self.len() || self.steps.values().len() != self.len() {
            return Err("the tokeniser has more tokens than there are embeddings");
        }
        if self.opening_width > self.width() {
            return Err("the opening of a text is wider than its tokens");
        }
        Ok(self)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of tokens.
    pub fn len(&self) -> usize {
        self.codes.rows()
    }

    pub fn width(&self) -> usize {
        2 * self.codes.columns()
    }

    /// Tokenises each word of `texts` as the backbone would after a space, on the calling thread.
    pub fn tokenise(&self, texts: &[&str]) -> Tokenised {
        let idle = || self.idle.lock().expect("no panic while locked");
        let (mut recent, mut spaced) = (idle().pop().unwrap_or_default(), String::new());
        let mut ids = Vec::with_capacity(texts.iter().map(|text| text.len()).sum::<usize>() / 3);
        let mut tokenise = |word: &str, ids: &mut Vec<u32>| {
            let first = ids.len();
            spaced.clear();
            spaced.extend([" ", word]);
            self.tokenizer.push_ids(&spaced, ids);
            // A damaged vocabulary may skip numbers, and so hold ids past its size.
            ids[first..].iter_mut().for_each(|id| *id = (*id).min(self.len() as u32 - 1));
        };
        let end = |text: &&str| {
            recent.push_ids(text, &mut ids, &mut tokenise);
            ids.len()
        };
        let ends = texts.iter().map(end).collect();
        idle().push(recent);
        Tokenised { ids, ends }
    }

    /// The bytes of `text` that each of its tokens came from.
    pub fn spans(&self, text: &str, ids: &[u32]) -> Vec<Range<u32>> {
        self.tokenizer.spans(text, ids)
    }

    pub fn spelling(&self, id: u32) -> String {
        self.tokenizer.spelling(id)
    }

    /// Sets whether the pooled features describe how a text opens.
    ///
    /// A mean loses the order of the words, and in questions or commands the first ones decide. That matters once
    /// a model learns, as only the neighbourhood over these features takes in lessons.
    pub fn pool_opening(&mut self, is_pooled: bool) {
        self.opening_width = if is_pooled { OPENING_WIDTH.min(self.width()) } else { 0 };
    }

    /// A text's pooled features: the mean of its token `vectors`, and perhaps a mean that favours the first few.
    pub fn pool(&self, vectors: &Matrix<bf16>) -> Vec<f32> {
        let (mut pooled, mut row) = (vec![0.0; self.pooled_width()], vec![0.0; self.width()]);
        let (mean, opening) = pooled.split_at_mut(self.width());
        let mut weight = 1.0;
        for vector in vectors.iter_rows() {
            vector.convert_to_f32_slice(&mut row);
            add_scaled(mean, &row, 1.0);
            if weight > f32::EPSILON {
                add_scaled(opening, &row[..self.opening_width], weight);
                weight *= OPENING_DECAY;
            }
        }
        for part in [mean, opening] {
            let scale = dot(part, part).max(f32::MIN_POSITIVE).sqrt().recip();
            part.iter_mut().for_each(|value| *value *= scale);
        }
        pooled
    }

    pub fn pooled_width(&self) -> usize {
        self.width() + self.opening_width
    }

    /// How much each pooled feature counts in a distance, unless all count alike.
    pub fn emphasis(&self) -> Option<Vec<f32>> {
        let part = |share: f32, width: usize| std::iter::repeat_n((share / width as f32).sqrt(), width);
        (self.opening_width > 0).then(|| {
            part(1.0 - OPENING_SHARE, self.width()).chain(part(OPENING_SHARE, self.opening_width)).collect()
        })
    }

    /// A row for each of `ids`.
    pub fn embed(&self, ids: &[u32]) -> Matrix<bf16> {
        let mut vectors = Matrix::zeros(ids.len(), self.width());
        for (vector, &id) in vectors.iter_rows_mut().zip(ids) {
            let step = self.steps.values()[id as usize];
            let levels: [bf16; 16] = std::array::from_fn(|code| bf16::from_f32((code as f32 - ZERO) * step));
            for (pair, &codes) in vector.as_chunks_mut().0.iter_mut().zip(self.codes.row(id as usize)) {
                *pair = [levels[usize::from(codes & 15)], levels[usize::from(codes >> 4)]];
            }
        }
        vectors
    }
}
