//! Examples that are encoded for one model, and wait to be absorbed.

use hedgerow_core::data::{Outputs, Spellings, hash_group, shuffled};
use hedgerow_core::ensemble::CalibrationSet;
use hedgerow_core::format::{MAX_COUNT, Reader, Record};
use hedgerow_core::neighbours::Points;
use hedgerow_core::predictor::{EncodedBatch, Predictor};

use crate::usable::{check_content, check_weight};
use crate::{Error, Example, Monitor, Result, Target};

/// Examples encoded for one model in its present state, ready to [absorb](crate::Model::absorb). It holds no text.
#[derive(Clone, Debug)]
pub struct Lesson {
    /// The model's outputs once it has absorbed this.
    pub(super) outputs: Outputs,
    /// A tag's row counts from 1 within the lesson, and its weight is the user's.
    pub(super) entries: CalibrationSet,
    /// How many examples were given, the skipped ones included.
    pub(super) given: u64,
    /// The row number of the last example that the model had been given before.
    follows_row: u64,
    /// The digest of that model's history. Journals of format 1 have none.
    follows_digest: Option<u64>,
    /// Whether these are all the rows of a stream, which nobody picked.
    pub(super) is_from_stream: bool,
}

impl Lesson {
    pub(crate) fn save(&self) -> Record<'_> {
        Record::new()
            .with("outputs", self.outputs.save())
            .with("entries", self.entries.save())
            .with("given", &self.given)
            .with("follows_row", &self.follows_row)
            .with("follows_digest", &self.follows_digest)
            .with("is_from_stream", &self.is_from_stream)
    }

    /// Whether it suits a model is checked when that absorbs it.
    pub(crate) fn load(from: Reader) -> Result<Self> {
        let outputs = Outputs::load(from.part("outputs"))?;
        let entries = CalibrationSet::load(from.part("entries"), 1.., outputs.len())?;
        from.ensure(entries.points.len() > 0, "has no entries")?;
        Ok(Self {
            given: from.within("given", entries.points.len() as u64..=MAX_COUNT)?,
            follows_row: from.get("follows_row")?,
            follows_digest: from.get("follows_digest")?,
            is_from_stream: from.get::<Option<_>>("is_from_stream")?.unwrap_or(false),
            outputs,
            entries,
        })
    }

    /// The examples, with row numbers from 1.
    pub(crate) fn points(&self) -> &Points {
        &self.entries.points
    }

    /// Fails unless this was made by `predictor` as it is now.
    pub(super) fn check_origin(&self, predictor: &Predictor) -> Result<()> {
        let follows = self.follows_row == predictor.last_row
            && self.follows_digest.is_none_or(|digest| digest == predictor.ensemble.history.digest);
        let fits = self.outputs.task == predictor.outputs.task
            && self.outputs.names.starts_with(&predictor.outputs.names)
            && self.outputs.scales.len() == predictor.outputs.scales.len()
            && self.entries.points.codes.columns() == predictor.space.dimensions()
            && self.entries.suits(&predictor.ensemble.branches);
        if follows && fits {
            return Ok(());
        }
        Err(Error::usage("the lesson was made for another model, or before another lesson")
            .with_help("make it again from the examples, with the model as it is now"))
    }
}

/// A lesson that is being gathered.
#[derive(Default)]
pub(crate) struct LessonBuilder {
    entries: Option<CalibrationSet>,
    targets: Vec<Target>,
    given: u64,
    is_from_stream: bool,
}

impl LessonBuilder {
    pub fn given(&self) -> usize {
        self.given as usize
    }

    /// Marks the examples as consecutive rows of a stream. Those that came without a group are put into one,
    /// which `name` tells from others.
    pub fn in_one_group(mut self, name: u64) -> Self {
        let tags = self.entries.iter_mut().flat_map(|entries| &mut entries.points.tags);
        tags.filter(|tag| tag.group == tag.fingerprint).for_each(|tag| tag.group = shuffled(name, 1));
        Self { is_from_stream: true, ..self }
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
    pub fn finish(mut self, predictor: &Predictor, monitor: &Monitor) -> Result<Option<Lesson>> {
        let Some(mut entries) = self.entries.filter(|entries| entries.points.len() > 0) else {
            return Ok(None);
        };
        let spellings = Spellings::find(&self.targets, &predictor.outputs.names);
        spellings.notes.iter().for_each(|note| monitor.note(note));
        self.targets.iter_mut().for_each(|target| spellings.apply(target));
        let (mut outputs, targets) = (predictor.outputs.clone(), Vec::from_iter(&self.targets));
        outputs.admit(&targets)?;
        entries.points.targets = outputs.encode(&targets);
        Ok(Some(Lesson {
            outputs,
            entries,
            given: self.given,
            follows_row: predictor.last_row,
            follows_digest: Some(predictor.ensemble.history.digest),
            is_from_stream: self.is_from_stream,
        }))
    }
}
