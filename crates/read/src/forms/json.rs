//! JSON Lines, a JSON array, and an object of columns. Keys are columns, and nested ones are called `a.b`.

use std::io::{self, BufRead, Read};

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};

use crate::cell::from_json;
use crate::limits::{self, COLUMNS, ROW_BYTES};
use crate::lines::Line;
use crate::names::fold;
use crate::source::{Reader, TextSource, io_error};
use crate::table::{Row, SAMPLE_ROWS, Table, unnamed};
use crate::{Error, Result};

/// A value and its line.
type Record = (u64, Result<Value>);
type Records = Box<dyn Iterator<Item = Record> + Send>;

/// How many records are searched for keys.
const KEY_ROWS: usize = 10_000;
/// How many keys there may be beyond those of the largest record.
const SPARE_KEYS: usize = 1000;

pub(super) fn starts(mut head: &[u8]) -> bool {
    // JSON under a comment or a Markdown fence is still JSON, and gets an error that says so.
    if head.starts_with(b"//") || head.starts_with(b"```") {
        head = head.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default();
    }
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    match (marks.next(), marks.next()) {
        (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b'"' | b'[')) => true,
        // A text may start with "[1]", so this takes the whole line to be a list of numbers.
        (Some(b'['), Some(_)) => head
            .split(|&byte| byte == b'\n')
            .next()
            .is_some_and(|line| serde_json::from_slice::<Vec<f32>>(line).is_ok()),
        (Some(b'['), None) => true,
        _ => false,
    }
}

