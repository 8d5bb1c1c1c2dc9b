//! Takes one group of sequences through the network, a strip at a time.

use std::cell::RefCell;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use half::bf16;
use rayon::prelude::*;

use super::attention::Attention;
use super::gelu::gelu;
use super::{Affine, Encoded, Layer, Norm, OutputRequest, Transformer};
use crate::Matrix;
use crate::layers::reshape;
use crate::packed::tile::ROWS;
use crate::packed::{Kernel, Line, Linear, Operand, Output, STRIP, lines, load, store};
use crate::simd::level;

pub(super) struct PackedNorm {
    scale: Vec<Line>,
    shift: Vec<Line>,
}

pub(super) struct PackedLayer {
    attention_norm: PackedNorm,
    /// Queries, then keys, then values.
    project: Linear,
    merge: Linear,
    feed_norm: PackedNorm,
    expand: Linear,
    contract: Linear,
}

impl PackedNorm {
    pub fn new(norm: &Norm) -> Self {
        Self { scale: lines(norm.scale.values()), shift: lines(norm.shift.values()) }
    }
}

impl PackedLayer {
    pub fn new(layer: &Layer, kernel: Kernel) -> Self {
        let pack = |parts: &[&Affine]| {
            let parts: Vec<_> = parts.iter().map(|part| (&part.weights, part.bias.values())).collect();
            Linear::new(kernel, &parts)
        };
        Self {
            attention_norm: PackedNorm::new(&layer.attention_norm),
            project: pack(&[&layer.query, &layer.key, &layer.value]),
            merge: pack(&[&layer.merge]),
            feed_norm: PackedNorm::new(&layer.feed_norm),
            expand: pack(&[&layer.expand]),
            contract: pack(&[&layer.contract]),
        }
    }
}

/// The buffers of one group, kept for the next.
#[derive(Default)]
pub(super) struct Workspace {
    embedded: Vec<f32>,
    /// The residual stream, strip by strip.
    stream: Vec<Vec<Line>>,
    /// The mean and the inverse deviation of each row of the stream.
    moments: Vec<(f32, f32)>,
    /// What the first product of a branch reads.
    normalised: Vec<Operand>,
    /// What the second product of a branch reads.
    hidden: Vec<Operand>,
}

/// The buffers for one strip of a branch.
#[derive(Default)]
struct Scratch {
    strips: [Vec<Line>; 3],
    attention: Attention,
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

impl Workspace {
    /// Encodes the sequences. With `spread`, the strips of each step are shared among the threads.
    pub fn encode(
        &mut self,
        network: &Transformer,
        lengths: &[usize],
        wanted: OutputRequest,
        spread: bool,
        embed: &dyn Fn(usize, &mut [f32]),
    ) -> Vec<Encoded> {
        let width = network.width();
        self.embed(width, lengths, embed);
        let mut encoded: Vec<_> = (lengths.iter())
            .map(|&length| Encoded {
                firsts: Matrix::zeros(wanted.states, width),
                means: Matrix::zeros(wanted.states, width),
                tokens: Matrix::zeros(if wanted.tokens { length } else { 0 }, width),
            })
            .collect();
        let summary = |state: usize| (state + wanted.states).checked_sub(network.layers() + 1);

        for (state, layer) in network.layers.iter().enumerate() {
            let report = summary(state).map(|row| (row, &mut encoded[..]));
            self.layer(network, layer, lengths, spread, report);
        }

        let report = summary(network.layers()).map(|row| (row, &mut encoded[..]));
        self.normalise(network, &network.last_norm, None, lengths, report);
        for (row, token) in encoded.iter_mut().flat_map(|encoded| encoded.tokens.iter_rows_mut()).enumerate()
        {
            crate::vectorised!(for (token, strip) in token.chunks_mut(STRIP).zip(&self.stream) {
                for (out, &value) in token.iter_mut().zip(bytemuck::cast_slice(&strip[row])) {
                    *out = bf16::from_f32(value);
                }
            });
        }
        encoded
    }

