//! Whatever lessons come, in whatever order, a model does no worse on fair rows than it did.

use hedgerow::metrics::Figures;
use hedgerow::{Example, Id, Kind, Method, Model, Monitor, Preset, Task, TrainOptions};
use hedgerow_nn::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use crate::made_up::{dataset, input, predict, target, with_preset};

/// The share of fair examples whose target is drawn at random. A model's mistakes are mostly these.
const NOISE: f64 = 0.3;
/// How far the score may fall below the best so far. Models of two fair samples differ by about half of this.
const SCORE_NOISE: f32 = 0.04;
/// How far the calibration error may rise above that of training.
const CALIBRATION_NOISE: f32 = 0.06;

#[derive(Clone, Copy, Debug)]
enum Habit {
    Fair,
    MistakesOnly,
    MistakesOneByOne,
    Sorted,
    Repeated,
    Noisy,
    NewClass,
}

/// Draws examples of three topics.
pub struct Source {
    pub kind: Kind,
    pub task: Task,
    pub rng: Rng,
}

impl Source {
    pub fn draw(&mut self, rows: usize, noise: f64) -> Vec<Example> {
        let mut example = |row| {
            let topic = self.rng.random_range(0..3);
            let label = if self.rng.random_bool(noise) { self.rng.random_range(0..3) } else { topic };
            Example::new(Id::Row(row), input(self.kind, topic, &mut self.rng), target(self.task, label))
        };
        (1..=rows as u64).map(&mut example).collect()
    }

    pub fn fair(&mut self, rows: usize) -> Vec<Example> {
        self.draw(rows, NOISE)
    }

    /// What a reviewer of `rows` fair examples sends back.
    pub fn mistakes(&mut self, model: &Model, rows: usize) -> Vec<Example> {
        let examples = self.fair(rows);
        let predictions = predict(model, &examples);
        let pairs = examples.into_iter().zip(predictions);
        pairs.filter(|(example, prediction)| prediction.misses(&example.target)).map(|pair| pair.0).collect()
    }

    fn lessons(&mut self, habit: Habit, model: &Model, earlier: &[Example]) -> Vec<Vec<Example>> {
        match habit {
            Habit::Fair => vec![self.fair(110)],
            Habit::MistakesOnly => vec![self.mistakes(model, 600)],
            Habit::MistakesOneByOne => self.mistakes(model, 30).into_iter().map(|it| vec![it]).collect(),
            Habit::Sorted => {
                let wanted = target(self.task, self.rng.random_range(0..3));
                vec![self.fair(360).into_iter().filter(|example| example.target == wanted).collect()]
            }
            Habit::Repeated => vec![earlier.sample(&mut self.rng, 60).cloned().collect(); 2],
            Habit::Noisy => vec![self.draw(150, 1.0)],
            Habit::NewClass => {
                let mut example = |row| {
                    Example::new(Id::Row(row), input(self.kind, 3, &mut self.rng), target(self.task, 3))
                };
                vec![(1..=30).map(&mut example).collect()]
            }
        }
    }
}

/// The accuracy, micro-F1 or first correlation, and for classes the calibration error.
pub fn judge(model: &Model, test: &[Example]) -> (f32, f32) {
    match model.evaluate(test, &Monitor::default()).unwrap().0.figures {
        Figures::Class { accuracy, calibration_error, .. } => (accuracy, calibration_error),
        Figures::Multilabel { micro_f1, .. } => (micro_f1, 0.0),
        Figures::Rating { ratings } => (ratings[0].r.unwrap(), 0.0),
    }
}

fn holds(kind: Kind, preset: Preset, task: Task, seed: u64) {
    use Habit::*;
    let mut source = Source { kind, task, rng: Rng::seed_from_u64(seed) };
    let mut data = dataset(kind, task, 0, 0);
    data.examples = source.fair(450);
    let options = TrainOptions { epochs: Some(2), ..with_preset(kind, Method::Blend, preset) };
    let mut model = Model::train(&data, &options, &Monitor::default()).unwrap();
    let test = source.fair(600);
    let (mut best, first_error) = judge(&model, &test);

    let mut habits = [Fair, MistakesOnly, MistakesOnly, MistakesOneByOne, Sorted, Repeated, Noisy, NewClass];
    habits.shuffle(&mut source.rng);
    for (step, habit) in habits.into_iter().enumerate() {
        for lesson in source.lessons(habit, &model, &data.examples).into_iter().filter(|it| !it.is_empty()) {
            model.learn(&lesson, &Monitor::default()).unwrap();
            data.examples.extend(lesson);
        }
        let (score, error) = judge(&model, &test);
        let after = format!("{kind} {preset} {task}, seed {seed}, after {:?}", &habits[..=step]);
        assert!(score >= best - SCORE_NOISE, "{after}: the score fell from {best} to {score}");
        assert!(error <= first_error + CALIBRATION_NOISE, "{after}: {first_error} rose to {error}");
        best = best.max(score);
    }
}

fn holds_under_every_preset(kind: Kind) {
    for (preset, seed) in [Preset::Fast, Preset::Default, Preset::Best].into_iter().zip(3 * kind as u64..) {
        holds(kind, preset, Task::Class, seed);
    }
}

#[test]
fn texts() {
    holds_under_every_preset(Kind::Text);
}

#[test]
fn pictures() {
    holds_under_every_preset(Kind::Image);
}

#[test]
fn series() {
    holds_under_every_preset(Kind::Series);
}

#[test]
fn vectors() {
    (0..3).for_each(|seed| holds(Kind::Vector, Preset::Default, Task::Class, seed));
}

#[test]
fn labels_and_ratings() {
    for (task, seed) in [Task::Multilabel, Task::Rating].into_iter().zip(20..) {
        holds(Kind::Vector, Preset::Default, task, seed);
        holds(Kind::Text, Preset::Fast, task, seed);
    }
}
