//! The geometry of a convolution with stride 2, which halves a map, and of its transpose, which doubles one.

use super::{Pooling, Size};
use crate::math::add_scaled;
use crate::vectorised;

/// The side of the kernel. Being a multiple of the stride, it covers all positions equally often.
const SIDE: usize = 4;

/// Moves values between a map and its patches. A map has a row of channels for each position, and a
/// sequence is a map of one row.
#[derive(Clone, Copy, Debug)]
pub struct Strided {
    /// The size of the larger map.
    pub size: Size,
    /// The channels of the larger map.
    pub channels: usize,
}

impl Strided {
    /// The size of the smaller map, which has a position for each patch.
    pub fn halved(self) -> Size {
        Pooling::Halve.output(self.size)
    }

    /// The number of values in the larger map.
    pub fn values(self) -> usize {
        self.size.area() * self.channels
    }

    fn lines(self) -> usize {
        if self.size.rows == 1 { 1 } else { SIDE }
    }

    /// The number of values in a patch.
    pub(super) fn patch(self) -> usize {
        self.lines() * SIDE * self.channels
    }

    /// The values from one row of the padded map to the next.
    fn stride(self) -> usize {
        (2 * self.halved().columns + 2) * self.channels
    }

    /// Fills `padded` with zeros, and gives where each row of the map lies in it.
    fn clear(self, padded: &mut Vec<f32>) -> impl Iterator<Item = usize> + use<> {
        let (border, stride) = (usize::from(self.size.rows > 1), self.stride());
        padded.clear();
        padded.resize((2 * self.halved().rows + 2) * stride, 0.0);
        (border..).map(move |row| row * stride + self.channels)
    }

    /// Copies out the patches of `map`.
    pub(super) fn gather(self, map: &[f32], padded: &mut Vec<f32>, patches: &mut [f32]) {
        for (row, start) in map.chunks_exact(self.size.columns * self.channels).zip(self.clear(padded)) {
            padded[start..][..row.len()].copy_from_slice(row);
        }
        vectorised!(self.each_run(
            #[inline(always)]
            |at, place, run| patches[place..][..run].copy_from_slice(&padded[at..][..run])
        ));
    }

    /// The transpose of [`Self::gather`]: each value of `map` becomes the sum of its places in `patches`.
    pub(super) fn scatter(self, patches: &[f32], padded: &mut Vec<f32>, map: &mut [f32]) {
        let starts = self.clear(padded);
        vectorised!(self.each_run(
            #[inline(always)]
            |at, place, run| add_scaled(&mut padded[at..][..run], &patches[place..][..run], 1.0)
        ));
        for (row, start) in map.chunks_exact_mut(self.size.columns * self.channels).zip(starts) {
            row.copy_from_slice(&padded[start..][..row.len()]);
        }
    }

    /// Visits each row of each patch with its place in the padded map, its place in the patches and its length.
    #[inline(always)]
    fn each_run(self, visit: impl FnMut(usize, usize, usize)) {
        // With a constant length, the short runs of the first layers become a few moves instead of a call.
        match self.channels {
            1 => self.each_run_of(1, visit),
            3 => self.each_run_of(3, visit),
            16 => self.each_run_of(16, visit),
            channels => self.each_run_of(channels, visit),
        }
    }

    #[inline(always)]
    fn each_run_of(self, channels: usize, mut visit: impl FnMut(usize, usize, usize)) {
        let (halved, stride, lines, run) = (self.halved(), self.stride(), self.lines(), SIDE * channels);
        let mut place = 0;
        for row in 0..halved.rows {
            for column in 0..halved.columns {
                for line in 0..lines {
                    visit((2 * row + line) * stride + 2 * column * channels, place, run);
                    place += run;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patches_overlap_by_half_and_see_zeros_beyond_the_edges() {
        let strided = Strided { size: Size { rows: 1, columns: 3 }, channels: 1 };
        let (mut padded, mut patches, mut map) = (Vec::new(), [f32::NAN; 8], [f32::NAN; 3]);
        strided.gather(&[1.0, 2.0, 3.0], &mut padded, &mut patches);
        assert_eq!(patches, [0.0, 1.0, 2.0, 3.0, 2.0, 3.0, 0.0, 0.0]);
        strided.scatter(&patches, &mut padded, &mut map);
        assert_eq!(map, [1.0, 4.0, 6.0]);
    }
}
