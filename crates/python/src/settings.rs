//! An estimator's parameters as the library's options.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use hedgerow::{Backbone, Error, Mention, Result, Setting, TrainOptions};
use pyo3::prelude::*;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    preset: String,
    method: String,
    backbone: PathBuf,
    word_vectors: Option<PathBuf>,
    image_size: Option<usize>,
    time_limit: Option<f64>,
    augment: String,
    balance: bool,
    epochs: Option<usize>,
    depth: Option<u8>,
    attention: bool,
    solver: Option<String>,
    random_state: u64,
}

impl Settings {
    pub fn options(self) -> Result<TrainOptions> {
        let duration = |seconds| {
            let limit = Duration::try_from_secs_f64(seconds).ok().filter(|limit| !limit.is_zero());
            limit.ok_or_else(|| Error::usage("time_limit must be a positive number of seconds"))
        };
        Ok(TrainOptions {
            preset: choice("preset", &self.preset, "fast, default or best")?,
            method: choice("method", &self.method, "blend, regional or idn")?,
            backbone: Backbone::from(&*self.backbone.to_string_lossy()),
            word_vectors: self.word_vectors,
            image_size: self.image_size,
            seed: self.random_state,
            time_limit: self.time_limit.map(duration).transpose()?,
            augment: choice("augment", &self.augment, "auto, sfgan or none")?,
            balance: self.balance,
            depth: self.depth,
            no_attention: !self.attention,
            solver: self.solver.map(|name| choice("solver", &name, "adam or admm")).transpose()?,
            epochs: self.epochs,
            ..TrainOptions::default()
        })
    }
}

/// An option of the library as it is written in Python.
pub fn parameter(option: &Mention) -> String {
    use Setting::*;
    let value = option.value.as_ref().map(|value| match value.parse::<u64>() {
        Ok(number) => number.to_string(),
        Err(_) => format!("{value:?}"),
    });
    match option.setting {
        name @ (Input | Target | Id | Group | Time | Task | LabelSeparator | Window | Stride | Horizon
        | Flat | DateOrder | Sheet | SkipBadRows) => {
            value.map_or(format!(r#"read["{name}"]"#), |value| format!(r#"read={{"{name}": {value}}}"#))
        }
        NoAttention => "attention=False".into(),
        Seed => "`random_state`".into(),
        name => value.map_or(format!("`{name}`"), |value| format!("{name}={value}")),
    }
}

fn choice<T: FromStr>(parameter: &str, name: &str, choices: &str) -> Result<T> {
    name.parse().map_err(|_| Error::usage(format!("{parameter} must be {choices}, not {name:?}")))
}