    /// Writes the stream as it leaves the first `layers` layers.
    pub fn first_layers(
        &mut self,
        network: &Transformer,
        layers: usize,
        lengths: &[usize],
        embed: &dyn Fn(usize, &mut [f32]),
        out: &mut Matrix,
    ) {
        self.embed(network.width(), lengths, embed);
        network.layers[..layers].iter().for_each(|layer| self.layer(network, layer, lengths, false, None));
        reshape(out, lengths.iter().sum(), network.width());
        for (row, token) in out.iter_rows_mut().enumerate() {
            for (values, strip) in token.chunks_mut(STRIP).zip(&self.stream) {
                values.copy_from_slice(&bytemuck::cast_slice(&strip[row])[..values.len()]);
            }
        }
    }

    fn layer(
        &mut self,
        network: &Transformer,
        layer: &PackedLayer,
        lengths: &[usize],
        spread: bool,
        report: Option<(usize, &mut [Encoded])>,
    ) {
        let (width, rows) = (network.width(), lengths.iter().sum::<usize>());
        let (strips, padded) = (self.stream.len(), self.stream[0].len());
        self.normalise(network, &layer.attention_norm, Some(&layer.project), lengths, report);
        self.branch(strips, &layer.merge, spread, |input, strip, scratch, out| {
            for (part, lines) in scratch.strips.iter_mut().enumerate() {
                lines.resize(padded, Line::zeroed());
                layer.project.apply(input, part * strips + strip, lines, Output::Replace);
            }
            let head = width / network.weights.heads;
            scratch.attention.attend(network.kernel, head, lengths, &mut scratch.strips);
            dispatch!(level(), simd => for (row, line) in scratch.strips[0][..rows].iter().enumerate() {
                out.set(simd, row, load(simd, line));
            });
        });

        self.normalise(network, &layer.feed_norm, Some(&layer.expand), lengths, None);
        self.branch(layer.expand.strips(), &layer.contract, spread, |input, strip, scratch, out| {
            let lines = &mut scratch.strips[0];
            lines.resize(padded, Line::zeroed());
            layer.expand.apply(input, strip, lines, Output::Replace);
            dispatch!(level(), simd => for (row, line) in lines[..rows].iter().enumerate() {
                out.set(simd, row, gelu(load(simd, line)));
            });
        });
    }

    /// Fills the stream.
    fn embed(&mut self, width: usize, lengths: &[usize], embed: &dyn Fn(usize, &mut [f32])) {
        self.stream.resize_with(width.div_ceil(STRIP), Vec::new);
        self.stream.iter_mut().for_each(Vec::clear);
        for (index, length) in lengths.iter().enumerate() {
            self.embedded.resize(length * width, 0.0);
            embed(index, &mut self.embedded);
            for token in self.embedded.chunks(width) {
                for (strip, values) in self.stream.iter_mut().zip(token.chunks(STRIP)) {
                    let line = strip.push_mut(Line::zeroed());
                    bytemuck::cast_slice_mut(line)[..values.len()].copy_from_slice(values);
                }
            }
        }
        let rows = self.stream[0].len();
        self.stream.iter_mut().for_each(|strip| strip.resize(rows.next_multiple_of(ROWS), Line::zeroed()));
    }

    /// Adds `last(hidden)` to the stream, where `make(normalised, strip, ..)` fills each strip of `hidden`.
    fn branch(
        &mut self,
        strips: usize,
        last: &Linear,
        spread: bool,
        make: impl Fn(&[Operand], usize, &mut Scratch, &mut Operand) + Sync,
    ) {
        self.hidden.resize_with(strips.max(self.hidden.len()), Operand::default);
        let (hidden, rows) = (&mut self.hidden[..strips], self.stream[0].len());
        for_each_strip(hidden, spread, |strip, operand| {
            operand.reset(last, strip, rows);
            SCRATCH.with_borrow_mut(|scratch| make(&self.normalised, strip, scratch, operand));
        });
        for_each_strip(&mut self.stream, spread, |strip, lines| {
            last.apply(hidden, strip, lines, Output::Add)
        });
    }

