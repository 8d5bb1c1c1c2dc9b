//! A backbone with its upper layers fine-tuned by low-rank adapters (LoRA), and an output layer.
//!
//! The neighbourhood never reads the tuned layers. They have seen the labels, so its leave-out responses
//! would no longer be free of leaks, and it would be worse at classes that come later.

use std::sync::{Arc, OnceLock};

use hedgerow_nn::Matrix;
use hedgerow_nn::layers::Dense;
use hedgerow_nn::math::add_scaled;
use hedgerow_nn::transformer::{Adapters, Merged, OutputRequest};
use rayon::prelude::*;

use crate::Input;
use crate::encode::{Encoder, Pretrained};

/// A long text is read in this many windows, evenly spread, which bounds the memory of a training step.
pub const MOST_WINDOWS: usize = 4;

/// A fine-tuned backbone.
#[derive(Clone)]
pub struct Lora {
    pub backbone: Arc<Encoder>,
    pub adapters: Adapters,
    /// What is subtracted from the [`Summary`] of an input, and then the factor on it.
    pub centre: Matrix,
    pub scale: f32,
    pub head: Dense,
    pub weights: Matrix,
    pub merged: Arc<OnceLock<Merged>>,
}

/// What the output layer reads of one input: the mean of all its tokens, then the first token of each of its
/// sequences, averaged by their lengths.
pub struct Summary<'a> {
    pub means: &'a mut [f32],
    pub firsts: &'a mut [f32],
    pub tokens: usize,
}

impl<'a> Summary<'a> {
    pub fn new(row: &'a mut [f32], sequences: &[Matrix]) -> Self {
        let (means, firsts) = row.split_at_mut(row.len() / 2);
        Self { means, firsts, tokens: sequences.iter().map(Matrix::rows).sum() }
    }

    /// How much a sequence counts.
    pub fn share(&self, sequence: &Matrix) -> f32 {
        sequence.rows() as f32 / self.tokens as f32
    }
}

impl Lora {
    pub fn name(&self) -> String {
        format!("{}, its last {} layers fine-tuned", self.backbone.name(), self.adapters.layers())
    }

    pub fn pretrained(&self) -> Pretrained<'_> {
        self.backbone.pretrained().expect("only a transformer is tuned")
    }

    /// Logits, or standardised ratings, on all threads.
    pub fn run(&self, inputs: &[&Input]) -> Matrix {
        let mut logits = Matrix::default();
        self.head.forward(self.weights.values(), &self.standardised(self.summaries(inputs)), &mut logits);
        logits
    }

    pub fn summaries(&self, inputs: &[&Input]) -> Matrix {
        let (backbone, network) = (self.pretrained(), self.pretrained().transformer());
        // Not `get_or_init`: while merging waits for its parallel parts, this thread may be given a job that
        // asks for the result.
        if self.merged.get().is_none() {
            _ = self.merged.set(self.adapters.merge(network, self.weights.values()));
        }
        let mut summaries = Matrix::zeros(inputs.len(), 2 * network.width());
        let mut rows = summaries.iter_rows_mut();
        for batch in self.backbone.batches(inputs) {
            let embedded: Vec<_> =
                inputs[batch].par_iter().map(|input| backbone.embed(input, MOST_WINDOWS)).collect();
            let sequences: Vec<&Matrix> = embedded.iter().flatten().collect();
            let lengths: Vec<usize> = sequences.iter().map(|sequence| sequence.rows()).collect();
            let embed = |index: usize, out: &mut [f32]| out.copy_from_slice(sequences[index].values());
            let mut encoded = self
                .merged
                .wait()
                .run(&lengths, OutputRequest { states: 1, tokens: false }, embed)
                .into_iter();
            for (sequences, row) in embedded.iter().zip(rows.by_ref()) {
                let summary = Summary::new(row, sequences);
                for (sequence, encoded) in sequences.iter().zip(encoded.by_ref()) {
                    let share = summary.share(sequence);
                    add_scaled(summary.means, encoded.means.values(), share);
                    add_scaled(summary.firsts, encoded.firsts.values(), share);
                }
            }
        }
        drop(rows);
        summaries
    }

    pub fn standardised(&self, mut summaries: Matrix) -> Matrix {
        for row in summaries.iter_rows_mut() {
            row.iter_mut()
                .zip(self.centre.values())
                .for_each(|(value, centre)| *value = (*value - centre) * self.scale);
        }
        summaries
    }
}
