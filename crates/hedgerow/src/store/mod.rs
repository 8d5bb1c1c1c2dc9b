//! Model files: their [`format`], how they are replaced on [`disk`], and the [`journal`] beside them.

pub(crate) mod disk;
pub(crate) mod format;
pub(crate) mod journal;
mod restore;
