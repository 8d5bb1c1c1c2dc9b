//! `hedgerow augment`.

use std::path::PathBuf;

use hedgerow::Error;
use hedgerow::augment::{Generation, Request, Settings, generate};
use serde_json::json;

use crate::options::ReadArguments;
use crate::{Context, show};

#[derive(clap::Args)]
pub struct Augment {
    /// Labelled pictures or series. For text, use `train --augment sfgan`: its samples are vectors
    data: PathBuf,
    /// A new or empty folder for the examples, a contact sheet and a plot of the spectra
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// A class to generate; may be repeated [default: the rare ones, or all if none is]
    #[arg(long, value_name = "NAME")]
    class: Vec<String>,
    /// Examples of each class [default: what a rare class lacks, up to 200; else 100]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Make each example more like this one (an id, row number or path in DATA); may be repeated
    #[arg(long, value_name = "A", requires = "unlike")]
    like: Vec<String>,
    /// ... than like this one
    #[arg(long, value_name = "B", requires = "like")]
    unlike: Vec<String>,
    /// Training steps; more give finer samples [default: 5000, fewer for large inputs]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// The longer side of the pictures, up to 64 [default: their own, up to 32]
    #[arg(long, value_name = "N")]
    image_size: Option<usize>,
    /// Leave out the frequency-aware classifier
    #[arg(long)]
    no_spectrum: bool,
    /// The same seed gives the same examples at any thread count
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    read: ReadArguments,
}

impl Augment {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        if self.like.len() != self.unlike.len() {
            return Err(Error::usage("each --like needs one --unlike").into());
        }
        Generation::check_destination(&self.output)?;
        let dataset = self.read.dataset(&self.data, context)?;
        let Self { steps, no_spectrum, seed, .. } = self;
        let request = Request {
            classes: self.class,
            count: self.count,
            pairs: self.like.into_iter().zip(self.unlike).collect(),
            image_size: self.image_size,
            settings: Settings { steps, no_spectrum, seed, ..Settings::default() },
        };
        let generation = generate(&dataset, &request, &context.monitor)?;
        let data = generation.save(&self.output)?;
        context.progress.clear();

        let [data, sheet, plot] =
            [data, self.output.join(Generation::SHEET), self.output.join(Generation::SPECTRA)]
                .map(|path| path.display().to_string());
        let (written, drawn) = (generation.examples.len(), generation.drawn);
        let result = json!({
            "data": data, "examples": written, "drawn": drawn,
            "contact_sheet": sheet, "spectra_plot": plot, "spectra": generation.spectra,
        });
        show::result(context.json, &result, || {
            let [data, sheet, plot] = [&data, &sheet, &plot].map(|path| show::printable(path));
            let dropped = match drawn - written {
                0 => String::new(),
                dropped => format!(" Dropped {dropped} that broke a constraint."),
            };
            let written = show::count(written, "generated example", "generated examples");
            format!("Wrote {written} to {data}.{dropped}\nLook at {sheet} and {plot}.")
        })
    }
}
