//! Convolution, ReLU and max-pooling in one layer, in one or two dimensions.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, u32x16};

use super::dense::sum_rows;
use super::sparse::{FILTER_BLOCK, NOBODY, RunningMax, Terms, block};
use super::{Block, FilterBank, Initialiser, Pooling, Size, reset, reshape};
use crate::simd::level;
use crate::{Matrix, vectorised};

/// Patches are copied out for a matrix product about this many at a time, so that they stay in cache.
const TILE: usize = 192;
/// The backward pass reads maps of about this many values together, which fit the first-level cache.
const CACHED_VALUES: usize = 4096;
/// Rows of a patch that are shorter than this are moved as one vector of this length.
const VECTOR: usize = 16;

/// Filters that keep the size of a map by seeing zeros beyond its edges, then a ReLU and max-pooling.
///
/// A map has a row of channels for each position, in reading order. Maps of any sizes lie end to end.
#[derive(Clone, Debug)]
pub struct Convolution {
    kernel: Size,
    /// A row per filter, laid out like a map of the kernel's size.
    filters: Block,
    bias: Block,
    pooling: Pooling,
}

/// What [`Convolution`] keeps between its passes.
#[derive(Default)]
pub struct ConvolutionState {
    /// How the forward pass multiplies.
    pub bank: FilterBank,
    maps: Vec<Map>,
    /// The maps with their borders of zeros.
    padded: Matrix,
    d_padded: Matrix,
    patches: Vec<f32>,
    sums: Matrix,
    /// For each window and filter, where in `padded` the patch that gave the maximum starts.
    winners: Matrix<u32>,
    /// The gradient of each maximum before the ReLU.
    slopes: Matrix,
    terms: [Terms; FILTER_BLOCK],
}

/// Where one map lies in the buffers.
struct Map {
    size: Size,
    /// Its values in `padded`, and how many there are from one of its rows to the next.
    padded: Range<usize>,
    stride: usize,
    /// Its rows of the input and of the output.
    input: Range<usize>,
    output: Range<usize>,
}

impl Convolution {
    /// A layer whose sums start at `gain` times the scale of its input. The kernel's sides must be odd,
    /// and the number of filters a multiple of [`FILTER_BLOCK`].
    pub fn new(
        initialiser: &mut Initialiser,
        kernel: Size,
        channels: usize,
        filters: usize,
        pooling: Pooling,
        gain: f32,
    ) -> Self {
        assert!(filters.is_multiple_of(FILTER_BLOCK));
        let patch = kernel.area() * channels;
        let weights = initialiser.random(filters, patch, gain / (patch as f32).sqrt());
        Self { kernel, filters: weights, bias: initialiser.zeros(1, filters), pooling }
    }

    /// The size of the output for a map of the given size.
    pub fn output_size(&self, input: Size) -> Size {
        self.pooling.output(input)
    }

    /// The number of channels in the output.
    pub fn filters(&self) -> usize {
        self.filters.rows
    }

    /// The number of multiplications for each position of the input.
    pub fn cost(&self) -> usize {
        self.filters.rows * self.filters.columns
    }

    fn channels(&self) -> usize {
        self.filters.columns / self.kernel.area()
    }

    /// The number of values in one row of a patch, which are adjacent in a map.
    fn run(&self) -> usize {
        self.filters.columns / self.kernel.rows
    }

    /// Computes the pooled map of each map of `input`.
    pub fn forward(
        &self,
        weights: &[f32],
        input: &Matrix,
        sizes: &[Size],
        state: &mut ConvolutionState,
        output: &mut Matrix,
    ) {
        let ConvolutionState { bank, maps, padded, patches, sums, winners, .. } = state;
        self.lay_out(sizes, maps);
        reset(padded, 1, maps.last().map_or(0, |map| map.padded.end) + VECTOR);
        for (inside, given) in maps.iter().flat_map(|map| self.rows_inside(map)) {
            padded.values_mut()[inside].copy_from_slice(&input.values()[given]);
        }
        reshape(output, maps.last().map_or(0, |map| map.output.end), self.filters.rows);
        reshape(winners, output.rows(), output.columns());
        let mut multiply = bank.load(self.filters.of(weights), self.filters.columns);
        for group in groups(maps, TILE, |map| map.size.area()) {
            self.convolve(&mut multiply, group, padded.values(), patches, sums);
            for map in group {
                let sums = &sums.values()[(map.input.start - group[0].input.start) * sums.columns()..];
                self.pool(self.bias.of(weights), map, sums, output, winners);
            }
        }
    }

