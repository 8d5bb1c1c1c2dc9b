//! Remembers the tokens of recent words. Looking one up is much faster than tokenising it.

use std::hash::BuildHasher;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxBuildHasher;

/// Room for a language's common words.
const SLOTS: usize = 1 << 16;
/// What follows the last token of a word.
const NO_TOKEN: u32 = u32::MAX;

/// A word of up to 15 bytes and 4 tokens.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
struct Slot {
    /// The bytes, with their number in the highest.
    word: u128,
    ids: [u32; 4],
}

/// Each word has one slot, which it takes from whichever word held it.
pub(super) struct RecentWords(Vec<Slot>);

impl Default for RecentWords {
    fn default() -> Self {
        Self(bytemuck::zeroed_vec(SLOTS))
    }
}

impl RecentWords {
    /// Appends the tokens of each run of `text` between spaces, as `tokenise` appends them.
    #[inline]
    pub fn push_ids(
        &mut self,
        text: &str,
        ids: &mut Vec<u32>,
        mut tokenise: impl FnMut(&str, &mut Vec<u32>),
    ) {
        let mut start = 0;
        for end in memchr::memchr2_iter(b' ', b'\n', text.as_bytes()).chain([text.len()]) {
            let first = std::mem::replace(&mut start, end + 1);
            match end - first {
                0 => {}
                length @ ..16 => {
                    let word = key(&text.as_bytes()[first..], length);
                    let (slot, before) =
                        (&mut self.0[FxBuildHasher.hash_one(word) as usize % SLOTS], ids.len());
                    if slot.word == word {
                        ids.extend(slot.ids);
                        ids.truncate(before + slot.ids.iter().filter(|&&id| id != NO_TOKEN).count());
                        continue;
                    }
                    tokenise(&text[first..end], ids);
                    if ids.len() <= before + slot.ids.len() {
                        *slot = Slot {
                            word,
                            ids: std::array::from_fn(|at| *ids.get(before + at).unwrap_or(&NO_TOKEN)),
                        };
                    }
                }
                _ => tokenise(&text[first..end], ids),
            }
        }
    }
}

/// The [`Slot::word`] of the first `length` of `bytes`.
#[inline]
fn key(bytes: &[u8], length: usize) -> u128 {
    // A read of fixed size is much faster than a copy of the word's own.
    let sixteen = bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..length].copy_from_slice(&bytes[..length]);
        padded
    });
    u128::from_le_bytes(sixteen) & ((1 << (8 * length)) - 1) | (length as u128) << 120
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn remembering_changes_no_token(texts in prop::collection::vec("([a\0é]{0,9}[ \n]?){0,9}", 50)) {
            let tokenise = |word: &str, ids: &mut Vec<u32>| ids.extend(word.chars().filter(|&c| c != 'é').map(u32::from));
            let (mut recent, mut found, mut expected) = (RecentWords::default(), Vec::new(), Vec::new());
            for text in texts.iter().chain(&texts) {
                recent.push_ids(text, &mut found, tokenise);
                text.split([' ', '\n']).for_each(|word| tokenise(word, &mut expected));
            }
            prop_assert_eq!(found, expected);
        }
    }
}
