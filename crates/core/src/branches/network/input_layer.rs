//! A network's first step: from tokens of any kind and scale to rows of numbers on one scale.

use std::ops::Range;

use half::bf16;
use hedgerow_nn::layers::{Initialiser, reshape};
use hedgerow_nn::math::widen;
use hedgerow_nn::{Matrix, vectorised};
use rustc_hash::FxHashMap;

use crate::encode::{TokenValues, Tokens};

/// A learned table has this many values for each of at most this many tokens.
const TABLE_WIDTH: usize = 64;
const VOCABULARY: usize = 30_000;
/// Wide tokens are scaled down to about this length, so that one learning rate suits every width.
const TOKEN_LENGTH: f32 = 6.0;
/// Values are cut off at this many standard deviations.
const OUTLIER: f32 = 10.0;

#[derive(Clone, Debug)]
pub enum InputLayer {
    /// Standardises each dimension of given vectors. The two rows of `moments` are the means and the
    /// reciprocal deviations, repeated so that even single channels fill a vector register.
    Given { width: usize, moments: Matrix },
    /// Looks up learned vectors. Row 0 of `table` stands for every token that is not among the sorted `hashes`.
    Learned { hashes: Matrix<u32>, table: Matrix },
}

pub fn token_count(tokens: &Tokens) -> usize {
    tokens.values.count()
}

/// The rows of each input's tokens, when those of all lie end to end.
pub fn end_to_end(inputs: &[&Tokens]) -> Vec<Range<usize>> {
    let rows =
        |end: &mut usize, input: &&Tokens| Some(std::mem::replace(end, *end + token_count(input))..*end);
    inputs.iter().scan(0, rows).collect()
}

impl InputLayer {
    pub fn fit(inputs: &[&Tokens], seed: u64) -> Self {
        let (mut vectors, mut counts) = (Vec::new(), FxHashMap::default());
        for input in inputs {
            match &input.values {
                TokenValues::Vectors(rows) => vectors.push(rows),
                TokenValues::Hashes(hashes) => {
                    hashes.iter().for_each(|&hash| *counts.entry(hash).or_default() += 1);
                }
            }
        }
        if vectors.is_empty() { Self::learned(counts, seed) } else { Self::given(&vectors) }
    }

    fn given(inputs: &[&Matrix<bf16>]) -> Self {
        /// Plenty for a mean and a deviation, and a few milliseconds of work.
        const SAMPLE_VALUES: usize = 1 << 22;
        let width = inputs.iter().map(|input| input.columns()).fold(1, usize::max);
        let stride = inputs.iter().map(|input| input.values().len()).sum::<usize>().div_ceil(SAMPLE_VALUES);
        let mut sums = vec![[0.0f64; 3]; width];
        for row in inputs.iter().step_by(stride.max(1)).flat_map(|input| input.iter_rows()) {
            for ([count, sum, squares], value) in sums.iter_mut().zip(row).filter(|pair| pair.1.is_finite()) {
                let value = f64::from(widen(*value));
                (*count, *sum, *squares) = (*count + 1.0, *sum + value, *squares + value * value);
            }
        }
        let (means, scales): (Vec<f32>, Vec<f32>) = sums
            .iter()
            .map(|[count, sum, squares]| {
                let mean = sum / count.max(1.0);
                let deviation = (squares / count.max(1.0) - mean * mean).sqrt();
                // Nothing can be learned about a constant dimension, so it is ignored.
                let varies = deviation > 1e-6 * mean.abs() + 1e-30;
                (mean as f32, if varies { deviation.recip() as f32 } else { 0.0 })
            })
            .unzip();
        let repeats = 256usize.div_ceil(width);
        let moments = Matrix::from_rows(width * repeats, [means.repeat(repeats), scales.repeat(repeats)]);
        Self::Given { width, moments }
    }

