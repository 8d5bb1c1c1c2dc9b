//! Inputs, targets, predictions and errors: the words that every other part speaks.

mod error;
mod example;
mod identity;
mod line;
mod message;
mod outputs;
mod prediction;
mod schema;
mod spelling;
mod stated;

pub use self::error::{Error, ErrorKind, Result};
pub use self::example::{Break, Example, Id, Image, Input, Kind, Series, Target, Task, Text};
pub use self::identity::{Identity, hash_group, hash_numbers, shuffled};
pub use self::line::Line;
pub use self::message::{Draft, Mention, Message, Setting};
pub use self::outputs::{MOST_CLASSES, Outputs, Scale, labels_in};
pub use self::prediction::{Answer, Named, Prediction, UNFAMILIAR};
pub use self::schema::{DateOrder, FileLayout, Schema, Trend, Windows};
pub use self::spelling::Spellings;
pub use self::stated::Stated;
