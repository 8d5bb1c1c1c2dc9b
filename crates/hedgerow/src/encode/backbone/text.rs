//! BERT, RoBERTa and XLM-R as text encoders.

use std::ops::Range;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use hedgerow_nn::Matrix;
use hedgerow_nn::math::add_scaled;
use hedgerow_nn::transformer::{Encoded, Transformer, Wanted};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::checked_on_load;
use super::checkpoint::{Checkpoint, Family, read_json};
use super::hub::Files;
use super::tokenizer::Tokenizer;
use crate::{Kind, Monitor, Result};

pub(super) const WORDS: &str = "embeddings.word_embeddings.weight";
pub(super) const TOKENIZER: &str = "tokenizer.json";
const SENTENCE_CONFIG: &str = "sentence_bert_config.json";
pub(super) const FILES: Files = Files { required: &[TOKENIZER], optional: &[SENTENCE_CONFIG] };

/// Attention's cost per token grows with the window, and few encoders have seen much of longer ones.
const LONGEST_WINDOW: usize = 256;

/// A pretrained text encoder with its tokeniser.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct TextBackbone {
    name: String,
    tokenizer: Tokenizer,
    /// A row per token of the vocabulary.
    words: Matrix<f16>,
    /// A row per place in the window, with the first segment's embedding added.
    positions: Matrix,
    transformer: Transformer,
}

/// What a [`TextBackbone`] makes of one text. All but `pooled` are empty unless tokens were asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EncodedText {
    /// The token mean of the embeddings and of every layer, end to end, the last layer last.
    pub pooled: Vec<f32>,
    /// The last layer's vector for each token, without the special tokens.
    pub vectors: Matrix<bf16>,
    /// Each token's number in the vocabulary.
    pub ids: Vec<u32>,
    /// The bytes that each token came from.
    pub spans: Vec<Range<u32>>,
}

#[derive(Deserialize)]
struct SentenceConfig {
    max_seq_length: Option<usize>,
}

impl TextBackbone {
    /// Opens a folder, or a Hugging Face model by its id, downloading it if the cache lacks it.
    pub fn open(id_or_dir: &str, monitor: &Monitor) -> Result<Self> {
        let checkpoint = Checkpoint::open(id_or_dir, Kind::Text, &FILES, monitor)?;
        let (tokenizer, weights) = rayon::join(
            || Tokenizer::open(&checkpoint.folder.join(TOKENIZER)),
            || Ok((checkpoint.transformer()?, checkpoint.halves(WORDS)?)),
        );
        let (transformer, words) = weights?;

        let trained: Option<SentenceConfig> = read_json(&checkpoint.folder, SENTENCE_CONFIG)?;
        let window =
            trained.and_then(|config| config.max_seq_length).unwrap_or(usize::MAX).min(LONGEST_WINDOW);
        // RoBERTa numbers its positions from just after the padding token's id.
        let skipped = match checkpoint.family {
            Family::Roberta => checkpoint.config.pad_token_id.unwrap_or(1).saturating_add(1),
            _ => 0,
        };
        let table = checkpoint.floats("embeddings.position_embeddings.weight")?;
        let mut positions = Matrix::from_rows(table.columns(), table.iter_rows().skip(skipped).take(window));
        let segments = checkpoint.floats("embeddings.token_type_embeddings.weight")?;
        for row in positions.iter_rows_mut() {
            row.iter_mut().zip(segments.row(0)).for_each(|(position, segment)| *position += segment);
        }
        let backbone =
            Self { name: checkpoint.name.clone(), tokenizer: tokenizer?, words, positions, transformer };
        backbone.checked().map_err(|cause| checkpoint.error(cause))
    }

