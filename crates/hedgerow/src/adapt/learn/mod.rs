//! Teaching a trained model, and making it forget.
//!
//! A [`Lesson`] is encoded first, which changes nothing. It is then absorbed by a copy of the model, which takes
//! the model's place only once all has gone well. On the way, `repeats` finds which rows are about stored
//! examples, `fairness` whether the others may calibrate the model, and `corrections` how much they count if not.

mod absorb;
mod corrections;
mod fairness;
mod forget;

mod lesson;
mod repeats;
mod sampling;
mod upgrade;
mod weights;

use std::borrow::Borrow;

use hedgerow_core::data::Identity;
use hedgerow_core::encode::Encoder;
use hedgerow_core::neighbours::{Points, Tag};
use hedgerow_core::predictor::Predictor;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;

pub use self::lesson::Lesson;
pub(super) use self::lesson::LessonBuilder;
use crate::usable::{Skipped, nothing_to_learn};
use crate::{Example, HeldOutScore, Input, Model, Monitor, Result};

/// What a lesson changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Learned {
    /// Examples that the model had not stored, and further counts of inputs whose outcome varies.
    pub added: usize,
    /// Stored examples that got another target.
    pub corrected: usize,
    /// Stored examples that had this target already.
    pub confirmed: usize,
    /// Examples that could not be used, or that repeat another in the same lesson.
    pub skipped: usize,
    /// Classes or labels that the model did not have.
    pub new_classes: Vec<String>,
    /// How much each added example counts beside a fair one, if they are corrections: not known to be a fair sample.
    pub correction_weight: Option<f32>,
    /// The score on fair held-out examples, unless the model has too few to judge by.
    pub held_out: Option<HeldOutScore>,
}

impl Model {
    /// Adds examples, corrections and classes. The encoder and networks stay frozen; the neighbourhood and the
    /// blend are refitted. If this fails, panics or is interrupted, the model is as it was.
    ///
    /// An example whose input the model has stored replaces that one's target, unless the data shows that
    /// outcomes vary for one input, in which case it is one more count.
    ///
    /// A label that differs from a class only in case, spacing or a final full stop is taken for that class.
    pub fn learn(&mut self, examples: &[Example], monitor: &Monitor) -> Result<Learned> {
        let lesson = self.lesson(examples, monitor)?;
        absorb(self.predictor_mut()?, &lesson, monitor).inspect(|_| self.list_classes())
    }

    /// The first half of [`Self::learn`], which changes nothing and can be interrupted.
    pub fn lesson(&self, examples: &[Example], monitor: &Monitor) -> Result<Lesson> {
        let predictor = self.predictor()?;
        let inputs: Vec<&Input> = examples.iter().map(|example| &example.input).collect();
        Encoder::check(predictor.encoder.kind(), &inputs)?;
        let (mut draft, mut skipped) = (LessonBuilder::default(), Skipped { monitor, count: 0 });
        monitor.stage("Encoding", inputs.len());
        for batch in predictor.encoder.batches(&inputs) {
            let encoded = predictor.try_encode(&inputs[batch.clone()], monitor)?;
            draft.add(&examples[batch.clone()], encoded, |example, error| skipped.add(example, error))?;
            monitor.advance(batch.len())?;
        }
        skipped.finish();
        draft.finish(predictor, monitor)?.ok_or_else(nothing_to_learn)
    }

    /// The second half of [`Self::learn`]. It runs to its end even if the monitor interrupts, and refuses a
    /// lesson that another model made, or this one before it absorbed another.
    pub fn absorb(&mut self, lesson: &Lesson, monitor: &Monitor) -> Result<Learned> {
        absorb(self.predictor_mut()?, lesson, &monitor.uninterrupted()).inspect(|_| self.list_classes())
    }

    /// Takes the examples with these inputs out of the neighbourhood, and says how many there were. What
    /// the frozen networks and n-grams learned from them stays, but a class with no example left is not predicted.
    pub fn forget(&mut self, inputs: &[impl Borrow<Input> + Sync], monitor: &Monitor) -> Result<usize> {
        let contents: FxHashSet<u64> = inputs
            .par_iter()
            .map(|input| Ok(Identity::of(input.borrow())?.content))
            .collect::<Result<_>>()?;
        exchange(self.predictor_mut()?, |tag| !contents.contains(&tag.content), &Points::default(), monitor)
    }
}

/// Absorbs the whole of a lesson, or nothing.
pub(super) fn absorb(predictor: &mut Predictor, lesson: &Lesson, monitor: &Monitor) -> Result<Learned> {
    let (taught, learned) = absorb::taught(predictor, lesson, monitor)?;
    *predictor = taught;
    Ok(learned)
}

/// Drops the examples that fail `keep` and takes back the `returning` ones, or does nothing. Says how many went.
pub(super) fn exchange(
    predictor: &mut Predictor,
    keep: impl Fn(&Tag) -> bool,
    returning: &Points,
    monitor: &Monitor,
) -> Result<usize> {
    let mut smaller = predictor.clone();
    let dropped = forget::drop_examples(&mut smaller.ensemble, smaller.outputs.task, keep, monitor)?;
    forget::take_back(&mut smaller.ensemble, returning, monitor)?;
    if dropped + returning.len() > 0 {
        absorb::recalibrate(&mut smaller);
    }
    *predictor = smaller;
    Ok(dropped)
}
