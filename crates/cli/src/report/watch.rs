//! The report of `watch`.

use std::collections::VecDeque;
use std::path::Path;

use hedgerow::chart::{Chart, Layer};
use hedgerow::{Alarm, Cause, Changed, Stretch, WatchSummary};

use super::page::{Cell, Page, Table};

/// A stream has no end.
const KEPT: usize = 100;
/// Stretches are joined into about this many points, since a share of a few rows is mostly noise.
const POINTS: usize = 80;

/// The latest alarms of a stream.
#[derive(Default)]
pub struct Alarms(VecDeque<Alarm>);

impl Alarms {
    pub fn push(&mut self, alarm: Alarm) {
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back(alarm);
    }

    pub fn page(&self, data: &Path, summary: &WatchSummary) -> Page {
        let mut page =
            Page::new("Watching", data, "Each row was predicted before anything was learned from it.".into());
        page.tile("alarms", summary.alarms);
        if let Some(score) = summary.score {
            page.tile(summary.metric, format!("{score:.3}"));
        }
        page.tile("rows", summary.rows);
        page.tile("labelled", summary.labelled);
        if summary.learned > 0 {
            page.tile("learned", summary.learned);
            page.tile("let go", summary.forgotten);
        }
        let chart = Chart {
            x: "row".into(),
            y: "share of rows".into(),
            layers: vec![
                share("unfamiliar", &summary.timeline, |it| (it.unfamiliar, it.rows)),
                share("wrong", &summary.timeline, |it| (it.missed, it.labelled)),
            ],
            covering: vec![(0.0, 0.0), (summary.rows as f64, 0.2)],
            bands: self.0.iter().map(|alarm| (alarm.began as f64, alarm.row as f64)).collect(),
            x_is_whole: true,
            is_wide: true,
            ..Chart::default()
        };
        page.wide(
            "Timeline",
            "A red band runs from where a shift began to where its alarm fired.",
            chart.draw(),
        );
        self.0.iter().for_each(|alarm| describe(&mut page, alarm));
        page
    }
}

/// A line of the share that `counts` gives as a part and a whole.
fn share(name: &str, timeline: &[Stretch], counts: fn(&Stretch) -> (u64, u64)) -> Layer {
    let mut reached = 0.0;
    let point = |stretches: &[Stretch]| {
        let sum = |count: &dyn Fn(&Stretch) -> u64| stretches.iter().map(count).sum::<u64>() as f64;
        let rows = sum(&|it| it.rows);
        reached += rows;
        (reached - rows / 2.0, sum(&|it| counts(it).0) / sum(&|it| counts(it).1))
    };
    Layer::line(name, timeline.chunks(timeline.len().div_ceil(POINTS).max(1)).map(point))
}

/// What an alarm's cause means, in words.
pub fn change(cause: Cause) -> &'static str {
    match cause {
        Cause::Errors => "more predictions are wrong",
        Cause::Unfamiliar => "more inputs are unlike any example",
        Cause::Inputs => "the inputs are of another mix",
    }
}

fn describe(page: &mut Page, alarm: &Alarm) {
    let change = change(alarm.cause);
    let row = |it: &Changed| {
        let [text, predicted] =
            [&it.text, &it.predicted].map(|it| Cell::Text(it.clone().unwrap_or_default()));
        [Cell::text(&it.id), text, predicted, Cell::Text(it.given.join(", ")), Cell::figure(it.familiarity)]
    };
    let table =
        Table::new(["id", "text", "predicted", "labelled", "familiarity"], alarm.examples.iter().map(row));
    page.half(
        &format!("Drift at row {}", alarm.row),
        &format!("Since about row {}, {change}.", alarm.began),
        table,
    );
}
