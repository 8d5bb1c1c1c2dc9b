//! What the benchmarks' programs in `examples/` share. Nothing in the product depends on this crate.

pub mod baselines;
mod tokens;

pub use tokens::{Source, labelled, tokens};
