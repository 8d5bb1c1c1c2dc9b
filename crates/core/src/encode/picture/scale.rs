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
    let pixels: Cow<[u8]> = match (colour, picture) {
        (Colour::Grey, DynamicImage::ImageLuma8(_)) | (Colour::Rgb, DynamicImage::ImageRgb8(_)) => {
            picture.as_bytes().into()
        }
        (Colour::Grey, _) => picture.to_luma8().into_raw().into(),
        (Colour::Rgb, _) => picture.to_rgb8().into_raw().into(),
    };
    let mut out = vec![0; rows * columns * colour as usize];
    let resize = if colour == Colour::Grey { resize::<U8> } else { resize::<U8x3> };
    resize(&pixels, (picture.width(), picture.height()), &mut out, (columns as u32, rows as u32));
    out
}

fn resize<P: PixelTrait>(pixels: &[u8], from: (u32, u32), out: &mut [u8], to: (u32, u32)) {
    let source = TypedImageRef::<P>::from_buffer(from.0, from.1, pixels).expect("a buffer of its own size");
    let mut target = TypedImage::<P>::from_buffer(to.0, to.1, out).expect("a buffer of its own size");
    // Pillow's bicubic filter, which most pretrained models have seen their pictures through.
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    Resizer::new().resize_typed(&source, &mut target, &options).expect("there is no crop to be wrong");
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
    fn sixteen_bits_are_scaled_and_transparency_is_white() {
        let deep = ImageBuffer::from_pixel(9, 5, Luma([100u16 * 257])).into();
        assert_eq!(scale(&deep, 2, 1, Colour::Rgb), [100; 6]);
        let drawing = ImageBuffer::from_fn(3, 1, |x, _| Rgba([0, 0, 0, [0u8, 55, 255][x as usize]])).into();
        assert_eq!(scale(&drawing, 1, 3, Colour::Grey), [255, 200, 0]);
    }
}
