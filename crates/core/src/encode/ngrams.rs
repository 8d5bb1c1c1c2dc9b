//! Hashed word and character n-grams, weighted by TF-IDF.

use std::ops::Range;
use std::sync::OnceLock;

use hedgerow_nn::Matrix;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use unicode_segmentation::UnicodeSegmentation;

/// The lengths of the character n-grams, which lie within a word and the spaces around it.
const CHARACTERS: Range<usize> = 3..6;

/// A word, a punctuation mark, or one character of a script without spaces.
pub(super) struct Word<'a> {
    text: &'a str,
    pub span: Range<usize>,
}

impl Word<'_> {
    pub fn hash(&self) -> u32 {
        hash_word(self.text)
    }
}

pub(super) fn words(text: &str) -> impl Iterator<Item = Word<'_>> {
    (text.split_word_bound_indices().filter(|(_, word)| !word.starts_with(char::is_whitespace)))
        .map(|(start, text)| Word { text, span: start..start + text.len() })
}

/// The same for every spelling that differs only in case.
pub(super) fn hash_word(word: &str) -> u32 {
    finish(word.chars().flat_map(char::to_lowercase).fold(1, |hash, character| mix(hash, character.into())))
}

fn mix(hash: u64, value: u32) -> u64 {
    (hash.rotate_left(23) ^ u64::from(value)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

fn finish(hash: u64) -> u32 {
    (hash >> 32) as u32
}

/// The even hash of two things in a row.
#[inline]
pub fn hash_pair(first: u32, second: u32) -> u32 {
    finish(mix(mix(2, first), second)) & !1
}

/// Appends the odd hashes of a word's character n-grams.
pub fn push_letters(word: &str, hashes: &mut Vec<u32>) {
    let lower = word.chars().flat_map(char::to_lowercase);
    let characters: SmallVec<[char; 32]> = [' '].into_iter().chain(lower).chain([' ']).collect();
    for start in 0..characters.len() {
        let mut hash = 3;
        for (length, &character) in (1..CHARACTERS.end).zip(&characters[start..]) {
            hash = mix(hash, character.into());
            if length >= CHARACTERS.start {
                hashes.push(finish(hash) | 1);
            }
        }
    }
}

/// The distinct n-grams of a text, by ascending hash, with their counts. Those of words have even hashes
/// and those of characters odd ones.
pub fn count(text: &str) -> Vec<(u32, f32)> {
    let mut hashes = Vec::with_capacity(3 * text.len());
    let mut previous = 0;
    for word in words(text) {
        let hash = word.hash();
        hashes.extend([hash & !1, hash_pair(previous, hash)]);
        previous = hash;
        push_letters(word.text, &mut hashes);
    }
    hashes.sort_unstable();
    hashes.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f32)).collect()
}

/// The n-grams that several training texts share, with how rare each is.
#[derive(Clone, Debug)]
pub struct Vocabulary {
    pub(super) hashes: Matrix<u32>,
    /// The inverse document frequency of each, and last that of an n-gram that is not listed.
    pub(super) rarities: Matrix,
    pub(super) index: OnceLock<FxHashMap<u32, u32>>,
}

impl Vocabulary {
    /// Keeps up to `most` of the n-grams in `counted` texts, commonest first.
    pub fn new(counted: &[Vec<(u32, f32)>], most: usize) -> Self {
        let mut frequencies = FxHashMap::<u32, u32>::default();
        counted.iter().flatten().for_each(|&(hash, _)| *frequencies.entry(hash).or_default() += 1);
        let mut shared: Vec<(u32, u32)> = frequencies.into_iter().filter(|&(_, texts)| texts > 1).collect();
        shared.sort_unstable_by_key(|&(hash, texts)| (std::cmp::Reverse(texts), hash));
        shared.truncate(most);
        let rarity = |texts: u32| 1.0 + ((counted.len() + 1) as f32 / (texts + 1) as f32).ln();
        Self {
            hashes: Matrix::new(shared.len(), 1, shared.iter().map(|&(hash, _)| hash).collect()),
            rarities: Matrix::new(
                shared.len() + 1,
                1,
                shared.iter().map(|it| it.1).chain([1]).map(rarity).collect(),
            ),
            index: OnceLock::new(),
        }
    }

    /// A vocabulary from the first megabytes of `texts`.
    pub fn of_sample(texts: &[&str]) -> Self {
        let sample = &texts[..how_many_fit(texts, 2 << 20)];
        Self::new(&sample.par_iter().map(|text| count(text)).collect::<Vec<_>>(), 100_000)
    }

    pub fn len(&self) -> usize {
        self.hashes.rows()
    }

    /// The place of an n-gram, if it is listed, and its rarity.
    #[inline]
    pub fn look_up(&self, hash: u32) -> (Option<u32>, f32) {
        let index = self.index.get_or_init(|| self.hashes.values().iter().copied().zip(0..).collect());
        let place = index.get(&hash).copied();
        (place, self.rarities.values()[place.map_or(self.len(), |place| place as usize)])
    }

    /// Replaces each count by its TF-IDF weight, with words and characters each scaled to half of unit
    /// length, and gives the place of each n-gram that is listed.
    fn weigh(&self, counts: &mut [(u32, f32)]) -> Vec<Option<u32>> {
        let (mut places, mut squares) = (Vec::with_capacity(counts.len()), [0.0f32; 2]);
        for (hash, value) in counts.iter_mut() {
            let (place, rarity) = self.look_up(*hash);
            *value = if *value > 1.0 { 1.0 + value.ln() } else { 1.0 } * rarity;
            squares[*hash as usize % 2] += *value * *value;
            places.push(place);
        }
        let scales = squares.map(|squares| (2.0 * squares).sqrt().recip());
        counts.iter_mut().for_each(|(hash, value)| *value *= scales[*hash as usize % 2]);
        places
    }

    /// The places and weights of those n-grams of a text that are listed.
    pub fn features(&self, mut counts: Vec<(u32, f32)>) -> Vec<(u32, f32)> {
        let places = self.weigh(&mut counts);
        places.into_iter().zip(counts).filter_map(|(place, (_, weight))| Some((place?, weight))).collect()
    }

    /// A random projection of all the n-grams of a text, which keeps dot products on average.
    pub(super) fn sketch(&self, text: &str, width: usize) -> Vec<f32> {
        let (mut counts, mut sketch) = (count(text), vec![0.0; width]);
        self.weigh(&mut counts);
        for (hash, weight) in counts {
            sketch[(hash >> 2) as usize % width] += if hash & 2 == 0 { weight } else { -weight };
        }
        sketch
    }
}

/// How many of the first `texts` it takes to reach `bytes`, or all of them.
pub fn how_many_fit(texts: &[&str], bytes: usize) -> usize {
    let mut total = 0;
    let reaches = |text: &&str| {
        total += text.len();
        total >= bytes
    };
    texts.iter().position(reaches).map_or(texts.len(), |last| last + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_spacing_do_not_matter_but_order_does() {
        assert_eq!(count("Not  very GOOD"), count("not very\ngood"));
        assert_ne!(count("not very good"), count("very not good"));
        assert!(count(" ").is_empty());
    }

    /// Saved models look their n-grams up by these hashes.
    #[test]
    fn hashes_are_stable() {
        assert_eq!(count("a").iter().map(|it| it.0).collect::<Vec<_>>(), [466065754, 2861506513, 3485779078]);
    }
}
