//! SentencePiece's search for the likeliest pieces, on tables that are ready as soon as they are read.
//!
//! The tokenizers library builds a trie at every load, which for a multilingual vocabulary takes longer than
//! all the rest of a prediction. So the vocabulary moves here. The library still normalises the text, and
//! hands it over through a stand-in vocabulary that has a token for each byte.

use hedgerow_nn::Matrix;
use serde::Deserialize;
use serde_json::{Value, json};

/// What SentencePiece puts before each word.
const SPACE: char = '▁';
/// How far an unknown character scores below the rarest piece.
const UNKNOWN_PENALTY: f64 = 10.0;

pub(super) struct Unigram {
    /// All pieces end to end, in order of id.
    pub(super) text: Matrix<u8>,
    /// Where each piece begins, and where the last one ends.
    pub(super) bounds: Matrix<u32>,
    /// The bits of each piece's log-probability.
    pub(super) scores: Matrix<u64>,
    /// The ids in order of spelling.
    pub(super) sorted: Matrix<u32>,
    pub(super) unknown: u32,
    pub(super) unknown_score: f64,
}

fn row<T: bytemuck::Pod>(values: Vec<T>) -> Matrix<T> {
    Matrix::new(1, values.len(), values)
}

impl Unigram {
    /// Swaps the vocabulary of a tokeniser like XLM-R's for the stand-in. Any other is left as it is.
    pub fn extract(definition: &mut Value) -> Option<Self> {
        let by_word = json!({"type": "Split", "pattern": {"String": SPACE}, "behavior": "MergedWithNext", "invert": false});
        let model = &definition["model"];
        let plain = model["type"] == "Unigram"
            && model["byte_fallback"] != true
            && definition["pre_tokenizer"] == by_word
            && definition["added_tokens"].as_array()?.iter().all(|token| token["special"] == true);
        let pieces = Vec::<(&str, f64)>::deserialize(plain.then_some(&model["vocab"])?).ok()?;
        let mut sorted: Vec<u32> = (0..pieces.len() as u32).collect();
        sorted.sort_by_key(|&id| pieces[id as usize].0);
        let ends = pieces.iter().scan(0, |end, piece| {
            *end += piece.0.len() as u32;
            Some(*end)
        });
        let unigram = Self {
            text: row(pieces.iter().flat_map(|piece| piece.0.bytes()).collect()),
            bounds: row([0].into_iter().chain(ends).collect()),
            scores: row(pieces.iter().map(|piece| piece.1.to_bits()).collect()),
            sorted: row(sorted),
            unknown: u32::deserialize(&model["unk_id"]).ok()?,
            unknown_score: pieces.iter().map(|piece| piece.1).reduce(f64::min)? - UNKNOWN_PENALTY,
        };
        let bytes = (0..=u8::MAX).map(|byte| format!("<0x{byte:02X}>"));
        let vocabulary: Vec<_> = bytes.chain(["<unk>".into()]).map(|piece| (piece, 0.0)).collect();
        definition["model"] =
            json!({"type": "Unigram", "unk_id": 256, "byte_fallback": true, "vocab": vocabulary});
        // With each character on its own, a text that spells `<0x41>` cannot match that token.
        definition["pre_tokenizer"] = json!({"type": "FixedLength", "length": 1});
        definition["added_tokens"] = json!([]);
        Some(unigram)
    }

    pub fn len(&self) -> usize {
        self.scores.values().len()
    }

    /// How a piece is spelled.
    pub fn piece(&self, id: u32) -> &[u8] {
        let Some(&[start, end]) = self.bounds.values().get(id as usize..id as usize + 2) else { return &[] };
        self.text.values().get(start as usize..end as usize).unwrap_or_default()
    }

    /// The pieces of a text, given its tokens in the stand-in vocabulary.
    pub fn split(&self, bytes: impl Iterator<Item = u32>) -> Vec<u32> {
        let bytes: Vec<u8> = bytes.map(|byte| byte as u8).collect();
        let text = String::from_utf8_lossy(&bytes);
        let (mut ids, mut start) = (Vec::new(), 0);
        for end in text.match_indices(SPACE).map(|(at, _)| at).chain([text.len()]) {
            self.split_word(&text[start..end], &mut ids);
            start = end;
        }
        ids
    }

    /// Viterbi's algorithm. Of equally likely splits it takes the one that the library takes.
    fn split_word(&self, word: &str, ids: &mut Vec<u32>) {
        // For each offset, the best split up to there: its score, and where its last piece starts and which it is.
        let mut best = vec![(f64::NEG_INFINITY, 0, self.unknown); word.len() + 1];
        best[0].0 = 0.0;
        for (start, character) in word.char_indices() {
            let (before, single) = (best[start].0, character.len_utf8());
            let mut offer = |length: usize, score: f64, id: u32| {
                if before + score > best[start + length].0 {
                    best[start + length] = (before + score, start, id);
                }
            };
            let mut known = false;
            for (id, length) in self.prefixes(&word.as_bytes()[start..]) {
                let score = self.scores.values().get(id as usize).map_or(0.0, |&bits| f64::from_bits(bits));
                offer(length, score, id);
                known |= length == single;
            }
            if !known {
                offer(single, self.unknown_score, self.unknown);
            }
        }
        let (first, mut end) = (ids.len(), word.len());
        while end > 0 {
            let (_, start, id) = best[end];
            // A run of unknown characters is one token.
            if id != self.unknown || ids[first..].last() != Some(&id) {
                ids.push(id);
            }
            end = start;
        }
        ids[first..].reverse();
    }

    /// The id and length of each piece that `text` begins with.
    fn prefixes(&self, text: &[u8]) -> impl Iterator<Item = (u32, usize)> {
        let mut candidates = self.sorted.values();
        let narrow = move |(at, byte)| {
            candidates = &candidates[candidates.partition_point(|&id| self.piece(id).get(at) < Some(byte))..];
            candidates =
                &candidates[..candidates.partition_point(|&id| self.piece(id).get(at) == Some(byte))];
            candidates.first().map(|&shortest| (shortest, at + 1))
        };
        text.iter().enumerate().map_while(narrow).filter(|&(id, length)| self.piece(id).len() == length)
    }
}
