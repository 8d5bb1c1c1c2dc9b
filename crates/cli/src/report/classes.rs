//! The panels for classes and labels.

use std::collections::HashMap;

use askama::Template;
use hedgerow::chart::{Chart, Layer};
use hedgerow::metrics::{Bin, ClassFigures, Confusion, Coverage};

use super::page::{Cell, Page, Table, percent};

/// The most classes in a confusion matrix whose names and counts can still be read.
const MATRIX_CLASSES: usize = 20;
/// With more, the matrix needs the width of the page.
const NARROW_MATRIX_CLASSES: usize = 10;
const MIX_UPS: usize = 50;

#[derive(Template)]
#[template(path = "confusion.html")]
struct Matrix<'a> {
    classes: Vec<&'a ClassFigures>,
    counts: HashMap<(&'a str, &'a str), usize>,
}

impl Matrix<'_> {
    fn has_long_names(&self) -> bool {
        self.classes.iter().any(|class| class.name.chars().count() > 5)
    }

    fn count(&self, truth: &ClassFigures, predicted: &ClassFigures) -> usize {
        self.counts.get(&(&truth.name, &predicted.name)).copied().unwrap_or(0)
    }

    /// The square root keeps rare mistakes visible beside the diagonal.
    fn shade(&self, truth: &ClassFigures, predicted: &ClassFigures) -> String {
        format!("{:.0}%", 70.0 * (self.count(truth, predicted) as f32 / truth.support.max(1) as f32).sqrt())
    }
}

pub(super) fn confusion(page: &mut Page, classes: &[ClassFigures], confusion: &[Confusion]) {
    let mistakes = confusion.iter().filter(|cell| cell.truth != cell.predicted);
    let mut shown: Vec<&ClassFigures> = classes.iter().collect();
    let mut note = "Rows are true classes, and columns are predicted ones.".to_owned();
    if classes.len() > MATRIX_CLASSES {
        // In this order, classes that are taken for each other lie side by side.
        let names =
            mistakes.clone().take(MATRIX_CLASSES.pow(2)).flat_map(|cell| [&cell.truth, &cell.predicted]);
        let names: Vec<&String> = names.collect();
        shown.sort_by_cached_key(|class| {
            names.iter().position(|name| **name == class.name).unwrap_or(usize::MAX)
        });
        shown.truncate(MATRIX_CLASSES);
        note += &format!(" Of {} classes, these {MATRIX_CLASSES} are mixed up most.", classes.len());
    }
    let counts = confusion.iter().map(|cell| ((&*cell.truth, &*cell.predicted), cell.count)).collect();
    let add = if shown.len() > NARROW_MATRIX_CLASSES { Page::wide } else { Page::half };
    add(page, "Confusion matrix", &note, Matrix { classes: shown, counts });
    if classes.len() > MATRIX_CLASSES && mistakes.clone().next().is_some() {
        let row = |cell: &Confusion| {
            [Cell::text(&cell.truth), Cell::text(&cell.predicted), Cell::count(cell.count)]
        };
        let table = Table::new(["true", "predicted", "times"], mistakes.take(MIX_UPS).map(row));
        page.half("Commonest mix-ups", "Pairs that may overlap, or need more examples.", table);
    }
}

pub(super) fn per_class(page: &mut Page, classes: &[ClassFigures]) {
    let mut classes: Vec<&ClassFigures> = classes.iter().collect();
    classes.sort_by(|a, b| a.f1.total_cmp(&b.f1));
    let note = format!("The {} that were true or predicted, weakest first.", classes.len());
    let row = |it: &ClassFigures| {
        [
            Cell::text(&it.name),
            Cell::Share(it.f1),
            Cell::figure(it.precision),
            Cell::figure(it.recall),
            Cell::count(it.support),
        ]
    };
    page.half(
        "Each class",
        &note,
        Table::new(["class", "F1", "precision", "recall", "examples"], classes.into_iter().map(row)),
    );
}

pub(super) fn confidence(page: &mut Page, reliability: &[Bin], coverage: &[Coverage]) {
    let fullest = reliability.iter().map(|bin| bin.count).max().unwrap_or(1) as f64;
    let dot = |bin: &Bin| {
        ((bin.confidence.into(), bin.accuracy.into()), 2.5 + 7.5 * (bin.count as f64 / fullest).sqrt())
    };
    let chart = Chart {
        x: "confidence".into(),
        y: "accuracy".into(),
        layers: vec![Layer::dots("", reliability.iter().map(dot))],
        covering: vec![(0.0, 1.0)],
        has_diagonal: true,
        ..Chart::default()
    };
    page.half(
        "Reliability",
        "On the diagonal, confidence means what it says. Larger dots hold more examples.",
        chart.draw(),
    );

    let row = |it: &Coverage| {
        let accuracy = Cell::Number(it.accuracy.map_or("-".into(), percent));
        [Cell::Text(format!("{:.2}", it.min_confidence)), Cell::Share(it.answered), accuracy]
    };
    let table = Table::new(["--min-confidence", "answered", "accuracy"], coverage.iter().map(row));
    page.half("Abstaining", "What is left when doubtful and unfamiliar inputs get no label.", table);
}
