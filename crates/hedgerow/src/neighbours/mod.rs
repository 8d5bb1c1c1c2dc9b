//! The neighbourhood.

pub(crate) mod search;
