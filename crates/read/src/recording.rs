//! Joins rows that are time steps into series, whole or in windows.

use hedgerow_nn::Matrix;
use rustc_hash::FxHashMap;

use super::convert;
use super::convert::RowError;
use super::dates::Clock;
use super::limits::WINDOW_VALUES;
use super::names::{counted, quoted};
use crate::{Error, Example, Id, Input, Message, Result, Series, Setting, Target, Trend, Windows, message};

/// One row, converted: its input is a vector of the channels' values.
pub(super) struct Step {
    pub row: u64,
    pub example: Example,
}

impl Step {
    /// The name of the step's recording, if the table has several.
    fn recording(&self) -> Option<&str> {
        match &self.example.id {
            Id::Name(name) => Some(name),
            Id::Row(_) => self.example.group.as_deref(),
        }
    }
}

fn values(step: &Example) -> &[f32] {
    match &step.input {
        Input::Vector(values) => values,
        _ => &[],
    }
}

/// The channels of these steps.
pub(super) fn channels<'a>(steps: impl Iterator<Item = &'a Example> + Clone) -> Vec<Vec<f32>> {
    let count = steps.clone().next().map_or(0, |step| values(step).len());
    let value = |step, channel| values(step).get(channel).copied().unwrap_or(f32::NAN);
    (0..count).map(|channel| steps.clone().map(|step| value(step, channel)).collect()).collect()
}

/// How steps become examples.
#[derive(Clone, Copy)]
pub(super) struct Cutter {
    pub windows: Option<Windows>,
    pub clock: Option<Clock>,
}

impl Cutter {
    /// The examples in all of a table's steps, which may come in any order.
    pub fn cut(&self, steps: Vec<Step>, notes: &mut Vec<Message>) -> Result<Vec<Result<Example, RowError>>> {
        let recordings = sorted(steps, notes);
        let Some(windows) = self.windows else {
            return Ok(recordings.iter().map(|steps| whole(steps)).collect());
        };
        let size = |steps: &Vec<Step>| {
            ends(steps.len(), windows)
                .count()
                .saturating_mul(windows.length * values(&steps[0].example).len())
        };
        if recordings.iter().map(size).fold(0, usize::saturating_add) > WINDOW_VALUES {
            return Err(Error::data(format!(
                "the windows would hold more than the limit of {WINDOW_VALUES} values"
            ))
            .with_help(message!("pass a larger {}", Setting::Stride)));
        }
        let (mut examples, mut offset) = (Vec::new(), 0);
        for steps in &recordings {
            if steps.len() < windows.length {
                examples.push(Err(too_short(steps, windows)));
            }
            for end in ends(steps.len(), windows) {
                let mut example = self.window(steps, end, offset, windows);
                if recordings.len() == 1 {
                    example.group = None;
                } else if windows.trend.is_none() {
                    // Recordings are held out whole, and their clocks need not agree.
                    example.time = None;
                }
                examples.push(Ok(example));
            }
            offset += steps.len() as u64;
        }
        Ok(examples)
    }

    /// The window of `steps` that ends before `end`. `offset` is the number of the first of the steps.
    fn window(&self, steps: &[Step], end: usize, offset: u64, windows: Windows) -> Example {
        let (start, last) = (end - windows.length, &steps[end - 1]);
        let id = match (
            self.clock.zip(last.example.time).map(|(clock, time)| clock.spell(time)),
            last.recording(),
        ) {
            (Some(time), Some(recording)) => Id::Name(format!("{recording} {time}")),
            (Some(time), None) => Id::Name(time),
            (None, _) => Id::Row(last.row),
        };
        let (target, reach) = match windows.trend {
            Some(trend) => (
                steps
                    .get(end - 1 + trend.horizon)
                    .map_or(Target::Unknown, |later| direction(last, later, trend)),
                trend.horizon,
            ),
            None => (usual_target(&steps[start..end]), 0),
        };
        let input = Input::Series(Series {
            values: Matrix::from_rows(
                windows.length,
                channels(steps[start..end].iter().map(|step| &step.example)),
            ),
        });
        Example {
            group: last.example.group.as_deref().or(last.recording()).map(str::to_owned),
            time: last.example.time.or(Some(last.row as f64)),
            steps: Some(offset + start as u64..offset + (end + reach) as u64),
            ..Example::new(id, input, target)
        }
    }
}

/// Where the windows of a recording end. The last one ends with the recording.
fn ends(length: usize, windows: Windows) -> impl Iterator<Item = usize> {
    let first = windows.length + length.saturating_sub(windows.length) % windows.stride;
    (first..=length).step_by(windows.stride)
}

/// The steps of each recording in order of time, and the recordings in order of appearance.
fn sorted(steps: Vec<Step>, notes: &mut Vec<Message>) -> Vec<Vec<Step>> {
    let (mut places, mut recordings) = (FxHashMap::default(), Vec::<Vec<Step>>::new());
    for step in steps {
        let place = *places.entry(step.recording().map(str::to_owned)).or_insert(recordings.len());
        match recordings.get_mut(place) {
            Some(recording) => recording.push(step),
            None => recordings.push(vec![step]),
        }
    }
    let time = |step: &Step| step.example.time.unwrap_or(step.row as f64);
    if !recordings.iter().all(|steps| steps.is_sorted_by_key(time)) {
        notes.push("The rows were out of order, and are sorted by time.".into());
        recordings.iter_mut().for_each(|steps| steps.sort_by(|a, b| time(a).total_cmp(&time(b))));
    }
    let ties = recordings
        .iter()
        .flat_map(|steps| steps.windows(2))
        .filter(|pair| time(&pair[0]) == time(&pair[1]))
        .count();
    if ties > 0 {
        let rows = counted(ties, "row");
        notes.push(message!(
            "In {rows} the time is that of the row before. If the table holds several recordings, pass {}.",
            Setting::Group
        ));
    }
    recordings
}

