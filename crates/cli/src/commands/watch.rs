//! `hedgerow watch`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hedgerow::{Alarm, Error, ErrorKind, Example, Model, WatchOptions, WatchSummary, Watcher};

use crate::options::ReadArguments;
use crate::report::{self, Alarms, Report, ReportArguments};
use crate::show::{count, printable};
use crate::signals::StopSignal;
use crate::stream::{Row, for_each_batch};
use crate::update::Update;
use crate::{Context, show};

/// A crash costs a busy stream no more than this.
const SAVE_EVERY: Duration = Duration::from_secs(60);
/// A stream that has been silent for this long has time for a save, and may stay silent for hours.
const SAVE_AFTER_QUIET: Duration = Duration::from_secs(2);
/// A signal is heeded after rows of this [cost](Model::cost): a thousand sentences, or a few dozen pictures.
const COST_AT_ONCE: usize = 1 << 17;

#[derive(clap::Args)]
pub struct Watch {
    /// The model
    model: PathBuf,
    /// The stream, with or without labels: a file, a folder, or - for standard input
    data: PathBuf,
    /// Learn each labelled row after predicting it, and let outdated examples go after a shift
    #[arg(long)]
    adapt: bool,
    /// Where to save the adapted model, every minute, in pauses and at the end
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
        let update = match &self.output {
            Some(output) => Update::open(&self.model, Some(output), context)?,
            None => Update::unsaved(Model::load(&self.model)?),
        };
        let watcher = Watcher::new(&update.model, WatchOptions { adapt: self.adapt, delay: self.delay })?;
        let (rows, kind) = (self.read.rows(&self.data, &update.model)?, update.model.schema().kind);
        let is_live = rows.is_live();
        let mut session = Session {
            data: &self.data,
            context,
            stop: StopSignal::catch()?,
            needs_reader: is_live || (self.output.is_none() && report.is_none()),
            update,
            watcher,
            report,
            alarms: Alarms::default(),
            last_rows: Instant::now(),
            saved: Checkpoint { at: Instant::now(), rows: 0, changes: None },
        };
        let ending = for_each_batch(rows, (kind, "Watching"), context, |batch| session.take(batch));
        // However the stream ended, what came before counts.
        let summary = session.finish()?;
        match ending {
            Err(error) if error.is::<Stopped>() && is_live => {}
            Err(error) if error.is::<Stopped>() => {
                let rows = count(summary.rows as usize, "row", "rows");
                let message = format!("stopped after {rows}, before the end of the data");
                return Err(Error::new(ErrorKind::Interrupted, message).into());
            }
            ending => ending?,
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

/// A signal has ended the stream.
#[derive(Debug)]
struct Stopped;

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("stopped by a signal")
    }
}

/// A stream that is being watched, and the files that it goes to.
struct Session<'a> {
    data: &'a Path,
    context: &'a Context,
    stop: StopSignal,
    /// Whether to end once nobody reads the alarms. If a file's results are to be saved, all its rows are wanted.
    needs_reader: bool,
    update: Update,
    watcher: Watcher,
    report: Option<Report>,
    alarms: Alarms,
    last_rows: Instant,
    saved: Checkpoint,
}

/// How far the stream had come at the last save.
struct Checkpoint {
    at: Instant,
    rows: u64,
    /// How many examples had been learned or let go. `None` until the model is first saved.
    changes: Option<usize>,
}

impl Session<'_> {
    fn take(&mut self, batch: Vec<Row>) -> anyhow::Result<()> {
        let earlier_alarms = self.watcher.summary().alarms;
        let mut batch = batch.into_iter().peekable();
        while batch.peek().is_some() && !self.stop.has_come() {
            let (mut readable, mut cost) = (Vec::new(), 0);
            while cost < COST_AT_ONCE
                && let Some(Ok(example)) = batch.next_if(Result::is_ok)
            {
                cost += self.update.model.cost(&example.input);
                readable.push(example);
            }
            self.observe(&readable)?;
            if let Some(Err(bad)) = batch.next_if(Result::is_err) {
                self.watcher.skip(&bad.id, &bad.error, &self.context.monitor);
            }
            self.last_rows = Instant::now();
        }
        if self.stop.has_come() {
            anyhow::bail!(Stopped);
        }
        let is_due = self.last_rows.elapsed() >= SAVE_AFTER_QUIET || self.saved.at.elapsed() >= SAVE_EVERY;
        if is_due && self.watcher.summary().rows > self.saved.rows {
            self.save()?;
        } else if self.watcher.summary().alarms > earlier_alarms {
            self.refresh_report()?;
        }
        Ok(())
    }

    fn observe(&mut self, examples: &[Example]) -> anyhow::Result<()> {
        let Context { json, progress, monitor } = self.context;
        let mut shown = Ok(());
        for alarm in self.watcher.observe(&mut self.update.model, examples, monitor)? {
            shown = shown.and_then(|()| progress.beside(|| show::result(*json, &alarm, || describe(&alarm))));
            self.alarms.push(alarm);
        }
        match shown {
            Err(error) if show::is_closed_pipe(&error) && !self.needs_reader => Ok(()),
            shown => shown,
        }
    }

    fn save(&mut self) -> hedgerow::Result<()> {
        let summary = self.watcher.summary();
        let changes = Some(summary.learned + summary.forgotten);
        if changes != self.saved.changes {
            self.update.save(self.context)?;
        }
        self.saved = Checkpoint { at: Instant::now(), rows: summary.rows, changes };
        self.refresh_report()
    }

    fn refresh_report(&self) -> hedgerow::Result<()> {
        let page = || self.alarms.page(self.data, self.watcher.summary());
        self.report.as_ref().map_or(Ok(()), |report| report.refresh(&page()))
    }

    /// Learns the rows that still wait, and saves. A step that fails does not keep the others from running.
    fn finish(self) -> hedgerow::Result<WatchSummary> {
        let Self { data, context, mut update, watcher, report, alarms, .. } = self;
        let so_far = watcher.summary().clone();
        let finished = watcher.finish(&mut update.model, &context.monitor);
        let saved = update.save(context);
        let page = || alarms.page(data, finished.as_ref().unwrap_or(&so_far));
        let written = report.map_or(Ok(()), |report| report.write(&page(), context));
        saved.and(written).and(finished)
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
