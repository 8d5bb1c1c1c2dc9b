//! Teaching a trained model, and making it forget.

use std::borrow::Borrow;

use hedgerow_core::data::{Identity, Outputs, hash_group, shuffled};
use hedgerow_core::encode::Encoder;
use hedgerow_core::ensemble::CalibrationSet;
use hedgerow_core::format::{MAX_COUNT, Reader, Record};
use hedgerow_core::neighbours::{Neighbourhood, Tag};
use hedgerow_core::predictor::{EncodedBatch, Predictor};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::fit::ensemble::calibrate;
use crate::fit::neighbourhood::{fairest, tune_if_due};
use crate::usable::{Skipped, check_content, check_weight, nothing_to_learn};
use crate::{Error, Example, Input, Model, Monitor, Result, Target};

/// The blend is fitted again once this share of the stored examples has changed.
const STALE_SHARE: f32 = 0.005;

/// Examples encoded for one model in its present state, ready to [absorb](Model::absorb). It holds no text.
#[derive(Clone, Debug)]
pub struct Lesson {
    /// The model's outputs once it has absorbed this.
    outputs: Outputs,
    /// A tag's row counts from 1 within the lesson.
    entries: CalibrationSet,
    /// How many examples were given, the skipped ones included.
    given: u64,
    /// The row number of the last example that the model had been given before.
    follows_row: u64,
}

impl Lesson {
    pub(crate) fn save(&self) -> Record<'_> {
        Record::new()
            .with("outputs", self.outputs.save())
            .with("entries", self.entries.save())
            .with("given", &self.given)
            .with("follows_row", &self.follows_row)
    }

    /// Whether it [suits](Self::suits) a model is checked when that absorbs it.
    pub(crate) fn load(from: Reader) -> Result<Self> {
        let outputs = Outputs::load(from.part("outputs"))?;
        let entries = CalibrationSet::load(from.part("entries"), 1.., outputs.len())?;
        from.ensure(entries.points.len() > 0, "has no entries")?;
        Ok(Self {
            given: from.within("given", entries.points.len() as u64..=MAX_COUNT)?,
            follows_row: from.get("follows_row")?,
            outputs,
            entries,
        })
    }

    /// Whether it was made by `predictor` in its present state, as far as rows, names and shapes can tell.
    fn suits(&self, predictor: &Predictor) -> bool {
        self.follows_row == predictor.last_row
            && self.outputs.task == predictor.outputs.task
            && self.outputs.names.starts_with(&predictor.outputs.names)
            && self.outputs.scales.len() == predictor.outputs.scales.len()
            && self.entries.points.codes.columns() == predictor.space.dimensions()
            && self.entries.suits(&predictor.ensemble.branches)
    }
}

/// What a lesson changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Learned {
    /// Examples that the model had not stored.
    pub added: usize,
    /// Stored examples that got another target.
    pub corrected: usize,
    /// Stored examples that had this target already.
    pub confirmed: usize,
    /// Examples that could not be used, or that a later one in the same lesson repeats.
    pub skipped: usize,
    /// Classes or labels that the model did not have.
    pub new_classes: Vec<String>,
}

impl Model {
    /// Adds examples, corrections and classes. An example whose input the model has stored replaces that
    /// one's target. The encoder and networks stay frozen; the neighbourhood and the blend are refitted.
    pub fn learn(&mut self, examples: &[Example], monitor: &Monitor) -> Result<Learned> {
        let lesson = self.lesson(examples, monitor)?;
        self.absorb(&lesson, monitor)
    }

    /// The first half of [`Self::learn`], which changes nothing and can be interrupted.
    pub fn lesson(&self, examples: &[Example], monitor: &Monitor) -> Result<Lesson> {
        let predictor = self.predictor()?;
        let inputs: Vec<&Input> = examples.iter().map(|example| &example.input).collect();
        Encoder::check(predictor.encoder.kind(), &inputs)?;
        let (mut draft, mut skipped) = (LessonBuilder::default(), Skipped { monitor, count: 0 });
        monitor.stage("Encoding", inputs.len());
        for batch in predictor.encoder.batches(&inputs) {
            let encoded = predictor.encode(&inputs[batch.clone()]);
            draft.add(&examples[batch.clone()], encoded, |example, error| skipped.add(example, error))?;
            monitor.advance(batch.len())?;
        }
        skipped.finish();
        draft.finish(predictor)?.ok_or_else(nothing_to_learn)
    }

    /// The second half of [`Self::learn`]. It runs to its end even if the monitor interrupts.
    pub fn absorb(&mut self, lesson: &Lesson, monitor: &Monitor) -> Result<Learned> {
        absorb(self.predictor_mut()?, lesson, &monitor.uninterrupted())
    }

