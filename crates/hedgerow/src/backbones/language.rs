//! Decides whether an English backbone will do.

use whatlang::Lang;

/// Whether nearly all of `texts`, which must be in random order, are English.
pub(crate) fn is_english(texts: &[&str]) -> bool {
    /// Enough texts to see a share of a few per cent.
    const SAMPLE: usize = 300;
    /// A text's start is enough to tell its language.
    const LONGEST: usize = 400;
    /// The share of the texts that may be in other languages.
    const TOLERATED: f32 = 0.03;
    let sample: Vec<&str> =
        texts.iter().take(SAMPLE).map(|text| &text[..text.floor_char_boundary(LONGEST)]).collect();
    let is_foreign =
        |text: &str| whatlang::detect(text).is_some_and(|it| it.is_reliable() && it.lang() != Lang::Eng);
    let foreign = sample.iter().filter(|text| is_foreign(text)).count();
    // Short texts are seldom judged reliably one by one, but they are together.
    foreign as f32 <= TOLERATED * sample.len() as f32 && !is_foreign(&sample.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_foreign_texts_and_mixtures_are_not_english() {
        let english =
            ["where is my card", "the parcel never came", "thanks, that was quick", "I want my money back"];
        let german = [
            "wo ist meine Karte",
            "das Paket kam nie an",
            "danke, das ging schnell",
            "ich will mein Geld zurück",
        ];
        assert!(is_english(&english));
        assert!(!is_english(&german));
        assert!(!is_english(&[&english[..], &english, &["包裹一直沒有送到"]].concat()));
    }
}
