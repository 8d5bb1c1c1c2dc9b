//! Which encoders a recipe opens.

use std::path::PathBuf;

use super::{Backbone, Method, Preset, TrainOptions};
use crate::{Error, Kind, Result, Setting, message};

/// An encoder that is yet to be opened or fitted.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum EncoderSpec {
    Transformer(TextBackboneSpec),
    /// A transformer's input table alone.
    TokenTable(TextBackboneSpec),
    WordVectors(PathBuf),
    HashedWords,
    Vision {
        backbone: String,
        image_size: usize,
    },
    /// Without a size, the pictures' own decides.
    Pixels {
        image_size: Option<usize>,
    },
    /// Random convolutions.
    Series {
        most_groups: usize,
        seed: u64,
    },
    Vectors,
}

/// A backbone for texts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TextBackboneSpec {
    Named(String),
    ByLanguage { english: &'static str, multilingual: &'static str },
}

/// The encoders of one training.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum EncoderPlan {
    Frozen(EncoderSpec),
    /// A backbone that may be fine-tuned too. With a `smaller` rival, a trial chooses which to keep frozen.
    Tunable {
        backbone: EncoderSpec,
        smaller: Option<EncoderSpec>,
    },
}

impl EncoderPlan {
    pub(super) fn new(kind: Kind, options: &TrainOptions) -> Result<Self> {
        let own = EncoderSpec::new(kind, options.preset, options)?;
        let has_transformer = matches!(own, EncoderSpec::Transformer(_) | EncoderSpec::Vision { .. });
        if !has_transformer || options.preset != Preset::Best || options.method != Method::Blend {
            return Ok(Self::Frozen(own));
        }
        let smaller =
            (options.backbone == Backbone::Auto).then(|| EncoderSpec::new(kind, Preset::Default, options));
        Ok(Self::Tunable { backbone: own, smaller: smaller.transpose()? })
    }

    /// The encoder that the preset is named for.
    pub fn main(&self) -> &EncoderSpec {
        let (Self::Frozen(main) | Self::Tunable { backbone: main, .. }) = self;
        main
    }
}

impl EncoderSpec {
    fn new(kind: Kind, preset: Preset, options: &TrainOptions) -> Result<Self> {
        let TrainOptions { backbone, word_vectors, image_size, seed, .. } = options;
        if let Some(path) = word_vectors {
            if kind != Kind::Text || matches!(backbone, Backbone::Named(_)) {
                return Err(Error::usage(message!(
                    "{} is for text, in place of a backbone",
                    Setting::WordVectors
                )));
            }
            return Ok(Self::WordVectors(path.clone()));
        }
        let text = |backbone| {
            if preset == Preset::Fast { Self::TokenTable(backbone) } else { Self::Transformer(backbone) }
        };
        Ok(match (kind, backbone) {
            (Kind::Text, Backbone::None) => Self::HashedWords,
            (Kind::Text, Backbone::Named(name)) => text(TextBackboneSpec::Named(name.clone())),
            (Kind::Text, Backbone::Auto) => text(text_backbone(preset)),
            (Kind::Image, _) => match image_backbone(preset, backbone) {
                Some(backbone) => {
                    Self::Vision { backbone, image_size: image_size.unwrap_or(usual_image_size(preset)) }
                }
                None => Self::Pixels { image_size: *image_size },
            },
            (_, Backbone::Named(_)) => {
                return Err(Error::usage(format!("{kind} input takes no backbone"))
                    .with_help(message!("drop {}", Setting::Backbone)));
            }
            (Kind::Series, _) => Self::Series { most_groups: series_groups(preset), seed: *seed },
            (Kind::Vector, _) => Self::Vectors,
        })
    }
}

fn text_backbone(preset: Preset) -> TextBackboneSpec {
    match preset {
        Preset::Fast | Preset::Default => TextBackboneSpec::ByLanguage {
            english: "sentence-transformers/all-MiniLM-L6-v2",
            multilingual: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        },
        Preset::Best => TextBackboneSpec::ByLanguage {
            english: "FacebookAI/roberta-base",
            multilingual: "FacebookAI/xlm-roberta-base",
        },
    }
}

pub(super) fn image_backbone(preset: Preset, backbone: &Backbone) -> Option<String> {
    match (backbone, preset) {
        (Backbone::None, _) => None,
        (Backbone::Named(name), _) => Some(name.clone()),
        (Backbone::Auto, Preset::Best) => Some("facebook/dinov2-base".into()),
        (Backbone::Auto, _) => Some("facebook/dinov2-small".into()),
    }
}

/// The side in pixels that pictures are scaled to. The backbones were trained at 224.
pub(super) fn usual_image_size(preset: Preset) -> usize {
    if preset == Preset::Fast { 112 } else { 224 }
}

/// The most groups of random kernels. Time grows in step with them.
fn series_groups(preset: Preset) -> usize {
    match preset {
        Preset::Fast => 64,
        Preset::Default => 320,
        Preset::Best => 1280,
    }
}
