//! Train classifiers and rating models for text, images and time series in seconds on a CPU.

mod error;
mod example;
mod monitor;
mod neighbours;

pub mod encode;
pub mod idn;
pub mod network;
pub mod read;
pub mod regional;
pub mod regions;

pub use error::{Error, ErrorKind, Result};
pub use example::{Break, Example, Id, Image, Input, Kind, Series, Target, Task, Text};
pub use monitor::{Monitor, Observer};
