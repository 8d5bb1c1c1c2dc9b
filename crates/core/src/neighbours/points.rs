//! Examples as the neighbourhood keeps them: a compressed vector, a target and hashes.

use std::ops::Range;

use half::f16;
use hedgerow_nn::math::round;
use hedgerow_nn::{ByteRows, Matrix, byte_dot, vectorised};
use rayon::prelude::*;

use super::search::KEY_TILE;
use crate::Task;
use crate::data::labels_in;

/// What is known of a point besides its vector and target.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tag {
    /// The hash of the input, which is its identity.
    pub content: u64,
    /// Equal for inputs that differ only in case, spacing or punctuation, and for copies of a picture.
    pub fingerprint: u64,
    /// Near copies share a group, which is left out as a whole, so that a copy cannot predict its original.
    pub group: u64,
    /// Its place among all examples that the model has been given, from 1.
    pub row: u64,
    pub weight: f32,
    /// The size of one step of its codes.
    pub scale: f32,
    pub squared_length: f32,
    /// The squared length of the part of its features that the codes leave out.
    pub outside: f32,
}

/// A table of points. Queries are points too, with no target columns.
#[derive(Clone, Debug, Default)]
pub struct Points {
    pub codes: Matrix<i8>,
    pub tags: Vec<Tag>,
    /// One-hot, multi-hot or standardised ratings, with NaN where a rating is missing.
    pub targets: Matrix<f16>,
}

impl Points {
    /// Rounds each row to 8 bits on its own scale.
    pub fn quantise(vectors: &Matrix) -> Self {
        let mut codes = Matrix::zeros(vectors.rows(), vectors.columns());
        let tags = (codes.iter_rows_mut().zip(vectors.iter_rows()))
            .map(|(codes, vector)| {
                // Positive floats are in the order of their bits, whose maximum vectorises.
                let greatest = vectorised!(
                    vector
                        .iter()
                        .fold(f32::MIN_POSITIVE.to_bits(), |top, value| top.max(value.abs().to_bits()))
                );
                let scale = f32::from_bits(greatest) / 127.0;
                vectorised!(for (code, value) in codes.iter_mut().zip(vector) {
                    *code = round(value / scale) as i8;
                });
                let squared_length = scale * scale * vectorised!(byte_dot(codes, codes)) as f32;
                Tag { weight: 1.0, scale, squared_length, ..Tag::default() }
            })
            .collect();
        Self { codes, tags, targets: Matrix::zeros(vectors.rows(), 0) }
    }

    pub fn len(&self) -> usize {
        self.tags.len()
    }

    pub fn outputs(&self) -> usize {
        self.targets.columns()
    }

    /// Each point's tag and target.
    pub fn entries(&self) -> impl Iterator<Item = (&Tag, &[f16])> {
        self.tags.iter().zip(self.targets.iter_rows())
    }

    /// Lets `edit` change each point's tag and target.
    pub fn edit(&mut self, mut edit: impl FnMut(&mut Tag, &mut [f16])) {
        self.tags.iter_mut().zip(self.targets.iter_rows_mut()).for_each(|(tag, target)| edit(tag, target));
    }

    /// The first output, and each other that some point has a target for that is not zero, in order.
    pub(super) fn used_outputs(&self) -> Vec<u32> {
        let mut bits = vec![0u16; self.outputs()];
        vectorised!(for target in self.targets.iter_rows() {
            bits.iter_mut().zip(target).for_each(|(bits, value)| *bits |= value.to_bits());
        });
        (0..).zip(bits).filter(|&(output, bits)| output == 0 || bits != 0).map(|(output, _)| output).collect()
    }

