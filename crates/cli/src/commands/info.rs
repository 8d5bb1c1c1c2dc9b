//! `hedgerow info`.

use std::path::PathBuf;

use hedgerow::masks::Segmenter;
use hedgerow::{Model, Task};

use crate::show::{Table, count};
use crate::{Context, masks, show};

#[derive(clap::Args)]
pub struct Info {
    /// The model
    model: PathBuf,
}

impl Info {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let model = Model::load(&self.model)?;
        if let Some(info) = model.segmenter().map(Segmenter::info) {
            return show::result(context.json, &info, || masks::info(&info));
        }
        let info = model.info()?;
        show::result(context.json, &info, || {
            let mut outputs =
                Table::new([if info.task == Task::Rating { "rating" } else { "class" }, "examples"]);
            info.outputs.iter().for_each(|it| outputs.row([it.name.clone(), it.examples.to_string()]));
            let mut branches = Table::new(["branch", "weight"]);
            info.branches.iter().for_each(|it| branches.row([it.name.clone(), format!("{:.2}", it.weight)]));
            let (training, examples) = (&info.training, |number| count(number, "example", "examples"));
            let from = |columns: &[String]| {
                if columns.is_empty() { String::new() } else { format!(" from {}", columns.join(", ")) }
            };
            let corrections = match info.corrections {
                0 => String::new(),
                number => format!(", with {}", count(number, "correction", "corrections")),
            };
            let facts = [
                format!("Input:      {}{}", info.kind, from(&info.inputs)),
                format!("Task:       {}{}", info.task, from(&info.targets)),
                format!("Encoder:    {}", info.encoder),
                format!(
                    "Trained:    {}, {} preset, on {}, seed {}",
                    training.method,
                    training.preset,
                    examples(training.examples),
                    training.seed
                ),
                format!("Taught:     {} since", examples(info.taught_examples as usize)),
                format!("Stored:     {}{corrections}", examples(info.stored_examples)),
                format!("Validated:  {}", validation(&info)),
            ];
            format!(
                "{}\n{}\n{}",
                outputs.take(),
                branches.take(),
                show::facts(facts, training.provenance.as_ref())
            )
        })
    }
}

/// The model's figures as it is now.
fn validation(info: &hedgerow::Info) -> String {
    match &info.held_out {
        Some(now) => {
            let examples = count(now.rows, "held-out example", "held-out examples");
            format!("{}, as it is now, on {examples}", show::headline(now))
        }
        None if info.has_changed => "not since it changed, as it has too few examples".into(),
        None => format!("{}, {}", show::headline(&info.training.validation), info.training.validated_by),
    }
}