pub(super) fn read(text: TextSource) -> Result<Table> {
    let mut top = text.preview().filter(|line| !line.is_blank()).map(|line| line.text);
    let (first, second) = (top.next().unwrap_or_default(), top.next());
    let opens_array = text.head.trim_ascii_start().starts_with(b"[");
    let by_line = match opens_array {
        true => {
            first.trim_end().ends_with(']')
                && (second.is_some() || !first.contains(['{', '"']) && first.matches('[').count() == 1)
        }
        false => first.trim_end().ends_with('}') || second.is_some_and(|line| line.starts_with('{')),
    };
    let (live, whole) = (text.live, text.head.len() < ROW_BYTES / 2);
    let (mut preview, mut all): (Records, Records) = match by_line {
        true => (lines(text.preview()), lines(text.into_lines())),
        false => (values(text.head_reader(), opens_array), values(text.reader, opens_array)),
    };
    if !opens_array && !live && whole {
        let mut top: Vec<Record> = preview.by_ref().take(2).collect();
        if let [(line, Ok(Value::Object(only)))] = &top[..]
            && let Some(rows) = unwrapped(only)
        {
            top = rows.into_iter().map(|row| (*line, Ok(row))).collect();
            all = Box::new(top.clone().into_iter());
        }
        preview = Box::new(top.into_iter().chain(preview));
    }
    let (mut keys, mut sample, mut first_fault) = (Keys::default(), Vec::new(), None);
    for (line, value) in preview.take(KEY_ROWS) {
        match value.map(cells) {
            Ok(cells) => {
                keys.learn(&cells).map_err(|error| error.at_line(line))?;
                sample.extend((sample.len() < SAMPLE_ROWS).then(|| keys.row(line, cells)));
            }
            Err(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    if let Some(fault) = first_fault.filter(|_| sample.is_empty()) {
        return Err(fault);
    }
    let names = keys.names.clone();
    let rows = all.map(move |(line, value)| {
        value.map_or_else(|fault| Row::failed(line, fault), |value| keys.row(line, cells(value)))
    });
    Ok(Table::new(names, sample, rows))
}

/// The rows of a table that is written as one object, in the ways that pandas and web services have.
fn unwrapped(document: &Map<String, Value>) -> Option<Vec<Value>> {
    if let (Some(Value::Array(names)), Some(Value::Array(rows))) =
        (document.get("columns"), document.get("data"))
    {
        let row = |row: &Value| {
            Some(names.iter().cloned().map(from_json).zip(row.as_array()?.iter().cloned()).collect())
        };
        return rows.iter().map(row).collect();
    }
    let mut lists = document
        .values()
        .filter_map(Value::as_array)
        .filter(|list| list.first().is_some_and(Value::is_object));
    if let (Some(rows), None) = (lists.next(), lists.next())
        && !document.contains_key("text")
    {
        return Some(rows.clone());
    }
    let is_numbered = |map: &Map<String, Value>| map.keys().all(|key| key.parse::<u64>().is_ok());
    if !document.is_empty() && is_numbered(document) && document.values().all(Value::is_object) {
        return Some(document.values().cloned().collect());
    }
    let columns = document.values().map(|value| match value {
        Value::Array(cells) => Some(cells.iter().collect()),
        Value::Object(cells) if is_numbered(cells) => Some(cells.values().collect()),
        _ => None,
    });
    let columns: Vec<Vec<&Value>> = columns.collect::<Option<_>>()?;
    let length = columns.first()?.len();
    let row = |at: usize| {
        document.keys().zip(&columns).map(|(key, cells)| (key.clone(), cells[at].clone())).collect()
    };
    // One row may also be nothing but a list of numbers.
    let is_table = columns.len() > 1 || columns[0].first()?.is_string();
    (is_table && columns.iter().all(|cells| cells.len() == length)).then(|| (0..length).map(row).collect())
}

/// The cells of a record, under their keys.
fn cells(record: Value) -> Vec<(String, String)> {
    fn flatten(key: String, value: Value, cells: &mut Vec<(String, String)>) {
        match value {
            Value::Object(inner) if key.len() < 200 => {
                inner.into_iter().for_each(|(name, value)| flatten(format!("{key}.{name}"), value, cells))
            }
            other => cells.push((key, from_json(other))),
        }
    }
    let mut cells = Vec::new();
    match record {
        Value::Object(fields) => fields.into_iter().for_each(|(key, value)| flatten(key, value, &mut cells)),
        Value::Array(items) if items.iter().any(Value::is_string) => {
            items.into_iter().enumerate().for_each(|(at, item)| flatten(unnamed(at), item, &mut cells));
        }
        Value::Array(_) => flatten("vector".into(), record, &mut cells),
        other => flatten("text".into(), other, &mut cells),
    }
    cells
}

/// The keys that have become columns.
#[derive(Default)]
struct Keys {
    names: Vec<String>,
    /// By the key as it is spelled, and by the folded key.
    places: FxHashMap<String, usize>,
    most_in_a_record: usize,
}

impl Keys {
    fn place(&self, key: &str) -> Option<usize> {
        self.places.get(key).or_else(|| self.places.get(&fold(key))).copied()
    }

    fn learn(&mut self, cells: &[(String, String)]) -> Result<()> {
        let known = self.names.len();
        for (key, _) in cells {
            // `Text` in a later record is `text`, but `a` and `A` in one record are two columns.
            if self.place(key).is_none_or(|place| place >= known) {
                self.places.entry(fold(key)).or_insert(self.names.len());
                self.places.insert(key.clone(), self.names.len());
                self.names.push(key.clone());
            }
        }
        self.most_in_a_record = self.most_in_a_record.max(cells.len());
        match self.names.len() {
            count if count > COLUMNS => Err(limits::too_many_columns()),
            // Each row has a cell for every key, so the table would grow with the square of the file.
            count if count > SPARE_KEYS + self.most_in_a_record => {
                Err(Error::data(format!("the records differ in more keys than the limit of {SPARE_KEYS}"))
                    .with_help("give each record the same keys"))
            }
            _ => Ok(()),
        }
    }

    fn row(&self, line: u64, cells: Vec<(String, String)>) -> Row {
        let mut ordered = vec![""; self.names.len()];
        for (key, cell) in &cells {
            if let Some(place) = self.place(key) {
                ordered[place] = cell;
            }
        }
        Row::new(line, ordered)
    }
}

fn invalid(cause: &serde_json::Error, line: u64) -> Error {
    let message = cause.to_string();
    let error = match message.split(" at line ").next().unwrap_or_default() {
        "recursion limit exceeded" => Error::data("the JSON is nested deeper than the limit of 128 levels"),
        problem => Error::data(format!("invalid JSON: {problem}"))
            .with_help("put one whole JSON object on each line"),
    };
    error.at_line(line + cause.line().saturating_sub(1) as u64)
}

fn lines(lines: impl Iterator<Item = Line> + Send + 'static) -> Records {
    Box::new(lines.filter(|line| !line.is_blank()).map(|Line { number, text, fault }| {
        let parse = |text: &str| serde_json::from_str(text.trim_end().trim_end_matches(','));
        // Python writes NaN for a missing value, though JSON has no such word.
        let parsed = parse(&text).or_else(|_| parse(&nan_as_null(&text)));
        (number, fault.map_or(parsed.map_err(|cause| invalid(&cause, number)), Err))
    }))
}

fn nan_as_null(json: &str) -> String {
    let mut in_string = false;
    let piece = |piece: &str| {
        let text = if in_string { piece.to_owned() } else { piece.replace("NaN", "null") };
        let backslashes = piece.bytes().rev().skip(1).take_while(|&byte| byte == b'\\').count();
        in_string ^= backslashes % 2 == 0;
        text
    };
    json.split_inclusive('"').map(piece).collect()
}

/// Counts the lines that pass through it, and keeps a copy of them.
struct Numbered {
    reader: Reader,
    line: u64,
    copy: Vec<u8>,
}

impl Read for Numbered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.line += buffer[..count].iter().filter(|&&byte| byte == b'\n').count() as u64;
        self.copy.extend(&buffer[..count]);
        Ok(count)
    }
}

impl Numbered {
    /// The next byte that is neither white space nor a comma, left unread.
    fn peek(&mut self) -> io::Result<Option<u8>> {
        loop {
            self.copy.clear();
            match self.reader.fill_buf()?.first().copied() {
                Some(byte) if byte.is_ascii_whitespace() || byte == b',' => self.read_exact(&mut [0])?,
                next => return Ok(next),
            }
        }
    }

    /// The value after a `peek`. Its end is found first, since a parsed value is many times its size in the file.
    fn value(&mut self) -> Result<Value> {
        let line = self.line;
        let end =
            IgnoredAny::deserialize(&mut Deserializer::from_reader(self.by_ref().take(ROW_BYTES as u64)));
        if self.copy.len() >= ROW_BYTES {
            return Err(limits::row_too_long().at_line(line));
        }
        end.and_then(|_| Value::deserialize(&mut Deserializer::from_slice(&self.copy)))
            .map_err(|cause| invalid(&cause, line))
    }
}

/// The elements of an array, or values that follow one another, one at a time. They end at the first error.
fn values(reader: Reader, in_array: bool) -> Records {
    let mut reader = Numbered { reader, line: 1, copy: Vec::new() };
    let (mut depth, mut ended) = (0, false);
    let mut next = move |line: &mut u64| loop {
        let byte = reader.peek().map_err(io_error)?;
        *line = reader.line;
        match (byte, depth) {
            (None, 0) => return Ok(None),
            (None, _) => {
                return Err(Error::data("the JSON array is not closed")
                    .at_line(*line)
                    .with_help("check that the file is whole"));
            }
            (Some(b'['), 0) if in_array => depth = 1,
            (Some(b']'), 1) => depth = 0,
            _ => return reader.value().map(Some),
        }
        reader.reader.consume(1);
    };
    Box::new(std::iter::from_fn(move || {
        let mut line = 0;
        let value = if ended { None } else { next(&mut line).transpose() }?;
        ended = value.is_err();
        Some((line, value))
    }))
}
