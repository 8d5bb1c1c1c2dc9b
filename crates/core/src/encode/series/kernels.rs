//! Groups of random dilated kernels, and the statistics pooled from their responses.
//!
//! One convolution serves both MiniRocket's statistic (how often a kernel passes a threshold; Dempster,
//! Schmidt and Webb 2021) and Hydra's (how often it beats the rest of its group; the same authors, 2023).

use std::array;

use hedgerow_nn::{Matrix, Rng, vectorised};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::views::{View, Views};

/// The kernels in a group.
pub(super) const KERNELS: usize = 8;
pub(super) const TAPS: usize = 9;
/// The steps convolved at once.
const LANES: usize = 16;
const MOST_CHANNELS_MIXED: usize = 9;
/// The views that successive groups take.
const VIEWS: [View; 8] = {
    use View::{Change, Shape, Values};
    [Values, Change, Values, Change, Shape, Change, Values, Change]
};
/// The features that one group gives.
pub(super) const FEATURES: usize = 4 * KERNELS;

/// What the kernels of one group are slid along.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub(super) view: View,
    /// The distance between taps. Each tap averages this many steps, so that none falls between taps.
    pub(super) dilation: usize,
    /// Channels, each with the sign that it is added with.
    pub(super) mix: Vec<(usize, i8)>,
}

impl Source {
    fn random(view: View, dilation: usize, channels: usize, rng: &mut Rng) -> Self {
        let most = channels.min(MOST_CHANNELS_MIXED);
        let count = (((most + 1) as f32).powf(rng.random()) as usize).clamp(1, most);
        let chosen = rand::seq::index::sample(rng, channels, count);
        let mix = chosen.into_iter().map(|channel| (channel, if rng.random() { 1 } else { -1 })).collect();
        Self { view, dilation, mix }
    }

    /// Writes the signal, padded so that the taps for step `t` are `signal[t + tap * dilation]`.
    #[inline(always)]
    fn write(&self, views: &Views, signal: &mut Vec<f32>) {
        let width = self.dilation;
        signal.clear();
        signal.resize(views.steps().next_multiple_of(LANES) + TAPS * width, 0.0);
        let averages = &mut signal[TAPS / 2 * width - width.div_ceil(2)..];
        for &(channel, sign) in &self.mix {
            let sums = views.sums(self.view, channel, width);
            let scale = f32::from(sign) / width as f32;
            for ((average, after), before) in averages.iter_mut().zip(&sums[width..]).zip(sums) {
                *average += scale * (after - before) as f32;
            }
        }
    }
}

/// All groups of kernels.
#[derive(Clone, Debug)]
pub(super) struct Kernels {
    pub(super) sources: Vec<Source>,
    /// A row per group: the taps of each kernel.
    pub(super) weights: Matrix,
    /// A row per group: the threshold of each kernel.
    pub(super) thresholds: Matrix,
}

impl Kernels {
    /// Draws `groups` groups with dilations spread evenly, on a log scale, from 1 to `widest`. Each
    /// threshold is the kernel's response at a random step of one of `sample`.
    pub(super) fn random(
        groups: usize,
        widest: usize,
        channels: usize,
        sample: &[Views],
        rng: &mut Rng,
    ) -> Self {
        let mut weights = Matrix::zeros(groups, KERNELS * TAPS);
        let mut thresholds = Matrix::zeros(groups, KERNELS);
        let (mut sources, mut signal) = (Vec::new(), Vec::new());
        for group in 0..groups {
            let dilation = ((widest + 1) as f64).powf(group as f64 / groups as f64) as usize;
            let source = Source::random(VIEWS[group % VIEWS.len()], dilation, channels, rng);
            let kernels = weights.row_mut(group).as_chunks_mut().0;
            for (kernel, threshold) in kernels.iter_mut().zip(thresholds.row_mut(group)) {
                *kernel = random_kernel(rng);
                let Some(views) = sample.choose(rng) else { continue };
                vectorised!(source.write(views, &mut signal));
                let response = response(kernel, &signal[rng.random_range(0..views.steps())..], dilation);
                // Quantised readings repeat a response exactly. The nudge keeps rounding from deciding those.
                *threshold = response * 1.001 + 1e-6;
            }
            sources.push(source);
        }
        Self { sources, weights, thresholds }
    }

    /// The greatest dilation, which is as far as any kernel averages beyond the ends of a series.
    pub(super) fn widest(&self) -> usize {
        self.sources.iter().map(|source| source.dilation).max().unwrap_or(1)
    }

    /// The features of one series. `duration` multiplies the share of steps that pass each threshold.
    pub(super) fn pool(&self, views: &Views, duration: f32) -> Vec<f32> {
        let mut features = Vec::with_capacity(self.sources.len() * FEATURES);
        let mut signal = Vec::new();
        let steps = views.steps();
        for (group, source) in self.sources.iter().enumerate() {
            let (kernels, thresholds) = (self.weights.row(group).as_chunks().0, self.thresholds.row(group));
            let tallies = vectorised!({
                source.write(views, &mut signal);
                tally(&kernels[..KERNELS], &thresholds[..KERNELS], &signal, source.dilation, steps)
            });
            // Square roots even out the noise of rare and common events.
            let share = |count: u32| count as f32 / steps as f32;
            features.extend(tallies.iter().flat_map(|tally| {
                [share(tally.above) * duration, share(tally.lowest), share(tally.clear_wins), tally.peak]
                    .map(f32::sqrt)
            }));
        }
        features
    }
}

