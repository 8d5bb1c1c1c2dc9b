//! The text of errors and notes, in which each interface spells the options its own way.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::fmt;
use std::ops::{Deref, Range};

/// An option that a [`Message`] can name. It displays as the name of its field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is documented as a field of the options")]
pub enum Setting {
    // Reading.
    Input,
    Target,
    Id,
    Group,
    Time,
    Kind,
    Task,
    LabelSeparator,
    Window,
    Stride,
    Horizon,
    Flat,
    DateOrder,
    Sheet,
    SkipBadRows,
    // Training.
    Preset,
    Method,
    Backbone,
    WordVectors,
    ImageSize,
    Seed,
    TimeLimit,
    Augment,
    Balance,
    Depth,
    NoAttention,
    Solver,
    Epochs,
    Validation,
    // Generating.
    Class,
    Count,
    Steps,
    Like,
    Unlike,
    // Using a model.
    MinConfidence,
}

impl Setting {
    /// This option with a value.
    pub fn is(self, value: impl fmt::Display) -> Mention {
        Mention { setting: self, value: Some(value.to_string()) }
    }
}

/// An option as a [`Message`] names it. It displays as `` `kind` `` or `` `kind = series` ``.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention {
    /// The option.
    pub setting: Setting,
    /// Its value, if the message is about one.
    pub value: Option<String>,
}

impl fmt::Display for Mention {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "`{} = {value}`", self.setting),
            None => write!(f, "`{}`", self.setting),
        }
    }
}

/// A text that knows where it names an option. As a `str`, it calls options by their fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    text: String,
    /// In the order of their bytes in `text`.
    mentions: Vec<(Range<usize>, Mention)>,
}

impl Message {
    /// The text, with each option as `spell` writes it.
    pub fn spelled(&self, spell: impl Fn(&Mention) -> String) -> String {
        let (mut text, mut reached) = (String::new(), 0);
        for (bytes, mention) in &self.mentions {
            text += &self.text[reached..bytes.start];
            text += &spell(mention);
            reached = bytes.end;
        }
        text + &self.text[reached..]
    }

    fn append(&mut self, other: &Self) {
        let start = self.text.len();
        let moved = |(bytes, mention): &(Range<usize>, Mention)| {
            (start + bytes.start..start + bytes.end, mention.clone())
        };
        self.mentions.extend(other.mentions.iter().map(moved));
        self.text += &other.text;
    }
}

impl From<Mention> for Message {
    fn from(mention: Mention) -> Self {
        let text = mention.to_string();
        Self { mentions: vec![(0..text.len(), mention)], text }
    }
}

impl From<Setting> for Message {
    fn from(setting: Setting) -> Self {
        Mention { setting, value: None }.into()
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self { text, mentions: Vec::new() }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&Message> for Message {
    fn from(message: &Message) -> Self {
        message.clone()
    }
}

impl Deref for Message {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Borrow<str> for Message {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(f)
    }
}

/// Like `format!`, but gives a [`Message`]. Each argument is a [`Setting`], a [`Mention`], another message or a
/// string. A variable that is named in the format string is plain text.
#[macro_export]
macro_rules! message {
    ($format:literal $(, $part:expr)* $(,)?) => {{
        let draft = $crate::data::Draft::default();
        draft.write(format_args!($format $(, draft.part($part))*));
        draft.finish()
    }};
}

/// A message that [`message!`] is writing.
#[doc(hidden)]
#[derive(Default)]
pub struct Draft(RefCell<Message>);

impl Draft {
    pub fn write(&self, arguments: fmt::Arguments) {
        fmt::write(&mut &*self, arguments).expect("writing to memory");
    }

    /// When its turn comes to be formatted, this adds `part` to the draft whole, and not as mere text.
    pub fn part(&self, part: impl Into<Message>) -> impl fmt::Display {
        let part = part.into();
        fmt::from_fn(move |_| {
            self.0.borrow_mut().append(&part);
            Ok(())
        })
    }

    pub fn finish(&self) -> Message {
        self.0.take()
    }
}

impl fmt::Write for &Draft {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.borrow_mut().text += text;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_respelled_and_text_that_looks_like_one_is_not() {
        let (column, inner) = ("`kind` é", message!("or {}", Setting::SkipBadRows));
        let message = message!("for {column}, pass {} {}.", Setting::Kind.is("series"), inner);
        assert_eq!(&*message, "for `kind` é, pass `kind = series` or `skip_bad_rows`.");
        let spelled = message.spelled(|it| format!("<{}:{}>", it.setting, it.value.as_deref().unwrap_or("")));
        assert_eq!(spelled, "for `kind` é, pass <kind:series> or <skip_bad_rows:>.");
    }
}
