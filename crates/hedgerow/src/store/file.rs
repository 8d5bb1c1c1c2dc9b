//! Changing a saved model without losing anyone's update.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::disk::{self, Lock};
use super::journal::Journal;
use crate::{Error, Lesson, Model, Monitor, Result};

impl Model {
    /// Opens a model file, with the corrections that a server has journalled beside it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(load(path.as_ref())?.0)
    }

    /// Saves atomically and durably. It refuses to replace a file that is not a model, and waits while a
    /// [`ModelFile`] holds the path.
    pub fn save(&self, path: impl AsRef<Path>, monitor: &Monitor) -> Result<()> {
        Self::check_destination(&path)?;
        let _lock = Lock::acquire(path.as_ref(), monitor)?;
        let draft = self.draft()?;
        let checksum = disk::replace(path.as_ref(), || true, |file| draft.write(file))?;
        Journal::empty(path.as_ref(), checksum).delete()
    }

    /// Fails if [`Self::save`] would refuse `path`. Call it before a long training.
    pub fn check_destination(path: impl AsRef<Path>) -> Result<()> {
        disk::check_destination(path.as_ref())
    }
}

/// The sole right to change a model file, until this is dropped. Other programs can still read it.
///
/// No lock stops `mv` or `cp`. Once they have put another model in its place, this refuses to write.
///
/// ```no_run
/// # use hedgerow::{ModelFile, Monitor};
/// # fn main() -> hedgerow::Result<()> {
/// # let (examples, monitor) = (Vec::new(), Monitor::default());
/// let (mut file, mut model) = ModelFile::open("tickets.hedgerow", &monitor)?;
/// model.learn(&examples, &monitor)?;
/// file.save(&model)
/// # }
/// ```
#[derive(Debug)]
pub struct ModelFile {
    path: PathBuf,
    journal: Journal,
    _lock: Lock,
}

impl ModelFile {
    /// Waits until no other program holds the file, and opens it.
    pub fn open(path: impl AsRef<Path>, monitor: &Monitor) -> Result<(Self, Model)> {
        let path = path.as_ref();
        let lock = Lock::acquire(path, monitor)?;
        let (model, journal) = load(path)?;
        Ok((Self { path: path.to_owned(), journal, _lock: lock }, model))
    }

    /// Replaces the file by `model`, atomically and durably.
    pub fn save(&mut self, model: &Model) -> Result<()> {
        self.check_not_replaced()?;
        let draft = model.draft()?;
        let mut written = None;
        let write = |file: &mut File| draft.write(file).map(|checksum| written = Some(checksum));
        let saved = disk::replace(&self.path, || self.check_not_replaced().is_ok(), write);
        // A save can fail after the new file is in place, and later lessons must then follow that one.
        if let Some(checksum) = written
            && (saved.is_ok() || disk::checksum(&self.path)? == written)
        {
            self.journal = Journal::empty(&self.path, checksum);
        } else {
            self.check_not_replaced()?;
        }
        saved?;
        self.journal.delete()
    }

    /// Makes a lesson durable without rewriting the model. Record lessons in the order in which the
    /// model [absorbs](Model::absorb) them.
    pub fn record(&mut self, lesson: &Lesson) -> Result<()> {
        self.check_not_replaced()?;
        self.journal.append(lesson.save())
    }

    /// Whether there are recorded lessons that the next [`Self::save`] will fold into the file.
    pub fn has_records(&self) -> bool {
        !self.journal.is_empty()
    }

    /// Whether another program has removed the model, or put another in its place, since it was opened or saved here.
    pub fn is_replaced(&self) -> Result<bool> {
        Ok(!disk::checksum(&self.path)?.is_some_and(|checksum| self.journal.follows(&self.path, checksum)))
    }

    fn check_not_replaced(&self) -> Result<()> {
        if self.is_replaced()? {
            return Err(Error::io(
                &self.path,
                "another program has replaced or removed the model, so it was left alone",
            )
            .with_help("open the model that is there now, and teach it again"));
        }
        Ok(())
    }
}

fn load(path: &Path) -> Result<(Model, Journal)> {
    let (journalled, archive) = (Journal::bytes(path)?, disk::read(path)?);
    let mut model = Model::from_archive(&archive).map_err(|error| error.in_file(path))?;
    let (journal, lessons) = Journal::parse(path, archive.checksum(), &journalled, Lesson::load)?;
    for lesson in &lessons {
        model.absorb(lesson, &Monitor::default())?;
    }
    Ok((model, journal))
}
