//! Linear models on TF-IDF weights: of word and character n-grams here, and of a table's [`tokens`].

pub mod tokens;

use half::bf16;
use hedgerow_nn::math::{add_scaled, widen};
use hedgerow_nn::{Matrix, vectorised};
use rayon::prelude::*;

pub use self::tokens::TokenNgrams;
use crate::encode::ngrams::{Vocabulary, count};

/// The logit that a margin of 1 is worth.
pub const MARGIN: f32 = 3.0;
/// Scores are summed so many at a time.
pub const LANES: usize = 16;
/// The value of the feature that every text has, whose weight is the bias.
pub const CONSTANT: f32 = 0.3;

/// A weight for each n-gram and output.
#[derive(Clone, Debug)]
pub struct Linear {
    pub vocabulary: Vocabulary,
    /// A row per n-gram, one for the constant, and [`LANES`] rows of zeros.
    pub weights: Matrix<bf16>,
}

impl Linear {
    pub fn outputs(&self) -> usize {
        self.weights.columns()
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// The scores of a text with no features.
    pub fn bias(&self) -> Vec<f32> {
        self.weights
            .row(self.weights.rows() - LANES - 1)
            .iter()
            .map(|&weight| CONSTANT * widen(weight))
            .collect()
    }

    /// Zeros to [`Self::add`] to.
    pub fn sums(&self) -> Vec<[f32; LANES]> {
        vec![[0.0; LANES]; self.outputs().div_ceil(LANES)]
    }

    /// Adds what some features are worth. The lanes past the last output get whatever follows in memory.
    #[inline(always)]
    pub fn add(&self, features: &[(u32, f32)], sums: &mut [[f32; LANES]]) {
        for (block, sums) in sums.iter_mut().enumerate() {
            let (mut held, weights) = (*sums, &self.weights.values()[block * LANES..]);
            for &(place, value) in features {
                let weights = &weights[place as usize * self.outputs()..][..LANES];
                for lane in 0..LANES {
                    held[lane] += value * widen(weights[lane]);
                }
            }
            *sums = held;
        }
    }

    /// Adds the scores of some features to `scores`.
    pub fn score(&self, features: &[(u32, f32)], scores: &mut [f32]) {
        let mut sums = self.sums();
        vectorised!(self.add(features, &mut sums));
        add_scaled(scores, &sums.as_flattened()[..self.outputs()], 1.0);
    }

    /// Logits, or standardised ratings.
    pub fn run(&self, texts: &[&str]) -> Matrix {
        let mut scores = Matrix::from_rows(self.outputs(), std::iter::repeat_n(&self.bias(), texts.len()));
        scores.values_mut().par_chunks_mut(self.outputs()).zip(texts).for_each(|(scores, text)| {
            self.score(&self.vocabulary.features(count(text)), scores);
        });
        scores
    }
}