    /// For each point, whether a fit to `stored` without its group could get it right. That fails for a
    /// class that no other group has, and such a point says nothing about how good the fit is.
    pub fn can_be_judged<'a>(
        &self,
        task: Task,
        stored: impl Iterator<Item = (&'a Tag, &'a [f16])>,
    ) -> Vec<bool> {
        if task != Task::Class {
            return vec![true; self.len()];
        }
        // Two groups per class are enough to tell.
        let mut groups = vec![Vec::new(); self.outputs()];
        for (tag, target) in stored {
            for class in labels_in(target) {
                if groups[class].len() < 2 && !groups[class].contains(&tag.group) {
                    groups[class].push(tag.group);
                }
            }
        }
        let has_another = |class: usize, tag: &Tag| groups[class].iter().any(|&group| group != tag.group);
        self.entries().map(|(tag, target)| labels_in(target).any(|class| has_another(class, tag))).collect()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self { targets: self.targets.select(rows), ..self.without_targets(rows) }
    }

    /// The given rows as queries.
    pub(super) fn without_targets(&self, rows: &[usize]) -> Self {
        let tags = rows.iter().map(|&row| self.tags[row]).collect();
        Self { codes: self.codes.select(rows), tags, targets: Matrix::zeros(rows.len(), 0) }
    }

    /// The numbers of the rows whose tag passes `test`.
    pub fn rows_where(&self, test: impl Fn(&Tag) -> bool) -> Vec<usize> {
        (0..self.len()).filter(|&row| test(&self.tags[row])).collect()
    }

    pub fn append(&mut self, other: &Self) {
        if self.tags.is_empty() {
            return other.clone_into(self);
        }
        self.codes.append(&other.codes);
        self.tags.extend(&other.tags);
        self.targets.append(&other.targets);
    }

    /// Makes room for new classes, which no point has yet.
    pub fn widen(&mut self, outputs: usize) {
        if outputs != self.outputs() {
            self.targets = self.targets.resized(self.len(), outputs);
        }
    }

    /// The vectors that the codes stand for.
    pub fn vectors(&self) -> Matrix {
        let mut vectors = self.codes.map(f32::from);
        for (vector, tag) in vectors.iter_rows_mut().zip(&self.tags) {
            vector.iter_mut().for_each(|value| *value *= tag.scale);
        }
        vectors
    }

    /// The squared distances from each of `rows` to all points up to the last of them, on all threads.
    pub fn distances_so_far(&self, rows: Range<usize>) -> Matrix {
        let query_block = self.query_block(rows.clone());
        let starts = (0..rows.end).into_par_iter().step_by(KEY_TILE);
        let tiles: Vec<Matrix> =
            starts.map(|start| query_block.distances(self, start..rows.end.min(start + KEY_TILE))).collect();
        let mut values = Vec::with_capacity(rows.len() * rows.end);
        for row in 0..rows.len() {
            tiles.iter().for_each(|tile| values.extend_from_slice(tile.row(row)));
        }
        Matrix::new(rows.len(), rows.end, values)
    }

    /// Prepares to measure distances from `rows` of these points.
    pub fn query_block(&self, rows: impl Iterator<Item = usize>) -> QueryBlock {
        let rows: Vec<usize> = rows.collect();
        QueryBlock {
            codes: ByteRows::new(self.codes.select(&rows)),
            tags: rows.iter().map(|&row| self.tags[row]).collect(),
        }
    }
}

/// A few points from which distances are measured.
pub struct QueryBlock {
    codes: ByteRows,
    tags: Vec<Tag>,
}

impl QueryBlock {
    pub fn tags(&self) -> &[Tag] {
        &self.tags
    }

    /// Squared distances to `rows` of `keys`, a row for each point of the query_block.
    pub fn distances(&self, keys: &Points, rows: Range<usize>) -> Matrix {
        let width = keys.codes.columns();
        let mut out = self.codes.dots(&keys.codes.values()[rows.start * width..rows.end * width]);
        let (scales, lengths): (Vec<f32>, Vec<f32>) =
            keys.tags[rows].iter().map(|tag| (tag.scale, tag.squared_length)).unzip();
        vectorised!(for (row, tag) in out.iter_rows_mut().zip(&self.tags) {
            for ((value, scale), length) in row.iter_mut().zip(&scales).zip(&lengths) {
                *value = (tag.squared_length + length - 2.0 * (tag.scale * scale * *value)).max(0.0);
            }
        });
        out
    }
}
