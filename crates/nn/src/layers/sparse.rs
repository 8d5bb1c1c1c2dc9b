//! Weighted sums of a few rows: what is left of a matrix product after a ReLU and a max-pool.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

/// Pooling layers work on this many filters at once, so their number of filters is a multiple of it.
pub const FILTER_BLOCK: usize = 16;

/// A list of offsets with factors. It is filled without branches, since candidates are dropped at random.
#[derive(Default)]
pub(super) struct Terms {
    offsets: Vec<u32>,
    factors: Vec<f32>,
    count: usize,
}

impl Terms {
    /// Empties the list, and makes room for `candidates`.
    #[inline(always)]
    pub fn clear(&mut self, candidates: usize) {
        if self.offsets.len() < candidates + FILTER_BLOCK {
            self.offsets.resize(candidates + FILTER_BLOCK, 0);
            self.factors.resize(candidates + FILTER_BLOCK, 0.0);
        }
        self.count = 0;
    }

    /// Appends the candidates whose factor is not zero.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, offsets: u32x16<S>, factors: f32x16<S>) {
        let (kept, count) = (factors.simd_ne(0.0), self.count);
        offsets.compress(kept).store_slice(&mut self.offsets[count..][..FILTER_BLOCK]);
        factors.compress(kept).store_slice(&mut self.factors[count..][..FILTER_BLOCK]);
        self.count += kept.to_bitmask().count_ones() as usize;
    }

    /// Refills a list for each lane, from the `rows` rows of offsets and factors that `row` gives.
    #[inline(always)]
    pub fn by_lane<S: Simd>(
        simd: S,
        lists: &mut [Self; FILTER_BLOCK],
        rows: usize,
        row: impl Fn(usize) -> (u32x16<S>, f32x16<S>),
    ) {
        for list in lists.iter_mut() {
            list.clear(rows);
        }
        for first in (0..rows).step_by(FILTER_BLOCK) {
            let [mut offsets, mut factors] = [[u32x16::splat(simd, 0); FILTER_BLOCK]; 2];
            for index in 0..FILTER_BLOCK.min(rows - first) {
                let (row_offsets, row_factors) = row(first + index);
                (offsets[index], factors[index]) = (row_offsets, row_factors.bitcast());
            }
            let (offsets, factors) = (transpose(offsets), transpose(factors));
            for lane in 0..FILTER_BLOCK {
                lists[lane].push(offsets[lane], factors[lane].bitcast());
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, f32)> {
        self.offsets[..self.count]
            .iter()
            .zip(&self.factors)
            .map(|(&offset, &factor)| (offset as usize, factor))
    }

    /// `out += Σ factor * source[offset..]`.
    #[inline(always)]
    pub fn add_to(&self, out: &mut [f32], source: &[f32]) {
        // The widths of common layers take one pass, or equal ones.
        let mut done = self.add_blocks::<192>(out, source, 0);
        if done < out.len() {
            done = self.add_blocks::<128>(out, source, done);
            done = self.add_blocks::<96>(out, source, done);
        }
        if done < out.len() {
            done = self.add_blocks::<64>(out, source, done);
            done = self.add_blocks::<16>(out, source, done);
            done = self.add_blocks::<4>(out, source, done);
            self.add_blocks::<1>(out, source, done);
        }
    }

    /// Adds as many blocks of `WIDTH` as fit after `done`, keeping each in registers.
    #[inline(always)]
    fn add_blocks<const WIDTH: usize>(&self, out: &mut [f32], source: &[f32], mut done: usize) -> usize {
        for block in out[done..].as_chunks_mut::<WIDTH>().0 {
            let (mut sums, source) = (*block, &source[done..]);
            for (offset, factor) in self.iter() {
                let values = &source[offset..offset + WIDTH];
                for lane in 0..WIDTH {
                    sums[lane] += factor * values[lane];
                }
            }
            *block = sums;
            done += WIDTH;
        }
        done
    }
}

/// Four perfect shuffles of sixteen vectors swap rows and lanes.
#[inline(always)]
pub(super) fn transpose<S: Simd>(mut rows: [u32x16<S>; FILTER_BLOCK]) -> [u32x16<S>; FILTER_BLOCK] {
    for _ in 0..4 {
        let before = rows;
        for pair in 0..FILTER_BLOCK / 2 {
            (rows[2 * pair], rows[2 * pair + 1]) = before[pair].interleave(before[pair + FILTER_BLOCK / 2]);
        }
    }
    rows
}

/// The block of filters that starts at `first`.
#[inline(always)]
pub(super) fn block<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], first: usize) -> V {
    V::from_slice(simd, &values[first..first + FILTER_BLOCK])
}

/// The winner of a filter that the ReLU cuts off everywhere.
pub(super) const NOBODY: u32 = u32::MAX;

/// The running maximum of a block of filters after a ReLU, and which candidate gave it.
pub(super) struct RunningMax<S: Simd> {
    best: f32x16<S>,
    winners: u32x16<S>,
}

impl<S: Simd> RunningMax<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { best: f32x16::splat(simd, 0.0), winners: u32x16::splat(simd, NOBODY) }
    }

    #[inline(always)]
    pub fn enter(&mut self, simd: S, candidate: usize, sums: f32x16<S>) {
        let wins = sums.simd_gt(self.best);
        self.best = wins.select(sums, self.best);
        self.winners = wins.select(u32x16::splat(simd, candidate as u32), self.winners);
    }

    #[inline(always)]
    pub fn store(self, best: &mut [f32], winners: &mut [u32]) {
        self.best.store_slice(&mut best[..FILTER_BLOCK]);
        self.winners.store_slice(&mut winners[..FILTER_BLOCK]);
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::layers::check::random;

    #[test]
    fn lists_by_lane_match_a_plain_loop_at_block_edges() {
        let source = random(1, 600, 1).into_values();
        for (rows, width) in [(0, 5), (1, 192), (15, 96), (16, 17), (17, 343), (40, 130)] {
            let factors = random(rows, FILTER_BLOCK, 2).map(|factor| factor.max(0.0));
            let offset = |row: usize, lane: usize| 3 * row + 5 * lane;
            for level in [crate::simd::level(), Level::baseline()] {
                let mut lists = Default::default();
                dispatch!(level, simd => Terms::by_lane(simd, &mut lists, rows, |row| {
                    (u32x16::from_fn(simd, |lane| offset(row, lane) as u32), block(simd, factors.row(row), 0))
                }));
                for (lane, list) in lists.iter().enumerate() {
                    let mut out = vec![1.0; width];
                    dispatch!(level, _simd => list.add_to(&mut out, &source));
                    let term = |at, row| factors.row(row)[lane] * source[offset(row, lane) + at];
                    let plain = (0..width).map(|at| (0..rows).fold(1.0, |sum, row| sum + term(at, row)));
                    assert_eq!(out, plain.collect::<Vec<f32>>());
                }
            }
        }
    }
}
