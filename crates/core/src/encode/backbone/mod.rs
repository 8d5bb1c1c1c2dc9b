//! Pretrained encoders for text and images.
//!
//! Either kind keeps its weights in 16 bits. A model file holds all of it, and so opens offline.

mod image;
mod recent;
mod spans;
mod table;
mod text;
mod tokenizer;
mod unigram;

pub use self::image::{ImageBackbone, Preprocessor};
pub use self::table::{TokenTable, Tokenised};
pub use self::text::{EncodedText, TextBackbone};
pub use self::tokenizer::Tokenizer;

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