    /// Takes the examples with these inputs out of the neighbourhood, and says how many there were. What
    /// the frozen networks and n-grams learned from them stays.
    pub fn forget(&mut self, inputs: &[impl Borrow<Input> + Sync], monitor: &Monitor) -> Result<usize> {
        let contents: FxHashSet<u64> = inputs
            .par_iter()
            .map(|input| Ok(Identity::of(input.borrow())?.content))
            .collect::<Result<_>>()?;
        retain(self.predictor_mut()?, |tag| !contents.contains(&tag.content), &monitor.uninterrupted())
    }
}

/// A lesson that is being gathered.
#[derive(Default)]
pub(super) struct LessonBuilder {
    entries: Option<CalibrationSet>,
    targets: Vec<Target>,
    given: u64,
}

impl LessonBuilder {
    pub fn given(&self) -> usize {
        self.given as usize
    }

    /// Puts the examples that came without a group into one, which `name` tells from others.
    pub fn in_one_group(mut self, name: u64) -> Self {
        let tags = self.entries.iter_mut().flat_map(|entries| &mut entries.points.tags);
        tags.filter(|tag| tag.group == tag.fingerprint).for_each(|tag| tag.group = shuffled(name, 1));
        self
    }

    /// Adds `examples`, of whose inputs `encoded` was made.
    pub fn add(
        &mut self,
        examples: &[Example],
        mut encoded: EncodedBatch,
        mut skip: impl FnMut(&Example, &Error),
    ) -> Result<()> {
        let mut rows = Vec::new();
        for (example, row) in examples.iter().zip(&encoded.rows) {
            self.given += 1;
            check_weight(example)?;
            match check_content(example).and_then(|()| row.clone()) {
                Ok(row) if example.weight > 0.0 => {
                    let tag = &mut encoded.points.tags[row];
                    (tag.row, tag.weight) = (self.given, example.weight);
                    tag.group = example.group.as_deref().map_or(tag.fingerprint, hash_group);
                    self.targets.push(example.target.clone());
                    rows.push(row);
                }
                Ok(_) => {}
                Err(error) => skip(example, &error),
            }
        }
        let new = CalibrationSet::new(encoded.points, &encoded.frozen).select(&rows);
        match &mut self.entries {
            Some(entries) => entries.append(&new),
            None => self.entries = Some(new),
        }
        Ok(())
    }

    /// `None` if no example could be used.
    pub fn finish(self, predictor: &Predictor) -> Result<Option<Lesson>> {
        let Some(mut entries) = self.entries.filter(|entries| entries.points.len() > 0) else {
            return Ok(None);
        };
        let (mut outputs, targets) = (predictor.outputs.clone(), Vec::from_iter(&self.targets));
        outputs.admit(&targets)?;
        entries.points.targets = outputs.encode(&targets);
        // Of examples with one input the last counts. A file is often sorted by class, so the rest are shuffled.
        let last: FxHashMap<u64, usize> =
            entries.points.tags.iter().map(|tag| tag.content).zip(0..).collect();
        let mut rows: Vec<usize> = last.into_values().collect();
        rows.sort_by_cached_key(|&row| shuffled(entries.points.tags[row].content, 0));
        Ok(Some(Lesson {
            outputs,
            entries: entries.select(&rows),
            given: self.given,
            follows_row: predictor.last_row,
        }))
    }
}

