//! A plain LSTM.

use std::ops::Range;

use hedgerow_core::branches::network::{Body, InputLayer, end_to_end};
use hedgerow_core::encode::Tokens;
use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{Dropout, Initialiser, Lstm, LstmState, Sequences};

/// An LSTM over all tokens, of which there must be one. Its last output is the features.
#[derive(Clone)]
pub struct PlainLstm {
    lstm: Lstm,
    width: usize,
}

impl PlainLstm {
    /// As many units as the regional network has.
    pub fn new(initialiser: &mut Initialiser, input_layer: &InputLayer) -> Self {
        Self { lstm: Lstm::new(initialiser, input_layer.width(), 128), width: input_layer.width() }
    }
}

impl Body for PlainLstm {
    type State = (Vec<Range<usize>>, LstmState, Matrix);

    fn width(&self) -> usize {
        self.lstm.units()
    }

    fn token_cost(&self) -> usize {
        4 * self.lstm.units() * (self.width + self.lstm.units())
    }

    fn forward(
        &self,
        weights: &[f32],
        inputs: &[&Tokens],
        tokens: &Matrix,
        _: Option<Dropout>,
        (rows, state, hidden): &mut Self::State,
        features: &mut Matrix,
    ) {
        *rows = end_to_end(inputs);
        self.lstm.forward(weights, Sequences { values: tokens, rows }, state, hidden);
        *features = hidden.select(&Vec::from_iter(rows.iter().map(|rows| rows.end - 1)));
    }

    fn backward(
        &self,
        weights: &[f32],
        tokens: &Matrix,
        (rows, state, hidden): &mut Self::State,
        d_features: &Matrix,
        gradient: &mut [f32],
        _: Option<&mut Matrix>,
    ) {
        hidden.values_mut().fill(0.0);
        rows.iter()
            .zip(d_features.iter_rows())
            .for_each(|(rows, slopes)| hidden.row_mut(rows.end - 1).copy_from_slice(slopes));
        self.lstm.backward(weights, tokens, state, hidden, gradient, &mut Matrix::default());
    }
}
