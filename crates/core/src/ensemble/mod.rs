//! Everything in a model that is fitted to targets, and how it joins into one answer.
//!
//! The neighbourhood can be refitted at any time; the other branches are frozen after training. A
//! [`CalibrationSet`] remembers what the frozen branches said about examples that they never saw. From it and
//! the neighbourhood's leave-out responses a [`Blend`] is fitted, and fitted again as the model learns.

mod blend;
mod calibration;
mod decision;
mod familiarity;
mod history;
mod saved;
mod shortcut;
mod stacker;

use std::sync::Arc;

use hedgerow_nn::Matrix;

pub use self::blend::{Blend, BranchScores, KERNEL, NEAR_SIGNALS};
pub use self::calibration::CalibrationSet;
pub use self::decision::Decision;
pub use self::familiarity::{Familiarity, signs};
pub use self::history::{Corrections, History, WeightScale};
pub(crate) use self::saved::EnsembleContext;
pub use self::shortcut::Shortcut;
pub use self::stacker::{Stacker, activate};
use crate::branches::{Branch, plain_texts};
use crate::data::Outputs;
use crate::encode::Encoder;
use crate::neighbours::{Neighbourhood, Points, Responses};
use crate::{Input, Prediction};

/// How much of the answer for an input that was taught, word for word, is what was taught.
const TRUST_IN_TEACHER: f32 = 0.96;

/// The neighbourhood, the frozen branches and their blend.
#[derive(Clone)]
pub struct Ensemble {
    pub neighbourhood: Neighbourhood,
    pub branches: Arc<[Branch]>,
    pub calibration: CalibrationSet,
    pub blend: Blend,
    /// False while the frozen branches answer alone, which lasts until the model learns.
    pub with_neighbours: bool,
    /// Until then, how the branches of the fast preset answer.
    pub shortcut: Option<Shortcut>,
    /// The last row number of training. Points with higher ones were taught since.
    pub last_trained_row: u64,
    pub history: History,
}

impl Ensemble {
    /// The neighbourhood's responses to the calibration set's rows, none of which saw its own group.
    pub fn calibration_responses(&self) -> Responses {
        self.neighbourhood.respond_left_out(&self.calibration.points)
    }

    /// The predictions for `inputs`, if the neighbourhood has no part in them.
    pub fn predict_by_shortcut(
        &self,
        outputs: &Outputs,
        encoder: &Encoder,
        inputs: &[&Input],
    ) -> Option<Vec<Prediction>> {
        let (shortcut, table) = (self.shortcut.as_ref()?, encoder.table()?);
        Some(shortcut.predict(self, outputs, table, &plain_texts(inputs)))
    }

    /// The predictions for `points`, given the frozen branches' logits for them.
    pub fn predict(&self, outputs: &Outputs, points: &Points, frozen: &[Matrix]) -> Vec<Prediction> {
        let predict = |rows: &[usize]| {
            let points = points.select(rows);
            let frozen = Vec::from_iter(frozen.iter().map(|logits| logits.select(rows)));
            let responses = self.neighbourhood.respond(&points);
            self.decide(outputs, &BranchScores { points: &points, responses: &responses, frozen: &frozen })
        };
        Vec::from_iter(0..points.len()).chunks(outputs.batch_rows()).flat_map(predict).collect()
    }

    /// The predictions that `branch_scores` amount to.
    pub fn decide(&self, outputs: &Outputs, branch_scores: &BranchScores) -> Vec<Prediction> {
        let mut scores = self.blend.scores(outputs.loss(), branch_scores);
        let queries = branch_scores.points.tags.iter().zip(&branch_scores.responses.nearest);
        for (scores, (query, nearest)) in scores.iter_rows_mut().zip(queries) {
            // A correction must hold even where all its neighbours and the frozen branches disagree.
            let mut stored = nearest.iter().map(|found| self.neighbourhood.look_up(found));
            if let Some((_, taught)) =
                stored.find(|(tag, ..)| tag.content == query.content && tag.row > self.last_trained_row)
                && !self.history.counted_inputs.contains(&query.content)
            {
                for (score, taught) in scores.iter_mut().zip(taught).filter(|(_, taught)| !taught.is_nan()) {
                    *score += TRUST_IN_TEACHER * (taught.to_f32() - *score);
                }
            }
        }
        self.history.withhold_forgotten(outputs.task, &mut scores);
        self.blend.predictions(outputs, branch_scores, &scores)
    }
}