fn recording_id(steps: &[Step]) -> Id {
    steps[0].recording().map_or(Id::Row(1), |name| Id::Name(name.to_owned()))
}

fn describe(steps: &[Step]) -> String {
    steps[0].recording().map_or("the recording".into(), |name| format!("recording {}", quoted(name)))
}

fn too_short(steps: &[Step], windows: Windows) -> RowError {
    let problem = format!(
        "{} has {}, fewer than a window of {}",
        describe(steps),
        counted(steps.len(), "step"),
        windows.length
    );
    RowError {
        id: recording_id(steps),
        error: Error::data(problem)
            .with_help(message!("give more steps, or train with a smaller {}", Setting::Window)),
    }
}

/// A recording as one example.
fn whole(steps: &[Step]) -> Result<Example, RowError> {
    let id = recording_id(steps);
    let mut targets =
        steps.iter().map(|step| &step.example.target).filter(|target| **target != Target::Unknown);
    let target = targets.next().cloned().unwrap_or_default();
    let same = |other: &Target| match (other, &target) {
        (Target::Ratings(a), Target::Ratings(b)) => a.iter().zip(b).all(|(a, b)| a.total_cmp(b).is_eq()),
        _ => *other == target,
    };
    let input = match targets.all(same) {
        true => convert::series(channels(steps.iter().map(|step| &step.example))),
        false => {
            Err(Error::data(format!("the target changes within {}", describe(steps))).with_help(message!(
                "cut it with {}, or pass {} if each row stands alone",
                Setting::Window,
                Setting::Kind.is("vector")
            )))
        }
    };
    match input {
        Ok(input) => Ok(Example { group: steps[0].example.group.clone(), ..Example::new(id, input, target) }),
        Err(error) => Err(RowError { id, error }),
    }
}

/// The class of most of the steps, or of the latest among equals. Other targets are the last step's.
fn usual_target(steps: &[Step]) -> Target {
    let mut counts = FxHashMap::default();
    for (at, step) in steps.iter().enumerate() {
        let class = match &step.example.target {
            Target::Class(class) => Some(class),
            _ => None,
        };
        let (count, latest) = counts.entry(class).or_insert((0, 0));
        (*count, *latest) = (*count + 1, at);
    }
    counts.into_values().max().map_or(Target::Unknown, |(_, latest)| steps[latest].example.target.clone())
}

fn direction(now: &Step, later: &Step, trend: Trend) -> Target {
    let (Target::Ratings(now), Target::Ratings(later)) = (&now.example.target, &later.example.target) else {
        return Target::Unknown;
    };
    let (now, later) = (f64::from(now[0]), f64::from(later[0]));
    let class = match later - now {
        change if change.abs() * 100.0 <= f64::from(trend.flat) * now.abs() => "flat",
        change if change > 0.0 => "increase",
        _ => "decrease",
    };
    Target::Class(class.into())
}

/// Cuts steps as they arrive on a pipe, taking them to be in order.
pub(super) struct Follower {
    cutter: Cutter,
    /// For each recording, in order of appearance: its latest steps, and how many it has had.
    open: Vec<(Vec<Step>, usize)>,
    places: FxHashMap<Option<String>, usize>,
}

impl Follower {
    pub fn new(cutter: Cutter) -> Self {
        Self { cutter, open: Vec::new(), places: FxHashMap::default() }
    }

    /// The example that `step` completes: a window, or without windows the series before its own.
    pub fn push(&mut self, step: Step) -> Option<Result<Example, RowError>> {
        let recording = step.recording().map(str::to_owned);
        let mut finished = None;
        if self.cutter.windows.is_none() && !self.places.contains_key(&recording) {
            self.places.clear();
            finished = self.open.pop().map(|(steps, _)| whole(&steps));
        }
        let place = *self.places.entry(recording).or_insert(self.open.len());
        if place == self.open.len() {
            self.open.push((Vec::new(), 0));
        }
        let (steps, seen) = &mut self.open[place];
        if steps.last().is_some_and(|before| step.example.time < before.example.time) {
            let error = Error::data("the row is earlier than the one before it")
                .with_help("sort the rows, or give them as a file");
            return Some(Err(RowError { id: Id::Row(step.row), error }));
        }
        steps.push(step);
        *seen += 1;
        let Some(windows) = self.cutter.windows else { return finished };
        if steps.len() >= 2 * windows.length {
            steps.drain(..windows.length);
        }
        let is_due = seen.checked_sub(windows.length).is_some_and(|past| past % windows.stride == 0);
        is_due.then(|| Ok(self.cutter.window(steps, steps.len(), (*seen - steps.len()) as u64, windows)))
    }

    /// What is still to be said when the pipe closes.
    pub fn finish(&mut self) -> Vec<Result<Example, RowError>> {
        let cutter = self.cutter;
        let last = |(steps, seen): (Vec<Step>, usize)| match cutter.windows {
            None => Some(whole(&steps)),
            Some(windows) if seen < windows.length => Some(Err(too_short(&steps, windows))),
            Some(windows) if (seen - windows.length).is_multiple_of(windows.stride) => None,
            Some(windows) => {
                Some(Ok(cutter.window(&steps, steps.len(), (seen - steps.len()) as u64, windows)))
            }
        };
        self.open.drain(..).filter_map(last).collect()
    }
}
