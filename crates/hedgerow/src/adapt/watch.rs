//! Follows a stream: predicts each row, raises alarms and, if asked, learns.

use std::collections::VecDeque;

use hedgerow_core::encode::Encoder;
use hedgerow_core::ensemble::BranchScores;
use hedgerow_core::predictor::Predictor;
use hedgerow_nn::Matrix;
use serde::Serialize;

use super::drift::{Cause, Detector, Observation, Shift};
use super::learn::{LessonBuilder, absorb};
use super::outdated::Outdated;
use super::tally::WatchSummary;
use crate::{Error, Example, Id, Input, Model, Monitor, Prediction, Result};

/// An input counts as strange below this familiarity. Twice the usual share gives the test more to count.
const STRANGE: f32 = 0.1;
/// How many rows are remembered, which covers the longest that an alarm can come after its shift.
const REMEMBERED: usize = 400;
const EXAMPLES_PER_ALARM: usize = 3;
const EXCERPT_CHARACTERS: usize = 120;

/// Options for a [`Watcher`].
#[derive(Clone, Copy, Debug)]
pub struct WatchOptions {
    /// Whether to learn from labelled rows after predicting them, and let outdated examples go.
    pub adapt: bool,
    /// Rows are learned in batches of this many.
    pub delay: usize,
}

impl Default for WatchOptions {
    fn default() -> Self {
        Self { adapt: false, delay: 32 }
    }
}

/// A shift in a stream. It serialises as a line of `hedgerow watch --json`.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename = "drift")]
pub struct Alarm {
    /// The row at which the alarm fired, from 1.
    pub row: u64,
    /// The row at which the shift most likely began.
    pub began: u64,
    /// What gave it away.
    pub cause: Cause,
    /// The rows that show it best.
    pub examples: Vec<Changed>,
}

/// A row that shows a shift.
#[derive(Clone, Debug, Serialize)]
pub struct Changed {
    /// Its number in the stream, from 1.
    pub row: u64,
    /// Its id.
    pub id: Id,
    /// The start of its text, if it is a text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The class that was predicted, if the model has classes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicted: Option<String>,
    /// Its class or labels, if it came with any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub given: Vec<String>,
    /// Its familiarity.
    pub familiarity: f32,
}

/// Follows one stream for one model, and raises one alarm per shift, in flat memory.
pub struct Watcher {
    options: WatchOptions,
    detector: Detector,
    recent: VecDeque<Changed>,
    summary: WatchSummary,
    draft: LessonBuilder,
    /// What the model said of each row of the draft, on the scale of its stored targets. Empty for a skipped row.
    draft_scores: Vec<Vec<f32>>,
    outdated: Outdated,
}

impl Watcher {
    /// Starts from what `model` expects: the examples that it was calibrated on.
    pub fn new(model: &Model, options: WatchOptions) -> Result<Self> {
        if options.delay == 0 {
            return Err(Error::usage("the delay must be at least 1"));
        }
        let Predictor { ensemble, outputs, .. } = model.predictor()?;
        let (points, responses) = (&ensemble.calibration.points, ensemble.calibration_responses());
        let predictions = ensemble.decide(
            outputs,
            &BranchScores { points, responses: &responses, frozen: &ensemble.calibration.frozen() },
        );
        let mut detector = Detector::default();
        for ((vector, target), prediction) in
            points.vectors().iter_rows().zip(points.targets.iter_rows()).zip(&predictions)
        {
            detector.prime(&Observation {
                vector,
                is_strange: prediction.familiarity < STRANGE,
                is_wrong: Some(prediction.misses(&outputs.decode(target))),
            });
        }
        Ok(Self {
            options,
            detector,
            recent: VecDeque::new(),
            summary: WatchSummary::new(outputs.task),
            draft: LessonBuilder::default(),
            draft_scores: Vec::new(),
            outdated: Outdated::default(),
        })
    }

    /// Takes the next rows of the stream, and gives the alarms that they raise. The model changes only
    /// under [`WatchOptions::adapt`]. The result does not depend on how the stream is cut into calls.
    pub fn observe(
        &mut self,
        model: &mut Model,
        mut rows: &[Example],
        monitor: &Monitor,
    ) -> Result<Vec<Alarm>> {
        let (predictor, mut alarms) = (model.predictor_mut()?, Vec::new());
        while !rows.is_empty() {
            let until_lesson =
                if self.options.adapt { self.options.delay - self.draft.given() } else { rows.len() };
            let inputs: Vec<&Input> = rows.iter().take(until_lesson).map(|example| &example.input).collect();
            Encoder::check(predictor.encoder.kind(), &inputs)?;
            let inputs = &inputs[predictor.encoder.batches(&inputs).swap_remove(0)];
            let batch;
            (batch, rows) = rows.split_at(inputs.len());
            let encoded = predictor.encode(inputs);
            let vectors = encoded.points.vectors();
            let predictions =
                batch.iter().zip(predictor.predict_encoded(inputs, &encoded)).zip(&encoded.rows);
            for ((example, prediction), point) in predictions {
                if self.options.adapt {
                    let values = prediction.as_ref().map_or(&[][..], |it| it.values().values());
                    self.draft_scores.push(predictor.outputs.standardise(values));
                }
                match (prediction, point) {
                    (Ok(prediction), Ok(point)) => {
                        alarms.extend(self.take(predictor, example, &prediction, vectors.row(*point))?);
                        if self.options.adapt && example.target.is_known() {
                            self.warn_of_mistakes_alone(monitor);
                        }
                    }
                    (Err(error), _) => self.skip(&example.id, &error, monitor),
                    (_, Err(error)) => self.skip(&example.id, error, monitor),
                }
            }
            if self.options.adapt {
                self.draft.add(batch, encoded, |_, _| ())?;
                if self.draft.given() == self.options.delay {
                    self.learn(predictor, monitor)?;
                }
            }
            monitor.quietly().advance(0)?;
        }
        Ok(alarms)
    }

