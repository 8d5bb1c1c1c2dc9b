//! How good a network's answers on held-out examples are.

use hedgerow_nn::Matrix;
use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::argmax;

use crate::fit::Labelled;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Validation {
    pub loss: f32,
    /// Accuracy for classes, micro-F1 for sets of labels, R² for standardised ratings.
    pub score: f32,
    /// The mean squared error of the responses (the Brier score, for labels), which picks the best epoch.
    /// It is steadier than accuracy, and unlike cross-entropy it does not favour early, hesitant networks.
    pub error: f32,
}

impl Validation {
    /// Compares `logits` with the targets of `valid`, unless it is empty.
    pub fn of<T>(mut logits: Matrix, valid: &Labelled<T>, loss: Loss) -> Option<Self> {
        let (mut total_loss, mut error, mut gained, mut possible) = (0.0, 0.0, 0.0, 0.0);
        let examples = valid.targets.iter_rows().zip(valid.relative_weights());
        for (responses, (targets, weight)) in logits.iter_rows_mut().zip(examples) {
            total_loss += weight * loss.value(responses, targets);
            loss.respond(responses);
            let sum = |term: fn(f32, f32) -> f32| {
                let known = responses.iter().zip(targets).filter(|(_, target)| !target.is_nan());
                weight * known.map(|(&response, &target)| term(response, target)).sum::<f32>()
            };
            let row_error = sum(|response, target| (response - target).powi(2));
            let (row_gained, row_possible) = match loss {
                Loss::CrossEntropy => (weight * targets[argmax(responses)], weight),
                Loss::Binary => (
                    sum(|response, target| 2.0 * response.round() * target),
                    sum(|response, target| response.round() + target),
                ),
                Loss::Squared => {
                    let spread = sum(|_, target| target * target);
                    (spread - row_error, spread)
                }
            };
            (error, gained, possible) = (error + row_error, gained + row_gained, possible + row_possible);
        }
        let (rows, score) = (valid.tokens.len() as f32, if possible > 0.0 { gained / possible } else { 0.0 });
        (rows > 0.0).then(|| Self { loss: total_loss / rows, score, error: error / rows })
    }

    pub fn is_finite(&self) -> bool {
        (self.loss + self.score + self.error).is_finite()
    }
}
