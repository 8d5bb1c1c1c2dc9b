//! The built-in tree over a text: document > paragraph > sentence > clause > phrase.
//!
//! Unicode segmentation finds the words, and what stands between two of them decides how strong a boundary
//! is. Unicode's own sentence rules are not used, because they find no sentences in lower-cased text.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use crate::{Break, Text};

/// What ends at a boundary, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Paragraph,
    Sentence,
    Clause,
    Phrase,
}

/// Lengths are counted in quarters of a word, since scripts without spaces are segmented into characters.
const WORD: usize = 4;
const SHORTEST_PHRASE: usize = 2 * WORD;
const LONGEST_PHRASE: usize = 5 * WORD;

/// The boundaries of the tree over a text, in order: those of its parse, or else of the built-in tree.
pub fn breaks(text: &Text) -> Vec<Break> {
    if let Some(parse) = &text.parse {
        return parse.clone();
    }
    let mut breaks = Vec::new();
    push_breaks(&boundaries(&text.text), 2, &mut breaks);
    breaks
}

/// The byte ranges of a text's phrases, of about one to five words each, without the space around them.
pub fn phrases(text: &str) -> Vec<Range<usize>> {
    let mut start = 0;
    let ends = boundaries(text).into_iter().map(|(at, _)| at).chain([text.len()]);
    ends.filter_map(|end| {
        let phrase = text[std::mem::replace(&mut start, end)..end].trim_start();
        let first = end - phrase.len();
        (!phrase.is_empty()).then(|| first..first + phrase.trim_end().len())
    })
    .collect()
}

/// The strongest boundaries within a node part its children, so a chain of single children costs no depth.
fn push_breaks(within: &[(usize, Level)], depth: u8, breaks: &mut Vec<Break>) {
    let Some(strongest) = within.iter().map(|(_, level)| *level).min() else { return };
    for child in within.split_inclusive(|(_, level)| *level == strongest) {
        match child {
            [inner @ .., (at, level)] if *level == strongest => {
                push_breaks(inner, depth + 1, breaks);
                breaks.push(Break { at: *at as u32, depth });
            }
            last => push_breaks(last, depth + 1, breaks),
        }
    }
}

fn boundaries(text: &str) -> Vec<(usize, Level)> {
    let mut found = Vec::new();
    // Where each word of the current phrase starts, and the length of the phrase before it.
    let mut phrase: Vec<(usize, usize)> = Vec::new();
    let (mut length, mut previous, mut previous_end) = (0, "", 0);
    for (start, word) in text.unicode_word_indices() {
        let gap = &text[previous_end..start];
        // Opening quotes and brackets stay with the word after them.
        let at = previous_end + gap.trim_end_matches(|c: char| !c.is_whitespace()).len();
        let at = if at == previous_end { start } else { at };
        let level = punctuation(gap, previous).or_else(|| {
            let stands_alone = length >= SHORTEST_PHRASE && gap != "-";
            stands_alone.then(|| connective(word, &text[start..], previous)).flatten()
        });
        if let Some(level) = level.filter(|_| !phrase.is_empty()) {
            split_evenly(&phrase, length, &mut found);
            found.push((at, level));
            phrase.clear();
            length = 0;
        }
        phrase.push((at, length));
        length += word_length(word);
        (previous, previous_end) = (word, start + word.len());
    }
    split_evenly(&phrase, length, &mut found);
    found
}

/// Splits a run of words that is too long for one phrase into parts of about equal length.
fn split_evenly(words: &[(usize, usize)], length: usize, found: &mut Vec<(usize, Level)>) {
    let parts = length.div_ceil(LONGEST_PHRASE);
    for pair in words.windows(2).filter(|_| parts > 1) {
        if pair[0].1 * parts / length != pair[1].1 * parts / length {
            found.push((pair[1].0, Level::Phrase));
        }
    }
}

fn word_length(word: &str) -> usize {
    match word.chars().next() {
        // Thai, Lao, Myanmar and Khmer.
        Some('\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}') => WORD / 4,
        // Hiragana and Han.
        Some('\u{3040}'..='\u{309f}' | '\u{3400}'..='\u{9fff}') => WORD / 2,
        _ => WORD,
    }
}

