//! The saved form of an ensemble and its parts.

use super::{
    Blend, CalibrationSet, Corrections, Decision, Ensemble, Familiarity, History, NEAR_SIGNALS, Shortcut,
    Stacker, WeightScale,
};
use crate::branches::{Branch, BranchContext};
use crate::data::{Outputs, Result, Task};
use crate::encode::{Encoder, Encoders};
use crate::format::{Extent, MAX_COUNT, Reader, Record};
use crate::neighbours::{Neighbourhood, Points};

/// The parts of a model that an ensemble is loaded to fit.
pub(crate) struct EnsembleContext<'a> {
    pub outputs: &'a Outputs,
    pub encoder: &'a Encoder,
    pub encoders: &'a Encoders,
    /// The length of a point's code.
    pub dimensions: usize,
}

impl Ensemble {
    pub(crate) fn save(&self) -> Record<'_> {
        Record::new()
            .with("neighbourhood", self.neighbourhood.save())
            .with_each("branches", self.branches.iter().map(Branch::save))
            .with("calibration", self.calibration.save())
            .with("blend", self.blend.save())
            .with("with_neighbours", &self.with_neighbours)
            .with("shortcut", self.shortcut.as_ref().map(Shortcut::save))
            .with("last_trained_row", &self.last_trained_row)
            .with("history", self.history.save())
    }

    pub(crate) fn load(from: Reader, context: &EnsembleContext) -> Result<Self> {
        let &EnsembleContext { outputs, encoder, encoders, dimensions } = context;
        let for_branches = BranchContext { encoder, encoders, loss: outputs.loss() };
        let branches = from.each("branches", .., |branch| Branch::load(branch, &for_branches))?;
        // The frozen branches lack the classes that were learned since.
        let known = branches.first().map_or(outputs.len(), Branch::outputs);
        from.ensure(
            known <= outputs.len() && branches.iter().all(|branch| branch.outputs() == known),
            "has a branch with the wrong number of outputs",
        )?;
        let calibration = CalibrationSet::load(from.part("calibration"), dimensions, outputs.len())?;
        let history = from.optional("history", |history| History::load(history, context))?;
        let ensemble = Self {
            neighbourhood: Neighbourhood::load(from.part("neighbourhood"), dimensions, outputs.len())?,
            // Models of format 1 have none.
            history: history.unwrap_or_else(|| History::new(&calibration, None)),
            calibration,
            blend: Blend::load(from.part("blend"), outputs, &branches)?,
            with_neighbours: from.get("with_neighbours")?,
            shortcut: from.optional("shortcut", |shortcut| Shortcut::load(shortcut, outputs, &branches))?,
            last_trained_row: from.within("last_trained_row", ..=MAX_COUNT)?,
            branches: branches.into(),
        };
        let suits = |rows: &CalibrationSet| rows.suits(&ensemble.branches);
        let all_suit = suits(&ensemble.calibration) && ensemble.history.pending.iter().all(suits);
        from.ensure(all_suit, "has the logits of other branches")?;
        Ok(ensemble)
    }
}

impl CalibrationSet {
    pub fn save(&self) -> Record<'_> {
        Record::new()
            .with("points", self.points.save())
            .with_each("frozen", self.frozen.iter().map(|logits| Record::new().with("logits", logits)))
    }

    pub fn load(from: Reader, dimensions: impl Extent, outputs: usize) -> Result<Self> {
        let points = Points::load(from.part("points"), dimensions, outputs)?;
        let frozen = from.each("frozen", .., |branch| branch.matrix("logits", points.len(), 1..=outputs))?;
        Ok(Self { points, frozen })
    }

    /// Whether the logits have the shapes that `branches` give.
    pub fn suits(&self, branches: &[Branch]) -> bool {
        self.frozen.iter().map(|logits| logits.columns()).eq(branches.iter().map(Branch::outputs))
    }
}

impl History {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("digest", &self.digest)
            .with("weight_scale", self.weight_scale.as_ref().map(WeightScale::save))
            .with("corrections", self.corrections.save())
            .with("pending", self.pending.as_ref().map(CalibrationSet::save))
            .with_column("pending_misses", self.pending_misses.iter().copied())
            .with_column("counted_inputs", self.counted_inputs.iter().copied())
            .with("forgotten_outputs", &Vec::from_iter(self.forgotten_outputs.iter().copied()))
            .with("has_forgotten", &self.has_forgotten)
    }

    fn load(from: Reader, context: &EnsembleContext) -> Result<Self> {
        let outputs = context.outputs.len();
        let forgotten: Vec<usize> = from.get("forgotten_outputs")?;
        from.ensure(forgotten.iter().all(|&output| output < outputs), "has forgotten an unknown output")?;
        Ok(Self {
            digest: from.get("digest")?,
            weight_scale: from.optional("weight_scale", |scale| WeightScale::load(scale, outputs))?,
            corrections: Corrections::load(from.part("corrections"))?,
            pending: from
                .optional("pending", |rows| CalibrationSet::load(rows, context.dimensions, outputs))?,
            pending_misses: from.column::<u64>("pending_misses", ..)?.into_iter().collect(),
            counted_inputs: from.column::<u64>("counted_inputs", ..)?.into_iter().collect(),
            forgotten_outputs: forgotten.into_iter().collect(),
            has_forgotten: from.get("has_forgotten")?,
        })
    }
}