    fn checked(self) -> Result<Self, &'static str> {
        let specials = self.specials();
        if self.words.columns() != self.width() || self.positions.columns() != self.width() {
            Err("the embeddings are not as wide as the layers")
        } else if self.tokenizer.vocabulary().max(1) > self.words.rows() {
            Err("the tokeniser has more tokens than there are embeddings")
        } else if specials == 0 || specials >= self.positions.rows() {
            Err("the tokeniser adds no special tokens, or they fill the window")
        } else {
            Ok(self)
        }
    }

    /// The model's id, or the name of its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The length of a token's vector.
    pub fn width(&self) -> usize {
        self.transformer.width()
    }

    /// The number of layers after the embeddings.
    pub fn layers(&self) -> usize {
        self.transformer.layers()
    }

    /// The tokens of a text, without the special ones, and the bytes that each came from.
    pub fn tokenize(&self, text: &str) -> (Vec<u32>, Vec<Range<u32>>) {
        let ids = self.tokenizer.ids(text);
        let spans = self.tokenizer.spans(text, &ids);
        (ids, spans)
    }

    /// The tokens of a text, without the special ones.
    pub fn ids(&self, text: &str) -> Vec<u32> {
        self.tokenizer.ids(text)
    }

    /// The rows of the input embedding table for these tokens.
    pub fn embed(&self, ids: &[u32]) -> Matrix<bf16> {
        let (mut out, mut row) = (Matrix::zeros(ids.len(), self.width()), vec![0.0; self.width()]);
        for (out, &id) in out.iter_rows_mut().zip(ids) {
            self.word(id).convert_to_f32_slice(&mut row);
            HalfFloatSliceExt::convert_from_f32_slice(out, &row);
        }
        out
    }

    /// A damaged vocabulary may skip numbers, and so hold ids past its size.
    fn word(&self, id: u32) -> &[f16] {
        self.words.row((id as usize).min(self.words.rows() - 1))
    }

    /// Writes what the transformer reads for one window, with the special tokens around it.
    fn fill(&self, ids: &[u32], out: &mut [f32]) {
        let [before, after] = self.tokenizer.frame();
        let ids = before.iter().chain(ids).chain(&after);
        for ((out, &id), position) in out.chunks_mut(self.width()).zip(ids).zip(self.positions.iter_rows()) {
            self.word(id).convert_to_f32_slice(out);
            add_scaled(out, position, 1.0);
        }
    }

    fn specials(&self) -> usize {
        self.tokenizer.frame().concat().len()
    }

    pub(crate) fn transformer(&self) -> &Transformer {
        &self.transformer
    }

    /// How many tokens a text has, with the special ones of one window.
    pub(crate) fn tokens(&self, text: &str) -> usize {
        self.tokenizer.ids(text).len() + self.specials()
    }

    /// What the transformer reads for each window of a text, or for `most` of them that are evenly spread.
    pub(crate) fn embed_windows(&self, text: &str, most: usize) -> Vec<Matrix> {
        let ids = self.tokenizer.ids(text);
        let all = Vec::from_iter(windows(&ids, self.positions.rows() - self.specials()));
        let count = all.len().min(most);
        let embed = |place: usize| {
            let ids = all[place * (all.len() - 1) / (count - 1).max(1)];
            let mut out = Matrix::zeros(ids.len() + self.specials(), self.width());
            self.fill(ids, out.values_mut());
            out
        };
        (0..count).map(embed).collect()
    }

    /// Encodes texts on all threads. One that is longer than the window is cut into near-equal windows.
    pub fn encode(&self, texts: &[&str], keep_tokens: bool) -> Vec<EncodedText> {
        let tokenize = |text: &&str| {
            let (ids, spans) =
                if keep_tokens { self.tokenize(text) } else { (self.tokenizer.ids(text), vec![]) };
            EncodedText { ids, spans, ..Default::default() }
        };
        let mut texts: Vec<_> = texts.par_iter().map(tokenize).collect();

        let [before, after] = self.tokenizer.frame();
        let specials = before.len() + after.len();
        let room = self.positions.rows() - specials;
        let windows: Vec<_> = texts.iter().flat_map(|text| windows(&text.ids, room)).collect();
        let lengths: Vec<_> = windows.iter().map(|ids| ids.len() + specials).collect();
        let wanted = Wanted { states: self.layers() + 1, tokens: keep_tokens };
        let encoded = self.transformer.run(&lengths, wanted, |window, out| self.fill(windows[window], out));

        let mut encoded = encoded.into_iter().zip(lengths);
        for text in &mut texts {
            let count = self::windows(&text.ids, room).len();
            let total = text.ids.len() + count * specials;
            text.pooled = vec![0.0; wanted.states * self.width()];
            let mut vectors = Vec::with_capacity(text.spans.len() * self.width());
            for (Encoded { means, tokens, .. }, length) in encoded.by_ref().take(count) {
                add_scaled(&mut text.pooled, means.values(), length as f32 / total as f32);
                let inner = tokens.iter_rows().take(length - after.len()).skip(before.len());
                inner.for_each(|token| vectors.extend_from_slice(token));
            }
            text.vectors = Matrix::new(text.spans.len(), self.width(), vectors);
            if !keep_tokens {
                text.ids = vec![];
            }
        }
        texts
    }
}

