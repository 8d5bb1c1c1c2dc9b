//! Train classifiers and rating models for text, images and time series in seconds on a CPU.

mod adapt;
mod blend;
mod error;
mod example;
mod explain;
mod identity;
mod linear;
mod model;
mod monitor;
mod neighbours;
mod outputs;
mod prediction;
mod store;
mod train;

pub mod encode;
pub mod idn;
pub mod masks;
pub mod metrics;
pub mod network;
pub mod read;
pub mod regional;
pub mod regions;

pub use adapt::{
    Alarm, Cause, Changed, Finding, Issue, Learned, Lesson, Stated, Stretch, WatchOptions, WatchSummary,
    Watcher, audit,
};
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
pub use read::Dataset;
pub use train::{CrossValidation, Curve, Method, Spread, TrainOptions, Training, crossval};

pub(crate) fn knob(name: &str, default: f32) -> f32 {
    static KNOBS: std::sync::LazyLock<Vec<(String, f32)>> = std::sync::LazyLock::new(|| {
        std::env::vars()
            .filter_map(|(k, v)| Some((k.strip_prefix("K_")?.to_owned(), v.parse().ok()?)))
            .collect()
    });
    KNOBS.iter().find(|k| k.0 == name).map_or(default, |k| k.1)
}
