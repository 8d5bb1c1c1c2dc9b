//! Convolution, ReLU and one maximum per filter, over each region of a sequence of tokens.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::sparse::Terms;
use super::{Block, Initialiser, reset, reshape};
use crate::product::multiply;
use crate::{Matrix, vectorised};

/// A filter reads the token before, the token itself and the token after.
const TAPS: usize = 3;

/// Filters of width 3 that see zeros beyond the edges of a region.
///
/// Each token is multiplied by all three taps at once, and the products of adjacent tokens are then added.
/// That needs neither padding nor a copy of each window.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegionConvolution {
    /// A row for each tap and filter.
    taps: Block,
    bias: Block,
}

/// Groups the rows of a matrix of tokens into regions.
#[derive(Debug, Default)]
pub struct Regions {
    /// The rows, region after region.
    pub order: Vec<usize>,
    /// The part of `order` that each region covers.
    pub ranges: Vec<Range<usize>>,
}

/// What [`RegionConvolution`] keeps between its passes.
#[derive(Default)]
pub struct RegionState {
    products: Matrix,
    /// For each region and filter, the place in the order that gave the maximum, or `SILENT`.
    winners: Matrix<u32>,
    terms: Terms,
}

/// The winner of a filter that the ReLU cut off everywhere in a region.
const SILENT: u32 = u32::MAX;

impl RegionConvolution {
    /// A layer for tokens of `width` values, whose sums start at `gain` times the scale of those values.
    pub fn new(initialiser: &mut Initialiser, width: usize, filters: usize, gain: f32) -> Self {
        let taps = initialiser.random(TAPS * filters, width, gain / ((TAPS * width) as f32).sqrt());
        Self { taps, bias: initialiser.zeros(1, filters) }
    }

    /// Computes a row of `output` for each region. An empty one gives zeros.
    pub fn forward(
        &self,
        weights: &[f32],
        (tokens, Regions { order, ranges: regions }): (&Matrix, &Regions),
        state: &mut RegionState,
        output: &mut Matrix,
    ) {
        let RegionState { products, winners, .. } = state;
        let filters = self.bias.columns;
        reshape(products, tokens.rows(), TAPS * filters);
        multiply(products.view_mut(), tokens.view(), self.taps.view(weights).transpose());
        reset(output, regions.len(), filters);
        reshape(winners, regions.len(), filters);
        winners.values_mut().fill(SILENT);
        let (bias, edge) = (self.bias.of(weights), vec![0.0; filters]);
        vectorised!(for (index, region) in regions.iter().enumerate() {
            for token in region.clone() {
                let taps = [0, 1, 2].map(|tap| match read_by(tap, token, region) {
                    Some(read) => &products.row(order[read])[tap * filters..],
                    None => &edge,
                });
                compete(taps, bias, token as u32, output.row_mut(index), winners.row_mut(index));
            }
        });
    }

    /// Writes the gradient of this layer's weights, and that of the tokens if it is wanted.
    pub fn backward(
        &self,
        weights: &[f32],
        (tokens, Regions { order, ranges: regions }): (&Matrix, &Regions),
        state: &mut RegionState,
        d_output: &Matrix,
        gradient: &mut [f32],
        d_tokens: Option<&mut Matrix>,
    ) {
        let RegionState { products, winners, terms } = state;
        let (filters, width) = (self.bias.columns, tokens.columns());
        reset(products, if d_tokens.is_some() { tokens.rows() } else { 0 }, TAPS * filters);
        // Only the winning position of each max-pool gets a gradient, so this touches one window per
        // filter and region instead of every token.
        let mut wins = vec![(0, 0.0); if order.is_empty() { 0 } else { regions.len() }];
        vectorised!(for filter in 0..filters {
            for (region, win) in wins.iter_mut().enumerate() {
                let (winner, slope) = (winners.row(region)[filter], d_output.row(region)[filter]);
                *win = (winner as usize, std::hint::select_unpredictable(winner == SILENT, 0.0, slope));
            }
            self.bias.of_mut(gradient)[filter] = wins.iter().map(|win| win.1).sum();
            for tap in 0..TAPS {
                let row = tap * filters + filter;
                let reads = wins.iter().zip(regions).map(|(&(winner, slope), region)| {
                    let read = winner.wrapping_add(tap).wrapping_sub(1);
                    let inside = read.wrapping_sub(region.start) < region.end - region.start;
                    (order[read.min(order.len() - 1)], std::hint::select_unpredictable(inside, slope, 0.0))
                });
                terms.refill(reads.clone().map(|(read, slope)| ((read * width) as u32, slope)));
                let d_tap = &mut self.taps.of_mut(gradient)[row * width..][..width];
                d_tap.fill(0.0);
                terms.add_to(d_tap, tokens.values());
                if d_tokens.is_some() {
                    for (read, slope) in reads.filter(|read| read.1 != 0.0) {
                        products.row_mut(read)[row] = slope;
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

/// The token that `tap` reads when the filter is centred on `token`, unless it lies outside the region.
#[inline(always)]
fn read_by(tap: usize, token: usize, region: &Range<usize>) -> Option<usize> {
    (token + tap).checked_sub(1).filter(|read| region.contains(read))
}

/// Lets `token` take over each filter for which its sum is the greatest so far.
#[inline(always)]
fn compete(taps: [&[f32]; TAPS], bias: &[f32], token: u32, best: &mut [f32], winners: &mut [u32]) {
    let count = bias.len();
    let (before, centre, after) = (&taps[0][..count], &taps[1][..count], &taps[2][..count]);
    let (best, winners) = (&mut best[..count], &mut winners[..count]);
    for filter in 0..count {
        let sum = before[filter] + centre[filter] + after[filter] + bias[filter];
        winners[filter] = if sum > best[filter] { token } else { winners[filter] };
        best[filter] = if sum > best[filter] { sum } else { best[filter] };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::check::{check_gradients, random};

    #[test]
    fn gradients_match_finite_differences() {
        let mut initialiser = Initialiser::new(1);
        let layer = RegionConvolution::new(&mut initialiser, 5, 7, 1.0);
        let regions = Regions { order: vec![6, 0, 1, 4, 5, 2, 3], ranges: vec![0..1, 1..1, 1..5, 5..7] };
        check_gradients(
            initialiser,
            (7, 5),
            |weights, tokens, state, output| layer.forward(weights, (tokens, &regions), state, output),
            |weights, tokens, state, d_output, gradient, d_tokens| {
                layer.backward(weights, (tokens, &regions), state, d_output, gradient, Some(d_tokens));
            },
        );
    }

    #[test]
    fn a_region_does_not_see_its_neighbours() {
        let mut initialiser = Initialiser::new(1);
        let layer = RegionConvolution::new(&mut initialiser, 4, 33, 1.0);
        let (weights, tokens) = (initialiser.finish(), random(6, 4, 2));
        let (mut state, mut among, mut alone) = Default::default();
        let all = Regions { order: (0..6).collect(), ranges: vec![0..2, 2..4, 4..6] };
        let one = Regions { order: vec![0, 1], ranges: vec![0..0, 0..2] };
        layer.forward(weights.values(), (&tokens, &all), &mut state, &mut among);
        layer.forward(weights.values(), (&tokens.select(&[2, 3]), &one), &mut state, &mut alone);
        assert!(among.row(1).iter().zip(alone.row(1)).all(|(a, b)| (a - b).abs() < 1e-5));
        assert!(alone.row(0).iter().all(|&value| value == 0.0));
    }
}
