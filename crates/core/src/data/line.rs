//! The JSON that every interface gives for one input.

use serde::Serialize;

use super::{Error, Id};

/// A line of `hedgerow predict --json` or `hedgerow explain --json`: the answer for a row, or why there is none.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Line<'a, T> {
    /// The row, unless the line's place in a list says which it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<&'a Id>,
    /// A prediction or an explanation, whose fields become the line's.
    #[serde(flatten)]
    pub answer: Option<&'a T>,
    /// Why there is no answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl<'a, T> Line<'a, T> {
    /// The line for the row called `id`.
    pub fn new(id: impl Into<Option<&'a Id>>, outcome: Result<&'a T, &Error>) -> Self {
        Self { id: id.into(), answer: outcome.ok(), error: outcome.err().map(ToString::to_string) }
    }
}
