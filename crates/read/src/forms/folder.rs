//! Folders: one for each class, `images/` beside `masks/`, or a heap of files to predict.

use std::io::Read;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use super::{Request, check_is_text};
use crate::columns::{Columns, Roles, is_picture};
use crate::convert::{self, Converter};
use crate::limits::{self, ROW_BYTES};
use crate::names::{counted, listed, quoted};
use crate::options::ReadOptions;
use crate::source::Source;
use crate::table::{Row, Table};
use crate::{Error, Image, Input, Kind, Result, Schema, Task, message};

/// A file, and its path from the folder given, with `/` on every system.
struct Entry {
    path: PathBuf,
    name: String,
}

impl Entry {
    /// The folder at the top that holds it.
    fn class(&self) -> Option<&str> {
        self.name.split_once('/').map(|(class, _)| class)
    }

    /// Its path below the top folder, without the extension.
    fn stem(&self) -> &str {
        let below = self.name.split_once('/').map_or(&*self.name, |(_, below)| below);
        below.rsplit_once('.').map_or(below, |(stem, _)| stem)
    }

    fn kind(&self) -> Kind {
        let ending = self.path.extension().map(|ending| ending.to_string_lossy().to_lowercase());
        let starts_as_picture = || {
            let mut start = Vec::new();
            let read = std::fs::File::open(&self.path).and_then(|file| file.take(32).read_to_end(&mut start));
            read.is_ok() && start.contains(&0) && image::guess_format(&start).is_ok()
        };
        match ending.as_deref() {
            Some("csv" | "tsv") => Kind::Series,
            Some("txt") => Kind::Text,
            _ if is_picture(&self.name) || starts_as_picture() => Kind::Image,
            _ => Kind::Text,
        }
    }
}

fn is_junk(name: &str) -> bool {
    name.starts_with('.')
        || ["thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "icon\r"]
            .contains(&&*name.to_lowercase())
}

fn list(folder: &Path) -> Result<Vec<Entry>> {
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let mut entries = Vec::new();
    for found in walk.filter_entry(|found| !is_junk(&found.file_name().to_string_lossy())) {
        let path = match found {
            Ok(found) if found.file_type().is_file() => found.into_path(),
            Ok(_) => continue,
            // A link to nothing is a file that cannot be read, and is reported as one.
            Err(cause) => match cause.path() {
                Some(link) if link.is_symlink() && !link.exists() && link != folder => link.to_owned(),
                _ => return Err(Error::io(folder, cause)),
            },
        };
        let parts = path.strip_prefix(folder).unwrap_or(&path).iter().map(|part| part.to_string_lossy());
        entries.push(Entry { name: parts.collect::<Vec<_>>().join("/"), path });
    }
    Ok(entries)
}

pub(super) fn read(folder: &Path, request: &Request) -> Result<Table> {
    let entries: Vec<(Kind, Entry)> = list(folder)?.into_iter().map(|entry| (entry.kind(), entry)).collect();
    // Pictures often come with a caption or an annotation each, so they win ties.
    let count = |kind: &Kind| {
        entries.iter().filter(|(of, _)| of == kind).count() * if *kind == Kind::Image { 2 } else { 1 }
    };
    let commonest =
        [Kind::Series, Kind::Text, Kind::Image].into_iter().max_by_key(count).unwrap_or(Kind::Image);
    let kind = request.schema.map(|schema| schema.kind).or(request.options.kind).unwrap_or(commonest);
    let table_beside = entries
        .iter()
        .find(|(of, entry)| *of == Kind::Series && entry.class().is_none())
        .map(|(_, entry)| entry.name.clone());
    let (mut files, mut others) = (Vec::new(), Vec::new());
    for (of, entry) in entries {
        if of == kind { files.push(entry) } else { others.push(entry.name) }
    }
    if files.is_empty() {
        return Err(Error::data(format!("the folder holds no {kind} files")));
    }
    let mut notes = Vec::new();
    let skipped = |names: &[String], why: &str| {
        (!names.is_empty())
            .then(|| message!("Skipped {} {why}: {}.", counted(names.len(), "file"), listed(names)))
    };
    notes.extend(skipped(&others, &format!("with no {kind} data")));

    let in_folder = |name: &'static str| {
        move |entry: &Entry| entry.class().is_some_and(|class| class.eq_ignore_ascii_case(name))
    };
    let task = request.schema.map(|schema| schema.task).or(request.options.task);
    let has_masks = task.is_none_or(|task| task == Task::Mask)
        && ["images", "masks"].iter().all(|name| files.iter().any(in_folder(name)));
    let mut labels: Vec<String> = if has_masks {
        let masks: Vec<Entry> = files.extract_if(.., |entry| in_folder("masks")(entry)).collect();
        let apart: Vec<String> =
            files.extract_if(.., |entry| !in_folder("images")(entry)).map(|entry| entry.name).collect();
        notes.extend(skipped(&apart, "outside images/ and masks/"));
        let mut by_stem: FxHashMap<&str, &Entry> = masks.iter().map(|mask| (mask.stem(), mask)).collect();
        let mut mask_of = |image: &Entry| {
            ["", "_mask", "-mask"]
                .iter()
                .find_map(|suffix| by_stem.remove(&*format!("{}{suffix}", image.stem())))
        };
        let labels = files
            .iter()
            .map(|image| {
                mask_of(image).map(|mask| mask.path.to_string_lossy().into_owned()).unwrap_or_default()
            })
            .collect();
        let lone: Vec<String> = masks
            .iter()
            .filter(|mask| by_stem.contains_key(mask.stem()))
            .map(|mask| mask.name.clone())
            .collect();
        notes.extend(skipped(&lone, "in masks/ with no picture of the same name"));
        labels
    } else {
        files
            .iter()
            .map(|entry| entry.class().filter(|_| task != Some(Task::Mask)).unwrap_or_default().to_owned())
            .collect()
    };
    if request.labelled && !has_masks {
        check_classes(&labels, table_beside.as_deref())?;
        if request.schema.is_none() && labels.iter().all(String::is_empty) {
            let whole = std::path::absolute(folder).unwrap_or_default();
            let class = whole.file_name().map_or("normal".into(), |name| name.to_string_lossy());
            notes.push(message!(
                "There are no folders inside, so all files are of one class, {}.",
                quoted(&class)
            ));
            labels.fill(class.into_owned());
        }
    }
    let length = files.len() as u64;
    let rows = files.into_iter().zip(labels).map(move |(entry, label)| {
        let mut row = Row::new(0, [&label, &entry.name]);
        match content(&entry.path, kind) {
            Ok(input) => row.input = Some(Box::new(input)),
            Err(fault) => row.fault = Some(fault.in_file(entry.path)),
        }
        row
    });
    Ok(Table { labels_are_exact: !has_masks, notes, ..Table::carrying(kind, rows) }
        .with_ids()
        .of_length(length))
}

