//! Every kernel of this CPU against a plain transformer.

use half::f16;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::math::{dot, softmax};
use crate::{Rng, packed};

/// Lengths on both sides of a tile, a panel and a pair of panels.
const LENGTHS: [usize; 12] = [1, 5, 6, 7, 15, 16, 17, 32, 33, 49, 113, 2];
const ALL: OutputRequest = OutputRequest { states: 3, tokens: true };

pub(super) fn random(rows: usize, columns: usize, centre: f32, size: f32, rng: &mut Rng) -> Matrix {
    Matrix::new(rows, columns, (0..rows * columns).map(|_| centre + rng.random_range(-size..size)).collect())
}

pub(super) fn weights((width, hidden): (usize, usize), heads: usize, normalise_stream: bool) -> Weights {
    let rng = &mut Rng::seed_from_u64(1);
    let norm = |rng: &mut Rng| Norm {
        scale: random(1, width, 1.0, 0.5, rng),
        shift: random(1, width, 0.0, 0.3, rng),
    };
    let affine = |inputs: usize, outputs, rng: &mut Rng| Affine {
        weights: random(outputs, inputs, 0.0, 2.0 / (inputs as f32).sqrt(), rng).map(f16::from_f32),
        bias: random(1, outputs, 0.0, 0.3, rng),
    };
    let layers = (0..2).map(|_| Layer {
        attention_norm: norm(rng),
        query: affine(width, width, rng),
        key: affine(width, width, rng),
        value: affine(width, width, rng),
        merge: affine(width, width, rng),
        feed_norm: norm(rng),
        expand: affine(width, hidden, rng),
        contract: affine(hidden, width, rng),
    });
    Weights { heads, epsilon: 1e-6, normalise_stream, layers: layers.collect(), last_norm: norm(rng) }
}

pub(super) fn inputs(width: usize) -> Vec<Matrix> {
    let rng = &mut Rng::seed_from_u64(2);
    LENGTHS.iter().map(|&length| random(length, width, 0.1, 1.0, rng)).collect()
}

fn run(network: &Transformer, inputs: &[Matrix]) -> Vec<Encoded> {
    let lengths: Vec<_> = inputs.iter().map(Matrix::rows).collect();
    network.run(&lengths, ALL, |index, out| out.copy_from_slice(inputs[index].values()))
}

/// By Simpson's rule.
fn plain_gelu(x: f32) -> f32 {
    let (steps, end) = (40, x.clamp(-6.0, 6.0));
    let term = |step: i32| {
        let weight = if step == 0 || step == steps { 1 } else { 2 + step % 2 * 2 };
        weight as f32 * (-(end * step as f32 / steps as f32).powi(2) / 2.0).exp()
    };
    x * (0.5 + (0..=steps).map(term).sum::<f32>() * end / (3 * steps) as f32 / std::f32::consts::TAU.sqrt())
}

/// The states of one sequence.
fn plain(weights: &Weights, mut stream: Matrix) -> Vec<Matrix> {
    let (width, head) = (weights.width(), weights.width() / weights.heads);
    let apply = |affine: &Affine, x: &Matrix| {
        let mut out = crate::product::product(x.view(), affine.weights.map(f16::to_f32).view().transpose());
        out.iter_rows_mut().for_each(|row| crate::math::add_scaled(row, affine.bias.values(), 1.0));
        out
    };
    let normalise = |norm: &Norm, stream: &mut Matrix| {
        let mut out = stream.clone();
        for row in out.iter_rows_mut() {
            let mean = row.iter().sum::<f32>() / width as f32;
            let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / width as f32;
            for ((x, scale), shift) in row.iter_mut().zip(norm.scale.values()).zip(norm.shift.values()) {
                *x = (*x - mean) / (variance + weights.epsilon).sqrt() * scale + shift;
            }
        }
        if weights.normalise_stream {
            *stream = out.clone();
        }
        out
    };
    let mut states = vec![];
    for layer in &weights.layers {
        let x = states.push_mut(normalise(&layer.attention_norm, &mut stream));
        let [queries, keys, values] = [&layer.query, &layer.key, &layer.value].map(|affine| apply(affine, x));
        let mut mixed = Matrix::zeros(x.rows(), width);
        for (out, query) in mixed.iter_rows_mut().zip(queries.iter_rows()) {
            for part in (0..weights.heads).map(|index| index * head..(index + 1) * head) {
                let score =
                    |key: &[f32]| dot(&query[part.clone()], &key[part.clone()]) / (head as f32).sqrt();
                let mut scores: Vec<_> = keys.iter_rows().map(score).collect();
                softmax(&mut scores);
                for (weight, value) in scores.into_iter().zip(values.iter_rows()) {
                    crate::math::add_scaled(&mut out[part.clone()], &value[part.clone()], weight);
                }
            }
        }
        crate::math::add_scaled(stream.values_mut(), apply(&layer.merge, &mixed).values(), 1.0);
        let hidden = apply(&layer.expand, &normalise(&layer.feed_norm, &mut stream)).map(plain_gelu);
        crate::math::add_scaled(stream.values_mut(), apply(&layer.contract, &hidden).values(), 1.0);
    }
    states.push(normalise(&weights.last_norm, &mut stream));
    states
}