/// The boundary that the characters between two words make.
fn punctuation(gap: &str, previous: &str) -> Option<Level> {
    if gap == " " {
        return None;
    }
    let spaced = gap.contains(char::is_whitespace);
    let marks = gap.chars().filter_map(|mark| match mark {
        '\n' if gap.matches('\n').nth(1).is_some() => Some(Level::Paragraph),
        '\u{2029}' => Some(Level::Paragraph),
        '.' if !spaced || is_abbreviation(previous) => None,
        '\n' | '.' | '!' | '?' | '…' | '。' | '！' | '？' | '؟' | '।' | '۔' | '።' => {
            Some(Level::Sentence)
        }
        ',' | ':' | '-' | '–' if spaced => Some(Level::Clause),
        ';' | '(' | ')' | '—' | '，' | '、' | '；' | '：' | '（' | '）' | '،' | '؛' => {
            Some(Level::Clause)
        }
        _ => None,
    });
    marks.min()
}

fn is_abbreviation(word: &str) -> bool {
    // An initial, or the end of something like "e.g."
    matches!(word.as_bytes(), [b'A'..=b'H' | b'J'..=b'Z'] | [.., b'.', b'A'..=b'Z' | b'a'..=b'z'])
        || ["mr", "mrs", "ms", "dr", "prof", "st", "vs"].iter().any(|title| title.eq_ignore_ascii_case(word))
}

/// The boundary that a conjunction or preposition makes. `rest` is the text from the word on.
#[rustfmt::skip]
fn connective(word: &str, rest: &str, previous: &str) -> Option<Level> {
    const CHINESE: [&str; 10] = ["但", "可是", "不过", "不過", "因为", "因為", "所以", "虽然", "雖然", "而且"];
    match word {
        "but" | "because" | "although" | "though" | "while" | "whereas" | "unless" | "if" | "when" | "yet"
        | "which" | "pero" | "porque" | "aunque" | "mais" | "parce" | "aber" | "weil" | "obwohl" | "sondern"
        | "perché" | "mas" | "maar" | "omdat" | "но" | "потому" | "хотя" => Some(Level::Clause),
        "and" | "or" | "that" | "who" | "where" | "than" | "as" | "of" | "in" | "on" | "at" | "to" | "for"
        | "with" | "without" | "from" | "by" | "about" | "into" | "after" | "before" | "y" | "et" | "und"
        | "que" | "de" | "en" | "con" | "para" | "avec" | "pour" | "dans" | "mit" | "für" | "di" | "che"
        | "и" | "в" | "на" => Some(Level::Phrase),
        _ if word.is_ascii() => None,
        _ if CHINESE.iter().any(|conjunction| rest.starts_with(conjunction)) => Some(Level::Clause),
        // Chinese and Japanese particles end a phrase.
        _ => matches!(previous, "的" | "了" | "は" | "を").then_some(Level::Phrase),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cut(text: &str, depth: u8) -> String {
        let mut marked = text.to_owned();
        for boundary in breaks(&Text { text: text.into(), parse: None }).iter().rev() {
            if boundary.depth <= depth {
                marked.insert(boundary.at as usize, '|');
            }
        }
        marked
    }

    #[test]
    fn each_depth_opens_the_next_level() {
        let text = "Dr. Lee paid 3.50, sadly. it broke.\n\n\"We left\" but came back in May";
        assert_eq!(cut(text, 1), text);
        assert_eq!(cut(text, 2), "Dr. Lee paid 3.50, sadly. it broke.\n\n|\"We left\" but came back in May");
        assert_eq!(
            cut(text, 3),
            "Dr. Lee paid 3.50, sadly. |it broke.\n\n|\"We left\" |but came back in May"
        );
        assert_eq!(
            cut(text, 4),
            "Dr. Lee paid 3.50, |sadly. |it broke.\n\n|\"We left\" |but came back |in May"
        );
    }

    #[test]
    fn texts_without_spaces_are_split() {
        assert_eq!(cut("房间很干净但是服务太差。不会再来", 3), "房间很干净|但是服务太差。|不会再来");
    }

    #[test]
    fn long_runs_become_even_phrases() {
        let text = " one two three four five six seven eight! ";
        let found: Vec<&str> = phrases(text).into_iter().map(|phrase| &text[phrase]).collect();
        assert_eq!(found, ["one two three four", "five six seven eight!"]);
    }

    proptest! {
        #[test]
        fn phrases_hold_all_but_white_space(text in "(\\PC|[ .,\n]|but |的){0,60}") {
            let joined: String = phrases(&text).into_iter().map(|phrase| &text[phrase]).collect();
            let visible = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(visible(&joined), visible(&text));
            let breaks = breaks(&Text { text, parse: None });
            prop_assert!(breaks.is_sorted_by(|a, b| a.at < b.at));
        }
    }
}
