//! The regional network with one region, which leaves its LSTM and attention nothing to do: a plain CNN.

use std::ops::Range;

use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{Dropout, Initialiser, RegionConvolution, RegionState, Sequences};

use crate::branches::network::{Body, InputLayer, end_to_end};
use crate::encode::Tokens;

/// The greatest response of each filter over the whole input.
#[derive(Clone, Debug)]
pub struct PooledConvolution {
    pub convolution: RegionConvolution,
    token_cost: usize,
}

#[derive(Default)]
pub struct State {
    rows: Vec<Range<usize>>,
    convolution: RegionState,
}

impl PooledConvolution {
    /// The number of features.
    pub const FILTERS: usize = 128;

    pub fn new(initialiser: &mut Initialiser, input_layer: &InputLayer) -> Self {
        let convolution = RegionConvolution::new(
            initialiser,
            input_layer.width(),
            Self::FILTERS,
            0.3 / input_layer.deviation(),
        );
        Self { convolution, token_cost: 3 * input_layer.width() * Self::FILTERS }
    }
}

impl Body for PooledConvolution {
    type State = State;

    fn width(&self) -> usize {
        Self::FILTERS
    }

    fn token_cost(&self) -> usize {
        self.token_cost
    }

    fn forward(
        &self,
        weights: &[f32],
        inputs: &[&Tokens],
        tokens: &Matrix,
        training: Option<Dropout>,
        State { rows, convolution }: &mut State,
        features: &mut Matrix,
    ) {
        convolution.bank.may_round = training.is_some();
        *rows = end_to_end(inputs);
        self.convolution.forward(weights, Sequences { values: tokens, rows }, convolution, features);
    }

    fn backward(
        &self,
        weights: &[f32],
        tokens: &Matrix,
        State { rows, convolution }: &mut State,
        d_features: &Matrix,
        gradient: &mut [f32],
        d_tokens: Option<&mut Matrix>,
    ) {
        self.convolution.backward(
            weights,
            Sequences { values: tokens, rows },
            convolution,
            d_features,
            gradient,
            d_tokens,
        );
    }
}
