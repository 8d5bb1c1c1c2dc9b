//! Lays out a network's weights in one flat slice.

use std::ops::Range;

use rand::{RngExt, SeedableRng};

use crate::product::{View, ViewMut, view, view_mut};
use crate::{Matrix, Rng};

/// The place of one row-major matrix among a network's weights, or among their gradients.
#[derive(Clone, Copy, Debug)]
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
    /// How many weights the blocks so far hold.
    count: usize,
    values: Vec<f32>,
    /// `None` if only the layout is wanted.
    rng: Option<Rng>,
}

impl Initialiser {
    /// An initialiser with no blocks yet.
    pub fn new(seed: u64) -> Self {
        Self { rng: Some(Rng::seed_from_u64(seed)), ..Self::layout_only() }
    }

    /// An initialiser that hands out the same blocks but holds no values, for a network whose weights exist
    /// already. Compare their number with [`Self::count`].
    pub fn layout_only() -> Self {
        Self { count: 0, values: Vec::new(), rng: None }
    }

    /// How many weights the blocks so far hold.
    pub fn count(&self) -> usize {
        self.count
    }

    /// A block of uniform random values with mean zero and the given standard deviation.
    pub fn random(&mut self, rows: usize, columns: usize, deviation: f32) -> Block {
        let block = self.zeros(rows, columns);
        if let Some(rng) = &mut self.rng {
            let bound = deviation * 3f32.sqrt();
            block.of_mut(&mut self.values).fill_with(|| rng.random_range(-1.0..1.0) * bound);
        }
        block
    }

    /// A block of zeros.
    pub fn zeros(&mut self, rows: usize, columns: usize) -> Block {
        let start = self.count;
        // Sizes may come from a file. A count that wrapped round could pass for the right one.
        self.count = start.saturating_add(rows.saturating_mul(columns));
        if self.rng.is_some() {
            self.values.resize(self.count, 0.0);
        }
        Block { start, rows, columns }
    }

    /// Sets some of the first values of a block, unless only the layout is wanted.
    pub fn fill(&mut self, block: Block, places: Range<usize>, value: f32) {
        if self.rng.is_some() {
            self.values(block)[places].fill(value);
        }
    }

    /// The first values of a block, to set by hand. [`Self::layout_only`] has none.
    pub fn values(&mut self, block: Block) -> &mut [f32] {
        block.of_mut(&mut self.values)
    }

    /// All the weights, as one row.
    pub fn finish(self) -> Matrix {
        Matrix::new(1, self.values.len(), self.values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::{Attention, Lstm};

    #[test]
    fn a_layout_alone_has_the_same_blocks_and_no_values() {
        let build = |initialiser: &mut Initialiser| {
            format!("{:?}", (Lstm::new(initialiser, 5, 3), Attention::new(initialiser, 3)))
        };
        let (mut drawn, mut layout) = (Initialiser::new(0), Initialiser::layout_only());
        assert_eq!(build(&mut drawn), build(&mut layout));
        assert_eq!(layout.count(), drawn.finish().values().len());

        layout.random(usize::MAX / 2, 4, 1.0);
        assert_eq!(layout.count(), usize::MAX);
        assert!(layout.finish().values().is_empty());
    }
}
