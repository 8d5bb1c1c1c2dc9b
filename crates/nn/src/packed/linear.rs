//! A linear layer on packed weights: 8-bit where the CPU multiplies bytes, f32 elsewhere.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::quantise::{CODES, GAIN, OFFSET, quantise};
use super::tile::{self, Floats, Integers, ROWS, Vnni};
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
        vectorised!(for (square, weight) in squares.iter_mut().zip(bytemuck::cast_slice::<_, f32>(row)) {
            *square += weight * weight;
        });
    });
    let mean = (math::sum(&squares) / squares.len() as f32).max(f32::MIN_POSITIVE);
    let (e, f): (f32, f32) = (
        std::env::var("E").map_or(0.375, |e| e.parse().unwrap()),
        std::env::var("F").map_or(0.01, |e| e.parse().unwrap()),
    );
    lines(&squares.iter().map(|square| (square / mean + f).powf(e)).collect::<Vec<_>>())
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
    fn begin<S: Simd>(&mut self, simd: S, tile: usize) {
        for line in &mut self.tiles[tile] {
            for (out, bias) in line[self.first..][..PANELS].iter_mut().zip(&self.bias[self.first..]) {
                let held = if self.output == Output::Add { out.get(simd) } else { f32x16::splat(simd, 0.0) };
                out.set(held + bias.get(simd));
            }
        }
    }

    #[inline(always)]
    fn add_bytes(&mut self, vnni: impl Vnni, input: &[Operand], blocks: &[ByteBlock]) {
        let simd = vnni.simd();
        let runs = input.chunks(RESIDENT_BLOCKS).zip(blocks.chunks(RESIDENT_BLOCKS));
        for (run, (input, blocks)) in runs.enumerate() {
            for tile in 0..self.tiles.len() {
                if run == 0 {
                    self.begin(simd, tile);
                }
                for (operand, block) in input.iter().zip(blocks) {
                    let scales = &operand.scales[tile * ROWS..][..ROWS];
                    let out = &mut self.tiles[tile];
                    let first = self.first & PANELS;
                    tile::multiply(
                        Integers::<_, 4>(vnni),
                        tile::rows(&operand.words, tile * ROWS, DEPTH, DEPTH),
                        block.panels.as_flattened(),
                        PANELS,
                        Some(&block.start),
                        #[inline(always)]
                        |row, panel, sums| {
                            let out = &mut out[row][first + panel];
                            out.set(
                                (sums * block.scales[panel].get(simd)).mul_add(scales[row], out.get(simd)),
                            );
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
                if strip == 0 {
                    self.begin(simd, tile);
                }
                let out = &mut self.tiles[tile];
                let first = self.first & PANELS;
                tile::multiply(
                    Floats(simd),
                    tile::rows(&operand.words, tile * ROWS, STRIP, STRIP),
                    block.as_flattened(),
                    PANELS,
                    None,
                    #[inline(always)]
                    |row, panel, sums| {
                        let out = &mut out[row][first + panel];
                        out.set(out.get(simd) + sums);
                    },
                );
            }
        }
    }
}
