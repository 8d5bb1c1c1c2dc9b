//! What comes after training: learning more, noticing drift, and finding faults in labelled data.

mod learn;

pub use self::learn::{Learned, Lesson};
