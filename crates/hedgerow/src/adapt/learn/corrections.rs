//! Chooses how much corrections count beside fair examples.
//!
//! Where the classes can be told apart, mistakes show where the boundary lies. Where outcomes are noisy, they
//! are mostly the noise, and enough of them outvote the truth. Only fair examples can tell which it is.

use half::f16;
use hedgerow_core::data::Outputs;
use hedgerow_core::ensemble::Ensemble;
use hedgerow_core::neighbours::Tag;
use hedgerow_core::predictor::Predictor;

use crate::fit::ensemble::{calibrate, calibration_loss};
use crate::{Monitor, Result};

/// The factors that are tried are powers of this. Each trial refits the neighbourhood, so the steps are wide.
const STEP: f32 = 4.0;
/// At this factor a correction changes next to nothing but the answer for its own input, even under the least ridge.
const LEAST_FACTOR: f32 = 1.0 / 65_536.0;
/// The log loss, summed over the calibration set, that a step must save. Less is no evidence.
const LEAST_GAIN: f64 = 0.5;
/// New corrections can do no harm until there is one for this many stored examples.
const STORED_PER_CORRECTION: usize = 100;

/// Whether there are enough new corrections to matter.
pub(super) fn are_due(ensemble: &Ensemble) -> bool {
    let corrections = &ensemble.history.corrections;
    let new = corrections.factors.range(corrections.last_weighed_row + 1..).count();
    new > ensemble.neighbourhood.len() / STORED_PER_CORRECTION
}

/// Chooses the factors by the loss on fair examples, and leaves the model calibrated.
pub(super) fn weigh(predictor: &mut Predictor, monitor: &Monitor) -> Result<()> {
    let Predictor { ensemble, outputs, last_row, .. } = predictor;
    let corrections = &mut ensemble.history.corrections;
    let first_new = std::mem::replace(&mut corrections.last_weighed_row, *last_row) + 1;
    let has_older = corrections.factors.range(..first_new).next().is_some();
    let loss = calibrated_loss(ensemble, outputs);
    let mut search = Search { ensemble, outputs, loss, monitor };
    // The new ones go first, so that a bad lesson does not drag good ones down with it.
    search.walk(first_new, STEP.recip())?;
    // Lessons that are harmless one by one may add up, and those of one class each may only help together.
    if has_older && !search.walk(0, STEP.recip())? {
        search.walk(0, STEP)?;
    }
    Ok(())
}

/// The best ensemble so far, and its loss.
struct Search<'a> {
    ensemble: &'a mut Ensemble,
    outputs: &'a Outputs,
    loss: f64,
    monitor: &'a Monitor,
}

impl Search<'_> {
    /// Scales the corrections from `first_row` on by `step` for as long as that helps, and says whether it did.
    fn walk(&mut self, first_row: u64, step: f32) -> Result<bool> {
        let start = self.loss;
        let mut last = self.ensemble.clone();
        while let Some(mut trial) = self.scaled(&last, first_row, step)? {
            let loss = calibrated_loss(&mut trial, self.outputs);
            if loss <= self.loss - LEAST_GAIN {
                (*self.ensemble, self.loss) = (trial.clone(), loss);
            } else if step > 1.0 || !could_drown_the_rest(&trial) {
                break;
            }
            last = trial;
        }
        Ok(self.loss < start)
    }

    /// The ensemble after one step, unless all those factors are at their limit.
    fn scaled(&self, from: &Ensemble, first_row: u64, step: f32) -> Result<Option<Ensemble>> {
        let mut trial = from.clone();
        let (old, new) = (&from.history.corrections, &mut trial.history.corrections);
        for (_, factor) in new.factors.range_mut(first_row..) {
            *factor = (*factor * step).clamp(LEAST_FACTOR, 1.0);
        }
        if new.factors == old.factors {
            return Ok(None);
        }
        let reweigh = |tag: &mut Tag, _: &mut [f16]| tag.weight *= new.factor(tag.row) / old.factor(tag.row);
        trial.neighbourhood.edit(reweigh, self.monitor)?;
        Ok(Some(trial))
    }
}

/// Whether corrections still weigh enough to cancel the fair examples. The blend then ignores the neighbourhood,
/// and the loss stays flat until they count far less.
fn could_drown_the_rest(ensemble: &Ensemble) -> bool {
    let factors = &ensemble.history.corrections.factors;
    let fair_rows = ensemble.neighbourhood.len().saturating_sub(factors.len());
    STEP * factors.values().sum::<f32>() > fair_rows as f32
}

fn calibrated_loss(ensemble: &mut Ensemble, outputs: &Outputs) -> f64 {
    let responses = ensemble.calibration_responses();
    calibrate(ensemble, outputs, &responses);
    calibration_loss(ensemble, outputs, &responses)
}
