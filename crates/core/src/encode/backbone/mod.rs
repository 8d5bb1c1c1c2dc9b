//! Pretrained encoders for text and images.
//!
//! Either kind keeps its weights in 16 bits. A model file holds all of it, and so opens offline.

mod image;
mod recent;
mod saved;
mod spans;
mod table;
mod text;
mod tokenizer;
mod unigram;

pub use self::image::{ImageBackbone, Preprocessor};
pub use self::table::{TokenTable, Tokenised};
pub use self::text::{EncodedText, TextBackbone};
pub use self::tokenizer::Tokenizer;