    fn learned(counts: FxHashMap<u32, usize>, seed: u64) -> Self {
        // Tokens seen once train the vector of unknown tokens, unless there is too little text to spare them.
        let least = if counts.values().sum::<usize>() < 5000 { 1 } else { 2 };
        let mut common: Vec<_> = counts.into_iter().filter(|&(_, count)| count >= least).collect();
        common.sort_unstable_by_key(|&(hash, count)| (std::cmp::Reverse(count), hash));
        let mut hashes: Vec<u32> = common.iter().take(VOCABULARY).map(|&(hash, _)| hash).collect();
        hashes.sort_unstable();
        let mut initialiser = Initialiser::new(!seed);
        initialiser.zeros(1, TABLE_WIDTH);
        initialiser.random(hashes.len(), TABLE_WIDTH, 0.1);
        let table = Matrix::new(hashes.len() + 1, TABLE_WIDTH, initialiser.finish().into_values());
        Self::Learned { hashes: Matrix::new(1, hashes.len(), hashes), table }
    }

    /// The number of values for each token.
    pub fn width(&self) -> usize {
        match self {
            Self::Given { width, .. } => *width,
            Self::Learned { table, .. } => table.columns(),
        }
    }

    /// Whether tokens are rich vectors, as from an encoder, rather than raw pixels or readings.
    pub fn is_wide(&self) -> bool {
        self.width() >= 32
    }

    /// The standard deviation of the values that given vectors are read as.
    pub fn deviation(&self) -> f32 {
        (TOKEN_LENGTH / (self.width() as f32).sqrt()).min(1.0)
    }

    /// Writes the tokens of `inputs` end to end, and the row of the learned table that each came from.
    pub fn read(&self, inputs: &[&Tokens], tokens: &mut Matrix, table_rows: &mut Vec<usize>) {
        reshape(tokens, inputs.iter().map(|input| token_count(input)).sum(), self.width());
        table_rows.clear();
        let mut rest = tokens.values_mut();
        for input in inputs.iter().filter(|input| token_count(input) > 0) {
            let out;
            (out, rest) = rest.split_at_mut(token_count(input) * self.width());
            match (self, &input.values) {
                (Self::Given { width, moments }, TokenValues::Vectors(given))
                    if given.columns() == *width =>
                {
                    standardise(given.values(), moments, self.deviation(), out);
                }
                (Self::Learned { hashes, table }, TokenValues::Hashes(given)) => {
                    for (hash, out) in given.iter().zip(out.chunks_exact_mut(table.columns())) {
                        let row = hashes.values().binary_search(hash).map_or(0, |index| index + 1);
                        out.copy_from_slice(table.row(row));
                        table_rows.push(row);
                    }
                }
                _ => panic!("tokens from another encoder than the one that the network was trained on"),
            }
        }
    }
}

/// A missing value is read as the mean.
fn standardise(values: &[bf16], moments: &Matrix, deviation: f32, out: &mut [f32]) {
    let (period, means, scales) = (moments.columns(), moments.row(0), moments.row(1));
    vectorised!(for (values, out) in values.chunks(period).zip(out.chunks_mut(period)) {
        for (((out, value), mean), scale) in out.iter_mut().zip(values).zip(means).zip(scales) {
            let score = (widen(*value) - mean) * scale;
            *out = if score.is_nan() { 0.0 } else { score.clamp(-OUTLIER, OUTLIER) * deviation };
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encode::Layout;

    fn read(input_layer: &InputLayer, input: &Tokens) -> (Matrix, Vec<usize>) {
        let (mut tokens, mut table_rows) = Default::default();
        input_layer.read(&[input], &mut tokens, &mut table_rows);
        (tokens, table_rows)
    }

    #[test]
    fn any_scale_constants_and_gaps_are_read_alike() {
        let values = vec![1e20, 7.0, 1e-9, -1e20, 7.0, -1e-9, f32::NAN, 7.0, f32::INFINITY];
        let values = TokenValues::Vectors(Matrix::new(3, 3, values).map(bf16::from_f32));
        let input = Tokens { values, layout: Layout::Steps };
        let (tokens, _) = read(&InputLayer::fit(&[&input], 0), &input);
        assert_eq!(tokens.map(f32::round).values(), [1.0, 0.0, 1.0, -1.0, 0.0, -1.0, 0.0, 0.0, OUTLIER]);
    }

    #[test]
    fn unseen_hashes_share_row_zero() {
        let [seen, new] = [vec![9, 4, 9], vec![4, 5, 9, 77]]
            .map(|hashes| Tokens { values: TokenValues::Hashes(hashes), layout: Layout::Steps });
        assert_eq!(read(&InputLayer::fit(&[&seen], 0), &new).1, [1, 0, 2, 0]);
    }
}
