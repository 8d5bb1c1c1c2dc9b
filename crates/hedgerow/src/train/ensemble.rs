//! Everything in a model that is fitted to targets.

use half::f16;
use hedgerow_nn::Matrix;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::branch::{Branch, plain_texts};
use crate::blend::{Blend, BranchScores, CalibrationSet};
use crate::encode::Encoder;
use crate::fast::Shortcut;
use crate::neighbours::{Neighbourhood, Points, Responses, Tag};
use crate::outputs::{Outputs, labels_in};
use crate::{Input, Prediction, Task};

/// How much of the answer for an input that was taught, word for word, is what was taught.
const TRUST_IN_TEACHER: f32 = 0.96;

/// The neighbourhood, the frozen branches and their blend.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ensemble {
    pub neighbourhood: Neighbourhood,
    pub branches: Vec<Branch>,
    #[serde(rename = "ledger")]
    pub calibration: CalibrationSet,
    pub blend: Blend,
    /// False while the frozen branches answer alone, which lasts until the model learns.
    pub with_neighbours: bool,
    /// Until then, how the branches of the fast preset answer.
    pub shortcut: Option<Shortcut>,
    /// The last row number of training. Points with higher ones were taught since.
    pub last_trained_row: u64,
}

impl Ensemble {
    /// The neighbourhood's responses to the calibration set's rows, none of which saw its own group.
    pub fn calibration_responses(&self) -> Responses {
        self.neighbourhood.respond_left_out(&self.calibration.points)
    }

    /// Fits the blend to the calibration set, given [`Self::calibration_responses`].
    pub fn calibrate(&mut self, outputs: &Outputs, responses: &Responses) {
        let branch_scores =
            BranchScores { points: &self.calibration.points, responses, frozen: &self.calibration.frozen() };
        self.blend = Blend::fit(outputs, &self.neighbourhood, &branch_scores, self.with_neighbours);
    }

    /// The predictions for `inputs`, if the neighbourhood has no part in them.
    pub fn predict_by_shortcut(
        &self,
        outputs: &Outputs,
        encoder: &Encoder,
        inputs: &[&Input],
    ) -> Option<Vec<Prediction>> {
        let (shortcut, table) = (self.shortcut.as_ref()?, encoder.table()?);
        Some(shortcut.predict((outputs, table), (&self.branches, &self.blend), &plain_texts(inputs)))
    }

    /// The predictions for `points`, given the frozen branches' logits for them.
    pub fn predict(&self, outputs: &Outputs, points: &Points, frozen: &[Matrix]) -> Vec<Prediction> {
        let responses = self.neighbourhood.respond(points);
        self.decide(outputs, &BranchScores { points, responses: &responses, frozen })
    }

    /// The predictions that `branch_scores` amount to.
    pub fn decide(&self, outputs: &Outputs, branch_scores: &BranchScores) -> Vec<Prediction> {
        let mut scores = self.blend.scores(outputs.loss(), branch_scores);
        let queries = branch_scores.points.tags.iter().zip(&branch_scores.responses.nearest);
        for (scores, (query, nearest)) in scores.iter_rows_mut().zip(queries) {
            // A correction must hold even where all its neighbours and the frozen branches disagree.
            let mut stored = nearest.iter().map(|found| self.neighbourhood.look_up(found));
            if let Some((_, taught, _)) =
                stored.find(|(tag, ..)| tag.content == query.content && tag.row > self.last_trained_row)
            {
                for (score, taught) in scores.iter_mut().zip(taught).filter(|(_, taught)| !taught.is_nan()) {
                    *score += TRUST_IN_TEACHER * (taught.to_f32() - *score);
                }
            }
        }
        self.blend.predictions(outputs, branch_scores, &scores)
    }
}

/// The places of the `capacity` entries to keep when there are more. Each class gives up its last
/// entries in `entries`, and the largest classes give up theirs first.
pub(crate) fn fairest<'a>(
    task: Task,
    entries: impl Iterator<Item = (&'a Tag, &'a [f16])>,
    capacity: usize,
) -> Vec<usize> {
    let mut seen = FxHashMap::<Option<usize>, usize>::default();
    let mut ranked: Vec<(usize, usize)> = (entries.enumerate())
        .map(|(place, (_, target))| {
            let count = seen.entry(labels_in(target).next().filter(|_| task == Task::Class)).or_default();
            *count += 1;
            (*count, place)
        })
        .collect();
    ranked.sort_unstable();
    let mut kept: Vec<usize> = ranked.into_iter().take(capacity).map(|(_, place)| place).collect();
    kept.sort_unstable();
    kept
}
