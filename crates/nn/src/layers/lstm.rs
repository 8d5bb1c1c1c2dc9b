//! The long short-term memory layer.

use std::ops::Range;

use super::{Block, Dense, Initialiser, Sequences, reset, reshape};
use crate::math::{sigmoid, tanh};
use crate::product::multiply;
use crate::{Matrix, vectorised};

/// An LSTM over sequences that lie end to end. Its gates are in the order input, forget, candidate, output.
#[derive(Clone, Debug)]
pub struct Lstm {
    input: Dense,
    recurrent: Block,
}

/// What [`Lstm`] keeps between its passes.
#[derive(Default)]
pub struct LstmState {
    /// The activated gates of each row. The backward pass replaces them with their sums' gradients.
    gates: Matrix,
    cells: Matrix,
    /// The output of the row before, or zeros at the start of a sequence.
    previous: Matrix,
    /// The sequences, longest first, so that those still running at any step are a prefix.
    by_length: Vec<Range<usize>>,
    /// These three have a row per running sequence.
    step_hidden: Matrix,
    step_gates: Matrix,
    step_cells: Matrix,
}

impl Lstm {
    /// A layer of `units` units that starts out inclined to remember.
    pub fn new(initialiser: &mut Initialiser, inputs: usize, units: usize) -> Self {
        let input = Dense::new(initialiser, inputs, 4 * units, 0.6);
        initialiser.fill(input.bias, units..2 * units, 1.0);
        Self { input, recurrent: initialiser.random(units, 4 * units, 0.6 / (units as f32).sqrt()) }
    }

    /// The width of the output.
    pub fn units(&self) -> usize {
        self.recurrent.rows
    }

    /// Computes a row of `output` for each row of `input`. The sequences must cover all rows.
    pub fn forward(
        &self,
        weights: &[f32],
        Sequences { values: input, rows: sequences }: Sequences,
        state: &mut LstmState,
        output: &mut Matrix,
    ) {
        let LstmState { gates, cells, previous, by_length, step_hidden, step_gates, step_cells } = state;
        let units = self.units();
        self.input.forward(weights, input, gates);
        for buffer in [&mut *cells, previous, output] {
            reshape(buffer, input.rows(), units);
        }
        sequences.clone_into(by_length);
        by_length.sort_by_key(|sequence| std::cmp::Reverse(sequence.len()));
        reset(step_hidden, sequences.len(), units);
        reset(step_cells, sequences.len(), units);
        reset(step_gates, sequences.len(), 4 * units);
        for (step, running) in steps(by_length) {
            if step > 0 {
                let (sums, hidden) = (step_gates.view_mut(), step_hidden.view());
                let count = running.len();
                multiply(sums.subrows_mut(0, count), hidden.subrows(0, count), self.recurrent.view(weights));
            }
            vectorised!(for (slot, sequence) in running.iter().enumerate() {
                let row = sequence.start + step;
                let (hidden, cell) = (step_hidden.row_mut(slot), step_cells.row_mut(slot));
                previous.row_mut(row).copy_from_slice(hidden);
                advance(gates.row_mut(row), step_gates.row(slot), cell, hidden);
                cells.row_mut(row).copy_from_slice(cell);
                output.row_mut(row).copy_from_slice(hidden);
            });
        }
    }

    /// Writes the gradients of this layer's weights and of its input.
    pub fn backward(
        &self,
        weights: &[f32],
        input: &Matrix,
        state: &mut LstmState,
        d_output: &Matrix,
        gradient: &mut [f32],
        d_input: &mut Matrix,
    ) {
        let LstmState { gates, cells, previous, by_length, step_hidden, step_gates, step_cells } = state;
        step_hidden.values_mut().fill(0.0);
        step_cells.values_mut().fill(0.0);
        let empty_cell = vec![0.0; self.units()];
        for (step, running) in steps(by_length).rev() {
            vectorised!(for (slot, sequence) in running.iter().enumerate() {
                let row = sequence.start + step;
                let cell_before = if step == 0 { &empty_cell } else { cells.row(row - 1) };
                crate::math::add_scaled(step_hidden.row_mut(slot), d_output.row(row), 1.0);
                let (d_hidden, d_cell) = (step_hidden.row(slot), step_cells.row_mut(slot));
                retreat(gates.row_mut(row), cell_before, cells.row(row), d_hidden, d_cell);
                step_gates.row_mut(slot).copy_from_slice(gates.row(row));
            });
            if step > 0 {
                let d_hidden = step_hidden.view_mut().subrows_mut(0, running.len());
                let d_sums = step_gates.view().subrows(0, running.len());
                multiply(d_hidden, d_sums, self.recurrent.view(weights).transpose());
            }
        }
        multiply(self.recurrent.view_mut(gradient), previous.view().transpose(), gates.view());
        self.input.backward(weights, input, gates, gradient, d_input);
    }
}

