//! Turns inputs of every kind into the features that all later stages work on.

pub mod backbone;
mod features;
pub mod picture;
mod series;

pub use features::{Features, Layout, TokenValues, Tokens};
pub use series::SeriesEncoder;
