//! Pretrained encoders from the Hugging Face hub, from its cache, or from a folder.

mod checkpoint;
mod hub;
mod image;
mod language;
mod text;

pub use self::image::open_image;
pub(crate) use self::language::is_english;
pub use self::text::open_text;
pub(crate) use self::text::open_token_table;
use crate::{Error, ErrorKind, Setting, message};

/// Exactly which weights a backbone had.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct BackboneRevision {
    /// Its id on the hub, or its folder's name.
    pub name: String,
    /// Its commit on the hub or, for a folder, `xxh3:` and a hash of its tensors.
    pub revision: String,
}

/// A backbone that is damaged or of a kind that we cannot run.
fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Backbone, cause.to_string()).with_help(message!(
        "give {} a BERT, RoBERTa or XLM-R model for text, or a DINOv2 or ViT model for images, \
         saved by the transformers library as safetensors",
        Setting::Backbone
    ))
}
