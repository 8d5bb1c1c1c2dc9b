//! The reports of `train`, `evaluate` and `crossval`.

use std::path::Path;

use hedgerow::chart::{Chart, Layer};
use hedgerow::metrics::Figures;
use hedgerow::{CrossValidation, Curve, Epoch, Evaluation, Examples, Info, Model, Spread};

use super::page::{Cell, Page, Table, file_name, percent};
use super::{Judged, classes, ratings};
use crate::Context;
use crate::show::count;

/// `judged` holds the predictions behind the validation figures.
pub fn train(
    data: &Path,
    model: &Model,
    info: &Info,
    (judged, training_rows): (&Judged, usize),
    context: &Context,
) -> Page {
    let training = &info.training;
    let summary = format!(
        "{} of {} input, encoded by {}. Validated {}.",
        count(training.examples, "example", "examples"),
        info.kind,
        info.encoder,
        training.validated_by
    );
    let mut page = Page::new("Training on", data, summary);
    figures(&mut page, &training.validation, judged);
    training.curves.iter().for_each(|curve| learning_curve(&mut page, curve));
    let branches = info.branches.iter().map(|branch| [Cell::text(&branch.name), Cell::figure(branch.weight)]);
    page.half("The blend", "The factor on each branch's scores.", Table::new(["branch", "weight"], branches));
    // Indices past the training data are those of --valid, which the model was not fitted to.
    if judged.predictions.iter().all(|(index, _)| *index >= training_rows) {
        judged.explain(&mut page, model, &Examples::default(), context);
    } else {
        judged.list(&mut page);
    }
    page
}

pub fn evaluate(data: &Path, model: &Path, evaluation: &Evaluation, judged: &Judged) -> Page {
    let mut page = Page::new("Evaluation on", data, format!("Predicted by {}.", file_name(model).display()));
    figures(&mut page, evaluation, judged);
    page
}

pub fn crossval(data: &Path, result: &CrossValidation, judged: &Judged) -> Page {
    let folds = count(result.figures.iter().map(|it| it.folds.len()).max().unwrap_or(0), "fold", "folds");
    let summary = format!(
        "{folds}, {}. Unless said otherwise, the folds' predictions are taken together.",
        result.split
    );
    let mut page = Page::new("Cross-validation on", data, summary);
    let row = |it: &Spread| {
        let each = Vec::from_iter(it.folds.iter().map(|value| format!("{value:.3}"))).join(", ");
        [Cell::text(&it.name), Cell::figure(it.mean), Cell::figure(it.deviation), Cell::Text(each)]
    };
    let table = Table::new(["figure", "mean", "deviation", "in each fold"], result.figures.iter().map(row));
    page.wide("Over the folds", "How much the figures owe to the luck of a split.", table);
    figures(&mut page, &result.pooled, judged);
    judged.list(&mut page);
    page
}

fn figures(page: &mut Page, evaluation: &Evaluation, judged: &Judged) {
    const TILES: usize = 4;
    evaluation
        .headline()
        .into_iter()
        .take(TILES)
        .for_each(|(name, value)| page.tile(name, format!("{value:.3}")));
    match &evaluation.figures {
        Figures::Class { calibration_error, classes, confusion, reliability, coverage, .. } => {
            page.tile("calibration error", format!("{calibration_error:.3}"));
            classes::confusion(page, classes, confusion);
            classes::per_class(page, classes);
            classes::confidence(page, reliability, coverage);
        }
        Figures::Multilabel { exact_match, classes, .. } => {
            page.tile("exact match", format!("{exact_match:.3}"));
            classes::per_class(page, classes);
        }
        Figures::Rating { ratings } => ratings::panels(page, ratings, judged),
    }
    page.tile("unfamiliar", percent(evaluation.unfamiliar));
    page.tile("examples judged", evaluation.rows);
}

fn learning_curve(page: &mut Page, curve: &Curve) {
    let line = |name: &str, value: fn(&Epoch) -> Option<f32>| {
        Layer::line(
            name,
            (1..).zip(&curve.epochs).filter_map(|(x, epoch)| Some((f64::from(x), value(epoch)?.into()))),
        )
    };
    let layers =
        vec![line("training", |it| Some(it.training_loss)), line("validation", |it| it.validation_loss)];
    let chart = Chart { x: "epoch".into(), y: "loss".into(), layers, x_is_whole: true, ..Chart::default() };
    page.half("Learning curve", &curve.name, chart.draw());
}
