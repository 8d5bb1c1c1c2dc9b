//! A linear layer on packed weights: 8-bit where the CPU multiplies bytes, f32 elsewhere.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::kernel::prefetch;
use super::quantise::{CODES, GAIN, OFFSET, quantise};
use super::tile::{self, Column, Floats, Integers, ROWS, Vnni};
use super::{Kernel, LANES, Lanes, Line, STRIP, VECTORS, Vectors, Words, lines, load, with_vnni};
use crate::simd::level;
use crate::{Matrix, math, vectorised};

/// Panels in a block of weights, which joins one strip of the input to half a strip of the output.
const PANELS: usize = 4;
const COLUMNS: usize = PANELS * LANES;
/// Words in a quantised line.
const DEPTH: usize = CODES * LANES;
/// So many 8-bit blocks stay in the first-level cache while all rows go past.
const RESIDENT_BLOCKS: usize = 3;
const RESIDENT_LINES: usize = RESIDENT_BLOCKS * size_of::<ByteBlock>() / size_of::<Words>();

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ByteBlock {
    /// What cancels the offset of the unsigned activations.
    start: [Words; PANELS],
    panels: [[Words; DEPTH]; PANELS],
    scales: [Lanes; PANELS],
}

type FloatBlock = [[Words; STRIP]; PANELS];

/// `x ↦ W x + b`, with both sides padded by zeros to whole strips.
pub(crate) struct Linear {
    kernel: Kernel,
    bias: Vec<Line>,
    /// A factor for each input, which the 8-bit weights are divided by.
    balance: Vec<Line>,
    /// The blocks in order of use. Only the kernel's own kind is filled.
    bytes: Vec<ByteBlock>,
    floats: Vec<FloatBlock>,
}

/// One strip of a [`Linear`] layer's input, in the form that its kernel reads.
#[derive(Default)]
pub(crate) struct Operand {
    /// The layer's `balance` for this strip, if it takes bytes.
    balance: Option<Line>,
    words: Vec<Words>,
    scales: Vec<f32>,
}

/// What a product does with the values that its output held.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Output {
    Replace,
    Add,
}

impl Operand {
    /// Makes room for `rows` rows of the given strip of `layer`'s input.
    pub fn reset(&mut self, layer: &Linear, strip: usize, rows: usize) {
        self.balance = layer.balance.get(strip).copied();
        let rows = rows.next_multiple_of(ROWS);
        self.words.resize(rows * if self.balance.is_some() { CODES } else { VECTORS }, Words::zeroed());
        self.scales.resize(rows, 0.0);
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, simd: S, row: usize, mut line: Vectors<S>) {
        if let Some(balance) = &self.balance {
            for (vector, balance) in line.iter_mut().zip(balance) {
                *vector *= balance.get(simd);
            }
            self.scales[row] = quantise(line, &mut self.words[row * CODES..]);
        } else {
            for (words, vector) in self.words[row * VECTORS..][..VECTORS].iter_mut().zip(line) {
                words.set(vector.bitcast::<fearless_simd::u32x16<S>>());
            }
        }
    }
}

impl Linear {
    /// Packs the layers in `parts`, pairs of weights and biases, as one. Each part begins a new strip.
    pub fn new(kernel: Kernel, parts: &[(&Matrix<f16>, &[f32])]) -> Self {
        let bias: Vec<Line> = parts.iter().flat_map(|(_, bias)| lines(bias)).collect();
        let strips = parts[0].0.columns().div_ceil(STRIP);
        let blocks = bias.len() * STRIP / COLUMNS * strips;
        let mut layer = Self { kernel, bias, balance: vec![], bytes: vec![], floats: vec![] };
        if kernel.is_portable() {
            layer.floats = bytemuck::zeroed_vec(blocks);
            for_each_row(parts, |output, row| {
                for (block, line) in layer.floats[output / COLUMNS * strips..].iter_mut().zip(row) {
                    scatter(&mut block[output / LANES % PANELS], output, bytemuck::cast_slice(line));
                }
            });
        } else {
            layer.balance = balance(parts);
            layer.bytes = bytemuck::zeroed_vec(blocks);
            let inverse: Vec<f32> =
                bytemuck::cast_slice(&layer.balance).iter().map(|b: &f32| 1.0 / b).collect();
            let inverse = lines(&inverse);
            for_each_row(parts, |output, row| {
                let blocks = &mut layer.bytes[output / COLUMNS * strips..];
                dispatch!(level(), simd => for ((block, line), inverse) in blocks.iter_mut().zip(row).zip(&inverse) {
                    block.set(simd, output, line, inverse);
                });
            });
        }
        layer
    }

