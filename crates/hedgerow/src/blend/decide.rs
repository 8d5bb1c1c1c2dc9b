//! From blended scores to answers: thresholds for labels, and intervals for ratings.

use hedgerow_nn::Matrix;
use hedgerow_nn::math::argmax;
use serde::{Deserialize, Serialize};

use crate::network::Loss;
use crate::outputs::Outputs;
use crate::{Answer, Named};

/// The share of true ratings that may fall beyond each end of an interval.
const TAIL: f32 = 0.05;

/// How scores become an [`Answer`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) enum Decision {
    #[default]
    Likeliest,
    Thresholds {
        thresholds: Vec<f32>,
        /// Whether every example had a label, in which case every answer does.
        never_empty: bool,
    },
    /// What to add to a standardised rating for each end of its interval.
    Margins(Vec<[f32; 2]>),
}

impl Decision {
    /// Fits to out-of-sample `scores`.
    pub fn fit(loss: Loss, scores: &Matrix, targets: &Matrix) -> Self {
        let pairs = |output: usize| -> Vec<(f32, f32)> {
            let rows = scores.iter_rows().zip(targets.iter_rows());
            rows.map(|(scores, targets)| (scores[output], targets[output]))
                .filter(|pair| !pair.1.is_nan())
                .collect()
        };
        let columns = (0..targets.columns()).map(pairs);
        match loss {
            Loss::CrossEntropy => Self::Likeliest,
            Loss::Binary => Self::Thresholds {
                thresholds: columns.map(threshold).collect(),
                never_empty: targets.iter_rows().all(|row| row.contains(&1.0)),
            },
            Loss::Squared => Self::Margins(columns.map(margins).collect()),
        }
    }

    pub fn answer(&self, outputs: &Outputs, scores: &[f32]) -> Answer {
        let named = |values: Vec<f32>| Named::new(&outputs.names, values);
        let best = argmax(scores);
        match self {
            Self::Likeliest => Answer::Class {
                label: Some(outputs.names[best].clone()),
                confidence: scores[best],
                scores: named(scores.to_vec()),
            },
            Self::Thresholds { thresholds, never_empty } => {
                let mut chosen: Vec<usize> =
                    (0..scores.len()).filter(|&at| scores[at] >= thresholds[at]).collect();
                if chosen.is_empty() && *never_empty {
                    chosen.push(best);
                }
                chosen.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
                let labels = chosen.iter().map(|&output| outputs.names[output].clone()).collect();
                Answer::Labels { labels, scores: named(scores.to_vec()) }
            }
            Self::Margins(margins) => {
                let (ratings, intervals) = (outputs.scales.iter().zip(scores).zip(margins))
                    .map(|((scale, &score), ends)| {
                        (scale.restore(score), ends.map(|end| scale.restore(score + end)))
                    })
                    .unzip();
                Answer::Ratings { ratings: named(ratings), intervals: Named::new(&outputs.names, intervals) }
            }
        }
    }
}

/// For calibrated scores, F1 is greatest at a threshold of half that greatest F1 (Lipton, Elkan and
/// Naryanaswamy 2014). This varies far less than the best threshold of one sample.
fn threshold(mut pairs: Vec<(f32, f32)>) -> f32 {
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let positives: f32 = pairs.iter().map(|pair| pair.1).sum();
    let (mut found, mut best_f1) = (0.0, 0.0f32);
    for (chosen, (_, target)) in (1..).zip(&pairs) {
        found += target;
        best_f1 = best_f1.max(2.0 * found / (chosen as f32 + positives));
    }
    if positives == 0.0 { 0.5 } else { (best_f1 / 2.0).max(0.05) }
}

/// Split-conformal quantiles of the errors.
fn margins(pairs: Vec<(f32, f32)>) -> [f32; 2] {
    /// The 90% interval of a standard normal rating, for want of any errors to go by.
    const UNINFORMED: f32 = 1.645;
    let mut errors: Vec<f32> = pairs.iter().map(|(score, target)| target - score).collect();
    if errors.len() < 2 {
        return [-UNINFORMED, UNINFORMED];
    }
    errors.sort_by(f32::total_cmp);
    let beyond = ((TAIL * (errors.len() + 1) as f32) as usize).saturating_sub(1);
    [errors[beyond].min(0.0), errors[errors.len() - 1 - beyond].max(0.0)]
}