impl WeightScale {
    fn save(&self) -> Record<'_> {
        Record::new().with("mean", &self.mean).with("class_factors", &self.class_factors)
    }

    fn load(from: Reader, outputs: usize) -> Result<Self> {
        let class_factors: Vec<f32> = from.list("class_factors", 0..=outputs)?;
        from.ensure(class_factors.iter().all(|&factor| factor > 0.0), "has a factor that is not positive")?;
        Ok(Self { mean: from.if_present("mean", |key| from.positive(key))?, class_factors })
    }
}

impl Corrections {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with_column("rows", self.factors.keys().copied())
            .with_column("factors", self.factors.values().copied())
            .with("last_weighed_row", &self.last_weighed_row)
    }

    fn load(from: Reader) -> Result<Self> {
        let rows: Vec<u64> = from.column("rows", ..)?;
        let factors: Vec<f32> = from.column("factors", rows.len())?;
        from.ensure(
            factors.iter().all(|&factor| factor > 0.0 && factor <= 1.0),
            "has a factor out of range",
        )?;
        Ok(Self {
            factors: rows.into_iter().zip(factors).collect(),
            last_weighed_row: from.within("last_weighed_row", ..=MAX_COUNT)?,
        })
    }
}

impl Blend {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("base_rates", &self.base_rates)
            .with("near", self.near.save())
            .with("full", self.full.as_ref().map(Stacker::save))
            .with("outdated_outputs", &Vec::from_iter(self.outdated_outputs.iter().copied()))
            .with("decision", self.decision.save())
            .with("familiarity", self.familiarity.save())
    }

    fn load(from: Reader, outputs: &Outputs, branches: &[Branch]) -> Result<Self> {
        let full =
            |first: &Branch| Stacker::load(from.part("full"), first.outputs(), NEAR_SIGNALS + branches.len());
        let base_rates: Vec<f32> = from.list("base_rates", outputs.len())?;
        from.ensure(base_rates.iter().all(|&rate| rate > 0.0), "has a base rate that is not positive")?;
        let outdated = from.get::<Option<Vec<usize>>>("outdated_outputs")?.unwrap_or_default();
        from.ensure(outdated.iter().all(|&output| output < outputs.len()), "has an unknown outdated output")?;
        Ok(Self {
            base_rates,
            near: Stacker::load(from.part("near"), outputs.len(), NEAR_SIGNALS)?,
            full: branches.first().map(full).transpose()?,
            outdated_outputs: outdated.into_iter().collect(),
            decision: Decision::load(from.part("decision"), outputs)?,
            familiarity: Familiarity::load(from.part("familiarity"))?,
        })
    }
}

impl Stacker {
    fn save(&self) -> Record<'_> {
        Record::new().with("weights", &self.weights)
    }

    fn load(from: Reader, outputs: usize, signals: usize) -> Result<Self> {
        let weights = from.matrix("weights", .., signals)?;
        from.ensure([1, outputs].contains(&weights.rows()), "has neither one row nor a row for each output")?;
        Ok(Self { weights })
    }
}

impl Decision {
    fn save(&self) -> Record<'_> {
        match self {
            Self::Likeliest => Record::new().variant("likeliest"),
            Self::Thresholds { thresholds, never_empty } => Record::new()
                .variant("thresholds")
                .with("thresholds", thresholds)
                .with("never_empty", never_empty),
            Self::Margins(margins) => Record::new().variant("margins").with("margins", margins),
        }
    }

    fn load(from: Reader, outputs: &Outputs) -> Result<Self> {
        match (from.variant(), outputs.task) {
            ("likeliest", Task::Class) => Ok(Self::Likeliest),
            ("thresholds", Task::Multilabel) => Ok(Self::Thresholds {
                thresholds: from.list("thresholds", outputs.len())?,
                never_empty: from.get("never_empty")?,
            }),
            ("margins", Task::Rating) => from.list("margins", outputs.len()).map(Self::Margins),
            (_, task) => Err(from.invalid(format!("does not suit a {task} model"))),
        }
    }
}

impl Familiarity {
    fn save(&self) -> Record<'_> {
        Record::new().with("sign_weights", &self.sign_weights).with("reference", &self.reference)
    }

    fn load(from: Reader) -> Result<Self> {
        let familiarity = Self { sign_weights: from.get("sign_weights")?, reference: from.get("reference")? };
        from.ensure(familiarity.reference.is_sorted(), "has a reference that does not ascend")?;
        Ok(familiarity)
    }
}

impl Shortcut {
    fn save(&self) -> Record<'_> {
        Record::new().with("familiarity", self.familiarity.save())
    }

    fn load(from: Reader, outputs: &Outputs, branches: &[Branch]) -> Result<Self> {
        let is_linear = |branch: &Branch| matches!(branch, Branch::TokenNgrams(_));
        let answers_alone = |branch: &Branch| {
            (is_linear(branch) || matches!(branch, Branch::TokenCnn(_))) && branch.outputs() == outputs.len()
        };
        from.ensure(
            branches.iter().any(is_linear) && branches.iter().all(answers_alone),
            "is for branches that cannot answer alone",
        )?;
        Ok(Self { familiarity: Familiarity::load(from.part("familiarity"))? })
    }
}
