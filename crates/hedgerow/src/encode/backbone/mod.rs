//! Pretrained encoders for text and images.
//!
//! Either kind opens a Hugging Face model from a folder or from the hub's cache, and keeps its weights in 16
//! bits. Serialising it saves all that it needs, so a model file opens offline.

mod checkpoint;
mod hub;
mod image;
mod spans;
mod text;
mod tokenizer;
mod unigram;

pub use self::image::ImageBackbone;
pub use self::text::{EncodedText, TextBackbone};
use crate::{Error, ErrorKind};

/// A backbone that is damaged or of a kind that we cannot run.
fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Backbone, cause).with_help(
        "give --backbone a BERT, RoBERTa or XLM-R model for text, or a DINOv2 or ViT model for images, \
         saved by the transformers library as safetensors",
    )
}
