//! Numbers and lists, as people and programs spell them in a cell.

use serde_json::Value;

/// The decimal mark of a table, which settles what `1,234` and `1.234` mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mark {
    Point,
    Comma,
    /// Both have decimals, as is safe to assume between semicolons.
    Either,
    /// Nothing says: `1.234` has decimals, and `1,234` is refused.
    Unknown,
}

impl Mark {
    /// The mark of those `cells` that can only be read one way.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>, delimiter: Option<u8>) -> Self {
        let (mut points, mut commas) = (false, false);
        for cell in cells.filter(|cell| cell.contains(['.', ','])).take(10_000) {
            let (point, comma) = (with_mark(cell, '.').is_some(), with_mark(cell, ',').is_some());
            points |= point && !comma;
            commas |= comma && !point;
        }
        match (points, commas) {
            (true, false) => Self::Point,
            (false, true) => Self::Comma,
            _ if delimiter == Some(b';') => Self::Either,
            _ => Self::Unknown,
        }
    }

    /// The finite number in `cell`.
    pub fn number(self, cell: &str) -> Option<f64> {
        let plain = if self == Self::Comma { None } else { cell.parse().ok() };
        let number = plain.or_else(|| match (with_mark(cell, '.'), with_mark(cell, ',')) {
            (Some(point), Some(comma)) if point != comma => match (self, cell.contains(',')) {
                (Self::Comma, _) | (Self::Either, true) => Some(comma),
                (Self::Unknown, true) => None,
                _ => Some(point),
            },
            (point, comma) => point.or(comma),
        });
        number.filter(|number: &f64| number.is_finite())
    }
}

/// Reads `cell` with the given decimal mark, allowing groups of thousands, a currency sign and a percent sign.
fn with_mark(cell: &str, mark: char) -> Option<f64> {
    let is_unit = |c: char| c.is_whitespace() || matches!(c, '$' | '€' | '£' | '¥' | '%');
    let cell = cell.trim_matches(is_unit);
    let (sign, digits) = match cell.strip_prefix(['-', '−']) {
        Some(digits) => (-1.0, digits.trim_start_matches(is_unit)),
        None => (1.0, cell.strip_prefix('+').unwrap_or(cell)),
    };
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let groups: Vec<&str> = whole.split([',', '.', '\'', ' ', '\u{a0}', '\u{202f}']).take(8).collect();
    if let [first, rest @ ..] = &groups[..]
        && !rest.is_empty()
    {
        let is_thousands = |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
        if !(1..=3).contains(&first.len())
            || first.starts_with('0')
            || rest.len() == 7
            || !rest.iter().all(is_thousands)
        {
            return None;
        }
    }
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{}{point}{fraction}", groups.concat()).parse().ok().map(|number: f64| sign * number)
}

/// Whether `cell` is a number with either decimal mark.
pub(super) fn is_number(cell: &str) -> bool {
    Mark::Either.number(cell).is_some()
}

/// Whether `cell`, in a column of measurements, says that there is none.
pub(super) fn is_missing(cell: &str) -> bool {
    ["", "nan", "na", "n/a", "#n/a", "null", "none", "?", "-"]
        .iter()
        .any(|word| cell.trim().eq_ignore_ascii_case(word))
}

/// The value of a yes-or-no cell.
pub(super) fn flag(cell: &str) -> Option<bool> {
    let is = |words: [&str; 4]| words.iter().any(|word| cell.trim().eq_ignore_ascii_case(word));
    is(["1", "1.0", "1,0", "true"])
        .then_some(true)
        .or_else(|| is(["0", "0.0", "0,0", "false"]).then_some(false))
}

/// A JSON value as a cell.
pub(super) fn from_json(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// The items of a list as JSON, Python or NumPy prints it: `["a", "b"]`, `['a', 'b']`, `[4 27]`.
pub(super) fn list(cell: &str) -> Option<Vec<String>> {
    let inner = cell.trim().strip_prefix('[')?.strip_suffix(']')?;
    if let Ok(values) = serde_json::from_str::<Vec<Value>>(cell) {
        return Some(values.into_iter().map(from_json).collect());
    }
    let (mut items, mut rest) = (Vec::new(), inner.trim());
    while let Some(first) = rest.chars().next() {
        let (item, after) = match first {
            '\'' | '"' => rest[1..].split_once(first)?,
            _ => Some(rest.split_once(is_gap).unwrap_or((rest, ""))).filter(|(item, _)| is_number(item))?,
        };
        items.push(item.to_owned());
        rest = after.trim_start_matches(is_gap);
    }
    Some(items)
}

fn is_gap(c: char) -> bool {
    c == ',' || c.is_whitespace()
}

/// The numbers of `[1, 2]` as one list, and those of `[[1, 2], [3, 4]]` as two.
pub(super) fn number_lists(cell: &str) -> Option<Vec<Vec<f32>>> {
    let inner = cell.trim().strip_prefix('[')?.strip_suffix(']')?.trim_end();
    let numbers = |list: &str| {
        let items = list.split(|c| is_gap(c) || c == '[').filter(|item| !item.is_empty());
        items.map(|item| measurement(item, Mark::Point)).collect()
    };
    inner.split_terminator(']').map(numbers).collect()
}

/// An input value: NaN where it is missing, and `None` where the cell holds something else.
pub(super) fn measurement(cell: &str, mark: Mark) -> Option<f32> {
    match mark.number(cell) {
        Some(number) => Some(number as f32).filter(|number| number.is_finite()),
        None if is_missing(cell) => Some(f32::NAN),
        None => flag(cell).map(f32::from),
    }
}
