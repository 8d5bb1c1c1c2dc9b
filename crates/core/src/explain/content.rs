//! An input in a form that JSON and a web page can hold.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use serde::Serialize;

use super::picture::resized;
use crate::encode::picture::decode;
use crate::{Error, Image, Input, Result, Series};

/// An input, to be shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    /// A text.
    Text(String),
    /// A thumbnail, as a `data:` URL.
    Image(String),
    /// The values of each channel.
    Series(Vec<Vec<f32>>),
    /// A row of numbers.
    Vector(Vec<f32>),
}

impl Content {
    /// Fails only for a picture that cannot be decoded.
    pub fn of(input: &Input) -> Result<Self> {
        const THUMBNAIL_SIDE: u32 = 128;
        Ok(match input {
            Input::Text(text) => Self::Text(text.text.clone()),
            Input::Image(image) => Self::Image(Thumbnail::of(image, THUMBNAIL_SIDE)?.url),
            Input::Series(series) => Self::Series(channels(series)),
            Input::Vector(values) => Self::Vector(values.clone()),
        })
    }
}

pub(super) fn channels(series: &Series) -> Vec<Vec<f32>> {
    let steps = series.steps();
    series.values.iter_rows().map(|channel| channel[..steps].to_vec()).collect()
}

/// A small upright copy of a picture, without the file's metadata.
pub(super) struct Thumbnail {
    pub url: String,
    /// The size of the picture itself.
    pub width: u32,
    pub height: u32,
}

impl Thumbnail {
    pub fn of(image: &Image, side: u32) -> Result<Self> {
        let picture = decode(image)?;
        let (width, height) = (picture.width(), picture.height());
        let longest = width.max(height);
        let shrunk = |length: u32| {
            (u64::from(length) * u64::from(side.min(longest))).div_ceil(longest.into()) as usize
        };
        let mut jpeg = Vec::new();
        let encoder = JpegEncoder::new_with_quality(&mut jpeg, 85);
        resized(&picture, shrunk(width), shrunk(height))
            .write_with_encoder(encoder)
            .map_err(|cause| Error::data(cause.to_string()))?;
        Ok(Self { url: format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(jpeg)), width, height })
    }
}
