//! All that a prediction of hedgerow needs. It has no network client, no table reader and no clock.
//!
//! Programs should use the `hedgerow` crate. This one is its inside, and may change in any release.
//!
//! A [`Predictor`](predictor::Predictor) [encodes](encode) an input, asks the [`neighbours`] and the frozen
//! [`branches`] about it, and lets the [`ensemble`] stack their scores into a [`Prediction`]. Pictures with a
//! class for each pixel have a model of their own, in [`masks`]. Both are saved in the [`format`](mod@format).

// What the `hedgerow` crate passes on to users is documented there or in `data` and `explain`.
#![allow(missing_docs)]
// A model is never empty, so nothing would ask.
#![allow(clippy::len_without_is_empty)]

#[warn(missing_docs)]
pub mod data;
#[warn(missing_docs)]
pub mod explain;

pub mod branches;
pub mod encode;
pub mod ensemble;
pub mod format;
pub mod masks;
pub mod neighbours;
pub mod predictor;
pub mod progress;

use data::{
    Answer, Break, Error, ErrorKind, Example, Id, Image, Input, Kind, Named, Prediction, Result, Series,
    Setting, Stated, Target, Task, Text,
};
