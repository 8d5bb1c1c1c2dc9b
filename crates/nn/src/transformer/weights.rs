//! A transformer's parameters, before they are packed for a CPU.

use half::f16;

use crate::Matrix;

/// `x ↦ weights · x + bias`.
#[derive(Clone)]
pub struct Affine {
    /// A row per output.
    pub weights: Matrix<f16>,
    /// One row, with a value per output.
    pub bias: Matrix,
}

/// Layer normalisation.
#[derive(Clone)]
pub struct Norm {
    /// One row of factors.
    pub scale: Matrix,
    /// One row of offsets.
    pub shift: Matrix,
}

/// Self-attention, then a feed-forward network with GELU, each added to the residual stream.
#[derive(Clone)]
pub struct Layer {
    /// What comes before attention. In BERT's terms it ends the embeddings or the previous layer.
    pub attention_norm: Norm,
    /// Makes the queries of all heads.
    pub query: Affine,
    /// Makes the keys of all heads.
    pub key: Affine,
    /// Makes the values of all heads.
    pub value: Affine,
    /// Joins the results of all heads.
    pub merge: Affine,
    /// What comes before the feed-forward network.
    pub feed_norm: Norm,
    /// The first half of the feed-forward network.
    pub expand: Affine,
    /// The second half of the feed-forward network.
    pub contract: Affine,
}

/// All that defines a [`Transformer`](super::Transformer).
#[derive(Clone)]
pub struct Weights {
    /// Attention heads in each layer.
    pub heads: usize,
    /// What normalisation adds to the variance.
    pub epsilon: f32,
    /// Whether normalised values replace the residual stream, as in BERT, or only feed a branch, as in ViT.
    pub normalise_stream: bool,
    /// The layers, from input to output.
    pub layers: Vec<Layer>,
    /// What comes after the last layer.
    pub last_norm: Norm,
}

impl Affine {
    /// Whether this maps `inputs` values to `outputs` values.
    pub fn has_shape(&self, inputs: usize, outputs: usize) -> bool {
        (self.weights.rows(), self.weights.columns(), self.bias.values().len()) == (outputs, inputs, outputs)
    }
}

impl Weights {
    pub(super) fn width(&self) -> usize {
        self.last_norm.scale.values().len()
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let (width, heads) = (self.width(), self.heads);
        if !width.is_multiple_of(heads) || ![32, 64, 128].contains(&(width / heads.max(1))) {
            return Err(format!("{heads} heads share a width of {width}, but each needs 32, 64 or 128"));
        }
        let fits = |norm: &Norm| norm.scale.values().len() == width && norm.shift.values().len() == width;
        let layer_fits = |layer: &Layer| {
            let hidden = layer.expand.weights.rows();
            [&layer.query, &layer.key, &layer.value, &layer.merge].iter().all(|a| a.has_shape(width, width))
                && hidden > 0
                && layer.expand.has_shape(width, hidden)
                && layer.contract.has_shape(hidden, width)
                && fits(&layer.attention_norm)
                && fits(&layer.feed_norm)
        };
        if self.layers.is_empty() || !fits(&self.last_norm) || !self.layers.iter().all(layer_fits) {
            return Err(format!("the layers do not all have a width of {width}"));
        }
        Ok(())
    }
}
