//! The three trades between time and score.

use serde::{Deserialize, Serialize};

/// How much time a model may take, in training and for each answer.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Preset {
    /// No transformer for texts, half the resolution for pictures, and fewer kernels for series.
    Fast,
    /// A small frozen encoder.
    #[default]
    Default,
    /// A larger encoder as well, with its upper layers fine-tuned, and more kernels for series.
    Best,
}

impl Preset {
    pub(crate) fn english_backbone(self) -> &'static str {
        match self {
            Self::Fast | Self::Default => "sentence-transformers/all-MiniLM-L6-v2",
            Self::Best => "FacebookAI/roberta-base",
        }
    }

    pub(crate) fn multilingual_backbone(self) -> &'static str {
        match self {
            Self::Fast | Self::Default => "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
            Self::Best => "FacebookAI/xlm-roberta-base",
        }
    }

    pub(crate) fn image_backbone(self) -> &'static str {
        match self {
            Self::Fast | Self::Default => "facebook/dinov2-small",
            Self::Best => "facebook/dinov2-base",
        }
    }

    /// The side in pixels that pictures are scaled to for a backbone.
    pub(crate) fn image_size(self) -> usize {
        if self == Self::Fast { 112 } else { 224 }
    }

    /// The most groups of random kernels for series.
    pub(crate) fn series_groups(self) -> usize {
        match self {
            Self::Fast => 64,
            Self::Default => 320,
            Self::Best => 1280,
        }
    }
}
