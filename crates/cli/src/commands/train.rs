//! `hedgerow train`.

use std::path::PathBuf;
use std::time::Instant;

use hedgerow::Model;
use hedgerow::masks::Segmenter;

use crate::options::{ReadArguments, TrainArguments};
use crate::report::{self, Judged, ReportArguments};
use crate::{Context, masks, show};

#[derive(clap::Args)]
pub struct Train {
    /// A file, a folder, or - for standard input
    data: PathBuf,
    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Validate on this data, in place of a part of the training data
    #[arg(long, value_name = "DATA")]
    valid: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArguments,
    #[command(flatten)]
    train: TrainArguments,
    #[command(flatten)]
    read: ReadArguments,
}

impl Train {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let start = Instant::now();
        Model::check_destination(&self.output)?;
        let report = self.report.open([&self.data, &self.output].into_iter().chain(&self.valid))?;
        let dataset = self.read.dataset(&self.data, context)?;
        self.report.check(dataset.schema.task)?;
        let valid =
            self.valid.map(|path| self.read.dataset_like(&path, &dataset.schema, context)).transpose()?;
        let mut options = self.train.options(start);
        options.validation = valid.map(|valid| valid.examples).unwrap_or_default();
        let (model, predictions) = Model::train_and_validate(&dataset, &options, &context.monitor)?;
        let report = report.map(|report| (report, dataset, predictions));
        model.save(&self.output, &context.monitor)?;
        context.progress.clear();

        let summary = |validation: String| {
            let (path, seconds) = (self.output.display().to_string(), start.elapsed().as_secs_f32());
            format!("Validated {validation}.\nSaved {} after {seconds:.1} s.", show::printable(&path))
        };
        if let Some(info) = model.segmenter().map(Segmenter::info) {
            return show::result(context.json, &info, || summary(masks::validation(&info.training)));
        }
        let info = model.info()?;
        if let Some((report, dataset, predictions)) = &report {
            let judged = Judged {
                examples: dataset.examples.iter().chain(&options.validation).collect(),
                predictions,
            };
            let page = report::train(&self.data, &model, &info, (&judged, dataset.examples.len()), context);
            report.write(&page, context)?;
        }
        let (how, figures) = (&info.training.validated_by, show::headline(&info.training.validation));
        show::result(context.json, &info, || summary(format!("{how}: {figures}")))
    }
}
