//! How data is read.

use std::path::Path;

use hedgerow::read::{DateOrder, ReadOptions, Rows};
use hedgerow::{Dataset, Kind, Model, Observer, Task};

use super::one_of;
use crate::{Context, show};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading (columns go by name, or by number from 1)")]
pub struct ReadArguments {
    /// The input columns
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    input: Vec<String>,
    /// The target columns
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    target: Vec<String>,
    /// The column that names each row
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    /// Keep rows that agree in this column on one side of every split
    #[arg(long, value_name = "COL")]
    group: Option<String>,
    /// The column of dates or times; validation then runs forward in time
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// The kind of input, when the guess is wrong
    #[arg(long, value_parser = one_of!(Kind: "text", "image", "series", "vector"))]
    kind: Option<Kind>,
    /// The task, when the guess is wrong
    #[arg(long, value_parser = one_of!(Task: "class", "multilabel", "rating", "mask"))]
    task: Option<Task>,
    /// What joins several labels in a cell [default: |]
    #[arg(long, value_name = "C")]
    label_separator: Option<char>,
    /// Cut recordings into windows of this many steps
    #[arg(long, value_name = "N")]
    window: Option<usize>,
    /// Steps from one window to the next [default: half a window, or 1 with --horizon]
    #[arg(long, value_name = "N")]
    stride: Option<usize>,
    /// Label each window increase, flat or decrease, by the value this many steps after it
    #[arg(long, value_name = "H")]
    horizon: Option<usize>,
    /// The largest change that counts as flat
    #[arg(long, value_name = "PERCENT")]
    flat: Option<f32>,
    /// How to read dates such as 01/02/2024
    #[arg(long, value_name = "ORDER", value_parser = one_of!(DateOrder: "dmy", "mdy"))]
    date_order: Option<DateOrder>,
    /// The sheet of a workbook [default: the first with a table]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Skip and count unreadable rows of labelled data, instead of stopping
    #[arg(long)]
    skip_bad_rows: bool,
}

impl ReadArguments {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            input: self.input.clone(),
            target: self.target.clone(),
            id: self.id.clone(),
            group: self.group.clone(),
            time: self.time.clone(),
            kind: self.kind,
            task: self.task,
            label_separator: self.label_separator,
            window: self.window,
            stride: self.stride,
            horizon: self.horizon,
            flat: self.flat,
            date_order: self.date_order,
            sheet: self.sheet.clone(),
            skip_bad_rows: self.skip_bad_rows,
        }
    }

    /// Reads labelled data, and says what it understood.
    pub fn dataset(&self, path: &Path, context: &Context) -> hedgerow::Result<Dataset> {
        let dataset = Dataset::read(path, &self.options())?;
        show::dataset_summary(&dataset).iter().for_each(|note| context.progress.note(note));
        context.progress.note_all(&dataset.notes);
        Ok(dataset)
    }

    /// Reads labelled data like that which `schema` describes.
    pub fn dataset_like(
        &self,
        path: &Path,
        schema: &hedgerow::read::Schema,
        context: &Context,
    ) -> hedgerow::Result<Dataset> {
        let dataset = Dataset::read_like(path, schema, &self.options())?;
        context.progress.note_all(&dataset.notes);
        Ok(dataset)
    }

    /// Opens data, labelled or not, for `model`.
    pub fn rows(&self, path: &Path, model: &Model) -> hedgerow::Result<Rows> {
        Rows::open(path, model.schema(), &self.options())
    }
}
