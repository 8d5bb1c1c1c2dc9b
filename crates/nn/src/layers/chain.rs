//! A run of dense and strided layers with leaky ReLUs, for inputs of one size.

use super::{Block, Initialiser, Strided, reshape};
use crate::math::add_scaled;
use crate::product::{multiply, multiply_add, view, view_mut};
use crate::{Matrix, vectorised};

/// The slope of the ReLU below zero.
const LEAK: f32 = 0.2;
/// Patches are copied out about this many values at a time, so that they stay in cache.
const TILE: usize = 1 << 16;

/// One layer of a [`Chain`].
#[derive(Clone, Copy, Debug)]
pub enum Link {
    /// A fully connected layer, from and to these widths.
    Dense(usize, usize),
    /// A convolution with stride 2, to a smaller map with this many channels.
    Halve(Strided, usize),
    /// A transposed convolution, from a smaller map with this many channels.
    Double(Strided, usize),
}

impl Link {
    /// The layer that goes the other way.
    pub fn reversed(self) -> Self {
        match self {
            Self::Dense(inputs, outputs) => Self::Dense(outputs, inputs),
            Self::Halve(strided, channels) => Self::Double(strided, channels),
            Self::Double(strided, channels) => Self::Halve(strided, channels),
        }
    }

    /// The width of the output.
    pub fn outputs(self) -> usize {
        match self {
            Self::Dense(_, outputs) => outputs,
            Self::Halve(strided, channels) => strided.halved().area() * channels,
            Self::Double(strided, _) => strided.values(),
        }
    }

    /// The number of multiplications for one input.
    pub fn cost(self) -> usize {
        match self {
            Self::Dense(inputs, outputs) => inputs * outputs,
            Self::Halve(strided, channels) | Self::Double(strided, channels) => {
                strided.halved().area() * strided.patch() * channels
            }
        }
    }
}

/// Layers that each read the one before. Each input, whether a vector or a whole map, is one row.
///
/// A GAN wants the gradient of the weights in one pass and that of the input in another, so the backward
/// pass computes only what it is asked for.
#[derive(Clone, Debug)]
pub struct Chain {
    layers: Vec<Layer>,
}

#[derive(Clone, Debug)]
struct Layer {
    link: Link,
    /// A row per input of a dense layer, or per value of a patch.
    matrix: Block,
    bias: Block,
    is_linear: bool,
}

/// What [`Chain`] keeps between its passes.
#[derive(Default)]
pub struct ChainState {
    outputs: Vec<Matrix>,
    d_output: Matrix,
    d_input: Matrix,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    padded: Vec<f32>,
    patches: Matrix,
}

impl Chain {
    /// A chain of at least one layer. With `linear_end`, no ReLU follows the last.
    pub fn new(initialiser: &mut Initialiser, links: &[Link], linear_end: bool) -> Self {
        let layer = |(place, &link): (usize, &Link)| {
            let (rows, columns, biases) = match link {
                Link::Dense(inputs, outputs) => (inputs, outputs, outputs),
                Link::Halve(strided, channels) => (strided.patch(), channels, channels),
                Link::Double(strided, channels) => (strided.patch(), channels, strided.channels),
            };
            let fan_in = link.cost() as f32 / link.outputs() as f32;
            let matrix = initialiser.random(rows, columns, fan_in.sqrt().recip());
            let is_linear = linear_end && place + 1 == links.len();
            Layer { link, matrix, bias: initialiser.zeros(1, biases), is_linear }
        };
        Self { layers: links.iter().enumerate().map(layer).collect() }
    }

    /// The weight matrix of each layer.
    pub fn matrices(&self) -> impl Iterator<Item = Block> {
        self.layers.iter().map(|layer| layer.matrix)
    }

