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
mod blend;
mod error;
mod example;
mod explain;
mod fast;
mod identity;
mod linear;
mod model;
mod monitor;
mod neighbours;
mod outputs;
mod prediction;
mod preset;
mod store;
mod train;
mod tuned;

pub mod augment;
pub mod masks;
pub mod metrics;
pub mod read;

// Open to the benchmarks and the other crates of this workspace, but no part of the API.
#[doc(hidden)]
pub mod encode;
#[doc(hidden)]
pub mod idn;
#[doc(hidden)]
pub mod network;
#[doc(hidden)]
pub mod regional;
#[doc(hidden)]
pub mod regions;

pub use adapt::{
    Alarm, Cause, Changed, Finding, Issue, Learned, Lesson, Stated, Stretch, WatchOptions, WatchSummary,
    Watcher, audit,
};
pub use augment::Augment;
pub use encode::Backbone;
pub use error::{Error, ErrorKind, Result};
pub use example::{Break, Example, Id, Image, Input, Kind, Series, Target, Task, Text};
pub use explain::{Content, Examples, Explanation, Neighbour, Passage, Place, Region};
pub use idn::Solver;
pub use metrics::Evaluation;
pub use model::{BranchInfo, Info, Model, ModelFile, OutputInfo};
pub use monitor::{Monitor, Observer};
#[doc(hidden)]
pub use neighbours::Index;
pub use prediction::{Answer, Named, Prediction};
pub use preset::Preset;
pub use read::Dataset;
pub use train::{CrossValidation, Curve, Method, SharedEncoder, Spread, TrainOptions, Training, crossval};
