//! Changing a saved model without losing anyone's update.

use std::path::{Path, PathBuf};

use hedgerow_core::format;

use super::disk::{self, Lock};
use super::journal::Journal;
use crate::{Lesson, Model, Monitor, Result};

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
        save(self, path.as_ref()).map(drop)
    }

    /// Fails if [`Self::save`] would refuse `path`. Call it before a long training.
    pub fn check_destination(path: impl AsRef<Path>) -> Result<()> {
        disk::check_destination(path.as_ref())
    }
}

/// The sole right to change a model file, until this is dropped. Other programs can still read it.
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
        self.journal = save(model, &self.path)?;
        Ok(())
    }

    /// Makes a lesson durable without rewriting the model. Record lessons in the order in which the
    /// model [absorbs](Model::absorb) them.
    pub fn record(&mut self, lesson: &Lesson) -> Result<()> {
        self.journal.append(lesson)
    }

    /// Whether there are recorded lessons that the next [`Self::save`] will fold into the file.
    pub fn has_records(&self) -> bool {
        !self.journal.is_empty()
    }
}

fn load(path: &Path) -> Result<(Model, Journal)> {
    let (journalled, bytes) = (Journal::bytes(path)?, disk::map(path)?);
    let mut model = Model::from_bytes(&bytes).map_err(|error| error.in_file(path))?;
    let (journal, lessons) = Journal::parse::<Lesson>(path, format::checksum(&bytes), &journalled)?;
    for lesson in &lessons {
        model.absorb(lesson, &Monitor::default())?;
    }
    Ok((model, journal))
}

fn save(model: &Model, path: &Path) -> Result<Journal> {
    let bytes = model.to_bytes()?;
    disk::replace(path, &bytes)?;
    Journal::clear(path, format::checksum(&bytes))
}
