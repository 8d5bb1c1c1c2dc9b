//! Multi-stage contextual deep learning.

use hedgerow_core::branches::idn::{CnnShape, design, size};
use hedgerow_core::branches::network::{Body, InputLayer};
use hedgerow_core::encode::Tokens;
use hedgerow_nn::Matrix;
use hedgerow_nn::layers::{Convolution, Dropout, Initialiser, Pooling, Size};
use hedgerow_nn::math::add_scaled;

use super::{FILTERS, Map, POINT, columns, side_by_side};

const STAGES: usize = 3;
/// The channels of a stage's local score map.
const SCORES: usize = 48;
/// The most positions along a side of those maps.
const SIDE: usize = 8;

/// Three stages on one map of features. Each also reads the local scores of the stage before, and the maps of
/// all are pooled for the output layer.
#[derive(Clone)]
pub struct Mscdl {
    /// How many stages are in use. The others give zeros.
    pub stages: usize,
    base: Convolution,
    scorers: [Convolution; STAGES],
    pool: Convolution,
    grid: Size,
    cells: Size,
}

#[derive(Default)]
pub struct State {
    base: Map,
    scores: [Map; STAGES],
    pooled: Map,
}

impl Mscdl {
    /// With the first layer and the cells of the neighbourhood paper's CNN, and one stage in use.
    pub fn new(initialiser: &mut Initialiser, input_layer: &InputLayer, inputs: &[&Tokens]) -> Self {
        let CnnShape { kernels: [first_kernel, kernel, _], filters: [first, .., last], cells } =
            design(inputs, input_layer.is_wide());
        let side = |length: fn(Size) -> usize| {
            inputs.iter().map(|input| length(size(input))).fold(1, usize::max).min(SIDE)
        };
        let grid = Size { rows: side(|size| size.rows), columns: side(|size| size.columns) };
        let gain = input_layer.deviation().recip();
        Self {
            stages: 1,
            base: Convolution::new(
                initialiser,
                first_kernel,
                input_layer.width(),
                first,
                Pooling::Cells(grid),
                gain,
            ),
            scorers: [(); STAGES].map(|()| {
                Convolution::new(initialiser, kernel, first + SCORES, SCORES, Pooling::Cells(grid), 1.0)
            }),
            pool: Convolution::new(
                initialiser,
                POINT,
                STAGES * SCORES,
                last.max(FILTERS),
                Pooling::Cells(cells),
                1.0,
            ),
            grid,
            cells,
        }
    }
}

impl Body for Mscdl {
    type State = State;

    fn width(&self) -> usize {
        self.cells.area() * self.pool.filters()
    }

    fn token_cost(&self) -> usize {
        self.base.cost()
    }

    fn forward(
        &self,
        weights: &[f32],
        inputs: &[&Tokens],
        tokens: &Matrix,
        _: Option<Dropout>,
        State { base, scores, pooled }: &mut State,
        features: &mut Matrix,
    ) {
        base.fill(&self.base, weights, tokens, &Vec::from_iter(inputs.iter().map(|input| size(input))));
        let (grids, nothing) = (vec![self.grid; inputs.len()], Matrix::zeros(base.values.rows(), SCORES));
        for stage in 0..self.stages {
            let before = stage.checked_sub(1).map_or(&nothing, |before| &scores[before].values);
            let input = side_by_side(&[&base.values, before]);
            scores[stage].fill(&self.scorers[stage], weights, &input, &grids);
        }
        let maps: [&Matrix; STAGES] =
            std::array::from_fn(|stage| if stage < self.stages { &scores[stage].values } else { &nothing });
        pooled.fill(&self.pool, weights, &side_by_side(&maps), &grids);
        *features = pooled.flattened(inputs.len());
    }

    fn backward(
        &self,
        weights: &[f32],
        _: &Matrix,
        State { base, scores, pooled }: &mut State,
        d_features: &Matrix,
        gradient: &mut [f32],
        _: Option<&mut Matrix>,
    ) {
        let (d_maps, width) = (pooled.back(&self.pool, weights, d_features, gradient), base.values.columns());
        let (mut d_base, mut d_scores) = (base.values.map(|_| 0.0), Matrix::zeros(d_maps.rows(), SCORES));
        for stage in (0..self.stages).rev() {
            add_scaled(d_scores.values_mut(), columns(&d_maps, stage * SCORES, SCORES).values(), 1.0);
            let d_input = scores[stage].back(&self.scorers[stage], weights, &d_scores, gradient);
            add_scaled(d_base.values_mut(), columns(&d_input, 0, width).values(), 1.0);
            d_scores = columns(&d_input, width, SCORES);
        }
        self.base.backward(weights, &mut base.state, &d_base, gradient, None);
    }
}