pub(super) fn relative_error(found: &[f32], exact: &[f32]) -> f32 {
    (crate::math::sum_pairs(found, exact, |a, b| (a - b).powi(2)) / dot(exact, exact)).sqrt()
}

#[test]
fn every_kernel_matches_a_plain_transformer() {
    for (width, heads, normalise_stream) in [(32, 1, true), (192, 3, false), (160, 5, true), (128, 1, false)]
    {
        let (weights, inputs) = (weights((width, 500), heads, normalise_stream), inputs(width));
        let exact: Vec<_> = inputs.iter().map(|input| plain(&weights, input.clone())).collect();
        for kernel in Kernel::available() {
            let bound = if kernel.is_portable() { 1e-3 } else { 0.04 };
            for (found, exact) in run(&Transformer::pack(weights.clone(), kernel), &inputs).iter().zip(&exact)
            {
                let case = format!("{kernel:?}, width {width}, {} tokens", exact[0].rows());
                for (state, exact) in exact.iter().enumerate() {
                    let mean =
                        |column| exact.iter_rows().map(|row| row[column]).sum::<f32>() / exact.rows() as f32;
                    let means: Vec<_> = (0..width).map(mean).collect();
                    assert!(relative_error(found.means.row(state), &means) < bound, "{case}");
                    assert!(relative_error(found.firsts.row(state), exact.row(0)) < bound, "{case}");
                }
                for (token, exact) in found.tokens.map(bf16::to_f32).iter_rows().zip(exact[2].iter_rows()) {
                    assert!(relative_error(token, exact) < bound + 0.004, "{case}");
                }
            }
        }
    }
}

#[test]
fn a_result_depends_neither_on_the_batch_nor_on_the_threads() {
    let inputs = inputs(192);
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    for kernel in Kernel::available() {
        let network = Transformer::pack(weights((192, 500), 6, true), kernel);
        let together = pool(1).install(|| run(&network, &inputs));
        pool(3).install(|| {
            assert_eq!(run(&network, &inputs), together);
            for (input, together) in inputs.chunks(1).zip(together.chunks(1)) {
                assert_eq!(run(&network, input), together);
            }
        });
    }
}

#[test]
fn gelu_stays_within_its_stated_error() {
    let xs: Vec<f32> = (-512..512).map(|step| step as f32 / 64.0).collect();
    let mut lines = packed::lines(&xs);
    fearless_simd::dispatch!(crate::simd::level(), simd => for line in &mut lines {
        packed::store(line, gelu::gelu(packed::load(simd, line)));
    });
    for (&x, found) in xs.iter().zip(bytemuck::cast_slice::<_, f32>(&lines)) {
        assert!((found - plain_gelu(x)).abs() < 1e-4, "gelu({x}) = {found}");
        assert!((gelu::gelu_and_slope(x).0 - plain_gelu(x)).abs() < 2e-4);
    }
}

#[test]
fn weights_that_do_not_fit_are_refused() {
    assert!(Transformer::try_from(weights((96, 500), 4, true)).is_err());
    let mut weights = weights((64, 500), 2, true);
    weights.layers[1].contract = weights.layers[1].merge.clone();
    assert!(Transformer::try_from(weights).is_err());
}
