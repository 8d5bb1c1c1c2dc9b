//! The epoch loop: batches, the learning rate, early stopping, the deadline and recovery from divergence.

use std::time::{Duration, Instant};

use hedgerow_core::branches::network::token_count;
use hedgerow_nn::optimise::one_cycle;
use hedgerow_nn::{Matrix, Rng};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::Validation;
use crate::fit::{Labelled, TrainingData};
use crate::{Epoch, Error, ErrorKind, Monitor, Result};

/// An epoch passes over a small set as often as it takes to make this many steps.
pub(crate) const LEAST_STEPS: usize = 32;
/// Batches of long inputs are cut down to about this many tokens, though not below `LEAST_BATCH` inputs.
const TOKENS_PER_INPUT: usize = 256;
const LEAST_BATCH: usize = 8;
/// After each divergence, training goes back to the best epoch with this share of the learning rate.
const BACK_OFF: f32 = 0.25;
const MOST_DIVERGENCES: usize = 5;

/// A model in training.
pub(crate) trait Learner: Send {
    type Input: Sync;
    type Model: Send;

    /// Takes a step on the training rows of `batch` and returns their mean loss. `seed` is for dropout.
    fn step(&mut self, batch: &[usize], rate: f32, seed: u32) -> f32;
    /// The model as it stands after an epoch, unless it holds a value that is not finite.
    fn finish_epoch(&mut self) -> Option<Self::Model>;
    /// Goes back to an earlier model, or to the untrained one.
    fn restart(&mut self, model: Option<&Self::Model>);
    fn logits(model: &Self::Model, inputs: &[&Self::Input]) -> Matrix;
    /// How many training rows `finish_epoch` runs the network on.
    fn rows_per_finish(&self) -> usize {
        0
    }
}

/// How long and how fast a network is trained.
pub struct Schedule<'a> {
    /// What progress reports call this stage.
    pub name: &'a str,
    /// The most epochs.
    pub epochs: usize,
    /// The most examples in a step.
    pub batch: usize,
    /// The peak of the one-cycle schedule.
    pub learning_rate: f32,
    /// Chooses the batches and the dropout masks.
    pub seed: u64,
}

impl Schedule<'_> {
    /// The number of batches in one pass over `rows` rows, and the number of steps in an epoch.
    fn steps(&self, rows: usize) -> (usize, usize) {
        let batches = rows.div_ceil(self.batch.max(1));
        (batches, batches * LEAST_STEPS.div_ceil(batches))
    }

    /// `batch`, or fewer for long inputs: there a step's cost is all in its tokens, so more steps are free.
    pub fn batch_for(train: &Labelled, batch: usize) -> usize {
        let tokens: usize = train.tokens.iter().map(|input| token_count(input)).sum();
        (batch * TOKENS_PER_INPUT * train.tokens.len() / tokens.max(1)).max(LEAST_BATCH).min(batch)
    }
}

/// Trains `learner`, and returns its best model on `valid`, or its last if that is empty.
pub(crate) fn fit<L: Learner>(
    learner: &mut L,
    data: TrainingData<L::Input>,
    schedule: &Schedule,
    monitor: &Monitor,
) -> Result<(L::Model, Vec<Epoch>)> {
    let TrainingData { train, valid, loss } = data;
    if train.tokens.is_empty() {
        return Err(Error::data("there are no examples to train on"));
    }
    // From inside the pool, a step's parallel loops need not wake a thread and then wait for it.
    rayon::scope(|_| {
        let mut run =
            Run::new(train.tokens.len(), schedule, valid.tokens.len() + learner.rows_per_finish(), monitor);
        let (mut history, mut best, mut divergences) = (Vec::new(), None, 0);
        let (mut least_error, mut since_best) = (f32::INFINITY, 0);
        while run.progress() < 1.0 || best.is_none() {
            let training_loss = run.epoch(learner)?;
            let model = if training_loss.is_finite() { learner.finish_epoch() } else { None };
            let validation = (model.as_ref())
                .and_then(|model| Validation::of(L::logits(model, &valid.tokens), valid, loss));
            if model.is_none() || validation.is_some_and(|validation| !validation.is_finite()) {
                divergences += 1;
                if divergences > MOST_DIVERGENCES {
                    break;
                }
                monitor
                    .note("Training diverged, so it goes on from the best epoch at a lower learning rate.");
                learner.restart(best.as_ref());
                run.back_off(history.len());
                continue;
            }
            history.push(Epoch {
                training_loss,
                validation_loss: validation.map(|validation| validation.loss),
                validation_score: validation.map(|validation| validation.score),
            });
            let error = validation.map_or(0.0, |validation| validation.error);
            since_best += 1;
            if error <= least_error {
                (best, least_error, since_best) = (model, error, 0);
            }
            // The falling learning rate often brings late gains, so patience is long.
            if since_best >= schedule.epochs.div_ceil(2).max(3) {
                break;
            }
        }
        let diverged = || Error::new(ErrorKind::Training, "training diverged at every learning rate");
        let best =
            best.ok_or_else(|| diverged().with_help("look for extreme targets or weights in the data"))?;
        Ok((best, history))
    })
}

/// Where training stands, in steps and in time.
struct Run<'a> {
    monitor: &'a Monitor,
    rng: Rng,
    order: Vec<usize>,
    batches: usize,
    epoch_steps: usize,
    total_steps: usize,
    step: usize,
    rate: f32,
    start: Instant,
    /// The time that the work after an epoch takes, in steps.
    finishing_steps: f32,
    /// How many steps were taken, counting those that were undone, and in how long.
    timed: (u32, Duration),
}

