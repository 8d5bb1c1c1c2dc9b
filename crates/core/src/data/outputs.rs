//! The classes, labels or ratings that a model answers with, and targets as rows of numbers.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use half::f16;
use hedgerow_nn::Matrix;
use hedgerow_nn::loss::Loss;
use rustc_hash::FxHashMap;

use super::{Schema, Spellings};
use crate::{Error, Result, Setting, Target, Task, message};

/// The most classes or labels in a model, those learned later included.
pub const MOST_CLASSES: usize = 10_000;

/// The names of a model's outputs and, for ratings, their scales.
#[derive(Clone, Debug)]
pub struct Outputs {
    /// The task.
    pub task: Task,
    /// The classes, labels or ratings, in the order of every row of targets or scores.
    pub names: Arc<[String]>,
    /// For ratings, how each is standardised.
    pub scales: Vec<Scale>,
}

/// How one rating is standardised, and the range that it was seen to take.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub(crate) mean: f64,
    pub(crate) deviation: f64,
    pub(crate) least: f32,
    pub(crate) greatest: f32,
}

impl Scale {
    fn fit(values: &[f32]) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().map(|&value| f64::from(value)).sum::<f64>() / count;
        let variance = values.iter().map(|&value| (f64::from(value) - mean).powi(2)).sum::<f64>() / count;
        let deviation = if variance > 0.0 { variance.sqrt() } else { 1.0 };
        let mut scale = Self { mean, deviation, least: values[0], greatest: values[0] };
        values.iter().for_each(|&value| scale.cover(value));
        scale
    }

    fn cover(&mut self, value: f32) {
        (self.least, self.greatest) = (self.least.min(value), self.greatest.max(value));
    }

    fn standardise(self, rating: f32) -> f32 {
        (((f64::from(rating) - self.mean) / self.deviation) as f32).clamp(f16::MIN.into(), f16::MAX.into())
    }

    /// The rating for a standard score, kept within the range of the training data.
    pub fn restore(self, score: f32) -> f32 {
        ((self.mean + self.deviation * f64::from(score)) as f32).clamp(self.least, self.greatest)
    }
}

impl Outputs {
    /// The outputs that `targets` call for.
    pub fn fit(schema: &Schema, targets: &[&Target]) -> Result<Self> {
        let mut outputs = Self { task: schema.task, names: Arc::default(), scales: Vec::new() };
        if schema.task == Task::Rating {
            outputs.names = schema.targets.clone().into();
            for (index, name) in schema.targets.iter().enumerate() {
                let values: Vec<f32> =
                    (targets.iter().filter_map(|target| ratings(target).get(index).copied()))
                        .filter(|value| !value.is_nan())
                        .collect();
                if values.is_empty() {
                    return Err(Error::data(format!("no example has a value for the rating {name:?}"))
                        .with_help(message!("name the columns that hold ratings with {}", Setting::Target)));
                }
                outputs.scales.push(Scale::fit(&values));
            }
        }
        outputs.admit(targets)?;
        if outputs.names.is_empty() {
            return Err(Error::data("no example has a label"));
        }
        Ok(outputs)
    }

    /// Checks that `targets` suit the task, and appends the labels that are new.
    pub fn admit(&mut self, targets: &[&Target]) -> Result<()> {
        for target in targets {
            self.check(target)?;
            self.scales.iter_mut().zip(ratings(target)).for_each(|(scale, &value)| scale.cover(value));
        }
        let mut new: BTreeSet<&String> = targets.iter().flat_map(|target| target.labels()).collect();
        for name in self.names.iter() {
            new.remove(name);
        }
        let mut new: Vec<String> = new.into_iter().cloned().collect();
        // Labels such as 1 to 10 belong in the order of their values.
        let value = |name: &String| name.parse::<f64>().unwrap_or(f64::INFINITY);
        new.sort_by(|a, b| value(a).total_cmp(&value(b)));
        let count = self.names.len() + new.len();
        if count > MOST_CLASSES {
            return Err(Error::data(format!("there are {count} classes, and the limit is {MOST_CLASSES}"))
                .with_help(message!(
                    "check that {} names the right column; for numbers, pass {}",
                    Setting::Target,
                    Setting::Task.is("rating")
                )));
        }
        self.names = self.names.iter().cloned().chain(new).collect();
        Ok(())
    }

