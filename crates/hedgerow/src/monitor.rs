//! How long jobs report progress and learn that they should stop.

use std::sync::Arc;
use std::time::Instant;

use crate::{Error, ErrorKind, Mention, Message, Result};

/// Receives progress from a long job, on any thread.
pub trait Observer: Send + Sync {
    /// A stage of `steps` steps begins, which ends the one before.
    fn stage(&self, _name: &str, _steps: u64) {}
    /// The current stage has done `steps` more steps.
    fn advance(&self, _steps: u64) {}
    /// Something that the user should know, in one sentence.
    fn note(&self, _note: &str) {}
    /// How notes name an option: by its field, unless the program has its own name for it.
    fn spell(&self, option: &Mention) -> String {
        option.to_string()
    }
    /// Whether the job should end now, with [`ErrorKind::Interrupted`].
    fn interrupted(&self) -> bool {
        false
    }
}

/// An optional [`Observer`] and an optional deadline. The default has neither.
#[derive(Clone, Default)]
pub struct Monitor {
    observer: Option<Arc<dyn Observer>>,
    deadline: Option<Instant>,
    quiet: bool,
    without_notes: bool,
    uninterrupted: bool,
}

impl Monitor {
    /// A monitor that reports to `observer`.
    pub fn new(observer: Arc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..Self::default() }
    }

    /// This monitor with another deadline.
    pub(crate) fn until(&self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// This monitor with a deadline after one of `shares` equal parts of the time that is left.
    pub(crate) fn share_of_time(&self, shares: usize) -> Self {
        self.part_of_time(1.0 / shares as f32)
    }

    /// This monitor with a deadline after a fraction of the time that is left.
    pub(crate) fn part_of_time(&self, fraction: f32) -> Self {
        let now = Instant::now();
        self.until(self.deadline.map(|end| now + end.saturating_duration_since(now).mul_f32(fraction)))
    }

    /// This monitor for a part of a stage: it can be interrupted, but reports nothing.
    pub(crate) fn quietly(&self) -> Self {
        Self { quiet: true, ..self.without_notes() }
    }

    /// This monitor for work whose notes the user has had already.
    pub(crate) fn without_notes(&self) -> Self {
        Self { without_notes: true, ..self.clone() }
    }

    /// This monitor for work that must not be left half done.
    pub(crate) fn uninterrupted(&self) -> Self {
        Self { uninterrupted: true, ..self.clone() }
    }

    /// When the job should have wrapped up with the best that it has.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub(crate) fn out_of_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub(crate) fn stage(&self, name: &str, steps: usize) {
        if let Some(observer) = self.observer.as_ref().filter(|_| !self.quiet) {
            observer.stage(name, steps as u64);
        }
    }

    /// Reports progress, and fails if the observer wants the job to stop.
    pub(crate) fn advance(&self, steps: usize) -> Result<()> {
        let Some(observer) = &self.observer else { return Ok(()) };
        if !self.quiet {
            observer.advance(steps as u64);
        }
        if !self.uninterrupted && observer.interrupted() {
            Err(Error::new(ErrorKind::Interrupted, "interrupted"))
        } else {
            Ok(())
        }
    }

    pub(crate) fn note(&self, note: impl Into<Message>) {
        if let Some(observer) = self.observer.as_ref().filter(|_| !self.without_notes) {
            observer.note(&note.into().spelled(|option| observer.spell(option)));
        }
    }
}

#[doc(hidden)]
impl hedgerow_core::progress::Progress for Monitor {
    fn stage(&self, name: &str, steps: usize) {
        Monitor::stage(self, name, steps);
    }

    fn advance(&self, steps: usize) -> Result<()> {
        Monitor::advance(self, steps)
    }
}
