//! Estimates how the right answers have changed, and judges older examples by that.
//!
//! The later rows' residuals against the model are fitted by kernel ridge regression, with a kernel of two parts.
//! One is the model's own, for a change in some region of the inputs. The other is linear in the model's answer,
//! so that a few rows can say "what was billing is now returns" of a whole class. Where no later row reaches, the
//! estimate is no change, and nothing is contradicted.

use half::f16;
use hedgerow_core::neighbours::{Kernel, Neighbourhood, Points, Responses};
use hedgerow_core::predictor::Predictor;
use hedgerow_nn::Matrix;
use hedgerow_nn::product::product;
use hedgerow_nn::solve::inverse_cholesky;
use rayon::prelude::*;

use super::challengers::{LONGEST_LIFE, Win};
use super::mix::{Loss, Mix};

/// Large enough that one wrong label cannot contradict a class, while three rows that agree can.
const RIDGE: f32 = 3.0;
/// The weight of the kernel's linear part, where the other has 1.
const LINEAR_WEIGHT: f32 = 0.5;
/// By how much the change must move an example's loss: a sure answer must lose a third of its probability.
const MARGIN: f32 = 0.1;
/// An example agrees with an answer below this loss, which for a class is that of a probability of one half.
const AGREEING_LOSS: f32 = 0.25;
/// How many examples are judged at once, which bounds the memory.
const BAND: usize = 256;

/// What is to be added to the model's responses on the outputs that a challenger won.
pub(super) struct Change<'a> {
    win: &'a Win,
    later: LaterRows,
    /// A row for each later row, and a column for each output that was won.
    coefficients: Matrix,
    loss: Loss,
}

struct LaterRows {
    points: Points,
    /// Their old answers.
    responses: Matrix,
    kernel: Kernel,
}

impl<'a> Change<'a> {
    /// `None` if the rows since the winner's first cannot be fitted.
    pub fn fit(predictor: &Predictor, win: &'a Win) -> Option<Self> {
        let neighbourhood = &predictor.ensemble.neighbourhood;
        let mut points = Points::default();
        for part in neighbourhood.parts() {
            points.append(&part.select(&part.rows_where(|tag| tag.row >= win.first_row)));
        }
        let mut newest = Vec::from_iter(0..points.len());
        newest.sort_by_key(|&place| std::cmp::Reverse(points.tags[place].row));
        newest.truncate(LONGEST_LIFE);
        let points = points.select(&newest);
        let responses = old_answers(neighbourhood, neighbourhood.respond_left_out(&points), win.first_row);
        let later = LaterRows { points, responses, kernel: neighbourhood.kernel() };

        let mut residuals = Matrix::zeros(later.points.len(), win.outputs.len());
        for (row, residuals) in residuals.iter_rows_mut().enumerate() {
            for (residual, &output) in residuals.iter_mut().zip(&win.outputs) {
                let difference =
                    later.points.targets.row(row)[output].to_f32() - later.responses.row(row)[output];
                *residual = if difference.is_nan() { 0.0 } else { difference };
            }
        }
        let mut gram = later.likeness(&later.points, &later.responses, &Vec::from_iter(0..newest.len()));
        gram.iter_rows_mut().enumerate().for_each(|(row, values)| values[row] += RIDGE);
        let half = inverse_cholesky(gram.view())?;
        let coefficients = product(half.view().transpose(), product(half.view(), residuals.view()).view());
        Some(Self { win, later, coefficients, loss: Loss::new(predictor) })
    }

    /// The places of the stored `examples` that the change contradicts.
    pub fn contradicted(&self, examples: &Points, neighbourhood: &Neighbourhood) -> Vec<usize> {
        if examples.len() == 0 {
            return Vec::new();
        }
        // An example's old answer is what the others say of it, and also its own target. The first shows a boundary
        // that has moved past it. The second shows a change to its whole class, even if it is an odd one of that class.
        let by_others =
            old_answers(neighbourhood, neighbourhood.respond_left_out(examples), self.win.first_row);
        let mut own = examples.targets.map(f16::to_f32);
        let gaps = own.values_mut().iter_mut().zip(by_others.values()).filter(|(own, _)| own.is_nan());
        gaps.for_each(|(own, response)| *own = *response);
        let answers = [by_others, own].map(|old| (self.apply(examples, &old), old));
        let is_contradicted = |&row: &usize| {
            answers.iter().any(|(new, old)| {
                self.win.outputs.iter().any(|&output| {
                    let target = examples.targets.row(row)[output];
                    let loss = |answers: &Matrix| self.loss.of(output, answers.row(row)[output], target);
                    loss(new) - loss(old) > MARGIN
                })
            })
        };
        (0..examples.len()).filter(is_contradicted).collect()
    }

    /// The places of the `examples`, which are not stored, that agree with the changed answers on every output.
    pub fn supported(&self, examples: &Points, neighbourhood: &Neighbourhood) -> Vec<usize> {
        if examples.len() == 0 {
            return Vec::new();
        }
        let old = old_answers(neighbourhood, neighbourhood.respond(examples), self.win.first_row);
        let new = self.apply(examples, &old);
        let agrees = |&row: &usize| {
            let mut pairs = new.row(row).iter().zip(examples.targets.row(row)).enumerate();
            pairs.all(|(output, (&answer, &target))| self.loss.of(output, answer, target) < AGREEING_LOSS)
        };
        (0..examples.len()).filter(agrees).collect()
    }

    /// What the `old` answers for `points` have become.
    fn apply(&self, points: &Points, old: &Matrix) -> Matrix {
        let (mut new, width) = (old.clone(), old.columns());
        new.values_mut().par_chunks_mut(BAND * width).enumerate().for_each(|(band, answers)| {
            let rows = Vec::from_iter((band * BAND..).take(answers.len() / width));
            let changes = product(self.later.likeness(points, old, &rows).view(), self.coefficients.view());
            for (answers, changes) in answers.chunks_mut(width).zip(changes.iter_rows()) {
                self.win.outputs.iter().zip(changes).for_each(|(&output, change)| answers[output] += change);
            }
        });
        new
    }
}

/// What the answers were before `first_row`. The readout alone has begun to learn the change, and swings widely where
/// old and new targets conflict, so it is averaged with the targets of the nearest older examples.
fn old_answers(neighbourhood: &Neighbourhood, responses: Responses, first_row: u64) -> Matrix {
    let mut answers = responses.kernel;
    for (answers, nearest) in answers.iter_rows_mut().zip(&responses.nearest) {
        let found = nearest.iter().map(|found| neighbourhood.look_up(found));
        let older = Mix::of(found.filter(|(tag, _)| tag.row < first_row).map(|(_, target)| (1.0, target)));
        for (output, answer) in answers.iter_mut().enumerate().filter(|(output, _)| older.has(*output)) {
            *answer = answer.midpoint(older.mean(output));
        }
    }
    answers
}

impl LaterRows {
    /// The kernel between `rows` of `points`, which have these `responses`, and each later row.
    fn likeness(&self, points: &Points, responses: &Matrix, rows: &[usize]) -> Matrix {
        let mut likeness =
            points.query_block(rows.iter().copied()).distances(&self.points, 0..self.points.len());
        let linear = product(responses.select(rows).view(), self.responses.view().transpose());
        for (value, linear) in likeness.values_mut().iter_mut().zip(linear.values()) {
            *value = self.kernel.at(*value) + LINEAR_WEIGHT * linear;
        }
        likeness
    }
}
