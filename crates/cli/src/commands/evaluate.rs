//! `hedgerow evaluate`.

use std::path::PathBuf;

use hedgerow::Model;

use super::explain::index_examples;
use crate::options::ReadArguments;
use crate::report::{self, Judged, ReportArguments};
use crate::{Context, masks, show};

#[derive(clap::Args)]
pub struct Evaluate {
    /// The model
    model: PathBuf,
    /// Labelled data: a file, a folder, or - for standard input
    data: PathBuf,
    /// The data that the model learned from, to show its examples beside the report's errors
    #[arg(long, value_name = "DATA", requires = "report")]
    examples: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportArguments,
    #[command(flatten)]
    read: ReadArguments,
}

impl Evaluate {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let report = self.report.open([&self.model, &self.data].into_iter().chain(&self.examples))?;
        let model = Model::load(&self.model)?;
        self.report.check(model.schema().task)?;
        let known = index_examples(&self.examples, &model)?;
        let dataset = self.read.dataset_like(&self.data, model.schema(), context)?;
        if let Some(segmenter) = model.segmenter() {
            let score = segmenter.evaluate(&dataset.examples, &context.monitor)?;
            context.progress.clear();
            return show::result(context.json, &score, || masks::score(&score));
        }
        let (evaluation, predictions) = model.evaluate(&dataset.examples, &context.monitor)?;
        if let Some(report) = report {
            let judged = Judged { examples: dataset.examples.iter().collect(), predictions: &predictions };
            let mut page = report::evaluate(&self.data, &self.model, &evaluation, &judged);
            judged.explain(&mut page, &model, &known, context);
            report.write(&page, context)?;
        }
        context.progress.clear();
        show::result(context.json, &evaluation, || show::evaluation(&evaluation))
    }
}
