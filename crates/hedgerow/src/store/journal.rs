//! Lessons appended beside a model, so that a correction is durable without rewriting the backbone.
//!
//! The file is a run of entries, each a length and then a value in the model [`format`](super::format).
//! An entry names the checksum of the model that it follows, so a journal that outlives a save is ignored.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use hedgerow_core::format;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::disk;
use crate::{Error, ErrorKind, Result};

/// The journal of one model file.
#[derive(Debug)]
pub(crate) struct Journal {
    path: PathBuf,
    model_checksum: u64,
    /// Where the last whole entry ends.
    end: u64,
}

impl Journal {
    /// The bytes of the journal of the model at `model`. Read them before the model: a save in between
    /// then makes them stale instead of making them vanish.
    pub fn bytes(model: &Path) -> Result<Vec<u8>> {
        match fs::read(path_for(model)) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io(path_for(model), cause)),
            bytes => Ok(bytes.unwrap_or_default()),
        }
    }

    /// The journal in `bytes`, and its entries for the model with this checksum.
    pub fn parse<T: DeserializeOwned>(
        model: &Path,
        model_checksum: u64,
        bytes: &[u8],
    ) -> Result<(Self, Vec<T>)> {
        let mut journal = Self { path: path_for(model), model_checksum, end: 0 };
        let (mut entries, mut rest) = (Vec::new(), bytes);
        while let Some((length, after)) = rest.split_first_chunk()
            && let Some((entry, after)) = after.split_at_checked(u64::from_le_bytes(*length) as usize)
        {
            match format::decode::<(u64, T)>(entry) {
                Ok((follows, entry)) if follows == model_checksum => entries.push(entry),
                // A crash can leave only the last entry unfinished, and that one was never acknowledged.
                Err(_) if after.iter().any(|&byte| byte != 0) => {
                    return Err(Error::new(ErrorKind::Model, "this journal of corrections is damaged")
                        .in_file(&journal.path)
                        .with_help("restore it, or delete it to open the model without its corrections"));
                }
                _ => break,
            }
            rest = after;
            journal.end = (bytes.len() - rest.len()) as u64;
        }
        Ok((journal, entries))
    }

    /// Deletes the journal of a model that has just been saved with this checksum.
    pub fn clear(model: &Path, model_checksum: u64) -> Result<Self> {
        let path = path_for(model);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io(path, cause)),
            _ => Ok(Self { path, model_checksum, end: 0 }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.end == 0
    }

    /// Returns once `entry` is on disk.
    pub fn append(&mut self, entry: &impl Serialize) -> Result<()> {
        let entry = format::encode(&(self.model_checksum, entry))?;
        let write = || {
            let mut file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
            file.set_len(self.end)?;
            file.seek(SeekFrom::End(0))?;
            file.write_all(&[&(entry.len() as u64).to_le_bytes(), &entry[..]].concat())?;
            file.sync_all()?;
            disk::flush_folder_of(&self.path)?;
            file.stream_position()
        };
        self.end = write().map_err(|cause| Error::io(&self.path, cause))?;
        Ok(())
    }
}

fn path_for(model: &Path) -> PathBuf {
    disk::companion(model, "", ".journal")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_entries_survive_a_cut_anywhere_and_stale_ones_are_ignored() {
        let folder = tempfile::tempdir().unwrap();
        let model = folder.path().join("model");
        let mut journal = Journal::clear(&model, 7).unwrap();
        journal.append(&"first").unwrap();
        let first_end = journal.end as usize;
        journal.append(&"second").unwrap();
        let mut bytes = Journal::bytes(&model).unwrap();
        let parse = |checksum, bytes: &[u8]| Journal::parse::<String>(&model, checksum, bytes);
        assert_eq!(parse(7, &bytes).unwrap().1, ["first", "second"]);
        assert!(parse(8, &bytes).unwrap().1.is_empty());
        for cut in 0..bytes.len() {
            assert_eq!(parse(7, &bytes[..cut]).unwrap().1.len(), usize::from(cut >= first_end));
        }

        parse(7, &bytes[..bytes.len() - 1]).unwrap().0.append(&"third").unwrap();
        assert_eq!(parse(7, &Journal::bytes(&model).unwrap()).unwrap().1, ["first", "third"]);
        bytes[first_end - 1] ^= 1;
        assert!(parse(7, &bytes).is_err());
    }
}
