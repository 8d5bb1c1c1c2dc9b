//! The map from an encoder's pooled features to the space in which neighbours are found.

use hedgerow_nn::math::dot;
use hedgerow_nn::product::product;
use hedgerow_nn::solve::orthonormal;
use hedgerow_nn::{Matrix, vectorised};

use super::Points;

/// Wider features are reduced to this many principal directions.
const DIMENSIONS: usize = 512;
/// With fewer rows the principal directions are too unsure, and the features are kept whole.
const ROWS_TO_REDUCE: usize = 1500;
/// Standard scores are compressed beyond this, so that one wild feature cannot decide every distance.
const LINEAR_RANGE: f32 = 4.0;

/// Standardises features, scales them to about unit length and, if they are wide, projects them.
#[derive(Clone, Debug)]
pub struct FeatureSpace {
    /// Three rows: each feature's mean, the inverse of its deviation, and its weight.
    pub(super) scaling: Matrix,
    pub(super) projection: Option<Matrix>,
}

impl FeatureSpace {
    /// Rows beyond this many add little to the fit.
    pub const SAMPLE_ROWS: usize = 4096;

    /// Fits a space to `sample`, in which NaN is a missing value. `emphasis` weights the features.
    pub fn fit(sample: &Matrix, emphasis: Option<Vec<f32>>) -> Self {
        let width = sample.columns();
        let (means, deviations) = moments(sample);
        let mut varying: Vec<f32> = deviations.iter().copied().filter(|&deviation| deviation > 0.0).collect();
        varying.sort_by(f32::total_cmp);
        let typical = varying.get(varying.len() / 2).copied().unwrap_or(1.0);
        // Dividing by the deviation of a dead feature would turn its rounding noise into signal.
        let is_dead = |mean: f32, deviation: f32| deviation <= 1e-6 * mean.abs().max(1e-3 * typical);
        let inverses = (means.iter().zip(&deviations))
            .map(
                |(&mean, &deviation)| {
                    if is_dead(mean, deviation) { typical.max(mean.abs()) } else { deviation }
                },
            )
            .map(f32::recip)
            .collect();
        let emphasis = emphasis.unwrap_or_else(|| vec![1.0; width]);
        let length = dot(&emphasis, &emphasis).sqrt();
        let weights = emphasis.iter().map(|weight| weight / length).collect();
        let mut space =
            Self { scaling: Matrix::from_rows(width, [means, inverses, weights]), projection: None };
        if width > DIMENSIONS && sample.rows() >= ROWS_TO_REDUCE {
            space.projection = Some(principal_span(&space.standardise(sample.clone()), DIMENSIONS));
        }
        space
    }

    /// The number of pooled features.
    pub fn width(&self) -> usize {
        self.scaling.columns()
    }

    /// The points for rows of pooled features.
    pub fn place(&self, pooled: Matrix) -> Points {
        let standard = self.standardise(pooled);
        let Some(projection) = &self.projection else { return Points::quantise(&standard) };
        let mut points = Points::quantise(&product(standard.view(), projection.view()));
        for (tag, whole) in points.tags.iter_mut().zip(standard.iter_rows()) {
            tag.outside = (vectorised!(dot(whole, whole)) - tag.squared_length).max(0.0);
        }
        points
    }

    fn standardise(&self, mut pooled: Matrix) -> Matrix {
        let [means, inverses, weights] = [0, 1, 2].map(|row| self.scaling.row(row));
        vectorised!(for row in pooled.iter_rows_mut() {
            for (((value, mean), inverse), weight) in row.iter_mut().zip(means).zip(inverses).zip(weights) {
                let score = (*value - mean) * inverse;
                let size = score.abs().min(1e6);
                // The fourth root meets the straight part with the same slope, and grows slowly.
                let compressed = LINEAR_RANGE * (4.0 * size / LINEAR_RANGE - 3.0).max(1.0).sqrt().sqrt();
                *value = if score.is_nan() { 0.0 } else { size.min(compressed).copysign(score) * weight };
            }
        });
        pooled
    }
}

/// The mean and standard deviation of the finite values of each column.
pub fn moments(sample: &Matrix) -> (Vec<f32>, Vec<f32>) {
    let column_means = |term: &dyn Fn(usize, f64) -> f64| -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); sample.columns()];
        for row in sample.iter_rows() {
            for (column, (&value, (sum, count))) in row.iter().zip(&mut sums).enumerate() {
                if value.is_finite() {
                    *sum += term(column, f64::from(value));
                    *count += 1.0;
                }
            }
        }
        sums.iter().map(|&(sum, count)| sum / f64::max(count, 1.0)).collect()
    };
    let means = column_means(&|_, value| value);
    let variances = column_means(&|column, value| (value - means[column]).powi(2));
    (means.iter().map(|&mean| mean as f32).collect(), variances.iter().map(|v| v.sqrt() as f32).collect())
}

/// An orthonormal basis for about the leading principal directions of `rows`, by subspace iteration.
/// Distances depend only on the span, so no eigenvectors are needed.
fn principal_span(rows: &Matrix, dimensions: usize) -> Matrix {
    // The rows come shuffled, so the first few are a random start that already lies in the data's span.
    let mut basis = orthonormal(rows.view().subrows(0, dimensions).transpose());
    for _ in 0..2 {
        let projected = product(rows.view(), basis.view());
        basis = orthonormal(product(rows.view().transpose(), projected.view()).view());
    }
    basis
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::neighbours::testing::random;

    #[test]
    fn projection_keeps_distances_within_a_narrow_span() {
        let sample = product(random(ROWS_TO_REDUCE, 20, 1).view(), random(20, DIMENSIONS + 30, 2).view());
        let space = FeatureSpace::fit(&sample, None);
        let whole = Points::quantise(&space.standardise(sample.clone())).query_block(0..1);
        let reduced = space.place(sample.clone());
        assert_eq!(reduced.codes.columns(), DIMENSIONS);
        let expected = whole.distances(&Points::quantise(&space.standardise(sample)), 0..50);
        let found = reduced.query_block(0..1).distances(&reduced, 0..50);
        assert!(found.values().iter().zip(expected.values()).all(|(a, b)| (a - b).abs() < 0.05));
    }

    #[test]
    fn constant_missing_and_wild_features_stay_in_proportion() {
        let sample = Matrix::from_rows(3, (0..10).map(|row| [row as f32, 0.5, f32::NAN]));
        let queries = Matrix::from_rows(3, [[4.5, 0.6, f32::NAN], [f32::MAX, f32::NEG_INFINITY, 1.0]]);
        let points = FeatureSpace::fit(&sample, None).place(queries);
        assert!(points.tags[0].squared_length < 0.1);
        assert!(points.tags[1].squared_length > 100.0 && points.tags[1].squared_length.is_finite());
    }
}
