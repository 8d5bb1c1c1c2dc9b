//! A target as results show it.

use std::fmt;

use serde::Serialize;

use crate::{Answer, Named, Target};

/// A target with the names of its ratings.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Stated {
    /// A class.
    Class(String),
    /// A set of labels.
    Labels(Vec<String>),
    /// Ratings.
    Ratings(Named<f32>),
}

impl Stated {
    /// `target`, as a model with these `outputs` would put it.
    pub fn new(outputs: &[String], target: &Target) -> Self {
        match target {
            Target::Class(class) => Self::Class(class.clone()),
            Target::Ratings(values) => Self::Ratings(Named::new(&outputs.into(), values.clone())),
            other => Self::Labels(other.labels().to_vec()),
        }
    }
}

impl From<Answer> for Stated {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Class { label, .. } => Self::Class(label.unwrap_or_default()),
            Answer::Labels { labels, .. } => Self::Labels(labels),
            Answer::Ratings { ratings, .. } => Self::Ratings(ratings),
        }
    }
}

impl fmt::Display for Stated {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Class(class) => f.write_str(class),
            Self::Labels(labels) => f.write_str(&labels.join("|")),
            Self::Ratings(ratings) => f.write_str(
                &ratings
                    .iter()
                    .filter(|(_, value)| !value.is_nan())
                    .map(|(name, value)| format!("{name} {value:.2}"))
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
        }
    }
}
