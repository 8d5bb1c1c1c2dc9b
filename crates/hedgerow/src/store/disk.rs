//! Reads, locks and atomically replaces model files.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hedgerow_core::format::{self, Archive};

use super::access;
use crate::{Error, ErrorKind, Monitor, Result};

/// The content of the file at `path`. It is not mapped, as a program dies if a file shrinks under its map.
pub(crate) fn read(path: &Path) -> Result<Archive> {
    let help = "name a file that a trained model was saved to";
    if path.is_dir() {
        return Err(Error::new(ErrorKind::Model, "this is a folder, not a model")
            .in_file(path)
            .with_help(help));
    }
    let unreadable = |cause| Error::io(path, cause).with_help(help);
    let file = File::open(path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    Archive::read(BufReader::new(file), length).map_err(|error| error.in_file(path))
}

/// The checksum that the file at `path` ends with, or `None` if it is gone or too short for one.
pub(crate) fn checksum(path: &Path) -> Result<Option<u64>> {
    let mut last = [0; size_of::<u64>()];
    let read = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(last.len() as u64)))?;
        file.read_exact(&mut last)
    });
    match read {
        Ok(()) => Ok(Some(u64::from_le_bytes(last))),
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof) => {
            Ok(None)
        }
        Err(cause) => Err(Error::io(path, cause)),
    }
}

/// Fails unless saving to `path` can work and would replace nothing but a model.
pub(crate) fn check_destination(path: &Path) -> Result<()> {
    let refuse = || {
        Error::data("this exists and is not a hedgerow model, so it was not overwritten")
            .in_file(path)
            .with_help("choose another name for the model")
    };
    match fs::metadata(path) {
        Ok(metadata) if !metadata.is_file() => return Err(refuse()),
        Ok(metadata) if metadata.len() > 0 => {
            let mut start = Vec::new();
            let read = File::open(path)
                .and_then(|file| file.take(format::SIGNATURE_END as u64).read_to_end(&mut start));
            read.map_err(|cause| Error::io(path, cause))?;
            if !format::is_ours(&start) {
                return Err(refuse());
            }
        }
        _ => {}
    }
    let probe = tempfile::tempfile_in(folder_of(&resolve(path)));
    probe.map(drop).map_err(|cause| {
        Error::io(path, format!("cannot write in its folder: {}", cause.kind()))
            .with_help("choose a folder that exists and that you may write to")
    })
}

/// The steps of a save, each of which can fail or be the last before a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Create,
    Write,
    Flush,
    Rename,
    FlushFolder,
}

/// Makes what `write` writes the content of `path`. At every moment that is the old or the new one, whole.
///
/// `may_replace` is asked last thing before the old content goes.
pub(crate) fn replace<T>(
    path: &Path,
    may_replace: impl Fn() -> bool,
    write: impl FnOnce(&mut File) -> io::Result<T>,
) -> Result<T> {
    check_destination(path)?;
    let before = |step| match step {
        Step::Rename if !may_replace() => Err(io::Error::other("another program has changed the file")),
        _ => Ok(()),
    };
    replace_in_steps(&resolve(path), write, before).map_err(|cause| {
        Error::io(path, format!("cannot save the model: {cause}"))
            .with_help("check the free space on the disk")
    })
}

fn replace_in_steps<T>(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<T>,
    before: impl Fn(Step) -> io::Result<()>,
) -> io::Result<T> {
    before(Step::Create)?;
    let old = fs::metadata(path).ok();
    // A first version is opened like any new file, so that it gets the usual permissions.
    let mut options = if old.is_some() { access::private() } else { File::options() };
    let create = |path: &Path| options.write(true).create_new(true).open(path);
    let mut draft = tempfile::Builder::new().prefix(".hedgerow-").make_in(folder_of(path), create)?;
    old.map_or(Ok(()), |old| access::copy(&old, draft.as_file(), false))?;
    before(Step::Write)?;
    let written = write(draft.as_file_mut())?;
    before(Step::Flush)?;
    draft.as_file().sync_all()?;
    before(Step::Rename)?;
    draft.persist(path)?;
    before(Step::FlushFolder)?;
    flush_folder_of(path)?;
    Ok(written)
}

/// Makes the creation or renaming of `path` durable.
pub(crate) fn flush_folder_of(path: &Path) -> io::Result<()> {
    // Windows cannot open a folder, and needs no such step.
    if cfg!(unix) { File::open(folder_of(path))?.sync_all() } else { Ok(()) }
}

