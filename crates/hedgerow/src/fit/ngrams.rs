//! Fits a linear model on TF-IDF weights by dual coordinate descent (Hsieh et al. 2008).

use half::bf16;
use hedgerow_core::branches::ngrams::tokens::{ALONE, Terms, distinct, letters};
use hedgerow_core::branches::ngrams::{CONSTANT, LANES, Linear, MARGIN};
use hedgerow_core::encode::backbone::TokenTable;
use hedgerow_core::encode::ngrams::{Vocabulary, count, hash_pair};
use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::add_scaled;
use hedgerow_nn::{Matrix, vectorised};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// The most weights, which bounds the branch's share of a model file.
const MOST_WEIGHTS: usize = 6 << 20;

/// With few outputs, this bounds the vocabulary and so the time to look words up.
const MOST_NGRAMS: usize = 400_000;

/// The same for n-grams of tokens, whose model should be small.
const MOST_TOKEN_WEIGHTS: usize = 4 << 20;

/// The passes of coordinate descent. With the rows in random order, more change next to nothing.
const PASSES: usize = 8;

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

    /// The tokens of `texts`, their letters and their pairs.
    pub fn of_tokens(table: &TokenTable, texts: &[&str], outputs: usize) -> Self {
        let parts: Vec<(Vec<u32>, Vec<u32>)> = (texts.par_iter())
            .map(|text| {
                let (mut tokens, mut pairs) = Default::default();
                distinct(table.tokenise(&[text]).text(0), &mut tokens, &mut pairs);
                (tokens, pairs)
            })
            .collect();
        let mut met = FxHashMap::default();
        for &id in parts.iter().flat_map(|(tokens, _)| tokens) {
            met.entry(id).or_insert_with(|| letters(table, id));
        }
        let count = |(tokens, pairs): &(Vec<u32>, Vec<u32>)| {
            let mut hashes = pairs.clone();
            for &id in tokens {
                hashes.extend(met[&id].iter().chain([&hash_pair(id, ALONE)]));
            }
            hashes.sort_unstable();
            hashes.dedup();
            hashes.into_iter().map(|hash| (hash, 1.0)).collect()
        };
        let most = (MOST_TOKEN_WEIGHTS / outputs).min(MOST_NGRAMS);
        let vocabulary = Vocabulary::new(&parts.par_iter().map(count).collect::<Vec<_>>(), most);

        let describe = |(&id, letters): (&u32, &Vec<u32>)| (id, Terms::of_token(&vocabulary, id, letters));
        let met: FxHashMap<u32, _> = met.par_iter().map(describe).collect();
        let row = |(tokens, pairs): &(Vec<u32>, Vec<u32>)| {
            let mut terms = Terms::default();
            pairs.iter().for_each(|&hash| terms.add(&vocabulary, hash, 1.0));
            for own in tokens.iter().map(|id| &met[id]) {
                terms.listed.extend(&own.listed);
                terms.mass.all += own.mass.all;
            }
            terms.listed.sort_by_key(|&(place, _)| place);
            let merged = terms
                .listed
                .chunk_by(|a, b| a.0 == b.0)
                .map(|run| (run[0].0, run.iter().map(|it| it.1).sum()));
            merged.map(|(place, value): (u32, f32)| (place, value * terms.mass.scale())).collect()
        };
        let rows = parts.par_iter().map(row).collect();
        Self::of_features(vocabulary, rows)
    }

    /// Rows of places and values.
    fn of_features(vocabulary: Vocabulary, mut rows: Vec<Vec<(u32, f32)>>) -> Self {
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
