//! Fills the gaps of a series and brings its channels to one scale.
//!
//! The scale comes from the whole training set, not from each series, so level and amplitude survive.

use hedgerow_nn::Matrix;
use rayon::prelude::*;

use crate::Series;

/// Scaled values stop here, so that nothing computed from them overflows.
const LIMIT: f64 = 1e6;

/// How one channel is scaled.
#[derive(Clone, Debug)]
pub(super) struct Scaling {
    /// Set for a channel that is read as logarithms: the value under which they give way to a straight
    /// line, so that zero and negative values still have a place.
    pub(super) knee: Option<f64>,
    pub(super) centre: f64,
    pub(super) spread: f64,
}

impl Scaling {
    /// Fits the scale of one channel of `series`.
    pub(super) fn fit(series: &[&Series], channel: usize) -> Self {
        let rows: Vec<&[f32]> = series.iter().map(|series| series.values.row(channel)).collect();
        let moments = |knee| -> Vec<(f64, f64)> {
            rows.par_iter().filter_map(|row| moments(observed(row).map(|value| bend(value, knee)))).collect()
        };
        let plain = moments(None);
        let least = rows.iter().flat_map(|row| observed(row)).fold(f64::INFINITY, f64::min);
        let knee = (least > 0.0 && swings_follow_level(&plain)).then_some(least / 100.0);
        let each = if knee.is_some() { moments(knee) } else { plain };

        let (centre, between) = self::moments(each.iter().map(|&(mean, _)| mean)).unwrap_or_default();
        let within = each.iter().map(|(_, deviation)| deviation.powi(2)).sum::<f64>() / each.len() as f64;
        let spread = (between.powi(2) + within).sqrt();
        // What is left of a flat channel is rounding error, which must not be magnified.
        let flat = spread.is_nan() || spread <= 1e-9 * centre.abs();
        Self { knee, centre, spread: if flat { centre.abs().max(1.0) } else { spread } }
    }

    /// Scales `row` into `out`. A gap becomes a straight line, or holds the nearest value at either end.
    fn apply(&self, row: &[f32], out: &mut [f32]) {
        let mut previous: Option<usize> = None;
        for (step, &value) in row.iter().enumerate().filter(|(_, value)| value.is_finite()) {
            let scaled = (bend(value.into(), self.knee) - self.centre) / self.spread;
            let scaled = scaled.clamp(-LIMIT, LIMIT) as f32;
            out[step] = scaled;
            match previous.replace(step) {
                None => out[..step].fill(scaled),
                Some(from) => {
                    for gap in from + 1..step {
                        out[gap] =
                            out[from] + (scaled - out[from]) * (gap - from) as f32 / (step - from) as f32;
                    }
                }
            }
        }
        if let Some(last) = previous {
            let value = out[last];
            out[last..].fill(value);
        }
    }
}

/// The scaled values of `series`, a row per channel, without the padding at its end.
pub(super) fn scale(series: &Series, channels: &[Scaling]) -> Matrix {
    let steps = series.steps();
    let mut scaled = Matrix::zeros(channels.len(), steps);
    for ((scaling, row), out) in channels.iter().zip(series.values.iter_rows()).zip(scaled.iter_rows_mut()) {
        scaling.apply(&row[..steps], out);
    }
    scaled
}

/// The mean and standard deviation, if there are any values.
pub(super) fn moments(values: impl Iterator<Item = f64> + Clone) -> Option<(f64, f64)> {
    let (count, sum) = values.clone().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    let mean = sum / count;
    (count > 0.0).then(|| (mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt()))
}

fn observed(row: &[f32]) -> impl Iterator<Item = f64> + Clone {
    row.iter().filter(|value| value.is_finite()).map(|&value| value.into())
}

fn bend(value: f64, knee: Option<f64>) -> f64 {
    knee.map_or(value, |knee| (value / knee).asinh())
}

/// Whether series, given by their means and deviations, lie at very different levels and swing in
/// proportion to them, as prices and populations do. Their logarithms then move alike at every level.
fn swings_follow_level(series: &[(f64, f64)]) -> bool {
    let moving = series.iter().filter(|(_, deviation)| *deviation > 0.0);
    let scatter = |of: fn(f64, f64) -> f64| {
        moments(moving.clone().map(|&(mean, deviation)| of(mean, deviation).ln())).unwrap_or_default().1
    };
    scatter(|mean, _| mean) > 0.25
        && scatter(|mean, deviation| deviation / mean) < 0.9 * scatter(|_, deviation| deviation)
}
