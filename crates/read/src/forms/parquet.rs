//! Parquet files, with lists and with pictures stored in them as Hugging Face's `datasets` does.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::Timestamp;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use serde_json::Value;

use super::Request;
use crate::limits::{self, COLUMNS, ROW_BYTES};
use crate::source::io_error;
use crate::table::{Row, Table};
use crate::{Error, Image, Input, Result};

/// Stands in the cell of a stored picture, so that its column counts as one of pictures.
const STORED_PICTURE: &str = "stored.png";

/// Runs a step of the Parquet library, which panics on some damaged files and on types that it lacks.
fn guarded<T>(step: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(step)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => cause.to_string().chars().take(200).collect(),
        Err(_) => "it is damaged, or has a column of an unsupported type".to_owned(),
    };
    Err(Error::data(format!("this Parquet file cannot be read: {cause}"))
        .with_help("write it again, or save it as CSV"))
}

pub(super) fn read(file: File, request: &Request) -> Result<Table> {
    let packed = file.metadata().map_err(io_error)?.len();
    let reader = guarded(|| SerializedFileReader::new(file))?;
    let (about, groups) = (reader.metadata().file_metadata(), reader.metadata().row_groups());
    if about.schema_descr().num_columns() > COLUMNS {
        return Err(limits::too_many_columns());
    }
    let sizes =
        groups.iter().flat_map(|group| group.columns()).map(|column| column.uncompressed_size() as u64);
    limits::check_unpacked(packed, sizes.fold(0, u64::saturating_add))?;
    let names = about.schema().get_fields().iter().map(|field| field.name().to_owned()).collect();
    let length = about.num_rows() as u64;

    // Rows that repeat a dictionary's entries take no room in the file, but do when all are kept.
    let (all_kept, mut bytes) = (request.labelled, 0);
    let mut records = Some(RowIter::from_file_into(Box::new(reader)).with_batch_size(128));
    let rows = (1..).map_while(move |number| {
        let unread = records.as_mut()?;
        let row = guarded(|| unread.next().transpose()).transpose()?.and_then(|record| {
            let row = row(number, record);
            bytes += (size_of::<Row>() + row.cells().map(|cell| cell.len() + 5).sum::<usize>()) as u64;
            if all_kept { limits::check_unpacked(packed, bytes).map(|()| row) } else { Ok(row) }
        });
        Some(row.unwrap_or_else(|fault| {
            records = None;
            Row::failed(number, fault)
        }))
    });
    Ok(Table::sampled(names, rows).of_length(length))
}

fn row(number: u64, record: parquet::record::Row) -> Row {
    let mut row = Row::with_capacity(number, 0, record.len());
    for (_, field) in record.get_column_iter() {
        let text = match picture(field) {
            Some(bytes) => {
                row.input.get_or_insert_with(|| Box::new(Input::Image(Image::Bytes(bytes.into()))));
                STORED_PICTURE.into()
            }
            None => spelled(field),
        };
        if text.len() > ROW_BYTES {
            return Row::failed(number, limits::row_too_long());
        }
        row.push(&text);
    }
    row
}

fn picture(field: &Field) -> Option<&[u8]> {
    match field {
        Field::Bytes(bytes) => Some(bytes.data())
            .filter(|bytes| str::from_utf8(bytes).is_err() && image::guess_format(bytes).is_ok()),
        Field::Group(parts) => parts.get_column_iter().find_map(|(_, part)| picture(part)),
        _ => None,
    }
}

fn spelled(field: &Field) -> String {
    let moment =
        |moment: Result<Timestamp, _>| moment.map_or_else(|_| field.to_string(), |moment| moment.to_string());
    match field {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into_owned(),
        Field::Float(number) if !number.is_nan() => format!("{number:?}"),
        Field::Double(number) if !number.is_nan() => format!("{number:?}"),
        Field::Float(_) | Field::Double(_) => String::new(),
        Field::TimestampMillis(count) => moment(Timestamp::from_millisecond(*count)),
        Field::TimestampMicros(count) => moment(Timestamp::from_microsecond(*count)),
        Field::ListInternal(list) => {
            let item = |item: &Field| match item {
                Field::Str(text) => Value::from(&**text).to_string(),
                other => {
                    Some(spelled(other)).filter(|text| !text.is_empty()).unwrap_or_else(|| "null".into())
                }
            };
            format!("[{}]", list.elements().iter().map(item).collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}
