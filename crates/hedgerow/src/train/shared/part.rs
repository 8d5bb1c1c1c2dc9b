//! Encoded examples on their way to the machine that trains.

use std::mem::take;

use hedgerow_core::encode::{Encoder, Tokens, texts};
use hedgerow_core::format::{Archive, Draft, MAX_COUNT, Plain, Reader, Record};
use hedgerow_core::neighbours::{FeatureSpace, Points};

use crate::read::Schema;
use crate::{Error, Example, Id, Input, Kind, Result, Target, Task, Text};

#[derive(Default)]
pub(super) struct Part {
    pub rows: Vec<Row>,
    /// A point for each row, tagged with its identity.
    pub points: Points,
    pub skipped: u64,
    /// Why the first skipped example was.
    pub cause: Option<String>,
}

/// What training needs of an example besides its point.
pub(super) struct Row {
    labels: Vec<String>,
    /// `None` where a rating is missing.
    ratings: Vec<Option<f32>>,
    weight: f32,
    group: Option<String>,
    time: Option<f64>,
    pub text: Option<Text>,
    pub tokens: Option<Tokens>,
}

impl Part {
    pub fn skip(&mut self, error: &Error) {
        self.skipped += 1;
        self.cause.get_or_insert_with(|| error.to_string());
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(Draft::new(Record::new().with("part", self.save()))?.to_bytes())
    }

    /// The parts in some results of [`Self::to_bytes`] as one. They must come from `encoder` and `space`.
    pub fn join(
        parts: impl IntoIterator<Item = impl AsRef<[u8]>>,
        encoder: &Encoder,
        space: &FeatureSpace,
    ) -> Result<Self> {
        let mut whole = Self::default();
        for bytes in parts {
            let part = Archive::from_bytes(bytes.as_ref())
                .and_then(|archive| Self::load(archive.root().part("part"), encoder, space))
                .map_err(|cause| Error::data(format!("this is no part that this encoder made: {cause}")))?;
            if !part.rows.is_empty() {
                whole.rows.extend(part.rows);
                whole.points.append(&part.points);
            }
            whole.skipped = whole.skipped.saturating_add(part.skipped);
            whole.cause = whole.cause.or(part.cause);
        }
        Ok(whole)
    }

    /// A list for each field, as a record for each of a million rows would be slow and large.
    fn save(&self) -> Record<'_> {
        let tokens = (self.rows.iter().enumerate())
            .filter_map(|(place, row)| Some(row.tokens.as_ref()?.save().with("row", &place)));
        Record::new()
            .with("points", self.points.save())
            .with("labels", &self.list(|row| row.labels.clone()))
            .with("ratings", &self.list(|row| row.ratings.clone()))
            .with_column("weights", self.rows.iter().map(|row| row.weight))
            .with("groups", &self.list(|row| row.group.clone()))
            .with("times", &self.list(|row| row.time))
            .with("texts", &self.list(|row| Some(row.text.as_ref()?.text.clone())))
            .with("parses", &self.list(|row| row.text.as_ref()?.parse.clone()))
            .with_each("tokens", tokens)
            .with("skipped", &self.skipped)
            .with("cause", &self.cause)
    }

    fn list<T: Plain>(&self, field: impl Fn(&Row) -> T) -> Vec<T> {
        self.rows.iter().map(field).collect()
    }

    fn load(from: Reader, encoder: &Encoder, space: &FeatureSpace) -> Result<Self> {
        let points = Points::load(from.part("points"), .., 0)?;
        let count = points.len();
        from.ensure(
            count == 0 || points.codes.columns() == space.dimensions(),
            "has points of another size",
        )?;
        let mut labels = from.list("labels", count)?;
        let mut ratings = from.list("ratings", count)?;
        let weights = from.column("weights", count)?;
        let mut groups = from.list("groups", count)?;
        let times = from.list("times", count)?;
        let mut texts: Vec<Option<String>> = from.list("texts", count)?;
        let mut parses = from.list("parses", count)?;
        let row = |at: usize| Row {
            labels: take(&mut labels[at]),
            ratings: take(&mut ratings[at]),
            weight: weights[at],
            group: take(&mut groups[at]),
            time: times[at],
            text: texts[at].take().map(|text| Text { text, parse: take(&mut parses[at]) }),
            tokens: None,
        };
        let mut rows: Vec<Row> = (0..count).map(row).collect();
        from.each("tokens", .., |from| {
            let place = from.within("row", 0..count)?;
            rows[place].tokens = Some(Tokens::load(from, encoder)?);
            Ok(())
        })?;
        Ok(Self { rows, points, skipped: from.within("skipped", ..=MAX_COUNT)?, cause: from.get("cause")? })
    }
}

impl Row {
    pub fn new(example: &Example, keep_text: bool, tokens: Option<Tokens>) -> Self {
        let Example { input, target, weight, group, time, .. } = example;
        let ratings = if let Target::Ratings(ratings) = target { &ratings[..] } else { &[] };
        Self {
            labels: target.labels().to_vec(),
            ratings: ratings.iter().map(|&rating| (!rating.is_nan()).then_some(rating)).collect(),
            weight: *weight,
            group: group.clone(),
            time: *time,
            text: texts(&[input]).pop().filter(|_| keep_text).cloned(),
            tokens,
        }
    }

    /// The example and its tokens. An input that did not come is empty, and no branch reads it.
    pub fn open(self, row: u64, schema: &Schema) -> (Example, Option<Tokens>) {
        let Self { mut labels, ratings, weight, group, time, text, tokens } = self;
        let target = match schema.task {
            Task::Class | Task::Mask => labels.pop().map_or(Target::Unknown, Target::Class),
            Task::Multilabel => Target::Labels(labels),
            Task::Rating => {
                Target::Ratings(ratings.iter().map(|rating| rating.unwrap_or(f32::NAN)).collect())
            }
        };
        let empty = if schema.kind == Kind::Vector { Input::Vector(Vec::new()) } else { "".into() };
        let input = text.map_or(empty, Input::Text);
        (Example { weight, group, time, ..Example::new(Id::Row(row), input, target) }, tokens)
    }
}
