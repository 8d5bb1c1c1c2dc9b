//! Attention over the steps of a sequence, and a gate over the dimensions of the result.

use super::{Block, Dense, Initialiser, Sequences, reset, reshape};
use crate::math::{add_scaled, dot, sigmoid, softmax, tanh};
use crate::{Matrix, vectorised};

/// `a = softmax(u · tanh(W h + b))`, `s = Σ a h`, `output = s * 2 sigmoid(G s + c)`.
///
/// The factor 2 makes an untrained gate pass `s` on at its own scale.
#[derive(Clone, Debug)]
pub struct Attention {
    key: Dense,
    query: Block,
    gate: Dense,
}

/// What [`Attention`] keeps between its passes.
#[derive(Default)]
pub struct AttentionState {
    keys: Matrix,
    shares: Vec<f32>,
    summaries: Matrix,
    gates: Matrix,
    d_gates: Matrix,
    d_summaries: Matrix,
}

impl Attention {
    /// A layer for rows of `width` values.
    pub fn new(initialiser: &mut Initialiser, width: usize) -> Self {
        Self {
            key: Dense::new(initialiser, width, width, 0.6),
            query: initialiser.random(1, width, 0.6 / (width as f32).sqrt()),
            gate: Dense::new(initialiser, width, width, 0.6),
        }
    }

    /// Computes a row of `output` for each sequence. The sequences must cover all rows of `input`.
    pub fn forward(
        &self,
        weights: &[f32],
        Sequences { values: input, rows: sequences }: Sequences,
        state: &mut AttentionState,
        output: &mut Matrix,
    ) {
        let AttentionState { keys, shares, summaries, gates, .. } = state;
        self.key.forward(weights, input, keys);
        shares.resize(input.rows(), 0.0);
        reset(summaries, sequences.len(), input.columns());
        vectorised!({
            for key in keys.values_mut() {
                *key = tanh(*key);
            }
            for (index, sequence) in sequences.iter().enumerate() {
                for row in sequence.clone() {
                    shares[row] = dot(keys.row(row), self.query.of(weights));
                }
                softmax(&mut shares[sequence.clone()]);
                for row in sequence.clone() {
                    add_scaled(summaries.row_mut(index), input.row(row), shares[row]);
                }
            }
        });
        self.gate.forward(weights, summaries, gates);
        reshape(output, sequences.len(), input.columns());
        let gated = output.values_mut().iter_mut().zip(gates.values_mut()).zip(summaries.values());
        vectorised!(for ((output, gate), summary) in gated {
            *gate = 2.0 * sigmoid(*gate);
            *output = *gate * summary;
        });
    }

    /// Writes the gradients of this layer's weights and of its input.
    pub fn backward(
        &self,
        weights: &[f32],
        Sequences { values: input, rows: sequences }: Sequences,
        state: &mut AttentionState,
        d_output: &Matrix,
        gradient: &mut [f32],
        d_input: &mut Matrix,
    ) {
        let AttentionState { keys, shares, summaries, gates, d_gates, d_summaries } = state;
        reshape(d_gates, gates.rows(), gates.columns());
        let factors = || d_output.values().iter().zip(gates.values());
        for ((d_gate, summary), (slope, gate)) in
            d_gates.values_mut().iter_mut().zip(summaries.values()).zip(factors())
        {
            *d_gate = slope * summary * gate * (1.0 - 0.5 * gate);
        }
        self.gate.backward(weights, summaries, d_gates, gradient, d_summaries);
        for (d_summary, (slope, gate)) in d_summaries.values_mut().iter_mut().zip(factors()) {
            *d_summary += slope * gate;
        }

        let (query, d_query) = (self.query.of(weights), self.query.of_mut(gradient));
        d_query.fill(0.0);
        vectorised!(for (index, sequence) in sequences.iter().enumerate() {
            let d_summary = d_summaries.row(index);
            let mean = dot(d_summary, summaries.row(index));
            for row in sequence.clone() {
                let d_score = shares[row] * (dot(d_summary, input.row(row)) - mean);
                add_scaled(d_query, keys.row(row), d_score);
                // Each key makes way for the gradient of its sum.
                for (key, query) in keys.row_mut(row).iter_mut().zip(query) {
                    *key = d_score * query * (1.0 - *key * *key);
                }
            }
        });
        self.key.backward(weights, input, keys, gradient, d_input);
        vectorised!(for (index, sequence) in sequences.iter().enumerate() {
            for row in sequence.clone() {
                add_scaled(d_input.row_mut(row), d_summaries.row(index), shares[row]);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::check::check_gradients;

    #[test]
    fn gradients_match_finite_differences() {
        let mut initialiser = Initialiser::new(1);
        let layer = Attention::new(&mut initialiser, 5);
        let sequences = [0..1, 1..5, 5..7];
        check_gradients(
            initialiser,
            (7, 5),
            |weights, input, state, output| {
                layer.forward(weights, Sequences { values: input, rows: &sequences }, state, output)
            },
            |weights, input, state, d_output, gradient, d_input| {
                layer.backward(
                    weights,
                    Sequences { values: input, rows: &sequences },
                    state,
                    d_output,
                    gradient,
                    d_input,
                );
            },
        );
    }
}
