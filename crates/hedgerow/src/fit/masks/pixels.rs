//! Trains the second stage, a small dense network that classifies one pixel from its features.

use std::time::Instant;

use hedgerow_core::masks::{Activations, PixelNetwork};
use hedgerow_core::neighbours::moments;
use hedgerow_nn::layers::{Initialiser, reshape};
use hedgerow_nn::loss::Loss;
use hedgerow_nn::optimise::{AdamW, one_cycle};
use hedgerow_nn::sliced::Sliced;
use hedgerow_nn::{Matrix, Rng, vectorised};
use rand::{RngExt, SeedableRng};

use crate::{Error, ErrorKind, Monitor, Result};

/// Pixels are cheap and much alike, so batches are large and the rate is high.
const BATCH: usize = 512;
const EPOCHS: usize = 10;
/// A few small pictures would give too few steps in their epochs.
const LEAST_STEPS: usize = 400;
const LEARNING_RATE: f32 = 0.01;
const WEIGHT_DECAY: f32 = 0.05;

/// Pixels to learn from.
pub(super) struct Sample {
    pub features: Matrix,
    /// Each pixel's class, and how much it counts.
    pub targets: Vec<(u16, f32)>,
}

fn untrained(features: &Matrix, classes: usize, seed: u64) -> PixelNetwork {
    let (means, deviations) = moments(features);
    // Features lie between -1 and 1. Without the floor, one that a few pictures agree on would explode.
    let inverses = deviations.iter().map(|deviation| 1.0 / (deviation + 0.05)).collect();
    let hidden = (2 * classes).next_multiple_of(16).clamp(48, 192);
    let mut initialiser = Initialiser::new(seed);
    let layers = PixelNetwork::layers(&mut initialiser, features.columns(), hidden, classes);
    PixelNetwork {
        scaling: Matrix::from_rows(features.columns(), [means, inverses]),
        layers,
        weights: initialiser.finish(),
    }
}

/// Trains a network. If the deadline is near, the clock drives the learning rate instead of the steps.
pub(super) fn fit(sample: &Sample, classes: usize, seed: u64, monitor: &Monitor) -> Result<PixelNetwork> {
    let mut network = untrained(&sample.features, classes, seed);
    let (rows, count) = (sample.targets.len(), network.weights.values().len());
    let steps = (EPOCHS * rows / BATCH).max(LEAST_STEPS);
    let scale = rows as f32 / BATCH as f32 / sample.targets.iter().map(|(_, weight)| weight).sum::<f32>();
    let (mut optimiser, mut sliced) =
        (AdamW::new(count, WEIGHT_DECAY), Sliced::<[Activations; 2]>::new(count));
    let (rng, start) = (&mut Rng::seed_from_u64(seed), Instant::now());
    monitor.stage("Training the pixel network", steps);
    // From inside the pool, a step's parallel loops need not wake a thread and then wait for it.
    rayon::scope(|_| {
        for step in 0..steps {
            let time_used = monitor.deadline().map_or(0.0, |deadline| {
                start.elapsed().div_duration_f32(deadline.saturating_duration_since(start)).min(1.0)
            });
            // The first fifth of the time is free, so that a far deadline changes nothing, and the
            // fewest steps are taken whatever the time.
            let by_time = ((time_used - 0.2) / 0.8).min(step as f32 / LEAST_STEPS as f32);
            if by_time >= 1.0 {
                break;
            }
            let batch: Vec<usize> = (0..BATCH).map(|_| rng.random_range(0..rows)).collect();
            sliced.run(
                &batch,
                2,
                |_| 1,
                |slice| backward(&network, sample, &slice.rows, scale, &mut slice.state, &mut slice.gradient),
            );
            let rate = LEARNING_RATE * one_cycle(by_time.max(step as f32 / steps as f32));
            optimiser.step(network.weights.values_mut(), &sliced.gradients(), rate);
            monitor.advance(1)?;
        }
        Ok::<_, Error>(())
    })?;
    if network.weights.values().iter().any(|weight| !weight.is_finite()) {
        return Err(Error::new(ErrorKind::Training, "the pixel network diverged")
            .with_help("look for extreme weights in the data"));
    }
    Ok(network)
}

/// Writes the gradient of `scale` times the weighted loss of `rows`, and returns that loss.
fn backward(
    network: &PixelNetwork,
    sample: &Sample,
    rows: &[usize],
    scale: f32,
    [activations, slopes]: &mut [Activations; 2],
    gradient: &mut [f32],
) -> f32 {
    reshape(&mut activations[0], rows.len(), sample.features.columns());
    activations[0]
        .iter_rows_mut()
        .zip(rows)
        .for_each(|(out, &row)| out.copy_from_slice(sample.features.row(row)));
    network.forward(activations);

    std::mem::swap(&mut activations[3], &mut slopes[3]);
    let (mut loss, mut one_hot) = (0.0, vec![0.0; slopes[3].columns()]);
    for (logits, &row) in slopes[3].iter_rows_mut().zip(rows) {
        let (class, weight) = sample.targets[row];
        one_hot.fill(0.0);
        one_hot[usize::from(class)] = 1.0;
        loss += Loss::CrossEntropy.backward(logits, &one_hot, weight * scale);
    }
    for (index, layer) in network.layers.iter().enumerate().rev() {
        let (before, after) = slopes.split_at_mut(index + 1);
        layer.backward(
            network.weights.values(),
            &activations[index],
            &after[0],
            gradient,
            &mut before[index],
        );
        vectorised!(for (slope, &value) in
            before[index].values_mut().iter_mut().zip(activations[index].values())
        {
            *slope = if value > 0.0 { *slope } else { 0.0 };
        });
    }
    loss
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradients_match_finite_differences() {
        let features = Matrix::new(3, 4, (0..12).map(|index| (index as f32).sin()).collect());
        let sample = Sample { features, targets: vec![(0, 1.0), (2, 0.5), (1, 2.0)] };
        let network = untrained(&sample.features, 3, 1);
        let run = |network: &PixelNetwork| {
            let mut gradient = vec![0.0; network.weights.values().len()];
            (backward(network, &sample, &[0, 1, 2], 0.5, &mut Default::default(), &mut gradient), gradient)
        };
        for (index, slope) in run(&network).1.into_iter().enumerate().step_by(7) {
            let [below, above] = [-2e-4, 2e-4].map(|step| {
                let mut moved = network.clone();
                moved.weights.values_mut()[index] += step;
                run(&moved).0
            });
            assert!(((above - below) / 4e-4 - slope).abs() < 3e-3, "weight {index}");
        }
    }
}
