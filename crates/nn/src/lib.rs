//! The numerical engine of hedgerow: layers with explicit forward and backward passes, an optimiser and
//! the kernels under them. It knows nothing of files or tasks.
//!
//! Instructions are chosen at run time, and every sum has a fixed order, so that a result never depends
//! on the number of threads.

pub mod layers;
pub mod loss;
pub mod math;
pub mod matrix;
pub mod optimise;
#[cfg_attr(not(target_arch = "x86_64"), allow(unused, reason = "only x86-64 has integer kernels"))]
mod packed;
pub mod product;
pub mod simd;
pub mod sliced;
pub mod solve;
#[cfg_attr(not(target_arch = "x86_64"), allow(unused, reason = "only x86-64 has integer kernels"))]
pub mod transformer;

pub use matrix::Matrix;
pub use packed::{ByteRows, byte_dot};

/// The random number generator. Its stream for a seed is the same on every platform.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;
