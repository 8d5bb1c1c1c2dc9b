//! Branch-free scalar functions and reductions that vectorise inside [`vectorised!`](crate::vectorised).

/// Reductions keep this many partial sums whatever the CPU, so their results do not depend on it.
const LANES: usize = 32;

/// Adding this to a small f32 leaves the nearest integer in the low bits of the mantissa.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

/// The nearest integer to a number within ±2²². Unlike `as`, this has no special cases, so it vectorises.
#[inline(always)]
pub fn round(x: f32) -> i32 {
    (x + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed()
}

/// `e^x`, with a relative error under 1e-6. It saturates outside -87..88 instead of reaching 0 or infinity.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let x = x.clamp(-87.0, 88.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    // ln 2 in two parts, the first of which multiplies exactly.
    let r = x - twos * 0.693_359_4 + twos * 2.121_944_4e-4;
    let series =
        1.0 + r * (1.0 + r * (0.499_992_3 + r * (0.166_671_14 + r * (0.041_890_12 + r * 0.008_312_53))));
    series * f32::from_bits((shifted.to_bits() << 23).wrapping_add(1f32.to_bits()))
}

/// The logistic function.
#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// The hyperbolic tangent, with an absolute error under 1e-6.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    2.0 * sigmoid(2.0 * x) - 1.0
}

/// Unlike `bf16::to_f32`, this has no branch for NaN, so it vectorises.
#[inline(always)]
pub fn widen(value: half::bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

/// The sum of `term` over the pairs of two slices of one length.
#[inline(always)]
pub fn sum_pairs<A: Copy, B: Copy>(a: &[A], b: &[B], term: impl Fn(A, B) -> f32) -> f32 {
    assert_eq!(a.len(), b.len());
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let mut total = 0.0;
    if !a_blocks.is_empty() {
        let (low, high) = sums.split_at(LANES / 2);
        total = low.iter().zip(high).map(|(low, high)| low + high).sum();
    }
    a_rest.iter().zip(b_rest).fold(total, |total, (&a, &b)| total + term(a, b))
}

/// The dot product.
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_pairs(a, b, |a, b| a * b)
}

/// The sum.
#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    sum_pairs(values, values, |value, _| value)
}

/// `out += scale * values`.
#[inline(always)]
pub fn add_scaled(out: &mut [f32], values: &[f32], scale: f32) {
    assert_eq!(out.len(), values.len());
    for (out, value) in out.iter_mut().zip(values) {
        *out += scale * value;
    }
}

/// The greatest value that is not NaN.
#[inline(always)]
pub fn greatest(values: &[f32]) -> f32 {
    /// The f32 lanes of the widest vector.
    const BLOCK: usize = 16;
    let greater = |top: f32, value: f32| if value > top { value } else { top };
    let Some(last) = values.last_chunk::<BLOCK>() else {
        return values.iter().copied().fold(f32::NEG_INFINITY, greater);
    };
    let mut tops = [f32::NEG_INFINITY; BLOCK];
    for block in values.as_chunks::<BLOCK>().0.iter().chain([last]) {
        for lane in 0..BLOCK {
            tops[lane] = greater(tops[lane], block[lane]);
        }
    }
    tops.into_iter().fold(f32::NEG_INFINITY, greater)
}

/// Turns logits into probabilities, in place.
#[inline(always)]
pub fn softmax(values: &mut [f32]) {
    let top = greatest(values);
    for value in values.iter_mut() {
        *value = exp(*value - top);
    }
    let scale = 1.0 / sum(values);
    for value in values {
        *value *= scale;
    }
}

/// The position of the first greatest value.
pub fn argmax(values: &[f32]) -> usize {
    let top = greatest(values);
    values.iter().position(|&value| value == top).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_stay_within_their_stated_error() {
        for x in (-8700..8800).map(|step| step as f32 / 100.0) {
            let exact = f64::from(x).exp();
            assert!((f64::from(exp(x)) / exact - 1.0).abs() < 1e-6, "exp({x})");
            assert!((tanh(x) - x.tanh()).abs() < 1e-6, "tanh({x})");
        }
    }

    #[test]
    fn vectorised_dot_matches_a_plain_loop_at_block_edges() {
        for length in [0, 1, LANES - 1, LANES, LANES + 1, 5 * LANES + 3] {
            let a: Vec<f32> = (0..length).map(|index| (index as f32).sin()).collect();
            let plain: f32 = a.iter().map(|a| a * a).sum();
            assert!((crate::vectorised!(dot(&a, &a)) - plain).abs() < 1e-4);
        }
    }
}
