//! Which frozen branches a fit has.

use super::branch::plain_texts;
use super::{Method, TrainOptions};
use crate::encode::Backbone;
use crate::read::Dataset;
use crate::{Kind, Monitor, Preset};

/// With fewer examples, too few could be held out to weigh more branches than the neighbourhood.
const ROWS_FOR_BRANCHES: usize = 300;
/// The most examples that the blend's networks train on.
const BLEND_NETWORK_ROWS: usize = 50_000;

/// A [`Branch`](super::Branch) that is yet to be trained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BranchSpec {
    Regional,
    Lexical,
    Idn,
    Ngrams,
    TokenNgrams,
    TokenCnn,
    Lora,
}

impl BranchSpec {
    pub fn reads_texts(self) -> bool {
        matches!(self, Self::Ngrams | Self::TokenNgrams)
    }

    /// Its claim on a time limit, beside the neighbourhood's 1.
    pub fn time(self) -> usize {
        if self == Self::Lora { 12 } else { 1 }
    }
}

/// The frozen branches to train.
#[derive(Default)]
pub(crate) struct Plan {
    pub(super) branches: Vec<BranchSpec>,
    /// How many examples' tokens they need at most.
    pub(super) token_rows: usize,
}

impl Plan {
    pub fn new(dataset: &Dataset, options: &TrainOptions) -> Self {
        Self::usual(dataset, options).augmented(dataset.schema.kind, options)
    }

    /// Tells a user who asked for fine-tuning why there is none.
    pub fn note_lack_of_tuning(&self, kind: Kind, options: &TrainOptions, monitor: &Monitor) {
        let is_expected = options.preset == Preset::Best && matches!(kind, Kind::Text | Kind::Image);
        if is_expected && !self.branches.contains(&BranchSpec::Lora) {
            monitor.note(format!(
                "Nothing is fine-tuned: that takes {ROWS_FOR_BRANCHES} examples, a backbone and --method blend."
            ));
        }
    }

    fn usual(dataset: &Dataset, options: &TrainOptions) -> Self {
        let kind = dataset.schema.kind;
        let is_pretrained = matches!(kind, Kind::Text | Kind::Image)
            && options.backbone != Backbone::None
            && options.word_vectors.is_none();
        let (mut branches, token_rows) = match (options.method, kind) {
            (Method::Regional, _) => {
                return Self { branches: vec![BranchSpec::Regional], token_rows: usize::MAX };
            }
            (Method::Idn, _) => return Self { branches: vec![BranchSpec::Idn], token_rows: usize::MAX },
            _ if dataset.examples.len() < ROWS_FOR_BRANCHES => return Self::default(),
            (_, Kind::Text) if is_pretrained && options.preset == Preset::Fast => {
                (vec![BranchSpec::TokenNgrams, BranchSpec::TokenCnn], BLEND_NETWORK_ROWS)
            }
            (_, Kind::Text) if is_pretrained && has_many_words(dataset) => {
                (vec![BranchSpec::Regional, BranchSpec::Lexical, BranchSpec::Ngrams], BLEND_NETWORK_ROWS)
            }
            (_, Kind::Text) => (vec![BranchSpec::Regional, BranchSpec::Ngrams], BLEND_NETWORK_ROWS),
            _ => (Vec::new(), 0),
        };
        if is_pretrained && options.preset == Preset::Best {
            branches.push(BranchSpec::Lora);
        }
        Self { branches, token_rows }
    }
}

/// A network on words without their context needs to have met most of them.
fn has_many_words(dataset: &Dataset) -> bool {
    const BYTES: usize = 200_000;
    let inputs: Vec<_> = dataset.examples.iter().map(|example| &example.input).collect();
    plain_texts(&inputs).iter().map(|text| text.len()).sum::<usize>() >= BYTES
}
