//! Convolution, ReLU and one maximum per filter, over each region of a sequence of tokens.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, u32x16};

use super::sparse::{FILTER_BLOCK, RunningMax, Terms, block};
use super::{Block, FilterBank, Initialiser, Sequences, reset, reshape};
use crate::Matrix;
use crate::math::add_scaled;
use crate::product::multiply;
use crate::simd::level;

/// A filter reads the token before, the token itself and the token after.
const TAPS: usize = 3;
const CENTRE: usize = 1;

/// Filters of width 3 that see zeros beyond the edges of a region.
///
/// Each token is multiplied by all three taps at once, and the products of adjacent tokens are then added.
/// That needs neither padding nor a copy of each window.
#[derive(Clone, Debug)]
pub struct RegionConvolution {
    /// A row for each tap and filter.
    taps: Block,
    bias: Block,
}

/// What [`RegionConvolution`] keeps between its passes.
#[derive(Default)]
pub struct RegionState {
    /// How the forward pass multiplies.
    pub bank: FilterBank,
    products: Matrix,
    /// For each region and filter, the token that gave the maximum.
    winners: Matrix<u32>,
    terms: [Terms; FILTER_BLOCK],
}

impl RegionConvolution {
    /// A layer for tokens of `width` values, whose sums start at `gain` times the scale of those values.
    /// `filters` must be a multiple of [`FILTER_BLOCK`].
    pub fn new(initialiser: &mut Initialiser, width: usize, filters: usize, gain: f32) -> Self {
        assert!(filters.is_multiple_of(FILTER_BLOCK));
        let taps = initialiser.random(TAPS * filters, width, gain / ((TAPS * width) as f32).sqrt());
        Self { taps, bias: initialiser.zeros(1, filters) }
    }

    /// The number of filters.
    pub fn filters(&self) -> usize {
        self.bias.columns
    }

    /// What each of `tokens` adds to each filter as the token before, in the middle (with the bias) and after.
    pub fn fold(&self, weights: &[f32], tokens: &Matrix) -> Matrix {
        let mut sums = Matrix::zeros(tokens.rows(), self.taps.rows);
        multiply(sums.view_mut(), tokens.view(), self.taps.view(weights).transpose());
        for row in sums.iter_rows_mut() {
            add_scaled(
                &mut row[CENTRE * self.bias.columns..][..self.bias.columns],
                self.bias.of(weights),
                1.0,
            );
        }
        sums
    }

    /// Computes a row of `output` for each region, a range of the rows of `tokens`. An empty one gives zeros.
    pub fn forward(
        &self,
        weights: &[f32],
        Sequences { values: tokens, rows: regions }: Sequences,
        state: &mut RegionState,
        output: &mut Matrix,
    ) {
        let RegionState { bank, products, winners, .. } = state;
        let filters = self.bias.columns;
        reshape(products, tokens.rows(), TAPS * filters);
        bank.load(self.taps.of(weights), tokens.columns())(products.values_mut(), tokens.values());
        reshape(output, regions.len(), filters);
        reshape(winners, regions.len(), filters);
        dispatch!(level(), simd => for (index, region) in regions.iter().enumerate() {
            for first in (0..filters).step_by(FILTER_BLOCK) {
                let (bias, mut contest) = (block(simd, self.bias.of(weights), first), RunningMax::new(simd));
                for token in region.clone() {
                    let mut sums: f32x16<_> = bias;
                    for read in region.start.max(token.saturating_sub(CENTRE))..region.end.min(token + TAPS - CENTRE) {
                        sums += block::<_, f32x16<_>>(simd, products.row(read), (read + CENTRE - token) * filters + first);
                    }
                    contest.enter(simd, token, sums);
                }
                contest.store(&mut output.row_mut(index)[first..], &mut winners.row_mut(index)[first..]);
            }
        });
    }

