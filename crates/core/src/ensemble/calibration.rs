//! Recent examples on which a model's calibration is judged.

use bytemuck::cast_slice;
use half::f16;
use hedgerow_nn::Matrix;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::neighbours::{Points, Tag};

/// A bounded sample of examples, oldest first, with what the frozen branches said about each.
#[derive(Clone, Debug, Default)]
pub struct CalibrationSet {
    pub points: Points,
    /// Logits per branch, with NaN for rows that the branch was trained on.
    pub(super) frozen: Vec<Matrix<f16>>,
}

impl CalibrationSet {
    /// How many rows a calibration set keeps. Rare labels need many, and many outputs make each row dear.
    pub fn capacity(outputs: usize) -> usize {
        (300_000 / outputs).clamp(1000, 8000)
    }

    pub fn new(points: Points, frozen: &[Matrix]) -> Self {
        let compact = |logit: f32| f16::from_f32(logit.clamp(-1e4, 1e4));
        Self { points, frozen: frozen.iter().map(|scores| scores.map(compact)).collect() }
    }

    pub fn frozen(&self) -> Vec<Matrix> {
        self.frozen.iter().map(|scores| scores.map(f16::to_f32)).collect()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            points: self.points.select(rows),
            frozen: self.frozen.iter().map(|scores| scores.select(rows)).collect(),
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Tag) -> bool) {
        *self = self.select(&self.points.rows_where(keep));
    }

    pub fn append(&mut self, newer: &Self) {
        self.points.widen(newer.points.outputs());
        self.points.append(&newer.points);
        self.frozen.iter_mut().zip(&newer.frozen).for_each(|(scores, newer)| scores.append(newer));
    }

    /// Drops the oldest rows beyond `rows`.
    pub fn keep_newest(&mut self, rows: usize) {
        if let Some(excess @ 1..) = self.points.len().checked_sub(rows) {
            *self = self.select(&Vec::from_iter(excess..self.points.len()));
        }
    }

    /// Whether no frozen branch was trained on a row.
    pub fn is_unseen(&self, row: usize) -> bool {
        self.frozen.iter().all(|logits| !logits.row(row)[0].is_nan())
    }

    /// A hash of all that this holds, which follows the encoder, the branches and the examples.
    pub fn digest(&self, seed: u64) -> u64 {
        let Points { codes, tags, targets } = &self.points;
        let contents: Vec<u64> = tags.iter().map(|tag| tag.content).collect();
        let points: [&[u8]; 3] =
            [cast_slice(codes.values()), cast_slice(&contents), cast_slice(targets.values())];
        let logits = self.frozen.iter().map(|logits| cast_slice(logits.values()));
        points.into_iter().chain(logits).fold(seed, |hash, bytes| xxh3_64_with_seed(bytes, hash))
    }

    pub fn remove_branch(&mut self, branch: usize) {
        self.frozen.remove(branch);
    }
}
