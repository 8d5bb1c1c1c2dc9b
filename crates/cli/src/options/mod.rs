//! Groups of options that several commands share.

mod read;
mod train;

use hedgerow::{Mention, Setting};
pub use read::ReadArguments;
pub use train::{EncoderArguments, TrainArguments};

/// An option of the library as it is typed on the command line.
pub fn flag(option: &Mention) -> String {
    let flag = match option.setting {
        Setting::Validation => "--valid".into(),
        setting => format!("--{setting}").replace('_', "-"),
    };
    match &option.value {
        Some(word) if word.chars().all(char::is_alphanumeric) => format!("{flag} {word}"),
        Some(other) => format!("{flag} '{other}'"),
        None => flag,
    }
}

/// Parses a number from 0 to 1.
pub fn probability(text: &str) -> Result<f32, String> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value))
        .ok_or_else(|| "not a number from 0 to 1".into())
}

/// A parser for an enum of the library that lists its values in the help.
macro_rules! one_of {
    ($choice:ty: $($name:literal),+) => {{
        use clap::builder::TypedValueParser;
        clap::builder::PossibleValuesParser::new([$($name),+]).try_map(|name| name.parse::<$choice>())
    }};
}
pub(crate) use one_of;