    fn lay_out(&self, sizes: &[Size], maps: &mut Vec<Map>) {
        let mut ends = [0; 3];
        let mut take = |buffer: usize, count: usize| {
            ends[buffer] += count;
            ends[buffer] - count..ends[buffer]
        };
        maps.clear();
        maps.extend(sizes.iter().map(|&size| {
            let stride = (size.columns + self.kernel.columns - 1) * self.channels();
            let padded = take(0, (size.rows + self.kernel.rows - 1) * stride);
            Map {
                size,
                padded,
                stride,
                input: take(1, size.area()),
                output: take(2, self.output_size(size).area()),
            }
        }));
    }

    /// Each row of a map, as values of the padded buffer and as values of the input.
    fn rows_inside(&self, map: &Map) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let (channels, length) = (self.channels(), map.size.columns * self.channels());
        let corner =
            map.padded.start + self.kernel.rows / 2 * map.stride + self.kernel.columns / 2 * channels;
        (0..map.size.rows).map(move |row| {
            let (inside, given) = (corner + row * map.stride, map.input.start * channels + row * length);
            (inside..inside + length, given..given + length)
        })
    }

    /// Writes the filters' sums, without their biases, for each position of `maps`.
    fn convolve(
        &self,
        multiply: &mut impl FnMut(&mut [f32], &[f32]),
        maps: &[Map],
        padded: &[f32],
        patches: &mut Vec<f32>,
        sums: &mut Matrix,
    ) {
        let (width, filters, run, channels) =
            (self.filters.columns, self.filters.rows, self.run(), self.channels());
        let positions: usize = maps.iter().map(|map| map.size.area()).sum();
        let tile = positions.div_ceil((positions / TILE).max(1));
        reshape(sums, positions, filters);
        patches.resize(patches.len().max(tile * width + VECTOR), 0.0);
        let (mut done, mut filled) = (0, 0);
        vectorised!(for map in maps {
            for row in 0..map.size.rows {
                for column in 0..map.size.columns {
                    let origin = map.padded.start + row * map.stride + column * channels;
                    for line in 0..self.kernel.rows {
                        let (from, to) = (origin + line * map.stride, filled * width + line * run);
                        if run <= VECTOR {
                            // The next copy overwrites the surplus.
                            patches[to..to + VECTOR].copy_from_slice(&padded[from..from + VECTOR]);
                        } else {
                            patches[to..to + run].copy_from_slice(&padded[from..from + run]);
                        }
                    }
                    filled += 1;
                    if filled == tile || done + filled == positions {
                        let out = &mut sums.values_mut()[done * filters..][..filled * filters];
                        multiply(out, &patches[..filled * width]);
                        (done, filled) = (done + filled, 0);
                    }
                }
            }
        });
    }

    fn pool(&self, bias: &[f32], map: &Map, sums: &[f32], output: &mut Matrix, winners: &mut Matrix<u32>) {
        let ([bands, columns], filters, channels) =
            (self.pooling.windows(map.size), bias.len(), self.channels());
        let windows = bands.iter().flat_map(|rows| columns.iter().map(move |columns| (rows, columns)));
        dispatch!(level(), simd => for (cell, (rows, columns)) in map.output.clone().zip(windows) {
            for first in (0..filters).step_by(FILTER_BLOCK) {
                let (bias, mut contest): (f32x16<_>, _) = (block(simd, bias, first), RunningMax::new(simd));
                for row in rows.clone() {
                    for column in columns.clone() {
                        let sums: f32x16<_> = block(simd, sums, (row * map.size.columns + column) * filters + first);
                        contest.enter(simd, map.padded.start + row * map.stride + column * channels, sums + bias);
                    }
                }
                contest.store(&mut output.row_mut(cell)[first..], &mut winners.row_mut(cell)[first..]);
            }
        });
    }

    /// Writes the gradient of this layer's weights, and that of the input if it is wanted.
    ///
    /// Only a position that won its window and passed the ReLU has a gradient. That is about one in ten,
    /// so this sums over those alone instead of multiplying matrices that are mostly zeros.
    pub fn backward(
        &self,
        weights: &[f32],
        state: &mut ConvolutionState,
        d_output: &Matrix,
        gradient: &mut [f32],
        d_input: Option<&mut Matrix>,
    ) {
        reshape(&mut state.slopes, state.winners.rows(), self.filters.rows);
        let passed = state.winners.values().iter().zip(d_output.values());
        vectorised!(for (slope, (&winner, &d_value)) in state.slopes.values_mut().iter_mut().zip(passed) {
            *slope = if winner == NOBODY { 0.0 } else { d_value };
        });
        sum_rows(&state.slopes, self.bias.of_mut(gradient));
        self.filter_gradient(state, self.filters.of_mut(gradient));
        if let Some(d_input) = d_input {
            self.input_gradient(self.filters.of(weights), state, d_input);
        }
    }

    fn filter_gradient(&self, state: &mut ConvolutionState, d_filters: &mut [f32]) {
        let ConvolutionState { maps, padded, winners, slopes, terms, .. } = state;
        let (filters, run) = (self.filters.rows, self.run());
        d_filters.fill(0.0);
        let alike = maps.chunk_by(|a, b| self.kernel.rows == 1 || a.stride == b.stride);
        let groups = alike.flat_map(|maps| groups(maps, CACHED_VALUES, |map| map.padded.len()));
        dispatch!(level(), simd => for group in groups {
            let cells = group[0].output.start..group[group.len() - 1].output.end;
            for first in (0..filters).step_by(FILTER_BLOCK) {
                Terms::by_lane(simd, terms, cells.len(), #[inline(always)] |index| {
                    let cell = cells.start + index;
                    (block(simd, winners.row(cell), first), block(simd, slopes.row(cell), first))
                });
                let d_filters = d_filters.chunks_exact_mut(self.filters.columns).skip(first);
                for (d_filter, terms) in d_filters.zip(terms.iter()) {
                    for (line, d_line) in d_filter.chunks_exact_mut(run).enumerate() {
                        let source = &padded.values()[line * group[0].stride..];
                        if run < VECTOR {
                            let mut sums = [0.0; VECTOR];
                            terms.add_to(&mut sums, source);
                            crate::math::add_scaled(d_line, &sums[..run], 1.0);
                        } else {
                            terms.add_to(d_line, source);
                        }
                    }
                }
            }
        });
    }

    fn input_gradient(&self, filters: &[f32], state: &mut ConvolutionState, d_input: &mut Matrix) {
        let ConvolutionState { maps, padded, d_padded, winners, slopes, terms: [terms, ..], .. } = state;
        let (width, run, channels) = (self.filters.columns as u32, self.run(), self.channels());
        reshape(d_input, maps.last().map_or(0, |map| map.input.end), channels);
        reshape(d_padded, 1, padded.columns());
        let d_padded = d_padded.values_mut();
        for map in maps {
            d_padded[map.padded.clone()].fill(0.0);
            let [bands, columns] = self.pooling.windows(map.size);
            let windows = bands.iter().flat_map(|rows| columns.iter().map(move |columns| (rows, columns)));
            dispatch!(level(), simd => for (cell, (rows, columns)) in map.output.clone().zip(windows) {
                for row in rows.clone() {
                    for column in columns.clone() {
                        let origin = map.padded.start + row * map.stride + column * channels;
                        terms.clear(slopes.columns());
                        for first in (0..slopes.columns()).step_by(FILTER_BLOCK) {
                            let won = block::<_, u32x16<_>>(simd, winners.row(cell), first).simd_eq(origin as u32);
                            let offsets = u32x16::from_fn(simd, |lane| lane as u32 * width) + first as u32 * width;
                            terms.push(offsets, won.select(block(simd, slopes.row(cell), first), f32x16::splat(simd, 0.0)));
                        }
                        for line in 0..self.kernel.rows {
                            terms.add_to(
                                &mut d_padded[origin + line * map.stride..][..run],
                                &filters[line * run..],
                            );
                        }
                    }
                }
            });
            for (inside, given) in self.rows_inside(map) {
                d_input.values_mut()[given].copy_from_slice(&d_padded[inside]);
            }
        }
    }
}

