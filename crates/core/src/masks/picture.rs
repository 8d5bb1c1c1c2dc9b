//! Opens pictures for segmenting: decoded once, shrunk to a working size, and run through the backbone.

use std::ops::RangeInclusive;
use std::sync::Arc;

use half::bf16;
use hedgerow_nn::Matrix;
use image::{DynamicImage, RgbImage};
use rayon::prelude::*;

use crate::encode::backbone::ImageBackbone;
use crate::encode::picture::{Colour, decode, scale};
use crate::{Image, Result};

/// How many pictures are opened at once.
pub const BATCH: usize = 16;
/// The side of a patch where there is no backbone to say.
const PATCH: usize = 14;

const LARGEST_SIZE: usize = 2048;
/// Pixels are classified at up to this many times the resolution at which patches are.
const DETAIL: usize = 3;

/// An opened picture.
pub struct Picture {
    /// 8-bit RGB, at the working size.
    pub pixels: Arc<DynamicImage>,
    /// The rows and columns of the original.
    pub full_size: (usize, usize),
    /// The backbone's vector for each patch. Without a backbone these are empty.
    pub tokens: Matrix<bf16>,
}

impl Picture {
    /// The rows and columns at the working size.
    pub fn size(&self) -> (usize, usize) {
        (self.pixels.height() as usize, self.pixels.width() as usize)
    }

    pub fn bytes(&self) -> usize {
        self.pixels.as_bytes().len() + size_of_val(self.tokens.values())
    }

    /// Patches along each side.
    pub fn side(&self) -> usize {
        self.tokens.rows().isqrt()
    }
}

/// How pictures are opened.
pub struct PictureEncoder {
    pub(super) backbone: Option<ImageBackbone>,
    pub(super) image_size: usize,
}

impl PictureEncoder {
    /// The sizes that pictures may be scaled to: from two patches a side.
    pub const SIZES: RangeInclusive<usize> = 2 * PATCH..=LARGEST_SIZE;

    pub fn new(backbone: Option<ImageBackbone>, image_size: usize) -> Self {
        Self { backbone, image_size }
    }

    pub fn name(&self) -> &str {
        self.backbone.as_ref().map_or("colours and textures", ImageBackbone::name)
    }

    /// Opens each image, on all threads.
    pub fn open(&self, images: &[&Image]) -> Vec<Result<Picture>> {
        let side = self
            .image_size
            .div_ceil(self.backbone.as_ref().map_or(PATCH, |backbone| backbone.patch_size()))
            .max(2);
        let mut pictures: Vec<_> = images.par_iter().map(|image| self.shrink(image, side)).collect();
        if let Some(backbone) = &self.backbone {
            let shrunk: Vec<_> =
                pictures.iter().flatten().map(|opened| Image::Pixels(opened.pixels.clone())).collect();
            let tokens = backbone.patches(&Vec::from_iter(&shrunk), side, side);
            for (picture, tokens) in pictures.iter_mut().filter(|picture| picture.is_ok()).zip(tokens) {
                match (picture, tokens) {
                    (Ok(picture), Ok(tokens)) => picture.tokens = tokens,
                    (picture, Err(error)) => *picture = Err(error),
                    (Err(_), Ok(_)) => {}
                }
            }
        }
        pictures
    }

    fn shrink(&self, image: &Image, side: usize) -> Result<Picture> {
        let full = decode(image)?;
        let full_size = (full.height() as usize, full.width() as usize);
        let most = (DETAIL * self.image_size).min(LARGEST_SIZE) as f64;
        let factor = (most / ((full_size.0 * full_size.1) as f64).sqrt()).min(1.0);
        let [rows, columns] =
            [full_size.0, full_size.1].map(|pixels| (pixels as f64 * factor).ceil() as usize);
        let pixels =
            RgbImage::from_raw(columns as u32, rows as u32, scale(&full, rows, columns, Colour::Rgb));
        let pixels = Arc::new(pixels.expect("a buffer of its own size").into());
        Ok(Picture { pixels, full_size, tokens: Matrix::zeros(side * side, 0) })
    }
}
