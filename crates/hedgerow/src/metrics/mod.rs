//! How good predictions are. Shares run from 0 to 1.

mod confidence;
mod labels;
pub(crate) mod masks;
mod ratings;

use serde::{Deserialize, Serialize};

pub use self::confidence::{Bin, Coverage};
pub use self::labels::{ClassFigures, Confusion};
pub use self::ratings::RatingFigures;
use crate::{Answer, Error, Prediction, Result, Target};

/// The figures of some predictions against the truth.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// How many predictions were judged.
    pub rows: usize,
    /// The share of them that were marked unfamiliar.
    pub unfamiliar: f32,
    /// The figures for the task.
    #[serde(flatten)]
    pub figures: Figures,
}

/// The part of an [`Evaluation`] that depends on the task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "lowercase")]
pub enum Figures {
    /// For one class per input.
    Class {
        /// The share of right answers.
        accuracy: f32,
        /// The mean F1 of the classes that were true or predicted at least once.
        macro_f1: f32,
        /// The expected calibration error: the mean gap between confidence and accuracy over 15 bins.
        calibration_error: f32,
        /// The figures of each such class.
        classes: Vec<ClassFigures>,
        /// The counts of the confusion matrix that are not zero, greatest first.
        confusion: Vec<Confusion>,
        /// The bins that hold any prediction.
        reliability: Vec<Bin>,
        /// What abstaining below various confidences would give.
        coverage: Vec<Coverage>,
    },
    /// For several labels per input.
    Multilabel {
        /// The F1 of all labels taken together.
        micro_f1: f32,
        /// The mean F1 of the labels that were true or predicted at least once.
        macro_f1: f32,
        /// The share of inputs that got exactly their labels.
        exact_match: f32,
        /// The figures of each such label.
        classes: Vec<ClassFigures>,
    },
    /// For ratings.
    Rating {
        /// The figures of each rating.
        ratings: Vec<RatingFigures>,
    },
}

type Pair<'a> = (&'a Prediction, &'a Target);

impl Evaluation {
    /// Judges predictions of one model against their true targets. Fails if there are none.
    pub fn of<'a>(pairs: impl IntoIterator<Item = (&'a Prediction, &'a Target)>) -> Result<Self> {
        let pairs: Vec<Pair> = pairs.into_iter().filter(|(_, target)| target.is_known()).collect();
        let (first, _) =
            pairs.first().ok_or_else(|| Error::data("there is no example with a target to judge by"))?;
        let figures = match first.answer {
            Answer::Class { .. } => {
                let (classes, reliability) = (labels::per_class(&pairs), confidence::reliability(&pairs));
                Figures::Class {
                    accuracy: share(&pairs, |(prediction, target)| !prediction.misses(target)),
                    macro_f1: labels::macro_f1(&classes),
                    calibration_error: confidence::calibration_error(&reliability),
                    classes,
                    confusion: labels::confusion(&pairs),
                    reliability,
                    coverage: confidence::coverage(&pairs),
                }
            }
            Answer::Labels { .. } => {
                let classes = labels::per_class(&pairs);
                Figures::Multilabel {
                    micro_f1: labels::micro_f1(&classes),
                    macro_f1: labels::macro_f1(&classes),
                    exact_match: share(&pairs, labels::is_exact),
                    classes,
                }
            }
            Answer::Ratings { .. } => Figures::Rating { ratings: ratings::per_rating(&pairs) },
        };
        Ok(Self {
            rows: pairs.len(),
            unfamiliar: share(&pairs, |(prediction, _)| prediction.unfamiliar),
            figures,
        })
    }

    /// The few figures that sum it up, by name, the main one first.
    pub fn headline(&self) -> Vec<(String, f32)> {
        match &self.figures {
            Figures::Class { accuracy, macro_f1, .. } => {
                vec![("accuracy".into(), *accuracy), ("macro-F1".into(), *macro_f1)]
            }
            Figures::Multilabel { micro_f1, macro_f1, .. } => {
                vec![("macro-F1".into(), *macro_f1), ("micro-F1".into(), *micro_f1)]
            }
            Figures::Rating { ratings } => {
                let correlations = ratings.iter().filter_map(|it| Some((format!("{} r", it.name), it.r?)));
                correlations.chain(ratings.iter().map(|it| (format!("{} MAE", it.name), it.mae))).collect()
            }
        }
    }
}

fn share<T>(items: &[T], test: impl Fn(&T) -> bool) -> f32 {
    ratio(items.iter().filter(|item| test(item)).count(), items.len())
}

fn ratio(part: usize, whole: usize) -> f32 {
    part as f32 / whole.max(1) as f32
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Named;

    fn judge(answers: Vec<(Answer, Target)>) -> Figures {
        let predict = |(answer, target)| (Prediction { answer, familiarity: 0.5, unfamiliar: false }, target);
        let pairs: Vec<_> = answers.into_iter().map(predict).collect();
        Evaluation::of(pairs.iter().map(|(prediction, target)| (prediction, target))).unwrap().figures
    }

    fn names() -> Arc<[String]> {
        ["a", "b"].map(String::from).into()
    }

    #[test]
    fn class_figures_match_a_count_by_hand() {
        let answer = |(label, truth): (&str, &str)| {
            let scores = Named::new(&names(), if label == "a" { vec![0.9, 0.1] } else { vec![0.1, 0.9] });
            (
                Answer::Class { label: Some(label.into()), confidence: 0.9, scores },
                Target::Class(truth.into()),
            )
        };
        let figures = judge([("a", "a"), ("a", "a"), ("a", "b"), ("b", "new")].map(answer).into());
        let Figures::Class { accuracy, macro_f1, calibration_error, classes, confusion, .. } = figures else {
            panic!()
        };
        assert_eq!(accuracy, 0.5);
        assert!((macro_f1 - 0.8 / 3.0).abs() < 1e-6 && (calibration_error - 0.4).abs() < 1e-6);
        assert_eq!(
            classes.iter().map(|it| (it.name.as_str(), it.support)).collect::<Vec<_>>(),
            [("a", 2), ("b", 1), ("new", 1)]
        );
        assert_eq!((confusion.len(), confusion[0].count), (3, 2));
    }

    #[test]
    fn rating_figures_skip_missing_values_and_need_variance_for_r() {
        let answer = |(guess, truth): (f32, f32)| {
            let (ratings, intervals) = (vec![guess, 1.0], vec![[guess - 1.0, guess + 1.0], [0.0, 2.0]]);
            let answer = Answer::Ratings {
                ratings: Named::new(&names(), ratings),
                intervals: Named::new(&names(), intervals),
            };
            (answer, Target::Ratings(vec![truth, guess]))
        };
        let figures = judge([(0.0, 0.0), (1.0, 2.0), (2.0, 4.0), (9.0, f32::NAN)].map(answer).into());
        let Figures::Rating { ratings } = figures else { panic!() };
        assert_eq!((ratings[0].rows, ratings[0].r, ratings[0].mae, ratings[1].r), (3, Some(1.0), 1.0, None));
        assert!((ratings[0].rmse - (5.0f32 / 3.0).sqrt()).abs() < 1e-6 && ratings[0].covered == 2.0 / 3.0);
    }
}
