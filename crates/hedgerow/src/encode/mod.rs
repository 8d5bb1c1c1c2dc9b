//! Turns inputs of every kind into the features that all later stages work on.

pub mod backbone;
mod encoder;
mod features;
mod language;
pub(crate) mod ngrams;
pub mod picture;
mod series;
mod text;
mod word_table;

pub use encoder::Backbone;
pub(crate) use encoder::{Encoder, EncoderOptions, IMAGE_BACKBONE, images, series, texts};
pub use features::{Features, Layout, TokenValues, Tokens};
pub use series::SeriesEncoder;
pub(crate) use text::TextEncoder;