/// Refuses folders whose names are plainly not classes.
fn check_classes(labels: &[String], table_beside: Option<&str>) -> Result<()> {
    let is = |label: &String, names: &[&str]| names.iter().any(|name| label.eq_ignore_ascii_case(name));
    let splits = ["", "train", "training", "test", "testing", "val", "valid", "validation", "dev", "images"];
    if !labels.iter().all(|label| is(label, &splits)) {
        return Ok(());
    }
    match (table_beside, labels.iter().find(|label| is(label, &["train", "training"]))) {
        (Some(table), _) => Err(Error::data("there is no folder for each class")
            .with_help(format!("give the table of labels instead, such as {}", quoted(table)))),
        (_, Some(train)) => Err(Error::data("the folders inside are splits, not classes")
            .with_help(format!("give the folder {} instead", quoted(train)))),
        _ => Ok(()),
    }
}

fn content(path: &Path, kind: Kind) -> Result<Input> {
    match kind {
        Kind::Image => Ok(Input::Image(Image::File(path.to_owned()))),
        Kind::Text => text(path),
        _ => recording(path),
    }
}

fn text(path: &Path) -> Result<Input> {
    let source = Source::open(path, false)?.into_text();
    check_is_text(&source.head)?;
    let mut text = String::new();
    for line in source.into_lines() {
        if let Some(fault) = line.fault.or_else(|| (text.len() > ROW_BYTES).then(limits::row_too_long)) {
            return Err(fault);
        }
        text.extend([&line.text, "\n"]);
    }
    text.pop();
    Ok(text.into())
}

/// A table with a row for each time step and a column for each channel.
fn recording(path: &Path) -> Result<Input> {
    let options = ReadOptions::default();
    let mut table = super::open(path, &Request { options: &options, schema: None, labelled: true })?;
    table.sample = table.rows.by_ref().filter(|row| !row.is_blank()).collect();
    let columns = Columns::of(&table);
    let mut roles = Roles { steps: true, ..Roles::none(Kind::Series) };
    roles.time = columns.time(&roles);
    roles.inputs = columns.inputs(&roles, Kind::Series)?;
    let converter =
        Converter::new(&columns, roles, &Schema::new(Kind::Series, Task::Class, Vec::new()), &options)?;
    let mut steps = table
        .sample
        .into_iter()
        .map(|row| converter.example(row, 0, false).map_err(|failed| failed.error))
        .collect::<Result<Vec<_>>>()?;
    steps.sort_by(|a, b| a.time.unwrap_or(0.0).total_cmp(&b.time.unwrap_or(0.0)));
    convert::series(crate::recording::channels(steps.iter()))
}