impl<'a> Run<'a> {
    fn new(rows: usize, schedule: &Schedule, finishing_rows: usize, monitor: &'a Monitor) -> Self {
        let (batches, epoch_steps) = schedule.steps(rows);
        let total_steps = epoch_steps.saturating_mul(schedule.epochs.max(1));
        monitor.stage(schedule.name, total_steps);
        Self {
            monitor,
            rng: Rng::seed_from_u64(schedule.seed.wrapping_add(1)),
            order: (0..rows).collect(),
            batches,
            epoch_steps,
            total_steps,
            step: 0,
            rate: schedule.learning_rate,
            start: Instant::now(),
            // A forward pass takes about half the time of a step.
            finishing_steps: 0.5 * finishing_rows as f32 / schedule.batch.max(1) as f32,
            timed: (0, Duration::ZERO),
        }
    }

    /// From 0 to 1. When time runs out faster than steps do, the clock drives the learning rate instead,
    /// so that a run that is cut short still ends at a low rate.
    fn progress(&self) -> f32 {
        // Time counts only after this share of it, so that a deadline that is far off changes nothing.
        const GRACE: f32 = 0.2;
        let by_steps = self.step as f32 / self.total_steps as f32;
        let Some(deadline) = self.monitor.deadline() else { return by_steps };
        let reserve = self.finishing_steps * self.timed.1.as_secs_f32() / self.timed.0.max(1) as f32;
        let budget = (deadline.saturating_duration_since(self.start).as_secs_f32() - reserve).max(1e-9);
        by_steps.max((self.start.elapsed().as_secs_f32() / budget - GRACE) / (1.0 - GRACE))
    }

    /// Takes an epoch's steps, or at least one if time is up, and returns their mean loss.
    fn epoch(&mut self, learner: &mut impl Learner) -> Result<f32> {
        let (mut total, mut taken) = (0.0f32, 0);
        while taken == 0 || (taken < self.epoch_steps && total.is_finite() && self.progress() < 1.0) {
            let batch = taken % self.batches;
            if batch == 0 {
                self.order.shuffle(&mut self.rng);
            }
            // Batches differ by one row at most, so that no step rests on a few left-over rows.
            let [first, end] = [batch, batch + 1].map(|batch| batch * self.order.len() / self.batches);
            let (rate, began) = (self.rate * one_cycle(self.progress().min(1.0)), Instant::now());
            total += learner.step(&self.order[first..end], rate, self.rng.random());
            self.timed = (self.timed.0 + 1, self.timed.1 + began.elapsed());
            (taken, self.step) = (taken + 1, self.step + 1);
            self.monitor.advance(1)?;
        }
        Ok(total / taken as f32)
    }

    /// Takes back the steps since `epochs` epochs were done, and lowers the learning rate.
    fn back_off(&mut self, epochs: usize) {
        self.step = epochs * self.epoch_steps;
        self.rate *= BACK_OFF;
    }
}

#[cfg(test)]
mod tests {
    use hedgerow_core::encode::Tokens;
    use hedgerow_nn::loss::Loss;

    use super::*;
    use crate::fit::network::fixtures::Toy;

    /// Its one weight is the logit of class 0. It grows by the learning rate, and diverges above `limit`.
    struct Ramp {
        weight: f32,
        limit: f32,
    }

    impl Learner for Ramp {
        type Input = Tokens;
        type Model = f32;

        fn step(&mut self, _: &[usize], rate: f32, _: u32) -> f32 {
            self.weight += if rate > self.limit { f32::NAN } else { rate };
            self.weight
        }
        fn finish_epoch(&mut self) -> Option<f32> {
            Some(self.weight)
        }
        fn restart(&mut self, model: Option<&f32>) {
            self.weight = model.copied().unwrap_or(0.0);
        }
        fn logits(weight: &f32, inputs: &[&Tokens]) -> Matrix {
            Matrix::from_rows(2, inputs.iter().map(|_| [*weight, 0.0]))
        }
    }

    fn ramp(limit: f32, validate: bool, monitor: &Monitor) -> Result<(f32, Vec<Epoch>)> {
        let (toy, none) = (Toy::words(10, 2, 0), Labelled::default());
        let (train, mut learner) = (toy.labelled(), Ramp { weight: 0.0, limit });
        let schedule = Schedule { name: "", epochs: 10, batch: 4, learning_rate: 0.1, seed: 0 };
        let valid = if validate { &train } else { &none };
        fit(&mut learner, TrainingData { train: &train, valid, loss: Loss::CrossEntropy }, &schedule, monitor)
    }

    #[test]
    fn stops_early_and_keeps_the_best_epoch() {
        // The classes are balanced, so every step makes the answer worse.
        let (best, history) = ramp(1.0, true, &Monitor::default()).unwrap();
        let (last, full_history) = ramp(1.0, false, &Monitor::default()).unwrap();
        assert_eq!((history.len(), full_history.len()), (6, 10));
        assert!(best < history[1].training_loss && last > full_history[8].training_loss);
    }

    #[test]
    fn divergence_lowers_the_rate_and_then_fails() {
        let (weight, history) = ramp(0.01, false, &Monitor::default()).unwrap();
        assert!(weight.is_finite() && history.len() == 10);
        assert_eq!(ramp(0.0, false, &Monitor::default()).unwrap_err().kind(), ErrorKind::Training);
    }

    #[test]
    fn a_missed_deadline_still_gives_a_model_and_a_distant_one_changes_nothing() {
        let by = |seconds| Monitor::default().until(Some(Instant::now() + Duration::from_secs(seconds)));
        assert_eq!(ramp(1.0, false, &by(0)).unwrap().1.len(), 1);
        assert_eq!(ramp(1.0, false, &by(3600)).unwrap(), ramp(1.0, false, &Monitor::default()).unwrap());
    }
}
