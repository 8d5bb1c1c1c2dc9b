//! `hedgerow predict`.

use std::path::PathBuf;

use hedgerow::{Answer, Error, Example, Id, Input, Line, Model, Observer, Prediction, Target, Task};
use rayon::prelude::*;

use crate::options::ReadArguments;
use crate::show::{Cells, Page, Records, count};
use crate::stream::{Row, for_each_batch};
use crate::{Context, masks};

/// So many rows are predicted, written out and freed by one thread, while they are in its cache.
const PAGE_ROWS: usize = 256;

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
    #[arg(long, value_name = "P")]
    min_confidence: Option<f32>,
    /// Leave the score of each class out of CSV
    #[arg(long)]
    brief: bool,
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
        self.min_confidence
            .map_or(Ok(()), |least| Prediction::check_min_confidence(least, model.schema().task))?;
        let columns = Columns::new(&model, self.brief, Records::go_to_a_terminal(context));
        let mut records = Records::new(&columns.header, context)?;
        let mut failures = 0;
        let mut answer = |batch: Vec<Row>| -> anyhow::Result<()> {
            let answer = |rows: Vec<Row>| self.answer(&model, &rows, &columns, records.page());
            let pages = batch.into_par_iter().chunks(PAGE_ROWS).with_max_len(1).map(answer);
            let (pages, failed): (Vec<Page>, Vec<Vec<String>>) = pages.collect::<anyhow::Result<_>>()?;
            for failure in failed.iter().flatten() {
                failures += 1;
                if failures == 1 {
                    context.progress.note(failure);
                }
            }
            Ok(records.write(pages)?)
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

    /// Fills `page` with a line for each row, and says what went wrong with any.
    fn answer(
        &self,
        model: &Model,
        rows: &[Row],
        columns: &Columns,
        mut page: Page,
    ) -> anyhow::Result<(Page, Vec<String>)> {
        let inputs: Vec<&Input> = rows.iter().flatten().map(|example| &example.input).collect();
        let (mut predictions, mut failures) = (model.predict_all(&inputs)?.into_iter(), Vec::new());
        for row in rows {
            let (id, mut outcome) = match row {
                Ok(example) => (&example.id, predictions.next().expect("a prediction for each input")),
                Err(bad) => (&bad.id, Err(bad.error.clone())),
            };
            match (&mut outcome, self.min_confidence) {
                (Ok(prediction), Some(confidence)) => prediction.abstain_below(confidence),
                (Ok(_), None) => {}
                (Err(error), _) => failures.push(format!("Could not predict {id}: {error}")),
            }
            let line = Line::new(id, outcome.as_ref());
            page.push(&line, |cells| columns.fill(&line, cells))?;
        }
        Ok((page, failures))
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

/// The columns of CSV output, or of a table.
struct Columns {
    header: Vec<String>,
    with_scores: bool,
    /// A table has no column for errors, and shows each after its id.
    is_table: bool,
}

impl Columns {
    fn new(model: &Model, brief: bool, is_table: bool) -> Self {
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
        let with_scores = !brief && !is_table && task != Task::Rating;
        header.extend(outputs.filter(|_| with_scores).map(|name| format!("score_{name}")));
        header.extend((!is_table).then(|| "error".into()));
        Self { header, with_scores, is_table }
    }

    fn fill(&self, line: &Line<Prediction>, cells: &mut Cells) {
        line.id.inspect(|id| cells.id(id));
        let Some(prediction) = line.answer else {
            (2..if self.is_table { 0 } else { self.header.len() }).for_each(|_| cells.text(""));
            return cells.text(line.error.as_deref().unwrap_or_default());
        };
        match &prediction.answer {
            Answer::Class { label, confidence, .. } => {
                cells.text(label.as_deref().unwrap_or_default());
                cells.shares(&[*confidence]);
            }
            Answer::Labels { labels, .. } => cells.text(&labels.join("|")),
            Answer::Ratings { ratings, intervals } => {
                for (&rating, &[low, high]) in ratings.values().iter().zip(intervals.values()) {
                    [rating, low, high].into_iter().for_each(|value| cells.rating(value));
                }
            }
        }
        cells.shares(&[prediction.familiarity]);
        cells.text(if prediction.unfamiliar { "true" } else { "false" });
        if self.with_scores {
            cells.shares(prediction.values().values());
        }
        if !self.is_table {
            cells.text("");
        }
    }
}
