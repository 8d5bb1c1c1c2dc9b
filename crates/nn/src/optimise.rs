//! AdamW, for all weights at once or for the touched rows of a table, and its learning-rate schedule.

use rayon::prelude::*;

use crate::math::add_scaled;
use crate::{Matrix, vectorised};

/// The share of the peak learning rate at `progress`, from 0 to 1: a short linear rise and a cosine fall.
pub fn one_cycle(progress: f32) -> f32 {
    /// The share of the steps that warm up.
    const RISE: f32 = 0.15;
    if progress < RISE {
        0.04 + 0.96 * progress / RISE
    } else {
        0.5 + 0.5 * (std::f32::consts::PI * (progress - RISE) / (1.0 - RISE)).cos()
    }
}

/// Adam with decoupled weight decay (Loshchilov and Hutter 2019).
pub struct AdamW {
    /// How much of the running mean of the gradient, and of its square, survives a step.
    pub betas: (f32, f32),
    decay: f32,
    steps: i32,
    means: Vec<f32>,
    squares: Vec<f32>,
}

impl AdamW {
    /// An optimiser for `count` weights, which each step shrinks by `decay` times the learning rate.
    pub fn new(count: usize, decay: f32) -> Self {
        Self { betas: (0.9, 0.999), decay, steps: 0, means: vec![0.0; count], squares: vec![0.0; count] }
    }

    /// Moves `weights` against the sum of `gradients`, on all threads.
    pub fn step(&mut self, weights: &mut [f32], gradients: &[&[f32]], rate: f32) {
        /// Enough weights to repay handing them to a thread.
        const CHUNK: usize = 2048;
        let update = self.next_update(rate);
        (weights.par_chunks_mut(CHUNK), self.means.par_chunks_mut(CHUNK), self.squares.par_chunks_mut(CHUNK))
            .into_par_iter()
            .enumerate()
            .with_min_len(8)
            .for_each(|(chunk, (weights, means, squares))| {
                let mut sum = [0.0; CHUNK];
                let sum = &mut sum[..weights.len()];
                vectorised!({
                    for gradient in gradients {
                        add_scaled(sum, &gradient[chunk * CHUNK..][..weights.len()], 1.0);
                    }
                    update.apply(weights, sum, means, squares);
                });
            });
    }

    /// Moves only the rows of an embedding table that have a gradient. A row may have several.
    pub fn step_rows<'a>(
        &mut self,
        table: &mut Matrix,
        gradients: impl Iterator<Item = (usize, &'a [f32])>,
        rate: f32,
    ) {
        let (update, width) = (self.next_update(rate), table.columns());
        let mut gradients: Vec<_> = gradients.collect();
        gradients.sort_by_key(|(row, _)| *row);
        let mut sum = vec![0.0; width];
        vectorised!(for same_row in gradients.chunk_by(|a, b| a.0 == b.0) {
            sum.fill(0.0);
            for (_, gradient) in same_row {
                add_scaled(&mut sum, gradient, 1.0);
            }
            let row = same_row[0].0;
            let (means, squares) = (&mut self.means[row * width..], &mut self.squares[row * width..]);
            update.apply(table.row_mut(row), &sum, means, squares);
        });
    }

    fn next_update(&mut self, rate: f32) -> Update {
        self.steps = self.steps.saturating_add(1);
        let (first, second) = self.betas;
        let unbiased = (1.0 - second.powi(self.steps)).sqrt() / (1.0 - first.powi(self.steps));
        Update { betas: self.betas, shrink: 1.0 - rate * self.decay, length: rate * unbiased }
    }
}

/// The constants of one step.
#[derive(Clone, Copy)]
struct Update {
    betas: (f32, f32),
    shrink: f32,
    length: f32,
}

impl Update {
    #[inline(always)]
    fn apply(self, weights: &mut [f32], gradient: &[f32], means: &mut [f32], squares: &mut [f32]) {
        let (first, second) = self.betas;
        for (((weight, slope), mean), square) in weights.iter_mut().zip(gradient).zip(means).zip(squares) {
            // The two small numbers keep the moments of an idle weight from decaying into subnormal
            // numbers, which some CPUs are slow at. The second also serves as Adam's epsilon.
            *mean = first * *mean + (1.0 - first) * slope + 1e-30;
            *square = second * *square + (1.0 - second) * (slope * slope + 1e-16);
            *weight = *weight * self.shrink - self.length * *mean / square.sqrt();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_match_the_published_update() {
        let (mut weights, mut optimiser) = (vec![1.0; 5000], AdamW::new(5000, 0.1));
        let (mut weight, mut mean, mut square) = (1.0f64, 0.0, 0.0);
        for (step, slope) in (1..).zip([0.5, -0.2, 0.01]) {
            let half = vec![slope as f32 / 2.0; 5000];
            optimiser.step(&mut weights, &[&half, &half], 0.01);
            mean = 0.9 * mean + 0.1 * slope;
            square = 0.999 * square + 0.001 * slope * slope;
            let direction = mean / (1.0 - 0.9f64.powi(step)) / (square / (1.0 - 0.999f64.powi(step))).sqrt();
            weight -= 0.01 * (0.1 * weight + direction);
            assert!(weights.iter().all(|&ours| (f64::from(ours) - weight).abs() < 1e-5));
        }
    }

    #[test]
    fn sparse_steps_sum_repeats_and_leave_other_rows_alone() {
        let mut table = Matrix::new(3, 1, vec![1.0; 3]);
        let gradients = [(2, &[1.0][..]), (0, &[1.0]), (2, &[-3.0])];
        AdamW::new(3, 0.0).step_rows(&mut table, gradients.into_iter(), 0.5);
        assert_eq!(table.map(|value| (value * 100.0).round()).values(), [50.0, 100.0, 150.0]);
    }
}
