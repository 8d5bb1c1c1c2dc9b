//! `hedgerow._native`: the library, for the Python package in `python/`.
//!
//! The package turns users' objects into [`data::Data`] and results into arrays and typed labels. This
//! crate only carries them across, and runs each call as a [`job::Job`]. Nested results travel as the JSON
//! that the command prints.
#![cfg(feature = "extension")]

mod data;
mod job;
mod model;
mod predictions;
mod settings;
mod shared;
mod source;
mod watcher;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::io::Write;

    use pyo3::prelude::*;

    use crate::data::Data;
    use crate::job::{Job, to_json};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::predictions::Predictions;
    use crate::settings::Settings;
    #[pymodule_export]
    use crate::shared::SharedEncoder;
    #[pymodule_export]
    use crate::watcher::Watcher;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs a command line, and gives its exit status.
    #[pyfunction]
    fn run_command(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| {
            let status = hedgerow_cli::run(words);
            // Rust flushes at the end of its own `main`, which does not run here.
            let _ = std::io::stdout().flush();
            status
        })
    }

    /// Each finding as JSON, after the index of its example.
    #[pyfunction]
    fn audit(data: Data, settings: Settings, job: Job) -> PyResult<Vec<(usize, String)>> {
        job.run(|work| {
            let findings = hedgerow::audit(&data.dataset(None, work)?, &settings.options()?, &work.monitor)?;
            Ok(findings.iter().map(|finding| (finding.index, to_json(finding))).collect())
        })
    }
}
