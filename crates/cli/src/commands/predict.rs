//! `hedgerow predict`.

use std::path::PathBuf;

use hedgerow::{Answer, Error, Example, Id, Input, Model, Observer, Prediction, Target, Task};

use crate::options::{ReadArguments, probability};
use crate::show::{Line, Records, count};
use crate::stream::{Row, for_each_batch};
use crate::{Context, masks};

#[derive(clap::Args)]
pub struct Predict {
    /// The model
    model: PathBuf,
    /// A file, a folder, or - for standard input
    #[arg(required_unless_present = "text")]
    data: Option<PathBuf>,
    /// A text to predict, in place of DATA; may be repeated
    #[arg(long, conflicts_with = "data", allow_hyphen_values = true)]
    text: Vec<String>,
    /// Give no label below this confidence, or for an unfamiliar input
    #[arg(long, value_name = "P", value_parser = probability)]
    min_confidence: Option<f32>,
    /// The folder to write masks to, for a model that draws them
    #[arg(short, long, value_name = "DIR", conflicts_with_all = ["text", "min_confidence"])]
    output: Option<PathBuf>,
    #[command(flatten)]
    read: ReadArguments,
}

impl Predict {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let model = Model::load(&self.model)?;
        match (model.segmenter(), self.data.as_ref().zip(self.output.as_ref())) {
            (Some(segmenter), Some((data, output))) => {
                return masks::predict(segmenter, self.read.rows(data, &model)?, output, context);
            }
            (Some(_), None) => {
                return Err(Error::usage("this model draws masks")
                    .with_help("name a folder for them with -o DIR")
                    .into());
            }
            (None, Some(_)) => {
                return Err(Error::usage("-o is for models that draw masks")
                    .with_help("redirect the output with > FILE")
                    .into());
            }
            (None, None) => {}
        }
        if self.min_confidence.is_some() && model.schema().task == Task::Rating {
            return Err(Error::usage("ratings have no confidence")
                .with_help("drop --min-confidence, and use the intervals")
                .into());
        }
        let columns = Columns::new(&model, Records::go_to_a_terminal(context));
        let mut records = Records::new(&columns.header, context)?;
        let mut failures = 0;
        let mut answer = |batch: Vec<Row>| -> anyhow::Result<()> {
            let inputs: Vec<&Input> = batch.iter().flatten().map(|example| &example.input).collect();
            let mut predictions = model.predict_all(&inputs)?.into_iter();
            for row in &batch {
                let (id, mut outcome) = match row {
                    Ok(example) => (&example.id, predictions.next().expect("a prediction for each input")),
                    Err(bad) => (&bad.id, Err(bad.error.clone())),
                };
                match (&mut outcome, self.min_confidence) {
                    (Ok(prediction), Some(confidence)) => prediction.abstain_below(confidence),
                    (Ok(_), None) => {}
                    (Err(error), _) => {
                        failures += 1;
                        if failures == 1 {
                            context.progress.note(&format!("Could not predict {id}: {error}"));
                        }
                    }
                }
                let line = Line::new(id, outcome.as_ref());
                records.push(&line, || columns.cells(&line))?;
            }
            Ok(records.flush()?)
        };
        match &self.data {
            Some(path) => for_each_batch(
                self.read.rows(path, &model)?,
                (model.schema().kind, "Predicting"),
                context,
                answer,
            )?,
            None => answer(
                (1..)
                    .zip(&self.text)
                    .map(|(row, text)| Ok(Example::new(Id::Row(row), text.as_str(), Target::Unknown)))
                    .collect(),
            )?,
        }
        records.flush()?;
        fail_for_rows(failures)
    }
}

/// Ends a command with an error if any rows failed.
pub fn fail_for_rows(failures: usize) -> anyhow::Result<()> {
    if failures > 0 {
        return Err(Error::data(format!("{} could not be predicted", count(failures, "row", "rows")))
            .with_help("each such row has the cause in its `error` field; the others are complete")
            .into());
    }
    Ok(())
}

/// The columns of CSV output or, without each class's score, of a table.
struct Columns {
    header: Vec<String>,
    brief: bool,
}

impl Columns {
    fn new(model: &Model, brief: bool) -> Self {
        let (task, outputs) = (model.schema().task, model.outputs().iter());
        let mut header = vec!["id".to_owned()];
        match task {
            Task::Rating => header.extend(
                outputs.clone().flat_map(|it| [it.clone(), format!("{it}_low"), format!("{it}_high")]),
            ),
            Task::Multilabel => header.push("labels".into()),
            Task::Class | Task::Mask => header.extend(["label", "confidence"].map(String::from)),
        }
        header.extend(["familiarity", "unfamiliar"].map(String::from));
        if !brief {
            header.extend(outputs.filter(|_| task != Task::Rating).map(|name| format!("score_{name}")));
            header.push("error".into());
        }
        Self { header, brief }
    }

    fn cells(&self, line: &Line<Prediction>) -> Vec<String> {
        let mut cells = vec![line.id.to_string()];
        let Some(prediction) = line.answer else {
            cells.resize(if self.brief { 1 } else { self.header.len() - 1 }, String::new());
            cells.extend(line.error.clone());
            return cells;
        };
        let share = |value: f32| if self.brief { format!("{value:.2}") } else { format!("{value:.4}") };
        let rating = |value: f32| if self.brief { format!("{value:.3}") } else { value.to_string() };
        match &prediction.answer {
            Answer::Class { label, confidence, .. } => {
                cells.extend([label.clone().unwrap_or_default(), share(*confidence)])
            }
            Answer::Labels { labels, .. } => cells.push(labels.join("|")),
            Answer::Ratings { ratings, intervals } => {
                let triples = ratings
                    .values()
                    .iter()
                    .zip(intervals.values())
                    .flat_map(|(&it, &[low, high])| [it, low, high]);
                cells.extend(triples.map(rating));
            }
        }
        cells.extend([share(prediction.familiarity), prediction.unfamiliar.to_string()]);
        if !self.brief {
            if !matches!(prediction.answer, Answer::Ratings { .. }) {
                cells.extend(prediction.values().values().iter().copied().map(share));
            }
            cells.push(String::new());
        }
        cells
    }
}