    /// Writes the gradient of this layer's weights, and that of the tokens if it is wanted.
    ///
    /// Only the winning position of each max-pool gets a gradient, so this touches one window per filter
    /// and region instead of every token.
    pub fn backward(
        &self,
        weights: &[f32],
        Sequences { values: tokens, rows: regions }: Sequences,
        state: &mut RegionState,
        d_output: &Matrix,
        gradient: &mut [f32],
        d_tokens: Option<&mut Matrix>,
    ) {
        let RegionState { products, winners, terms, .. } = state;
        let (filters, width) = (self.bias.columns, tokens.columns());
        reset(products, if d_tokens.is_some() { tokens.rows() } else { 0 }, TAPS * filters);
        dispatch!(level(), simd => for first in (0..filters).step_by(FILTER_BLOCK) {
            for tap in 0..TAPS {
                Terms::by_lane(simd, terms, regions.len(), #[inline(always)] |index| {
                    let (start, end) = (regions[index].start as u32, regions[index].end as u32);
                    let winners: u32x16<_> = block(simd, winners.row(index), first);
                    let read = winners + tap as u32 - CENTRE as u32;
                    let inside = winners.simd_lt(end) & read.simd_ge(start) & read.simd_lt(end);
                    (read * width as u32, inside.select(block(simd, d_output.row(index), first), f32x16::splat(simd, 0.0)))
                });
                for (filter, terms) in (first..).zip(terms.iter()) {
                    let row = tap * filters + filter;
                    let d_tap = &mut self.taps.of_mut(gradient)[row * width..][..width];
                    d_tap.fill(0.0);
                    terms.add_to(d_tap, tokens.values());
                    if tap == CENTRE {
                        self.bias.of_mut(gradient)[filter] = terms.iter().map(|(_, slope)| slope).sum();
                    }
                    if d_tokens.is_some() {
                        terms.iter().for_each(|(offset, slope)| products.row_mut(offset / width)[row] = slope);
                    }
                }
            }
        });
        if let Some(d_tokens) = d_tokens {
            reshape(d_tokens, tokens.rows(), width);
            multiply(d_tokens.view_mut(), products.view(), self.taps.view(weights));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::check::{check_gradients, random};

    #[test]
    fn gradients_match_finite_differences() {
        let mut initialiser = Initialiser::new(1);
        let layer = RegionConvolution::new(&mut initialiser, 5, 32, 1.0);
        let regions = [0..1, 1..1, 1..5, 5..7];
        check_gradients(
            initialiser,
            (7, 5),
            |weights, tokens, state, output| {
                layer.forward(weights, Sequences { values: tokens, rows: &regions }, state, output)
            },
            |weights, tokens, state, d_output, gradient, d_tokens| {
                layer.backward(
                    weights,
                    Sequences { values: tokens, rows: &regions },
                    state,
                    d_output,
                    gradient,
                    Some(d_tokens),
                );
            },
        );
    }

    #[test]
    fn matches_a_plain_loop_that_sees_nothing_outside_a_region() {
        let mut initialiser = Initialiser::new(1);
        let layer = RegionConvolution::new(&mut initialiser, 4, 32, 1.0);
        let (weights, tokens, regions) = (initialiser.finish(), random(7, 4, 2), [0..2, 2..2, 2..6, 6..7]);
        let (mut state, mut output) = Default::default();
        layer.forward(
            weights.values(),
            Sequences { values: &tokens, rows: &regions },
            &mut state,
            &mut output,
        );
        for (region, ours) in regions.iter().zip(output.iter_rows()) {
            for (filter, ours) in ours.iter().enumerate() {
                let product = |tap: usize, token: usize| {
                    let read = (token + tap).checked_sub(1).filter(|read| region.contains(read))?;
                    Some(crate::math::dot(
                        &weights.values()[(tap * 32 + filter) * 4..][..4],
                        tokens.row(read),
                    ))
                };
                let sums = region.clone().map(|token| (0..3).filter_map(|tap| product(tap, token)).sum());
                assert!((ours - sums.fold(0.0, f32::max)).abs() < 1e-5);
            }
        }
    }
}