    /// Counts a row that could not be read, so that later rows keep their numbers.
    pub fn skip(&mut self, id: &Id, error: &Error, monitor: &Monitor) {
        const NAMED: u64 = 10;
        self.summary.rows += 1;
        self.summary.skipped += 1;
        if self.summary.skipped <= NAMED {
            monitor.note(format!("Skipped row {id}: {error}."));
        }
    }

    /// How the stream has gone so far.
    pub fn summary(&self) -> &WatchSummary {
        &self.summary
    }

    /// Learns the rows that are still waiting for their batch to fill.
    pub fn finish(mut self, model: &mut Model, monitor: &Monitor) -> Result<WatchSummary> {
        self.learn(model.predictor_mut()?, monitor)?;
        if self.options.adapt {
            model.list_classes();
        }
        Ok(self.summary)
    }

    fn take(
        &mut self,
        predictor: &Predictor,
        example: &Example,
        prediction: &Prediction,
        vector: &[f32],
    ) -> Result<Option<Alarm>> {
        let outputs = &predictor.outputs;
        let target = &*outputs.spelled(&example.target);
        if target.is_known() {
            outputs.check(target)?;
        }
        self.summary.rows += 1;
        self.summary.add(prediction, target);
        let shown = Changed {
            row: self.summary.rows,
            id: example.id.clone(),
            text: if let Input::Text(it) = &example.input {
                Some(it.text.chars().take(EXCERPT_CHARACTERS).collect())
            } else {
                None
            },
            predicted: prediction.label().map(str::to_owned),
            given: target.labels().to_vec(),
            familiarity: prediction.familiarity,
        };
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back(shown);
        let is_strange = prediction.familiarity < STRANGE;
        let is_wrong = target.is_known().then(|| prediction.misses(target));
        Ok(self
            .detector
            .observe(&Observation { vector, is_strange, is_wrong })
            .map(|shift| self.raise(&shift)))
    }

    /// A list of mistakes looks just like a change in what the labels mean. Only the user knows which it is.
    fn warn_of_mistakes_alone(&self, monitor: &Monitor) {
        /// Within the first batch of the usual size, so the model has not yet adapted.
        const ROWS: u64 = 30;
        let WatchSummary { labelled, timeline, .. } = &self.summary;
        if *labelled == ROWS && timeline.iter().map(|stretch| stretch.missed).sum::<u64>() == ROWS {
            monitor.note(format!(
"The first {ROWS} answers were all wrong, which adapting takes for a change in what the labels mean. \
If these rows were picked for being mistakes, that ruins the model: learn from them instead."
));
        }
    }

    fn raise(&mut self, shift: &Shift) -> Alarm {
        // The estimate can reach back past the stream's start, into the rows that it was primed with.
        let mut since: Vec<(&Changed, f32)> =
            self.recent.iter().rev().zip(shift.telling.iter().rev().copied()).collect();
        self.summary.alarms += 1;
        let began = since[since.len() - 1].0.row;
        since.sort_by(|a, b| b.1.total_cmp(&a.1));
        let examples = since.iter().take(EXAMPLES_PER_ALARM).map(|&(shown, _)| shown.clone()).collect();
        Alarm { row: self.summary.rows, began, cause: shift.cause, examples }
    }

    fn learn(&mut self, predictor: &mut Predictor, monitor: &Monitor) -> Result<()> {
        let monitor = monitor.quietly().uninterrupted();
        let scores = std::mem::take(&mut self.draft_scores);
        // Rows that arrive together are often alike, so they are left out together.
        let lesson =
            std::mem::take(&mut self.draft).in_one_group(predictor.last_row).finish(predictor, &monitor)?;
        let Some(lesson) = lesson else { return Ok(()) };
        let mut rows = lesson.points().clone();
        let mut predicted = Matrix::zeros(rows.len(), rows.outputs());
        for (tag, predicted) in rows.tags.iter_mut().zip(predicted.iter_rows_mut()) {
            let scores = &scores[tag.row as usize - 1];
            predicted[..scores.len()].copy_from_slice(scores);
            tag.row += predictor.last_row;
        }
        let learned = absorb(predictor, &lesson, &monitor)?;
        self.summary.learned += learned.added + learned.corrected;
        self.outdated.follow(predictor, &rows, &predicted, &monitor)?;
        self.summary.forgotten = self.outdated.count();
        Ok(())
    }
}
