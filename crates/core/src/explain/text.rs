//! Weighs the phrases of a text by deleting them.

use std::borrow::Cow;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::probe::{Probe, narrow_down};
use super::{Explanation, Place, Region};
use crate::Result;
use crate::encode::regions;

/// A short text is cut finer than its phrases, since marking all or half of it says little.
const FEWEST_PARTS: usize = 4;
/// About how much text is encoded in one round of deletions.
const BYTES_PER_ROUND: usize = 1 << 17;

pub(super) fn regions(probe: &Probe, text: &str) -> Result<Vec<Region>> {
    let parts = parts(text);
    let without = |run: &Range<usize>| delete(text, parts[run.start].start..parts[run.end - 1].end).into();
    let width = (BYTES_PER_ROUND / text.len().max(1)).clamp(8, 96);
    let mut weighed =
        narrow_down(parts.len(), width, |runs| probe.falls(text.into(), runs.iter().map(without)))?;
    weighed.sort_by_key(|&(part, _)| part);

    let (mut byte, mut code_point) = (0, 0);
    let mut reach = |to: usize| {
        code_point += text[std::mem::replace(&mut byte, to)..to].chars().count();
        code_point
    };
    let region = |(part, weight): (usize, f32)| {
        let bytes = parts[part].clone();
        let place =
            Place::Phrase { start: reach(bytes.start), end: reach(bytes.end), text: text[bytes].into() };
        Region { place, weight }
    };
    Ok(weighed.into_iter().map(region).collect())
}

/// The byte ranges to weigh, in order.
fn parts(text: &str) -> Vec<Range<usize>> {
    let mut parts = regions::phrases(text);
    while parts.len() < FEWEST_PARTS {
        let halved = parts.iter().enumerate().filter_map(|(at, part)| Some((at, halves(text, part)?)));
        let Some((at, halves)) = halved.max_by_key(|(at, _)| parts[*at].len()) else { break };
        parts.splice(at..=at, halves);
    }
    parts
}

/// `part` cut before its middle word, if it has several.
fn halves(text: &str, part: &Range<usize>) -> Option<[Range<usize>; 2]> {
    let phrase = &text[part.clone()];
    let mut cuts: Vec<usize> = phrase.unicode_word_indices().skip(1).map(|(start, _)| start).collect();
    if text.contains(' ') {
        cuts.retain(|&cut| phrase[..cut].ends_with(char::is_whitespace));
    }
    let cut = *cuts.get(cuts.len().checked_sub(1)? / 2)?;
    Some([part.start..part.start + phrase[..cut].trim_end().len(), part.start + cut..part.end])
}

fn delete(text: &str, bytes: Range<usize>) -> String {
    let (before, after) = (&text[..bytes.start], &text[bytes.end..]);
    let after =
        if before.is_empty() || before.ends_with(' ') { after.trim_start_matches(' ') } else { after };
    [before, after].concat()
}

/// A piece of an explained text, for display.
#[derive(Clone, Debug, PartialEq)]
pub struct Passage<'a> {
    /// The piece. The middle of a long one without a weight is replaced by `[…]`.
    pub text: Cow<'a, str>,
    /// The weight of its region, if it is one.
    pub weight: Option<f32>,
    /// That weight as a share of the greatest in size, from -1 to 1.
    pub strength: f32,
}

impl Explanation {
    /// `text`, which was explained, as its regions and what lies between them, in order.
    pub fn passages<'a>(&self, text: &'a str) -> Vec<Passage<'a>> {
        let span = |region: &Region| match region.place {
            Place::Phrase { start, end, .. } => Some((start, end, region.weight)),
            _ => None,
        };
        let mut spans: Vec<_> = self.regions.iter().filter_map(span).collect();
        spans.sort_by_key(|&(start, ..)| start);
        let (mut rest, mut reached) = (text, 0);
        let mut take_until = |code_point: usize| {
            let length = code_point.saturating_sub(std::mem::replace(&mut reached, code_point));
            let taken;
            (taken, rest) = rest.split_at(rest.char_indices().nth(length).map_or(rest.len(), |(at, _)| at));
            taken
        };
        let plain = |text: &'a str| Passage { text: abridge(text), weight: None, strength: 0.0 };
        let (mut passages, greatest) = (Vec::new(), self.greatest_weight());
        for (start, end, weight) in spans {
            passages.push(plain(take_until(start)));
            let text = abridge(take_until(end));
            passages.push(Passage { text, weight: Some(weight), strength: weight / greatest });
        }
        passages.push(plain(take_until(usize::MAX)));
        passages.retain(|passage| !passage.text.is_empty());
        passages
    }
}

/// `text`, or its two ends if it is long.
pub(super) fn abridge(text: &str) -> Cow<'_, str> {
    const END_BYTES: usize = 120;
    if text.len() <= 3 * END_BYTES {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(END_BYTES), text.ceil_char_boundary(text.len() - END_BYTES));
    let (head, tail) = (&text[..head], &text[tail..]);
    let (head, tail) =
        (head.rsplit_once(' ').map_or(head, |it| it.0), tail.split_once(' ').map_or(tail, |it| it.1));
    format!("{head} […] {tail}").into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cut(text: &str) -> Vec<&str> {
        parts(text).into_iter().map(|part| &text[part]).collect()
    }

    #[test]
    fn short_texts_are_cut_between_words() {
        assert_eq!(cut("my top-up failed"), ["my", "top-up", "failed"]);
        assert_eq!(cut("服务太差"), ["服", "务", "太", "差"]);
        assert_eq!(cut("it was late, it was cold, we left, never again").len(), 4);
        assert!(cut(" \n").is_empty());
    }

    proptest! {
        #[test]
        fn parts_are_in_order_and_hold_all_but_white_space(text in "(\\PC|[ .,\n]|but |的){0,24}") {
            let visible = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(visible(&cut(&text).concat()), visible(&text));
            prop_assert!(cut(&text).iter().all(|part| !part.is_empty()));
        }
    }
}
