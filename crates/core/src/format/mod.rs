//! The model file: a manifest in JSON and its tensors, in one checksummed safetensors file.
//!
//! Each component has a `save`, which lists its fields in a [`Record`], and a `load`, which takes them from a
//! [`Reader`] and checks them against the sizes that its owner expects. They are in the `saved.rs` of the
//! component's folder. A [`Draft`] streams a record to a file, and an [`Archive`] reads a file back.
//!
//! A new field takes a line in each. Files from before it lack the key, and so give `None`:
//!
//! ```
//! # use hedgerow_core::format::{Archive, Draft, Record};
//! # fn main() -> hedgerow_core::data::Result<()> {
//! let bytes = Draft::new(Record::new().with("margin", &Some(0.5f32)))?.to_bytes();
//!
//! let archive = Archive::from_bytes(&bytes)?;
//! assert_eq!(archive.root().get::<Option<f32>>("margin")?, Some(0.5));
//! assert_eq!(archive.root().get::<Option<f32>>("later")?, None);
//! # Ok(())
//! # }
//! ```
//!
//! Unknown keys are ignored, so raise [`VERSION`] if a release that lacks the field would answer wrongly.

mod container;
mod data;
mod plain;
mod reader;
mod record;
mod tensor;
#[cfg(test)]
mod tests;
mod v1;

use std::fmt::Display;

pub use self::container::{SIGNATURE_END, is_ours, read_header};
pub use self::data::{load_schema, save_schema};
pub use self::plain::Plain;
pub(crate) use self::plain::words;
pub use self::reader::{Archive, Extent, Reader};
pub use self::record::{Draft, Field, Record};
pub use self::tensor::Element;
use crate::data::{Error, ErrorKind};

/// The format that this release writes. Every earlier one must still open.
pub const VERSION: u64 = 2;
/// The most that a model may take, in its file and once its shared tensors are copied out.
pub(crate) const MAX_BYTES: u64 = 8 << 30;
/// The most that a row number or a tally may be. Adding two cannot overflow.
pub const MAX_COUNT: u64 = 1 << 62;
/// The key of the manifest's list of encoders. An encoder's id is its place there.
const ENCODERS: &str = "encoders";

/// The path of the field `key` of the record at `path`, which names it in errors and names its tensor.
fn join(path: &str, key: impl Display) -> String {
    if path.is_empty() { key.to_string() } else { format!("{path}.{key}") }
}

fn check_size(bytes: u64) -> crate::data::Result<()> {
    if bytes > MAX_BYTES {
        let message = format!("the model takes {bytes} bytes, and the limit is {} GiB", MAX_BYTES >> 30);
        return Err(Error::new(ErrorKind::Model, message).with_help("use a smaller backbone"));
    }
    Ok(())
}

fn not_a_model() -> Error {
    Error::new(ErrorKind::Model, "this is not a hedgerow model")
        .with_help("name a file that a trained model was saved to; the model comes before the data")
}

fn damaged(cause: impl Display) -> Error {
    Error::new(ErrorKind::Model, format!("the model is cut short or damaged: {cause}"))
        .with_help("copy or download the file again, or train it again")
}

fn unwritable(cause: impl Display) -> Error {
    Error::new(ErrorKind::Model, format!("the model was not saved: {cause}"))
}
