//! `hedgerow crossval`.

use std::path::PathBuf;
use std::time::Instant;

use crate::options::{ReadArguments, TrainArguments};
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
    train: TrainArguments,
    #[command(flatten)]
    read: ReadArguments,
}

impl Crossval {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let start = Instant::now();
        let dataset = self.read.dataset(&self.data, context)?;
        let result = hedgerow::crossval(&dataset, self.folds, &self.train.options(start), &context.monitor)?;
        context.progress.clear();
        show::result(context.json, &result, || {
            let mut table = Table::new(["figure", "mean", "deviation", "least", "greatest"]);
            for it in &result.figures {
                let extreme = |pick| it.folds.iter().copied().reduce(pick).unwrap_or(it.mean);
                let values = [it.mean, it.deviation, extreme(f32::min as fn(_, _) -> _), extreme(f32::max)];
                table.row([it.name.clone()].into_iter().chain(values.map(|value| format!("{value:.3}"))));
            }
            let folds = result.figures.iter().map(|it| it.folds.len()).max().unwrap_or(0);
            format!("{}\n{}, {}", table.take(), show::count(folds, "fold", "folds"), result.split)
        })
    }
}
