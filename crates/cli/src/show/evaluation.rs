//! An [`Evaluation`] as text.

use hedgerow::Evaluation;
use hedgerow::metrics::{ClassFigures, Coverage, Figures, RatingFigures};

use super::{Table, count, printable};

/// The main figures on one line.
pub fn headline(evaluation: &Evaluation) -> String {
    let figures =
        evaluation.headline().into_iter().map(|(name, value)| format!("{} {value:.3}", printable(&name)));
    figures.collect::<Vec<_>>().join(", ")
}

/// Tables, and last the main figures, where a long table cannot scroll them away.
pub fn evaluation(evaluation: &Evaluation) -> String {
    let rows = format!(
        "{}, {} unfamiliar",
        count(evaluation.rows, "example", "examples"),
        percent(evaluation.unfamiliar)
    );
    match &evaluation.figures {
        Figures::Class { calibration_error, classes, coverage, .. } => format!(
            "{}\n{}\n{rows}: {}, calibration error {calibration_error:.3}",
            class_table(classes),
            coverage_table(coverage),
            headline(evaluation)
        ),
        Figures::Multilabel { exact_match, classes, .. } => {
            format!(
                "{}\n{rows}: {}, exact match {exact_match:.3}",
                class_table(classes),
                headline(evaluation)
            )
        }
        Figures::Rating { ratings } => format!("{}\n{rows}", rating_table(ratings)),
    }
}

fn class_table(classes: &[ClassFigures]) -> String {
    let mut table = Table::new(["class", "precision", "recall", "F1", "examples"]);
    for it in classes {
        table.row([
            it.name.clone(),
            figure(it.precision),
            figure(it.recall),
            figure(it.f1),
            it.support.to_string(),
        ]);
    }
    table.take()
}

fn coverage_table(coverage: &[Coverage]) -> String {
    let mut table = Table::new(["--min-confidence", "answered", "accuracy"]);
    for it in coverage {
        table.row([
            format!("{:.2}", it.min_confidence),
            percent(it.answered),
            it.accuracy.map_or("-".into(), figure),
        ]);
    }
    table.take()
}

fn rating_table(ratings: &[RatingFigures]) -> String {
    let mut table = Table::new(["rating", "Pearson r", "MAE", "RMSE", "within interval", "examples"]);
    for it in ratings {
        let r = it.r.map_or("-".into(), figure);
        table.row([
            it.name.clone(),
            r,
            figure(it.mae),
            figure(it.rmse),
            percent(it.covered),
            it.rows.to_string(),
        ]);
    }
    table.take()
}

fn figure(value: f32) -> String {
    format!("{value:.3}")
}

fn percent(share: f32) -> String {
    format!("{:.1}%", 100.0 * share)
}
