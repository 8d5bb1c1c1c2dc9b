//! The second stage: a small dense network that classifies one pixel from its features.

use hedgerow_nn::layers::{Dense, Initialiser};
use hedgerow_nn::{Matrix, vectorised};

#[derive(Clone, Debug)]
pub struct PixelNetwork {
    /// Two rows: each feature's mean, and the inverse of its deviation.
    pub scaling: Matrix,
    pub layers: [Dense; 3],
    pub weights: Matrix,
}

/// The input of each layer, and then the logits.
pub type Activations = [Matrix; 4];

impl PixelNetwork {
    /// The layers from a pixel's `features` to the logits of its `classes`.
    pub fn layers(
        initialiser: &mut Initialiser,
        features: usize,
        hidden: usize,
        classes: usize,
    ) -> [Dense; 3] {
        [(features, hidden), (hidden, hidden), (hidden, classes)]
            .map(|(inputs, outputs)| Dense::new(initialiser, inputs, outputs, 1.0))
    }

    /// Turns the features in the first of `activations` into logits in the last.
    pub fn forward(&self, activations: &mut Activations) {
        let (means, inverses) = (self.scaling.row(0), self.scaling.row(1));
        vectorised!(for row in activations[0].iter_rows_mut() {
            for ((value, mean), inverse) in row.iter_mut().zip(means).zip(inverses) {
                *value = (*value - mean) * inverse;
            }
        });
        for (index, layer) in self.layers.iter().enumerate() {
            let (inputs, outputs) = activations.split_at_mut(index + 1);
            if index > 0 {
                vectorised!(for value in inputs[index].values_mut() {
                    *value = value.max(0.0);
                });
            }
            layer.forward(self.weights.values(), &inputs[index], &mut outputs[0]);
        }
    }
}