/// Random taps that sum to zero, and whose sizes sum to one.
fn random_kernel(rng: &mut Rng) -> [f32; TAPS] {
    let taps: [f32; TAPS] = array::from_fn(|_| rng.random::<f32>() - rng.random::<f32>());
    let mean = taps.iter().sum::<f32>() / TAPS as f32;
    let size: f32 = taps.iter().map(|tap| (tap - mean).abs()).sum();
    taps.map(|tap| (tap - mean) / size)
}

/// The response of a kernel at the start of `signal`.
fn response(kernel: &[f32; TAPS], signal: &[f32], dilation: usize) -> f32 {
    kernel.iter().zip(signal.iter().step_by(dilation)).map(|(weight, value)| weight * value).sum()
}

/// How one kernel responded along a series.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Tally {
    /// The steps at which it passed its threshold.
    above: u32,
    /// The steps at which it was the lowest of its group.
    lowest: u32,
    /// The steps at which it was the highest of its group, and larger than its threshold.
    clear_wins: u32,
    /// Its greatest response, or zero.
    peak: f32,
}

#[inline(always)]
fn tally(
    kernels: &[[f32; TAPS]],
    thresholds: &[f32],
    signal: &[f32],
    dilation: usize,
    steps: usize,
) -> [Tally; KERNELS] {
    const TILE: usize = 8 * LANES;
    let mut tallies = [Tally::default(); KERNELS];
    let mut responses = [[0.0; TILE]; KERNELS];
    for start in (0..steps).step_by(TILE) {
        let count = (steps - start).min(TILE);
        let lanes = count.next_multiple_of(LANES).min(TILE);
        let mut taps = [&signal[..0]; TAPS];
        for tap in 0..TAPS {
            taps[tap] = &signal[start + tap * dilation..][..lanes];
        }
        let (mut highest, mut lowest) = ([f32::MIN; TILE], [f32::MAX; TILE]);
        for (kernel, out) in kernels.iter().zip(&mut responses) {
            for step in 0..lanes {
                let mut sum = kernel[0] * taps[0][step];
                for tap in 1..TAPS {
                    sum += kernel[tap] * taps[tap][step];
                }
                out[step] = sum;
                highest[step] = if sum > highest[step] { sum } else { highest[step] };
                lowest[step] = if sum < lowest[step] { sum } else { lowest[step] };
            }
        }
        for ((tally, responses), &threshold) in tallies.iter_mut().zip(&responses).zip(thresholds) {
            // Three counts share one word, and positive floats order as their bits do: integer sums and
            // maxima vectorise, where those of floats may not be reordered.
            let (mut counts, mut peak) = (0u32, tally.peak.to_bits().cast_signed());
            for step in 0..lanes {
                let response = if (step as u32) < count as u32 { responses[step] } else { -f32::NAN };
                counts += u32::from(response > threshold)
                    | u32::from(response == lowest[step]) << 8
                    | u32::from((response == highest[step]) & (response > threshold.abs())) << 16;
                peak = peak.max(response.to_bits().cast_signed());
            }
            tally.above += counts & 0xff;
            tally.lowest += counts >> 8 & 0xff;
            tally.clear_wins += counts >> 16;
            tally.peak = f32::from_bits(peak.cast_unsigned());
        }
    }
    tallies
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn tallies_match_a_plain_loop_at_tile_edges() {
        let rng = &mut Rng::seed_from_u64(1);
        for (steps, dilation) in [(1, 1), (15, 2), (16, 1), (17, 9), (128, 3), (129, 1), (700, 40)] {
            let values = Matrix::new(1, steps, (0..steps).map(|_| rng.random()).collect());
            let mut signal = Vec::new();
            Source::random(View::Values, dilation, 1, rng).write(&Views::new(&values, dilation), &mut signal);
            let kernels: [_; KERNELS] = array::from_fn(|_| random_kernel(rng));
            let thresholds: [f32; KERNELS] = array::from_fn(|_| rng.random_range(-0.1..0.1));

            let mut plain = [Tally::default(); KERNELS];
            for step in 0..steps {
                let all = kernels.map(|kernel| response(&kernel, &signal[step..], dilation));
                for ((tally, own), threshold) in plain.iter_mut().zip(all).zip(thresholds) {
                    tally.above += u32::from(own > threshold);
                    tally.lowest += u32::from(all.iter().all(|&other| own <= other));
                    tally.clear_wins +=
                        u32::from(all.iter().all(|&other| own >= other) && own > threshold.abs());
                    tally.peak = tally.peak.max(own);
                }
            }
            assert_eq!(vectorised!(tally(&kernels, &thresholds, &signal, dilation, steps)), plain);
        }
    }

    #[test]
    fn taps_average_the_steps_around_them() {
        let views = Views::new(&Matrix::new(1, 4, vec![3.0, 6.0, 9.0, 0.0]), 5);
        let mut signal = Vec::new();
        Source { view: View::Values, dilation: 3, mix: vec![(0, -1)] }.write(&views, &mut signal);
        assert_eq!(signal[TAPS / 2 * 3 - 2..][..8], [0.0, -1.0, -3.0, -6.0, -5.0, -3.0, 0.0, 0.0]);
    }
}
