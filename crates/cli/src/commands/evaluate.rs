//! `hedgerow evaluate`.

use std::path::PathBuf;

use hedgerow::Model;

use crate::options::ReadArguments;
use crate::{Context, masks, show};

#[derive(clap::Args)]
pub struct Evaluate {
    /// The model
    model: PathBuf,
    /// Labelled data: a file, a folder, or - for standard input
    data: PathBuf,
    #[command(flatten)]
    read: ReadArguments,
}

impl Evaluate {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let model = Model::load(&self.model)?;
        let dataset = self.read.dataset_like(&self.data, model.schema(), context)?;
        if let Some(segmenter) = model.segmenter() {
            let score = segmenter.evaluate(&dataset.examples, &context.monitor)?;
            context.progress.clear();
            return show::result(context.json, &score, || masks::score(&score));
        }
        let (evaluation, _) = model.evaluate(&dataset.examples, &context.monitor)?;
        context.progress.clear();
        show::result(context.json, &evaluation, || show::evaluation(&evaluation))
    }
}
