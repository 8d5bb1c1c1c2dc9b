//! A linear model on a text's distinct tokens, their letters and their pairs.
//!
//! Each n-gram counts by its rarity. The length that a text is divided by is a sum over its tokens and
//! pairs, so all that belongs to one token folds into one row.

use hedgerow_nn::math::add_scaled;
use hedgerow_nn::{Matrix, vectorised};

use super::{LANES, Linear};
use crate::branches::token_cache::TokenCache;
use crate::encode::backbone::{TokenTable, Tokenised};
use crate::encode::ngrams::{Vocabulary, hash_pair, push_letters};

/// How much a character n-gram counts beside a token or a pair. A token has several.
const LETTERS: f32 = 0.4;
/// What stands before the first token and after the last, and beside a token that is taken alone.
const EDGE: u32 = u32::MAX;
pub const ALONE: u32 = u32::MAX - 1;

#[derive(Clone)]
pub struct TokenNgrams {
    pub(in crate::branches) linear: Linear,
    folded: TokenCache<Token>,
}

/// All that one token adds to a text.
#[derive(Clone, Default)]
struct Token {
    sums: Box<[[f32; LANES]]>,
    mass: SquaredNorms,
}

/// The squared length of some features, and that of those among them that training never saw.
#[derive(Clone, Copy, Default)]
pub struct SquaredNorms {
    pub all: f32,
    pub novel: f32,
}

/// The places and values of some features.
#[derive(Default)]
pub struct Terms {
    pub listed: Vec<(u32, f32)>,
    pub mass: SquaredNorms,
}

impl Terms {
    #[inline]
    pub fn add(&mut self, vocabulary: &Vocabulary, hash: u32, factor: f32) {
        let (place, rarity) = vocabulary.look_up(hash);
        let value = factor * rarity;
        self.mass.all += value * value;
        match place {
            Some(place) => self.listed.push((place, value)),
            None => self.mass.novel += value * value,
        }
    }

    /// The features of one token.
    pub fn of_token(vocabulary: &Vocabulary, id: u32, letters: &[u32]) -> Self {
        let mut terms = Self::default();
        terms.add(vocabulary, hash_pair(id, ALONE), 1.0);
        letters.iter().for_each(|&hash| terms.add(vocabulary, hash, LETTERS));
        terms
    }
}

impl SquaredNorms {
    pub fn scale(self) -> f32 {
        1.0 / self.all.max(1.0).sqrt()
    }
}

/// The character n-grams of a token.
pub fn letters(table: &TokenTable, id: u32) -> Vec<u32> {
    let (spelling, mut hashes) = (table.spelling(id), Vec::new());
    // WordPiece marks the inside of a word so.
    push_letters(spelling.trim_start_matches("##").trim_start_matches([' ', '▁']), &mut hashes);
    hashes
}

/// Writes the distinct tokens of a text, and the hashes of its distinct pairs.
#[inline]
pub fn distinct(ids: &[u32], tokens: &mut Vec<u32>, pairs: &mut Vec<u32>) {
    ids.clone_into(tokens);
    pairs.clear();
    let mut before = EDGE;
    pairs.extend(ids.iter().chain([&EDGE]).map(|&id| hash_pair(std::mem::replace(&mut before, id), id)));
    for values in [tokens, pairs] {
        values.sort_unstable();
        values.dedup();
    }
}

impl TokenNgrams {
    /// A model that was fitted to the [`Terms`] of some texts.
    pub fn new(linear: Linear) -> Self {
        Self { linear, folded: TokenCache::default() }
    }

    /// Logits or standardised ratings, and the share of each text that training never saw.
    pub fn run(&self, table: &TokenTable, texts: &Tokenised) -> (Matrix, Vec<f32>) {
        let (folded, outputs) = (self.folded.slots(table.len()), self.linear.outputs());
        let (mut logits, mut novelties) =
            (Matrix::zeros(texts.len(), outputs), Vec::with_capacity(texts.len()));
        let (mut tokens, mut pairs, mut terms, bias) =
            (Vec::new(), Vec::new(), Terms::default(), self.linear.bias());
        let (mut sums, mut met) = (self.linear.sums(), Vec::new());
        vectorised!(for (text, logits) in logits.iter_rows_mut().enumerate() {
            distinct(texts.text(text), &mut tokens, &mut pairs);
            terms.listed.clear();
            terms.mass = SquaredNorms::default();
            met.clear();
            for &hash in &pairs {
                terms.add(self.linear.vocabulary(), hash, 1.0);
            }
            for &id in &tokens {
                let token: &Token = folded[id as usize].get_or_init(|| self.fold(table, id));
                terms.mass = SquaredNorms {
                    all: terms.mass.all + token.mass.all,
                    novel: terms.mass.novel + token.mass.novel,
                };
                met.push(&*token.sums);
            }
            for (block, sums) in sums.iter_mut().enumerate() {
                let mut held = [0.0; LANES];
                for token in &met {
                    add_scaled(&mut held, &token[block], 1.0);
                }
                *sums = held;
            }
            self.linear.add(&terms.listed, &mut sums);
            let scale = terms.mass.scale();
            for ((logit, sum), bias) in logits.iter_mut().zip(sums.as_flattened()).zip(&bias) {
                *logit = sum * scale + bias;
            }
            novelties.push(terms.mass.novel * scale * scale);
        });
        (logits, novelties)
    }

    #[cold]
    fn fold(&self, table: &TokenTable, id: u32) -> Token {
        let Terms { listed, mass } = Terms::of_token(self.linear.vocabulary(), id, &letters(table, id));

        let mut sums = self.linear.sums();
        vectorised!(self.linear.add(&listed, &mut sums));
        Token { sums: sums.into(), mass }
    }
}
