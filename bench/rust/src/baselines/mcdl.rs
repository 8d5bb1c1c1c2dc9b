//! Multi-context deep learning.

use hedgerow_core::branches::idn::{Cnn, size};
use hedgerow_core::branches::network::{Body, InputLayer, end_to_end};
use hedgerow_core::encode::{Layout, TokenValues, Tokens};
use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{Dropout, Initialiser};

use super::{columns, side_by_side};

/// One CNN on the whole input and one on its middle half, joined before the output layer.
#[derive(Clone)]
pub struct Mcdl([Cnn; 2]);

impl Mcdl {
    /// Two copies of the neighbourhood paper's CNN.
    pub fn new(initialiser: &mut Initialiser, input_layer: &InputLayer, inputs: &[&Tokens]) -> Self {
        Self([(); 2].map(|()| Cnn::new(initialiser, input_layer, inputs)))
    }
}

/// The shape of each input's middle, and the tokens in them.
fn crop(inputs: &[&Tokens], tokens: &Matrix) -> (Vec<Tokens>, Matrix) {
    let (mut shapes, mut kept) = (Vec::new(), Vec::new());
    for (input, range) in inputs.iter().zip(end_to_end(inputs)) {
        let size = size(input);
        let [rows, columns] = [size.rows, size.columns].map(|length| length / 4..length - length / 4);
        kept.extend(
            rows.clone()
                .flat_map(|row| columns.clone().map(move |column| range.start + row * size.columns + column)),
        );
        shapes.push(Tokens {
            values: TokenValues::Hashes(Vec::new()),
            layout: Layout::Grid { rows: rows.len(), columns: columns.len() },
        });
    }
    (shapes, tokens.select(&kept))
}

impl Body for Mcdl {
    type State = [<Cnn as Body>::State; 2];

    fn width(&self) -> usize {
        2 * self.0[0].width()
    }

    fn token_cost(&self) -> usize {
        self.0[0].token_cost()
    }

    fn forward(
        &self,
        weights: &[f32],
        inputs: &[&Tokens],
        tokens: &Matrix,
        training: Option<Dropout>,
        state: &mut Self::State,
        features: &mut Matrix,
    ) {
        let ((shapes, middles), [mut global, mut local]) = (crop(inputs, tokens), Default::default());
        self.0[0].forward(weights, inputs, tokens, training, &mut state[0], &mut global);
        self.0[1].forward(
            weights,
            &Vec::from_iter(&shapes),
            &middles,
            training.map(|it| it.at(1)),
            &mut state[1],
            &mut local,
        );
        *features = side_by_side(&[&global, &local]);
    }

    fn backward(
        &self,
        weights: &[f32],
        tokens: &Matrix,
        state: &mut Self::State,
        d_features: &Matrix,
        gradient: &mut [f32],
        _: Option<&mut Matrix>,
    ) {
        for (place, (cnn, state)) in self.0.iter().zip(state).enumerate() {
            cnn.backward(
                weights,
                tokens,
                state,
                &columns(d_features, place * cnn.width(), cnn.width()),
                gradient,
                None,
            );
        }
    }
}
