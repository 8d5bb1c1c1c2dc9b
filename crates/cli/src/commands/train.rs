//! `hedgerow train`.

use std::path::PathBuf;
use std::time::Instant;

use hedgerow::Model;
use hedgerow::masks::Segmenter;

use crate::options::{ReadArguments, TrainArguments};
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
    train: TrainArguments,
    #[command(flatten)]
    read: ReadArguments,
}

impl Train {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let start = Instant::now();
        Model::check_destination(&self.output)?;
        let dataset = self.read.dataset(&self.data, context)?;
        let valid =
            self.valid.map(|path| self.read.dataset_like(&path, &dataset.schema, context)).transpose()?;
        let mut options = self.train.options(start);
        options.validation = valid.map(|valid| valid.examples).unwrap_or_default();
        let model = Model::train(&dataset, &options, &context.monitor)?;
        drop(dataset);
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
        let (how, figures) = (&info.training.validated_by, show::headline(&info.training.validation));
        show::result(context.json, &info, || summary(format!("{how}: {figures}")))
    }
}
