//! Trainable layers, each with an explicit forward and backward pass.
//!
//! A network keeps all its weights in one flat slice, and a layer only knows which [`Block`]s of it are
//! its own. A gradient is a second slice of the same layout, which lets one [optimiser](crate::optimise)
//! serve every network. A backward pass overwrites its blocks of the gradient.
//!
//! Activations are matrices that the caller keeps from step to step, so a step allocates next to nothing.
//! Inputs of different lengths lie end to end, without padding, and ranges of rows say where each one is.
//! Layers run on the calling thread: [`Sliced`](crate::sliced::Sliced) spreads a batch over threads.

mod attention;
mod chain;
#[cfg(test)]
pub(crate) mod check;
mod convolution;
mod dense;
mod dropout;
mod filter_bank;
mod lstm;
mod pooling;
mod region_convolution;
mod sparse;
mod spectral_norm;
mod spectrum;
mod strided;
mod weights;

pub use attention::{Attention, AttentionState};
pub use chain::{Chain, ChainState, Link};
pub use convolution::{Convolution, ConvolutionState};
pub use dense::Dense;
pub use dropout::Dropout;
pub use filter_bank::FilterBank;
pub use lstm::{Lstm, LstmState};
pub use pooling::{Pooling, Size};
pub use region_convolution::{RegionConvolution, RegionState};
pub use sparse::FILTER_BLOCK;
pub use spectral_norm::SpectralNorm;
pub use spectrum::{Spectrum, SpectrumState};
pub use strided::Strided;
pub use weights::{Block, Initialiser};

use crate::Matrix;

/// Gives a buffer a new shape, keeping its memory. The caller overwrites its values.
pub fn reshape<T: bytemuck::Pod + Default>(buffer: &mut Matrix<T>, rows: usize, columns: usize) {
    let mut values = std::mem::take(buffer).into_values();
    values.resize(rows * columns, T::zeroed());
    *buffer = Matrix::new(rows, columns, values);
}

/// Gives a buffer a new shape, keeping its memory, and fills it with zeros.
pub fn reset(buffer: &mut Matrix, rows: usize, columns: usize) {
    reshape(buffer, rows, columns);
    buffer.values_mut().fill(0.0);
}

/// Sequences of any lengths, laid end to end without padding.
#[derive(Clone, Copy)]
pub struct Sequences<'a> {
    /// A row for each step.
    pub values: &'a Matrix,
    /// The rows of each sequence.
    pub rows: &'a [std::ops::Range<usize>],
}
