//! From blended scores to answers: thresholds for labels, and intervals for ratings.

use hedgerow_nn::math::argmax;

use crate::data::Outputs;
use crate::{Answer, Named};

/// How scores become an [`Answer`].
#[derive(Clone, Debug, Default)]
pub enum Decision {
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
