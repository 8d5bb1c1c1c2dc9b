//! One step of training.

use hedgerow_core::branches::network::{Body, InputLayer, Network};
use hedgerow_core::encode::Tokens;
use hedgerow_nn::Matrix;
use hedgerow_nn::layers::Dropout;
use hedgerow_nn::loss::Loss;
use hedgerow_nn::optimise::AdamW;
use hedgerow_nn::sliced::Sliced;

use crate::fit::Labelled;

/// A learned table's rows are touched rarely, so they move further when they are.
const TABLE_RATE: f32 = 5.0;

/// A network with its optimisers and buffers.
pub(crate) struct Trainer<'a, B: Body> {
    pub network: Network<B>,
    pub train: &'a Labelled<'a>,
    pub loss: Loss,
    row_weights: Vec<f32>,
    decay: f32,
    optimiser: AdamW,
    table_optimiser: AdamW,
    sliced: Sliced<Buffers<B::State>>,
}

#[derive(Default)]
struct Buffers<State> {
    tokens: Matrix,
    table_rows: Vec<usize>,
    body: State,
    features: Matrix,
    logits: Matrix,
    d_features: Matrix,
    d_tokens: Matrix,
}

/// The output layer and the loss, for one slice of a batch.
pub(crate) struct Head<'a, B> {
    network: &'a Network<B>,
    loss: Loss,
    targets: &'a Matrix,
    row_weights: &'a [f32],
    dropout: Dropout,
    logits: &'a mut Matrix,
    gradient: &'a mut [f32],
    /// The slice's training rows.
    pub rows: &'a [usize],
    /// The share of one row in the mean over the batch.
    pub share: f32,
}

impl<B> Head<'_, B> {
    /// Writes the gradients of the output layer and of `input`, and returns the slice's share of the loss.
    pub fn backward(&mut self, input: &mut Matrix, d_input: &mut Matrix) -> f32 {
        let (head, weights) = (&self.network.head, self.network.weights.values());
        self.dropout.apply(input.values_mut());
        head.forward(weights, input, self.logits);
        let loss = (self.logits.iter_rows_mut().zip(self.rows))
            .map(|(logits, &row)| {
                self.loss.backward(logits, self.targets.row(row), self.row_weights[row] * self.share)
            })
            .sum();
        head.backward(weights, input, self.logits, self.gradient, d_input);
        self.dropout.apply(d_input.values_mut());
        loss
    }
}

impl<'a, B: Body> Trainer<'a, B> {
    /// A trainer whose steps shrink the weights by `decay` times the learning rate.
    pub fn new(network: Network<B>, train: &'a Labelled<'a>, loss: Loss, decay: f32) -> Self {
        let count = network.weights.values().len();
        let table = match &network.input_layer {
            InputLayer::Learned { table, .. } => table.values().len(),
            InputLayer::Given { .. } => 0,
        };
        let (optimiser, table_optimiser) = (AdamW::new(count, decay), AdamW::new(table, 0.0));
        let (row_weights, sliced) = (train.relative_weights(), Sliced::new(count));
        Self { network, train, loss, row_weights, decay, optimiser, table_optimiser, sliced }
    }

    /// Goes back to an earlier network, with a fresh optimiser.
    pub fn restart(&mut self, network: &Network<B>) {
        *self = Self::new(network.clone(), self.train, self.loss, self.decay);
    }

    /// Takes a step on the training rows of `batch` and returns their mean loss.
    ///
    /// `objective` is given a slice's features. It writes their gradient and returns the slice's loss.
    pub fn step(
        &mut self,
        batch: &[usize],
        rate: f32,
        dropout: Dropout,
        token_dropout: f32,
        objective: impl Fn(&mut Head<B>, &mut Matrix, &mut Matrix) -> f32 + Sync,
    ) -> f32 {
        let Self { network, train, loss, row_weights, .. } = self;
        let (weights, learns_tokens) =
            (network.weights.values(), matches!(network.input_layer, InputLayer::Learned { .. }));
        let cost = |row: usize| network.cost(train.tokens[row]);
        let slices = slice_count(batch.iter().map(|&row| cost(row)).sum(), weights.len());
        let mean_loss = self.sliced.run(batch, slices, cost, |slice| {
            let Buffers { tokens, table_rows, body, features, logits, d_features, d_tokens } =
                &mut slice.state;
            let (rows, gradient) = (slice.rows.as_slice(), slice.gradient.as_mut_slice());
            let inputs: Vec<&Tokens> = rows.iter().map(|&row| train.tokens[row]).collect();
            let dropout = dropout.at(rows[0] as u32);
            network.input_layer.read(&inputs, tokens, table_rows);
            // A narrow token, such as a pixel or a sensor reading, has no values to spare.
            let token_dropout = Dropout {
                rate: if network.input_layer.is_wide() { token_dropout } else { 0.0 },
                ..dropout.at(0)
            };
            token_dropout.apply(tokens.values_mut());
            network.body.forward(weights, &inputs, tokens, Some(dropout.at(1)), body, features);

            let (loss, targets, dropout, share) =
                (*loss, &train.targets, dropout.at(2), 1.0 / batch.len() as f32);
            let mut head =
                Head { network, loss, targets, row_weights, dropout, logits, gradient, rows, share };
            let loss = objective(&mut head, features, d_features);
            network.body.backward(
                weights,
                tokens,
                body,
                d_features,
                gradient,
                learns_tokens.then_some(d_tokens),
            );
            token_dropout.apply(d_tokens.values_mut());
            loss
        });
        self.optimiser.step(network.weights.values_mut(), &self.sliced.gradients(), rate);
        if let InputLayer::Learned { table, .. } = &mut network.input_layer {
            let slices = self.sliced.slices().iter().map(|slice| &slice.state);
            let rows =
                slices.flat_map(|slice| slice.table_rows.iter().copied().zip(slice.d_tokens.iter_rows()));
            self.table_optimiser.step_rows(table, rows, rate * TABLE_RATE);
        }
        mean_loss
    }
}

/// Each slice writes a whole gradient, so a batch gets more than two only when its work dwarfs that.
fn slice_count(cost: usize, weights: usize) -> usize {
    const COST_PER_WEIGHT: usize = 200;
    2 * (cost / (2 * COST_PER_WEIGHT * weights)).clamp(1, 4)
}
