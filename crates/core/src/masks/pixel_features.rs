//! What the second stage knows about each pixel: its colour, its surroundings, its place, and the first
//! stage's shares spread over the pixels.

use hedgerow_nn::{Matrix, vectorised};

use super::summed_areas::{ColourStatistics, SummedAreas};

/// The radii of the squares around a pixel that it is compared with.
const RADII: [usize; 6] = [1, 2, 4, 8, 16, 40];
const SIDES: [(isize, isize); 4] = [(-1, 0), (0, -1), (0, 1), (1, 0)];
/// The looks in a pixel's features: its own, the squares', the sides', the whole picture's, and two more
/// that hold the brightness of the nearest four pixels and the pixel's place.
const LOOKS: usize = 1 + RADII.len() + SIDES.len() + 3;

/// A picture with the first stage's shares.
pub struct PixelFeatures {
    pub areas: SummedAreas,
    side: usize,
    shares: Matrix,
    patch_looks: Vec<ColourStatistics>,
    whole: ColourStatistics,
}

impl PixelFeatures {
    /// `shares` has a row for each patch of a square grid.
    pub fn new(areas: SummedAreas, shares: Matrix) -> Self {
        let side = shares.rows().isqrt();
        let look = |patch: usize| areas.patches(side, (patch / side) as isize, (patch % side) as isize, 0);
        let (patch_looks, whole) = ((0..side * side).map(look).collect(), areas.patches(side, 0, 0, side));
        Self { areas, side, shares, patch_looks, whole }
    }

    /// The number of features of a pixel.
    pub fn width(classes: usize) -> usize {
        4 * LOOKS + 2 * classes
    }

    /// The first stage's share of `class` in the patch that holds a pixel.
    pub fn share(&self, y: usize, x: usize, class: usize) -> f32 {
        self.shares.row(y * self.side / self.areas.rows * self.side + x * self.side / self.areas.columns)
            [class]
    }

    /// Writes a row of `out` for each of `pixels`.
    pub fn describe(&self, pixels: impl Iterator<Item = (usize, usize)>, out: &mut Matrix) {
        vectorised!(for ((y, x), out) in pixels.zip(out.iter_rows_mut()) {
            let (looks, shares) = out.split_at_mut(4 * LOOKS);
            let own = self.looks(y as isize, x as isize, looks.as_chunks_mut().0);
            self.spread_shares(y, x, own, shares);
        });
    }

    #[inline(always)]
    fn looks(&self, y: isize, x: isize, out: &mut [ColourStatistics]) -> ColourStatistics {
        let own = self.areas.around(y, x, 0);
        let contrast =
            |other: ColourStatistics| [other[0] - own[0], other[1] - own[1], other[2] - own[2], other[3]];
        let (squares, rest) = out.split_at_mut(RADII.len());
        for (out, radius) in squares.iter_mut().zip(RADII) {
            *out = contrast(self.areas.around(y, x, radius));
        }
        let (sides, rest) = rest.split_at_mut(SIDES.len());
        let mut nearest = [0.0; 4];
        for ((out, nearest), (down, right)) in sides.iter_mut().zip(&mut nearest).zip(SIDES) {
            *out = contrast(self.areas.around(y + 2 * down, x + 2 * right, 1));
            let [red, green, blue, _] = contrast(self.areas.around(y + down, x + right, 0));
            *nearest = red + green + blue;
        }
        let (down, right) = (y as f32 / self.areas.rows as f32, x as f32 / self.areas.columns as f32);
        let place = [down, right, (down - 0.5).abs(), (right - 0.5).abs()];
        rest.copy_from_slice(&[own, contrast(self.whole), nearest, place]);
        own
    }

    /// Interpolates the shares twice: by distance alone, and by likeness of colour too, which lets them
    /// stop at edges (joint bilateral upsampling; Kopf and others 2007).
    #[inline(always)]
    fn spread_shares(&self, y: usize, x: usize, own: ColourStatistics, out: &mut [f32]) {
        let (rows, columns) = (self.taps(y, self.areas.rows), self.taps(x, self.areas.columns));
        let (mut patches, mut near, mut alike) = ([0; 16], [0.0; 16], [0.0; 16]);
        for tap in 0..16 {
            let ((row, down), (column, across)) = (rows[tap / 4], columns[tap % 4]);
            patches[tap] = row * self.side + column;
            let look = self.patch_looks[patches[tap]];
            let unlikeness =
                (look[0] - own[0]).powi(2) + (look[1] - own[1]).powi(2) + (look[2] - own[2]).powi(2);
            near[tap] = (1.0 - down).max(0.0) * (1.0 - across).max(0.0);
            alike[tap] = (2.0 - down) * (2.0 - across) / (unlikeness + 0.003).powi(2);
        }
        let scale = 1.0 / alike.iter().sum::<f32>();
        out.fill(0.0);
        for tap in 0..16 {
            for (out, share) in out.as_chunks_mut::<2>().0.iter_mut().zip(self.shares.row(patches[tap])) {
                *out = [out[0] + near[tap] * share, out[1] + alike[tap] * scale * share];
            }
        }
    }

    /// The four patches nearest to one of `size` pixels along one direction, with their distances in patches.
    #[inline(always)]
    fn taps(&self, pixel: usize, size: usize) -> [(usize, f32); 4] {
        let place = (pixel as f32 + 0.5) * self.side as f32 / size as f32 - 0.5;
        let mut taps = [(0, 0.0); 4];
        for (tap, offset) in taps.iter_mut().zip([-1.0, 0.0, 1.0, 2.0]) {
            let patch = place.floor() + offset;
            *tap = ((patch as usize).min(self.side - 1), (place - patch).abs());
        }
        taps
    }
}
