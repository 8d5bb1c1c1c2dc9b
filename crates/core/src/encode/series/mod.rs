//! The encoder for time series: random dilated convolutions, which need no training.
//!
//! [`scaling`] fills gaps and brings the channels to one scale, [`views`] derives the signals to look at,
//! and [`kernels`] slides groups of kernels along them and counts how they respond.

mod kernels;
mod saved;
mod scaling;
#[cfg(test)]
mod tests;
mod views;

use half::bf16;
use hedgerow_nn::{Matrix, Rng};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use self::kernels::Kernels;
use self::scaling::Scaling;
use self::views::Views;
use super::{Features, Layout, TokenValues, Tokens};
use crate::{Error, Result, Series};

const FEWEST_GROUPS: usize = 32;
/// The most series that thresholds are drawn from, and about the most values that those may hold.
const SAMPLE: (usize, usize) = (256, 1 << 21);
/// Longer series are averaged down to this many tokens.
const MOST_TOKENS: usize = 512;

/// Turns series of any length into features. It holds no training series.
#[derive(Clone, Debug)]
pub struct SeriesEncoder {
    channels: Vec<Scaling>,
    kernels: Kernels,
    /// The least, the median and the greatest number of steps in training.
    steps: [usize; 3],
}

impl SeriesEncoder {
    /// Fits the scales and thresholds to `series`, which must all have the same number of channels.
    pub fn fit(series: &[&Series], most_groups: usize, seed: u64) -> Result<Self> {
        let series: Vec<&Series> = series.iter().copied().filter(|series| series.steps() > 0).collect();
        let channels = series.first().ok_or_else(|| Error::data("no series holds a value"))?.values.rows();
        if let Some(other) = series.iter().map(|series| series.values.rows()).find(|&rows| rows != channels) {
            return Err(Error::data(format!("some series have {channels} channels and others {other}"))
                .with_help("give every series the same channels, with gaps where one was not recorded"));
        }
        let channels: Vec<_> = (0..channels).map(|channel| Scaling::fit(&series, channel)).collect();
        let mut lengths: Vec<usize> = series.iter().map(|series| series.steps()).collect();
        lengths.sort_unstable();
        let steps = [0, lengths.len() / 2, lengths.len() - 1].map(|rank| lengths[rank]);

        let rng = &mut Rng::seed_from_u64(seed);
        let (size, widest) = (steps[1] * channels.len(), widest_dilation(steps[1]));
        let sample: Vec<Views> = series
            .sample(rng, (SAMPLE.1 / size).clamp(4, SAMPLE.0))
            .map(|series| Views::new(&scaling::scale(series, &channels), widest))
            .collect();
        // A series of a few values cannot fill many features.
        let groups = (8 * size).clamp(FEWEST_GROUPS, most_groups);
        let kernels = Kernels::random(groups, widest, channels.len(), &sample, rng);
        Ok(Self { channels, kernels, steps })
    }

    /// The number of channels that a series must have, which is also the width of a token.
    pub fn channels(&self) -> usize {
        self.channels.len()
    }

    /// The number of pooled features.
    pub fn width(&self) -> usize {
        self.kernels.sources.len() * kernels::FEATURES
    }

    /// Encodes each series, on all threads. Tokens cover its first [`Series::steps`] steps evenly.
    pub fn encode(&self, series: &[&Series], keep_tokens: bool) -> Vec<Result<Features>> {
        series.par_iter().map(|series| self.encode_one(series, keep_tokens)).collect()
    }

    fn encode_one(&self, series: &Series, keep_tokens: bool) -> Result<Features> {
        if series.steps() == 0 {
            return Err(Error::data("the series holds no values"));
        }
        let (given, wanted) = (series.values.rows(), self.channels());
        if given != wanted {
            return Err(Error::data(format!(
                "the number of channels is {given}, but the model takes {wanted}"
            ))
            .with_help("give the channels that the model was trained on, in the same order"));
        }
        let values = scaling::scale(series, &self.channels);
        // How long something lasts can tell classes apart, but only within the lengths seen in training.
        let [least, median, greatest] = self.steps;
        let duration = values.columns().max(least).min(greatest) as f32 / median as f32;
        let pooled = self.kernels.pool(&Views::new(&values, self.kernels.widest()), duration);
        Ok(Features { pooled, tokens: keep_tokens.then(|| tokens(&values)) })
    }
}

/// The widest kernels span twice a typical series. They always overlap the zeros beyond its ends, which is
/// how kernels whose taps sum to zero get to see level and position.
fn widest_dilation(typical_steps: usize) -> usize {
    (typical_steps / 4).max(1)
}

fn tokens(values: &Matrix) -> Tokens {
    let steps = values.columns();
    let count = steps.min(MOST_TOKENS);
    let means = (0..count).flat_map(|token| {
        let span = token * steps / count..(token + 1) * steps / count;
        values
            .iter_rows()
            .map(move |row| bf16::from_f32(row[span.clone()].iter().sum::<f32>() / span.len() as f32))
    });
    Tokens {
        values: TokenValues::Vectors(Matrix::new(count, values.rows(), means.collect())),
        layout: Layout::Steps,
    }
}
