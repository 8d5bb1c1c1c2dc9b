//! The worst errors of an evaluation.

use hedgerow::{Answer, Example, Examples, Kind, Model, Observer, Prediction, Stated, Target};

use super::page::{Card, Cards, Cell, Page, Table};
use crate::Context;

const LISTED: usize = 40;
const EXPLAINED: usize = 12;
/// Explaining a picture takes seconds.
const EXPLAINED_PICTURES: usize = 4;

/// Predictions, each with the index of its example.
pub struct Judged<'a> {
    pub examples: Vec<&'a Example>,
    pub predictions: &'a [(usize, Prediction)],
}

struct Mistake<'a> {
    example: &'a Example,
    prediction: &'a Prediction,
    /// The output that is furthest off.
    output: &'a str,
    size: f32,
}

impl Judged<'_> {
    pub(super) fn cases(&self) -> impl Iterator<Item = (&Example, &Prediction)> {
        self.predictions.iter().map(|(index, prediction)| (self.examples[*index], prediction))
    }

    fn worst(&self, count: usize) -> Vec<Mistake<'_>> {
        let missed = self.cases().filter(|(example, prediction)| prediction.misses(&example.target));
        let mut mistakes: Vec<Mistake> =
            missed.filter_map(|(example, prediction)| Mistake::new(example, prediction)).collect();
        mistakes.sort_by(|a, b| b.size.total_cmp(&a.size));
        mistakes.truncate(count);
        mistakes
    }

    /// Lists the worst errors. A model that has since been fitted to these examples would not repeat them,
    /// so it cannot explain them.
    pub(super) fn list(&self, page: &mut Page) {
        let mistakes = self.worst(LISTED);
        let row = |it: &Mistake| {
            let Example { id, input, .. } = it.example;
            [Cell::text(id), Cell::input(input), Cell::Text(it.truth()), Cell::Text(it.prediction.summary())]
        };
        if !mistakes.is_empty() {
            let note = "Each was predicted without its own example. Some may be wrongly labelled. \
                        A report from evaluate, on new data, adds the evidence.";
            page.wide(
                "Worst errors",
                note,
                Table::new(["id", "input", "true", "predicted"], mistakes.iter().map(row)),
            );
        }
    }

    /// Shows the worst errors with the evidence of `model`, which made them.
    pub fn explain(&self, page: &mut Page, model: &Model, known: &Examples, context: &Context) {
        let mistakes =
            self.worst(if model.schema().kind == Kind::Image { EXPLAINED_PICTURES } else { EXPLAINED });
        context.progress.stage("Explaining the worst errors", mistakes.len() as u64);
        let card = |it: &Mistake| {
            let Example { id, input, .. } = it.example;
            let explained = model.explain_output(input, Some(it.output));
            context.progress.advance(1);
            match explained {
                Ok(mut explanation) => {
                    explanation.attach(known);
                    Card::explained(id, format!("true: {}", it.truth()), &explanation, input)
                }
                Err(error) => Card::plain(id, error.to_string()),
            }
        };
        let cards: Vec<Card> = mistakes.iter().map(card).collect();
        if !cards.is_empty() {
            page.wide(
                "Worst errors",
                "What led the model astray. Some may be wrongly labelled.",
                Cards { cards: &cards },
            );
        }
    }
}

impl<'a> Mistake<'a> {
    fn new(example: &'a Example, prediction: &'a Prediction) -> Option<Self> {
        let (target, values) = (&example.target, prediction.values());
        let sizes = values.iter().enumerate().map(|(at, (name, value))| {
            let is_true = target.labels().iter().any(|label| label == name);
            let size = match (&prediction.answer, target) {
                (Answer::Ratings { intervals, .. }, Target::Ratings(truth)) => {
                    let [low, high] = intervals.values()[at];
                    (truth[at] - value).abs() / (high - low)
                }
                // Most labels are rare and score low even where true, so a wrong label says more than a missed one.
                _ if is_true => -value,
                _ => value,
            };
            (name, size)
        });
        let (output, size) = sizes.filter(|(_, size)| !size.is_nan()).max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(Self { example, prediction, output, size })
    }

    fn truth(&self) -> String {
        let truth = Stated::new(self.prediction.values().names(), &self.example.target).to_string();
        if truth.is_empty() { "no label".into() } else { truth }
    }
}
