//! Turns inputs of every kind into the features that all later stages work on.

mod features;
mod series;

pub use features::{Features, Layout, TokenValues, Tokens};
pub use series::SeriesEncoder;
