//! A file or a pipe, as bytes or as lines, with its start at hand for working out what it holds.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::limits::ROW_BYTES;
use crate::{Error, ErrorKind, Result};

/// The capacity of a pipe on Linux.
const BUFFER_BYTES: usize = 64 << 10;

/// How far reading has come. A clone follows the same reader, on any thread.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    done: Arc<AtomicU64>,
    total: Option<u64>,
}

impl Progress {
    pub(super) fn of(total: Option<u64>) -> Self {
        Self { done: Arc::default(), total }
    }

    pub(super) fn advance(&self, by: u64) {
        self.done.fetch_add(by, Relaxed);
    }

    /// The share of the input read so far, from 0 to 1, unless its size is unknown, as on a pipe.
    pub fn fraction(&self) -> Option<f64> {
        self.total.map(|total| (self.done.load(Relaxed) as f64 / total.max(1) as f64).min(1.0))
    }
}

struct Counted<R>(R, Progress);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.advance(count as u64))
    }
}

pub(super) fn io_error(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, cause.to_string())
}

/// The bytes of a file or of standard input, unpacked if they are gzipped.
pub(super) struct Source {
    /// The start: as much as the longest allowed line or, when live, what has arrived.
    pub head: Vec<u8>,
    rest: Box<dyn Read + Send>,
    /// Whether this is a pipe whose rows are wanted as they come.
    pub live: bool,
    /// The size of a plain file, which can also be opened again by its path.
    pub size: Option<u64>,
}

impl Source {
    /// With `follow`, a pipe is not waited on past its first line.
    pub fn open(path: &Path, follow: bool) -> Result<Self> {
        let (reader, size): (Box<dyn Read + Send>, _) = if path == "-" {
            (Box::new(io::stdin()), None)
        } else {
            let file = File::open(path).map_err(io_error)?;
            let size = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
            (Box::new(file), size)
        };
        let source = Self::new(reader, follow && size.is_none(), size)?;
        if !source.head.starts_with(&[0x1f, 0x8b]) {
            return Ok(source);
        }
        let live = source.live;
        Self::new(Box::new(flate2::read::MultiGzDecoder::new(source.into_reader())), live, None)
    }

    fn new(mut rest: Box<dyn Read + Send>, live: bool, size: Option<u64>) -> Result<Self> {
        let mut head = Vec::with_capacity(size.unwrap_or(0).min(ROW_BYTES as u64) as usize + 2);
        let mut start = BufReader::with_capacity(BUFFER_BYTES, rest.by_ref().take(ROW_BYTES as u64 + 2));
        if live {
            while head.trim_ascii().is_empty() && start.read_until(b'\n', &mut head).map_err(io_error)? > 0 {}
            head.extend(start.buffer());
        } else {
            start.read_to_end(&mut head).map_err(io_error)?;
        }
        Ok(Self { head, rest, live, size })
    }

    pub fn into_reader(self) -> impl Read + Send {
        Cursor::new(self.head).chain(self.rest)
    }

    pub fn into_text(self) -> TextSource {
        let (encoding, bom) = Encoding::for_bom(&self.head).unwrap_or_else(|| (encoding_of(&self.head), 0));
        let (raw, progress) = (Bytes::from(self.head).slice(bom..), Progress::of(self.size));
        let goes_on = self.live || raw.len() + bom > ROW_BYTES;
        let bytes = Counted(Cursor::new(raw.clone()).chain(self.rest), progress.clone());
        // UTF-8 is passed on as it is, so that a damaged line can be named.
        let (mut head, decoded): (Bytes, Box<dyn Read + Send>) = if encoding == UTF_8 {
            (raw, Box::new(bytes))
        } else {
            let decoded = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes);
            (encoding.decode_without_bom_handling(&raw).0.into_owned().into(), Box::new(decoded))
        };
        let newline = if !head.contains(&b'\n') && head.contains(&b'\r') { b'\r' } else { b'\n' };
        if let Some(last) = memchr::memrchr(newline, &head).filter(|_| goes_on) {
            head.truncate(last + 1);
        }
        let reader = BufReader::with_capacity(BUFFER_BYTES, decoded);
        let guessed = Some(encoding.name()).filter(|_| encoding != UTF_8 && bom == 0);
        TextSource { head, reader, newline, live: self.live, progress, guessed }
    }
}

/// Like `str::from_utf8`, but vectorised.
pub(super) fn utf8(bytes: &[u8]) -> Option<Cow<'_, str>> {
    UTF_8.decode_without_bom_handling_and_without_replacement(bytes)
}

fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    if utf8(bytes).is_some() {
        return UTF_8;
    }
    // One bad byte makes the detector rule UTF-8 out, and a file with a damaged line would be garbled whole.
    let lines = bytes.split(|&byte| byte == b'\n').filter(|line| !line.is_ascii());
    let (sound, damaged): (Vec<_>, Vec<_>) = lines.take(1000).partition(|line| utf8(line).is_some());
    if sound.len() >= damaged.len() {
        return UTF_8;
    }
    let mut sample = damaged.join(&b'\n');
    sample.truncate(BUFFER_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, false);
    detector.guess(None, Utf8Detection::Allow)
}

pub(super) type Reader = BufReader<Box<dyn Read + Send>>;

/// A source as UTF-8.
pub(super) struct TextSource {
    /// The whole lines at the start.
    pub head: Bytes,
    pub reader: Reader,
    pub newline: u8,
    pub live: bool,
    pub progress: Progress,
    /// The encoding, if it had to be guessed.
    pub guessed: Option<&'static str>,
}

impl TextSource {
    pub fn head_reader(&self) -> Reader {
        BufReader::new(Box::new(Cursor::new(self.head.clone())))
    }
}
