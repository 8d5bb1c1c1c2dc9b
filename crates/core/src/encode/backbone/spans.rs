//! Finds tokens in the text that they came from, which the tokeniser does not report.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// How many characters a token that is not spelled as its text, such as `[UNK]`, is taken to hide at most.
const REACH: usize = 256;

/// A text as tokens spell it: normalised, and without spaces or ASCII case.
pub(super) struct Folded {
    characters: Vec<char>,
    /// The bytes of the text that each character came from.
    sources: Vec<Range<u32>>,
}

fn fold(text: &str) -> impl Iterator<Item = char> {
    // SentencePiece writes a space as this block.
    text.chars()
        .filter(|&c| !c.is_whitespace() && !c.is_control() && c != '▁')
        .map(|c| c.to_ascii_lowercase())
}

impl Folded {
    pub fn new(text: &str, normalise: impl Fn(&str) -> String) -> Self {
        let (mut characters, mut sources) = (Vec::new(), Vec::new());
        for (start, grapheme) in text.grapheme_indices(true) {
            if grapheme.is_ascii() {
                characters.extend(fold(grapheme));
            } else {
                characters.extend(fold(&normalise(grapheme)));
            }
            sources.resize(characters.len(), start as u32..(start + grapheme.len()) as u32);
        }
        Self { characters, sources }
    }

    /// The span of each token, given how it is spelled. Tokens that are not found, being unknown or part of
    /// a character, share what lies between their neighbours.
    pub fn locate(&self, spellings: impl Iterator<Item = String>) -> Vec<Range<u32>> {
        let (mut spans, mut token) = (Vec::new(), Vec::new());
        let (mut cursor, mut lost) = (0, 0);
        for spelling in spellings {
            token.clear();
            // WordPiece marks the inside of a word so.
            let inside =
                spelling.strip_prefix("##").filter(|rest| !rest.is_empty() && !rest.starts_with('#'));
            token.extend(fold(inside.unwrap_or(&spelling)));
            if token.is_empty() && lost == 0 {
                spans.push(self.span(cursor..cursor));
                continue;
            }
            let starts =
                if lost == 0 { cursor..cursor + 1 } else { cursor..cursor + REACH + lost.min(16 * REACH) };
            let matches = |&at: &usize| self.characters.get(at..at + token.len()) == Some(&token);
            match starts.into_iter().find(matches).filter(|_| !token.is_empty()) {
                Some(at) => {
                    self.share(cursor..at, lost, &mut spans);
                    (cursor, lost) = (at + token.len(), 0);
                    spans.push(self.span(at..cursor));
                }
                None => lost += 1,
            }
        }
        self.share(cursor..self.characters.len(), lost, &mut spans);
        spans
    }

    fn share(&self, gap: Range<usize>, tokens: usize, spans: &mut Vec<Range<u32>>) {
        spans.extend((0..tokens).map(|token| {
            let (start, end) = (token * gap.len() / tokens, ((token + 1) * gap.len()).div_ceil(tokens));
            self.span(gap.start + start..gap.start + end)
        }));
    }

    fn span(&self, characters: Range<usize>) -> Range<u32> {
        match &self.sources[characters.start..] {
            [first, ..] if characters.is_empty() => first.start..first.start,
            sources @ [first, ..] => first.start..sources[characters.len() - 1].end,
            [] => self.sources.last().map_or(0..0, |last| last.end..last.end),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn locate<'a>(text: &'a str, tokens: &[impl ToString]) -> Vec<&'a str> {
        let folded = Folded::new(text, |grapheme| grapheme.replace('é', "e"));
        let spans = folded.locate(tokens.iter().map(ToString::to_string));
        assert!(spans.is_sorted_by_key(|span| span.start));
        spans.iter().map(|span| &text[span.start as usize..span.end as usize]).collect()
    }

    #[test]
    fn tokens_of_each_kind_of_vocabulary_are_found() {
        assert_eq!(locate("Cafés ☃☃ e", &["cafe", "##s", "[UNK]", "e"]), ["Café", "s", "☃☃", "e"]);
        assert_eq!(locate("it’s  so", &["it", "�", "�", "s", " ", " so"]), ["it", "’", "’", "s", "", "so"]);
        assert_eq!(locate("我们好", &["▁", "我们", "好"]), ["", "我们", "好"]);
    }

    proptest! {
        #[test]
        fn any_tokens_get_ordered_spans_inside_the_text(
            text in "[ab é好#]{0,12}",
            tokens in prop::collection::vec("[abe 好#?]{0,3}", 0..12),
        ) {
            prop_assert_eq!(locate(&text, &tokens).len(), tokens.len());
        }
    }
}
