//! What the names of columns say about them, and how names and counts appear in messages.

/// A name without the differences that do not matter: case, stray spaces, and what joins its words.
pub(super) fn fold(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || matches!(c, '_' | '-' | '\u{feff}'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase()
}

// Each of these takes a folded name.

pub(super) fn is_target(name: &str) -> bool {
    matches!(name, "label" | "labels" | "class" | "classes" | "target" | "targets")
}

/// Such as `class_label` or `Class Index`.
pub(super) fn mentions_target(name: &str) -> bool {
    name.split(' ').any(is_target)
}

/// Whether whole numbers under this name are codes, however many there are.
pub(super) fn is_categorical(name: &str) -> bool {
    name.split(' ')
        .any(|word| matches!(word, "label" | "labels" | "class" | "category" | "intent" | "topic" | "id"))
}

pub(super) fn is_text(name: &str) -> bool {
    let usual =
        "text texts sentence review content message body comment tweet utterance document query question";
    usual.split(' ').any(|word| word == name) || name.ends_with(" text") && !mentions_target(name)
}

pub(super) fn is_id(name: &str) -> bool {
    matches!(name, "id" | "idx" | "index" | "uid" | "uuid" | "guid" | "no." | "#") || name.ends_with(" id")
}

/// The row numbers that pandas and R write.
pub(super) fn is_index(name: &str) -> bool {
    name.is_empty() || name.starts_with("unnamed: ") || name.starts_with("index level ")
}

pub(super) fn is_time(name: &str) -> bool {
    matches!(name, "t" | "step" | "timestep" | "year")
        || name.split(' ').any(|word| matches!(word, "time" | "timestamp" | "date" | "datetime"))
}

/// What tells apart the recordings in one table.
pub(super) fn is_recording(name: &str) -> bool {
    is_id(name) || matches!(name, "series" | "recording" | "session" | "trial" | "subject" | "participant")
}

/// Bookkeeping, which is neither an input nor a target.
pub(super) fn is_spare(name: &str) -> bool {
    is_recording(name) || is_index(name) || matches!(name, "split" | "fold" | "subset" | "partition")
}

/// Whether a cell that reads so is a column's name rather than data.
pub(super) fn is_familiar(name: &str) -> bool {
    is_target(name)
        || is_text(name)
        || matches!(name, "id" | "date" | "time" | "timestamp" | "path" | "image")
}

/// Splits `acc_x_12` into `acc_x_` and 12.
pub(super) fn numbered(name: &str) -> Option<(&str, u64)> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((stem, name[stem.len()..].parse().ok()?))
}

/// Users' text in quotes, cut short, with control characters made harmless.
pub(super) fn quoted(text: &str) -> String {
    let mut start: String = text.chars().take(40).collect();
    if start.len() < text.len() {
        start.push('…');
    }
    format!("{start:?}")
}

/// `"a", "b", "c"`, with the rest of a long list counted.
pub(super) fn listed(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(12).map(|item| quoted(item.as_ref())).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// `1 row`, `2 rows`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
