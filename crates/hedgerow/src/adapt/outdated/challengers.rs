//! Models without the older examples, and the evidence that they do better than the model with them.
//!
//! A challenger starts at each step of the stream and learns all rows from then on. Every second one lives twice as
//! long, every fourth four times, and so on (Hazan and Seshadhri 2009). So a few of them cover every age, and
//! whenever a change comes, one starts soon after.

use hedgerow_core::neighbours::{Kernel, Neighbourhood, Points};
use hedgerow_core::predictor::Predictor;
use hedgerow_core::progress::Unwatched;
use hedgerow_nn::Matrix;

use super::mix::{Loss, Mix};
use crate::{Result, Task};

/// Rows are scored in blocks of at least this many, each with its own mix of targets.
const BLOCK_ROWS: usize = 16;
/// The most that those rows count for or against a challenger: half a confident mistake.
const MOST_PER_BLOCK: f32 = 0.5;
/// The evidence that wins. It takes four blocks after those that were learned, which outlasts a short burst.
const WINNING: f32 = 4.0 * MOST_PER_BLOCK;
/// The shortest life of a challenger in rows, which leaves it time to learn and then to win.
const SHORTEST_LIFE: usize = 128;
/// The longest, which keeps all challengers together cheaper than a model of a few thousand examples.
pub(super) const LONGEST_LIFE: usize = 1024;

/// A challenger has done better than the model.
pub(super) struct Win {
    /// The model's number for the first row that the challenger learned.
    pub first_row: u64,
    /// The outputs on which it did better.
    pub outputs: Vec<usize>,
}

/// The challengers that are alive, and the rows that wait to fill a block.
#[derive(Default)]
pub(super) struct Challengers {
    alive: Vec<Challenger>,
    started: usize,
    waiting: Points,
    /// What the model said about those rows before it learned them.
    waiting_scores: Matrix,
}

impl Challengers {
    /// Scores the challengers on `rows`, against the model's `scores`, and then teaches them these rows.
    pub fn compete(&mut self, model: &Predictor, rows: &Points, scores: &Matrix) -> Result<Option<Win>> {
        self.waiting.widen(rows.outputs());
        self.waiting.append(rows);
        self.waiting_scores = self.waiting_scores.resized(self.waiting_scores.rows(), rows.outputs());
        self.waiting_scores.append(scores);
        if self.waiting.len() < BLOCK_ROWS {
            return Ok(None);
        }
        let (rows, scores) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.waiting_scores));
        self.score(model, &rows, &scores);
        let win = self.take_win();
        self.teach(rows, model.ensemble.neighbourhood.kernel())?;
        Ok(win)
    }

    fn score(&mut self, model: &Predictor, rows: &Points, scores: &Matrix) {
        let (loss, count) = (Loss::new(model), rows.len() / BLOCK_ROWS);
        let block =
            |block: usize| Vec::from_iter(block * rows.len() / count..(block + 1) * rows.len() / count);
        let blocks = Vec::from_iter((0..count).map(block));
        let most = MOST_PER_BLOCK * rows.len() as f32 / (count * BLOCK_ROWS) as f32;
        let known = mix_of(&model.ensemble.neighbourhood);
        let to_beat =
            |block: &Vec<usize>| loss.to_beat(scores.select(block), &known, &rows.targets.select(block));
        let to_beat = Vec::from_iter(blocks.iter().map(to_beat));
        for challenger in &mut self.alive {
            let known = mix_of(&challenger.neighbourhood);
            let scores = challenger.predict(rows, &known, model.outputs.task);
            challenger.evidence.resize(rows.outputs(), 0.0);
            for (block, to_beat) in blocks.iter().zip(&to_beat) {
                let own = loss.of_block(scores.select(block), &known, &rows.targets.select(block));
                for ((evidence, to_beat), own) in challenger.evidence.iter_mut().zip(to_beat).zip(own) {
                    *evidence = (*evidence + (to_beat - own).clamp(-most, most)).max(0.0);
                }
            }
        }
    }

    /// The leader's win, if it has one. The model is about to change on those outputs, so their evidence is spent.
    fn take_win(&mut self) -> Option<Win> {
        let total = |challenger: &Challenger| challenger.evidence.iter().sum::<f32>();
        let winners = self.alive.iter().filter(|it| it.evidence.iter().any(|evidence| *evidence >= WINNING));
        let leader = winners.max_by(|a, b| total(a).total_cmp(&total(b)))?;
        // Outputs change together, as in a swap, and the others should not have to wait for wins of their own.
        let outputs = (0..leader.evidence.len()).filter(|&output| leader.evidence[output] >= WINNING / 2.0);
        let win = Win { first_row: leader.first_row, outputs: outputs.collect() };
        for challenger in &mut self.alive {
            win.outputs.iter().for_each(|&output| challenger.evidence[output] = 0.0);
        }
        Some(win)
    }

    fn teach(&mut self, rows: Points, kernel: Kernel) -> Result<()> {
        let step = rows.len();
        let mut rows = rows.select(&Vec::from_iter(step.saturating_sub(LONGEST_LIFE)..step));
        // No challenger leaves rows out, and groups would only cost time.
        rows.tags.iter_mut().for_each(|tag| (tag.group, tag.weight) = (tag.row, 1.0));
        self.alive.retain(|challenger| challenger.neighbourhood.len() + step < challenger.life);
        for challenger in &mut self.alive {
            challenger.neighbourhood.update(|_, _| (), &rows, &Unwatched)?;
        }
        self.started += 1;
        let doublings = self.started.trailing_zeros().min(LONGEST_LIFE.ilog2());
        self.alive.push(Challenger {
            first_row: rows.tags[0].row,
            life: (SHORTEST_LIFE.max(2 * step) << doublings).min(LONGEST_LIFE),
            neighbourhood: Neighbourhood::new(rows, kernel, usize::MAX, &Unwatched)?,
            evidence: Vec::new(),
        });
        Ok(())
    }
}

/// Kernel ridge regression on the stream's rows since `first_row`.
struct Challenger {
    neighbourhood: Neighbourhood,
    first_row: u64,
    /// It ends rather than learn this many rows.
    life: usize,
    /// For each output, how much less loss it has had than the model, since it last had more (Page's CUSUM).
    evidence: Vec<f32>,
}

impl Challenger {
    fn predict(&self, rows: &Points, known: &Mix, task: Task) -> Matrix {
        let mut scores = self.neighbourhood.respond(rows).kernel.resized(rows.len(), rows.outputs());
        if task == Task::Class {
            // Far from all its rows the readout fades to zero, where the classes' shares are the better guess.
            for scores in scores.iter_rows_mut() {
                let left = (1.0 - scores.iter().sum::<f32>()).max(0.0);
                scores.iter_mut().enumerate().for_each(|(class, score)| *score += left * known.mean(class));
            }
        }
        scores
    }
}

fn mix_of(neighbourhood: &Neighbourhood) -> Mix {
    Mix::of(neighbourhood.entries().map(|(tag, target)| (tag.weight, target)))
}
