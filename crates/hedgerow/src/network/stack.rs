//! A input layer, a body and an output layer with their weights, and how they answer.

use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{Dense, Dropout, Initialiser};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{InputLayer, Labelled, Loss, Output, token_count};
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
        inputs: (&[&Tokens], &Matrix),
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network<B> {
    #[serde(rename = "reader")]
    pub input_layer: InputLayer,
    pub body: B,
    pub head: Dense,
    pub weights: Matrix,
}

impl<B: Body> Network<B> {
    /// An untrained network that answers with about the mean target. Its output layer reads the body's
    /// features and then `extra` more values.
    pub fn new(
        train: &Labelled,
        loss: Loss,
        seed: u64,
        extra: usize,
        body: impl FnOnce(&mut Initialiser, &InputLayer) -> B,
    ) -> Self {
        let (input_layer, mut initialiser) = (InputLayer::fit(&train.tokens, seed), Initialiser::new(seed));
        let body = body(&mut initialiser, &input_layer);
        let head = Dense::new(&mut initialiser, body.width() + extra, train.targets.columns(), 0.5);
        // The extra values count for nothing until training has seen them.
        initialiser.values(head.matrix)[body.width() * head.outputs()..].fill(0.0);
        set_base_rates(initialiser.values(head.bias), &train.targets, loss);
        Self { input_layer, body, head, weights: initialiser.finish() }
    }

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
                self.body.forward(self.weights.values(), (chunk, tokens), None, state, &mut features);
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

/// Starts an output layer's biases at the rate of each label, for sets of labels. Most are rare, and without
/// this the first steps bend every layer towards saying so.
pub(crate) fn set_base_rates(biases: &mut [f32], targets: &Matrix, loss: Loss) {
    for (label, bias) in biases.iter_mut().enumerate().filter(|_| loss == Loss::Binary) {
        let present = targets.iter_rows().filter(|row| row[label] > 0.5).count();
        *bias = ((present + 1) as f32 / (targets.rows() - present + 1) as f32).ln();
    }
}
