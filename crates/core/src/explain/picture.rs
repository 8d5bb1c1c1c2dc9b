//! Weighs the cells of a picture by painting over them, and over all but them.

use std::ops::Range;
use std::sync::Arc;

use image::{DynamicImage, Rgb, RgbImage};

use super::probe::{Probe, divide, mean_fall, windows};
use super::{Place, Region};
use crate::encode::Pretrained;
use crate::encode::picture::{Colour, decode, scale};
use crate::{Image, Input, Result};

/// Cells along each side.
const GRID: usize = 6;
/// Cells along each side of a patch of paint. A backbone hardly misses one cell of a large object.
const PAINTED: usize = 2;
/// The side of the working copy where no backbone sets it.
const USUAL_SIDE: usize = 256;

pub(super) fn regions(probe: &Probe, image: &Image) -> Result<Vec<Region>> {
    let picture = decode(image)?;
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let side = if let Some(Pretrained::Image(backbone)) = probe.predictor.encoder.pretrained() {
        backbone.image_size()
    } else {
        USUAL_SIDE
    };
    let small = resized(&picture, width.min(side), height.min(side));
    let paint = median_colour(&small);
    let (across, down) = (divide(0..small.width() as usize, GRID), divide(0..small.height() as usize, GRID));

    let patches: Vec<[Range<usize>; 2]> = windows(down.len(), PAINTED)
        .flat_map(|rows| windows(across.len(), PAINTED).map(move |columns| [columns, rows.clone()]))
        .collect();
    let as_input = |pixels: RgbImage| Input::Image(Image::Pixels(Arc::new(pixels.into())));
    let painted = |[columns, rows]: &[Range<usize>; 2], inside: bool| {
        let xs = across[columns.start].start..across[columns.end - 1].end;
        let ys = down[rows.start].start..down[rows.end - 1].end;
        as_input(RgbImage::from_fn(small.width(), small.height(), |x, y| {
            let is_inside = xs.contains(&(x as usize)) && ys.contains(&(y as usize));
            if is_inside == inside { paint } else { small[(x, y)] }
        }))
    };
    let mut falls = probe.falls(as_input(small.clone()), patches.iter().map(|patch| painted(patch, true)))?;
    // Of two daisies, neither is missed, so each patch is also tried alone. That would tell a model of one
    // class nothing: to it, every such picture is strange.
    if !probe.follows_similarity() {
        let blank = as_input(RgbImage::from_pixel(small.width(), small.height(), paint));
        let from_blank = probe.falls(blank, patches.iter().map(|patch| painted(patch, false)))?;
        falls.iter_mut().zip(from_blank).for_each(|(fall, from_blank)| *fall = (*fall - from_blank) / 2.0);
    }

    let mut regions = Vec::new();
    for (row, y) in divide(0..height, down.len()).into_iter().enumerate() {
        for (column, x) in divide(0..width, across.len()).into_iter().enumerate() {
            let weight = mean_fall(&patches, &falls, |[columns, rows]| {
                columns.contains(&column) && rows.contains(&row)
            });
            let edges = [x.start, y.start, x.end, y.end].map(|edge| edge as u32);
            regions.push(Region { place: Place::Cell { edges }, weight });
        }
    }
    Ok(regions)
}

pub(super) fn resized(picture: &DynamicImage, width: usize, height: usize) -> RgbImage {
    RgbImage::from_raw(width as u32, height as u32, scale(picture, height, width, Colour::Rgb))
        .expect("three values for each pixel")
}

/// On a plain background this is the background, which the mean is not.
fn median_colour(picture: &RgbImage) -> Rgb<u8> {
    Rgb(std::array::from_fn(|channel| {
        let mut values: Vec<u8> = picture.pixels().map(|pixel| pixel[channel]).collect();
        let middle = values.len() / 2;
        *values.select_nth_unstable(middle).1
    }))
}