/// The path of a file that belongs with the model at `path`.
pub(crate) fn companion(path: &Path, prefix: &str, suffix: &str) -> PathBuf {
    let path = resolve(path);
    let mut name = std::ffi::OsString::from(prefix);
    name.push(path.file_name().unwrap_or_default());
    name.push(suffix);
    path.with_file_name(name)
}

/// The sole right to change one model. It ends when this is dropped, or with the process.
#[derive(Debug)]
pub(crate) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Waits for the lock on the model at `model`.
    pub fn acquire(model: &Path, monitor: &Monitor) -> Result<Self> {
        // The model itself cannot carry the lock, as each save puts a new file in its place.
        let path = companion(model, ".", ".lock");
        let failed = |cause: io::Error| Error::io(model, format!("cannot lock the model: {cause}"));
        let mut announced = false;
        loop {
            // A lock file that another user left behind can be locked without the right to write to it.
            let opened = File::options().append(true).create(true).open(&path);
            let file = opened.or_else(|cause| File::open(&path).map_err(|_| failed(cause)))?;
            match file.try_lock() {
                // The last holder removes the file, perhaps just after it was opened here.
                Ok(()) if is_at(&file, &path) => return Ok(Self { path, _file: file }),
                Ok(()) => continue,
                Err(TryLockError::Error(cause)) => return Err(failed(cause)),
                Err(TryLockError::WouldBlock) => {}
            }
            if !std::mem::replace(&mut announced, true) {
                monitor.note(format!("Waiting for another program that is changing {}.", model.display()));
            }
            monitor.advance(0)?;
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A lock file that stays behind does no harm.
        let _ = fs::remove_file(&self.path);
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let open = file.try_clone().and_then(same_file::Handle::from_file);
    open.is_ok_and(|open| same_file::Handle::from_path(path).is_ok_and(|named| named == open))
}

/// `path` with links followed, so that a save replaces the file and not a link to it.
pub(super) fn resolve(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use hedgerow_core::format::{Draft, Record};

    use super::*;

    const STEPS: [Step; 5] = [Step::Create, Step::Write, Step::Flush, Step::Rename, Step::FlushFolder];

    fn survivor(step: Step) -> &'static [u8] {
        if step == Step::FlushFolder { b"new" } else { b"old" }
    }

    #[test]
    fn a_save_that_fails_at_any_step_leaves_one_whole_file() {
        for failing in STEPS {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("model");
            fs::write(&path, "old").unwrap();
            let fail = |step| if step == failing { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) };
            assert!(replace_in_steps(&path, |file| file.write_all(b"new"), fail).is_err());
            assert_eq!(fs::read(&path).unwrap(), survivor(failing));
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        }
    }

    /// Runs itself in a child process, which dies without any clean-up.
    #[test]
    fn a_save_that_is_killed_at_any_step_leaves_a_whole_file() {
        if let (Ok(path), Ok(fatal)) = (std::env::var("SAVE_PATH"), std::env::var("SAVE_DIES_AT")) {
            let die = |step| if format!("{step:?}") == fatal { std::process::exit(9) } else { Ok(()) };
            return replace_in_steps(path.as_ref(), |file| file.write_all(b"new"), die).unwrap();
        }
        for step in STEPS {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("model");
            fs::write(&path, "old").unwrap();
            let mut child = std::process::Command::new(std::env::current_exe().unwrap());
            child
                .arg("a_save_that_is_killed")
                .env("SAVE_PATH", &path)
                .env("SAVE_DIES_AT", format!("{step:?}"));
            assert_eq!(child.output().unwrap().status.code(), Some(9));
            assert_eq!(fs::read(&path).unwrap(), survivor(step));
        }
    }

    #[test]
    fn only_models_are_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let (data, model) = (folder.path().join("data.csv"), Draft::new(Record::new()).unwrap());
        fs::write(&data, "text,label\n").unwrap();
        for path in [&data, folder.path(), &folder.path().join("missing/model")] {
            assert!(replace(path, || true, |file| model.write(file)).is_err());
        }
        assert_eq!(fs::read(&data).unwrap(), b"text,label\n");
        for _ in 0..2 {
            replace(&folder.path().join("model"), || true, |file| model.write(file)).unwrap();
        }
    }

    #[test]
    fn the_lock_lets_no_update_be_lost() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("count");
        fs::write(&path, "").unwrap();
        let add_one = || {
            let _lock = Lock::acquire(&path, &Monitor::default()).unwrap();
            let count = fs::read_to_string(&path).unwrap();
            std::thread::sleep(Duration::from_millis(2));
            fs::write(&path, count + "x").unwrap();
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| (0..5).for_each(|_| add_one())))));
        assert_eq!(fs::read(&path).unwrap().len(), 20);
    }
}
