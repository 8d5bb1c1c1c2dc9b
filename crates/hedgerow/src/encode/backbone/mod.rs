//! Pretrained encoders for text and images.
//!
//! Either kind opens a Hugging Face model from a folder or from the hub's cache, and keeps its weights in 16
//! bits. Serialising it saves all that it needs, so a model file opens offline.

mod checkpoint;
mod hub;
mod image;
mod recent;
mod spans;
mod table;
mod text;
mod tokenizer;
mod unigram;

pub use self::image::ImageBackbone;
pub(crate) use self::table::{TokenTable, Tokenised};
pub use self::text::{EncodedText, TextBackbone};
use crate::{Error, ErrorKind};

/// A backbone that is damaged or of a kind that we cannot run.
fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Backbone, cause).with_help(
        "give --backbone a BERT, RoBERTa or XLM-R model for text, or a DINOv2 or ViT model for images, \
         saved by the transformers library as safetensors",
    )
}

/// Completes `#[serde(remote = "Self")]` so that the type's `checked` method sees whatever is loaded.
macro_rules! checked_on_load {
    ($backbone:ty) => {
        impl serde::Serialize for $backbone {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $backbone {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::deserialize(deserializer)?.checked().map_err(serde::de::Error::custom)
            }
        }
    };
}
use checked_on_load;
