//! Recognises a file by its content, and presents it as a table.

mod delimited;
mod fasttext;
mod folder;
mod idx;
mod json;
mod parquet;
mod records;
mod sheet;
mod trees;
mod ts;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::columns::is_picture;
use super::header::Expected;
use super::options::ReadOptions;
use super::source::{Source, TextSource, io_error};
use super::table::{Row, Table};
use crate::{Error, Image, Input, Kind, Result, Schema, message};

/// What the file is wanted for.
pub(super) struct Request<'a> {
    pub options: &'a ReadOptions,
    /// That of the model, if there is one yet.
    pub schema: Option<&'a Schema>,
    /// Whether targets are needed. If not, a pipe is followed as it flows.
    pub labelled: bool,
}

impl<'a> Request<'a> {
    fn expected(&self) -> Expected<'a> {
        Expected::new(self.options, self.schema)
    }
}

/// What messages call `path`.
pub(super) fn shown(path: &Path) -> PathBuf {
    if path == "-" { "standard input".into() } else { path.to_owned() }
}

pub(super) fn open(path: &Path, request: &Request) -> Result<Table> {
    if path.is_dir() {
        return folder::read(path, request);
    }
    let source = Source::open(path, !request.labelled)?;
    let start = &source.head[..source.head.len().min(1024)];
    let has_nul = start.contains(&0);
    let table = match start {
        [b'P', b'A', b'R', b'1', ..] if has_nul => parquet::read(seekable(source, path)?, request),
        [b'P', b'K', 3, 4, ..] => sheet::read(seekable(source, path)?, request),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Err(Error::data("this is an old or password-protected Office file")
            .with_help("save it as .xlsx or CSV")),
        [0, 0, 8, 1..=4, ..] => idx::read(source, path, request),
        // Texts too can start with BM or P1.
        _ if is_picture(&path.to_string_lossy()) || has_nul && image::guess_format(start).is_ok() => {
            picture(source, path, request)
        }
        _ => text(source.into_text(), path, request),
    };
    Ok(Table { path: path.to_owned(), ..table? })
}

fn text(text: TextSource, path: &Path, request: &Request) -> Result<Table> {
    check_is_text(&text.head)?;
    let (live, progress, guessed) = (text.live, text.progress.clone(), text.guessed);
    let first = text.preview().find(|line| !line.is_blank()).map(|line| line.text).unwrap_or_default();
    let mut table = match first.trim() {
        _ if json::starts(&text.head) => json::read(text)?,
        line if fasttext::is_labelled(line) => fasttext::read(text.into_lines()),
        line if trees::starts(line) => trees::read(text.into_lines()),
        _ if ts::starts(text.preview()) => ts::read(text.into_lines())?,
        _ => delimited::read(text, path, request)?,
    };
    table.notes.extend(guessed.map(|encoding| message!("The file is not UTF-8, and is read as {encoding}.")));
    Ok(Table { live, progress, ..table })
}

fn check_is_text(bytes: &[u8]) -> Result<()> {
    let start = &bytes[..bytes.len().min(1024)];
    // Escapes, tabs and line breaks are at home in text.
    let controls = start.iter().filter(|&&byte| byte < 9 || (14..27).contains(&byte)).count();
    if controls > 2 && controls * 40 > start.len() {
        return Err(Error::data(
            "this is binary data of an unknown form, or UTF-16 without a byte-order mark",
        )
        .with_help("save it as UTF-8 text, xlsx or Parquet"));
    }
    Ok(())
}

/// The source as a file, for the forms that keep their index at the end.
fn seekable(source: Source, path: &Path) -> Result<File> {
    if source.size.is_some() {
        return File::open(path).map_err(io_error);
    }
    let mut file = tempfile::tempfile().map_err(io_error)?;
    io::copy(&mut source.into_reader(), &mut file).map_err(io_error)?;
    Ok(file)
}

fn picture(source: Source, path: &Path, request: &Request) -> Result<Table> {
    if request.labelled {
        return Err(Error::data("one picture has no label")
            .with_help("give the folder that holds a folder for each class"));
    }
    let image = match source.size {
        Some(_) => Image::File(path.to_owned()),
        None => {
            let mut bytes = Vec::new();
            source
                .into_reader()
                .take(super::limits::PICTURE_BYTES)
                .read_to_end(&mut bytes)
                .map_err(io_error)?;
            Image::Bytes(bytes.into())
        }
    };
    let mut row = Row::labelled(0, "", Input::Image(image));
    row.push(&path.file_name().unwrap_or_default().to_string_lossy());
    Ok(Table::carrying(Kind::Image, [row].into_iter()).with_ids())
}
