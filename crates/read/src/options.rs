//! What the user says about a file.

use hedgerow_core::data::{DateOrder, Trend, Windows};
use serde::Deserialize;

use crate::{Error, Kind, Result, Setting, Task, message};

/// Overrides for what reading would otherwise work out. Columns go by name, or by number from 1.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// The input columns.
    pub input: Vec<String>,
    /// The target columns. With `horizon`, the column whose trend is wanted.
    pub target: Vec<String>,
    /// The column that names each row, or each series of a long table.
    pub id: Option<String>,
    /// The column whose rows stay on one side of every split, such as the speaker or the recording.
    pub group: Option<String>,
    /// The column of dates or times.
    pub time: Option<String>,
    /// The kind of input.
    pub kind: Option<Kind>,
    /// The task.
    pub task: Option<Task>,
    /// What joins several labels in a cell; `|` by default.
    pub label_separator: Option<char>,
    /// Cuts recordings into windows of this many steps.
    pub window: Option<usize>,
    /// Steps from one window to the next: 1 with `horizon`, else half a window, by default.
    pub stride: Option<usize>,
    /// Labels each window `increase`, `flat` or `decrease`, by the value this many steps after its end.
    pub horizon: Option<usize>,
    /// The largest change, in percent, that counts as `flat`.
    pub flat: Option<f32>,
    /// How to read dates such as 01/02/2024, where the file leaves it open.
    pub date_order: Option<DateOrder>,
    /// The sheet of a workbook; by default the first that holds a table.
    pub sheet: Option<String>,
    /// Skips and counts unreadable rows of labelled data, instead of stopping at the first.
    pub skip_bad_rows: bool,
}

const DEFAULT_FLAT: f32 = 1.0;

impl ReadOptions {
    /// The windows that these options ask for, over those of an existing model.
    pub(super) fn windows(&self, trained: Option<Windows>) -> Result<Option<Windows>> {
        let steps = [
            (Setting::Window, self.window),
            (Setting::Stride, self.stride),
            (Setting::Horizon, self.horizon),
        ];
        if let Some((setting, _)) =
            steps.iter().find(|(_, n)| n.is_some_and(|n| n == 0 || n > u32::MAX as usize))
        {
            return Err(Error::usage(message!(
                "{} must lie between 1 and {}",
                *setting,
                u32::MAX.to_string()
            )));
        }
        let trained_trend = trained.and_then(|windows| windows.trend);
        let flat = self.flat.or(trained_trend.map(|trend| trend.flat)).unwrap_or(DEFAULT_FLAT);
        let trend =
            self.horizon.or(trained_trend.map(|trend| trend.horizon)).map(|horizon| Trend { horizon, flat });
        if !(flat >= 0.0 && flat.is_finite()) || (self.flat.is_some() && trend.is_none()) {
            return Err(Error::usage(message!(
                "{} takes a percentage of 0 or more, and needs {}",
                Setting::Flat,
                Setting::Horizon
            )));
        }
        let Some(length) = self.window.or(trained.map(|windows| windows.length)) else {
            return match self.horizon.or(self.stride) {
                Some(_) => Err(Error::usage(message!(
                    "{} and {} need {}",
                    Setting::Horizon,
                    Setting::Stride,
                    Setting::Window
                ))),
                None => Ok(None),
            };
        };
        if self.kind.is_some_and(|kind| kind != Kind::Series) {
            return Err(Error::usage(message!(
                "{} only applies to {}",
                Setting::Window,
                Setting::Kind.is("series")
            )));
        }
        let usual_stride = if trend.is_some() { 1 } else { length.div_ceil(2) };
        let stride = self.stride.or(trained.map(|windows| windows.stride)).unwrap_or(usual_stride);
        Ok(Some(Windows { length: length.max(1), stride: stride.max(1), trend }))
    }
}
