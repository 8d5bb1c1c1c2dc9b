//! What a model remembers about the data that it was trained on.

use serde::{Deserialize, Serialize};

use crate::{Kind, Task};

/// Which comes first in a date such as 01/02/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
}

/// What a model's data looks like, and how to read more of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    /// The kind of input.
    pub kind: Kind,
    /// The task.
    pub task: Task,
    /// The names of the target columns. For ratings, in the order of [`Target::Ratings`](crate::Target).
    pub targets: Vec<String>,
    /// The names of the input columns. Empty for forms without columns, and for a column per time step.
    pub inputs: Vec<String>,
    /// The type that Python gives labels back in, such as `int64` or `bool`. Strings if there is none.
    pub label_type: Option<String>,
    /// How to read later files like the one that the model was trained on.
    pub layout: FileLayout,
}

/// The rest of what the training data settled.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileLayout {
    /// The columns in their order, with the unused ones blank: the header for a later file that has none.
    pub columns: Vec<String>,
    /// The column that names each row.
    pub id: Option<String>,
    /// The column of groups.
    pub group: Option<String>,
    /// The column of times.
    pub time: Option<String>,
    /// What joined several labels in a cell.
    pub label_separator: Option<char>,
    /// How dates such as 01/02/2024 were read.
    pub date_order: Option<DateOrder>,
    /// Whether a row was one time step.
    pub steps: bool,
    /// How recordings were cut, if they were.
    pub windows: Option<Windows>,
    /// The classes as they were spelled.
    pub classes: Vec<String>,
}

impl Schema {
    /// The schema of data that was built in memory.
    pub fn new(kind: Kind, task: Task, targets: Vec<String>) -> Self {
        Self { kind, task, targets, inputs: Vec::new(), label_type: None, layout: FileLayout::default() }
    }

    /// For a model of trends: how many steps past the end of a window its label looks.
    pub fn horizon(&self) -> Option<usize> {
        Some(self.layout.windows?.trend?.horizon)
    }
}

/// How recordings are cut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Windows {
    /// The steps in a window.
    pub length: usize,
    /// The steps from one window to the next.
    pub stride: usize,
    /// How windows were labelled, if not by a column.
    pub trend: Option<Trend>,
}

/// How a window is labelled by what follows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trend {
    /// How many steps past the end of a window its label looks.
    pub horizon: usize,
    /// The largest change, in percent, that counts as flat.
    pub flat: f32,
}
