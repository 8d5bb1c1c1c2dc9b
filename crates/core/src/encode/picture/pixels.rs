//! The image encoder that needs no backbone: a small copy of the picture itself.

use half::bf16;
use hedgerow_nn::Matrix;
use rayon::prelude::*;

use super::{Colour, decode, scale};
use crate::encode::{Features, Layout, TokenValues, Tokens};
use crate::{Error, Image, Result, Setting, message};

/// The longer side, unless the user sets it. Networks that learn from scratch gain little from more.
const DEFAULT_SIDE: usize = 32;
const LARGEST_SIDE: u8 = u8::MAX;
/// How many pictures decide the shape and the colour.
const SAMPLE: usize = 200;

/// Scales pictures to one small size, and gives their pixels, from 0 to 1, as tokens and as pooled features.
#[derive(Clone, Debug)]
pub struct Pixels {
    pub(in crate::encode) rows: u8,
    pub(in crate::encode) columns: u8,
    pub(in crate::encode) colour: Colour,
}

impl Pixels {
    /// Takes the usual shape of these pictures, and grey if they all are.
    ///
    /// The longer side becomes `size`. Without one, small pictures stay as they are and others shrink to 32.
    pub fn fit(images: &[&Image], size: Option<usize>) -> Result<Self> {
        if let Some(size) = size.filter(|size| !(1..=LARGEST_SIDE.into()).contains(size)) {
            let message = message!(
                "with no backbone, {} is not between 1 and {LARGEST_SIDE}",
                Setting::ImageSize.is(size)
            );
            return Err(Error::usage(message));
        }
        let sample = images.par_iter().step_by(images.len().div_ceil(SAMPLE).max(1));
        let mut shapes: Vec<_> = (sample.filter_map(|image| decode(image).ok()))
            .map(|picture| (picture.height() as usize, picture.width() as usize, is_coloured(&picture)))
            .collect();
        let colour = if shapes.iter().any(|shape| shape.2) { Colour::Rgb } else { Colour::Grey };
        shapes.sort_by(|a, b| (a.0 * b.1).cmp(&(b.0 * a.1)).then(a.cmp(b)));
        let &(rows, columns, _) =
            shapes.get(shapes.len() / 2).ok_or_else(|| Error::data("none of the pictures can be read"))?;
        let longer = rows.max(columns);
        let side = size.unwrap_or(longer.min(DEFAULT_SIDE));
        let [rows, columns] =
            [rows, columns].map(|length| ((length * side + longer / 2) / longer).max(1) as u8);
        Ok(Self { rows, columns, colour })
    }

    /// The rows and columns that pictures are scaled to.
    pub fn size(&self) -> (usize, usize) {
        (self.rows.into(), self.columns.into())
    }

    /// Values in a token: 1 for grey, 3 for RGB.
    pub fn channels(&self) -> usize {
        self.colour as usize
    }

    /// Decodes and scales pictures on all threads.
    pub fn encode(&self, images: &[&Image], keep_tokens: bool) -> Vec<Result<Features>> {
        let (rows, columns) = (self.rows.into(), self.columns.into());
        let encode = |image: &&Image| {
            let pixels = scale(&decode(image)?, rows, columns, self.colour);
            let pooled: Vec<f32> = pixels.into_iter().map(|level| f32::from(level) / 255.0).collect();
            let tokens = keep_tokens.then(|| {
                let values = pooled.iter().copied().map(bf16::from_f32).collect();
                let values = TokenValues::Vectors(Matrix::new(rows * columns, self.channels(), values));
                Tokens { values, layout: Layout::Grid { rows, columns } }
            });
            Ok(Features { pooled, tokens })
        };
        images.par_iter().map(encode).collect()
    }
}

/// Grey pictures are often saved as RGB, so the pixels decide.
fn is_coloured(picture: &image::DynamicImage) -> bool {
    picture.color().has_color() && picture.to_rgb8().pixels().any(|pixel| pixel.0 != [pixel[0]; 3])
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use image::{GrayImage, Luma, Rgb, RgbImage};

    use super::*;

    #[test]
    fn small_grey_pictures_stay_as_they_are() {
        let grey = GrayImage::from_fn(28, 28, |x, y| Luma([(x * 7 + y) as u8]));
        let image = Image::Pixels(Arc::new(grey.clone().into()));
        let features = Pixels::fit(&[&image], None).unwrap().encode(&[&image], true).remove(0).unwrap();
        assert!(features.pooled.iter().map(|value| (value * 255.0).round() as u8).eq(grey.into_raw()));
        assert!(matches!(features.tokens.unwrap().layout, Layout::Grid { rows: 28, columns: 28 }));
    }

    #[test]
    fn large_pictures_shrink_and_keep_their_shape() {
        let image = Image::Pixels(Arc::new(RgbImage::from_pixel(120, 640, Rgb([9, 0, 0])).into()));
        let shape = |size| {
            Pixels::fit(&[&image], size).map(|pixels| (pixels.rows, pixels.columns, pixels.channels()))
        };
        assert_eq!((shape(None).unwrap(), shape(Some(64)).unwrap()), ((32, 6, 3), (64, 12, 3)));
        assert!(shape(Some(0)).is_err() && Pixels::fit(&[], None).is_err());
    }
}
