//! `x Φ(x)`, with an absolute error under 1e-4.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::packed::Vectors;

/// GELU is ReLU less a bump that depends on |x| alone and has died out by `REACH`. This is a minimax fit of
/// bump / |x|, highest power first.
const BUMP: [f32; 10] = [
    1.290_861_2e-5,
    -3.053_242e-4,
    2.972_507_6e-3,
    -1.489_895_9e-2,
    3.755_146_6e-2,
    -2.824_818_2e-2,
    -5.210_453e-2,
    -1.739_721_6e-3,
    0.397_864_25,
    -0.499_746_62,
];
const REACH: f32 = 4.5;

#[inline(always)]
pub(super) fn gelu<S: Simd>(mut line: Vectors<S>) -> Vectors<S> {
    for x in &mut line {
        let size = x.abs().min(REACH);
        let mut bump = f32x16::splat(x.token(), BUMP[0]);
        for &coefficient in &BUMP[1..] {
            bump = bump.mul_add(size, coefficient);
        }
        *x = bump.mul_add(size, x.max(0.0));
    }
    line
}

/// The same with its derivative, for loops that the compiler vectorises.
#[inline(always)]
pub(super) fn gelu_and_slope(x: f32) -> (f32, f32) {
    let size = if x.abs() < REACH { x.abs() } else { REACH };
    let (mut bump, mut rise) = (BUMP[0], 0.0);
    for coefficient in &BUMP[1..] {
        (bump, rise) = (bump * size + coefficient, rise * size + bump);
    }
    let fall = if size < REACH { bump + size * rise } else { 0.0 };
    if x > 0.0 { (x + bump * size, 1.0 + fall) } else { (bump * size, -fall) }
}
