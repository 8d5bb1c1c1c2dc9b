//! The n-gram branch: a linear model on TF-IDF weights, fitted by dual coordinate descent.

use half::f16;
use half::slice::HalfFloatSliceExt;
use hedgerow_nn::math::add_scaled;
use hedgerow_nn::{Matrix, vectorised};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::encode::ngrams::{Vocabulary, count};
use crate::network::Loss;

/// The most weights, which bounds the branch's share of a model file.
const MOST_WEIGHTS: usize = 6 << 20;
const MOST_NGRAMS: usize = 400_000;
const PASSES: usize = 8;
/// The value of the feature that every text has, whose weight is the bias.
const CONSTANT: f32 = 0.3;

/// A weight for each n-gram and output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Linear {
    vocabulary: Vocabulary,
    /// A row per n-gram, and a last one for the constant.
    weights: Matrix<f16>,
}

/// Texts as n-grams, ready for several fits.
pub(crate) struct Corpus {
    vocabulary: Vocabulary,
    rows: Vec<Vec<(u32, f32)>>,
}

impl Corpus {
    pub fn new(texts: &[&str], outputs: usize) -> Self {
        let counted: Vec<_> = texts.par_iter().map(|text| count(text)).collect();
        let vocabulary = Vocabulary::new(&counted, MOST_NGRAMS.min(MOST_WEIGHTS / outputs));
        let rows = counted.into_par_iter().map(|counts| with_constant(&vocabulary, counts)).collect();
        Self { vocabulary, rows }
    }

    /// Fits to the texts, which must be in random order. One of weight 0 is left out.
    pub fn fit(&self, loss: Loss, targets: &Matrix, weights: &[f32]) -> Linear {
        let outputs = targets.columns();
        let mut all = Matrix::zeros(self.vocabulary.len() + 1, outputs);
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
                    .for_each(|(weight, &value)| *weight = f16::from_f32(value));
            }
        }
        Linear { vocabulary: self.vocabulary.clone(), weights: all }
    }

    /// Fits `LANES` outputs from `first` on, side by side: ridge regression for ratings, and a support
    /// vector machine with the squared hinge loss for labels.
    fn descend<const LANES: usize>(
        &self,
        loss: Loss,
        targets: &Matrix,
        first: usize,
        weights: &[f32],
    ) -> Vec<f32> {
        let hinge = loss != Loss::Squared;
        let ridge = if hinge { 0.5 } else { 1.0 };
        let mut table = vec![[0.0f32; LANES]; self.vocabulary.len() + 1];
        let mut duals = vec![[0.0f32; LANES]; self.rows.len()];
        vectorised!(for _ in 0..PASSES {
            for (row, (features, duals)) in
                self.rows.iter().zip(&mut duals).enumerate().filter(|(row, _)| weights[*row] > 0.0)
            {
                let (mut sums, mut squared_length) = ([0.0; LANES], 0.0);
                for &(place, value) in features {
                    add_scaled(&mut sums, &table[place as usize], value);
                    squared_length += value * value;
                }
                let ridge = ridge / weights[row];
                let mut changes = [0.0; LANES];
                for (lane, &target) in targets.row(row)[first..].iter().take(LANES).enumerate() {
                    let target = if hinge { 2.0 * target - 1.0 } else { target };
                    let free =
                        duals[lane] + (target - sums[lane] - ridge * duals[lane]) / (squared_length + ridge);
                    let dual = if target.is_nan() || (hinge && free * target < 0.0) { 0.0 } else { free };
                    changes[lane] = dual - std::mem::replace(&mut duals[lane], dual);
                }
                if changes != [0.0; LANES] {
                    for &(place, value) in features {
                        add_scaled(&mut table[place as usize], &changes, value);
                    }
                }
            }
        });
        // A margin of 1 is worth a logit of a few.
        let gain = if hinge { 3.0 } else { 1.0 };
        table.as_flattened().iter().map(|weight| gain * weight).collect()
    }
}

impl Linear {
    /// Logits, or standardised ratings.
    pub fn run(&self, texts: &[&str]) -> Matrix {
        let outputs = self.weights.columns();
        let mut scores = Matrix::zeros(texts.len(), outputs);
        scores.values_mut().par_chunks_mut(outputs).zip(texts).for_each(|(scores, text)| {
            let mut weights = vec![0.0; outputs];
            for (place, value) in with_constant(&self.vocabulary, count(text)) {
                self.weights.row(place as usize).convert_to_f32_slice(&mut weights);
                add_scaled(scores, &weights, value);
            }
        });
        scores
    }
}

fn with_constant(vocabulary: &Vocabulary, counts: Vec<(u32, f32)>) -> Vec<(u32, f32)> {
    let mut features = vocabulary.features(counts);
    features.push((vocabulary.len() as u32, CONSTANT));
    features
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_output_finds_its_own_word_and_a_weight_of_zero_leaves_a_text_out() {
        let word = |class: usize| format!("the {}", char::from(b'a' + class as u8).to_string().repeat(5));
        let texts: Vec<String> = (0..60).map(|row| word(row % 20)).collect();
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        let targets = Matrix::from_rows(
            20,
            (0..60).map(|row| Vec::from_iter((0..20).map(|c| f32::from(c == row % 20)))),
        );
        let weights = Vec::from_iter((0..60).map(|row| f32::from(row % 20 != 19)));
        let scores = Corpus::new(&texts, 20).fit(Loss::CrossEntropy, &targets, &weights).run(&texts[..20]);
        for (class, scores) in scores.iter_rows().enumerate() {
            assert_eq!(hedgerow_nn::math::argmax(scores) == class, class != 19);
        }
    }
}
