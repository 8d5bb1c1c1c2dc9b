//! Lays out a network's weights in one flat slice.

use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::product::{View, ViewMut, view, view_mut};
use crate::{Matrix, Rng};

/// The place of one row-major matrix among a network's weights, or among their gradients.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Block {
    start: usize,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl Block {
    /// This block's values.
    #[inline]
    pub fn of(self, all: &[f32]) -> &[f32] {
        &all[self.start..][..self.rows * self.columns]
    }

    /// This block's values.
    #[inline]
    pub fn of_mut(self, all: &mut [f32]) -> &mut [f32] {
        &mut all[self.start..][..self.rows * self.columns]
    }

    pub(crate) fn view(self, all: &[f32]) -> View<'_> {
        view(self.of(all), self.columns)
    }

    pub(crate) fn view_mut(self, all: &mut [f32]) -> ViewMut<'_> {
        view_mut(self.of_mut(all), self.columns)
    }
}

/// Hands out blocks to the layers of a new network and draws their first values.
pub struct Initialiser {
    values: Vec<f32>,
    rng: Rng,
}

impl Initialiser {
    /// An initialiser with no blocks yet.
    pub fn new(seed: u64) -> Self {
        Self { values: Vec::new(), rng: Rng::seed_from_u64(seed) }
    }

    /// A block of uniform random values with mean zero and the given standard deviation.
    pub fn random(&mut self, rows: usize, columns: usize, deviation: f32) -> Block {
        let block = self.zeros(rows, columns);
        let bound = deviation * 3f32.sqrt();
        block.of_mut(&mut self.values).fill_with(|| self.rng.random_range(-1.0..1.0) * bound);
        block
    }

    /// A block of zeros.
    pub fn zeros(&mut self, rows: usize, columns: usize) -> Block {
        let start = self.values.len();
        self.values.resize(start + rows * columns, 0.0);
        Block { start, rows, columns }
    }

    /// The first values of a block, to set by hand.
    pub fn values(&mut self, block: Block) -> &mut [f32] {
        block.of_mut(&mut self.values)
    }

    /// All the weights, as one row.
    pub fn finish(self) -> Matrix {
        Matrix::new(1, self.values.len(), self.values)
    }
}