    /// Normalises the stream for `reader`, or in place if there is none, and summarises it into one row of
    /// each report.
    fn normalise(
        &mut self,
        network: &Transformer,
        norm: &PackedNorm,
        reader: Option<&Linear>,
        lengths: &[usize],
        mut report: Option<(usize, &mut [Encoded])>,
    ) {
        let in_place = network.weights.normalise_stream || reader.is_none();
        let rows = lengths.iter().sum();
        dispatch!(level(), simd => self.measure(simd, rows, network.width(), network.weights.epsilon));
        self.normalised.resize_with(self.stream.len(), Operand::default);
        for (strip, (lines, operand)) in self.stream.iter_mut().zip(&mut self.normalised).enumerate() {
            if let Some(reader) = reader {
                operand.reset(reader, strip, rows);
            }
            let (scale, shift) = (&norm.scale[strip], &norm.shift[strip]);
            let mut start = 0;
            for (sequence, &length) in lengths.iter().enumerate() {
                let (mut first, mut total) = (Line::zeroed(), Line::zeroed());
                dispatch!(level(), simd => for (row, held) in (start..).zip(&mut lines[start..][..length]) {
                    let (mean, factor) = self.moments[row];
                    let mut line = load(simd, held);
                    for ((vector, scale), shift) in line.iter_mut().zip(scale).zip(shift) {
                        *vector = ((*vector - mean) * factor).mul_add(scale.get(simd), shift.get(simd));
                    }
                    if in_place {
                        store(held, line);
                    }
                    if report.is_some() {
                        if row == start {
                            store(&mut first, line);
                        }
                        for (total, vector) in total.iter_mut().zip(line) {
                            total.set(vector.mul_add(1.0 / length as f32, total.get(simd)));
                        }
                    }
                    if reader.is_some() {
                        operand.set(simd, row, line);
                    }
                });
                if let Some((state, encoded)) = &mut report {
                    let Encoded { firsts, means, .. } = &mut encoded[sequence];
                    for (summary, line) in [(firsts, &first), (means, &total)] {
                        let out = summary.row_mut(*state).chunks_mut(STRIP).nth(strip).expect("in the width");
                        out.copy_from_slice(&bytemuck::cast_slice(line)[..out.len()]);
                    }
                }
                start += length;
            }
        }
    }

    /// Finds the moments of each row. Its padding is zero, and adds nothing to either sum.
    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, rows: usize, width: usize, epsilon: f32) {
        self.moments.resize(rows, (0.0, 0.0));
        let share = 1.0 / width as f32;
        for (row, moments) in self.moments.iter_mut().enumerate() {
            let (mut sums, mut squares) = ([f32x16::splat(simd, 0.0); 2], [f32x16::splat(simd, 0.0); 2]);
            for strip in &self.stream {
                for (index, vector) in load(simd, &strip[row]).into_iter().enumerate() {
                    sums[index % 2] += vector;
                    squares[index % 2] = vector.mul_add(vector, squares[index % 2]);
                }
            }
            let mean = (sums[0] + sums[1]).reduce_sum() * share;
            let variance = ((squares[0] + squares[1]).reduce_sum() * share - mean * mean).max(0.0);
            *moments = (mean, 1.0 / (variance + epsilon).sqrt());
        }
    }
}

fn for_each_strip<T: Send>(strips: &mut [T], spread: bool, work: impl Fn(usize, &mut T) + Sync) {
    if spread {
        strips.par_iter_mut().enumerate().for_each(|(index, strip)| work(index, strip));
    } else {
        strips.iter_mut().enumerate().for_each(|(index, strip)| work(index, strip));
    }
}
