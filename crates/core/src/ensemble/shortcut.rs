//! Answers without the neighbourhood, which would take most of the time.

use hedgerow_nn::Matrix;
use hedgerow_nn::math::greatest;
use rayon::prelude::*;

use super::{Ensemble, Familiarity};
use crate::branches::Branch;
use crate::branches::ngrams::MARGIN;
use crate::data::Outputs;
use crate::encode::backbone::TokenTable;
use crate::{Prediction, Task};

/// So many texts pay for a matrix product, and their scores stay in the cache.
const CHUNK: usize = 64;

/// All that a model of [`Branch::TokenNgrams`] and perhaps [`Branch::TokenCnn`] needs to answer alone.
#[derive(Clone, Debug)]
pub struct Shortcut {
    pub(super) familiarity: Familiarity,
}

/// What the branches say about some texts.
struct TokenScores {
    logits: Vec<Matrix>,
    /// How much of each text is new, and how little the linear model supports any one class.
    signs: Vec<[f32; 2]>,
}

impl TokenScores {
    fn new(outputs: &Outputs, table: &TokenTable, branches: &[Branch], texts: &[&str]) -> Self {
        let (texts, mut signs) = (table.tokenise(texts), Vec::new());
        let several_classes = outputs.task == Task::Class && outputs.len() > 1;
        let support = |logits: &[f32]| (0.5 + 0.5 * greatest(logits) / MARGIN).clamp(0.0, 1.0);
        let run = |branch: &Branch| match branch {
            Branch::TokenCnn(windows) => Some(windows.run(table, &texts)),
            Branch::TokenNgrams(grams) => {
                let (logits, novelties) = grams.run(table, &texts);
                signs = (novelties.into_iter().zip(logits.iter_rows()))
                    .map(|(novelty, logits)| [novelty, if several_classes { -support(logits) } else { 0.0 }])
                    .collect();
                Some(logits)
            }
            _ => None,
        };
        Self { logits: branches.iter().filter_map(run).collect(), signs }
    }
}

impl Shortcut {
    /// Takes what is familiar from `held_out` texts, which `branches` never saw.
    pub fn fit(outputs: &Outputs, table: &TokenTable, branches: &[Branch], held_out: &[&str]) -> Self {
        Self { familiarity: Familiarity::fit(&TokenScores::new(outputs, table, branches, held_out).signs) }
    }

    /// The predictions for `texts`, on all threads.
    pub fn predict(
        &self,
        ensemble: &Ensemble,
        outputs: &Outputs,
        table: &TokenTable,
        texts: &[&str],
    ) -> Vec<Prediction> {
        let Ensemble { branches, blend, history, .. } = ensemble;
        let predict = |texts: &[&str]| {
            let TokenScores { logits, signs } = TokenScores::new(outputs, table, branches, texts);
            let familiarities = signs.into_iter().map(|signs| self.familiarity.of(Some(signs)));
            let mut scores = blend.scores_alone(outputs.loss(), &logits);
            history.withhold_forgotten(outputs.task, &mut scores);
            blend.predictions_given(outputs, &scores, familiarities)
        };
        texts.par_chunks(CHUNK).flat_map_iter(predict).collect()
    }
}
