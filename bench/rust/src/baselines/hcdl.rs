//! Deep learning with spatial context.

use hedgerow_core::branches::idn::{CnnShape, design, size};
use hedgerow_core::branches::network::{Body, InputLayer};
use hedgerow_core::encode::Tokens;
use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{Convolution, Dropout, Initialiser, Pooling, Size};
use hedgerow_nn::math::add_scaled;

use super::{FILTERS, Map, POINT};

/// Encodes each instance by one convolution, averages each with those around it, and pools.
#[derive(Clone)]
pub struct Hcdl {
    encode: Convolution,
    pool: Convolution,
    cells: Size,
}

#[derive(Default)]
pub struct State {
    sizes: Vec<Size>,
    encoded: Map,
    pooled: Map,
}

impl Hcdl {
    /// With the first layer and the cells of the neighbourhood paper's CNN.
    pub fn new(initialiser: &mut Initialiser, input_layer: &InputLayer, inputs: &[&Tokens]) -> Self {
        let CnnShape { kernels: [kernel, ..], filters: [first, .., last], cells } =
            design(inputs, input_layer.is_wide());
        Self {
            encode: Convolution::new(
                initialiser,
                kernel,
                input_layer.width(),
                first,
                Pooling::Halve,
                input_layer.deviation().recip(),
            ),
            pool: Convolution::new(initialiser, POINT, first, last.max(FILTERS), Pooling::Cells(cells), 1.0),
            cells,
        }
    }
}

/// Each position's mean with the eight around it, or with two in a sequence, with zeros beyond the edges. The
/// map is symmetric, and so its own backward pass.
fn smooth(maps: &Matrix, sizes: &[Size]) -> Matrix {
    let (mut smoothed, mut first) = (Matrix::zeros(maps.rows(), maps.columns()), 0);
    for size in sizes {
        let around = |at: usize, length: usize| at.saturating_sub(1)..length.min(at + 2);
        let share = if size.rows > 1 { 1.0 / 9.0 } else { 1.0 / 3.0 };
        for place in 0..size.area() {
            for row in around(place / size.columns, size.rows) {
                for column in around(place % size.columns, size.columns) {
                    add_scaled(
                        smoothed.row_mut(first + place),
                        maps.row(first + row * size.columns + column),
                        share,
                    );
                }
            }
        }
        first += size.area();
    }
    smoothed
}

impl Body for Hcdl {
    type State = State;

    fn width(&self) -> usize {
        self.cells.area() * self.pool.filters()
    }

    fn token_cost(&self) -> usize {
        self.encode.cost()
    }

    fn forward(
        &self,
        weights: &[f32],
        inputs: &[&Tokens],
        tokens: &Matrix,
        _: Option<Dropout>,
        State { sizes, encoded, pooled }: &mut State,
        features: &mut Matrix,
    ) {
        *sizes = inputs.iter().map(|input| size(input)).collect();
        encoded.fill(&self.encode, weights, tokens, sizes);
        sizes.iter_mut().for_each(|size| *size = self.encode.output_size(*size));
        pooled.fill(&self.pool, weights, &smooth(&encoded.values, sizes), sizes);
        *features = pooled.flattened(inputs.len());
    }

    fn backward(
        &self,
        weights: &[f32],
        _: &Matrix,
        State { sizes, encoded, pooled }: &mut State,
        d_features: &Matrix,
        gradient: &mut [f32],
        _: Option<&mut Matrix>,
    ) {
        let slopes = smooth(&pooled.back(&self.pool, weights, d_features, gradient), sizes);
        self.encode.backward(weights, &mut encoded.state, &slopes, gradient, None);
    }
}
