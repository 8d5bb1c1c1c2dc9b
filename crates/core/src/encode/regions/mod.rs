//! Trees over inputs, and the regions that cutting a tree at some depth gives.
//!
//! A text has a given parse or the built-in tree, a series halves of halves, and a picture a quadtree.

mod cut;
mod text;

pub use cut::Cut;
pub use text::{breaks, phrases};
