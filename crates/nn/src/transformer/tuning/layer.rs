//! Both passes through one layer.

use super::adapter::{Adapted, Adapter, Buffers, Destination, Kept};
use super::attention::SelfAttention;
use super::norm::Normalised;
use crate::layers::reshape;
use crate::math::add_scaled;
use crate::packed::Output::{Add, Replace};
use crate::transformer::gelu::gelu_and_slope;
use crate::transformer::{Affine, Layer, Norm, Transformer, Weights};
use crate::{Matrix, vectorised};

/// The order of a layer's four linear maps.
const PROJECT: usize = 0;
const MERGE: usize = 1;
const EXPAND: usize = 2;
const CONTRACT: usize = 3;

/// A layer's four products. Queries, keys and values read one input, and so share the first.
pub(super) fn products(layer: &Layer) -> [Vec<&Affine>; 4] {
    let Layer { query, key, value, merge, expand, contract, .. } = layer;
    [vec![query, key, value], vec![merge], vec![expand], vec![contract]]
}

/// `layer` with the adapters of its [`products`] added in.
pub(super) fn merged(layer: &Layer, adapters: &[Adapter; 4], weights: &[f32]) -> Layer {
    let mut layer = layer.clone();
    let Layer { query, key, value, merge, expand, contract, .. } = &mut layer;
    let products = [vec![query, key, value], vec![merge], vec![expand], vec![contract]];
    adapters.iter().zip(products).for_each(|(adapter, parts)| adapter.merge(weights, parts));
    layer
}

pub(super) struct TunedLayer<'a> {
    network: &'a Weights,
    layer: &'a Layer,
    products: [Adapted; 4],
}

#[derive(Default)]
pub(super) struct LayerState {
    before_attention: Normalised,
    attention: SelfAttention,
    mixed: Matrix,
    before_feed: Normalised,
    hidden: Matrix,
    /// The slope of GELU at each hidden value.
    bends: Matrix,
    /// The middle of each product's adapter.
    narrow: [Matrix; 4],
}

/// The buffers that all layers share.
#[derive(Default)]
pub(super) struct Scratch {
    buffers: Buffers,
    d_wide: Matrix,
    d_plain: Matrix,
}

impl<'a> TunedLayer<'a> {
    pub fn new(network: &'a Transformer, layer: &'a Layer, adapters: &[Adapter; 4]) -> Self {
        let parts = products(layer);
        let products = std::array::from_fn(|at| Adapted::new(network.kernel, &parts[at], adapters[at]));
        Self { network: &network.weights, layer, products }
    }

    pub fn forward(
        &self,
        weights: &[f32],
        lengths: &[usize],
        stream: &mut Matrix,
        state: &mut LayerState,
        scratch: &mut Scratch,
    ) {
        let LayerState { before_attention, attention, mixed, before_feed, hidden, bends, narrow } = state;
        let mut product = |at: usize, input: &Matrix, out: &mut Matrix, output| {
            self.products[at].forward(
                weights,
                input,
                &mut narrow[at],
                &mut scratch.buffers,
                Destination { out, output },
            );
        };
        self.enter(&self.layer.attention_norm, stream, before_attention);
        product(PROJECT, &before_attention.values, &mut attention.projected, Replace);
        attention.forward(lengths, self.network.heads, mixed);
        product(MERGE, mixed, stream, Add);

        self.enter(&self.layer.feed_norm, stream, before_feed);
        product(EXPAND, &before_feed.values, hidden, Replace);
        reshape(bends, hidden.rows(), hidden.columns());
        vectorised!(for (value, bend) in hidden.values_mut().iter_mut().zip(bends.values_mut()) {
            (*value, *bend) = gelu_and_slope(*value);
        });
        product(CONTRACT, hidden, stream, Add);
    }

    /// Turns `slopes` from the gradient of the stream after this layer into that of the stream before it.
    pub fn backward(
        &self,
        weights: &[f32],
        lengths: &[usize],
        slopes: &mut Matrix,
        state: &mut LayerState,
        Scratch { buffers, d_wide, d_plain }: &mut Scratch,
        gradient: &mut [f32],
    ) {
        let LayerState { before_attention, attention, mixed, before_feed, hidden, bends, narrow } = state;
        let mut product = |at: usize, input: &Matrix, d_output: &Matrix, d_input: &mut Matrix| {
            self.products[at].backward(
                weights,
                Kept { input, narrow: &narrow[at] },
                d_output,
                buffers,
                gradient,
                Destination { out: d_input, output: Replace },
            );
        };
        product(CONTRACT, hidden, slopes, d_wide);
        vectorised!(for (slope, bend) in d_wide.values_mut().iter_mut().zip(bends.values()) {
            *slope *= bend;
        });
        product(EXPAND, &before_feed.values, d_wide, d_plain);
        self.leave(&self.layer.feed_norm, before_feed, d_plain, slopes);

        product(MERGE, mixed, slopes, d_plain);
        attention.backward(lengths, self.network.heads, d_plain, d_wide);
        product(PROJECT, &before_attention.values, d_wide, d_plain);
        self.leave(&self.layer.attention_norm, before_attention, d_plain, slopes);
    }

    /// Normalises the stream for a branch.
    fn enter(&self, norm: &Norm, stream: &mut Matrix, normalised: &mut Normalised) {
        normalised.forward(norm, self.network.epsilon, stream);
        if self.network.normalise_stream {
            stream.values_mut().copy_from_slice(normalised.values.values());
        }
    }

    /// Undoes [`Self::enter`], given the gradient of what the branch read.
    fn leave(&self, norm: &Norm, normalised: &Normalised, d_branch: &mut Matrix, d_stream: &mut Matrix) {
        let is_in_stream = self.network.normalise_stream;
        if !is_in_stream {
            normalised.backward(norm, d_branch);
        }
        vectorised!(add_scaled(d_stream.values_mut(), d_branch.values(), 1.0));
        if is_in_stream {
            normalised.backward(norm, d_stream);
        }
    }
}
