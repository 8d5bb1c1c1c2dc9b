//! The register tile, written once for f32, 16-bit and 8-bit numbers.
//!
//! All three come in 32-bit words, so they share a layout. The left operand is [`ROWS`] rows of words. The
//! right one is a run of *panels*: 16 columns each, with one vector of words for each step of the depth.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u32x16};

use super::{LANES, Words};

/// Rows in a tile. Six by four vectors, with their operands, fill AVX-512's registers; six by one, AVX2's.
pub(crate) const ROWS: usize = 6;

/// The results of a tile's rows with one panel.
pub(crate) type Column<S> = [f32x16<S>; ROWS];

/// Integer dot-product instructions.
pub(crate) trait Vnni: Copy {
    type Simd: Simd;
    /// Whether `add_bytes` subtracts 128 from the unsigned bytes, so that the caller has nothing to cancel.
    const TAKES_OFFSET_OFF: bool = false;
    fn simd(self) -> Self::Simd;
    /// Adds to each i32 the products of four unsigned bytes of `a` and four signed bytes of `b`.
    fn add_bytes(self, sums: Word<Self>, a: Word<Self>, b: Word<Self>) -> Word<Self>;
    /// Adds to each i32 the products of two pairs of i16.
    fn add_shorts(self, sums: Word<Self>, a: Word<Self>, b: Word<Self>) -> Word<Self>;
}
type Word<V> = u32x16<<V as Vnni>::Simd>;

/// How words multiply.
pub(crate) trait Dot: Copy {
    type Simd: Simd;
    /// Numbers in a word.
    const PACK: usize;
    fn simd(self) -> Self::Simd;
    fn add(self, sums: Sums<Self>, a: Sums<Self>, b: Sums<Self>) -> Sums<Self>;
}
type Sums<D> = u32x16<<D as Dot>::Simd>;

/// Words of one f32.
#[derive(Clone, Copy)]
pub(crate) struct Floats<S>(pub S);

/// Words of `PACK` integers: two i16 or four bytes.
#[derive(Clone, Copy)]
pub(crate) struct Integers<V, const PACK: usize>(pub V);

impl<S: Simd> Dot for Floats<S> {
    type Simd = S;
    const PACK: usize = 1;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn add(self, sums: u32x16<S>, a: u32x16<S>, b: u32x16<S>) -> u32x16<S> {
        a.bitcast::<f32x16<S>>().mul_add(b.bitcast::<f32x16<S>>(), sums.bitcast::<f32x16<S>>()).bitcast()
    }
}

impl<V: Vnni, const PACK: usize> Dot for Integers<V, PACK> {
    type Simd = V::Simd;
    const PACK: usize = PACK;

    #[inline(always)]
    fn simd(self) -> V::Simd {
        self.0.simd()
    }

    #[inline(always)]
    fn add(self, sums: Word<V>, a: Word<V>, b: Word<V>) -> Word<V> {
        if PACK == 4 { self.0.add_bytes(sums, a, b) } else { self.0.add_shorts(sums, a, b) }
    }
}

/// Multiplies the rows `a` by every panel of `b`, and calls `sink(first, sums)` with each run of panels.
///
/// A panel is as deep as a row is long. The sums of each panel begin at its vector in `start`, or at zero.
#[inline(always)]
pub(crate) fn multiply<D: Dot>(
    dot: D,
    a: [&[u32]; ROWS],
    b: &[Words],
    panels: usize,
    start: Option<&[Words]>,
    mut sink: impl FnMut(usize, &[Column<D::Simd>]),
) {
    let mut first = 0;
    if <D::Simd as Simd>::f32s::LEN == LANES {
        while first + 4 <= panels {
            tile::<D, 4>(dot, a, b, first, start, &mut sink);
            first += 4;
        }
        if first + 2 <= panels {
            tile::<D, 2>(dot, a, b, first, start, &mut sink);
            first += 2;
        }
    }
    for first in first..panels {
        tile::<D, 1>(dot, a, b, first, start, &mut sink);
    }
}

/// Row `first` and the five after it, of `depth` words each.
#[inline(always)]
pub(crate) fn rows(words: &[Words], first: usize, stride: usize, depth: usize) -> [&[u32]; ROWS] {
    let words: &[u32] = &bytemuck::cast_slice(words)[first * stride..][..ROWS * stride];
    let mut rows = [words; ROWS];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &words[index * stride..][..depth];
    }
    rows
}

#[inline(always)]
fn tile<D: Dot, const PANELS: usize>(
    dot: D,
    mut a: [&[u32]; ROWS],
    b: &[Words],
    first: usize,
    start: Option<&[Words]>,
    sink: &mut impl FnMut(usize, &[Column<D::Simd>]),
) {
    let (simd, depth) = (dot.simd(), a[0].len());
    // With every slice cut to one length, the loop below needs no bounds checks.
    for row in &mut a {
        *row = &row[..depth];
    }
    let mut panels = [b; PANELS];
    let mut vectors = [u32x16::splat(simd, 0); PANELS];
    for panel in 0..PANELS {
        panels[panel] = &b[(first + panel) * depth..][..depth];
        if let Some(start) = start {
            vectors[panel] = start[first + panel].get(simd);
        }
    }
    let mut sums = [vectors; ROWS];
    for step in 0..depth {
        for panel in 0..PANELS {
            vectors[panel] = panels[panel][step].get(simd);
        }
        for row in 0..ROWS {
            let word = u32x16::splat(simd, a[row][step]);
            for panel in 0..PANELS {
                sums[row][panel] = dot.add(sums[row][panel], word, vectors[panel]);
            }
        }
    }
    let mut columns = [[f32x16::splat(simd, 0.0); ROWS]; PANELS];
    for row in 0..ROWS {
        for panel in 0..PANELS {
            let sums = sums[row][panel];
            columns[panel][row] =
                if D::PACK == 1 { sums.bitcast() } else { sums.bitcast::<i32x16<_>>().to_float() };
        }
    }
    sink(first, &columns);
}
