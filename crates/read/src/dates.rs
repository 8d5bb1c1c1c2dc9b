//! Dates and times in their many spellings, as seconds since 1970.

use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;
use jiff::{Timestamp, civil};

use super::cell::Mark;
use super::names::quoted;
use crate::{DateOrder, Error, Result, Setting, message};

/// Spellings that can only be read one way. Dates with full stops have the day first wherever they are used.
const PLAIN: &[&str] = &[
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %B %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %b %y",
    "%B %d, %Y",
    "%b %d, %Y",
    "%B %d %Y",
    "%b %d %Y",
    "%Y-%m",
    "%Y/%m",
    "%m/%Y",
    "%B %Y",
    "%b %Y",
    "%b-%Y",
    "%Y %b",
];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y"];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y"];
const TIMES: &[&str] = &["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// Reads the cells of a time column.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    order: DateOrder,
    mark: Mark,
    /// Whether the column holds dates, and not plain numbers or times of day.
    dated: bool,
}

impl Clock {
    /// The clock for `cells`, each with its line. `order` settles day and month if the cells do not.
    pub fn of<'a>(
        cells: impl Iterator<Item = (u64, &'a str)> + Clone,
        order: Option<DateOrder>,
        mark: Mark,
    ) -> Result<Self> {
        let dated = cells.clone().take(100).any(|(_, cell)| is_date(cell));
        let mut open = None;
        for (line, cell) in cells.take_while(|_| dated) {
            match (spelled(cell, DAY_FIRST), spelled(cell, MONTH_FIRST)) {
                (Some(_), None) => return Ok(Self { order: DateOrder::Dmy, mark, dated }),
                (None, Some(_)) => return Ok(Self { order: DateOrder::Mdy, mark, dated }),
                (one, other) if one != other => open = open.or(Some((line, cell))),
                _ => {}
            }
        }
        match (open, order) {
            (Some((line, cell)), None) => Err(Error::data(format!(
                "the date {} is ambiguous: the day or the month may come first",
                quoted(cell)
            ))
            .at_line(line)
            .with_help(message!(
                "pass {} or {}",
                Setting::DateOrder.is("dmy"),
                Setting::DateOrder.is("mdy")
            ))),
            _ => Ok(Self { order: order.unwrap_or(DateOrder::Dmy), mark, dated }),
        }
    }

    pub fn read(&self, cell: &str) -> Option<f64> {
        if self.dated {
            date(cell, self.order)
        } else {
            self.mark.number(cell).or_else(|| time_of_day(cell.trim()))
        }
    }

    /// A time as results show it: dates in ISO 8601.
    pub fn spell(&self, time: f64) -> String {
        match Timestamp::from_millisecond((time * 1e3).round() as i64)
            .map(|time| Offset::UTC.to_datetime(time))
        {
            Ok(moment) if self.dated && moment.time() == civil::Time::midnight() => moment.date().to_string(),
            Ok(moment) if self.dated => moment.to_string(),
            _ => time.to_string(),
        }
    }
}

pub(super) fn is_date(cell: &str) -> bool {
    cell.len() < 50
        && !super::cell::is_number(cell)
        && date(cell, DateOrder::Dmy).or_else(|| spelled(cell, MONTH_FIRST)).is_some()
}

fn date(cell: &str, order: DateOrder) -> Option<f64> {
    let cell = cell.trim();
    let exact = cell.parse().ok().or_else(|| Offset::UTC.to_timestamp(cell.parse().ok()?).ok());
    (exact.map(seconds))
        .or_else(|| spelled(cell, if order == DateOrder::Dmy { DAY_FIRST } else { MONTH_FIRST }))
        .or_else(|| spelled(cell, PLAIN))
        .or_else(|| quarter(cell))
        .or_else(|| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(cell).ok().map(seconds))
}

fn seconds(moment: Timestamp) -> f64 {
    moment.as_duration().as_secs_f64()
}

fn midnight(year: i16, month: i8, day: i8) -> Option<f64> {
    // `%Y` also matches the 24 of 01/02/24, which is for `%y` to read.
    let date = civil::Date::new(year, month, day).ok().filter(|_| year >= 1000)?;
    Offset::UTC.to_timestamp(date.into()).ok().map(seconds)
}

/// A date in one of `formats`, perhaps with a time after it.
fn spelled(cell: &str, formats: &[&str]) -> Option<f64> {
    let cell = cell.trim();
    formats.iter().find_map(|format| {
        let (parts, used) = BrokenDownTime::parse_prefix(format, cell).ok()?;
        let day = midnight(parts.year()?, parts.month()?, parts.day().unwrap_or(1))?;
        match cell.get(used..)?.trim_start_matches([' ', ',', 'T']) {
            "" => Some(day),
            time => Some(day + time_of_day(time)?),
        }
    })
}

/// Seconds after midnight, in UTC if an offset follows.
fn time_of_day(cell: &str) -> Option<f64> {
    TIMES.iter().find_map(|format| {
        let (parts, used) = BrokenDownTime::parse_prefix(format, cell).ok()?;
        let offset = match cell.get(used..)?.trim() {
            "" | "Z" | "UTC" | "GMT" => Offset::UTC,
            zone => {
                ["%:z", "%z"].iter().find_map(|format| BrokenDownTime::parse(format, zone).ok())?.offset()?
            }
        };
        Some(
            parts.to_time().ok()?.duration_since(civil::Time::midnight()).as_secs_f64()
                - f64::from(offset.seconds()),
        )
    })
}

/// `2024Q1`, `2024-Q1` or `Q1 2024`.
fn quarter(cell: &str) -> Option<f64> {
    let (before, after) = cell.split_once(['Q', 'q'])?;
    let (quarter, rest) = after.split_at_checked(1)?;
    let quarter: i8 = quarter.parse().ok()?;
    let year = format!("{before}{rest}").trim_matches([' ', '-', '/']).parse().ok()?;
    midnight(year, quarter * 3 - 2, 1)
}
