//! Checks a backward pass against finite differences.

use super::Initialiser;
use crate::Matrix;

pub fn random(rows: usize, columns: usize, seed: u64) -> Matrix {
    let mut initialiser = Initialiser::new(seed);
    initialiser.random(rows, columns, 1.0);
    Matrix::new(rows, columns, initialiser.finish().into_values())
}

/// Compares `backward` with the slope of a random projection of `forward`, for every weight and input.
pub fn check_gradients<State: Default>(
    initialiser: Initialiser,
    (rows, columns): (usize, usize),
    forward: impl Fn(&[f32], &Matrix, &mut State, &mut Matrix),
    backward: impl Fn(&[f32], &Matrix, &mut State, &Matrix, &mut [f32], &mut Matrix),
) {
    const STEP: f32 = 1e-3;
    let mut weights = initialiser.finish().into_values();
    let count = weights.len();
    // Biases start at zero, which would hide mistakes.
    crate::math::add_scaled(&mut weights, random(1, count, 2).values(), 0.2);
    let input = random(rows, columns, 3);
    let (mut state, mut output, mut d_input) = Default::default();
    let mut gradient = vec![f32::NAN; count];
    let mut projection = Matrix::default();
    // The second round finds values left in the buffers by the first.
    for _ in 0..2 {
        forward(&weights, &input, &mut state, &mut output);
        projection = random(output.rows(), output.columns(), 4);
        backward(&weights, &input, &mut state, &projection, &mut gradient, &mut d_input);
    }
    gradient.extend(d_input.values());

    let variables = [&weights, input.values()].concat();
    assert_eq!(gradient.len(), variables.len());
    for (index, analytic) in gradient.into_iter().enumerate() {
        let [below, at, above] = [-STEP, 0.0, STEP].map(|step| {
            let mut moved = variables.clone();
            moved[index] += step;
            let input = Matrix::new(rows, columns, moved.split_off(count));
            forward(&moved, &input, &mut state, &mut output);
            output.values().iter().zip(projection.values()).map(|(&a, &b)| f64::from(a * b)).sum::<f64>()
        });
        // At the kink of a ReLU or a maximum, the slopes to the left and right differ.
        let [left, right] = [at - below, above - at].map(|change| change as f32 / STEP);
        let slack = 5e-3 * (1.0 + analytic.abs());
        assert!(
            (left.min(right) - slack..left.max(right) + slack).contains(&analytic),
            "variable {index} ({count} are weights): {analytic} is not between {left} and {right}"
        );
    }
}
