//! Turns an image file into upright pixels, or says what is wrong with it.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Seek};

use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::{Error, Image, Result};

/// Above the 200 megapixels of the largest phone cameras.
const MOST_PIXELS: u64 = 250_000_000;
/// libpng's limit. Scaling takes some fifty bytes for each pixel along a side, however short the other is.
const LONGEST_SIDE: u32 = 1_000_000;
/// Four channels of 16 bits at that size.
const MOST_BYTES: u64 = 8 * MOST_PIXELS;

/// The picture, turned as its EXIF data says. The format is told from the content, not from the name.
///
/// Grey, alpha and 16-bit pictures stay as they are; palettes and CMYK become RGB.
pub fn decode(image: &Image) -> Result<DynamicImage> {
    let picture = match image {
        Image::File(path) => {
            let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
            read(BufReader::with_capacity(1 << 16, file)).map_err(|error| error.in_file(path))?
        }
        Image::Bytes(bytes) => read(Cursor::new(bytes))?,
        Image::Pixels(picture) => {
            check_sides(picture.width(), picture.height())?;
            DynamicImage::clone(picture)
        }
    };
    if picture.width() == 0 || picture.height() == 0 {
        return Err(Error::data("the picture has no pixels"));
    }
    Ok(picture)
}

fn check_sides(width: u32, height: u32) -> Result<()> {
    if width.max(height) > LONGEST_SIDE {
        return Err(Error::data(format!(
            "{width} x {height} pixels is over the limit of {LONGEST_SIDE} along a side"
        ))
        .with_help("scale the picture down, or cut it into tiles"));
    }
    Ok(())
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::data(format!("the picture is cut short or damaged: {}", cause.to_string().trim()))
        .with_help("replace or remove the file")
}

fn undecodable(cause: ImageError) -> Error {
    match cause {
        ImageError::Unsupported(cause) => {
            Error::data(format!("the picture cannot be read: {cause}")).with_help("save it as PNG")
        }
        cause => damaged(cause),
    }
}

fn read(mut source: impl BufRead + Seek) -> Result<DynamicImage> {
    let mut reader = ImageReader::new(&mut source).with_guessed_format().map_err(damaged)?;
    let Some(format) = reader.format().filter(ImageFormat::reading_enabled) else {
        return Err(Error::data("this is not a picture in a supported format")
            .with_help("convert it to JPEG, PNG, WebP, TIFF, BMP, GIF or PNM"));
    };
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MOST_BYTES);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(undecodable)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MOST_PIXELS {
        let limit = MOST_PIXELS / 1_000_000;
        return Err(Error::data(format!("{width} x {height} pixels is over the limit of {limit} million"))
            .with_help("scale the picture down, or cut it into tiles"));
    }
    check_sides(width, height)?;
    let orientation = decoder.orientation().map_err(damaged)?;
    let mut picture = if format == ImageFormat::Jpeg {
        let coloured = decoder.color_type().has_color();
        drop(decoder);
        source.rewind().map_err(damaged)?;
        read_jpeg(source, width, height, coloured)?
    } else {
        DynamicImage::from_decoder(decoder).map_err(undecodable)?
    };
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// The `image` crate would fill the missing part of a cut JPEG with grey, so this calls the decoder under it.
fn read_jpeg(source: impl BufRead + Seek, width: u32, height: u32, coloured: bool) -> Result<DynamicImage> {
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX)
        .jpeg_set_out_colorspace(if coloured { ColorSpace::RGB } else { ColorSpace::Luma });
    let mut decoder = JpegDecoder::new_with_options(source, options);
    // Unlike the strict mode, this makes an early end an error and still forgives the quirks of cameras.
    decoder.set_incremental_mode(true);
    let pixels = decoder.decode().map_err(damaged)?;
    let picture = match coloured {
        true => image::RgbImage::from_raw(width, height, pixels).map(Into::into),
        false => image::GrayImage::from_raw(width, height, pixels).map(Into::into),
    };
    picture.ok_or_else(|| damaged("it has fewer pixels than its header says"))
}

#[cfg(test)]
mod tests {
    use image::{GenericImageView, ImageEncoder, Rgb, RgbImage};

    use super::*;

    fn picture() -> DynamicImage {
        RgbImage::from_fn(64, 32, |x, y| Rgb([if x < 32 { 250 } else { 0 }, (x * y) as u8 / 4, 0])).into()
    }

    fn saved(format: ImageFormat) -> Vec<u8> {
        let mut bytes = Cursor::new(vec![]);
        picture().write_to(&mut bytes, format).unwrap();
        bytes.into_inner()
    }

    fn from_bytes(bytes: &[u8]) -> Result<DynamicImage> {
        decode(&Image::Bytes(bytes.into()))
    }

    #[test]
    fn a_jpeg_is_turned_as_its_exif_says() {
        let mut bytes = vec![];
        let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut bytes);
        let quarter_turn = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
        encoder.set_exif_metadata(quarter_turn.into()).unwrap();
        picture().write_with_encoder(encoder).unwrap();
        let upright = from_bytes(&bytes).unwrap();
        assert_eq!(upright.dimensions(), (32, 64));
        assert!(upright.get_pixel(16, 4)[0] > 200 && upright.get_pixel(16, 60)[0] < 50);
    }

    #[test]
    fn the_content_decides_the_format() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("really a png.JPG");
        std::fs::write(&path, saved(ImageFormat::Png)).unwrap();
        assert_eq!(decode(&Image::File(path)).unwrap(), picture());
    }

    #[test]
    fn a_cut_file_is_an_error_in_every_format() {
        use ImageFormat::*;
        for format in [Jpeg, Png, WebP, Tiff, Bmp, Gif, Pnm] {
            let bytes = saved(format);
            assert!(from_bytes(&bytes).is_ok(), "{format:?}");
            for twentieths in 0..20 {
                let cut = &bytes[..bytes.len() * twentieths / 20];
                assert!(from_bytes(cut).is_err(), "{format:?}, {twentieths}");
            }
        }
    }

    #[test]
    fn a_thin_picture_is_refused_by_its_header_or_by_its_pixels() {
        let message = from_bytes(b"P5 60000000 1 255 ").unwrap_err().to_string();
        assert_eq!(message, "60000000 x 1 pixels is over the limit of 1000000 along a side");
        let tall = |height| decode(&Image::Pixels(DynamicImage::new_luma8(1, height).into()));
        assert!(tall(LONGEST_SIDE).is_ok() && tall(LONGEST_SIDE + 1).is_err());
    }

    #[test]
    fn a_huge_header_is_refused_with_the_limit() {
        let mut jpeg = saved(ImageFormat::Jpeg);
        let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
        jpeg[frame + 5..][..4].copy_from_slice([30_000u16.to_be_bytes(); 2].as_flattened());
        for bytes in [&jpeg[..], b"P6 30000 30000 255 "] {
            let message = from_bytes(bytes).unwrap_err().to_string();
            assert_eq!(message, "30000 x 30000 pixels is over the limit of 250 million");
        }
    }
}
