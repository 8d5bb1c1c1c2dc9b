//! Lessons appended beside a model, so that a correction is durable without rewriting the backbone.
//!
//! The file is a run of entries, each a length and then a file in the model [`format`](mod@format).
//! An entry names the checksum of the model that it follows, so a journal that outlives a save is ignored.

use std::fs;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use hedgerow_core::format::{self, Archive, Draft, Reader, Record};

use super::{access, disk};
use crate::{Error, ErrorKind, Result};

/// The size of the length before an entry, and of the checksum that ends it.
const WORD: usize = size_of::<u64>();

/// The journal of one model file.
#[derive(Debug)]
pub(crate) struct Journal {
    /// With links followed.
    model: PathBuf,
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
    pub fn parse<T>(
        model: &Path,
        model_checksum: u64,
        bytes: &[u8],
        load: impl Fn(Reader) -> Result<T>,
    ) -> Result<(Self, Vec<T>)> {
        let mut journal = Self::empty(model, model_checksum);
        let decode = |entry: &[u8]| -> Result<(u64, T)> {
            let archive = Archive::from_bytes(entry)?;
            Ok((archive.root().get("follows")?, load(archive.root().part("lesson"))?))
        };
        let (mut entries, mut rest) = (Vec::new(), bytes);
        while let Some((length, after)) = rest.split_first_chunk() {
            let stated = after.get(..u64::from_le_bytes(*length) as usize);
            let sound = |entry: &[u8]| decode(entry).ok().map(|decoded| (decoded, entry.len()));
            // No checksum covers the length, but an entry that has lost it can still be told by its own.
            let found = stated.and_then(sound).or_else(|| sound(until_next_entry(after)));
            match found {
                Some(((follows, entry), length)) if follows == model_checksum => {
                    entries.push(entry);
                    rest = &after[length..];
                }
                Some(_) => break,
                None if is_unfinished(stated, after) => break,
                None => return Err(journal.damaged(entries.len())),
            }
            journal.end = (bytes.len() - rest.len()) as u64;
        }
        Ok((journal, entries))
    }

    fn damaged(&self, sound_entries: usize) -> Error {
        let message = format!("this journal of corrections is damaged at lesson {}", sound_entries + 1);
        let help = format!(
            "restore it, or cut it to its first {} bytes to keep only the lessons before that one",
            self.end
        );
        Error::new(ErrorKind::Model, message).in_file(&self.path).with_help(help)
    }

    /// The journal of a model that has just been saved with this checksum.
    pub fn empty(model: &Path, model_checksum: u64) -> Self {
        Self { model: disk::resolve(model), path: path_for(model), model_checksum, end: 0 }
    }

    /// Removes the file, whose entries a save has made stale.
    pub fn delete(&self) -> Result<()> {
        match fs::remove_file(&self.path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io(&self.path, cause)),
            _ => Ok(()),
        }
    }

    /// Whether this would be read with the model at `model`, which has this checksum.
    pub fn follows(&self, model: &Path, checksum: u64) -> bool {
        checksum == self.model_checksum && disk::resolve(model) == self.model
    }

    pub fn is_empty(&self) -> bool {
        self.end == 0
    }

    /// Returns once `lesson` is on disk.
    pub fn append(&mut self, lesson: Record) -> Result<()> {
        let entry = Record::new().with("follows", &self.model_checksum).with("lesson", lesson);
        let entry = Draft::new(entry)?.to_bytes();
        let framed = [&(entry.len() as u64).to_le_bytes(), &entry[..]].concat();
        self.write_at_end(&framed).map_err(|cause| Error::io(&self.path, cause))?;
        self.end += framed.len() as u64;
        Ok(())
    }

    fn write_at_end(&self, bytes: &[u8]) -> io::Result<()> {
        let mut file = access::private().create(true).truncate(false).open(&self.path)?;
        if file.metadata()?.len() < self.end {
            return Err(io::Error::other("another program has removed lessons from the journal"));
        }
        // Lessons give away as much as the model does.
        access::copy(&fs::metadata(&self.model)?, &file, true)?;
        file.set_len(self.end)?;
        file.seek(SeekFrom::End(0))?;
        let written = file.write_all(bytes).and_then(|()| file.sync_all());
        // A lesson that is refused must not come back when the model is next opened.
        written.and_then(|()| disk::flush_folder_of(&self.path)).inspect_err(|_| drop(file.set_len(self.end)))
    }
}

/// `bytes`, which start with an entry, up to the length of the next one.
fn until_next_entry(bytes: &[u8]) -> &[u8] {
    let next = (2 * WORD..bytes.len()).find(|&start| format::is_ours(&bytes[start..]));
    &bytes[..next.map_or(bytes.len(), |start| start - WORD)]
}

/// Whether `rest`, which starts with a bad entry, is what a crash leaves of a lesson that was never acknowledged:
/// the last entry, cut short or with zeros for its end. `stated` is the entry if it has its full length.
fn is_unfinished(stated: Option<&[u8]>, rest: &[u8]) -> bool {
    until_next_entry(rest).len() == rest.len()
        && (stated.is_none() || rest.ends_with(&[0; WORD]) || rest.len() < WORD)
}

fn path_for(model: &Path) -> PathBuf {
    disk::companion(model, "", ".journal")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unfinished_and_stale_entries_are_passed_over() {
        let folder = tempfile::tempdir().unwrap();
        let model = folder.path().join("model");
        fs::write(&model, "").unwrap();
        let mut journal = Journal::empty(&model, 7);
        journal.append(Record::new().with("name", "first")).unwrap();
        let first_end = journal.end as usize;
        journal.append(Record::new().with("name", "second")).unwrap();
        let bytes = Journal::bytes(&model).unwrap();
        let parse = |checksum, bytes: &[u8]| {
            Journal::parse(&model, checksum, bytes, |from| from.get::<String>("name"))
        };
        assert_eq!(parse(7, &bytes).unwrap().1, ["first", "second"]);
        assert!(parse(8, &bytes).unwrap().1.is_empty());
        for cut in 0..bytes.len() {
            assert_eq!(parse(7, &bytes[..cut]).unwrap().1.len(), usize::from(cut >= first_end));
        }

        parse(7, &bytes[..bytes.len() - 1]).unwrap().0.append(Record::new().with("name", "third")).unwrap();
        assert_eq!(parse(7, &Journal::bytes(&model).unwrap()).unwrap().1, ["first", "third"]);

        for written in (first_end..bytes.len() - WORD).step_by(WORD) {
            let mut unwritten = bytes.clone();
            unwritten[written..].fill(0);
            assert_eq!(parse(7, &unwritten).unwrap().1, ["first"]);
        }

        // A flipped bit in a length costs nothing, and one anywhere else is reported.
        for (offset, bit) in (0..bytes.len()).flat_map(|offset| (0..8).map(move |bit| (offset, bit))) {
            let mut flipped = bytes.clone();
            flipped[offset] ^= 1 << bit;
            let is_in_length = offset < WORD || (first_end..first_end + WORD).contains(&offset);
            let count = parse(7, &flipped).ok().map(|(_, entries)| entries.len());
            assert_eq!(count, is_in_length.then_some(2), "bit {bit} of byte {offset}");
        }
    }
}
