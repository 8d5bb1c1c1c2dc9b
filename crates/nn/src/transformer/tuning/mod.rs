//! Fine-tuning of a transformer's upper layers by low-rank adapters (LoRA; Hu et al. 2021).
//!
//! The pretrained weights do not change, so they and their transposes are packed once, and both passes run
//! on the frozen network's integer kernels. Only the adapters have gradients.

mod adapter;
mod attention;
mod layer;
mod norm;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rayon::prelude::*;

use self::adapter::Adapter;
use self::layer::{LayerState, Scratch, TunedLayer};
use self::norm::Normalised;
use super::forward::{PackedLayer, Workspace};
use super::{Encoded, OutputRequest, Transformer};
use crate::Matrix;
use crate::layers::Initialiser;

/// Where the adapters of the upper layers lie among some weights.
#[derive(Clone, Debug)]
pub struct Adapters {
    /// For each layer, those of its [products](layer::products).
    layers: Vec<[Adapter; Self::PER_LAYER]>,
}

impl Adapters {
    /// The number of adapters in a tuned layer.
    pub const PER_LAYER: usize = 4;

    /// Adapters of the given rank for the last `layers` layers. At first they change nothing.
    pub fn new(initialiser: &mut Initialiser, network: &Transformer, layers: usize, rank: usize) -> Self {
        let upper = &network.weights.layers[network.layers() - layers..];
        let gains = |layer| layer::products(layer).map(|parts| Adapter::usual_gain(&parts));
        Self::with_gains(initialiser, network, &Vec::from_iter(upper.iter().map(gains)), rank)
    }

    /// The adapters that had these [`gains`](Self::gains) and this rank.
    pub fn with_gains(
        initialiser: &mut Initialiser,
        network: &Transformer,
        gains: &[[f32; Self::PER_LAYER]],
        rank: usize,
    ) -> Self {
        let upper = &network.weights.layers[network.layers() - gains.len()..];
        let adapt = |(layer, gains): (_, &[f32; Self::PER_LAYER])| {
            let products = layer::products(layer);
            std::array::from_fn(|at| Adapter::new(initialiser, &products[at], rank, gains[at]))
        };
        Self { layers: upper.iter().zip(gains).map(adapt).collect() }
    }

    /// For each tuned layer, the factor on the output of each of its adapters.
    pub fn gains(&self) -> Vec<[f32; Self::PER_LAYER]> {
        self.layers.iter().map(|adapters| adapters.map(|adapter| adapter.gain)).collect()
    }

    /// The width of the middle of each adapter.
    pub fn rank(&self) -> usize {
        self.layers.first().map_or(0, |adapters| adapters[0].rank())
    }

    /// The number of layers that are tuned.
    pub fn layers(&self) -> usize {
        self.layers.len()
    }

    /// `network` with the adapters added into its weights, where they cost nothing to run.
    pub fn merge(&self, network: &Transformer, weights: &[f32]) -> Merged {
        let frozen = network.layers() - self.layers();
        let upper = network.weights.layers[frozen..].par_iter().zip(&self.layers).map(|(layer, adapters)| {
            Arc::new(PackedLayer::new(&layer::merged(layer, adapters, weights), network.kernel))
        });
        let layers = network.layers[..frozen].par_iter().cloned().chain(upper).collect();
        Merged(Transformer::assemble(network.weights.clone(), network.kernel, layers))
    }
}

/// A transformer after tuning.
pub struct Merged(Transformer);

impl Merged {
    /// As [`Transformer::run`].
    pub fn run(
        &self,
        lengths: &[usize],
        wanted: OutputRequest,
        embed: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Vec<Encoded> {
        self.0.run(lengths, wanted, embed)
    }
}

/// A transformer that is packed for training its [`Adapters`]. Both passes run on the calling thread.
pub struct Tuner<'a> {
    network: &'a Transformer,
    layers: Vec<TunedLayer<'a>>,
}

/// What [`Tuner`] keeps between its passes.
#[derive(Default)]
pub struct TunerState {
    frozen: Workspace,
    lengths: Vec<usize>,
    stream: Matrix,
    layers: Vec<LayerState>,
    output: Normalised,
    scratch: Scratch,
}

impl<'a> Tuner<'a> {
    /// Packs the layers that `adapters` were made for.
    pub fn new(network: &'a Transformer, adapters: &Adapters) -> Self {
        let upper = &network.weights.layers[network.layers() - adapters.layers()..];
        let pack = |(layer, adapters)| TunedLayer::new(network, layer, adapters);
        Self { network, layers: upper.par_iter().zip(&adapters.layers).map(pack).collect() }
    }

    /// Takes embedded sequences, a row per token, through all layers. Gives their tokens end to end.
    pub fn forward<'s>(
        &self,
        weights: &[f32],
        sequences: &[&Matrix],
        state: &'s mut TunerState,
    ) -> &'s Matrix {
        let TunerState { frozen, lengths, stream, layers, output, scratch } = state;
        *lengths = sequences.iter().map(|sequence| sequence.rows()).collect();
        let embed = |index: usize, out: &mut [f32]| out.copy_from_slice(sequences[index].values());
        frozen.first_layers(self.network, self.network.layers() - self.layers.len(), lengths, &embed, stream);
        layers.resize_with(self.layers.len(), LayerState::default);
        for (layer, state) in self.layers.iter().zip(layers) {
            layer.forward(weights, lengths, stream, state, scratch);
        }
        output.forward(&self.network.weights.last_norm, self.network.weights.epsilon, stream);
        &output.values
    }

    /// Writes the adapters' gradient. `slopes` comes in as the gradient of the output, and leaves as that of
    /// the lowest tuned layer's input.
    pub fn backward(
        &self,
        weights: &[f32],
        state: &mut TunerState,
        slopes: &mut Matrix,
        gradient: &mut [f32],
    ) {
        state.output.backward(&self.network.weights.last_norm, slopes);
        for (layer, kept) in self.layers.iter().zip(&mut state.layers).rev() {
            layer.backward(weights, &state.lengths, slopes, kept, &mut state.scratch, gradient);
        }
    }
}
