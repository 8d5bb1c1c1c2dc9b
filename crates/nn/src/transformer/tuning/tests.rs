//! The tuner against finite differences, and against the frozen network.

use half::bf16;
use rand::SeedableRng;

use super::*;
use crate::Rng;
use crate::layers::check::check_gradients;
use crate::math::add_scaled;
use crate::packed::Kernel;
use crate::transformer::tests::{inputs, random, relative_error, weights};

#[test]
fn gradients_match_finite_differences() {
    for normalise_stream in [true, false] {
        let network = Transformer::pack(weights((64, 24), 2, normalise_stream), Kernel::Portable);
        let mut initialiser = Initialiser::new(1);
        let tuner = Tuner::new(&network, &Adapters::new(&mut initialiser, &network, 2, 1));
        check_gradients(
            initialiser,
            (5, 64),
            |weights, input, state, output| {
                let tokens =
                    tuner.forward(weights, &[&input.select(&[0, 1, 2]), &input.select(&[3, 4])], state);
                // Rounding in a sum over all outputs would drown the differences.
                *output = tokens.resized(5, 4);
            },
            |weights, _, state, d_output, gradient, d_input| {
                *d_input = d_output.resized(5, 64);
                tuner.backward(weights, state, d_input, gradient);
            },
        );
    }
}

/// The output and the gradient with random adapters on the upper of two layers, and the merged output.
fn passes(kernel: Kernel, normalise_stream: bool) -> [Vec<f32>; 3] {
    let network = Transformer::pack(weights((192, 500), 3, normalise_stream), kernel);
    let (mut initialiser, rng) = (Initialiser::new(1), &mut Rng::seed_from_u64(3));
    let adapters = Adapters::new(&mut initialiser, &network, 1, 8);
    let mut weights = initialiser.finish().into_values();
    let noise = random(1, weights.len(), 0.0, 0.1, rng);
    add_scaled(&mut weights, noise.values(), 1.0);

    let (tuner, sequences, mut state) = (Tuner::new(&network, &adapters), inputs(192), TunerState::default());
    let output = tuner.forward(&weights, &Vec::from_iter(&sequences), &mut state).clone();
    let mut gradient = vec![f32::NAN; weights.len()];
    tuner.backward(&weights, &mut state, &mut random(output.rows(), 192, 0.0, 1e-6, rng), &mut gradient);

    let lengths: Vec<_> = sequences.iter().map(Matrix::rows).collect();
    let embed = |index: usize, out: &mut [f32]| out.copy_from_slice(sequences[index].values());
    let merged =
        adapters.merge(&network, &weights).run(&lengths, OutputRequest { states: 0, tokens: true }, embed);
    let merged = merged.iter().flat_map(|it| it.tokens.map(bf16::to_f32).into_values()).collect();
    [output.into_values(), gradient, merged]
}

#[test]
fn every_kernel_matches_the_plain_one_and_merging_changes_nothing() {
    for normalise_stream in [true, false] {
        let [output, gradient, merged] = passes(Kernel::Portable, normalise_stream);
        assert!(relative_error(&merged, &output) < 0.004);
        for kernel in Kernel::available() {
            let found = passes(kernel, normalise_stream);
            for (found, exact) in found.iter().zip([&output, &gradient, &merged]) {
                assert!(relative_error(found, exact) < 0.05, "{kernel:?}");
            }
        }
    }
}
