//! The steps by which a model takes in a lesson.

use half::f16;
use hedgerow_core::data::shuffled;
use hedgerow_core::ensemble::{CalibrationSet, Ensemble, WeightScale};
use hedgerow_core::neighbours::{Neighbourhood, Tag};
use hedgerow_core::predictor::Predictor;
use rustc_hash::{FxHashMap, FxHashSet};

use super::repeats::{Repeats, overwrite};
use super::sampling::{self, Evidence};
use super::weights::{self, class_factor};
use super::{Learned, Lesson, corrections, forget, upgrade};
use crate::counts::differ;
use crate::fit::ensemble::calibrate;
use crate::fit::neighbourhood::tune_if_due;
use crate::model::held_out::HeldOut;
use crate::{Monitor, Result};

/// The blend is fitted again once this share of the stored examples has changed.
const STALE_SHARE: f32 = 0.005;
/// A stream brings many small and fair lessons, so it also waits for this share of the calibration set's size.
const STREAM_STALE_SHARE: f32 = 0.03;

/// What `old` becomes by learning `lesson`.
pub(super) fn taught(old: &Predictor, lesson: &Lesson, monitor: &Monitor) -> Result<(Predictor, Learned)> {
    lesson.check_origin(old)?;
    let mut new = old.clone();
    let was_outdated = upgrade::from_format_1(&mut new, monitor)?;
    let changes = Changes::new(&mut new, lesson);
    let mut learned = changes.count(&old.ensemble.neighbourhood, lesson);
    learned.new_classes = lesson.outputs.names[old.outputs.len()..].to_vec();

    // A stream is fair as it comes, and is scored by whoever watches it.
    let held_out = (!lesson.is_from_stream).then(|| {
        HeldOut::new(old, &lesson.outputs, lesson.entries.points.len(), |tag, target| {
            changes.revise(tag, target)
        })
    });
    let evidence = held_out.as_ref().map(|held_out| Evidence { model: old, held_out });

    new.outputs = lesson.outputs.clone();
    new.last_row += lesson.given;
    new.ensemble.history.digest = lesson.entries.digest(old.ensemble.history.digest);
    changes.apply(&mut new, evidence, monitor)?;
    new.changes_since_calibration += learned.added + learned.corrected + learned.confirmed;
    // The mean of several cells' responses is on another scale than that of one.
    let is_divided = new.ensemble.neighbourhood.parts().count() != old.ensemble.neighbourhood.parts().count();
    refit(&mut new, lesson, was_outdated || is_divided || !learned.new_classes.is_empty(), monitor)?;

    let factors = new.ensemble.history.corrections.factors.range(old.last_row + 1..);
    learned.correction_weight = factors.map(|(_, factor)| *factor).next_back();
    learned.held_out = held_out.and_then(|held_out| held_out.compare(&new));
    Ok((new, learned))
}

/// A lesson's rows with their final row numbers, weights and groups, by what becomes of them.
struct Changes {
    /// The rows to store, in random order.
    added: CalibrationSet,
    /// The new tag and target of stored examples, by their content.
    revised: FxHashMap<u64, (Tag, Vec<f16>)>,
    scale: WeightScale,
    has_weights: bool,
}

impl Changes {
    /// Sorts the rows, and notes in the model's history which inputs are counted.
    fn new(predictor: &mut Predictor, lesson: &Lesson) -> Self {
        let Ensemble { neighbourhood, history, .. } = &mut predictor.ensemble;
        let mut entries = lesson.entries.clone();
        let scale = history.weight_scale.get_or_insert_default();
        let has_weights = weights::rescale(scale, &mut entries.points.tags);
        entries.points.tags.iter_mut().for_each(|tag| tag.row += predictor.last_row);
        join_groups(neighbourhood, &mut entries.points.tags);

        let Repeats { counts: mut rows, examples } = Repeats::find(neighbourhood, &entries.points);
        history.counted_inputs.extend(rows.iter().map(|&row| entries.points.tags[row].content));
        let mut revised = FxHashMap::default();
        for example in examples {
            let tag = entries.points.tags[example.row];
            history.counted_inputs.remove(&tag.content);
            if example.is_stored {
                revised.insert(tag.content, (tag, example.target));
            } else {
                entries.points.targets.row_mut(example.row).copy_from_slice(&example.target);
                rows.push(example.row);
            }
        }
        // A file is often sorted by class, and only a part of it may fit into the calibration set.
        rows.sort_by_cached_key(|&row| shuffled(entries.points.tags[row].content ^ row as u64, 0));
        let mut added = entries.select(&rows);
        for (tag, target) in added.points.tags.iter_mut().zip(added.points.targets.iter_rows()) {
            tag.weight *= class_factor(scale, target);
        }
        Self { added, revised, scale: scale.clone(), has_weights }
    }

