//! fastText's lines: `__label__spam Win a prize`.

use crate::Kind;
use crate::lines::{Line, Lines};
use crate::table::{Row, Table};

const PREFIX: &str = "__label__";

pub(super) fn is_labelled(line: &str) -> bool {
    let mut words = line.split_whitespace();
    [words.next(), words.next_back()]
        .into_iter()
        .flatten()
        .any(|word| word.starts_with(PREFIX) && !word.contains(','))
}

pub(super) fn read(lines: Lines) -> Table {
    Table::carrying(Kind::Text, lines.filter(|line| !line.is_blank()).map(row))
}

fn row(line: Line) -> Row {
    let (mut labels, mut text) = (Vec::new(), String::new());
    for word in line.text.split_inclusive([' ', '\t']) {
        match word.trim_end().strip_prefix(PREFIX) {
            Some(label) => labels.push(label),
            None => text.push_str(word),
        }
    }
    let label = match labels[..] {
        [] => String::new(),
        [only] => only.to_owned(),
        _ => serde_json::Value::from(labels).to_string(),
    };
    let mut row = Row::labelled(line.number, &label, text.trim().into());
    row.fault = line.fault;
    row
}
