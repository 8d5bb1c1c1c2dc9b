//! The layers of the regional network.

use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{
    Attention, AttentionState, Dropout, FILTER_BLOCK, Initialiser, Lstm, LstmState, RegionConvolution,
    RegionState, Sequences, reset,
};

use crate::branches::network::{Body, InputLayer, token_count};
use crate::encode::Tokens;
use crate::encode::regions::Cut;

#[derive(Clone, Debug)]
pub struct RegionalBody {
    pub depth: u8,
    token_cost: usize,
    convolution: RegionConvolution,
    lstm: Lstm,
    /// Without attention, the features are the LSTM's last output.
    attention: Option<Attention>,
}

/// The sizes of a [`RegionalBody`].
#[derive(Clone, Copy, Debug)]
pub struct RegionalShape {
    /// Where the tree over each input is cut; 1 is the whole input.
    pub depth: u8,
    /// The number of convolution filters, which is rounded up to a multiple of 16.
    pub filters: usize,
    /// The number of LSTM units.
    pub hidden: usize,
    /// Whether to attend over the LSTM's outputs, or to take its last.
    pub attention: bool,
}

#[derive(Default)]
pub struct State {
    cut: Cut,
    /// The tokens region after region, unless they came in that order.
    reordered: Option<Matrix>,
    dropout: Dropout,
    convolution: RegionState,
    pooled: Matrix,
    lstm: LstmState,
    hidden: Matrix,
    attention: AttentionState,
    d_hidden: Matrix,
    d_pooled: Matrix,
}

impl RegionalBody {
    pub fn new(initialiser: &mut Initialiser, input_layer: &InputLayer, shape: RegionalShape) -> Self {
        let (filters, hidden) = (shape.filters.max(1).next_multiple_of(FILTER_BLOCK), shape.hidden.max(1));
        Self {
            depth: shape.depth,
            // There is a region to every five tokens or so.
            token_cost: 3 * input_layer.width() * filters + (filters + hidden) * hidden,
            convolution: RegionConvolution::new(
                initialiser,
                input_layer.width(),
                filters,
                0.3 / input_layer.deviation(),
            ),
            lstm: Lstm::new(initialiser, filters, hidden),
            attention: shape.attention.then(|| Attention::new(initialiser, hidden)),
        }
    }

    pub fn shape(&self) -> RegionalShape {
        RegionalShape {
            depth: self.depth,
            filters: self.convolution.filters(),
            hidden: self.lstm.units(),
            attention: self.attention.is_some(),
        }
    }
}

impl Body for RegionalBody {
    type State = State;

    fn width(&self) -> usize {
        self.lstm.units()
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
        state: &mut State,
        features: &mut Matrix,
    ) {
        let dropout = training.unwrap_or_default();
        (state.dropout, state.convolution.bank.may_round) = (dropout, training.is_some());
        let State { cut, pooled, hidden, .. } = state;
        cut.clear();
        inputs.iter().for_each(|input| cut.push(&input.layout, token_count(input), self.depth));
        state.reordered = (!cut.order.is_sorted()).then(|| tokens.select(&cut.order));
        let tokens = state.reordered.as_ref().unwrap_or(tokens);
        self.convolution.forward(
            weights,
            Sequences { values: tokens, rows: &cut.regions },
            &mut state.convolution,
            pooled,
        );
        dropout.apply(pooled.values_mut());
        self.lstm.forward(weights, Sequences { values: pooled, rows: &cut.inputs }, &mut state.lstm, hidden);
        match &self.attention {
            Some(attention) => attention.forward(
                weights,
                Sequences { values: hidden, rows: &cut.inputs },
                &mut state.attention,
                features,
            ),
            None => {
                *features = hidden.select(&cut.inputs.iter().map(|input| input.end - 1).collect::<Vec<_>>())
            }
        }
    }

    fn backward(
        &self,
        weights: &[f32],
        tokens: &Matrix,
        state: &mut State,
        d_features: &Matrix,
        gradient: &mut [f32],
        mut d_tokens: Option<&mut Matrix>,
    ) {
        let State {
            cut,
            reordered,
            dropout,
            convolution,
            pooled,
            lstm,
            hidden,
            attention,
            d_hidden,
            d_pooled,
        } = state;
        if let Some(layer) = &self.attention {
            layer.backward(
                weights,
                Sequences { values: hidden, rows: &cut.inputs },
                attention,
                d_features,
                gradient,
                d_hidden,
            );
        } else {
            reset(d_hidden, hidden.rows(), hidden.columns());
            for (input, d_last) in cut.inputs.iter().zip(d_features.iter_rows()) {
                d_hidden.row_mut(input.end - 1).copy_from_slice(d_last);
            }
        }
        self.lstm.backward(weights, pooled, lstm, d_hidden, gradient, d_pooled);
        dropout.apply(d_pooled.values_mut());
        let input = Sequences { values: reordered.as_ref().unwrap_or(tokens), rows: cut.regions.as_slice() };
        self.convolution.backward(weights, input, convolution, d_pooled, gradient, d_tokens.as_deref_mut());
        if let (Some(d_tokens), Some(_)) = (d_tokens, reordered) {
            for (&token, slopes) in cut.order.iter().zip(d_tokens.clone().iter_rows()) {
                d_tokens.row_mut(token).copy_from_slice(slopes);
            }
        }
    }
}
