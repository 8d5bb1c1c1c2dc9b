//! Reading, through the public interface, on files as people save them.

mod columns;
mod folders;
mod forms;
mod later_files;
mod limits;
mod properties;
mod series;
mod tables;

use std::path::PathBuf;

use hedgerow_core::data::{Error, Example, Input, Result, Target};
use hedgerow_read::{Dataset, ReadOptions, Rows, Schema};
use tempfile::TempDir;

/// A temporary folder to write inputs into.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }
}

const CLEAN: &str =
    "text,label\n\"Well, the café was closed\",bad\nA quiet room with a view,good\nThe soup came cold,bad\n";

fn options(change: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    change(&mut options);
    options
}

fn names(list: &str) -> Vec<String> {
    list.split(',').map(str::to_owned).collect()
}

fn read_with(content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Dataset> {
    Dataset::read(Scratch::new().write("data.csv", content), options)
}

fn read(content: impl AsRef<[u8]>) -> Dataset {
    read_with(content, &ReadOptions::default()).unwrap()
}

fn spelled_out(error: &Error) -> String {
    format!("{error}\nhelp: {}", error.help().unwrap_or_default())
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, parts: &[&str]) {
    let message = spelled_out(&result.err().expect("it was accepted"));
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} not all in: {message}");
}

#[track_caller]
fn assert_file_refused(content: impl AsRef<[u8]>, parts: &[&str]) {
    assert_refused(read_with(content, &ReadOptions::default()), parts);
}

#[track_caller]
fn assert_noted(data: &Dataset, part: &str) {
    assert!(data.notes.iter().any(|note| note.contains(part)), "{part:?} not in {:?}", data.notes);
}

/// An input in a form that is easy to write in a test, and in which NaN equals NaN.
fn shown(input: &Input) -> String {
    match input {
        Input::Text(text) => text.text.clone(),
        Input::Vector(values) => format!("{values:?}"),
        Input::Series(series) => format!("{:?}", series.values.iter_rows().collect::<Vec<_>>()),
        Input::Image(image) => format!("{image:?}"),
    }
}

fn inputs(data: &Dataset) -> Vec<String> {
    data.examples.iter().map(|example| shown(&example.input)).collect()
}

fn targets(data: &Dataset) -> Vec<String> {
    let shown = |example: &Example| match &example.target {
        Target::Class(class) => class.clone(),
        Target::Labels(labels) => labels.join("+"),
        Target::Ratings(ratings) => format!("{ratings:?}"),
        other => format!("{other:?}"),
    };
    data.examples.iter().map(shown).collect()
}

fn ids(data: &Dataset) -> Vec<String> {
    data.examples.iter().map(|example| example.id.to_string()).collect()
}

#[track_caller]
fn assert_same(data: &Dataset, clean: &Dataset) {
    let summary = |data: &Dataset| (data.schema.kind, data.schema.task, inputs(data), targets(data));
    assert_eq!(summary(data), summary(clean));
}

/// Each item as `id: input`, or `id! problem`.
fn listing(rows: Rows) -> Vec<String> {
    let line = |item: Result<Example, hedgerow_read::RowError>| match item {
        Ok(example) => format!("{}: {}", example.id, shown(&example.input)),
        Err(failed) => format!("{}! line {}", failed.id, failed.error.line().unwrap_or(0)),
    };
    rows.map(line).collect()
}

fn rows_of(name: &str, content: impl AsRef<[u8]>, schema: &Schema) -> Vec<String> {
    listing(Rows::open(Scratch::new().write(name, content), schema, &ReadOptions::default()).unwrap())
}
