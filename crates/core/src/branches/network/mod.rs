//! What the neural branches share.
//!
//! Each is a [`Network`]: an [`InputLayer`] that brings tokens of any kind to one scale, a [`Body`] that turns
//! them into features, and an output layer.

mod input_layer;

use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{Dense, Dropout};
use rayon::prelude::*;

pub use self::input_layer::{InputLayer, end_to_end, token_count};
use crate::encode::Tokens;

/// The layers between the tokens of an input and its features.
pub trait Body: Clone + Send + Sync {
    /// The activations that the backward pass needs.
    type State: Default + Send;

    /// The number of features.
    fn width(&self) -> usize;

    /// About how many multiplications the forward pass spends on one token.
    fn token_cost(&self) -> usize;

    /// Computes a row of `features` for each of `inputs`, whose `tokens` lie end to end.
    /// In `training` it drops values, and may round for speed.
    fn forward(
        &self,
        weights: &[f32],
        inputs: &[&Tokens],
        tokens: &Matrix,
        training: Option<Dropout>,
        state: &mut Self::State,
        features: &mut Matrix,
    );

    /// Writes the gradient of the body's weights, and that of the tokens if it is wanted.
    fn backward(
        &self,
        weights: &[f32],
        tokens: &Matrix,
        state: &mut Self::State,
        d_features: &Matrix,
        gradient: &mut [f32],
        d_tokens: Option<&mut Matrix>,
    );
}

#[derive(Clone, Debug)]
pub struct Network<B> {
    pub input_layer: InputLayer,
    pub body: B,
    pub head: Dense,
    pub weights: Matrix,
}

impl<B: Body> Network<B> {
    pub fn is_finite(&self) -> bool {
        let finite = |matrix: &Matrix| matrix.values().iter().all(|value| value.is_finite());
        finite(&self.weights)
            && !matches!(&self.input_layer, InputLayer::Learned { table, .. } if !finite(table))
    }

    /// About how many multiplications the forward pass spends on `input`.
    pub fn cost(&self, input: &Tokens) -> usize {
        (token_count(input) + 1) * self.body.token_cost()
    }

    /// The body's features for each input, on all threads.
    pub fn features(&self, inputs: &[&Tokens]) -> Matrix {
        // Enough work to pay for packing the weights, with activations that still fit the cache.
        const CHUNK_COST: usize = 1 << 26;
        let mut cost = 0;
        let chunks = inputs.split_inclusive(|input| {
            cost = cost % CHUNK_COST + self.cost(input);
            cost >= CHUNK_COST
        });
        let parts: Vec<Matrix> = (chunks.collect::<Vec<_>>().into_par_iter())
            .map_init(<(Matrix, Vec<usize>, B::State)>::default, |(tokens, table_rows, state), chunk| {
                self.input_layer.read(chunk, tokens, table_rows);
                let mut features = Matrix::default();
                self.body.forward(self.weights.values(), chunk, tokens, None, state, &mut features);
                features
            })
            .collect();
        Matrix::from_rows(self.body.width(), parts.iter().flat_map(Matrix::iter_rows))
    }

    /// Applies the output layer.
    pub fn output(&self, features: Matrix) -> Output {
        let mut logits = Matrix::default();
        self.head.forward(self.weights.values(), &features, &mut logits);
        Output { logits, features }
    }
}

/// What a network makes of its inputs, with a row for each.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// What the output layer gives, before any softmax or logistic function.
    pub logits: Matrix,
    /// What the output layer reads.
    pub features: Matrix,
}
