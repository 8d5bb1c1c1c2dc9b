//! Dot products between two sets of 8-bit vectors.

use fearless_simd::prelude::*;

use super::quantise::OFFSET;
use super::tile::{self, Integers, ROWS, Vnni};
use super::{Kernel, LANES, Lanes, Words, with_vnni};
use crate::product::{multiply, view};
use crate::{Matrix, vectorised};

/// For so few rows, laying out the other operand would cost more than the product itself.
const FEW: usize = 3;

/// Vectors of bytes from -127 to 127, laid out once to be multiplied by many others.
///
/// Up to about a thousand columns the products are exact, and so the same on every CPU and in any batch.
pub struct ByteRows {
    rows: Matrix<i8>,
    kernel: Kernel,
    /// Whole tiles of rows, as unsigned bytes or, for the portable kernel, as f32.
    words: Matrix<u32>,
}

impl ByteRows {
    /// Lays out `rows` for this CPU.
    pub fn new(rows: Matrix<i8>) -> Self {
        Self::for_kernel(rows, Kernel::choose())
    }

    fn for_kernel(rows: Matrix<i8>, kernel: Kernel) -> Self {
        let words = if kernel.is_portable() {
            rows.map(|byte| f32::from(byte).to_bits())
        } else {
            let padded = rows.resized(rows.rows().next_multiple_of(ROWS), rows.columns().next_multiple_of(4));
            let unsigned = padded.map(|byte| byte.cast_unsigned() ^ OFFSET as u8);
            Matrix::new(padded.rows(), padded.columns() / 4, bytemuck::pod_collect_to_vec(unsigned.values()))
        };
        Self { rows, kernel, words }
    }

    /// A row for each vector here, of its dot products with `others`: vectors of the same length, end to end.
    pub fn dots(&self, others: &[i8]) -> Matrix {
        let width = self.rows.columns();
        let mut out = Matrix::zeros(self.rows.rows(), others.len() / width);
        if self.rows.rows() <= FEW {
            vectorised!(for (dots, row) in out.iter_rows_mut().zip(self.rows.iter_rows()) {
                for (dot, other) in dots.iter_mut().zip(others.chunks_exact(width)) {
                    *dot = byte_dot(row, other) as f32;
                }
            });
            return out;
        }
        with_vnni!(self.kernel, vnni => self.multiply_bytes(vnni, others, &mut out), else {
            let mut wide = vec![0.0; others.len()];
            vectorised!(for (wide, &byte) in wide.iter_mut().zip(others) {
                *wide = f32::from(byte);
            });
            let rows = view(bytemuck::cast_slice(self.words.values()), width);
            multiply(out.view_mut(), rows, view(&wide, width).transpose());
        });
        out
    }

    #[inline(always)]
    fn multiply_bytes<V: Vnni>(&self, vnni: V, others: &[i8], out: &mut Matrix) {
        /// So many panels stay in the first-level cache while all rows go past.
        const PANELS: usize = 4;
        let (width, depth) = (self.rows.columns(), self.words.columns());
        let mut panels: Vec<Words> = bytemuck::zeroed_vec(PANELS * depth);
        let (mut start, mut other) = ([Words([0; LANES]); PANELS], vec![0u32; depth]);
        for (block, others) in others.chunks(PANELS * LANES * width).enumerate() {
            for (column, bytes) in others.chunks_exact(width).enumerate() {
                let (panel, lane) = (column / LANES, column % LANES);
                bytemuck::cast_slice_mut(&mut other)[..width].copy_from_slice(bytes);
                for (step, &word) in panels[panel * depth..].iter_mut().zip(&other) {
                    step.0[lane] = word;
                }
                // This cancels the offset that made the rows unsigned.
                start[panel].0[lane] =
                    (-OFFSET * bytes.iter().map(|&byte| i32::from(byte)).sum::<i32>()).cast_unsigned();
            }
            for first_row in (0..self.rows.rows()).step_by(ROWS) {
                let rows = std::array::from_fn(|row| self.words.row(first_row + row));
                let mut sums = [[Lanes([0.0; LANES]); PANELS]; ROWS];
                tile::multiply(
                    Integers::<V, 4>(vnni),
                    rows,
                    &panels,
                    PANELS,
                    (!V::TAKES_OFFSET_OFF).then_some(&start),
                    #[inline(always)]
                    |first, columns| {
                        for (panel, column) in (first..).zip(columns) {
                            sums.iter_mut()
                                .zip(column)
                                .for_each(|(sums, vector)| vector.store_slice(&mut sums[panel].0));
                        }
                    },
                );
                let count = others.len() / width;
                for (row, sums) in (first_row..self.rows.rows()).zip(&sums) {
                    let sums: &[f32] = bytemuck::cast_slice(sums);
                    out.row_mut(row)[block * PANELS * LANES..][..count].copy_from_slice(&sums[..count]);
                }
            }
        }
    }
}

/// The dot product of two vectors of bytes.
#[inline(always)]
pub fn byte_dot(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_kernel_is_exact_at_tile_edges() {
        let mut rng = crate::Rng::seed_from_u64(1);
        for (rows, others, width) in [(1, 5, 3), (FEW + 1, 1, 1), (ROWS, 64, 4), (2 * ROWS + 1, 131, 385)] {
            let mut random = |rows| Matrix::zeros(rows, width).map(|_: i8| rng.random::<i8>());
            let (rows, others) = (random(rows), random(others));
            for kernel in Kernel::available() {
                let others = match kernel {
                    // This one alone cannot negate -128, which no quantiser gives.
                    #[cfg(target_arch = "x86_64")]
                    Kernel::Avx2(_) => others.map(|byte| byte.max(-i8::MAX)),
                    _ => others.clone(),
                };
                let plain = rows
                    .iter_rows()
                    .flat_map(|row| others.iter_rows().map(|other| byte_dot(row, other) as f32));
                let plain: Vec<f32> = plain.collect();
                assert_eq!(ByteRows::for_kernel(rows.clone(), kernel).dots(others.values()).values(), plain);
            }
        }
    }
}
