//! Reads an uploaded table as the command line would, so that the page needs no parser of its own.

use std::fs;

use hedgerow::read::{ReadOptions, Rows, Schema};
use hedgerow::{Content, Error, Id, Kind};
use serde::Serialize;

use crate::failure::{Failure, Outcome};
use crate::inputs::MAX_INPUTS;

/// The first rows of a file.
#[derive(Serialize)]
pub(crate) struct Table {
    rows: Vec<Row>,
    /// Whether the file has more.
    truncated: bool,
    notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Row {
    Good {
        id: Id,
        #[serde(flatten)]
        content: Content,
    },
    Bad {
        id: Id,
        error: String,
    },
}

pub(crate) fn read(bytes: &[u8], schema: &Schema) -> Outcome<Table> {
    // A table of pictures holds paths, which would be looked for on the server's disk.
    if schema.kind == Kind::Image {
        return Err(
            Failure::invalid("the model takes pictures, not tables").with_help("send one to /predict")
        );
    }
    // What gzip unpacks to would escape the limit on a body.
    if bytes.starts_with(&[0x1f, 0x8b]) {
        return Err(Failure::invalid("the file is compressed").with_help("unpack it first"));
    }
    let folder = tempfile::tempdir().map_err(Failure::internal)?;
    let path = folder.path().join("upload");
    fs::write(&path, bytes).map_err(Failure::internal)?;
    let message = |error: &Error| error.to_string().replace(&*path.to_string_lossy(), "the file");
    let mut rows = Rows::open(&path, schema, &ReadOptions::default()).map_err(|error| {
        let mut failure = Failure::from(error.clone());
        failure.error = message(&error);
        failure
    })?;
    let notes = rows.notes().iter().map(ToString::to_string).collect();
    let (mut first, mut values) = (Vec::new(), 0);
    // Windows of a recording overlap, so they can be far larger than their file.
    while first.len() < MAX_INPUTS
        && values <= bytes.len().max(1 << 20)
        && let Some(row) = rows.next()
    {
        first.push(match row {
            Ok(example) => {
                let content = Content::of(&example.input)?;
                values += size(&content);
                Row::Good { id: example.id, content }
            }
            Err(bad) => Row::Bad { id: bad.id, error: message(&bad.error) },
        });
    }
    Ok(Table { rows: first, truncated: rows.next().is_some(), notes })
}

/// The number of bytes or values in `content`.
fn size(content: &Content) -> usize {
    match content {
        Content::Text(text) | Content::Image(text) => text.len(),
        Content::Series(channels) => channels.iter().map(Vec::len).sum(),
        Content::Vector(values) => values.len(),
    }
}
