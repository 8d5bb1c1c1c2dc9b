//! The panels for ratings.

use hedgerow::chart::{Chart, Layer};
use hedgerow::metrics::RatingFigures;
use hedgerow::{Prediction, Target};

use super::Judged;
use super::page::{Cell, Page, Table, percent};

/// More dots would hide each other and swell the file.
const DOTS: usize = 800;
const PLOTTED_RATINGS: usize = 8;
const RADIUS: f64 = 2.4;

pub(super) fn panels(page: &mut Page, figures: &[RatingFigures], judged: &Judged) {
    let row = |it: &RatingFigures| {
        let r = it.r.map_or(Cell::Number("-".into()), Cell::figure);
        let covered = Cell::Number(percent(it.covered));
        [Cell::text(&it.name), r, Cell::figure(it.mae), Cell::figure(it.rmse), covered, Cell::count(it.rows)]
    };
    let header = ["rating", "Pearson r", "MAE", "RMSE", "within interval", "examples"];
    page.wide(
        "Each rating",
        "Intervals should hold about 90% of the true values.",
        Table::new(header, figures.iter().map(row)),
    );

    let every = judged.predictions.len().div_ceil(DOTS).max(1);
    let cases: Vec<(&[f32], &Prediction)> = (judged.cases().step_by(every))
        .filter_map(|(example, prediction)| match &example.target {
            Target::Ratings(truth) => Some((truth.as_slice(), prediction)),
            _ => None,
        })
        .collect();
    let Some(names) = cases.first().map(|(_, prediction)| prediction.values().names()) else { return };
    let sampled = if every > 1 { format!(" One example in {every} is drawn.") } else { String::new() };
    /// Where an example's dot goes, given its true and its predicted ratings.
    type Place<'a> = &'a dyn Fn(&[f32], &[f32]) -> (f32, f32);
    let dots = |name: &str, place: Place| {
        let points = cases.iter().map(|(truth, prediction)| place(truth, prediction.values().values()));
        Layer::dots(name, points.map(|(x, y)| ((x.into(), y.into()), RADIUS)))
    };

    if let Some((x, y)) = plane(names) {
        let layers = vec![
            dots("true", &|truth, _| (truth[x], truth[y])),
            dots("predicted", &|_, guess| (guess[x], guess[y])),
        ];
        let chart = Chart { x: names[x].clone(), y: names[y].clone(), layers, ..Chart::default() };
        let note = format!("Where the examples lie, and where the model puts them.{sampled}");
        page.half(&format!("The {}–{} plane", names[x], names[y]), &note, chart.draw());
    }
    for (at, name) in names.iter().enumerate().take(PLOTTED_RATINGS) {
        let layers = vec![dots("", &|truth, guess| (truth[at], guess[at]))];
        let chart =
            Chart { x: "true".into(), y: "predicted".into(), layers, has_diagonal: true, ..Chart::default() };
        page.half(name, &format!("A perfect model would lie on the diagonal.{sampled}"), chart.draw());
    }
}

/// Valence and arousal if the ratings include them, or else the first two.
fn plane(names: &[String]) -> Option<(usize, usize)> {
    let find = |word: &str| {
        names
            .iter()
            .map(|name| name.to_lowercase())
            .position(|name| name.starts_with(word) || name == word[..1])
    };
    find("valence").zip(find("arousal")).or((names.len() > 1).then_some((0, 1)))
}
