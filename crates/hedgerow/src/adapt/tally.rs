//! The running figures of a stream, in bounded memory.

use serde::Serialize;

use crate::{Answer, Prediction, Target, Task};

/// The most stretches in a timeline. Beyond that, they double in length.
const STRETCHES: usize = 256;
const FIRST_LENGTH: u64 = 16;

/// How a stream has gone so far. It serialises as the last line of `hedgerow watch --json`.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(tag = "event", rename = "summary")]
pub struct WatchSummary {
    /// The rows seen.
    pub rows: u64,
    /// Those that had a target.
    pub labelled: u64,
    /// Those that could not be read or encoded.
    pub skipped: u64,
    /// The alarms raised.
    pub alarms: usize,
    /// The examples learned.
    pub learned: usize,
    /// The examples let go as outdated, less those that came back.
    pub forgotten: usize,
    /// What `score` is: `accuracy`, of the class or the likeliest label, or `MAE` over all ratings.
    pub metric: &'static str,
    /// The score of the predictions, each made before its row was learned.
    pub score: Option<f32>,
    /// The stream in stretches of one length.
    #[serde(skip)]
    pub timeline: Vec<Stretch>,
    #[serde(skip)]
    total: f64,
}

/// Some consecutive rows of a stream.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Stretch {
    /// How many were predicted.
    pub rows: u64,
    /// How many of them were unfamiliar.
    pub unfamiliar: u64,
    /// How many had a target.
    pub labelled: u64,
    /// How many of those were [missed](Prediction::misses).
    pub missed: u64,
}

impl WatchSummary {
    pub(super) fn new(task: Task) -> Self {
        Self { metric: if task == Task::Rating { "MAE" } else { "accuracy" }, ..Self::default() }
    }

    pub(super) fn add(&mut self, prediction: &Prediction, target: &Target) {
        let missed = target.is_known() && prediction.misses(target);
        if target.is_known() {
            self.labelled += 1;
            self.total += match (&prediction.answer, target) {
                (Answer::Ratings { ratings, .. }, Target::Ratings(values)) => {
                    let errors = ratings
                        .values()
                        .iter()
                        .zip(values)
                        .map(|(a, b)| f64::from(a - b).abs())
                        .filter(|it| !it.is_nan());
                    errors.clone().sum::<f64>() / errors.count() as f64
                }
                _ => f64::from(!missed),
            };
            self.score = Some((self.total / self.labelled as f64) as f32);
        }
        let row = Stretch {
            rows: 1,
            unfamiliar: prediction.unfamiliar.into(),
            labelled: target.is_known().into(),
            missed: missed.into(),
        };
        let length = self.timeline.first().map_or(0, |first| first.rows).max(FIRST_LENGTH);
        match self.timeline.last_mut() {
            Some(last) if last.rows < length => *last = last.join(row),
            _ => self.timeline.push(row),
        }
        if self.timeline.len() > STRETCHES {
            self.timeline = self
                .timeline
                .chunks(2)
                .map(|pair| pair.iter().copied().fold(Stretch::default(), Stretch::join))
                .collect();
        }
    }
}

impl Stretch {
    fn join(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            unfamiliar: self.unfamiliar + other.unfamiliar,
            labelled: self.labelled + other.labelled,
            missed: self.missed + other.missed,
        }
    }
}