/// Runs of maps, each ending where their `amount` reaches `least`.
fn groups(maps: &[Map], least: usize, amount: impl Fn(&Map) -> usize) -> impl Iterator<Item = &[Map]> {
    let mut total = 0;
    maps.split_inclusive(move |map| {
        total = if total >= least { 0 } else { total } + amount(map);
        total >= least
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::check::{check_gradients, random};

    fn size((rows, columns): (usize, usize)) -> Size {
        Size { rows, columns }
    }

    #[test]
    fn gradients_match_finite_differences() {
        for (kernel, channels, pooling, sizes) in [
            ((3, 3), 2, Pooling::Halve, [(3, 4), (3, 4), (2, 1)]),
            ((3, 3), 6, Pooling::Cells(size((2, 2))), [(3, 3), (1, 1), (2, 4)]),
            ((1, 5), 4, Pooling::Cells(size((1, 1))), [(1, 6), (1, 0), (1, 2)]),
            ((1, 1), 17, Pooling::Halve, [(1, 1); 3]),
        ] {
            let (mut initialiser, sizes) = (Initialiser::new(1), sizes.map(size));
            let layer = Convolution::new(&mut initialiser, size(kernel), channels, 16, pooling, 1.0);
            check_gradients(
                initialiser,
                (sizes.iter().map(|size| size.area()).sum(), channels),
                |weights, input, state, output| layer.forward(weights, input, &sizes, state, output),
                |weights, _, state, d_output, gradient, d_input| {
                    layer.backward(weights, state, d_output, gradient, Some(d_input));
                },
            );
        }
    }

    #[test]
    fn tiles_match_a_plain_loop() {
        for (rows, columns, channels) in [(1, TILE - 1, 1), (3, TILE + 1, 7), (21, 19, 3)] {
            let mut initialiser = Initialiser::new(1);
            let layer = Convolution::new(&mut initialiser, size((3, 3)), channels, 16, Pooling::Halve, 1.0);
            let (weights, input) = (initialiser.finish(), random(2 * rows * columns, channels, 2));
            let (mut state, mut output) = Default::default();
            layer.forward(weights.values(), &input, &[size((rows, columns)); 2], &mut state, &mut output);

            let pooled = layer.output_size(size((rows, columns)));
            let mut plain = vec![0f32; 2 * pooled.area()];
            for position in 0..input.rows() {
                let (map, row, column) =
                    (position / (rows * columns), position / columns % rows, position % columns);
                let taps = weights.values().chunks_exact(channels).take(9).enumerate().filter(|(tap, _)| {
                    (1..=rows).contains(&(row + tap / 3)) && (1..=columns).contains(&(column + tap % 3))
                });
                let read = |tap: usize| input.row(position + tap / 3 * columns + tap % 3 - columns - 1);
                let sum: f32 = taps.map(|(tap, weights)| crate::math::dot(weights, read(tap))).sum();
                let best = &mut plain[map * pooled.area() + row / 2 * pooled.columns + column / 2];
                *best = best.max(sum);
            }
            assert_eq!(output.rows(), plain.len());
            assert!(output.iter_rows().zip(plain).all(|(ours, plain)| (ours[0] - plain).abs() < 1e-4));
        }
    }
}
