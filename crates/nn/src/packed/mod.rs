//! Products with weights that no longer change, laid out once for this CPU.
//!
//! Activations travel in *strips* of [`STRIP`] columns, one [`Line`] per token. A [`Linear`] layer reads one
//! [`Operand`] per strip of its input and writes one strip of its output at a time, so that what follows a
//! product runs while the strip is still in cache. Every product ends in the register tile of [`tile`].
//!
//! A row's result depends on no other row, which makes an input's result the same in any batch.

mod bytes;
mod kernel;
mod lanes;
mod linear;
mod quantise;
pub(crate) mod tile;

pub use bytes::{ByteRows, byte_dot};
pub(crate) use kernel::{Kernel, with_vnni};
pub(crate) use lanes::{LANES, Lanes, Line, STRIP, VECTORS, Vectors, Words, lines, load, store};
pub(crate) use linear::{Linear, Operand, Output};
