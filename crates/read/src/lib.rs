//! Reads users' files into [`Example`]s.
//!
//! [`Dataset`] reads labelled data whole, and [`Rows`] streams inputs for a trained model. Both take the same
//! path, whatever the file:
//!
//! 1. `forms` recognises the content and presents it as a `Table` of rows.
//! 2. `guess` gives each column a role by the rules in docs/inputs.md, and `task` chooses the task. What they
//!    chose is the [`Schema`], by which `matching` finds the same columns in later files.
//! 3. `convert` turns a row into an example. Where a row is one time step, `recording` joins the steps.

mod cell;
mod columns;
mod convert;
mod dataset;
mod dates;
mod forms;
mod guess;
mod header;
mod limits;
mod lines;
mod matching;
mod names;
mod options;
mod recording;
mod rows;
mod source;
mod spelling;
mod table;
mod task;
mod word_vectors;

pub use convert::{RowError, join_texts};
pub use dataset::Dataset;
use hedgerow_core::data::{
    Break, Error, ErrorKind, Example, Id, Image, Input, Kind, Message, Result, Series, Setting, Target, Task,
    Text,
};
pub use hedgerow_core::data::{DateOrder, FileLayout, Schema, Trend, Windows};
use hedgerow_core::message;
pub use options::ReadOptions;
pub use rows::Rows;
pub use source::Progress;
pub use word_vectors::WordVectors;
