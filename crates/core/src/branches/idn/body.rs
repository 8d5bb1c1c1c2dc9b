//! The CNN that gives an input's representation: three convolutions, two max-pools and a dense layer.

use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{Convolution, ConvolutionState, Dense, Dropout, Initialiser, Pooling, Size};

use crate::branches::network::{Body, InputLayer, token_count};
use crate::encode::{Layout, Tokens};

/// The length of the representation.
const FEATURES: usize = 128;

#[derive(Clone, Debug)]
pub struct Cnn {
    pub shape: CnnShape,
    convolutions: [Convolution; 3],
    dense: Dense,
    token_cost: usize,
}

/// The sizes of a [`Cnn`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CnnShape {
    pub kernels: [Size; 3],
    pub filters: [usize; 3],
    /// How many windows the last map is pooled into.
    pub cells: Size,
}

#[derive(Default)]
pub struct State {
    dropout: Dropout,
    convolutions: [ConvolutionState; 3],
    maps: [Matrix; 3],
    d_maps: [Matrix; 3],
    features: Matrix,
}

/// The size of an input as a map.
pub fn size(input: &Tokens) -> Size {
    match input.layout {
        Layout::Grid { rows, columns } => Size { rows, columns },
        Layout::Text { .. } | Layout::Steps => Size { rows: 1, columns: token_count(input) },
    }
}

/// The shape that suits `inputs`.
pub fn design(inputs: &[&Tokens], wide: bool) -> CnnShape {
    let line = |columns| Size { rows: 1, columns };
    let square = Size { rows: 3, columns: 3 };
    let largest = inputs.iter().map(|input| size(input)).max_by_key(|size| size.area()).unwrap_or(line(1));
    let cells = |length: usize, most| length.div_ceil(4).clamp(1, most);
    let grid = |most| Size { rows: cells(largest.rows, most), columns: cells(largest.columns, most) };
    let (kernels, filters, cells) = match inputs.first().map(|input| &input.layout) {
        Some(Layout::Text { .. }) | None => ([line(3); 3], [128; 3], line(1)),
        // On single positions, convolutions are dense layers and pooling does nothing.
        _ if largest.area() <= 1 => ([line(1); 3], [128; 3], line(1)),
        Some(Layout::Grid { .. }) if wide => ([line(1), square, square], [128, 64, 64], grid(2)),
        Some(Layout::Grid { .. }) => ([square; 3], [32, 64, 64], grid(7)),
        Some(Layout::Steps) => ([line(if wide { 3 } else { 7 }), line(5), line(5)], [32, 64, 64], grid(4)),
    };
    CnnShape { kernels, filters, cells }
}

impl Cnn {
    pub fn new(initialiser: &mut Initialiser, input_layer: &InputLayer, inputs: &[&Tokens]) -> Self {
        Self::with_shape(initialiser, input_layer, design(inputs, input_layer.is_wide()))
    }

    pub fn with_shape(initialiser: &mut Initialiser, input_layer: &InputLayer, shape: CnnShape) -> Self {
        let CnnShape { kernels, filters, cells } = shape;
        let channels = [input_layer.width(), filters[0], filters[1]];
        let pooling = [Pooling::Halve, Pooling::Halve, Pooling::Cells(cells)];
        let gains = [input_layer.deviation().recip(), 1.0, 1.0];
        let convolutions = [0, 1, 2].map(|at| {
            Convolution::new(initialiser, kernels[at], channels[at], filters[at], pooling[at], gains[at])
        });
        let shrinkage = if kernels[1].rows > 1 { 4 } else { 2 };
        let token_cost = convolutions.iter().rev().fold(0, |later, layer| layer.cost() + later / shrinkage);
        Self {
            shape,
            convolutions,
            dense: Dense::new(initialiser, cells.area() * filters[2], FEATURES, 1.0),
            token_cost,
        }
    }
}

impl Body for Cnn {
    type State = State;

    fn width(&self) -> usize {
        self.dense.outputs()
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
        let (mut sizes, mut input): (Vec<Size>, _) =
            (inputs.iter().map(|input| size(input)).collect(), tokens);
        for ((layer, state), map) in
            self.convolutions.iter().zip(&mut state.convolutions).zip(&mut state.maps)
        {
            state.bank.may_round = training.is_some();
            layer.forward(weights, input, &sizes, state, map);
            sizes.iter_mut().for_each(|size| *size = layer.output_size(*size));
            input = map;
        }
        let last = &mut state.maps[2];
        let values = std::mem::take(last).into_values();
        *last = Matrix::new(inputs.len(), values.len() / inputs.len(), values);
        state.dropout = training.unwrap_or_default();
        state.dropout.apply(last.values_mut());
        self.dense.forward(weights, last, features);
        features.values_mut().iter_mut().for_each(|value| *value = value.max(0.0));
        state.features.clone_from(features);
    }

    fn backward(
        &self,
        weights: &[f32],
        _tokens: &Matrix,
        state: &mut State,
        d_features: &Matrix,
        gradient: &mut [f32],
        mut d_tokens: Option<&mut Matrix>,
    ) {
        let State { dropout, convolutions, maps, d_maps, features: d_sums } = state;
        for (value, &slope) in d_sums.values_mut().iter_mut().zip(d_features.values()) {
            *value = if *value > 0.0 { slope } else { 0.0 };
        }
        self.dense.backward(weights, &maps[2], d_sums, gradient, &mut d_maps[2]);
        dropout.apply(d_maps[2].values_mut());
        for (at, layer) in self.convolutions.iter().enumerate().rev() {
            let (earlier, own) = d_maps.split_at_mut(at);
            let d_input = earlier.last_mut().or(d_tokens.as_deref_mut());
            layer.backward(weights, &mut convolutions[at], &own[0], gradient, d_input);
        }
    }
}
