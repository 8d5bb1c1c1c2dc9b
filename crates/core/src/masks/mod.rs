//! Pixel masks: a class for every pixel of a picture.
//!
//! A [`MaskPredictor`] works in two stages. The neighbourhood readout, or an iterative deep neighbourhood,
//! estimates the share of each class in each patch from the backbone's tokens. A small network then decides
//! each pixel from those shares and from the colours around it, which gives the edges that patches lack.

mod colours;
mod network;
mod palette;
mod patches;
mod picture;
mod pixel_features;
mod saved;
mod stages;
mod summed_areas;

pub use self::colours::{ColourCounts, MaskImage};
pub use self::network::{Activations, PixelNetwork};
pub use self::palette::{FOREIGN, Labels, Palette, UNSURE};
pub use self::patches::{PatchClassifier, Patches, as_tokens, describe_patches, half_of};
pub use self::picture::{BATCH, Picture, PictureEncoder};
pub use self::pixel_features::PixelFeatures;
pub use self::stages::Stages;
pub use self::summed_areas::{SummedAreas, patch_span};
use crate::{Error, Example, Image, Input, Result, Target};

/// The model for masks.
pub struct MaskPredictor {
    pub encoder: PictureEncoder,
    pub palette: Palette,
    pub stages: Stages,
    /// How it was trained, as JSON that no prediction depends on.
    pub report: serde_json::Value,
}

/// The refusal of whatever needs one answer for each input.
pub fn not_for_masks() -> Error {
    Error::usage("this does not work with masks").with_help(
        "a model of masks can be trained, evaluated, cross-validated and described, and draws masks",
    )
}

/// The picture and the mask of an example.
pub fn parts(example: &Example) -> Result<(&Image, &Image)> {
    match (&example.input, &example.target) {
        (Input::Image(picture), Target::Mask(mask)) => Ok((picture, mask)),
        _ => Err(Error::data(format!("example {} is not a picture with a mask", example.id))),
    }
}