    /// Computes a row of output for each row of `input`.
    pub fn forward<'s>(&self, weights: &[f32], input: &Matrix, state: &'s mut ChainState) -> &'s Matrix {
        state.outputs.resize_with(self.layers.len(), Matrix::default);
        for (place, layer) in self.layers.iter().enumerate() {
            let (before, after) = state.outputs.split_at_mut(place);
            layer.forward(weights, before.last().unwrap_or(input), &mut state.scratch, &mut after[0]);
        }
        state.output()
    }

    /// Writes the gradient of the weights and that of the input, each if it is wanted.
    pub fn backward(
        &self,
        weights: &[f32],
        input: &Matrix,
        d_output: &Matrix,
        state: &mut ChainState,
        mut gradient: Option<&mut [f32]>,
        mut d_input: Option<&mut Matrix>,
    ) {
        let ChainState { outputs, d_output: slopes, d_input: next, scratch } = state;
        reshape(slopes, d_output.rows(), d_output.columns());
        slopes.values_mut().copy_from_slice(d_output.values());
        for (place, layer) in self.layers.iter().enumerate().rev() {
            if !layer.is_linear {
                vectorised!(for (slope, &output) in
                    slopes.values_mut().iter_mut().zip(outputs[place].values())
                {
                    *slope *= if output > 0.0 { 1.0 } else { LEAK };
                });
            }
            let input = outputs[..place].last().unwrap_or(input);
            if let Some(gradient) = gradient.as_deref_mut() {
                layer.weight_gradient(input, slopes, scratch, gradient);
            }
            if let Some(d_input) = if place == 0 { d_input.take() } else { Some(&mut *next) } {
                layer.apply(weights, true, slopes, scratch, d_input);
            }
            std::mem::swap(slopes, next);
        }
    }
}

impl ChainState {
    /// The output of the last forward pass.
    pub fn output(&self) -> &Matrix {
        self.outputs.last().expect("a forward pass comes first")
    }
}

impl Layer {
    fn forward(&self, weights: &[f32], input: &Matrix, scratch: &mut Scratch, output: &mut Matrix) {
        self.apply(weights, false, input, scratch, output);
        // A bias for each value of a row makes one long loop, however few the channels are.
        let bias = self.bias.of(weights).repeat(output.columns() / self.bias.columns);
        let leak = if self.is_linear { 1.0 } else { LEAK };
        vectorised!(for row in output.iter_rows_mut() {
            for (value, bias) in row.iter_mut().zip(&bias) {
                let sum = *value + bias;
                *value = if sum > 0.0 { sum } else { leak * sum };
            }
        });
    }

    /// The layer's linear map, or its transpose.
    fn apply(
        &self,
        weights: &[f32],
        transposed: bool,
        from: &Matrix,
        scratch: &mut Scratch,
        to: &mut Matrix,
    ) {
        let link = if transposed { self.link.reversed() } else { self.link };
        let (matrix, rows) = (self.matrix.view(weights), from.rows());
        reshape(to, rows, link.outputs());
        match link {
            Link::Dense(..) => {
                multiply(to.view_mut(), from.view(), if transposed { matrix.transpose() } else { matrix });
            }
            Link::Halve(strided, channels) => {
                for (large, small) in tiles(strided, from).zip(tiles_mut(strided, to)) {
                    multiply(view_mut(small, channels), scratch.gather(strided, large).view(), matrix);
                }
            }
            Link::Double(strided, channels) => {
                for (small, large) in tiles(strided, from).zip(tiles_mut(strided, to)) {
                    let Scratch { padded, patches } = scratch;
                    reshape(patches, small.len() / channels, strided.patch());
                    multiply(patches.view_mut(), view(small, channels), matrix.transpose());
                    let each = patches.values().chunks_exact(strided.halved().area() * strided.patch());
                    for (patches, map) in each.zip(large.chunks_exact_mut(strided.values())) {
                        strided.scatter(patches, padded, map);
                    }
                }
            }
        }
    }

