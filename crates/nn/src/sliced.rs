//! The data-parallel training step.

use rayon::prelude::*;

/// Splits each batch into slices, and takes each slice through its whole forward and backward pass on one
/// thread. The split depends on the batch alone, so a step gives the same result at any thread count.
pub struct Sliced<State> {
    slices: Vec<Slice<State>>,
    in_use: usize,
    weights: usize,
}

/// A part of a batch, with its buffers.
pub struct Slice<State> {
    /// The rows of the batch that fell to this slice.
    pub rows: Vec<usize>,
    /// The network's activations.
    pub state: State,
    /// This slice's share of the gradient.
    pub gradient: Vec<f32>,
}

impl<State: Default + Send> Sliced<State> {
    /// Slices for a network of `weights` weights.
    pub fn new(weights: usize) -> Self {
        Self { slices: Vec::new(), in_use: 0, weights }
    }

    /// Runs `pass` on at most `count` slices of about equal `cost`, and sums the losses that it returns.
    pub fn run(
        &mut self,
        batch: &[usize],
        count: usize,
        cost: impl Fn(usize) -> usize,
        pass: impl Fn(&mut Slice<State>) -> f32 + Sync,
    ) -> f32 {
        self.in_use = count.max(1).min(batch.len());
        while self.slices.len() < self.in_use {
            let gradient = vec![0.0; self.weights];
            self.slices.push(Slice { rows: Vec::new(), state: State::default(), gradient });
        }
        let slices = &mut self.slices[..self.in_use];
        slices.iter_mut().for_each(|slice| slice.rows.clear());
        let mut dearest_first = batch.to_vec();
        dearest_first.sort_by_key(|&row| std::cmp::Reverse(cost(row)));
        let mut loads = vec![0; slices.len()];
        for row in dearest_first {
            let lightest = (0..loads.len()).min_by_key(|&slice| loads[slice]).unwrap_or(0);
            loads[lightest] += cost(row).max(1);
            slices[lightest].rows.push(row);
        }
        let losses: Vec<f32> = slices.par_iter_mut().with_max_len(1).map(&pass).collect();
        losses.iter().sum()
    }

    /// The slices of the last run.
    pub fn slices(&self) -> &[Slice<State>] {
        &self.slices[..self.in_use]
    }

    /// The gradients of the last run, for [`AdamW::step`](crate::optimise::AdamW::step).
    pub fn gradients(&self) -> Vec<&[f32]> {
        self.slices().iter().map(|slice| slice.gradient.as_slice()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_share_out_every_row_by_cost() {
        let mut sliced = Sliced::<()>::new(0);
        let total = sliced.run(&[1, 2, 3, 6], 2, |row| row, |slice| slice.rows.len() as f32);
        assert_eq!(total, 4.0);
        let rows: Vec<&[usize]> = sliced.slices().iter().map(|slice| slice.rows.as_slice()).collect();
        assert_eq!(rows, [&[6][..], &[3, 2, 1]]);
    }
}