    /// Strips in the output.
    pub fn strips(&self) -> usize {
        self.bias.len()
    }

    /// Computes one strip of the output. `out` has a line per row, rounded up to whole tiles.
    pub fn apply(&self, input: &[Operand], strip: usize, out: &mut [Line], output: Output) {
        let (tiles, rest) = out.as_chunks_mut::<ROWS>();
        debug_assert!(rest.is_empty());
        for half in 0..VECTORS / PANELS {
            let first = (strip * VECTORS / PANELS + half) * input.len();
            let mut half = Half { tiles, bias: &self.bias[strip], first: half * PANELS, output };
            with_vnni!(
                self.kernel,
                vnni => half.add_bytes(vnni, input, &self.bytes[first..]),
                else dispatch!(level(), simd => half.add_floats(simd, input, &self.floats[first..]))
            );
        }
    }
}

impl ByteBlock {
    /// Stores one line of the weights of the given output.
    #[inline(always)]
    fn set<S: Simd>(&mut self, simd: S, output: usize, line: &Line, factors: &Line) {
        let (panel, lane) = (output / LANES % PANELS, output % LANES);
        let mut line = load(simd, line);
        for (vector, factors) in line.iter_mut().zip(factors) {
            *vector *= factors.get(simd);
        }
        let mut codes = [Words::zeroed(); CODES];
        self.scales[panel].0[lane] = quantise(line, &mut codes) / GAIN;
        let bytes: &mut [u8; STRIP] = bytemuck::cast_mut(&mut codes);
        let total = bytes.iter().map(|&byte| i32::from(byte) - OFFSET).sum::<i32>();
        self.start[panel].0[lane] = (-OFFSET * total).cast_unsigned();
        bytes.iter_mut().for_each(|byte| *byte ^= OFFSET as u8);
        scatter(&mut self.panels[panel], output, bytemuck::cast_slice(&codes));
    }
}

/// Writes `words` down the output's column of a panel.
#[inline(always)]
fn scatter(panel: &mut [Words], output: usize, words: &[u32]) {
    for (step, &word) in panel.iter_mut().zip(words) {
        step.0[output % LANES] = word;
    }
}

/// Calls `visit` with the number and the weights of each output.
fn for_each_row(parts: &[(&Matrix<f16>, &[f32])], mut visit: impl FnMut(usize, &[Line])) {
    let mut row: Vec<Line> = bytemuck::zeroed_vec(parts[0].0.columns().div_ceil(STRIP));
    let mut first = 0;
    for (weights, _) in parts {
        for (output, weights) in weights.iter_rows().enumerate() {
            weights.convert_to_f32_slice(&mut bytemuck::cast_slice_mut(&mut row)[..weights.len()]);
            visit(first + output, &row);
        }
        first += weights.rows().next_multiple_of(STRIP);
    }
}

/// A factor for each input that evens out the sizes of both sides, as in SmoothQuant but with no data:
/// training gives small weights to the channels whose values are large.
fn balance(parts: &[(&Matrix<f16>, &[f32])]) -> Vec<Line> {
    let mut squares = vec![0.0; parts[0].0.columns().next_multiple_of(STRIP)];
    for_each_row(parts, |_, row| {
        let row: &[f32] = bytemuck::cast_slice(row);
        // Every output has the same say, however large its weights.
        let share = 1.0 / vectorised!(math::dot(row, row)).max(1e-20);
        vectorised!(for (square, weight) in squares.iter_mut().zip(row) {
            *square += share * weight * weight;
        });
    });
    let mean = (math::sum(&squares) / squares.len() as f32).max(f32::MIN_POSITIVE);
    lines(&squares.iter().map(|square| (square / mean + 0.01).sqrt()).collect::<Vec<_>>())
}

