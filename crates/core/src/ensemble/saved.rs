//! The saved form of an ensemble and its parts.

use super::{Blend, CalibrationSet, Decision, Ensemble, Familiarity, NEAR_SIGNALS, Shortcut, Stacker};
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
        let ensemble = Self {
            neighbourhood: Neighbourhood::load(from.part("neighbourhood"), dimensions, outputs.len())?,
            calibration: CalibrationSet::load(from.part("calibration"), dimensions, outputs.len())?,
            blend: Blend::load(from.part("blend"), outputs, &branches)?,
            with_neighbours: from.get("with_neighbours")?,
            shortcut: from.optional("shortcut", |shortcut| Shortcut::load(shortcut, outputs, &branches))?,
            last_trained_row: from.within("last_trained_row", ..=MAX_COUNT)?,
            branches,
        };
        from.ensure(ensemble.calibration.suits(&ensemble.branches), "has the logits of other branches")?;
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

impl Blend {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("base_rates", &self.base_rates)
            .with("near", self.near.save())
            .with("full", self.full.as_ref().map(Stacker::save))
            .with("decision", self.decision.save())
            .with("familiarity", self.familiarity.save())
    }

    fn load(from: Reader, outputs: &Outputs, branches: &[Branch]) -> Result<Self> {
        let full =
            |first: &Branch| Stacker::load(from.part("full"), first.outputs(), NEAR_SIGNALS + branches.len());
        let base_rates: Vec<f32> = from.list("base_rates", outputs.len())?;
        from.ensure(base_rates.iter().all(|&rate| rate > 0.0), "has a base rate that is not positive")?;
        Ok(Self {
            base_rates,
            near: Stacker::load(from.part("near"), outputs.len(), NEAR_SIGNALS)?,
            full: branches.first().map(full).transpose()?,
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
