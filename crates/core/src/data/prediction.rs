//! A model's answer for one input.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::{Error, Result, Setting, Target, Task, message};

/// Below this familiarity an input counts as unfamiliar.
pub const UNFAMILIAR: f32 = 0.05;

/// A model's answer for one input. It serialises as a line of `hedgerow predict --json`, less the id.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prediction {
    /// The class, labels or ratings.
    #[serde(flatten)]
    pub answer: Answer,
    /// The share of held-out training examples that look stranger to the model than this input.
    pub familiarity: f32,
    /// Whether `familiarity` is below 0.05.
    pub unfamiliar: bool,
}

/// The part of a [`Prediction`] that depends on the task.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Answer {
    /// One of several classes.
    Class {
        /// The likeliest class, or `None` after [`Prediction::abstain_below`].
        label: Option<String>,
        /// The likeliest class's score.
        confidence: f32,
        /// A calibrated probability for every class.
        scores: Named<f32>,
    },
    /// Any number of labels.
    Labels {
        /// The labels whose scores pass their thresholds, likeliest first.
        labels: Vec<String>,
        /// A calibrated probability for every label.
        scores: Named<f32>,
    },
    /// One or more numbers.
    Ratings {
        /// The expected value of each rating.
        ratings: Named<f32>,
        /// A range that holds each true value about 90% of the time.
        intervals: Named<[f32; 2]>,
    },
}

impl Prediction {
    /// The predicted class, if this is a class and the model has not abstained.
    pub fn label(&self) -> Option<&str> {
        if let Answer::Class { label, .. } = &self.answer { label.as_deref() } else { None }
    }

    /// A number for each of the model's outputs: its score or its rating.
    pub fn values(&self) -> &Named<f32> {
        match &self.answer {
            Answer::Class { scores, .. } | Answer::Labels { scores, .. } => scores,
            Answer::Ratings { ratings, .. } => ratings,
        }
    }

    /// Fails unless the predictions for `task` can [abstain below](Self::abstain_below) `confidence`.
    pub fn check_min_confidence(confidence: f32, task: Task) -> Result<()> {
        if task == Task::Rating {
            return Err(Error::usage("ratings have no confidence")
                .with_help(message!("drop {}, and use the intervals", Setting::MinConfidence)));
        }
        if !(0.0..=1.0).contains(&confidence) {
            return Err(Error::usage(message!(
                "{} takes a number from 0 to 1, not {confidence}",
                Setting::MinConfidence
            )));
        }
        Ok(())
    }

    /// Withholds labels that score below `confidence`, and all labels if the input is unfamiliar.
    pub fn abstain_below(&mut self, confidence: f32) {
        let trusted = |score: f32| score >= confidence && !self.unfamiliar;
        match &mut self.answer {
            Answer::Class { label, confidence, .. } => *label = label.take().filter(|_| trusted(*confidence)),
            Answer::Labels { labels, scores } => {
                labels.retain(|label| scores.get(label).is_some_and(trusted))
            }
            Answer::Ratings { .. } => {}
        }
    }

    /// Whether this misses `truth`: another class, a likeliest label that is not among the true ones, or
    /// a rating outside its interval.
    pub fn misses(&self, truth: &Target) -> bool {
        match (&self.answer, truth) {
            (Answer::Ratings { intervals, .. }, Target::Ratings(values)) => {
                intervals.values().iter().zip(values).any(|([low, high], value)| value < low || value > high)
            }
            (Answer::Labels { labels, .. }, _) => {
                labels.first().map_or(!truth.labels().is_empty(), |label| !truth.labels().contains(label))
            }
            _ => self.label() != truth.labels().first().map(String::as_str),
        }
    }
}

/// A value for each of a model's outputs. It serialises as a map from their names.
#[derive(Clone, Debug, PartialEq)]
pub struct Named<T> {
    names: Arc<[String]>,
    values: Vec<T>,
}

impl<T: Copy> Named<T> {
    /// Pairs `names` and `values` by their places.
    pub fn new(names: &Arc<[String]>, values: Vec<T>) -> Self {
        Self { names: Arc::clone(names), values }
    }

    /// The names, in the model's order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The values, in the model's order.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The value for one name.
    pub fn get(&self, name: &str) -> Option<T> {
        self.iter().find_map(|(other, value)| (other == name).then_some(value))
    }

    /// Each name with its value, in the model's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, T)> {
        self.names.iter().map(String::as_str).zip(self.values.iter().copied())
    }
}

impl Named<f32> {
    /// Each name with its value, greatest first.
    pub fn ranked(&self) -> Vec<(&str, f32)> {
        let mut ranked: Vec<_> = self.iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }
}

impl<T: Copy + Serialize> Serialize for Named<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
