//! Train classifiers and rating models for text, images and time series in seconds on a CPU.
//!
//! ```
//! use hedgerow::{Backbone, Dataset, Example, Id, Model, Monitor, Target, TrainOptions};
//!
//! # fn main() -> hedgerow::Result<()> {
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
//! let dataset = Dataset::read("samples/tickets.csv", &Default::default())?;
//! // The default backbone is much better, but is a download.
//! let options = TrainOptions { backbone: Backbone::None, ..Default::default() };
//! let monitor = Monitor::default();
//! let mut model = Model::train(&dataset, &options, &monitor)?;
//! assert_eq!(model.predict("I forgot my password")?.label(), Some("account"));
//!
//! let praise = Example::new(Id::Row(1), "thank you so much", Target::Class("praise".into()));
//! model.learn(&[praise], &monitor)?;
//! assert_eq!(model.predict("Thank you so much!")?.label(), Some("praise"));
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Read a file or folder | [`Dataset::read`], or [`read::Rows`] for a stream |
//! | Train, predict, save and load | [`Model`], with [`TrainOptions`] |
//! | Measure | [`Model::evaluate`], [`crossval`] |
//! | See why | [`Model::explain`] |
//! | Keep learning | [`Model::learn`], [`ModelFile`], [`Watcher`] |
//! | Find wrong labels | [`audit`] |
//! | Show progress, or stop early | [`Observer`], in a [`Monitor`] |
//!
//! Work runs on the current [rayon] pool.

mod adapt;
mod backbones;
mod counts;
mod fit;
mod model;
mod monitor;
mod recipe;
mod store;
mod train;
mod usable;

pub mod augment;
pub mod metrics;

// The command draws its reports with this. It is no part of the API.
#[doc(hidden)]
pub mod chart;

/// Pixel masks: a class for every pixel of a picture.
pub mod masks {
    pub use crate::metrics::masks::{ClassScore, MaskScore};
    pub use crate::model::{MaskInfo, MaskTraining, Segmenter};
    pub use crate::train::masks::{MaskCrossValidation, crossval};
}

/// What the benchmarks time by itself. It is no part of the API.
#[cfg(feature = "bench")]
pub mod bench {
    pub use crate::augment::rows::Generated;
    pub use crate::backbones::{open_image, open_text};
    pub use crate::fit::{Labelled, TrainingData, idn, network, regional};
}

pub use adapt::{
    Alarm, Cause, Changed, Finding, Issue, Learned, Lesson, Stretch, WatchOptions, WatchSummary, Watcher,
    audit,
};
pub use augment::Augment;
pub use backbones::BackboneRevision;
pub use fit::Epoch;
pub use fit::idn::Solver;
pub use hedgerow_core::data::{
    Answer, Break, Error, ErrorKind, Example, Id, Image, Input, Kind, Line, Mention, Message, Named,
    Prediction, Result, Series, Setting, Stated, Target, Task, Text,
};
pub use hedgerow_core::explain::{Content, Examples, Explanation, Neighbour, Passage, Place, Region};
pub use hedgerow_core::message;
#[doc(inline)]
pub use hedgerow_read as read;
pub use metrics::Evaluation;
pub use model::{
    BranchInfo, Curve, HeldOutScore, Info, Model, OutputInfo, Provenance, RecordedOptions, Training,
};
pub use monitor::{Monitor, Observer};
pub use read::Dataset;
pub use recipe::{Backbone, Method, Preset, TrainOptions};
pub use store::ModelFile;
pub use train::{CrossValidation, SharedEncoder, Spread, crossval};
