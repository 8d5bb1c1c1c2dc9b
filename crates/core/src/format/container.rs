//! The safetensors file around a manifest, read and written as a stream.
//!
//! The manifest is the header's one metadata entry. The last tensor holds the XXH3 hash of all before it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Read, Write};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use xxhash_rust::xxh3::Xxh3Default;

use super::tensor::{Tensor, Tensors, Values};
use super::{check_size, damaged, not_a_model, unwritable};
use crate::data::{Error, ErrorKind, Result};

const KEY: &str = "hedgerow";
const CHECKSUM: &str = "~checksum";
/// The size of the checksum, and of the header's length.
const WORD: usize = size_of::<u64>();
/// What follows the header's length in each of our files.
const SIGNATURE: &[u8] = br#"{"__metadata__":{"hedgerow":"#;
/// How many bytes [`is_ours`] needs.
pub const SIGNATURE_END: usize = WORD + SIGNATURE.len();
/// So many bytes are still in the second-level cache when they are hashed.
const CHUNK: usize = 1 << 18;

/// Whether `start` is the start of a file in this format.
pub fn is_ours(start: &[u8]) -> bool {
    start.get(WORD..SIGNATURE_END) == Some(SIGNATURE)
}

/// A file that is laid out, but whose tensors are still where their owners keep them.
pub(super) struct Layout<'a> {
    /// The header, after its length.
    start: Vec<u8>,
    tensors: Vec<Tensor<'a>>,
    pub length: usize,
}

impl<'a> Layout<'a> {
    pub fn new(manifest: String, mut tensors: Vec<(String, Tensor<'a>)>) -> Result<Self> {
        // With the widest types first, every tensor is aligned for programs that map the file.
        tensors.sort_by_key(|(_, tensor)| Reverse(tensor.dtype.bitsize()));
        let mut end = 0;
        let mut place = |dtype, shape: &[usize], bytes: usize| {
            end += bytes;
            TensorInfo { dtype, shape: shape.to_vec(), data_offsets: (end - bytes, end) }
        };
        let mut entries: Vec<_> = (tensors.iter())
            .map(|(name, tensor)| (name.clone(), place(tensor.dtype, &tensor.shape, tensor.bytes.len())))
            .collect();
        entries.push((CHECKSUM.into(), place(Dtype::U8, &[WORD], WORD)));

        let metadata = HashMap::from([(KEY.to_owned(), manifest)]);
        let header = Metadata::new(Some(metadata), entries).map_err(unwritable)?;
        let mut start = vec![0; WORD];
        serde_json::to_writer(&mut start, &header).map_err(unwritable)?;
        start.resize(start.len().next_multiple_of(WORD), b' ');
        let header_length = (start.len() - WORD) as u64;
        start[..WORD].copy_from_slice(&header_length.to_le_bytes());

        let length = start.len() + end;
        check_size(length as u64)?;
        Ok(Self { start, tensors: tensors.into_iter().map(|(_, tensor)| tensor).collect(), length })
    }

    /// Writes the file and gives its checksum.
    pub fn write(&self, mut out: impl Write) -> io::Result<u64> {
        let mut hasher = Xxh3Default::new();
        let pieces = [&self.start[..]].into_iter().chain(self.tensors.iter().map(|tensor| &*tensor.bytes));
        for chunk in pieces.flat_map(|piece| piece.chunks(CHUNK)) {
            hasher.update(chunk);
            out.write_all(chunk)?;
        }
        let checksum = hasher.digest();
        out.write_all(&checksum.to_le_bytes())?;
        out.flush()?;
        Ok(checksum)
    }
}

/// What a file holds.
pub(super) struct Content {
    pub manifest: String,
    pub tensors: Tensors,
    pub checksum: u64,
}

/// Reads a file of `length` bytes. Each tensor goes straight to the memory in which it will be used.
pub(super) fn read(mut source: impl Read, length: u64) -> Result<Content> {
    let mut signature = Vec::new();
    source.by_ref().take(SIGNATURE_END as u64).read_to_end(&mut signature).map_err(unreadable)?;
    if !is_ours(&signature) {
        return Err(not_a_model());
    }
    check_size(length)?;

    let mut source = Hashing { source: signature.chain(source), hasher: Xxh3Default::new() };
    let header = read_header(&mut source, length).map_err(unreadable)?;
    let mut entries = Vec::from_iter(header.tensors());
    entries.sort_unstable_by_key(|(_, entry)| entry.data_offsets);
    match entries.pop() {
        Some((name, entry)) if name == CHECKSUM && entry.dtype == Dtype::U8 && entry.shape == [WORD] => {}
        _ => return Err(damaged("it does not end with a checksum")),
    }

    let mut tensors = Tensors::default();
    for (name, TensorInfo { dtype, shape, .. }) in entries {
        let Some((shape, mut values)) = Values::zeroed(*dtype, shape) else {
            return Err(damaged(format!("the tensor {name} is not a matrix of a known type")));
        };
        source.read_exact(values.bytes_mut()).map_err(unreadable)?;
        tensors.insert(name, *dtype, shape, values);
    }

    let checksum = source.hasher.digest();
    let mut stated = [0; WORD];
    source.read_exact(&mut stated).map_err(unreadable)?;
    if u64::from_le_bytes(stated) != checksum {
        return Err(damaged("its checksum does not match"));
    }
    let manifest = header.metadata().as_ref().and_then(|entries| entries.get(KEY));
    Ok(Content { manifest: manifest.cloned().unwrap_or_default(), tensors, checksum })
}

/// Reads the header of any safetensors file of `length` bytes, and checks that its tensors fill the rest.
///
/// The safetensors library does this only for a file that is in memory as a whole.
pub fn read_header(mut source: impl Read, length: u64) -> io::Result<Metadata> {
    let invalid = |cause: String| io::Error::new(io::ErrorKind::InvalidData, cause);
    let mut word = [0; WORD];
    source.read_exact(&mut word)?;
    let header_length = u64::from_le_bytes(word);
    let data_length = (length.saturating_sub(WORD as u64).checked_sub(header_length))
        .ok_or_else(|| invalid("its header is longer than the file".into()))?;
    let mut header = vec![0; header_length as usize];
    source.read_exact(&mut header)?;
    let header: Metadata = serde_json::from_slice(&header).map_err(|cause| invalid(cause.to_string()))?;
    if header.data_len() as u64 != data_length {
        return Err(invalid(format!("it has {data_length} bytes of tensors, not {}", header.data_len())));
    }
    Ok(header)
}

fn unreadable(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => damaged("it shrank while it was read"),
        io::ErrorKind::InvalidData => damaged(cause),
        _ => Error::new(ErrorKind::Io, cause.to_string()),
    }
}

/// Hashes all that is read through it.
struct Hashing<R> {
    source: R,
    hasher: Xxh3Default,
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = buffer.len().min(CHUNK);
        let count = self.source.read(&mut buffer[..room])?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}
