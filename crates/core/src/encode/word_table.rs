//! GloVe or word2vec vectors, as a model keeps them.

use half::bf16;
use hedgerow_nn::Matrix;
use rustc_hash::FxHashSet;

use super::ngrams::{hash_word, words};

/// These files list words by falling frequency. Past this rank, only words of the training texts are kept.
const COMMON_WORDS: usize = 50_000;

/// Word vectors under the hashes of their words.
pub struct WordTable {
    /// One column, ascending.
    pub(super) hashes: Matrix<u32>,
    pub(super) vectors: Matrix<bf16>,
}

impl WordTable {
    /// Keeps the common words of a file, and those of `texts`. `vectors` has a row for each of `listed`.
    pub fn new(listed: &[String], vectors: &Matrix, texts: &[&str]) -> Self {
        let used: FxHashSet<u32> =
            texts.iter().flat_map(|text| words(text)).map(|word| word.hash()).collect();
        let mut kept: Vec<(u32, usize)> = (listed.iter().map(|word| hash_word(word)).zip(0..))
            .filter(|(hash, rank)| *rank < COMMON_WORDS || used.contains(hash))
            .collect();
        // Of spellings that differ in case, this keeps the commonest.
        kept.sort_unstable();
        kept.dedup_by_key(|(hash, _)| *hash);
        let (hashes, rows): (Vec<u32>, Vec<usize>) = kept.into_iter().unzip();
        Self {
            hashes: Matrix::new(hashes.len(), 1, hashes),
            vectors: vectors.select(&rows).map(bf16::from_f32),
        }
    }

    /// The length of a word's vector.
    pub fn width(&self) -> usize {
        self.vectors.columns()
    }

    /// A row per word, of zeros if the word is unknown.
    pub fn look_up(&self, hashes: &[u32]) -> Matrix<bf16> {
        let unknown = vec![bf16::ZERO; self.vectors.columns()];
        let row =
            |hash| self.hashes.values().binary_search(hash).map_or(&unknown[..], |row| self.vectors.row(row));
        Matrix::from_rows(unknown.len(), hashes.iter().map(row))
    }
}
