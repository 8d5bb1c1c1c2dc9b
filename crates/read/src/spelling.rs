//! Cleans the labels of a file.

use hedgerow_core::data::Spellings;
use rustc_hash::FxHashSet;

use super::names::{counted, quoted};
use super::recording::Step;
use crate::{Message, message};

/// A note on the `cells` whose labels lose the spaces around them.
pub(super) fn stray_spaces<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Message> {
    let mut padded = cells.filter(|cell| cell.trim() != *cell && !cell.trim().is_empty());
    let first = padded.next()?;
    let labels = counted(padded.count() + 1, "label");
    Some(message!(
        "Dropped the spaces around {labels}, reading {} as {}.",
        quoted(first),
        quoted(first.trim())
    ))
}

/// Gives each label its usual spelling, or that of a `known` class.
pub(super) fn unify(steps: &mut [Step], known: &[String], notes: &mut Vec<Message>) {
    let mut spellings = Spellings::find(steps.iter().map(|step| &step.example.target), known);
    notes.append(&mut spellings.notes);
    steps.iter_mut().for_each(|step| spellings.apply(&mut step.example.target));
}

/// The labels of `steps`, sorted.
pub(super) fn classes(steps: &[Step]) -> Vec<String> {
    let distinct: FxHashSet<&String> = steps.iter().flat_map(|step| step.example.target.labels()).collect();
    let mut classes = Vec::from_iter(distinct.into_iter().cloned());
    classes.sort_unstable();
    classes
}
