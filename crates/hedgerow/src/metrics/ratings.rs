//! Correlation and errors of ratings.

use serde::{Deserialize, Serialize};

use super::{Pair, share};
use crate::{Answer, Target};

/// The figures of one rating, over the examples that have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RatingFigures {
    /// The rating.
    pub name: String,
    /// How many examples have it.
    pub rows: usize,
    /// Pearson's correlation, unless the truth or the predictions never vary.
    pub r: Option<f32>,
    /// The mean absolute error.
    pub mae: f32,
    /// The root of the mean squared error.
    pub rmse: f32,
    /// The share of true values that lay within their intervals.
    pub covered: f32,
}

struct Case {
    guess: f64,
    truth: f64,
    is_covered: bool,
}

pub(super) fn per_rating(pairs: &[Pair]) -> Vec<RatingFigures> {
    let case = |pair: &Pair, index: usize| {
        let (Answer::Ratings { ratings, intervals }, Target::Ratings(truths)) = (&pair.0.answer, pair.1)
        else {
            return None;
        };
        let (truth, [low, high]) =
            (*truths.get(index).filter(|truth| !truth.is_nan())?, intervals.values()[index]);
        Some(Case {
            guess: ratings.values()[index].into(),
            truth: truth.into(),
            is_covered: (low..=high).contains(&truth),
        })
    };
    (pairs[0].0.values().names().iter().enumerate())
        .map(|(index, name)| (name, pairs.iter().filter_map(|pair| case(pair, index)).collect::<Vec<_>>()))
        .filter(|(_, cases)| !cases.is_empty())
        .map(|(name, cases)| summarise(name, &cases))
        .collect()
}

fn summarise(name: &str, cases: &[Case]) -> RatingFigures {
    let mean = |term: &dyn Fn(&Case) -> f64| cases.iter().map(term).sum::<f64>() / cases.len() as f64;
    let (guess, truth) = (mean(&|case| case.guess), mean(&|case| case.truth));
    let spread =
        (mean(&|case| (case.guess - guess).powi(2)) * mean(&|case| (case.truth - truth).powi(2))).sqrt();
    RatingFigures {
        name: name.to_owned(),
        rows: cases.len(),
        r: (spread > 0.0)
            .then(|| (mean(&|case| (case.guess - guess) * (case.truth - truth)) / spread) as f32),
        mae: mean(&|case| (case.guess - case.truth).abs()) as f32,
        rmse: mean(&|case| (case.guess - case.truth).powi(2)).sqrt() as f32,
        covered: share(cases, |case| case.is_covered),
    }
}
