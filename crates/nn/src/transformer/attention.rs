//! Self-attention within each sequence: in 16-bit integers where the CPU multiplies them, in f32 elsewhere.

use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, u32x16};

use crate::math::ROUNDER;
use crate::packed::tile::{self, Dot, Floats, Integers, ROWS};
use crate::packed::{Kernel, LANES, Lanes, Line, VECTORS, Words, with_vnni};
use crate::simd::level;

/// The greatest query or key. A sum of 128 products of them still fits an i32.
const KEY_LEVELS: f32 = 4095.0;
/// The greatest value, and the sum of a query's weights.
const VALUE_LEVELS: f32 = 32767.0;

/// The operands of one head of one sequence.
#[derive(Default)]
pub(super) struct Attention {
    /// A row per token.
    queries: Vec<Words>,
    /// A panel per 16 tokens.
    keys: Vec<Words>,
    /// A panel per 16 channels.
    values: Vec<Words>,
    /// The scores of one tile of queries: for each 16 keys, a vector per query.
    scores: Vec<[Lanes; ROWS]>,
    /// The softmax of those scores, a row per query.
    weights: Vec<Words>,
}

impl Attention {
    /// Takes a strip each of queries, keys and values, and replaces the queries with what they attend to.
    pub fn attend(&mut self, kernel: Kernel, head: usize, lengths: &[usize], strips: &mut [Vec<Line>; 3]) {
        match head / LANES {
            2 => self.attend_heads::<2>(kernel, lengths, strips),
            4 => self.attend_heads::<4>(kernel, lengths, strips),
            _ => self.attend_heads::<8>(kernel, lengths, strips),
        }
    }

    /// `HEAD` is the number of vectors across a head.
    fn attend_heads<const HEAD: usize>(
        &mut self,
        kernel: Kernel,
        lengths: &[usize],
        strips: &mut [Vec<Line>; 3],
    ) {
        let mut start = 0;
        for length in lengths {
            for head in 0..VECTORS / HEAD {
                let rows = start..start + length;
                with_vnni!(
                    kernel,
                    vnni => self.attend_head::<_, HEAD>(Integers::<_, 2>(vnni), strips, rows, head),
                    else dispatch!(level(), simd => self.attend_head::<_, HEAD>(Floats(simd), strips, rows, head))
                );
            }
            start += length;
        }
    }

    #[inline(always)]
    fn attend_head<D: Dot, const HEAD: usize>(
        &mut self,
        dot: D,
        [queries, keys, values]: &mut [Vec<Line>; 3],
        rows: Range<usize>,
        head: usize,
    ) {
        let (simd, length) = (dot.simd(), rows.len());
        let first = head * HEAD % VECTORS;
        let (queries, keys, values) = (&mut queries[rows.clone()], &keys[rows.clone()], &values[rows]);
        let query_scale = scale::<D, HEAD>(simd, queries, first, KEY_LEVELS);
        let key_scale = scale::<D, HEAD>(simd, keys, first, KEY_LEVELS);
        let value_scale = scale::<D, HEAD>(simd, values, first, VALUE_LEVELS);
        let weight_total = if D::PACK == 1 { 1.0 } else { VALUE_LEVELS };

        // A word pairs numbers that lie 16 apart, so that packing moves nothing across lanes.
        let span = D::PACK * LANES;
        let (key_depth, key_panels) = (HEAD * LANES / D::PACK, length.div_ceil(LANES));
        let value_depth = length / span * LANES + (length % span).min(LANES);
        let weight_vectors = length.div_ceil(span);
        let queries_out = grown(&mut self.queries, length.next_multiple_of(ROWS) * HEAD / D::PACK);
        let keys_out = grown(&mut self.keys, key_panels * key_depth);
        let values_out = grown(&mut self.values, HEAD * value_depth);
        let scores = grown(&mut self.scores, key_panels);
        let weights = grown(&mut self.weights, ROWS * weight_vectors);

        for (out, query) in queries_out.chunks_exact_mut(HEAD / D::PACK).zip(&*queries) {
            for (out, pair) in out.iter_mut().zip(query[first..][..HEAD].chunks_exact(D::PACK)) {
                out.set(pack::<D>(pair[0].get(simd), pair[D::PACK - 1].get(simd), query_scale));
            }
        }
        for (panel, keys) in keys_out.chunks_exact_mut(key_depth).zip(keys.chunks(LANES)) {
            for (part, out) in panel.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let mut square = [u32x16::splat(simd, 0); LANES];
                for (index, words) in square.iter_mut().enumerate() {
                    let pair = &keys[index.min(keys.len() - 1)][first + part * D::PACK..][..D::PACK];
                    *words = pack::<D>(pair[0].get(simd), pair[D::PACK - 1].get(simd), key_scale);
                }
                transpose(square, out);
            }
        }
        for step in 0..value_depth {
            // A missing partner has no weight, so any finite row will do for it.
            let low = step / LANES * span + step % LANES;
            let (low, high) = (&values[low], &values[(low + span - LANES).min(length - 1)]);
            for (panel, (low, high)) in low[first..][..HEAD].iter().zip(&high[first..]).enumerate() {
                values_out[panel * value_depth + step].set(pack::<D>(
                    low.get(simd),
                    high.get(simd),
                    value_scale,
                ));
            }
        }

