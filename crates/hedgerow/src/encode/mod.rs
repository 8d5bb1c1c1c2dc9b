//! Turns inputs of every kind into the features that all later stages work on.

pub mod backbone;
mod encoder;
mod features;
mod language;
pub(crate) mod ngrams;
mod pair;
pub mod picture;
mod pretrained;
mod series;
mod text;
mod word_table;

pub use encoder::Backbone;
pub(crate) use encoder::{Encoder, EncoderOptions, images, series, texts};
pub use features::{Features, Layout, TokenValues, Tokens};
pub(crate) use pair::Pair;
pub(crate) use pretrained::Pretrained;
pub use series::SeriesEncoder;
pub(crate) use text::TextEncoder;
