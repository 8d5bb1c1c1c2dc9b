//! Branch-free scalar functions and reductions that vectorise inside [`vectorised!`](crate::vectorised).

/// Reductions keep this many partial sums whatever the CPU, so their results do not depend on it.
const LANES: usize = 32;

/// `e^x`, with a relative error under 1e-6. It saturates outside -87..88 instead of reaching 0 or infinity.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the low bits of the mantissa.
    const ROUNDER: f32 = 12_582_912.0;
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

/// Turns logits into probabilities, in place.
#[inline(always)]
pub fn softmax(values: &mut [f32]) {
    let top = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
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
    (0..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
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
