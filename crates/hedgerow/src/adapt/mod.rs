//! What comes after training: learning more, noticing drift, and finding faults in labelled data.

mod audit;
mod drift;
#[cfg(test)]
mod growth_tests;
mod learn;
mod outdated;
mod tally;
mod watch;

pub use self::audit::{Finding, Issue, audit};
pub use self::drift::Cause;
pub use self::learn::{Learned, Lesson};
pub use self::tally::{Stretch, WatchSummary};
pub use self::watch::{Alarm, Changed, WatchOptions, Watcher};
