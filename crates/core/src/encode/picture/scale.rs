//! Brings any picture to one size and to plain 8-bit channels.

use std::borrow::Cow;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x3};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use image::DynamicImage;

/// The channels of a pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Colour {
    Grey = 1,
    Rgb = 3,
}

/// The whole picture, stretched to `rows` by `columns` pixels, row after row.
pub fn scale(picture: &DynamicImage, rows: usize, columns: usize, colour: Colour) -> Vec<u8> {
    let picture = &*opaque(picture);
    let from = Size { width: picture.width(), height: picture.height() };
    let to = Size { width: columns as u32, height: rows as u32 };
    if colour == Colour::Rgb && picture.color().has_color() {
        let pixels = picture.as_rgb8().map_or_else(|| Cow::Owned(picture.to_rgb8()), Cow::Borrowed);
        return resize::<U8x3>(&pixels, from, to);
    }
    // A grey picture gets its three channels only once it is small.
    let pixels = picture.as_luma8().map_or_else(|| Cow::Owned(picture.to_luma8()), Cow::Borrowed);
    let grey = resize::<U8>(&pixels, from, to);
    if colour == Colour::Grey { grey } else { grey.into_iter().flat_map(|level| [level; 3]).collect() }
}

#[derive(Clone, Copy, PartialEq)]
struct Size {
    width: u32,
    height: u32,
}

fn resize<P: PixelTrait>(pixels: &[u8], from: Size, to: Size) -> Vec<u8> {
    /// The library scales one side after the other, and may stretch a strip's short side while the other is still
    /// long. Up to this length, the picture between the two steps is small all the same.
    const LONG_SIDE: u32 = 1 << 14;
    let shrunk = Size { width: from.width.min(to.width), height: from.height.min(to.height) };
    if from.width.max(from.height) > LONG_SIDE && shrunk != from && shrunk != to {
        return resize::<P>(&resize::<P>(pixels, from, shrunk), shrunk, to);
    }
    let mut out = vec![0; to.width as usize * to.height as usize * size_of::<P>()];
    let source =
        TypedImageRef::<P>::from_buffer(from.width, from.height, pixels).expect("a buffer of its own size");
    let mut target =
        TypedImage::<P>::from_buffer(to.width, to.height, &mut out).expect("a buffer of its own size");
    // Pillow's bicubic filter, which most pretrained models have seen their pictures through.
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    Resizer::new().resize_typed(&source, &mut target, &options).expect("there is no crop to be wrong");
    out
}

/// The picture on white, as a viewer shows it. Dropping the alpha would turn a black drawing all black.
fn opaque(picture: &DynamicImage) -> Cow<'_, DynamicImage> {
    if !picture.has_alpha() {
        return Cow::Borrowed(picture);
    }
    let mut pixels = picture.to_rgba8();
    for [colours @ .., alpha] in pixels.as_chunks_mut::<4>().0 {
        for colour in colours {
            *colour = 255 - ((u32::from(255 - *colour) * u32::from(*alpha) + 127) / 255) as u8;
        }
    }
    Cow::Owned(pixels.into())
}

#[cfg(test)]
mod tests {
    use image::{ImageBuffer, Luma, Rgba};

    use super::*;

    #[test]
    fn a_grey_picture_gives_the_pixels_of_its_copy_in_rgb() {
        let grey: DynamicImage = ImageBuffer::from_fn(97, 61, |x, y| Luma([(x * y) as u8])).into();
        assert_eq!(scale(&grey, 20, 130, Colour::Rgb), scale(&grey.to_rgb8().into(), 20, 130, Colour::Rgb));
    }

    #[test]
    fn a_long_strip_keeps_its_halves_either_way_up() {
        let wide: DynamicImage =
            ImageBuffer::from_fn(40_000, 1, |x, _| Luma([if x < 20_000 { 10u8 } else { 200 }])).into();
        let corners = |picture| [0, 7, 56, 63].map(|place| scale(picture, 8, 8, Colour::Grey)[place]);
        let tall = wide.rotate90();
        assert_eq!((corners(&wide), corners(&tall)), ([10, 200, 10, 200], [10, 10, 200, 200]));
    }

    #[test]
    fn sixteen_bits_are_scaled_and_transparency_is_white() {
        let deep = ImageBuffer::from_pixel(9, 5, Luma([100u16 * 257])).into();
        assert_eq!(scale(&deep, 2, 1, Colour::Rgb), [100; 6]);
        let drawing = ImageBuffer::from_fn(3, 1, |x, _| Rgba([0, 0, 0, [0u8, 55, 255][x as usize]])).into();
        assert_eq!(scale(&drawing, 1, 3, Colour::Grey), [255, 200, 0]);
    }
}