/// Half a strip of the output, while it is being summed.
struct Half<'a> {
    tiles: &'a mut [[Line; ROWS]],
    bias: &'a Line,
    /// The first vector of each line that belongs to this half.
    first: usize,
    output: Output,
}

impl Half<'_> {
    #[inline(always)]
    fn add_bytes<V: Vnni>(&mut self, vnni: V, input: &[Operand], blocks: &[ByteBlock]) {
        let simd = vnni.simd();
        for run in (0..input.len()).step_by(RESIDENT_BLOCKS) {
            let end = (run + RESIDENT_BLOCKS).min(input.len());
            // The blocks that come next are fetched from memory while these are at work.
            let mut next = bytemuck::cast_slice::<_, Words>(&blocks[end..]).iter().take(RESIDENT_LINES);
            for tile in 0..self.tiles.len() {
                for strip in run..end {
                    next.by_ref().take(4).for_each(prefetch);
                    let (operand, block) = (&input[strip], &blocks[strip]);
                    let scales = &operand.scales.as_chunks().0[tile];
                    tile::multiply(
                        Integers::<_, 4>(vnni),
                        tile::rows(&operand.words, tile * ROWS, DEPTH, DEPTH),
                        block.panels.as_flattened(),
                        PANELS,
                        (!V::TAKES_OFFSET_OFF).then_some(&block.start),
                        #[inline(always)]
                        |panel, columns| {
                            self.add(simd, strip, tile, panel, columns, Some((scales, &block.scales)))
                        },
                    );
                }
            }
        }
    }

    #[inline(always)]
    fn add_floats<S: Simd>(&mut self, simd: S, input: &[Operand], blocks: &[FloatBlock]) {
        for (strip, (operand, block)) in input.iter().zip(blocks).enumerate() {
            for tile in 0..self.tiles.len() {
                tile::multiply(
                    Floats(simd),
                    tile::rows(&operand.words, tile * ROWS, STRIP, STRIP),
                    block.as_flattened(),
                    PANELS,
                    None,
                    #[inline(always)]
                    |panel, columns| self.add(simd, strip, tile, panel, columns, None),
                );
            }
        }
    }

    /// Adds what one strip of the input gives, times the scales of its rows and columns if it has any.
    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        strip: usize,
        tile: usize,
        panel: usize,
        columns: &[Column<S>],
        scales: Option<(&[f32; ROWS], &[Lanes; PANELS])>,
    ) {
        let (out, first) = (&mut self.tiles[tile], (self.first & PANELS) + panel);
        let row_scales = scales.map_or([1.0; ROWS], |scales| *scales.0);
        // Expanded once for each way to begin, which keeps the choice out of the unrolled loops.
        macro_rules! add_to {
            (|$held:ident, $bias:ident| $base:expr) => {
                for (index, column) in columns.iter().enumerate() {
                    let $bias = self.bias[first + index].get(simd);
                    let column_scales = match scales {
                        Some(scales) => scales.1[panel + index].get(simd),
                        None => f32x16::splat(simd, 1.0),
                    };
                    for row in 0..ROWS {
                        let out = &mut out[row][first + index];
                        let $held = out.get(simd);
                        out.set((column[row] * column_scales).mul_add(row_scales[row], $base));
                    }
                }
            };
        }
        match (strip, self.output) {
            (0, Output::Replace) => add_to!(|_held, bias| bias),
            (0, Output::Add) => add_to!(|held, bias| held + bias),
            _ => add_to!(|held, _bias| held),
        }
    }
}
