//! How much a file may hold. docs/inputs.md states the same figures.

use crate::Error;

/// Bytes in a line, a row, or a text file in a folder.
pub(super) const ROW_BYTES: usize = 16 << 20;
/// Bytes of a picture on a pipe.
pub(super) const PICTURE_BYTES: u64 = 128 << 20;
/// Columns in a table.
pub(super) const COLUMNS: usize = 100_000;
/// Levels in a parse tree.
pub(super) const TREE_DEPTH: usize = 1000;
/// Values in all the windows of a file, which overlap and so can outgrow it.
pub(super) const WINDOW_VALUES: usize = 1 << 30;

pub(super) fn row_too_long() -> Error {
    Error::data(format!("the row is longer than the limit of {} MiB", ROW_BYTES >> 20))
        .with_help("put one example on each line")
}

pub(super) fn too_many_columns() -> Error {
    Error::data(format!("there are more columns than the limit of {COLUMNS}"))
        .with_help("put one example, or one time step, in each row")
}

/// Refuses compressed data that is larger when unpacked than real spreadsheets and Parquet files get.
pub(super) fn check_unpacked(packed: u64, unpacked: u64) -> Result<(), Error> {
    /// A small file can hold nothing but repeats, and does no harm.
    const ALWAYS_ALLOWED: u64 = 64 << 20;
    const RATIO: u64 = 200;
    if unpacked <= ALWAYS_ALLOWED.max(packed.saturating_mul(RATIO)) {
        return Ok(());
    }
    Err(Error::data(format!(
        "{packed} bytes unpack to {unpacked}, past the limit of {RATIO} times their size"
    ))
    .with_help("save the table as CSV"))
}
