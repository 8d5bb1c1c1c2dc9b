//! MNIST's IDX files: one of images, and beside it one of labels.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use image::{DynamicImage, GrayImage, RgbImage};

use super::Request;
use crate::limits::{self, ROW_BYTES};
use crate::source::{Source, io_error};
use crate::table::{Row, Table};
use crate::{Error, Image, Input, Kind, Result};

pub(super) fn read(source: Source, path: &Path, request: &Request) -> Result<Table> {
    let mut reader = BufReader::new(source.into_reader());
    let (count, height, width, channels) = match shape(&mut reader)?[..] {
        [count, height, width] => (count, height, width, 1),
        [count, height, width, channels @ (1 | 3)] => (count, height, width, channels),
        _ => {
            return Err(Error::data("this IDX file holds no images")
                .with_help("give the file of images; its labels are found beside it"));
        }
    };
    let size = u128::from(height) * u128::from(width) * u128::from(channels);
    if size == 0 || size > ROW_BYTES as u128 {
        return Err(if size == 0 { Error::data("the images are empty") } else { limits::row_too_long() });
    }
    let labels = match labels_beside(path) {
        Some(file) => labels(&file, count).map_err(|error| error.in_file(file))?,
        None if request.labelled => {
            return Err(Error::data("there is no file of labels beside it")
                .with_help("name them as MNIST does: train-images-idx3-ubyte and train-labels-idx1-ubyte"));
        }
        None => Vec::new(),
    };
    let mut is_cut = false;
    let rows = (0..count as usize).map_while(move |at| {
        if is_cut {
            return None;
        }
        let mut pixels = vec![0; size as usize];
        if let Err(cause) = reader.read_exact(&mut pixels) {
            is_cut = true;
            return Some(Row::failed(0, cut_short(cause, &format!("image {} of {count}", at + 1))));
        }
        let picture: DynamicImage = match channels {
            1 => GrayImage::from_raw(width, height, pixels)?.into(),
            _ => RgbImage::from_raw(width, height, pixels)?.into(),
        };
        let label = labels.get(at).map(u8::to_string).unwrap_or_default();
        Some(Row::labelled(0, &label, Input::Image(Image::Pixels(Arc::new(picture)))))
    });
    Ok(Table { labels_are_exact: true, ..Table::carrying(Kind::Image, rows) }.of_length(count.into()))
}

fn cut_short(cause: io::Error, place: &str) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => {
            Error::data(format!("the file ends in {place}")).with_help("fetch it again")
        }
        _ => io_error(cause),
    }
}

/// The dimensions in the header of a file of bytes.
fn shape(reader: &mut impl Read) -> Result<Vec<u32>> {
    let mut word = || {
        let mut bytes = [0; 4];
        reader.read_exact(&mut bytes).map(|()| bytes).map_err(|cause| cut_short(cause, "its header"))
    };
    match word()? {
        [0, 0, 8, dimensions] => (0..dimensions).map(|_| word().map(u32::from_be_bytes)).collect(),
        _ => Err(Error::data("this is not an IDX file of bytes")),
    }
}

fn labels_beside(images: &Path) -> Option<PathBuf> {
    let name = images
        .file_name()?
        .to_str()?
        .replace("images", "labels")
        .replace("idx3", "idx1")
        .replace("idx4", "idx1");
    let plain = name.trim_end_matches(".gz");
    let names = [&name, plain, &format!("{plain}.gz")].map(|name| images.with_file_name(name));
    names.into_iter().find(|file| name.contains("labels") && file != images && file.is_file())
}

fn labels(file: &Path, images: u32) -> Result<Vec<u8>> {
    let mut reader = Source::open(file, false)?.into_reader();
    let (shape, mut labels) = (shape(&mut reader)?, Vec::new());
    reader.take(images.into()).read_to_end(&mut labels).map_err(io_error)?;
    match shape == [images] && labels.len() == images as usize {
        true => Ok(labels),
        false => Err(Error::data(format!("this file does not hold a label for each of the {images} images"))),
    }
}
