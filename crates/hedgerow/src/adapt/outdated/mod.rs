//! Lets go of the examples that a stream has outdated.
//!
//! Small `challengers`, which know only the latest rows, predict each row beside the model. Both are scored by a
//! loss in which the `mix` of targets counts for nothing. When a challenger has clearly done better on some
//! outputs, the `change` that its rows show is estimated, and the older examples that it contradicts are set
//! aside. They come back if a later change speaks for them. Where challengers never stop winning, `fading` lets
//! all examples count for less as they age.

mod challengers;
mod change;
mod fading;
mod mix;

use std::collections::BTreeSet;

use hedgerow_core::data::labels_in;
use hedgerow_core::ensemble::Corrections;
use hedgerow_core::neighbours::{Points, Tag};
use hedgerow_core::predictor::Predictor;
use hedgerow_nn::Matrix;
use rustc_hash::FxHashSet;

use self::challengers::{Challengers, Win};
use self::change::Change;
use self::fading::Fading;
use super::learn::exchange;
use crate::{Monitor, Result, Task};

/// How many examples are kept aside, unless one change outdates more.
const MOST_ASIDE: usize = 16_384;
/// An output has changed its meaning if this share of its older examples are contradicted.
const CHANGED_SHARE: f32 = 0.1;
/// The fewest rows that a blend is fitted to.
const LEAST_CALIBRATION: usize = 32;

/// Follows the rows that a model learns from a stream.
#[derive(Default)]
pub(super) struct Outdated {
    challengers: Challengers,
    fading: Fading,
    /// The examples that were let go and may yet come back, in the order in which they went.
    aside: Points,
    /// How many examples are out of the model, whether kept aside or not.
    count: usize,
}

impl Outdated {
    /// How many examples have gone and not come back.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Takes the `rows` that `predictor` has just learned, with the `scores` that it gave them before.
    pub fn follow(
        &mut self,
        predictor: &mut Predictor,
        rows: &Points,
        scores: &Matrix,
        monitor: &Monitor,
    ) -> Result<()> {
        if let Some(win) = self.challengers.compete(predictor, rows, scores)? {
            self.settle(predictor, &win, monitor)?;
        }
        self.count += self.fading.fade(predictor, monitor)?;
        Ok(())
    }

    /// Exchanges the examples that the winner's rows contradict for those that they speak for.
    fn settle(&mut self, predictor: &mut Predictor, win: &Win, monitor: &Monitor) -> Result<()> {
        let neighbourhood = &predictor.ensemble.neighbourhood;
        let Some(change) = Change::fit(predictor, win) else { return Ok(()) };
        let mut leaving = Points::default();
        for part in neighbourhood.parts() {
            let older = part.select(&part.rows_where(|tag| tag.row < win.first_row));
            leaving.append(&older.select(&change.contradicted(&older, neighbourhood)));
        }
        self.aside.widen(predictor.outputs.len());
        // What would only fade again is not worth taking back.
        let task = predictor.outputs.task;
        let lasting =
            (0..self.aside.len()).filter(|&row| !self.fading.applies_to(task, self.aside.targets.row(row)));
        self.aside = self.aside.select(&Vec::from_iter(lasting));
        let supported = change.supported(&self.aside, neighbourhood);
        let returning = self.aside.select(&supported);

        let mut next = predictor.clone();
        let changed = changed_outputs(predictor, win, &leaving);
        let trained = |it: &Points| it.rows_where(|tag| tag.row <= predictor.ensemble.last_trained_row).len();
        let outdated = &mut next.ensemble.blend.outdated_outputs;
        self.fading.note(win, predictor.last_row);
        // The frozen branches give each output the meaning that it had in training.
        if trained(&returning) > trained(&leaving) {
            outdated.retain(|output| !changed.contains(output));
            changed.iter().for_each(|&output| self.fading.clear(output));
        } else {
            outdated.extend(&changed);
        }
        // The older rows that stay were picked for agreeing, and would teach the blend too much confidence.
        let is_later = |tag: &Tag| tag.row >= win.first_row;
        let calibration = &mut next.ensemble.calibration;
        if !changed.is_empty() && calibration.points.rows_where(is_later).len() >= LEAST_CALIBRATION {
            calibration.retain(is_later);
        }

        let gone: FxHashSet<u64> = leaving.tags.iter().map(|tag| tag.row).collect();
        if gone.len() + returning.len() == 0 {
            return Ok(());
        }
        self.count += exchange(&mut next, |tag| !gone.contains(&tag.row), &returning, monitor)?;
        self.count -= returning.len();
        self.set_aside(&leaving, &supported, &predictor.ensemble.history.corrections);
        *predictor = next;
        Ok(())
    }

    /// Adds `leaving` to the examples that are aside, of which those at the places `returned` no longer are.
    fn set_aside(&mut self, leaving: &Points, returned: &[usize], corrections: &Corrections) {
        // A correction's weight means nothing once the model has dropped its record of it.
        let staying = (0..self.aside.len()).filter(|place| returned.binary_search(place).is_err());
        let mut aside = self.aside.select(&Vec::from_iter(staying));
        aside.append(&leaving.select(&leaving.rows_where(|tag| !corrections.contains(tag.row))));
        let excess = aside.len().saturating_sub(MOST_ASIDE.max(leaving.len()));
        self.aside = aside.select(&Vec::from_iter(excess..aside.len()));
    }
}

/// The outputs that have changed their meaning: those that lose many examples and, if any does, those that were won.
fn changed_outputs(predictor: &Predictor, win: &Win, leaving: &Points) -> BTreeSet<usize> {
    let older = predictor.ensemble.neighbourhood.entries().filter(|(tag, _)| tag.row < win.first_row);
    let is_many = |part: usize, whole: usize| part as f32 > CHANGED_SHARE * whole as f32;
    if predictor.outputs.task == Task::Rating {
        let has_changed = is_many(leaving.len(), older.count());
        return win.outputs.iter().copied().filter(|_| has_changed).collect();
    }
    let (mut lost, mut had) = (vec![0; predictor.outputs.len()], vec![0; predictor.outputs.len()]);
    leaving.targets.iter_rows().flat_map(labels_in).for_each(|output| lost[output] += 1);
    older.flat_map(|(_, target)| labels_in(target)).for_each(|output| had[output] += 1);
    let mut changed =
        BTreeSet::from_iter((0..had.len()).filter(|&output| is_many(lost[output], had[output])));
    if !changed.is_empty() {
        changed.extend(&win.outputs);
    }
    changed
}
