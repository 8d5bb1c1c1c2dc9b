//! Model files: how they are replaced on [`disk`], and the [`journal`] beside them.

mod access;
mod disk;
mod file;
mod journal;

pub use self::file::ModelFile;
