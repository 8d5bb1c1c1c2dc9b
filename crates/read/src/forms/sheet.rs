//! Excel workbooks.

use std::fs::File;
use std::io::BufReader;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::Request;
use crate::limits::{self, ROW_BYTES};
use crate::names::{fold, listed, quoted};
use crate::source::io_error;
use crate::table::{Row, Table};
use crate::{Error, Result, Setting, header, message};

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::data(format!("this is not a readable .xlsx workbook: {cause}"))
        .with_help("unpack an archive first, or save the table as .xlsx or CSV")
}

pub(super) fn read(file: File, request: &Request) -> Result<Table> {
    let packed = file.metadata().map_err(io_error)?.len();
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(unreadable)?;
    let sizes = (0..archive.len()).filter_map(|at| Some(archive.by_index_raw(at).ok()?.size()));
    limits::check_unpacked(packed, sizes.fold(0, u64::saturating_add))?;
    let mut book = Xlsx::new(archive.into_inner()).map_err(unreadable)?;

    let asked = request.options.sheet.as_deref();
    let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let names: Vec<String> = sheets
        .filter(|sheet| asked.is_some() || sheet.visible == SheetVisible::Visible)
        .map(|sheet| sheet.name.clone())
        .collect();
    let expected = request.expected();
    // A cover sheet has neither known names nor several filled columns.
    let mut best: Option<(_, _, _)> = None;
    for name in names.iter().filter(|name| asked.is_none_or(|asked| fold(asked) == fold(name))) {
        let rows = rows(&mut book, name, packed)?;
        let is_named = rows.iter().take(header::TITLE_ROWS).any(|row| expected.names_in(row) > 0);
        let score = (is_named, rows.iter().filter(|row| row.filled() > 1).take(5).count(), !rows.is_empty());
        if best.as_ref().is_none_or(|(most, ..)| score > *most) {
            best = Some((score, name, rows));
        }
        if score >= (true, 5, true) {
            break;
        }
    }
    let Some((_, name, rows)) = best else {
        return Err(Error::data(format!(
            "there is no sheet {}; the sheets are {}",
            quoted(asked.unwrap_or_default()),
            listed(&names)
        )));
    };
    let length = rows.len() as u64;
    let mut table = header::settle(Table::sampled(Vec::new(), rows.into_iter()).of_length(length), &expected);
    if names.len() > 1 && asked.is_none() {
        table.notes.push(message!(
            "Read the sheet {}, of {}. To choose another, pass {}.",
            quoted(name),
            listed(&names),
            Setting::Sheet
        ));
    }
    Ok(table)
}

/// The rows from the first filled one to the last, all of one width, without the empty columns at the left.
fn rows(book: &mut Xlsx<BufReader<File>>, name: &str, packed: u64) -> Result<Vec<Row>> {
    let mut reader = book.worksheet_cells_reader(name).map_err(unreadable)?;
    let (mut cells, mut bytes) = (Vec::new(), 0);
    while let Some(cell) = reader.next_cell().map_err(unreadable)? {
        let text = spelled(cell.get_value());
        // Many cells can share one long string.
        bytes += text.len() as u64;
        limits::check_unpacked(packed, bytes)?;
        cells.extend((!text.is_empty()).then(|| (cell.get_position(), text)));
    }
    cells.sort_by_key(|&(position, _)| position);
    let (Some(&((top, _), _)), Some(&((bottom, _), _))) = (cells.first(), cells.last()) else {
        return Ok(Vec::new());
    };
    let (left, right) = cells
        .iter()
        .fold((u32::MAX, 0), |(left, right), &((_, column), _)| (left.min(column), right.max(column)));
    limits::check_unpacked(
        packed,
        u64::from(bottom - top + 1) * (u64::from(right - left + 1) * 5 + size_of::<Row>() as u64),
    )?;
    let mut cells = &cells[..];
    let row = |line: u32| {
        let filled = cells
            .split_off(..cells.iter().take_while(|((row, _), _)| *row == line).count())
            .unwrap_or_default();
        if filled.iter().map(|(_, text)| text.len()).sum::<usize>() > ROW_BYTES {
            return Row::failed(u64::from(line) + 1, limits::row_too_long());
        }
        let mut texts = vec![""; (right - left + 1) as usize];
        filled.iter().for_each(|((_, column), text)| texts[(column - left) as usize] = text);
        Row::new(u64::from(line) + 1, texts)
    };
    Ok((top..=bottom).map(row).collect())
}

fn spelled(cell: &DataRef) -> String {
    match cell {
        DataRef::Empty => String::new(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(span) if span.is_duration() => (span.as_f64() * 86_400.0).to_string(),
        DataRef::DateTime(moment) => match moment.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, milli) => {
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
            }
        },
    }
}
