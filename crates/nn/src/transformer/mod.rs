//! A transformer encoder: the layers that BERT, RoBERTa, XLM-R, ViT and DINOv2 share.
//!
//! The caller embeds its inputs. [`Transformer::run`] lays them end to end, with no padding, in groups that
//! fit the cache, and takes each group through the whole network on one thread. A [`Tuner`] trains
//! [`Adapters`] for its upper layers.

mod attention;
mod forward;
mod gelu;
#[cfg(test)]
mod tests;
mod tuning;
mod weights;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use half::bf16;
use rayon::prelude::*;

use self::forward::{PackedLayer, PackedNorm, Workspace};
pub use self::tuning::{Adapters, Merged, Tuner, TunerState};
pub use self::weights::{Affine, Layer, Norm, Weights};
use crate::Matrix;
use crate::packed::Kernel;

/// The tokens in a group: enough to repay fetching the weights, few enough for the second-level cache.
const GROUP_TOKENS: usize = 264;

/// [`Weights`], packed for this CPU.
pub struct Transformer {
    weights: Arc<Weights>,
    kernel: Kernel,
    layers: Vec<Arc<PackedLayer>>,
    last_norm: PackedNorm,
}

/// What [`Transformer::run`] should report.
///
/// A network of `n` layers has `n + 1` states: the normalised input of each layer, then the output.
#[derive(Clone, Copy, Debug)]
pub struct OutputRequest {
    /// How many of the last states to summarise.
    pub states: usize,
    /// Whether to keep every token of the output.
    pub tokens: bool,
}

/// What the network made of one sequence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Encoded {
    /// The first token, with a row for each wanted state.
    pub firsts: Matrix,
    /// The mean of all tokens, with a row for each wanted state.
    pub means: Matrix,
    /// The output, with a row for each token if they were wanted.
    pub tokens: Matrix<bf16>,
}

impl TryFrom<Weights> for Transformer {
    type Error = String;

    /// Packs the weights, or says why they do not make a network.
    fn try_from(weights: Weights) -> Result<Self, String> {
        weights.check()?;
        Ok(Self::pack(weights, Kernel::choose()))
    }
}

impl Transformer {
    fn pack(weights: Weights, kernel: Kernel) -> Self {
        let layers =
            weights.layers.par_iter().map(|layer| Arc::new(PackedLayer::new(layer, kernel))).collect();
        Self::assemble(weights.into(), kernel, layers)
    }

    fn assemble(weights: Arc<Weights>, kernel: Kernel, layers: Vec<Arc<PackedLayer>>) -> Self {
        Self { last_norm: PackedNorm::new(&weights.last_norm), weights, kernel, layers }
    }

    /// The weights that it was packed from.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The length of a token's vector.
    pub fn width(&self) -> usize {
        self.weights.width()
    }

    /// The number of layers.
    pub fn layers(&self) -> usize {
        self.layers.len()
    }

    /// About how many multiplications one layer spends on a token.
    pub fn token_cost(&self) -> usize {
        self.width() * (4 * self.width() + 2 * self.weights.layers[0].expand.weights.rows())
    }

    /// Encodes sequences of the given lengths, none of them zero, on all threads.
    ///
    /// `embed(index, out)` fills `out` with that sequence's token vectors, row after row. A sequence's result
    /// depends neither on the others nor on the number of threads.
    pub fn run(
        &self,
        lengths: &[usize],
        wanted: OutputRequest,
        embed: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Vec<Encoded> {
        let Ok(encoded) = self.try_run(lengths, wanted, embed, || Ok::<_, std::convert::Infallible>(()));
        encoded
    }

    /// Like [`Self::run`], but calls `proceed` before each group of sequences, and ends with its first error.
    pub fn try_run<E: Send>(
        &self,
        lengths: &[usize],
        wanted: OutputRequest,
        embed: impl Fn(usize, &mut [f32]) + Sync,
        proceed: impl Fn() -> Result<(), E> + Sync,
    ) -> Result<Vec<Encoded>, E> {
        assert!(wanted.states <= self.layers() + 1 && !lengths.contains(&0));
        let threads = rayon::current_num_threads();
        let groups = group(lengths, threads);
        let spread = groups.len() < threads;
        let idle = Mutex::new(Vec::<Workspace>::new());
        let encode = |group: Range<usize>| {
            let mut workspace = idle.lock().expect("no panic while locked").pop().unwrap_or_default();
            let embed = |index, out: &mut [f32]| embed(group.start + index, out);
            let encoded = workspace.encode(self, &lengths[group.clone()], wanted, spread, &embed);
            idle.lock().expect("no panic while locked").push(workspace);
            encoded
        };
        let groups = groups.into_par_iter().with_max_len(1).map(|group| proceed().map(|()| encode(group)));
        Ok(groups.collect::<Result<Vec<_>, E>>()?.into_iter().flatten().collect())
    }
}

/// Cuts the sequences into runs of about [`GROUP_TOKENS`], or smaller ones where that gives each thread one.
fn group(lengths: &[usize], threads: usize) -> Vec<Range<usize>> {
    let target = lengths.iter().sum::<usize>().div_ceil(threads).min(GROUP_TOKENS);
    let mut groups = Vec::new();
    let (mut start, mut tokens) = (0, 0);
    for (index, length) in lengths.iter().enumerate() {
        tokens += length;
        if lengths.get(index + 1).is_none_or(|next| tokens + next / 2 >= target) {
            groups.push(start..index + 1);
            (start, tokens) = (index + 1, 0);
        }
    }
    groups
}
