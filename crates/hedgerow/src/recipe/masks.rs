//! The recipe of a model that draws masks.

use std::time::Duration;

use hedgerow_core::masks::PictureEncoder;

use super::branches::idn_settings;
use super::encoders::{image_backbone, usual_image_size};
use super::{Method, TrainOptions, check_options};
use crate::fit::masks::PatchMethod;
use crate::{Error, Kind, Result, Setting, message};

/// All that is decided about a mask model before a picture is opened.
pub(crate) struct MaskRecipe {
    pub backbone: Option<String>,
    pub image_size: usize,
    pub patches: PatchMethod,
    pub seed: u64,
    pub time_limit: Option<Duration>,
}

impl MaskRecipe {
    /// Fails for options that do not apply to masks.
    pub fn new(options: &TrainOptions) -> Result<Self> {
        if options.method == Method::Regional || options.word_vectors.is_some() {
            return Err(Error::usage(message!(
                "masks take neither {} nor {}",
                Setting::Method.is("regional"),
                Setting::WordVectors
            ))
            .with_help(message!(
                "use {} or {}",
                Setting::Method.is("blend"),
                Setting::Method.is("idn")
            )));
        }
        if options.balance {
            return Err(Error::usage("the classes of masks cannot be balanced")
                .with_help(message!("drop {}", Setting::Balance)));
        }
        check_options(Kind::Image, &[], options)?;
        let image_size = options.image_size.unwrap_or(usual_image_size(options.preset));
        if !PictureEncoder::SIZES.contains(&image_size) {
            let (least, most) = PictureEncoder::SIZES.into_inner();
            return Err(Error::usage(message!(
                "for masks, {} must be from {least} to {most}",
                Setting::ImageSize
            )));
        }
        Ok(Self {
            backbone: image_backbone(options.preset, &options.backbone),
            image_size,
            patches: match options.method {
                Method::Idn => PatchMethod::Idn(idn_settings(options)),
                _ => PatchMethod::Kernel,
            },
            seed: options.seed,
            time_limit: options.time_limit,
        })
    }
}
