//! Each baseline's backward pass against finite differences.

use half::bf16;
use hedgerow::bench::network;
use hedgerow_core::branches::network::{Body, InputLayer};
use hedgerow_core::encode::{Layout, TokenValues, Tokens};
use hedgerow_nn::layers::Initialiser;
use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::{add_scaled, dot};

use super::*;
use crate::labelled;

fn wave(rows: usize, columns: usize, step: f32) -> Matrix {
    Matrix::new(rows, columns, (0..rows * columns).map(|at| (step * (at * at) as f32).sin()).collect())
}

fn check<B: Body>(body: impl Fn(&mut Initialiser, &InputLayer, &[&Tokens]) -> B) {
    for layout in [Layout::Steps, Layout::Grid { rows: 5, columns: 6 }] {
        let input = |step| Tokens {
            values: TokenValues::Vectors(wave(30, 2, step).map(bf16::from_f32)),
            layout: layout.clone(),
        };
        let inputs = [0.3, 0.7, 1.1].map(input);
        let train = labelled(&inputs, Matrix::zeros(3, 2));
        let network = network::untrained(&train, Loss::Squared, 0, 0, |initialiser, input_layer| {
            body(initialiser, input_layer, &train.tokens)
        });
        let (mut tokens, mut state, projection) =
            (Matrix::default(), B::State::default(), wave(3, network.body.width(), 0.9));
        network.input_layer.read(&train.tokens, &mut tokens, &mut Vec::new());
        let value = |weights: &Matrix, state: &mut B::State| {
            let mut features = Matrix::default();
            network.body.forward(weights.values(), &train.tokens, &tokens, None, state, &mut features);
            dot(features.values(), projection.values())
        };
        value(&network.weights, &mut state);
        let mut gradient = vec![0.0; network.weights.values().len()];
        network.body.backward(
            network.weights.values(),
            &tokens,
            &mut state,
            &projection,
            &mut gradient,
            None,
        );
        let length = dot(&gradient, &gradient).sqrt();
        let [below, above] = [-1e-3, 1e-3].map(|step| {
            let mut moved = network.weights.clone();
            add_scaled(moved.values_mut(), &gradient, step / length);
            value(&moved, &mut state)
        });
        let ratio = (above - below) / 2e-3 / length;
        assert!((ratio - 1.0).abs() < 0.03, "{layout:?}: {ratio}");
    }
}

#[test]
fn gradients_match_finite_differences() {
    check(|initialiser, input_layer, _| PlainLstm::new(initialiser, input_layer));
    check(Mcdl::new);
    check(Hcdl::new);
    check(|initialiser, input_layer, inputs| {
        let mut body = Mscdl::new(initialiser, input_layer, inputs);
        body.stages = 3;
        body
    });
}
