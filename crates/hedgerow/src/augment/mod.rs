//! SFGAN: generated examples for rare classes and rare ranges of a rating.
//!
//! A `Corpus` brings real pixels, series or token vectors to one shape. An `Sfgan` is trained on it, and
//! then draws samples that are each more like one real example than like another. `Generated` does all
//! that for a network's training rows, and [`generate`] for a data set whose new examples are to be saved.

mod corpus;
mod files;
mod inputs;
mod networks;
mod plots;
mod rarity;
pub(crate) mod rows;
mod sampling;
#[cfg(test)]
mod tests;
mod training;

pub use inputs::{Generation, Request, generate};
pub(crate) use rarity::Strata;
pub(crate) use rows::{Generated, Workload};
pub use sampling::Spectra;
pub use training::Settings;

/// Whether training adds generated examples.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Augment {
    /// Where classes are badly skewed, it takes little time, and held-out examples show a gain.
    #[default]
    Auto,
    /// Wherever a class, a label or a range of a rating is rare.
    Sfgan,
    /// Never.
    None,
}
