//! Turns inputs of every kind into the features that all later stages work on.

pub mod backbone;
mod encoder;
mod excerpts;
mod features;
mod saved;

pub mod ngrams;
mod pair;
pub mod picture;
mod pretrained;
pub mod regions;
mod series;
mod text;
mod word_table;

pub use encoder::{Encoder, images, series, texts};
pub use features::{Features, Layout, TokenValues, Tokens};
pub use pair::Pair;
pub use pretrained::Pretrained;
pub use saved::Encoders;
pub use series::SeriesEncoder;
pub use text::TextEncoder;
pub use word_table::WordTable;
