//! The `hedgerow` command, as a library so that the Python package can offer it too.
//!
//! Results go to standard output; progress and notes go to standard error.

mod commands;
mod masks;
mod options;
mod report;
mod show;
mod signals;
mod stream;
mod update;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::sync::Arc;

use clap::Parser;
use console::style;
use hedgerow::{ErrorKind, Monitor};

use crate::show::{Progress, printable};

/// Train classifiers and rating models for text, images and time series in seconds on a CPU.
#[derive(Parser)]
#[command(name = "hedgerow", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    /// Write JSON, or JSON Lines, to standard output
    #[arg(long, global = true)]
    json: bool,
    /// Threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

/// What every command is given.
struct Context {
    json: bool,
    progress: Arc<Progress>,
    monitor: Monitor,
}

/// Runs a command line, whose first word is the program's name, and gives its exit status: 0, 1 for a
/// problem with the data or files, or 2 for wrong usage.
pub fn run(words: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let arguments = match Arguments::try_parse_from(words) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let progress = Arc::new(Progress::default());
    let context = Context { json: arguments.json, monitor: Monitor::new(progress.clone()), progress };
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(arguments.threads.map_or(0, NonZeroUsize::get)).build();
    let outcome = pool.map_err(Into::into).and_then(|pool| pool.install(|| arguments.command.run(&context)));
    context.progress.clear();
    outcome.map_or_else(|error| report(&error), |()| 0)
}

fn report(error: &anyhow::Error) -> u8 {
    // As with `| head`: the reader has all that it wants.
    if show::is_closed_pipe(error) {
        return 0;
    }
    let ours = error.downcast_ref::<hedgerow::Error>().map(|error| error.clone().spelled(options::flag));
    let cause = ours.as_ref().map_or_else(|| format!("{error:#}"), ToString::to_string);
    show::note(format!("{} {}", style("error:").for_stderr().red().bold(), printable(&cause)));
    if let Some(help) = ours.as_ref().and_then(hedgerow::Error::help) {
        show::note(format!("{} {}", style("help:").for_stderr().cyan().bold(), printable(help)));
    }
    if ours.is_some_and(|error| error.kind() == ErrorKind::Usage) { 2 } else { 1 }
}
