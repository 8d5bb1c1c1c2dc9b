//! The colour of each class: reads masks as class numbers, and paints class numbers as masks.

use hedgerow_nn::Matrix;
use image::{DynamicImage, ImageBuffer, Luma, Pixel, Rgb, Rgba};

use super::colours::{Colour, ColourCounts, MaskImage, TOLERANCE, distance};
use crate::Result;

/// A class number for each pixel, or one of the two marks below.
pub type Labels = Matrix<u16>;

/// Marks a pixel whose colour lies between classes. It is neither learned from nor scored.
pub const UNSURE: u16 = u16::MAX;
/// Marks a pixel of a class that the palette lacks.
pub const FOREIGN: u16 = u16::MAX - 1;

/// Widens a channel of 8 bits to 16.
const WIDEN: u16 = 257;

#[derive(Clone, Debug)]
pub struct Palette {
    pub(super) colours: Vec<Colour>,
    pub(super) blurred: bool,
}

impl Palette {
    pub fn new(counts: &ColourCounts) -> Result<Self> {
        Ok(Self { colours: counts.classes()?, blurred: counts.is_blurred() })
    }

    pub fn len(&self) -> usize {
        self.colours.len()
    }

    /// A name for each class: its grey level, or its colour as on the web.
    pub fn names(&self) -> Vec<String> {
        let unit = if self.is_shallow() { WIDEN } else { 1 };
        let name = |colour: &Colour| match colour.map(|channel| channel / WIDEN) {
            _ if self.is_grey() => (colour[0] / unit).to_string(),
            [.., 0] => "transparent".to_owned(),
            [red, green, blue, 255] => format!("#{red:02x}{green:02x}{blue:02x}"),
            [red, green, blue, opacity] => format!("#{red:02x}{green:02x}{blue:02x}{opacity:02x}"),
        };
        self.colours.iter().map(name).collect()
    }

    /// The classes of `mask`, stretched to `rows` by `columns` pixels.
    pub fn read(&self, mask: &MaskImage, (rows, columns): (usize, usize)) -> Labels {
        let blurred = self.blurred || ColourCounts::of(mask).is_blurred();
        let nearest = |place: usize, from: usize, to: usize| (2 * place + 1) * to / (2 * from);
        let sources: Vec<usize> = (0..columns).map(|x| nearest(x, columns, mask.width)).collect();
        let mut last = (mask.colours[0], self.class_of(mask.colours[0], blurred));
        let mut labels = Labels::zeros(rows, columns);
        for (y, out) in labels.iter_rows_mut().enumerate() {
            let source_row = nearest(y, rows, mask.height());
            let line = &mask.colours[source_row * mask.width..];
            for (out, &source) in out.iter_mut().zip(&sources) {
                if line[source] != last.0 {
                    last = (line[source], self.class_of(line[source], blurred));
                }
                // With more than two classes, the fringe between two of them may have the colour of a third.
                let is_fringe = blurred && self.len() > 2 && mask.is_on_border(source, source_row);
                *out = if is_fringe { UNSURE } else { last.1 };
            }
        }
        labels
    }

    fn class_of(&self, colour: Colour, blurred: bool) -> u16 {
        if !blurred {
            return self.colours.binary_search(&colour).map_or(FOREIGN, |class| class as u16);
        }
        match self.colours.iter().map(|&class| distance(class, colour)).zip(0..).min() {
            Some((distance, class)) if distance <= TOLERANCE || self.len() == 2 => class,
            _ => UNSURE,
        }
    }

    /// A picture of `labels`, of the plainest type that holds the colours.
    pub fn paint(&self, labels: &Labels) -> DynamicImage {
        let narrow = |colour: Colour| colour.map(|channel| (channel / WIDEN) as u8);
        match (self.is_shallow(), self.is_grey(), self.is_opaque()) {
            (true, true, _) => self.paint_as::<Luma<u8>>(labels, narrow).into(),
            (true, false, true) => self.paint_as::<Rgb<u8>>(labels, narrow).into(),
            (true, false, false) => self.paint_as::<Rgba<u8>>(labels, narrow).into(),
            (false, true, _) => self.paint_as::<Luma<u16>>(labels, |colour| colour).into(),
            (false, false, _) => self.paint_as::<Rgba<u16>>(labels, |colour| colour).into(),
        }
    }

    fn paint_as<P: Pixel>(
        &self,
        labels: &Labels,
        convert: impl Fn(Colour) -> [P::Subpixel; 4],
    ) -> ImageBuffer<P, Vec<P::Subpixel>> {
        let pixel = |&colour: &Colour| *P::from_slice(&convert(colour)[..P::CHANNEL_COUNT.into()]);
        let pixels: Vec<P> = self.colours.iter().map(pixel).collect();
        let (width, height) = (labels.columns() as u32, labels.rows() as u32);
        ImageBuffer::from_fn(width, height, |x, y| pixels[usize::from(labels.row(y as usize)[x as usize])])
    }

