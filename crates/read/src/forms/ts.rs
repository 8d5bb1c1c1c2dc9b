//! The `.ts` files of sktime and aeon: `@` lines, then a series on each line, with `:` after each channel.

use crate::cell::{Mark, measurement};
use crate::lines::{Line, Lines};
use crate::names::quoted;
use crate::table::{Row, Table};
use crate::{Error, Kind, Result, convert};

fn matters(line: &Line) -> bool {
    !line.is_blank() && !line.text.trim_start().starts_with(['#', '%'])
}

/// The tag of an `@` line in lower case, and whether it is set to true.
fn tag(line: &Line) -> Option<(String, bool)> {
    let mut words = line.text.trim_start().strip_prefix('@')?.split_whitespace();
    Some((words.next()?.to_lowercase(), words.next().is_some_and(|value| value.eq_ignore_ascii_case("true"))))
}

pub(super) fn starts(lines: Lines) -> bool {
    let first = lines.take(1000).find(matters).as_ref().and_then(tag);
    first.is_some_and(|(tag, _)| {
        matches!(&*tag, "problemname" | "timestamps" | "univariate" | "classlabel" | "relation")
    })
}

pub(super) fn read(lines: Lines) -> Result<Table> {
    let mut lines = lines.filter(matters);
    let (mut has_classes, mut has_ratings) = (false, false);
    loop {
        let no_data =
            || Error::data("there is no @data line").with_help("put it between the @ lines and the series");
        let line = lines.next().ok_or_else(no_data)?;
        let unsupported = |what: &str| {
            Error::data(format!("{what} are not supported"))
                .at_line(line.number)
                .with_help("save the data as CSV")
        };
        match tag(&line).as_ref().map(|(tag, set)| (&**tag, *set)) {
            None => return Err(line.fault.unwrap_or_else(no_data).at_line(line.number)),
            Some(("data", _)) => break,
            Some(("classlabel", set)) => has_classes = set,
            Some(("targetlabel", set)) => has_ratings = set,
            Some(("timestamps", true)) => return Err(unsupported(".ts files with time stamps")),
            Some(("attribute", _)) => return Err(unsupported("ARFF files")),
            Some(_) => {}
        }
    }
    let rows = lines.map(move |line| {
        row(&line, has_classes || has_ratings).unwrap_or_else(|fault| Row::failed(line.number, fault))
    });
    Ok(Table { labels_are_exact: has_classes, ..Table::carrying(Kind::Series, rows) })
}

fn row(line: &Line, labelled: bool) -> Result<Row> {
    if let Some(fault) = &line.fault {
        return Err(fault.clone());
    }
    let no_label =
        || Error::data("the series has no label").with_help("end the line with a colon and the label");
    let (channels, label) =
        if labelled { line.text.rsplit_once(':').ok_or_else(no_label)? } else { (&*line.text, "") };
    if label.contains(',') {
        return Err(no_label());
    }
    let value = |cell: &str| {
        measurement(cell, Mark::Point).ok_or_else(|| {
            Error::data(format!("{} is not a number", quoted(cell))).with_help("write ? for a missing value")
        })
    };
    let channels =
        channels.split(':').map(|channel| channel.split(',').map(value).collect()).collect::<Result<_>>()?;
    Ok(Row::labelled(line.number, label.trim(), convert::series(channels)?))
}
