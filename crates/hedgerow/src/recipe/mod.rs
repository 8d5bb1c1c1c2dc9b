//! Resolves a user's [`TrainOptions`], once, into a plain list of what to train.
//!
//! Nothing after this sees a [`Preset`] or a [`Method`].

mod branches;
mod encoders;
mod masks;
mod options;
#[cfg(test)]
mod tests;

use std::time::Duration;

use hedgerow_core::encode::texts;
use hedgerow_core::ensemble::CalibrationSet;
use hedgerow_core::masks::not_for_masks;

pub(crate) use self::branches::BranchSpec;
use self::branches::{ROWS_FOR_BRANCHES, Size};
pub(crate) use self::encoders::{EncoderPlan, EncoderSpec, TextBackboneSpec};
pub(crate) use self::masks::MaskRecipe;
pub use self::options::{Backbone, Method, Preset, TrainOptions};
use crate::fit::regional;
use crate::{Augment, Dataset, Error, Kind, Message, Result, Setting, Task, message};

/// All that is decided about a model before an example is encoded.
#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    pub encoders: EncoderPlan,
    pub branches: Vec<BranchSpec>,
    /// How many examples' tokens the branches need at most.
    pub token_rows: usize,
    pub neighbourhood: NeighbourhoodRole,
    pub augmentation: Augmentation,
    /// Whether a small file matters more than a large calibration set.
    pub compact: bool,
    pub balance: bool,
    pub seed: u64,
    pub time_limit: Option<Duration>,
    /// What the user asked for and will not get.
    pub notes: Vec<Message>,
}

/// What part the neighbourhood has in a new model's answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NeighbourhoodRole {
    /// It is stacked with the branches, any of which can be left out.
    Stacked,
    /// The one branch answers alone. The neighbourhood gives familiarity and evidence.
    Evidence,
    /// The branches on a token table answer alone, and give familiarity too.
    Standby,
}

/// Whether networks also learn from generated examples.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Augmentation {
    Never,
    Always,
    /// One more network learns from them, and stays if held-out examples gain by it.
    OnTrial(regional::Settings),
}

impl Recipe {
    /// Fails for options that do not apply to such data.
    pub fn new(dataset: &Dataset, options: &TrainOptions) -> Result<Self> {
        let (kind, task) = (dataset.schema.kind, dataset.schema.task);
        if task == Task::Mask {
            return Err(not_for_masks());
        }
        if options.balance && task != Task::Class {
            return Err(
                Error::usage("only classes can be balanced").with_help(message!("drop {}", Setting::Balance))
            );
        }
        let encoders = EncoderPlan::new(kind, options)?;
        // A script must not begin to fail because one day's data is small.
        check_options(kind, &branches::choose(kind, Size::AMPLE, &encoders, options).0, options)?;

        let inputs: Vec<_> = dataset.examples.iter().map(|example| &example.input).collect();
        let size =
            Size { rows: inputs.len(), text_bytes: texts(&inputs).iter().map(|it| it.text.len()).sum() };
        let (branches, token_rows) = branches::choose(kind, size, &encoders, options);
        let neighbourhood = match (options.method, branches.first()) {
            (Method::Blend, Some(BranchSpec::TokenNgrams)) => NeighbourhoodRole::Standby,
            (Method::Blend, _) => NeighbourhoodRole::Stacked,
            _ => NeighbourhoodRole::Evidence,
        };
        let can_try = options.method == Method::Blend && task == Task::Class && options.time_limit.is_none();
        let augmentation = match options.augment {
            Augment::Sfgan => Augmentation::Always,
            Augment::Auto if can_try => Augmentation::OnTrial(branches::regional_settings(options)),
            _ => Augmentation::Never,
        };
        let expects_tuning = options.preset == Preset::Best && matches!(kind, Kind::Text | Kind::Image);
        let lacks_tuning = expects_tuning && !branches.iter().any(|it| matches!(it, BranchSpec::Lora { .. }));
        let note = message!(
            "Nothing is fine-tuned: that takes {ROWS_FOR_BRANCHES} examples, a backbone and {}.",
            Setting::Method.is("blend")
        );
        Ok(Self {
            compact: matches!(encoders.main(), EncoderSpec::TokenTable(_)),
            encoders,
            branches,
            token_rows,
            neighbourhood,
            augmentation,
            balance: options.balance,
            seed: options.seed,
            time_limit: options.time_limit,
            notes: Vec::from_iter(lacks_tuning.then_some(note)),
        })
    }

    /// The recipe without branches. Of `options`, those that shape or feed a network do not matter.
    pub fn neighbourhood_alone(dataset: &Dataset, options: &TrainOptions) -> Result<Self> {
        let TrainOptions { preset, backbone, word_vectors, image_size, seed, time_limit, balance, .. } =
            options.clone();
        let options = TrainOptions {
            preset,
            backbone,
            word_vectors,
            image_size,
            seed,
            time_limit,
            balance,
            ..Default::default()
        };
        let usual = Self::new(dataset, &options)?;
        Ok(Self {
            branches: Vec::new(),
            token_rows: 0,
            neighbourhood: NeighbourhoodRole::Stacked,
            augmentation: Augmentation::Never,
            ..usual
        })
    }

    /// How many rows the calibration set keeps.
    pub fn calibration_rows(&self, outputs: usize) -> usize {
        CalibrationSet::capacity(outputs) / if self.compact { 2 } else { 1 }
    }
}

/// Refuses options that would do nothing to a model of `branches`.
fn check_options(kind: Kind, branches: &[BranchSpec], options: &TrainOptions) -> Result<()> {
    let TrainOptions { method, depth, no_attention, epochs, solver, image_size, .. } = options;
    if *method == Method::Regional && kind == Kind::Vector {
        return Err(Error::usage("vectors have no regions").with_help(message!(
            "use {} or {}",
            Setting::Method.is("blend"),
            Setting::Method.is("idn")
        )));
    }
    if *depth == Some(0) || *epochs == Some(0) {
        return Err(Error::usage(message!("{} and {} must be at least 1", Setting::Depth, Setting::Epochs)));
    }
    if (depth.is_some() || *no_attention) && !branches.iter().any(|it| matches!(it, BranchSpec::Regional(_)))
    {
        return Err(Error::usage(message!(
            "{} and {} shape a regional network, and this model has none",
            Setting::Depth,
            Setting::NoAttention
        ))
        .with_help(message!("drop them, or use {}", Setting::Method.is("regional"))));
    }
    if solver.is_some() && *method != Method::Idn {
        return Err(Error::usage(message!("{} is for {}", Setting::Solver, Setting::Method.is("idn")))
            .with_help(message!("drop {}, or add {}", Setting::Solver, Setting::Method.is("idn"))));
    }
    if image_size.is_some() && kind != Kind::Image {
        return Err(Error::usage(message!("{kind} input takes no {}", Setting::ImageSize))
            .with_help(message!("drop {}", Setting::ImageSize)));
    }
    Ok(())
}
