//! Numbered lines of limited length, each with its own verdict on whether it is UTF-8.

use std::io::{BufRead, Read};

use super::limits::{self, ROW_BYTES};
use super::source::{Reader, TextSource, io_error, utf8};
use crate::Error;

/// A line without its ending.
pub(super) struct Line {
    pub number: u64,
    pub text: String,
    /// Why the text cannot be trusted.
    pub fault: Option<Error>,
}

impl Line {
    pub fn is_blank(&self) -> bool {
        self.fault.is_none() && self.text.trim_ascii().is_empty()
    }
}

/// Lines, which end early only after one whose fault says why.
pub(super) struct Lines {
    reader: Option<Reader>,
    newline: u8,
    number: u64,
    /// Whole lines that were checked together, which is much faster than one by one.
    checked: String,
    /// Where the next of them starts.
    at: usize,
    /// How many lines to take one by one, since they lie near a damaged one.
    suspect: usize,
}

impl TextSource {
    /// The lines at the start. Reading them never waits, and does not use them up.
    pub fn preview(&self) -> Lines {
        Lines::new(self.head_reader(), self.newline)
    }

    pub fn into_lines(self) -> Lines {
        Lines::new(self.reader, self.newline)
    }
}

impl Lines {
    pub fn new(reader: Reader, newline: u8) -> Self {
        Self { reader: Some(reader), newline, number: 0, checked: String::new(), at: 0, suspect: 0 }
    }

    /// Reads one line, waiting for it if need be, and takes along the whole lines that came with it.
    fn read(&mut self) -> Option<Line> {
        let (mut reader, number, mut bytes) = (self.reader.take()?, self.number, Vec::new());
        let fail =
            |error: Error| Some(Line { number, text: String::new(), fault: Some(error.at_line(number)) });
        match reader.by_ref().take(ROW_BYTES as u64 + 1).read_until(self.newline, &mut bytes) {
            Ok(0) => return None,
            Ok(1..=ROW_BYTES) => {}
            Ok(_) => return fail(limits::row_too_long()),
            Err(cause) => return fail(io_error(cause)),
        }
        self.suspect = self.suspect.saturating_sub(1);
        if let Some(last) = memchr::memrchr(self.newline, reader.buffer()).filter(|_| self.suspect == 0) {
            (self.checked, self.at) = (utf8(&reader.buffer()[..=last]).unwrap_or_default().into_owned(), 0);
            self.suspect = if self.checked.is_empty() { 100 } else { 0 };
            reader.consume(self.checked.len());
        }
        self.reader = Some(reader);
        while bytes.pop_if(|byte| matches!(byte, b'\n' | b'\r')).is_some() {}
        Some(match String::from_utf8(bytes) {
            Ok(text) => Line { number, text, fault: None },
            Err(damage) => {
                let place = damage.utf8_error().valid_up_to() + 1;
                let fault = Error::data(format!("the line is damaged: byte {place} is not valid UTF-8"))
                    .at_line(number)
                    .with_help("retype or delete the line");
                Line { number, text: String::from_utf8_lossy(damage.as_bytes()).into(), fault: Some(fault) }
            }
        })
    }
}

impl Iterator for Lines {
    type Item = Line;

    #[inline]
    fn next(&mut self) -> Option<Line> {
        self.number += 1;
        let rest = &self.checked[self.at..];
        let Some(length) = memchr::memchr(self.newline, rest.as_bytes()) else { return self.read() };
        self.at += length + 1;
        // With room for the line break that the CSV parser wants back.
        let mut text = String::with_capacity(length + 1);
        text.push_str(rest[..length].trim_end_matches('\r'));
        Some(Line { number: self.number, text, fault: None })
    }
}
