//! A frozen linear layer with a trainable low-rank detour.

use bytemuck::Zeroable;
use fearless_simd::dispatch;
use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::layers::{Block, Initialiser, reshape};
use crate::math::{add_scaled, dot};
use crate::packed::tile::ROWS;
use crate::packed::{Kernel, Line, Linear, Operand, Output, STRIP, load};
use crate::product::{View, multiply, multiply_add, view_mut};
use crate::simd::level;
use crate::transformer::Affine;
use crate::{Matrix, vectorised};

/// `x ↦ gain · x · down · up`, which is added to the output of some layers that read one input.
#[derive(Clone, Copy, Debug)]
pub(super) struct Adapter {
    down: Block,
    up: Block,
    /// The usual length of a row of the layers' weights, so that one learning rate suits all layers.
    pub gain: f32,
}

impl Adapter {
    pub fn new(initialiser: &mut Initialiser, parts: &[&Affine], rank: usize, gain: f32) -> Self {
        let inputs = parts[0].weights.columns();
        let outputs = parts.iter().map(|part| part.weights.rows()).sum();
        Self {
            down: initialiser.random(inputs, rank, 1.0 / (inputs as f32).sqrt()),
            up: initialiser.zeros(rank, outputs),
            gain,
        }
    }

    /// The root mean square length of a row of the layers' weights.
    pub fn usual_gain(parts: &[&Affine]) -> f32 {
        let mut row = vec![0.0; parts[0].weights.columns()];
        let (mut squares, mut rows) = (0.0, 0);
        for weights in parts.iter().flat_map(|part| part.weights.iter_rows()) {
            weights.convert_to_f32_slice(&mut row);
            squares += vectorised!(dot(&row, &row));
            rows += 1;
        }
        (squares / rows as f32).sqrt()
    }

    pub fn rank(&self) -> usize {
        self.down.columns
    }

    /// Adds this detour into the weights of the layers that it was made for.
    pub fn merge(&self, weights: &[f32], parts: Vec<&mut Affine>) {
        let mut first = 0;
        for Affine { weights: held, .. } in parts {
            let mut sum = Matrix::zeros(held.rows(), held.columns());
            held.values().convert_to_f32_slice(sum.values_mut());
            let up = self.up.view(weights).subcols(first, held.rows());
            multiply_add(sum.view_mut(), up.transpose(), self.down.view(weights).transpose(), self.gain);
            held.values_mut().convert_from_f32_slice(sum.values());
            first += held.rows();
        }
    }
}

/// Layers with their [`Adapter`], packed for both passes.
pub(super) struct Adapted {
    adapter: Adapter,
    linear: Linear,
    transposed: Linear,
}

/// The buffers of one product.
#[derive(Default)]
pub(super) struct Buffers {
    operands: Vec<Operand>,
    lines: Vec<Line>,
    d_narrow: Matrix,
}

impl Adapted {
    pub fn new(kernel: Kernel, parts: &[&Affine], adapter: Adapter) -> Self {
        let rows = parts.iter().flat_map(|part| part.weights.iter_rows());
        let weights = Matrix::from_rows(parts[0].weights.columns(), rows);
        let bias: Vec<f32> = parts.iter().flat_map(|part| part.bias.values()).copied().collect();
        let transposed = Linear::new(kernel, &[(&transpose(&weights), &vec![0.0; weights.columns()])]);
        Self { adapter, linear: Linear::new(kernel, &[(&weights, &bias)]), transposed }
    }

    /// Computes the output, and in `narrow` the middle of the detour, which the backward pass needs.
    pub fn forward(
        &self,
        weights: &[f32],
        input: &Matrix,
        narrow: &mut Matrix,
        buffers: &mut Buffers,
        out: Destination,
    ) {
        let Adapter { down, up, .. } = self.adapter;
        self.narrow(input, down.view(weights), narrow);
        apply(&self.linear, input, narrow, up.view(weights), &mut buffers.operands, &mut buffers.lines, out);
    }