        let sharpness = std::f32::consts::LOG2_E / ((HEAD * LANES) as f32).sqrt() / (query_scale * key_scale);
        let unit = 1.0 / (weight_total * value_scale);
        for (tile, out) in queries.chunks_mut(ROWS).enumerate() {
            tile::multiply(
                dot,
                tile::rows(queries_out, tile * ROWS, key_depth, key_depth),
                keys_out,
                key_panels,
                None,
                #[inline(always)]
                |panel, columns| {
                    for (scores, column) in scores[panel..][..columns.len()].iter_mut().zip(columns) {
                        for (scores, &sums) in scores.iter_mut().zip(column) {
                            scores.set(sums);
                        }
                    }
                },
            );
            softmax::<D>(simd, scores, length, sharpness, weight_total, weights);

            tile::multiply(
                dot,
                tile::rows(weights, 0, weight_vectors * LANES, value_depth),
                values_out,
                HEAD,
                None,
                #[inline(always)]
                |panel, columns| {
                    for (row, out) in out.iter_mut().take(ROWS).enumerate() {
                        for (out, column) in out[first + panel..][..columns.len()].iter_mut().zip(columns) {
                            out.set(column[row] * unit);
                        }
                    }
                },
            );
        }
    }
}

/// The first `length` items of a buffer that only ever grows.
#[inline(always)]
fn grown<T: Zeroable + Copy>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        buffer.resize(length, T::zeroed());
    }
    &mut buffer[..length]
}

/// The factor that brings the greatest number of a head to `levels`, if `D` needs one.
#[inline(always)]
fn scale<D: Dot, const HEAD: usize>(simd: D::Simd, lines: &[Line], first: usize, levels: f32) -> f32 {
    if D::PACK == 1 {
        return 1.0;
    }
    let mut tops = [f32x16::splat(simd, 1e-10); 2];
    for line in lines {
        for (index, lanes) in line[first..][..HEAD].iter().enumerate() {
            tops[index % 2] = tops[index % 2].max(lanes.get(simd).abs());
        }
    }
    levels / tops[0].max(tops[1]).reduce_max()
}

/// Words of two scaled and rounded numbers, or of `low` alone where a word is an f32.
#[inline(always)]
fn pack<D: Dot>(low: f32x16<D::Simd>, high: f32x16<D::Simd>, scale: f32) -> u32x16<D::Simd> {
    if D::PACK == 1 {
        return (low * scale).bitcast();
    }
    let low: u32x16<_> = low.mul_add(scale, ROUNDER).bitcast();
    let high: u32x16<_> = high.mul_add(scale, ROUNDER).bitcast();
    (low & 0xffff) | (high << 16)
}

#[inline(always)]
fn transpose<S: Simd>(mut square: [u32x16<S>; LANES], out: &mut [Words; LANES]) {
    for _ in 0..LANES.ilog2() {
        let before = square;
        for row in 0..LANES / 2 {
            (square[2 * row], square[2 * row + 1]) = before[row].interleave(before[row + LANES / 2]);
        }
    }
    for (out, words) in out.iter_mut().zip(square) {
        out.set(words);
    }
}

/// Makes each query's weights proportional to `2^(sharpness * score)`, and their sum `total`.
#[inline(always)]
fn softmax<D: Dot>(
    simd: D::Simd,
    scores: &mut [[Lanes; ROWS]],
    length: usize,
    sharpness: f32,
    total: f32,
    weights: &mut [Words],
) {
    // The last key fills the rest of its panel, so the padding cannot raise a maximum.
    let mut tops = [f32x16::splat(simd, f32::MIN); ROWS];
    for scores in &*scores {
        for (top, scores) in tops.iter_mut().zip(scores) {
            *top = top.max(scores.get(simd));
        }
    }
    for top in &mut tops {
        *top = f32x16::splat(simd, -top.reduce_max() * sharpness);
    }
    let mut sums = [f32x16::splat(simd, 0.0); ROWS];
    let (whole, partial) = scores.split_at_mut(length / LANES);
    for scores in whole {
        for row in 0..ROWS {
            let power = exp2(scores[row].get(simd).mul_add(sharpness, tops[row]));
            sums[row] += power;
            scores[row].set(power);
        }
    }
    if let [scores] = partial {
        const PRESENT: [[f32; LANES]; 2] = [[1.0; LANES], [0.0; LANES]];
        let present = f32x16::from_slice(simd, &PRESENT.as_flattened()[LANES - length % LANES..][..LANES]);
        for row in 0..ROWS {
            let power = exp2(scores[row].get(simd).mul_add(sharpness, tops[row])) * present;
            sums[row] += power;
            scores[row].set(power);
        }
    }
    let mut scales = [0.0; ROWS];
    for (scale, sums) in scales.iter_mut().zip(sums) {
        *scale = total / sums.reduce_sum();
    }
    let (vectors, nothing) = (weights.len() / ROWS, &Zeroable::zeroed());
    for (vector, pair) in scores.chunks(D::PACK).enumerate() {
        let (low, high) = (&pair[0], pair.get(1).unwrap_or(nothing));
        for row in 0..ROWS {
            weights[row * vectors + vector].set(pack::<D>(
                low[row].get(simd),
                high[row].get(simd),
                scales[row],
            ));
        }
    }
}

/// `2^x` for `x` up to about zero, with a relative error under 1e-4. It stops falling at `2^-60`.
#[inline(always)]
fn exp2<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let x = x.max(-60.0);
    let shifted = x + ROUNDER;
    let rest = x - (shifted - ROUNDER);
    let series = rest.mul_add(0.055_171_87, 0.242_611_63).mul_add(rest, 0.693_261).mul_add(rest, 0.999_928);
    (series.bitcast::<u32x16<S>>() + (shifted.bitcast::<u32x16<S>>() << 23)).bitcast()
}
