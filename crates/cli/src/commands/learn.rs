//! `hedgerow learn`.

use std::path::PathBuf;

use hedgerow::{HeldOutScore, Input, Model};
use serde_json::json;

use crate::options::ReadArguments;
use crate::show::{count, printable};
use crate::update::Update;
use crate::{Context, show};

#[derive(clap::Args)]
pub struct Learn {
    /// The model, which is changed in place unless -o is given
    model: PathBuf,
    /// A file, a folder, or - for standard input
    data: PathBuf,
    /// Save the result here instead
    #[arg(short, long, value_name = "MODEL2")]
    output: Option<PathBuf>,
    /// Take these examples out of the neighbourhood; they need no labels
    #[arg(long)]
    forget: bool,
    #[command(flatten)]
    read: ReadArguments,
}

impl Learn {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let mut update = Update::open(&self.model, self.output.as_deref(), context)?;
        let (outcome, text) = if self.forget {
            self.forget(&mut update.model, context)
        } else {
            self.teach(&mut update.model, context)
        }?;
        update.save(context)?;
        context.progress.clear();
        show::result(context.json, &outcome, || printable(&text).into_owned())
    }

    fn teach(&self, model: &mut Model, context: &Context) -> anyhow::Result<(serde_json::Value, String)> {
        let dataset = self.read.dataset_like(&self.data, model.schema(), context)?;
        let learned = model.learn(&dataset.examples, &context.monitor)?;
        let mut text = format!("Added {}", count(learned.added, "example", "examples"));
        for (number, what) in [
            (learned.corrected, "corrected"),
            (learned.confirmed, "already knew"),
            (learned.skipped, "skipped"),
        ] {
            if number > 0 {
                text += &format!(", {what} {number}");
            }
        }
        if !learned.new_classes.is_empty() {
            text += &format!(". New classes: {}", learned.new_classes.join(", "));
        }
        text += ".";
        if let Some(weight) = learned.correction_weight.filter(|weight| *weight < 1.0) {
            text += &format!(" As corrections, they count {weight:.3} of a fair example each.");
        }
        if let Some(HeldOutScore { metric, rows, before, after, .. }) = &learned.held_out {
            let examples = count(*rows, "held-out example", "held-out examples");
            text += &format!(" On {examples}, {metric} was {before:.3} and is now {after:.3}.");
        }
        Ok((serde_json::to_value(learned)?, text))
    }

    fn forget(&self, model: &mut Model, context: &Context) -> anyhow::Result<(serde_json::Value, String)> {
        let rows = self.read.rows(&self.data, model)?;
        let inputs: Vec<Input> = rows
            .map(|row| row.map(|example| example.input).map_err(|bad| bad.error))
            .collect::<Result<_, _>>()?;
        let forgotten = model.forget(&inputs, &context.monitor)?;
        let text = format!(
            "Forgot {}, given {}.",
            count(forgotten, "stored example", "stored examples"),
            count(inputs.len(), "input", "inputs")
        );
        Ok((json!({ "forgotten": forgotten, "given": inputs.len() }), text))
    }
}
