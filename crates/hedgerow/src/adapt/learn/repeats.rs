//! Tells a correction of a known example from one more count of an input whose outcome varies.
//!
//! A text that comes again with another label was labelled wrongly. A row of categories that comes again with
//! another outcome is another customer. Nothing in the row says which it is, but the rest of the data does.

use half::f16;
use hedgerow_core::neighbours::{Neighbourhood, Points};
use rustc_hash::FxHashMap;

use crate::counts::{RARE, differ, outcomes_vary, rare_outcomes_vary, tally};

/// A lesson of no more rows than this is taken to be about those very examples.
const HAND_PICKED: usize = 10;
/// Where outcomes do not vary, an input with up to so many rows that disagree is one example under dispute.
const DISPUTE_ROWS: usize = 6;

/// What the rows of a lesson mean for a model.
#[derive(Default)]
pub(super) struct Repeats {
    /// The rows that are stored beside any others of their input.
    pub counts: Vec<usize>,
    /// A row for each other input, whose target is the answer for that input from now on.
    pub examples: Vec<SingleExample>,
}

/// An input that has one right target.
pub(super) struct SingleExample {
    pub row: usize,
    /// The target, joined from all rows of the input, which may each have some of the ratings.
    pub target: Vec<f16>,
    pub is_stored: bool,
}

impl Repeats {
    pub fn find(neighbourhood: &Neighbourhood, lesson: &Points) -> Self {
        let (stored, taught) = (tally(neighbourhood.entries()), tally(lesson.entries()));
        // A few disputed rows are a large share of a small lesson, so it is judged with all that the model has.
        let inputs = Vec::from_iter(stored.values().chain(taught.values()));
        let (any_vary, rare_vary) = (outcomes_vary(&inputs), rare_outcomes_vary(&inputs));
        let is_hand_picked = lesson.len() <= HAND_PICKED;
        let are_counts = |content: u64| {
            let (new, old) = (&taught[&content], stored.get(&content));
            let old_count = old.map_or(0, |old| old.count);
            let contradicts_one =
                old.is_some_and(|old| old.count == 1 && differ(old.first_target, new.first_target));
            if new.is_mixed {
                true
            } else if contradicts_one && is_hand_picked {
                false
            } else if old_count + new.count <= RARE {
                rare_vary
            } else {
                let settles_a_dispute = is_hand_picked && old_count <= DISPUTE_ROWS;
                any_vary || (old.is_some_and(|old| old.is_mixed) && !settles_a_dispute)
            }
        };

        let mut repeats = Self::default();
        let mut places = FxHashMap::default();
        for (row, (tag, target)) in lesson.entries().enumerate() {
            if are_counts(tag.content) {
                repeats.counts.push(row);
                continue;
            }
            let place = *places.entry(tag.content).or_insert_with(|| {
                let is_stored = stored.contains_key(&tag.content);
                repeats.examples.push(SingleExample { row, target: target.to_vec(), is_stored });
                repeats.examples.len() - 1
            });
            overwrite(&mut repeats.examples[place].target, target);
        }
        repeats
    }
}

/// Writes `new` over `target`, but for the ratings that `new` lacks.
pub(super) fn overwrite(target: &mut [f16], new: &[f16]) {
    target.iter_mut().zip(new).filter(|(_, new)| !new.is_nan()).for_each(|(old, new)| *old = *new);
}
