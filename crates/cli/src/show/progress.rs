//! Progress bars and notes on standard error.

use hedgerow::{Mention, Message, Observer};
use indicatif::{ProgressBar, ProgressStyle};

use super::printable;
use crate::options::flag;

/// One bar, which each stage takes over. It draws only on a terminal.
pub struct Progress(ProgressBar);

impl Default for Progress {
    fn default() -> Self {
        Self(ProgressBar::no_length().with_style(style("")))
    }
}

impl Progress {
    pub fn reach(&self, step: u64) {
        self.0.set_position(step);
    }

    /// Hides the bar until the next stage.
    pub fn clear(&self) {
        self.0.set_style(style(""));
        self.0.finish_and_clear();
    }

    /// Shows what a reader says about a file.
    pub fn note_all(&self, notes: &[Message]) {
        notes.iter().for_each(|note| self.note(&note.spelled(flag)));
    }

    /// Runs `write` with the bar out of the way.
    pub fn beside<T>(&self, write: impl FnOnce() -> T) -> T {
        self.0.suspend(write)
    }
}

impl Observer for Progress {
    fn stage(&self, name: &str, steps: u64) {
        let done = if name.starts_with("Downloading") { "{bytes} of {total_bytes}" } else { "{percent:>3}%" };
        self.0.set_style(style(&format!("{{msg:32}} {{bar:28.green/dim}} {done}, {{eta}} left")));
        self.0.set_length(steps);
        self.0.reset();
        self.0.set_message(printable(name).into_owned());
    }

    fn advance(&self, steps: u64) {
        self.0.inc(steps);
    }

    fn spell(&self, option: &Mention) -> String {
        flag(option)
    }

    fn note(&self, note: &str) {
        self.beside(|| super::note(printable(note)));
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a fixed template").progress_chars("━╸─")
}
