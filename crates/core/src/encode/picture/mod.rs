//! Pictures as pixels: decoding them, scaling them, and the encoder that passes them through.

mod decode;
mod pixels;
mod scale;

pub use decode::decode;
pub use pixels::Pixels;
pub use scale::{Colour, scale};
