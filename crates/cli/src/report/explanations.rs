//! The report of `explain`.

use std::path::Path;

use hedgerow::{Error, Explanation, Id, Input};

use super::page::{Card, Cards, Page};
use crate::show::count;

/// Nobody reads further, and a stream has no end.
const SHOWN: usize = 200;

/// The first explanations of a run.
#[derive(Default)]
pub struct Explanations {
    cards: Vec<Card>,
    rows: usize,
}

impl Explanations {
    pub fn push(&mut self, id: &Id, outcome: Result<(&Explanation, &Input), &Error>) {
        self.rows += 1;
        if self.cards.len() < SHOWN {
            self.cards.push(match outcome {
                Ok((explanation, input)) => Card::explained(id, String::new(), explanation, input),
                Err(error) => Card::plain(id, error.to_string()),
            });
        }
    }

    pub fn page(&self, model: &Path) -> Page {
        let summary = "Each part is weighed by taking it out and asking the model again.";
        let mut page = Page::new("Explanations by", model, summary.into());
        let rows = count(self.rows, "input", "inputs");
        let title = if self.rows > SHOWN { format!("The first {SHOWN} of {rows}") } else { rows };
        page.wide(&title, "Point at a part to see its weight.", Cards { cards: &self.cards });
        page
    }
}
