//! The n-gram branch: a linear model on TF-IDF weights, fitted by dual coordinate descent.

use half::bf16;
use hedgerow_nn::math::{add_scaled, widen};
use hedgerow_nn::{Matrix, vectorised};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::encode::ngrams::{Vocabulary, count};
use crate::network::Loss;

/// The most weights, which bounds the branch's share of a model file.
const MOST_WEIGHTS: usize = 6 << 20;
pub(crate) const MOST_NGRAMS: usize = 400_000;
/// The logit that a margin of 1 is worth.
pub(crate) const MARGIN: f32 = 3.0;
/// Scores are summed so many at a time.
pub(crate) const LANES: usize = 16;
const PASSES: usize = 8;
/// The value of the feature that every text has, whose weight is the bias.
const CONSTANT: f32 = 0.3;

/// A weight for each n-gram and output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Linear {
    vocabulary: Vocabulary,
    /// A row per n-gram, one for the constant, and [`LANES`] rows of zeros.
    weights: Matrix<bf16>,
}

/// Texts as n-grams.
pub(crate) struct Corpus {
    vocabulary: Vocabulary,
    rows: Vec<Vec<(u32, f32)>>,
}

impl Corpus {
    pub fn new(texts: &[&str], outputs: usize) -> Self {
        let counted: Vec<_> = texts.par_iter().map(|text| count(text)).collect();
        let vocabulary = Vocabulary::new(&counted, MOST_NGRAMS.min(MOST_WEIGHTS / outputs));
        let rows = counted.into_par_iter().map(|counts| vocabulary.features(counts)).collect();
        Self::of_features(vocabulary, rows)
    }

    /// Rows of places and values.
    pub fn of_features(vocabulary: Vocabulary, mut rows: Vec<Vec<(u32, f32)>>) -> Self {
        rows.iter_mut().for_each(|row| row.push((vocabulary.len() as u32, CONSTANT)));
        Self { vocabulary, rows }
    }

    /// Fits to the texts, which must be in random order.
    pub fn fit(self, loss: Loss, targets: &Matrix, weights: &[f32]) -> Linear {
        let outputs = targets.columns();
        let mut all = Matrix::zeros(self.vocabulary.len() + 1 + LANES, outputs);
        let lanes = if outputs <= 4 { 4 } else { 16 };
        let blocks: Vec<Vec<f32>> = ((0..outputs).into_par_iter().step_by(lanes).with_max_len(1))
            .map(|first| match lanes {
                4 => self.descend::<4>(loss, targets, first, weights),
                _ => self.descend::<16>(loss, targets, first, weights),
            })
            .collect();
        for (index, block) in blocks.iter().enumerate() {
            for (row, block) in all.iter_rows_mut().zip(block.chunks(lanes)) {
                row[index * lanes..]
                    .iter_mut()
                    .zip(block)
                    .for_each(|(weight, &value)| *weight = bf16::from_f32(value));
            }
        }
        Linear { vocabulary: self.vocabulary, weights: all }
    }

    /// What `linear` makes of these very features.
    #[cfg(test)]
    pub fn scores(&self, linear: &Linear) -> Matrix {
        let mut scores = Matrix::zeros(self.rows.len(), linear.outputs());
        scores.iter_rows_mut().zip(&self.rows).for_each(|(scores, features)| linear.score(features, scores));
        scores
    }

    /// Fits `BLOCK` outputs from `first` on, side by side: ridge regression for ratings, and a support
    /// vector machine with the squared hinge loss for labels.
    fn descend<const BLOCK: usize>(
        &self,
        loss: Loss,
        targets: &Matrix,
        first: usize,
        weights: &[f32],
    ) -> Vec<f32> {
        let hinge = loss != Loss::Squared;
        let ridge = if hinge { 0.5 } else { 1.0 };
        let mut table = vec![[0.0f32; BLOCK]; self.vocabulary.len() + 1];
        let mut duals = vec![[0.0f32; BLOCK]; self.rows.len()];
        vectorised!(for _ in 0..PASSES {
            for (row, (features, duals)) in self.rows.iter().zip(&mut duals).enumerate() {
                let (mut sums, mut squared_length) = ([0.0; BLOCK], 0.0);
                for &(place, value) in features {
                    add_scaled(&mut sums, &table[place as usize], value);
                    squared_length += value * value;
                }
                let ridge = ridge / weights[row];
                let mut changes = [0.0; BLOCK];
                for (lane, &target) in targets.row(row)[first..].iter().take(BLOCK).enumerate() {
                    let target = if hinge { 2.0 * target - 1.0 } else { target };
                    let free =
                        duals[lane] + (target - sums[lane] - ridge * duals[lane]) / (squared_length + ridge);
                    let dual = if target.is_nan() || (hinge && free * target < 0.0) { 0.0 } else { free };
                    changes[lane] = dual - std::mem::replace(&mut duals[lane], dual);
                }
                if changes != [0.0; BLOCK] {
                    for &(place, value) in features {
                        add_scaled(&mut table[place as usize], &changes, value);
                    }
                }
            }
        });
        let gain = if hinge { MARGIN } else { 1.0 };
        table.as_flattened().iter().map(|weight| gain * weight).collect()
    }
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

    fn score(&self, features: &[(u32, f32)], scores: &mut [f32]) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_output_finds_its_own_word_unless_its_texts_weigh_next_to_nothing() {
        let word = |class: usize| format!("the {}", char::from(b'a' + class as u8).to_string().repeat(5));
        let texts: Vec<String> = (0..60).map(|row| word(row % 20)).collect();
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        let targets = Matrix::from_rows(
            20,
            (0..60).map(|row| Vec::from_iter((0..20).map(|c| f32::from(c == row % 20)))),
        );
        let weights = Vec::from_iter((0..60).map(|row| if row % 20 == 19 { 1e-6 } else { 1.0 }));
        let scores = Corpus::new(&texts, 20).fit(Loss::CrossEntropy, &targets, &weights).run(&texts[..20]);
        for (class, scores) in scores.iter_rows().enumerate() {
            assert_eq!(hedgerow_nn::math::argmax(scores) == class, class != 19);
        }
    }
}
