//! Takes examples out of a model.

use std::collections::BTreeSet;

use hedgerow_core::data::labels_in;
use hedgerow_core::ensemble::Ensemble;
use hedgerow_core::neighbours::{Points, Tag};
use rustc_hash::FxHashSet;

use crate::fit::neighbourhood::fairest;
use crate::{Error, Monitor, Result, Task};

/// Drops the examples that fail `keep`, and says how many were stored. The blend is then stale.
pub(super) fn drop_examples(
    ensemble: &mut Ensemble,
    task: Task,
    keep: impl Fn(&Tag) -> bool,
    monitor: &Monitor,
) -> Result<usize> {
    let dropped: Vec<Tag> =
        ensemble.neighbourhood.entries().map(|(tag, _)| *tag).filter(|tag| !keep(tag)).collect();
    if dropped.len() == ensemble.neighbourhood.len() {
        return Err(
            Error::data("this would leave the model with no examples").with_help("train a new model instead")
        );
    }
    let had_examples = if task == Task::Rating { BTreeSet::new() } else { outputs_with_examples(ensemble) };
    ensemble.calibration.retain(&keep);
    if !dropped.is_empty() {
        ensemble.neighbourhood.retain(&keep, monitor)?;
    }
    let has_examples = outputs_with_examples(ensemble);

    let history = &mut ensemble.history;
    history.forgotten_outputs.extend(had_examples.difference(&has_examples));
    history.has_forgotten |= !dropped.is_empty();
    history.corrections.remove(&dropped);
    history.pending.iter_mut().for_each(|pending| pending.retain(&keep));
    if !history.counted_inputs.is_empty() {
        let stored: FxHashSet<u64> = ensemble.neighbourhood.entries().map(|(tag, _)| tag.content).collect();
        history.counted_inputs.retain(|content| stored.contains(content));
    }
    Ok(dropped.len())
}

/// Stores again some examples that were dropped. The blend is then stale.
pub(super) fn take_back(ensemble: &mut Ensemble, examples: &Points, monitor: &Monitor) -> Result<()> {
    if examples.len() > 0 {
        ensemble.neighbourhood.update(|_, _| (), examples, monitor)?;
        recall_outputs(ensemble);
    }
    Ok(())
}

/// Lets a forgotten class be predicted again once it has been taught again.
pub(super) fn recall_outputs(ensemble: &mut Ensemble) {
    if !ensemble.history.forgotten_outputs.is_empty() {
        ensemble.history.forgotten_outputs =
            &ensemble.history.forgotten_outputs - &outputs_with_examples(ensemble);
    }
}

/// The classes or labels that the model has examples of. A fast model stores only some of those that it was
/// trained on, so its calibration set may know of others.
pub(super) fn outputs_with_examples(ensemble: &Ensemble) -> BTreeSet<usize> {
    let trained =
        ensemble.calibration.points.entries().filter(|(tag, _)| tag.row <= ensemble.last_trained_row);
    let mut outputs = BTreeSet::new();
    outputs.extend(ensemble.neighbourhood.entries().chain(trained).flat_map(|(_, target)| labels_in(target)));
    outputs
}

/// Past its bound, the neighbourhood drops the oldest examples of its largest classes. Says whether it did.
pub(super) fn keep_within_bound(ensemble: &mut Ensemble, task: Task, monitor: &Monitor) -> Result<bool> {
    let capacity = ensemble.neighbourhood.most_points();
    if ensemble.neighbourhood.len() <= capacity {
        return Ok(false);
    }
    let mut entries: Vec<_> = ensemble.neighbourhood.entries().collect();
    entries.sort_by_key(|(tag, _)| std::cmp::Reverse(tag.row));
    // Room is made for many lessons at once, as dropping a point refits its cell.
    let kept = fairest(task, entries.iter().copied(), capacity / 10 * 9);
    let kept: FxHashSet<u64> = kept.into_iter().map(|place| entries[place].0.row).collect();
    let dropped = drop_examples(ensemble, task, |tag| kept.contains(&tag.row), monitor)?;
    monitor.note(format!("The neighbourhood reached its bound, and let its {dropped} oldest examples go."));
    Ok(true)
}
