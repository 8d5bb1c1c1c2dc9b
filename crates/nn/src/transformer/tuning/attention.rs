//! Self-attention in f32, with a backward pass.

use crate::layers::reshape;
use crate::math::{dot, softmax};
use crate::product::{View, ViewMut, multiply, view, view_mut};
use crate::{Matrix, vectorised};

/// Queries, keys and values, with what their backward pass needs.
#[derive(Default)]
pub(super) struct SelfAttention {
    /// A row per token: its queries, then keys, then values.
    pub projected: Matrix,
    /// For each head of each sequence, a row of weights per query.
    weights: Vec<f32>,
    d_scores: Vec<f32>,
}

/// One head of one sequence.
#[derive(Clone, Copy)]
struct Head {
    first_row: usize,
    length: usize,
    first_column: usize,
    width: usize,
    /// The width of all heads together.
    stride: usize,
}

/// The order of the three parts of a projection.
const QUERIES: usize = 0;
const KEYS: usize = 1;
const VALUES: usize = 2;

impl Head {
    fn all(lengths: &[usize], heads: usize, stride: usize) -> impl Iterator<Item = Self> {
        let starts =
            lengths.iter().scan(0, |row, &length| Some((std::mem::replace(row, *row + length), length)));
        let width = stride / heads;
        starts.flat_map(move |(first_row, length)| {
            (0..heads).map(move |head| Self { first_row, length, first_column: head * width, width, stride })
        })
    }

    fn of(self, matrix: &Matrix, part: usize) -> View<'_> {
        matrix.view().submatrix(
            self.first_row,
            part * self.stride + self.first_column,
            self.length,
            self.width,
        )
    }

    fn of_mut(self, matrix: &mut Matrix, part: usize) -> ViewMut<'_> {
        let column = part * self.stride + self.first_column;
        matrix.view_mut().submatrix_mut(self.first_row, column, self.length, self.width)
    }

    fn sharpness(self) -> f32 {
        1.0 / (self.width as f32).sqrt()
    }
}

impl SelfAttention {
    pub fn forward(&mut self, lengths: &[usize], heads: usize, mixed: &mut Matrix) {
        let Self { projected, weights, .. } = self;
        reshape(mixed, projected.rows(), projected.columns() / 3);
        weights.resize(heads * lengths.iter().map(|length| length * length).sum::<usize>(), 0.0);
        let mut rest = &mut weights[..];
        for head in Head::all(lengths, heads, mixed.columns()) {
            let (length, sharpness, weights);
            (length, sharpness) = (head.length, head.sharpness());
            (weights, rest) = rest.split_at_mut(length * length);
            multiply(
                view_mut(weights, length),
                head.of(projected, QUERIES),
                head.of(projected, KEYS).transpose(),
            );
            vectorised!({
                for score in weights.iter_mut() {
                    *score *= sharpness;
                }
                for row in weights.chunks_exact_mut(length) {
                    softmax(row);
                }
                // Products of weights this small would be subnormal numbers, which some CPUs are slow at.
                for weight in weights.iter_mut() {
                    *weight = if *weight < 1e-9 { 0.0 } else { *weight };
                }
            });
            multiply(head.of_mut(mixed, 0), view(weights, length), head.of(projected, VALUES));
        }
    }

    pub fn backward(&mut self, lengths: &[usize], heads: usize, d_mixed: &Matrix, d_projected: &mut Matrix) {
        let Self { projected, weights, d_scores } = self;
        reshape(d_projected, projected.rows(), projected.columns());
        let mut rest = &weights[..];
        for head in Head::all(lengths, heads, d_mixed.columns()) {
            let (length, sharpness, weights);
            (length, sharpness) = (head.length, head.sharpness());
            (weights, rest) = rest.split_at(length * length);
            let d_out = head.of(d_mixed, 0);
            multiply(head.of_mut(d_projected, VALUES), view(weights, length).transpose(), d_out);
            d_scores.resize(length * length, 0.0);
            multiply(view_mut(d_scores, length), d_out, head.of(projected, VALUES).transpose());
            vectorised!(for (slopes, weights) in
                d_scores.chunks_exact_mut(length).zip(weights.chunks_exact(length))
            {
                let mean = dot(slopes, weights);
                for (slope, weight) in slopes.iter_mut().zip(weights) {
                    *slope = sharpness * weight * (*slope - mean);
                }
            });
            let d_scores = view(d_scores, length);
            multiply(head.of_mut(d_projected, QUERIES), d_scores, head.of(projected, KEYS));
            multiply(head.of_mut(d_projected, KEYS), d_scores.transpose(), head.of(projected, QUERIES));
        }
    }
}