/// The fewest near-equal runs of at most `room` tokens. An empty text has one.
fn windows(ids: &[u32], room: usize) -> impl ExactSizeIterator<Item = &[u32]> {
    let count = ids.len().div_ceil(room).max(1);
    (0..count).map(move |window| &ids[window * ids.len() / count..(window + 1) * ids.len() / count])
}

checked_on_load!(TextBackbone);

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::ErrorKind;
    use crate::store::format;

    fn open(damage: impl FnOnce(&std::path::Path)) -> Result<TextBackbone> {
        let folder = tempfile::tempdir().unwrap();
        hedgerow_fixtures::text_backbone(folder.path());
        damage(folder.path());
        TextBackbone::open(folder.path().to_str().unwrap(), &Monitor::default())
    }

    #[test]
    fn tokens_lead_back_to_their_words() {
        let text = "The  Café's ☃ food: good [SEP]";
        let encoded = open(|_| ()).unwrap().encode(&[text], true).remove(0);
        let words: Vec<_> =
            encoded.spans.iter().map(|span| &text[span.start as usize..span.end as usize]).collect();
        assert_eq!(words.join(" "), "The C a f é ' s ☃ food : good [ S E P ]");
        assert_eq!((encoded.ids.len(), encoded.vectors.rows()), (words.len(), words.len()));
    }

    #[test]
    fn empty_and_long_texts_are_encoded_whole_and_alike_in_any_batch() {
        let backbone = open(|_| ()).unwrap();
        let long = "the food was good ".repeat(100);
        let texts = ["", "bad", &long, &format!("{long} bad")];
        let together = backbone.encode(&texts, true);
        assert_eq!(together.iter().map(|text| text.vectors.rows()).collect::<Vec<_>>(), [0, 1, 400, 401]);
        assert_ne!(together[2].pooled, together[3].pooled);
        for (text, together) in texts.iter().zip(&together) {
            assert_eq!(together.pooled.len(), (backbone.layers() + 1) * backbone.width());
            assert!(together.pooled.iter().all(|value| value.is_finite()));
            assert_eq!(backbone.encode(&[text], false)[0].pooled, together.pooled);
        }
    }

    #[test]
    fn a_saved_backbone_gives_the_same_results() {
        let backbone = open(|_| ()).unwrap();
        let loaded: TextBackbone = format::decode(&format::encode(&backbone).unwrap()).unwrap();
        assert_eq!(loaded.encode(&["good food"], true), backbone.encode(&["good food"], true));
        assert!(!loaded.name().contains('/'));
    }

    #[test]
    fn a_damaged_or_unsupported_folder_is_refused_with_the_cause() {
        let cases = [
            ("config.json", "\"bert\"", "\"gpt2\"", "\"gpt2\" is not supported"),
            ("config.json", "\"gelu\"", "\"relu\"", "hidden_act"),
            ("config.json", "\"num_hidden_layers\":2", "\"num_hidden_layers\":3", "is missing"),
            ("config.json", "\"num_attention_heads\":2", "\"num_attention_heads\":0", "0 heads"),
            ("tokenizer.json", "\"model\"", "", "tokenizer.json"),
            ("model.safetensors", "dtype", "", "damaged"),
        ];
        for (file, from, to, message) in cases {
            let result = open(|folder| {
                let text = String::from_utf8_lossy(&fs::read(folder.join(file)).unwrap()).replace(from, to);
                fs::write(folder.join(file), text).unwrap();
            });
            let error = result.err().expect(message);
            assert!(error.kind() == ErrorKind::Backbone && error.to_string().contains(message), "{error}");
        }
        let error = open(|folder| fs::remove_file(folder.join(TOKENIZER)).unwrap()).err().unwrap();
        assert!(error.to_string().contains("has no tokenizer.json"));
    }
}
