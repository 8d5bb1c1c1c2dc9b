//! Vectors at rest, each on a cache line of its own.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

/// Values in a vector, whatever the width of the CPU's registers.
pub(crate) const LANES: usize = 16;
/// Columns in a strip.
pub(crate) const STRIP: usize = 128;
/// Vectors across a strip.
pub(crate) const VECTORS: usize = STRIP / LANES;

/// One vector of numbers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [f32; LANES]);

/// One vector of 32-bit words, each holding an f32, two i16 or four bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Words(pub [u32; LANES]);

/// One row of a strip.
pub(crate) type Line = [Lanes; VECTORS];
/// A [`Line`] in registers.
pub(crate) type Vectors<S> = [f32x16<S>; VECTORS];

impl Lanes {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, vector: f32x16<S>) {
        vector.store_array(&mut self.0);
    }
}

impl Words {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> u32x16<S> {
        u32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, vector: u32x16<S>) {
        vector.store_array(&mut self.0);
    }
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, line: &Line) -> Vectors<S> {
    let mut vectors = [f32x16::splat(simd, 0.0); VECTORS];
    for (vector, lanes) in vectors.iter_mut().zip(line) {
        *vector = lanes.get(simd);
    }
    vectors
}

#[inline(always)]
pub(crate) fn store<S: Simd>(line: &mut Line, vectors: Vectors<S>) {
    for (lanes, vector) in line.iter_mut().zip(vectors) {
        lanes.set(vector);
    }
}

/// Cuts a row into lines, padding the last with zeros.
pub(crate) fn lines(row: &[f32]) -> Vec<Line> {
    let mut lines = bytemuck::zeroed_vec(row.len().div_ceil(STRIP));
    bytemuck::cast_slice_mut(&mut lines)[..row.len()].copy_from_slice(row);
    lines
}