    /// A lone `target`, with its labels spelled as these outputs are.
    pub fn spelled<'a>(&self, target: &'a Target) -> Cow<'a, Target> {
        if target.labels().iter().all(|label| self.names.contains(label)) {
            return Cow::Borrowed(target);
        }
        Spellings::find([target], &self.names).of(target)
    }

    /// Fails unless `target` is of this task.
    pub fn check(&self, target: &Target) -> Result<()> {
        match (self.task, target) {
            (Task::Class, Target::Class(_)) | (Task::Multilabel, Target::Labels(_)) => Ok(()),
            (Task::Rating, Target::Ratings(values)) if values.iter().any(|value| value.is_infinite()) => {
                Err(Error::data("a rating is infinite"))
            }
            (Task::Rating, Target::Ratings(values)) if values.len() == self.names.len() => Ok(()),
            (Task::Rating, _) => Err(Error::data(format!("each example needs the ratings {:?}", self.names))),
            (task, _) => Err(Error::data(format!("an example's target does not suit a {task} model"))),
        }
    }

    /// How many there are: at least one.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// How many inputs to answer at once, so that each table of their scores takes at most 8 MB.
    pub fn batch_rows(&self) -> usize {
        (1usize << 21).div_ceil(self.len())
    }

    /// What training minimises for the task.
    pub fn loss(&self) -> Loss {
        match self.task {
            Task::Class | Task::Mask => Loss::CrossEntropy,
            Task::Multilabel => Loss::Binary,
            Task::Rating => Loss::Squared,
        }
    }

    /// A row for each of `targets`, all of which have been admitted.
    pub fn encode(&self, targets: &[&Target]) -> Matrix<f16> {
        let columns: FxHashMap<&String, usize> = self.names.iter().zip(0..).collect();
        let mut rows = Matrix::zeros(targets.len(), self.len());
        for (row, target) in rows.iter_rows_mut().zip(targets) {
            target.labels().iter().for_each(|label| row[columns[label]] = f16::ONE);
            for ((cell, scale), &rating) in row.iter_mut().zip(&self.scales).zip(ratings(target)) {
                *cell = f16::from_f32(scale.standardise(rating));
            }
        }
        rows
    }

    /// Predicted scores or ratings on the scale of [`Self::encode`].
    pub fn standardise(&self, values: &[f32]) -> Vec<f32> {
        let mut values = values.to_vec();
        values.iter_mut().zip(&self.scales).for_each(|(value, scale)| *value = scale.standardise(*value));
        values
    }

    /// The target that a row of [`Self::encode`] stands for. Ratings keep about three digits.
    pub fn decode(&self, row: &[f16]) -> Target {
        let mut labels = labels_in(row).map(|output| self.names[output].clone());
        match self.task {
            Task::Class | Task::Mask => labels.next().map_or(Target::Unknown, Target::Class),
            Task::Multilabel => Target::Labels(labels.collect()),
            Task::Rating => Target::Ratings(
                self.scales.iter().zip(row).map(|(scale, z)| scale.restore(z.to_f32())).collect(),
            ),
        }
    }
}

/// The outputs that are set in a one-hot or multi-hot row.
pub fn labels_in(row: &[f16]) -> impl Iterator<Item = usize> {
    (0..row.len()).filter(|&output| row[output].to_bits() == f16::ONE.to_bits())
}

fn ratings(target: &Target) -> &[f32] {
    if let Target::Ratings(values) = target { values } else { &[] }
}
