//! Turns a line of 128 numbers into bytes and one scale.
//!
//! A few channels of a transformer are far larger than the rest, and would leave the others a handful of
//! levels. So weights and activations are both turned by one Hadamard matrix first, as in QuaRot: their dot
//! products stay as they were, and each outlier is spread over the whole line.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::{STRIP, VECTORS, Vectors, Words};
use crate::math::ROUNDER;

/// What is added to each signed byte to make it unsigned.
pub(super) const OFFSET: i32 = 128;
/// The factor by which turning both sides multiplies a dot product.
pub(super) const GAIN: f32 = STRIP as f32;
/// Vectors of words in a quantised line.
pub(super) const CODES: usize = VECTORS / 4;

/// Writes the turned line as unsigned bytes, in an order of its own, and returns the size of one level.
#[inline(always)]
pub(super) fn quantise<S: Simd>(mut line: Vectors<S>, codes: &mut [Words]) -> f32 {
    turn(&mut line);
    let mut top = line[0].abs();
    for vector in &line[1..] {
        top = top.max(vector.abs());
    }
    let top = top.reduce_max().max(1e-30);
    let levels = 127.0 / top;
    for (codes, vectors) in codes[..CODES].iter_mut().zip(line.as_chunks::<4>().0) {
        // The rounder's own bits reach the word from the first two bytes: start by cancelling them.
        let mut word = u32x16::splat(line[0].token(), ROUNDER.to_bits().wrapping_mul(0x101).wrapping_neg());
        for (byte, vector) in (0u32..).zip(vectors) {
            word += vector.mul_add(levels, ROUNDER + OFFSET as f32).bitcast::<u32x16<S>>() << (8 * byte);
        }
        codes.set(word);
    }
    top * (1.0 / 127.0)
}

/// The fast Walsh-Hadamard transform, unscaled and with its results permuted.
#[inline(always)]
fn turn<S: Simd>(line: &mut Vectors<S>) {
    for distance in [4, 2, 1] {
        for low in 0..VECTORS {
            if low & distance == 0 {
                let (a, b) = (line[low], line[low + distance]);
                (line[low], line[low + distance]) = (a + b, a - b);
            }
        }
    }
    // Each round brings one more bit of the lane number out to where whole vectors can be added.
    for _ in 0..4 {
        for [low, high] in line.as_chunks_mut().0 {
            let (a, b) = low.deinterleave(*high);
            (*low, *high) = (a + b, a - b);
        }
    }
}