pub(super) fn absorb(predictor: &mut Predictor, lesson: &Lesson, monitor: &Monitor) -> Result<Learned> {
    if !lesson.suits(predictor) {
        return Err(Error::usage("the lesson was made for another model, or before another lesson"));
    }
    let mut entries = lesson.entries.clone();
    let contents: FxHashMap<u64, usize> =
        entries.points.tags.iter().map(|tag| tag.content).zip(0..).collect();
    let fingerprints: FxHashSet<u64> = entries.points.tags.iter().map(|tag| tag.fingerprint).collect();
    let (mut groups, mut changed) = (FxHashMap::default(), FxHashMap::default());
    for (tag, old) in
        predictor.ensemble.neighbourhood.entries().filter(|(tag, _)| fingerprints.contains(&tag.fingerprint))
    {
        groups.insert(tag.fingerprint, tag.group);
        if let Some(&row) = contents.get(&tag.content) {
            let (known, newer) = entries.points.targets.row(row).split_at(old.len());
            let differs = known.iter().zip(old).any(|(new, old)| new.to_bits() != old.to_bits());
            *changed.entry(row).or_insert(false) |= differs || newer.iter().any(|value| value.to_bits() != 0);
        }
    }
    for tag in &mut entries.points.tags {
        tag.row += predictor.last_row;
        tag.group = *groups.entry(tag.fingerprint).or_insert(tag.group);
    }
    let corrected = changed.values().filter(|changed| **changed).count();
    let learned = Learned {
        added: contents.len() - changed.len(),
        corrected,
        confirmed: changed.len() - corrected,
        skipped: lesson.given as usize - contents.len(),
        new_classes: lesson.outputs.names[predictor.outputs.len()..].to_vec(),
    };

    predictor.ensemble.neighbourhood.add(&entries.points, monitor)?;
    predictor.outputs = lesson.outputs.clone();
    predictor.last_row += lesson.given;
    add_to_calibration(predictor, &entries, |tag| contents.contains_key(&tag.content), &changed);
    keep_within_bound(predictor, monitor)?;
    let is_retuned = tune_if_due(&mut predictor.ensemble.neighbourhood, predictor.outputs.task, monitor)?;
    predictor.ensemble.shortcut = None;
    let was_alone = !std::mem::replace(&mut predictor.ensemble.with_neighbours, true);
    calibrate_if_stale(predictor, contents.len(), was_alone || is_retuned || !learned.new_classes.is_empty());
    Ok(learned)
}

/// Adds a lesson's entries to the calibration set, in place of older entries with the same inputs.
fn add_to_calibration(
    predictor: &mut Predictor,
    entries: &CalibrationSet,
    is_taught: impl Fn(&Tag) -> bool,
    stored: &FxHashMap<usize, bool>,
) {
    let capacity = CalibrationSet::capacity(predictor.outputs.len());
    let mut entries = entries.clone();
    // The frozen branches were trained on stored examples, so agreeing with them proves nothing.
    stored.iter().filter(|(_, corrected)| !**corrected).for_each(|(&row, _)| entries.mark_seen(row));
    // One lesson, often of a few classes, gets no more than twice its share of the stored examples.
    let share = 2 * capacity * entries.points.len() / predictor.ensemble.neighbourhood.len();
    entries.keep_newest(share.max(entries.points.len().min(capacity / 10)));
    let calibration = &mut predictor.ensemble.calibration;
    calibration.retain(|tag| !is_taught(tag));
    calibration.append(&entries);
    calibration.keep_newest(capacity);
}

/// Past its bound, the neighbourhood drops the oldest examples of its largest classes.
fn keep_within_bound(predictor: &mut Predictor, monitor: &Monitor) -> Result<()> {
    let neighbourhood = &predictor.ensemble.neighbourhood;
    let capacity = Neighbourhood::capacity(&predictor.ensemble.calibration.points);
    if neighbourhood.len() <= capacity {
        return Ok(());
    }
    let mut entries: Vec<_> = neighbourhood.entries().collect();
    entries.sort_by_key(|(tag, _)| std::cmp::Reverse(tag.row));
    // Room is made for many lessons at once, as dropping a point refits its cell.
    let kept = fairest(predictor.outputs.task, entries.iter().copied(), capacity / 10 * 9);
    let kept: FxHashSet<u64> = kept.into_iter().map(|place| entries[place].0.row).collect();
    let dropped = retain(predictor, |tag| kept.contains(&tag.row), monitor)?;
    monitor.note(format!("The neighbourhood reached its bound, and let its {dropped} oldest examples go."));
    Ok(())
}

/// Drops the examples that fail `keep`, and says how many there were.
pub(super) fn retain(
    predictor: &mut Predictor,
    keep: impl Fn(&Tag) -> bool,
    monitor: &Monitor,
) -> Result<usize> {
    let dropped = predictor.ensemble.neighbourhood.entries().filter(|(tag, _)| !keep(tag)).count();
    if dropped == predictor.ensemble.neighbourhood.len() {
        return Err(
            Error::data("this would leave the model with no examples").with_help("train a new model instead")
        );
    }
    predictor.ensemble.calibration.retain(&keep);
    if dropped > 0 {
        predictor.ensemble.neighbourhood.retain(&keep, monitor)?;
        calibrate_if_stale(predictor, dropped, true);
    }
    Ok(dropped)
}

fn calibrate_if_stale(predictor: &mut Predictor, changes: usize, is_urgent: bool) {
    predictor.changes_since_calibration += changes;
    if is_urgent
        || predictor.changes_since_calibration as f32
            >= STALE_SHARE * predictor.ensemble.neighbourhood.len() as f32
    {
        let responses = predictor.ensemble.calibration_responses();
        calibrate(&mut predictor.ensemble, &predictor.outputs, &responses);
        predictor.changes_since_calibration = 0;
    }
}
