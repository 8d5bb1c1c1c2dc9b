//! Where a report goes. The only file that it replaces is an earlier report.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use hedgerow::{Error, Observer, Result, Task};
use tempfile::NamedTempFile;

use super::Page;
use crate::Context;

/// How every report starts.
const SIGNATURE: &str = "<!doctype html>\n<!-- hedgerow report -->\n";

#[derive(clap::Args)]
pub struct ReportArguments {
    /// Also write a web page that opens offline; it shows some of the data
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

/// A path that has been found fit for a report.
pub struct Report {
    path: PathBuf,
    /// The same with links followed, so that a link is not replaced by a file.
    target: PathBuf,
}

impl ReportArguments {
    /// The report, if one was asked for. `others` are the files that the command reads or writes.
    pub fn open<'a>(&self, others: impl IntoIterator<Item = &'a PathBuf>) -> Result<Option<Report>> {
        let Some(path) = self.report.clone() else { return Ok(None) };
        if path == Path::new("-") {
            return Err(Error::usage("a report cannot go to standard output").with_help("name a file"));
        }
        let report = Report { target: resolve(&path), path };
        if others.into_iter().any(|other| resolve(other) == report.target) {
            return Err(report.refusal("the command uses this file for something else"));
        }
        report.draft()?;
        Ok(Some(report))
    }

    /// Fails if a report was asked for and `task` has none.
    pub fn check(&self, task: Task) -> Result<()> {
        if self.report.is_some() && task == Task::Mask {
            return Err(Error::usage("there are no reports for masks")
                .with_help("drop --report; `predict -o DIR` draws the masks"));
        }
        Ok(())
    }
}

impl Report {
    /// Writes `page`, and says so.
    pub fn write(&self, page: &Page, context: &Context) -> Result<()> {
        self.refresh(page)?;
        context.progress.clear();
        context.progress.note(&format!("Wrote the report {}.", self.path.display()));
        Ok(())
    }

    /// Writes `page`. At every moment the path holds the old or the new page, whole.
    pub fn refresh(&self, page: &Page) -> Result<()> {
        let mut draft = self.draft()?;
        let written = draft.write_all(format!("{SIGNATURE}{page}").as_bytes());
        let placed = written.and_then(|()| draft.persist(&self.target).map_err(io::Error::from));
        placed.map(drop).map_err(|cause| Error::io(&self.path, format!("cannot save the report: {cause}")))
    }

    /// A temporary file beside the report, unless something that must be kept is in the way.
    fn draft(&self) -> Result<NamedTempFile> {
        let old = fs::metadata(&self.target).ok();
        if old.as_ref().is_some_and(|old| !old.is_file() || (old.len() > 0 && !is_report(&self.target))) {
            return Err(self.refusal("this exists and is not a hedgerow report, so it was not overwritten"));
        }
        let create = |path: &Path| {
            // Opened like any new file, so that it gets the usual permissions and not a temporary file's.
            let file = File::create_new(path)?;
            old.as_ref().map_or(Ok(()), |old| file.set_permissions(old.permissions())).map(|()| file)
        };
        let folder = self.target.parent().unwrap_or(&self.target);
        tempfile::Builder::new().prefix(".hedgerow-").make_in(folder, create).map_err(|cause| {
            Error::io(&self.path, format!("cannot write the report in this folder: {}", cause.kind()))
                .with_help("choose a folder that exists and that you may write to")
        })
    }

    fn refusal(&self, reason: &str) -> Error {
        Error::data(reason).in_file(&self.path).with_help("choose another name for the report")
    }
}

fn is_report(path: &Path) -> bool {
    let mut start = [0; SIGNATURE.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == SIGNATURE.as_bytes()
}

/// One spelling for each path, whether or not its file exists yet.
fn resolve(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let by_folder = || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    absolute.canonicalize().ok().or_else(by_folder).unwrap_or(absolute)
}
