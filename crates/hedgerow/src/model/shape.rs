//! The size of a model's inputs, by which a caller can tell one input from a list of them.

use super::Model;
use crate::encode::Encoder;

impl Model {
    /// The number of channels in a series, or of numbers in a vector. `None` for other kinds.
    pub fn input_width(&self) -> Option<usize> {
        match &*self.predictor().ok()?.encoder {
            Encoder::Series(encoder) => Some(encoder.channels()),
            Encoder::Vector { width } => Some(*width),
            _ => None,
        }
    }
}
