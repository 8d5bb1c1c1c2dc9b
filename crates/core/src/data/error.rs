//! The library's one error type.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Mention, Message};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is damaged, ambiguous, past a limit or not what the model takes.
    Data,
    /// The options contradict each other.
    Usage,
    /// The operating system refused to read or write.
    Io,
    /// A model file is damaged or from a newer release.
    Model,
    /// A pretrained encoder could not be fetched or is not supported.
    Backbone,
    /// Training diverged.
    Training,
    /// The [`Observer`](crate::Observer) asked to stop.
    Interrupted,
}

/// What went wrong, where, and what to do about it.
///
/// It displays as `reviews.csv, line 212: column "valence" holds "n/a", not a number`. The remedy is in
/// [`Error::help`]. Both call an option by its field, until they are [spelled](Self::spelled) otherwise.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: Message,
    file: Option<PathBuf>,
    line: Option<u64>,
    help: Option<Message>,
}

impl Error {
    /// An error with no place or remedy yet.
    pub fn new(kind: ErrorKind, message: impl Into<Message>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), file: None, line: None, help: None }))
    }

    /// An error of kind [`ErrorKind::Data`].
    pub fn data(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    /// An error of kind [`ErrorKind::Usage`].
    pub fn usage(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// An error of kind [`ErrorKind::Io`] about `file`.
    pub fn io(file: impl AsRef<Path>, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Io, cause.to_string()).in_file(file)
    }

    /// Names the file, unless the error names one already.
    pub fn in_file(mut self, file: impl AsRef<Path>) -> Self {
        self.0.file.get_or_insert_with(|| file.as_ref().to_owned());
        self
    }

    /// Names the line, counted from 1.
    pub fn at_line(mut self, line: u64) -> Self {
        self.0.line = Some(line);
        self
    }

    /// Adds the remedy.
    pub fn with_help(mut self, help: impl Into<Message>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Adds a remedy to try if the one that it has does not help.
    pub fn with_other_help(mut self, other: impl Into<Message>) -> Self {
        let other = other.into();
        self.0.help = Some(match self.0.help.take() {
            Some(first) => crate::message!("{}; or {}", first, other),
            None => other,
        });
        self
    }

    /// This error with each option that it names as `spell` writes it, such as a command's flag.
    pub fn spelled(mut self, spell: impl Fn(&Mention) -> String) -> Self {
        self.0.message = self.0.message.spelled(&spell).into();
        self.0.help = self.0.help.take().map(|help| help.spelled(&spell).into());
        self
    }

    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The line, counted from 1, if the error has one.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// The remedy, if one is known.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.0.file, self.0.line) {
            (Some(file), Some(line)) => write!(f, "{}, line {line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