    fn weight_gradient(&self, input: &Matrix, slopes: &Matrix, scratch: &mut Scratch, gradient: &mut [f32]) {
        let mut sums = vec![0.0; slopes.columns()];
        super::dense::sum_rows(slopes, &mut sums);
        let d_bias = self.bias.of_mut(gradient);
        d_bias.fill(0.0);
        sums.chunks_exact(d_bias.len()).for_each(|sums| add_scaled(d_bias, sums, 1.0));
        let (strided, channels, large, small) = match self.link {
            Link::Dense(..) => {
                return multiply(self.matrix.view_mut(gradient), input.view().transpose(), slopes.view());
            }
            Link::Halve(strided, channels) => (strided, channels, input, slopes),
            Link::Double(strided, channels) => (strided, channels, slopes, input),
        };
        self.matrix.of_mut(gradient).fill(0.0);
        for (large, small) in tiles(strided, large).zip(tiles(strided, small)) {
            let patches = scratch.gather(strided, large).view().transpose();
            multiply_add(self.matrix.view_mut(gradient), patches, view(small, channels), 1.0);
        }
    }
}

impl Scratch {
    /// The patches of whole maps that lie end to end.
    fn gather(&mut self, strided: Strided, maps: &[f32]) -> &Matrix {
        let positions = strided.halved().area();
        reshape(&mut self.patches, maps.len() / strided.values() * positions, strided.patch());
        let each = self.patches.values_mut().chunks_exact_mut(positions * strided.patch());
        for (map, patches) in maps.chunks_exact(strided.values()).zip(each) {
            strided.gather(map, &mut self.padded, patches);
        }
        &self.patches
    }
}

fn maps_in_a_tile(strided: Strided) -> usize {
    TILE.div_ceil(strided.halved().area() * strided.patch())
}

fn tiles(strided: Strided, maps: &Matrix) -> impl Iterator<Item = &[f32]> {
    maps.values().chunks(maps_in_a_tile(strided) * maps.columns())
}

fn tiles_mut(strided: Strided, maps: &mut Matrix) -> impl Iterator<Item = &mut [f32]> {
    let length = maps_in_a_tile(strided) * maps.columns();
    maps.values_mut().chunks_mut(length)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::Size;
    use crate::layers::check::{check_gradients, random};

    #[test]
    fn gradients_match_finite_differences() {
        for (rows, columns, channels) in [(4, 4, 1), (3, 5, 3), (1, 7, 2), (1, 1, 16)] {
            let strided = Strided { size: Size { rows, columns }, channels };
            let halve = Link::Halve(strided, 2);
            let links = [halve, Link::Dense(halve.outputs(), halve.outputs()), halve.reversed()];
            let mut initialiser = Initialiser::new(1);
            let chain = Chain::new(&mut initialiser, &links, rows == 1);
            check_gradients(
                initialiser,
                (2, strided.values()),
                |weights, input, state, output| output.clone_from(chain.forward(weights, input, state)),
                |weights, input, state, d_output, gradient, d_input| {
                    chain.backward(weights, input, d_output, state, Some(gradient), None);
                    chain.backward(weights, input, d_output, state, None, Some(d_input));
                },
            );
        }
    }

    #[test]
    fn a_batch_of_several_tiles_matches_its_rows_one_by_one() {
        let strided = Strided { size: Size { rows: 20, columns: 18 }, channels: 16 };
        let mut initialiser = Initialiser::new(1);
        let chain = Chain::new(&mut initialiser, &[Link::Halve(strided, 3), Link::Double(strided, 3)], true);
        let (weights, input) =
            (initialiser.finish(), random(maps_in_a_tile(strided) + 1, strided.values(), 2));
        let passes = |input: &Matrix| {
            let (mut state, mut gradient) = (ChainState::default(), vec![0.0; weights.columns()]);
            let output = chain.forward(weights.values(), input, &mut state).clone();
            chain.backward(weights.values(), input, &output, &mut state, Some(&mut gradient), None);
            (output, gradient)
        };
        let (output, mut gradient) = passes(&input);
        for row in 0..input.rows() {
            let (alone, share) = passes(&input.select(&[row]));
            assert!(alone.values().iter().zip(output.row(row)).all(|(a, b)| (a - b).abs() < 1e-4));
            add_scaled(&mut gradient, &share, -1.0);
        }
        assert!(gradient.iter().all(|left| left.abs() < 0.01));
    }
}
