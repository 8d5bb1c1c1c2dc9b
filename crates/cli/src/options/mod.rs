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

/// A parser for an enum of the library that lists its values in the help.
macro_rules! one_of {
    ($choice:ty: $($name:literal),+) => {{
        use clap::builder::TypedValueParser;
        clap::builder::PossibleValuesParser::new([$($name),+]).try_map(|name| name.parse::<$choice>())
    }};
}
pub(crate) use one_of;
