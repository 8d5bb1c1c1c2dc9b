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
use serde::{Deserialize, Serialize};

use self::adapter::Adapter;
use self::layer::{LayerState, Scratch, TunedLayer};
use self::norm::Normalised;
use super::forward::{PackedLayer, Workspace};
use super::{Encoded, Transformer, Wanted};
use crate::Matrix;
use crate::layers::Initialiser;

/// Where the adapters of the upper layers lie among some weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adapters {
    /// For each layer, those of its [products](layer::products).
    layers: Vec<[Adapter; 4]>,
}

impl Adapters {
    /// Adapters of the given rank for the last `layers` layers. At first they change nothing.
    pub fn new(initialiser: &mut Initialiser, network: &Transformer, layers: usize, rank: usize) -> Self {
        let upper = &network.weights.layers[network.layers() - layers..];
        let adapt = |layer| layer::products(layer).map(|parts| Adapter::new(initialiser, &parts, rank));
        Self { layers: upper.iter().map(adapt).collect() }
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
        wanted: Wanted,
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
