//! What makes two examples the same, or near copies.

use icu_normalizer::ComposingNormalizerBorrowed;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{Error, Image, Input, Result};

/// The hashes of one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Equal for inputs that are exactly the same.
    pub content: u64,
    /// Equal for texts that differ only in case, spacing or punctuation.
    pub fingerprint: u64,
}

impl Identity {
    /// Fails only for a picture whose file cannot be read.
    pub fn of(input: &Input) -> Result<Self> {
        let content = match input {
            Input::Text(text) => return Ok(Self::of_text(&text.text)),
            Input::Image(Image::File(path)) => {
                xxh3_64(&std::fs::read(path).map_err(|cause| Error::io(path, cause))?)
            }
            Input::Image(Image::Bytes(bytes)) => xxh3_64(bytes),
            Input::Image(Image::Pixels(pixels)) => {
                xxh3_64_with_seed(pixels.as_bytes(), pixels.width().into())
            }
            Input::Series(series) => {
                hash_numbers(series.values.iter_rows().flat_map(|row| &row[..series.steps()]))
            }
            Input::Vector(values) => hash_numbers(values),
        };
        Ok(Self { content, fingerprint: content })
    }

    fn of_text(text: &str) -> Self {
        // Spacing and the encoding of accents are no part of the content: editors change them unasked.
        let text = ComposingNormalizerBorrowed::new_nfc().normalize(text);
        let content = xxh3_64(text.split_whitespace().collect::<Vec<_>>().join(" ").as_bytes());
        let letters: String =
            text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
        Self { content, fingerprint: if letters.is_empty() { content } else { xxh3_64(letters.as_bytes()) } }
    }
}

/// The hash of a user's name for a group.
pub fn hash_group(name: &str) -> u64 {
    xxh3_64_with_seed(name.as_bytes(), 1)
}

/// A rank that orders hashes at random, in another way for each seed.
pub fn shuffled(hash: u64, seed: u64) -> u64 {
    xxh3_64_with_seed(&hash.to_le_bytes(), seed)
}

/// The hash of some numbers, in which all missing values are alike.
pub fn hash_numbers<'a>(values: impl IntoIterator<Item = &'a f32>) -> u64 {
    // Adding zero makes -0 and 0 the same.
    let bytes = values
        .into_iter()
        .flat_map(|value| if value.is_nan() { f32::NAN } else { value + 0.0 }.to_le_bytes());
    xxh3_64(&bytes.collect::<Vec<u8>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spacing_keeps_the_content_and_punctuation_keeps_the_fingerprint() {
        let [plain, spaced, shouted, other] =
            ["my card is lost", " my card\r\nis lost", "My card, is LOST!", "my card is found"]
                .map(Identity::of_text);
        assert_eq!(plain, spaced);
        assert_eq!(Identity::of_text("caf\u{e9}"), Identity::of_text("cafe\u{301}"));
        assert!(plain.content != shouted.content && plain.fingerprint == shouted.fingerprint);
        assert_ne!(plain.fingerprint, other.fingerprint);
        assert_ne!(Identity::of_text(":)").fingerprint, Identity::of_text(":(").fingerprint);
    }
}
