//! Counts the colours of masks, to tell classes from the stray shades that JPEG and anti-aliasing leave.

use image::{DynamicImage, ImageFormat, ImageReader};
use rustc_hash::FxHashMap;

use super::parts;
use crate::encode::picture::decode;
use crate::{Error, Example, Image, Result};

/// Red, green, blue and opacity, in 16 bits so that no kind of mask loses a class.
pub type Colour = [u16; 4];

/// A mask with more colours is a photo or a depth map, given by mistake.
pub const MOST_CLASSES: usize = 1024;
/// In blurred masks, colours that differ by no more than this in each channel are one class.
pub const TOLERANCE: u16 = 24 * 257;

/// A decoded mask.
pub struct MaskImage {
    pub width: usize,
    pub colours: Vec<Colour>,
    lossy: bool,
}

impl MaskImage {
    pub fn open(mask: &Image) -> Result<Self> {
        let format = match mask {
            Image::File(path) => ImageReader::open(path)
                .and_then(ImageReader::with_guessed_format)
                .ok()
                .and_then(|r| r.format()),
            Image::Bytes(bytes) => image::guess_format(bytes).ok(),
            Image::Pixels(_) => None,
        };
        Ok(Self::new(decode(mask)?, format == Some(ImageFormat::Jpeg)))
    }

    /// The mask of an example whose picture has `rows` and `columns`. It may be that picture's size scaled.
    pub fn open_for(example: &Example, (rows, columns): (usize, usize)) -> Result<Self> {
        let mask = Self::open(parts(example)?.1)?;
        let (width, height) = (mask.width, mask.height());
        // Scaling rounds each side of the smaller by up to a pixel.
        if (width * rows).abs_diff(height * columns) >= (rows + columns).max(width + height) {
            let sizes = format!("{width} x {height} pixels, but its picture is {columns} x {rows}");
            return Err(Error::data(format!("the mask of example {} is {sizes}", example.id)).with_help(
                "draw each mask over the whole of its picture, turned upright as a viewer shows it",
            ));
        }
        Ok(mask)
    }

    fn new(picture: DynamicImage, lossy: bool) -> Self {
        let width = picture.width() as usize;
        let mut colours: Vec<Colour> = bytemuck::cast_slice(picture.into_rgba16().as_raw()).to_vec();
        // Editors leave anything under full transparency.
        colours.iter_mut().filter(|colour| colour[3] == 0).for_each(|colour| *colour = [0; 4]);
        Self { width, colours, lossy }
    }

    pub fn height(&self) -> usize {
        self.colours.len() / self.width
    }

    /// Whether the colours on opposite sides of a pixel are far apart.
    pub fn is_on_border(&self, x: usize, y: usize) -> bool {
        let at =
            |x: usize, y: usize| self.colours[y.min(self.height() - 1) * self.width + x.min(self.width - 1)];
        let across = distance(at(x.saturating_sub(1), y), at(x + 1, y));
        across.max(distance(at(x, y.saturating_sub(1)), at(x, y + 1))) > 2 * TOLERANCE
    }
}

#[derive(Clone, Copy, Default)]
struct Count {
    pixels: u64,
    /// Pixels with the same colour on all four sides.
    inner: u64,
}

impl Count {
    /// Whether the colour fills areas, and not just the borders between them.
    fn is_solid(self) -> bool {
        self.inner * 8 > self.pixels
    }
}

/// The colours of some masks.
#[derive(Default)]
pub struct ColourCounts {
    counts: FxHashMap<Colour, Count>,
    pixels: u64,
    lossy: bool,
}

impl ColourCounts {
    pub fn of(mask: &MaskImage) -> Self {
        let MaskImage { width, colours, lossy } = mask;
        let mut counts = FxHashMap::<Colour, Count>::default();
        let rows: Vec<&[Colour]> = colours.chunks(*width).collect();
        for (y, row) in rows.iter().enumerate() {
            let (above, below) = (rows[y.saturating_sub(1)], rows[(y + 1).min(rows.len() - 1)]);
            let mut start = 0;
            for run in row.chunk_by(|a, b| a == b) {
                let inside = start + 1..start + run.len() - 1;
                let count = counts.entry(run[0]).or_default();
                count.pixels += run.len() as u64;
                count.inner += inside.filter(|&x| above[x] == run[0] && below[x] == run[0]).count() as u64;
                start += run.len();
            }
        }
        // So many colours cannot all be classes. Dropping the strays bounds a counts of many masks.
        let crowded = counts.len() > MOST_CLASSES;
        counts.retain(|_, count| !crowded || count.is_solid());
        Self { counts, pixels: colours.len() as u64, lossy: *lossy || crowded }
    }

    pub fn is_empty(&self) -> bool {
        self.pixels == 0
    }

    pub fn add(&mut self, other: Self) {
        for (colour, theirs) in other.counts {
            let count = self.counts.entry(colour).or_default();
            (count.pixels, count.inner) = (count.pixels + theirs.pixels, count.inner + theirs.inner);
        }
        self.pixels += other.pixels;
        self.lossy |= other.lossy;
    }

    /// Whether the masks hold shades that are not classes. A few thin colours are cracks, wires or outlines.
    pub fn is_blurred(&self) -> bool {
        const MOST_THIN_CLASSES: usize = 8;
        let solid = self.counts.values().filter(|count| count.is_solid()).count();
        self.lossy || self.counts.len() - solid > solid.max(MOST_THIN_CLASSES)
    }

    /// The colours of the classes, in order.
    pub fn classes(&self) -> Result<Vec<Colour>> {
        let mut classes =
            if self.is_blurred() { self.main_colours()? } else { self.counts.keys().copied().collect() };
        classes.sort_unstable();
        match classes.len() {
            0 => Err(Error::data("no mask could be read")),
            1 => Err(Error::data("the masks are all of one colour, so there is nothing to tell apart")
                .with_help("paint each class in a colour of its own")),
            2..=MOST_CLASSES => Ok(classes),
            count => {
                Err(Error::data(format!("the masks have {count} colours, over the limit of {MOST_CLASSES}"))
                    .with_help("give each class one colour, and not each object"))
            }
        }
    }

    fn main_colours(&self) -> Result<Vec<Colour>> {
        let mut solid: Vec<_> = self.counts.iter().filter(|(_, count)| count.is_solid()).collect();
        solid.sort_unstable_by_key(|&(colour, count)| (std::cmp::Reverse(count.inner), colour));
        let mut classes: Vec<Colour> = Vec::new();
        for (&colour, _) in solid {
            if classes.len() <= MOST_CLASSES
                && classes.iter().all(|&class| distance(class, colour) > TOLERANCE)
            {
                classes.push(colour);
            }
        }
        let covered = self.counts.iter().filter(|(colour, _)| classes.contains(colour));
        if classes.len() < 2 || covered.map(|(_, count)| count.pixels).sum::<u64>() * 3 < self.pixels {
            return Err(Error::data("the masks are too blurred or compressed to tell their classes apart")
                .with_help("save them as PNG, with one flat colour for each class and no anti-aliasing"));
        }
        Ok(classes)
    }
}

/// The greatest difference in any channel.
pub fn distance(a: Colour, b: Colour) -> u16 {
    a.iter().zip(b).map(|(a, b)| a.abs_diff(b)).max().unwrap_or(0)
}