/// Each step, with the sequences that reach it.
fn steps(by_length: &[Range<usize>]) -> impl DoubleEndedIterator<Item = (usize, &[Range<usize>])> {
    (0..by_length.first().map_or(0, Range::len))
        .map(|step| (step, &by_length[..by_length.partition_point(|sequence| sequence.len() > step)]))
}

#[inline(always)]
fn split_gates(gates: &mut [f32], units: usize) -> [&mut [f32]; 4] {
    let (input, rest) = gates.split_at_mut(units);
    let (forget, rest) = rest.split_at_mut(units);
    let (candidate, rest) = rest.split_at_mut(units);
    [input, forget, candidate, &mut rest[..units]]
}

/// One step of one sequence. `gates` comes in as the input's share of the sums, and leaves activated.
#[inline(always)]
fn advance(gates: &mut [f32], recurrent: &[f32], cell: &mut [f32], hidden: &mut [f32]) {
    crate::math::add_scaled(gates, recurrent, 1.0);
    let units = cell.len();
    let ([input, forget, candidate, output], hidden) = (split_gates(gates, units), &mut hidden[..units]);
    for gate in [&mut *input, forget, output] {
        for sum in gate {
            *sum = sigmoid(*sum);
        }
    }
    for unit in 0..units {
        candidate[unit] = tanh(candidate[unit]);
        cell[unit] = cell[unit] * forget[unit] + input[unit] * candidate[unit];
    }
    for unit in 0..units {
        hidden[unit] = tanh(cell[unit]) * output[unit];
    }
}

/// Undoes [`advance`]: `gates` leaves as the gradient of the sums, and `d_cell` as that of the cell before.
#[inline(always)]
fn retreat(gates: &mut [f32], cell_before: &[f32], cell: &[f32], d_hidden: &[f32], d_cell: &mut [f32]) {
    let units = cell.len();
    let [input, forget, candidate, output] = split_gates(gates, units);
    let (cell_before, d_hidden, d_cell) = (&cell_before[..units], &d_hidden[..units], &mut d_cell[..units]);
    for unit in 0..units {
        let (squashed, open) = (tanh(cell[unit]), output[unit]);
        d_cell[unit] += d_hidden[unit] * open * (1.0 - squashed * squashed);
        output[unit] = d_hidden[unit] * squashed * open * (1.0 - open);
    }
    for unit in 0..units {
        let (admitted, kept, new, slope) = (input[unit], forget[unit], candidate[unit], d_cell[unit]);
        input[unit] = slope * new * admitted * (1.0 - admitted);
        forget[unit] = slope * cell_before[unit] * kept * (1.0 - kept);
        candidate[unit] = slope * admitted * (1.0 - new * new);
        d_cell[unit] = slope * kept;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::check::check_gradients;

    #[test]
    fn gradients_match_finite_differences() {
        let mut initialiser = Initialiser::new(1);
        let layer = Lstm::new(&mut initialiser, 3, 5);
        let sequences = [0..1, 1..5, 5..7];
        check_gradients(
            initialiser,
            (7, 3),
            |weights, input, state, output| {
                layer.forward(weights, Sequences { values: input, rows: &sequences }, state, output)
            },
            |weights, input, state, d_output, gradient, d_input| {
                layer.backward(weights, input, state, d_output, gradient, d_input);
            },
        );
    }
}
