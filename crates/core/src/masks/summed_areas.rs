//! The mean colour and roughness of any rectangle of a picture, in constant time. One table of sums serves
//! all pixels, which is how neighbours share their work.

use std::array;
use std::ops::Range;

use super::picture::Picture;

/// Red, green, blue and roughness, each from 0 to 1.
pub type ColourStatistics = [f32; 4];

/// A summed-area table.
pub struct SummedAreas {
    pub rows: usize,
    pub columns: usize,
    /// For each corner between pixels, the sums over all pixels above and to the left of it.
    sums: Vec<[u32; 4]>,
}

impl SummedAreas {
    pub fn new(picture: &Picture) -> Self {
        let (rows, columns) = picture.size();
        let pixels = picture.pixels.as_bytes().as_chunks::<3>().0;
        let brightness = |y: usize, x: usize| -> u32 {
            pixels[y.min(rows - 1) * columns + x.min(columns - 1)].iter().map(|&value| u32::from(value)).sum()
        };
        let mut sums = vec![[0; 4]; (rows + 1) * (columns + 1)];
        for y in 0..rows {
            let mut line = [0; 4];
            for x in 0..columns {
                let own = brightness(y, x);
                let change = own.abs_diff(brightness(y + 1, x)) + own.abs_diff(brightness(y, x + 1));
                // The root keeps one hard edge from drowning a faint texture, and brings the sum under 256.
                let roughness = (42.0 * change as f32).sqrt() as u32;
                let [red, green, blue] = pixels[y * columns + x].map(u32::from);
                line = array::from_fn(|channel| line[channel] + [red, green, blue, roughness][channel]);
                let above = sums[y * (columns + 1) + x + 1];
                sums[(y + 1) * (columns + 1) + x + 1] =
                    array::from_fn(|channel| above[channel] + line[channel]);
            }
        }
        Self { rows, columns, sums }
    }

    /// The mean over a rectangle, which must lie in the picture and not be empty.
    #[inline(always)]
    pub fn mean(&self, rows: Range<usize>, columns: Range<usize>) -> ColourStatistics {
        let at = |y: usize, x: usize| self.sums[y * (self.columns + 1) + x];
        let (whole, above) = (at(rows.end, columns.end), at(rows.start, columns.end));
        let (left, corner) = (at(rows.end, columns.start), at(rows.start, columns.start));
        let scale = 1.0 / (255 * rows.len() * columns.len()) as f32;
        array::from_fn(|c| ((whole[c] - above[c]) - (left[c] - corner[c])).cast_signed() as f32 * scale)
    }

    /// The mean over the square of the given radius around the pixel nearest to `(y, x)`.
    #[inline(always)]
    pub fn around(&self, y: isize, x: isize, radius: usize) -> ColourStatistics {
        let span = |centre: isize, size: usize| {
            let centre = (centre.max(0) as usize).min(size - 1);
            centre.saturating_sub(radius)..(centre + radius + 1).min(size)
        };
        self.mean(span(y, self.rows), span(x, self.columns))
    }

    /// The mean over the patches within `reach` of the nearest to `(row, column)`, in a grid of `side` by `side`.
    pub fn patches(&self, side: usize, row: isize, column: isize, reach: usize) -> ColourStatistics {
        let span = |patch: isize, size: usize| {
            let patch = (patch.max(0) as usize).min(side - 1);
            patch_span(patch.saturating_sub(reach), side, size).start
                ..patch_span((patch + reach).min(side - 1), side, size).end
        };
        self.mean(span(row, self.rows), span(column, self.columns))
    }
}

/// The pixels, out of `size`, that one of `side` patches covers. There is at least one.
pub fn patch_span(patch: usize, side: usize, size: usize) -> Range<usize> {
    let start = patch * size / side;
    start..((patch + 1) * size / side).max(start + 1)
}
