//! `hedgerow crossval`.

use std::path::PathBuf;
use std::time::Instant;

use hedgerow::{Spread, Task, masks};

use crate::options::{ReadArguments, TrainArguments};
use crate::report::{self, Judged, ReportArguments};
use crate::show::Table;
use crate::{Context, show};

#[derive(clap::Args)]
pub struct Crossval {
    /// A file, a folder, or - for standard input
    data: PathBuf,
    /// How many folds
    #[arg(long, value_name = "N", default_value_t = 10)]
    folds: usize,
    #[command(flatten)]
    report: ReportArguments,
    #[command(flatten)]
    train: TrainArguments,
    #[command(flatten)]
    read: ReadArguments,
}

impl Crossval {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let start = Instant::now();
        let report = self.report.open([&self.data])?;
        let dataset = self.read.dataset(&self.data, context)?;
        self.report.check(dataset.schema.task)?;
        let options = self.train.options(start);
        if dataset.schema.task == Task::Mask {
            let result = masks::crossval(&dataset, self.folds, &options, &context.monitor)?;
            context.progress.clear();
            return show::result(context.json, &result, || summary(&result.figures, result.split));
        }
        let result = hedgerow::crossval(&dataset, self.folds, &options, &context.monitor)?;
        if let Some(report) = report {
            let judged =
                Judged { examples: dataset.examples.iter().collect(), predictions: &result.predictions };
            report.write(&report::crossval(&self.data, &result, &judged), context)?;
        }
        context.progress.clear();
        show::result(context.json, &result, || summary(&result.figures, result.split))
    }
}

fn summary(figures: &[Spread], split: &str) -> String {
    let mut table = Table::new(["figure", "mean", "deviation", "least", "greatest"]);
    for it in figures {
        let extreme = |pick| it.folds.iter().copied().reduce(pick).unwrap_or(it.mean);
        let values = [it.mean, it.deviation, extreme(f32::min as fn(_, _) -> _), extreme(f32::max)];
        table.row([it.name.clone()].into_iter().chain(values.map(|value| format!("{value:.3}"))));
    }
    let folds = figures.iter().map(|it| it.folds.len()).max().unwrap_or(0);
    format!("{}\n{}, {split}", table.take(), show::count(folds, "fold", "folds"))
}
