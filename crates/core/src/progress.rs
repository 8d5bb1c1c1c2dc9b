//! How a long computation reports its progress, and learns that it should stop.

use crate::Result;

/// Receives the progress of a computation, on any thread.
pub trait Progress: Sync {
    /// A stage of `steps` steps begins.
    fn stage(&self, name: &str, steps: usize);

    /// The stage has done `steps` more steps. An error ends the computation.
    fn advance(&self, steps: usize) -> Result<()>;
}

/// The [`Progress`] of a computation that nobody follows or stops.
pub struct Unwatched;

impl Progress for Unwatched {
    fn stage(&self, _name: &str, _steps: usize) {}

    fn advance(&self, _steps: usize) -> Result<()> {
        Ok(())
    }
}

/// The outcome of a computation that fails only if its [`Progress`] stops it.
pub(crate) fn to_the_end<T>(compute: impl FnOnce(&dyn Progress) -> Result<T>) -> T {
    compute(&Unwatched).expect("nothing stops an unwatched computation")
}