    /// Gives an example what the lesson says about it, if anything.
    fn revise(&self, tag: &mut Tag, target: &mut [f16]) {
        let Some((taught, new_target)) = self.revised.get(&tag.content) else { return };
        let old_factor = class_factor(&self.scale, target);
        overwrite(target, new_target);
        let factor = class_factor(&self.scale, target);
        tag.weight =
            if self.has_weights { taught.weight * factor } else { tag.weight * (factor / old_factor) };
        tag.row = taught.row;
    }

    fn count(&self, neighbourhood: &Neighbourhood, lesson: &Lesson) -> Learned {
        let is_corrected = |(tag, old): &(&Tag, &[f16])| {
            let fills_a_gap =
                |new: &[f16]| old.iter().zip(new).any(|(old, new)| old.is_nan() && !new.is_nan());
            self.revised.get(&tag.content).is_some_and(|(_, new)| differ(old, new) || fills_a_gap(new))
        };
        let corrected: FxHashSet<u64> =
            neighbourhood.entries().filter(is_corrected).map(|(tag, _)| tag.content).collect();
        Learned {
            added: self.added.points.len(),
            corrected: corrected.len(),
            confirmed: self.revised.len() - corrected.len(),
            skipped: lesson.given as usize - self.added.points.len() - self.revised.len(),
            ..Learned::default()
        }
    }

    /// Stores the rows. Without `evidence`, all are fair.
    fn apply(&self, predictor: &mut Predictor, evidence: Option<Evidence>, monitor: &Monitor) -> Result<()> {
        let Predictor { ensemble, outputs, .. } = predictor;
        let old = ensemble.history.corrections.clone();
        ensemble.calibration.points.widen(outputs.len());
        ensemble.calibration.points.edit(|tag, target| self.revise(tag, target));
        // What is said of a pending example later was not said of a sample.
        if let Some(pending) = &mut ensemble.history.pending {
            pending.retain(|tag| !self.revised.contains_key(&tag.content));
            pending.points.widen(outputs.len());
        }
        sampling::sort(ensemble, outputs, &self.added, evidence);

        let corrections = &mut ensemble.history.corrections;
        let update = |tag: &mut Tag, target: &mut [f16]| {
            let (row, is_revised) = (tag.row, self.revised.contains_key(&tag.content));
            // A correction counts in full once it is found to be fair, and is weighed anew if it is taught anew.
            if is_revised || !corrections.contains(row) {
                tag.weight /= old.factor(row);
            }
            self.revise(tag, target);
            if is_revised && corrections.factors.remove(&row).is_some() {
                corrections.add(&[*tag]);
            }
        };
        ensemble.neighbourhood.update(update, &self.added.points, monitor)?;
        forget::recall_outputs(ensemble);
        Ok(())
    }
}

/// Puts each of `tags` into the group of its near copies.
fn join_groups(neighbourhood: &Neighbourhood, tags: &mut [Tag]) {
    let fingerprints: FxHashSet<u64> = tags.iter().map(|tag| tag.fingerprint).collect();
    let copies = neighbourhood.entries().filter(|(tag, _)| fingerprints.contains(&tag.fingerprint));
    let mut groups: FxHashMap<u64, u64> = copies.map(|(tag, _)| (tag.fingerprint, tag.group)).collect();
    for tag in tags {
        tag.group = *groups.entry(tag.fingerprint).or_insert(tag.group);
    }
}

/// Fits again whatever the new examples have made stale.
fn refit(predictor: &mut Predictor, lesson: &Lesson, is_urgent: bool, monitor: &Monitor) -> Result<()> {
    let Predictor { ensemble, outputs, .. } = predictor;
    let is_trimmed = forget::keep_within_bound(ensemble, outputs.task, monitor)?;
    let is_rebalanced = weights::rebalance(ensemble, monitor)?;
    let is_fair = |tag: &Tag| !ensemble.history.corrections.contains(tag.row);
    let is_retuned = tune_if_due(&mut ensemble.neighbourhood, outputs.task, is_fair, monitor)?;
    ensemble.shortcut = None;
    let was_alone = !std::mem::replace(&mut ensemble.with_neighbours, true);

    let stored = ensemble.neighbourhood.len();
    let changes = predictor.changes_since_calibration as f32;
    let is_stale = changes >= STALE_SHARE * stored as f32
        && (!lesson.is_from_stream
            || changes >= STREAM_STALE_SHARE * ensemble.calibration.points.len() as f32);
    if corrections::are_due(ensemble) {
        corrections::weigh(predictor, monitor)?;
        predictor.changes_since_calibration = 0;
    } else if is_urgent || is_stale || is_trimmed || is_rebalanced || is_retuned || was_alone {
        recalibrate(predictor);
    }
    Ok(())
}

pub(super) fn recalibrate(predictor: &mut Predictor) {
    let responses = predictor.ensemble.calibration_responses();
    calibrate(&mut predictor.ensemble, &predictor.outputs, &responses);
    predictor.changes_since_calibration = 0;
}
