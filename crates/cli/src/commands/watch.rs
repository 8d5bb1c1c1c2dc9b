//! `hedgerow watch`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use hedgerow::{Alarm, Error, Model, WatchOptions, WatchSummary, Watcher};

use crate::options::ReadArguments;
use crate::report::{self, Alarms, ReportArguments};
use crate::show::{count, printable};
use crate::stream::for_each_batch;
use crate::update::Update;
use crate::{Context, show};

/// An endless stream is only ever ended by a signal, so what was learned is saved along the way.
const SAVE_EVERY: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Watch {
    /// The model
    model: PathBuf,
    /// The stream, with or without labels: a file, a folder, or - for standard input
    data: PathBuf,
    /// Learn each labelled row after predicting it, and let outdated examples go after a shift
    #[arg(long)]
    adapt: bool,
    /// Where to save the adapted model, every minute and at the end
    #[arg(short, long, value_name = "MODEL2", requires = "adapt")]
    output: Option<PathBuf>,
    /// Labels come in batches of this many rows
    #[arg(long, value_name = "N", requires = "adapt", default_value_t = WatchOptions::default().delay)]
    delay: usize,
    #[command(flatten)]
    report: ReportArguments,
    #[command(flatten)]
    read: ReadArguments,
}

impl Watch {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let report = self.report.open([&self.model, &self.data].into_iter().chain(&self.output))?;
        let mut update = match &self.output {
            Some(output) => Update::open(&self.model, Some(output), context)?,
            None => Update::unsaved(Model::load(&self.model)?),
        };
        let mut watcher = Watcher::new(&update.model, WatchOptions { adapt: self.adapt, delay: self.delay })?;
        let (rows, kind) = (self.read.rows(&self.data, &update.model)?, update.model.schema().kind);
        let (mut saved, mut alarms) = (Instant::now(), Alarms::default());
        for_each_batch(rows, (kind, "Watching"), context, |batch| {
            let earlier_alarms = watcher.summary().alarms;
            let mut batch = batch.into_iter().peekable();
            while batch.peek().is_some() {
                let readable: Vec<_> =
                    std::iter::from_fn(|| batch.next_if(Result::is_ok)).flatten().collect();
                for alarm in watcher.observe(&mut update.model, &readable, &context.monitor)? {
                    context.progress.beside(|| show::result(context.json, &alarm, || describe(&alarm)))?;
                    alarms.push(alarm);
                }
                if let Some(Err(bad)) = batch.next() {
                    watcher.skip(&bad.id, &bad.error, &context.monitor);
                }
            }
            if let Some(report) = &report
                && (watcher.summary().alarms > earlier_alarms || saved.elapsed() >= SAVE_EVERY)
            {
                report.refresh(&alarms.page(&self.data, watcher.summary()))?;
            }
            if saved.elapsed() >= SAVE_EVERY {
                update.save(context)?;
                saved = Instant::now();
            }
            Ok(())
        })?;
        let summary = watcher.finish(&mut update.model, &context.monitor)?;
        update.save(context)?;
        if let Some(report) = report {
            report.write(&alarms.page(&self.data, &summary), context)?;
        }
        show::result(context.json, &summary, || summarise(&summary, self.adapt))?;
        if summary.skipped > 0 {
            return Err(Error::data(format!(
                "{} could not be read",
                count(summary.skipped as usize, "row", "rows")
            ))
            .into());
        }
        Ok(())
    }
}

fn describe(alarm: &Alarm) -> String {
    let change = report::change(alarm.cause);
    let mut lines =
        vec![format!("Drift at row {}: since about row {}, {change}. For example:", alarm.row, alarm.began)];
    for example in &alarm.examples {
        let predicted = example.predicted.as_ref().map(|label| format!("predicted {label}"));
        let given = (!example.given.is_empty()).then(|| format!("labelled {}", example.given.join("|")));
        let facts = [predicted, given, Some(format!("familiarity {:.2}", example.familiarity))];
        let text = example.text.as_ref().map(|text| format!("{text} ")).unwrap_or_default();
        let line =
            format!("  {}: {text}({})", example.id, Vec::from_iter(facts.into_iter().flatten()).join(", "));
        lines.push(printable(&line).into_owned());
    }
    lines.join("\n")
}

fn summarise(summary: &WatchSummary, adapted: bool) -> String {
    let mut text = format!(
        "Watched {}: {}",
        count(summary.rows as usize, "row", "rows"),
        count(summary.alarms, "alarm", "alarms")
    );
    if let Some(score) = summary.score {
        text += &format!(", {} {score:.3} on the {} labelled", summary.metric, summary.labelled);
    }
    if adapted {
        text += &format!(
            ". Learned {} and let {} go",
            count(summary.learned, "example", "examples"),
            summary.forgotten
        );
    }
    text + "."
}