    /// Writes the adapter's gradient, and computes that of the input.
    pub fn backward(
        &self,
        weights: &[f32],
        Kept { input, narrow }: Kept,
        d_output: &Matrix,
        Buffers { operands, lines, d_narrow }: &mut Buffers,
        gradient: &mut [f32],
        d_input: Destination,
    ) {
        let Adapter { down, up, .. } = self.adapter;
        self.narrow(d_output, up.view(weights).transpose(), d_narrow);
        multiply(up.view_mut(gradient), narrow.view().transpose(), d_output.view());
        multiply(down.view_mut(gradient), input.view().transpose(), d_narrow.view());
        apply(&self.transposed, d_output, d_narrow, down.view(weights).transpose(), operands, lines, d_input);
    }

    fn narrow(&self, wide: &Matrix, factors: View, narrow: &mut Matrix) {
        crate::layers::reset(narrow, wide.rows(), factors.ncols());
        multiply_add(narrow.view_mut(), wide.view(), factors, self.adapter.gain);
    }
}

/// What the backward pass needs of the forward one.
pub(super) struct Kept<'a> {
    pub input: &'a Matrix,
    pub narrow: &'a Matrix,
}

/// Where a product goes, and whether it replaces what is there or adds to it.
pub(super) struct Destination<'a> {
    pub out: &'a mut Matrix,
    pub output: Output,
}

/// `linear(input) + narrow · up`, a strip at a time, so that the sum is taken in the cache.
fn apply(
    linear: &Linear,
    input: &Matrix,
    narrow: &Matrix,
    up: View,
    operands: &mut Vec<Operand>,
    lines: &mut Vec<Line>,
    Destination { out, output }: Destination,
) {
    let (rows, strips) = (input.rows(), input.columns().div_ceil(STRIP));
    operands.resize_with(strips.max(operands.len()), Operand::default);
    let operands = &mut operands[..strips];
    operands.iter_mut().enumerate().for_each(|(strip, operand)| operand.reset(linear, strip, rows));
    dispatch!(level(), simd => for (row, values) in input.iter_rows().enumerate() {
        for (operand, values) in operands.iter_mut().zip(values.chunks(STRIP)) {
            let mut line = Line::zeroed();
            let slots: &mut [f32; STRIP] = bytemuck::cast_mut(&mut line);
            match values.first_chunk() {
                Some(whole) => *slots = *whole,
                None => slots[..values.len()].copy_from_slice(values),
            }
            operand.set(simd, row, load(simd, &line));
        }
    });

    reshape(out, rows, up.ncols());
    lines.resize(rows.next_multiple_of(ROWS), Line::zeroed());
    for strip in 0..linear.strips() {
        linear.apply(operands, strip, lines, Output::Replace);
        let (first, width) = (strip * STRIP, STRIP.min(up.ncols() - strip * STRIP));
        let sums: &mut [f32] = bytemuck::cast_slice_mut(&mut lines[..rows]);
        multiply_add(
            view_mut(sums, STRIP).subcols_mut(0, width),
            narrow.view(),
            up.subcols(first, width),
            1.0,
        );
        vectorised!(for (out, sums) in out.iter_rows_mut().zip(sums.chunks_exact(STRIP)) {
            let (out, sums) = (&mut out[first..][..width], &sums[..width]);
            if output == Output::Add { add_scaled(out, sums, 1.0) } else { out.copy_from_slice(sums) }
        });
    }
}

fn transpose(matrix: &Matrix<f16>) -> Matrix<f16> {
    /// So many values fill a cache line of the result.
    const BAND: usize = 32;
    let mut transposed = Matrix::zeros(matrix.columns(), matrix.rows());
    for (band, rows) in matrix.values().chunks(BAND * matrix.columns()).enumerate() {
        for (column, out) in transposed.iter_rows_mut().enumerate() {
            let values = rows[column..].iter().step_by(matrix.columns());
            out[band * BAND..].iter_mut().zip(values).for_each(|(out, value)| *out = *value);
        }
    }
    transposed
}