    fn is_shallow(&self) -> bool {
        self.colours.as_flattened().iter().all(|channel| channel % WIDEN == 0)
    }

    fn is_opaque(&self) -> bool {
        self.colours.iter().all(|colour| colour[3] == u16::MAX)
    }

    fn is_grey(&self) -> bool {
        self.is_opaque() && self.colours.iter().all(|&[red, green, blue, _]| red == green && green == blue)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use image::{GrayImage, ImageFormat};

    use super::*;
    use crate::Image;

    fn saved(picture: &DynamicImage, format: ImageFormat) -> MaskImage {
        let mut bytes = Cursor::new(Vec::new());
        picture.write_to(&mut bytes, format).unwrap();
        MaskImage::open(&Image::Bytes(bytes.into_inner().into())).unwrap()
    }

    /// A disc of `inside` on `outside`, crossed by a line one pixel wide.
    fn figure<P: Pixel>([outside, inside, line]: [P; 3]) -> ImageBuffer<P, Vec<P::Subpixel>> {
        ImageBuffer::from_fn(96, 80, |x, y| match x.abs_diff(40).pow(2) + y.abs_diff(40).pow(2) {
            _ if y == 7 => line,
            ..700 => inside,
            _ => outside,
        })
    }

    fn round_trip(mask: &MaskImage) -> Result<(Vec<String>, DynamicImage)> {
        let palette = Palette::new(&ColourCounts::of(mask))?;
        Ok((palette.names(), palette.paint(&palette.read(mask, (mask.height(), mask.width)))))
    }

    #[test]
    fn exact_masks_come_back_as_they_were() {
        let masks: [(DynamicImage, _); 4] = [
            (figure([0u8, 2, 1].map(|level| Luma([level]))).into(), ["0", "1", "2"]),
            (figure([0u16, 1, 300].map(|level| Luma([level]))).into(), ["0", "1", "300"]),
            (
                figure([[0u8, 0, 0], [128, 0, 0], [0, 0, 9]].map(Rgb)).into(),
                ["#000000", "#000009", "#800000"],
            ),
            (
                figure([[0u8; 4], [0, 0, 0, 255], [255, 0, 0, 128]].map(Rgba)).into(),
                ["transparent", "#000000", "#ff000080"],
            ),
        ];
        for (mask, names) in masks {
            let (found, painted) = round_trip(&saved(&mask, ImageFormat::Png)).unwrap();
            assert_eq!(found, names);
            assert!(painted == mask, "{names:?}");
        }
    }

    #[test]
    fn compressed_and_anti_aliased_masks_are_cleaned() {
        let clean: DynamicImage = figure([0u8, 255, 0].map(|level| Luma([level]))).into();
        for mask in [saved(&clean, ImageFormat::Jpeg), saved(&clean.blur(0.8), ImageFormat::Png)] {
            let (names, painted) = round_trip(&mask).unwrap();
            assert_eq!(names, ["0", "255"]);
            assert!(painted.as_bytes().iter().zip(clean.as_bytes()).filter(|(a, b)| a != b).count() < 10);
        }
    }

    #[test]
    fn the_fringe_between_two_classes_is_not_taken_for_a_third() {
        let mut mask = figure([0u8, 255, 0].map(|level| Luma([level])));
        image::imageops::replace(&mut mask, &GrayImage::from_pixel(16, 80, Luma([100])), 80, 0);
        let mask = saved(&DynamicImage::from(mask).blur(0.8), ImageFormat::Png);
        let palette = Palette::new(&ColourCounts::of(&mask)).unwrap();
        assert_eq!(palette.names(), ["0", "100", "255"]);
        let labels = palette.read(&mask, (80, 96));
        assert!(labels.iter_rows().all(|row| !row[..75].contains(&1) && row[90] == 1));
    }

    #[test]
    fn masks_with_no_clear_classes_are_refused() {
        let numbered = figure([0u8, 1, 2].map(|level| Luma([level]))).into();
        let photo = GrayImage::from_fn(64, 64, |x, y| Luma([(x * 3 + y * y) as u8])).into();
        for mask in [saved(&numbered, ImageFormat::Jpeg), saved(&photo, ImageFormat::Png)] {
            assert!(round_trip(&mask).unwrap_err().to_string().contains("too blurred or compressed"));
        }
        let blank = saved(&GrayImage::new(9, 9).into(), ImageFormat::Png);
        assert!(round_trip(&blank).unwrap_err().to_string().contains("all of one colour"));
    }
}
