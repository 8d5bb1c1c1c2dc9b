//! Which frozen branches a recipe trains.

use super::encoders::{EncoderPlan, EncoderSpec};
use super::{Method, TrainOptions};
use crate::fit::{idn, regional};
use crate::{Augment, Kind};

/// A branch that is yet to be trained.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum BranchSpec {
    /// The regional network on the encoder's output.
    Regional(regional::Settings),
    /// The regional network on the backbone's input table.
    Lexical(regional::Settings),
    Idn(idn::Settings),
    Ngrams,
    TokenNgrams,
    TokenCnn {
        most_epochs: Option<usize>,
    },
    Lora {
        most_epochs: Option<usize>,
    },
}

impl BranchSpec {
    pub fn reads_texts(&self) -> bool {
        matches!(self, Self::Ngrams | Self::TokenNgrams)
    }

    /// Whether it reads the encoder's own tokens, which are what augmentation generates.
    pub fn reads_generated(&self) -> bool {
        matches!(self, Self::Regional(_) | Self::Idn(_))
    }

    /// Its claim on a time limit, beside the neighbourhood's 1. Fine-tuning takes about twelve times as long
    /// as any other branch.
    pub fn time(&self) -> usize {
        if matches!(self, Self::Lora { .. }) { 12 } else { 1 }
    }
}

/// How much data there is, as far as it decides the branches.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub rows: usize,
    pub text_bytes: usize,
}

impl Size {
    /// Enough for every branch.
    pub const AMPLE: Self = Self { rows: usize::MAX, text_bytes: usize::MAX };
}

/// With fewer examples, too few could be held out to weigh more branches than the neighbourhood.
pub(super) const ROWS_FOR_BRANCHES: usize = 300;
/// A network on words without their context needs to have met most of them.
const BYTES_FOR_LEXICAL: usize = 200_000;
/// The most examples that the blend's networks train on.
const BLEND_NETWORK_ROWS: usize = 50_000;

/// The branches in the order of their training, and how many examples' tokens they need at most.
pub(super) fn choose(
    kind: Kind,
    size: Size,
    encoders: &EncoderPlan,
    options: &TrainOptions,
) -> (Vec<BranchSpec>, usize) {
    let regional = BranchSpec::Regional(regional_settings(options));
    let most_epochs = options.epochs;
    let mut branches = match (options.method, encoders.main()) {
        (Method::Regional, _) => return (vec![regional], usize::MAX),
        (Method::Idn, _) => {
            // Each network has a seed of its own, so that two of them never start alike.
            let settings = idn::Settings { seed: options.seed ^ 2, ..idn_settings(options) };
            return (vec![BranchSpec::Idn(settings)], usize::MAX);
        }
        _ if size.rows < ROWS_FOR_BRANCHES || kind != Kind::Text => Vec::new(),
        (_, EncoderSpec::TokenTable(_)) => {
            vec![BranchSpec::TokenNgrams, BranchSpec::TokenCnn { most_epochs }]
        }
        (_, EncoderSpec::Transformer(_)) if size.text_bytes >= BYTES_FOR_LEXICAL => {
            let lexical = regional::Settings { seed: options.seed ^ 1, ..regional_settings(options) };
            vec![regional.clone(), BranchSpec::Lexical(lexical), BranchSpec::Ngrams]
        }
        _ => vec![regional.clone(), BranchSpec::Ngrams],
    };
    let mut token_rows = if branches.is_empty() { 0 } else { BLEND_NETWORK_ROWS };
    if size.rows >= ROWS_FOR_BRANCHES && matches!(encoders, EncoderPlan::Tunable { .. }) {
        branches.push(BranchSpec::Lora { most_epochs });
    }
    if options.augment == Augment::Sfgan
        && kind != Kind::Vector
        && !branches.iter().any(BranchSpec::reads_generated)
    {
        branches.insert(0, regional);
        token_rows = usize::MAX;
    }
    (branches, token_rows)
}

pub(super) fn regional_settings(options: &TrainOptions) -> regional::Settings {
    let usual =
        if options.method == Method::Blend { regional::Settings::quick() } else { Default::default() };
    regional::Settings {
        depth: options.depth.or(usual.depth),
        epochs: options.epochs.unwrap_or(usual.epochs),
        attention: !options.no_attention,
        seed: options.seed,
        ..usual
    }
}

pub(super) fn idn_settings(options: &TrainOptions) -> idn::Settings {
    idn::Settings {
        solver: options.solver.unwrap_or_default(),
        epochs: options.epochs,
        seed: options.seed,
        ..Default::default()
    }
}
