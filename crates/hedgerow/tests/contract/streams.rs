//! A model that adapts to a stream follows a change of meaning, and nothing that only looks like one.

use hedgerow::{
    Example, Id, Input, Kind, Method, Model, Monitor, Preset, Target, Task, TrainOptions, WatchOptions,
    WatchSummary, Watcher,
};
use hedgerow_nn::Rng;
use rand::{RngExt, SeedableRng};

use crate::made_up::{dataset, input, predict, target, train, with_preset};

const TASKS: [Task; 3] = [Task::Class, Task::Multilabel, Task::Rating];
/// A third of these are of each topic.
const TRAINED: usize = 600;

/// The label that each of three topics has.
type Meaning = [usize; 3];
const USUAL: Meaning = [0, 1, 2];
const SWAPPED: Meaning = [1, 0, 2];

/// Draws examples of three topics in turn.
struct Source {
    kind: Kind,
    task: Task,
    /// How far the numbers of a vector are scattered, so that the topics overlap.
    blur: f32,
    rng: Rng,
}

impl Source {
    fn new(kind: Kind, task: Task, blur: f32) -> Self {
        Self { kind, task, blur, rng: Rng::seed_from_u64(7) }
    }

    fn draw(&mut self, rows: usize, meaning: Meaning) -> Vec<Example> {
        let example = |row: usize| {
            let mut input = input(self.kind, row % 3, &mut self.rng);
            if let Input::Vector(values) = &mut input {
                values.iter_mut().for_each(|value| *value += self.blur * self.rng.random_range(-1.0..1.0));
            }
            Example::new(Id::Row(row as u64 + 1), input, target(self.task, meaning[row % 3]))
        };
        (0..rows).map(example).collect()
    }

    fn train(&mut self, preset: Preset) -> Model {
        let mut data = dataset(self.kind, self.task, 0, 0);
        data.examples = self.draw(TRAINED, USUAL);
        let options = TrainOptions { epochs: Some(2), ..with_preset(self.kind, Method::Blend, preset) };
        Model::train(&data, &options, &Monitor::default()).unwrap()
    }

    /// The share of fresh examples with the right class, likeliest label or first rating, once rounded.
    fn accuracy(&mut self, model: &Model, meaning: Meaning) -> f32 {
        let test = self.draw(900, meaning);
        let pairs = predict(model, &test).into_iter().zip(&test);
        let right = pairs.filter(|(prediction, example)| match &example.target {
            Target::Ratings(ratings) => prediction.values().values()[0].round() == ratings[0],
            target => !prediction.misses(target),
        });
        right.count() as f32 / test.len() as f32
    }
}

fn adapt(model: &Model, stream: &[Example], delay: usize) -> (Model, WatchSummary) {
    let (mut model, monitor) = (Model::from_bytes(&model.to_bytes().unwrap()).unwrap(), Monitor::default());
    let mut watcher = Watcher::new(&model, WatchOptions { adapt: true, delay }).unwrap();
    watcher.observe(&mut model, stream, &monitor).unwrap();
    let summary = watcher.finish(&mut model, &monitor).unwrap();
    (model, summary)
}

#[test]
fn sorted_rows_and_another_mix_outdate_nothing() {
    for task in TASKS {
        let mut source = Source::new(Kind::Vector, task, 0.7);
        let model = source.train(Preset::Default);
        let mut sorted = source.draw(900, USUAL);
        let topic = |example: &Example| (0..3).position(|topic| target(task, topic) == example.target);
        let mut skewed = source.draw(1500, USUAL);
        skewed.retain(|example| topic(example) == Some(0) || source.rng.random_bool(0.1));
        sorted.sort_by_key(topic);

        let (adapted, summary) = adapt(&model, &sorted, 32);
        let (before, after) = (source.accuracy(&model, USUAL), source.accuracy(&adapted, USUAL));
        assert!(before < 0.95 && after > before - 0.04, "{task}: {before} became {after}");
        assert_eq!((summary.forgotten, adapt(&model, &skewed, 32).1.forgotten), (0, 0), "{task}");
    }
}

#[test]
fn a_burst_of_wrong_labels_outdates_nothing() {
    for task in TASKS {
        let mut source = Source::new(Kind::Vector, task, 0.0);
        let model = source.train(Preset::Default);
        let mut random = source.draw(100, USUAL);
        random.iter_mut().for_each(|example| example.target = target(task, source.rng.random_range(0..3)));
        for (name, burst) in
            [("swapped", source.draw(40, SWAPPED)), ("stuck", source.draw(100, [0; 3])), ("random", random)]
        {
            // The stream ends with the burst, so no example has had time to come back.
            let (adapted, summary) = adapt(&model, &[source.draw(60, USUAL), burst].concat(), 16);
            assert_eq!(summary.forgotten, 0, "{task}, {name}");
            // Wrong ratings are averaged in, whereas wrong labels are outvoted.
            let accuracy = source.accuracy(&adapted, USUAL);
            assert!(accuracy > if task == Task::Rating { 0.7 } else { 0.9 }, "{task}, {name}: {accuracy}");
        }
    }
}

#[test]
fn a_swap_is_followed_at_any_delay_and_only_its_examples_go() {
    for (task, delay) in TASKS.into_iter().flat_map(|task| [5, 32, 100].map(|delay| (task, delay))) {
        let mut source = Source::new(Kind::Vector, task, 0.0);
        let model = source.train(Preset::Default);
        let (adapted, summary) = adapt(&model, &source.draw(200, SWAPPED), delay);
        assert!(source.accuracy(&adapted, SWAPPED) > 0.97, "{task}, {delay}");
        assert!(summary.forgotten.abs_diff(TRAINED / 3 * 2) <= 8, "{task}, {delay}: {}", summary.forgotten);
    }
}

#[test]
fn frozen_branches_do_not_hold_on_to_the_old_meaning() {
    let presets = [Preset::Fast, Preset::Default, Preset::Best];
    for (task, preset) in TASKS.into_iter().flat_map(|task| presets.map(|preset| (task, preset))) {
        let mut source = Source::new(Kind::Text, task, 0.0);
        let (adapted, _) = adapt(&source.train(preset), &source.draw(200, SWAPPED), 32);
        let saved = Model::from_bytes(&adapted.to_bytes().unwrap()).unwrap();
        let accuracy = source.accuracy(&saved, SWAPPED);
        assert!(accuracy > 0.95, "{task}, {preset}: {accuracy}");
    }
}

#[test]
fn a_boundary_that_keeps_turning_is_followed_with_a_bounded_store() {
    let mut rng = Rng::seed_from_u64(3);
    let mut example = |row: u64| {
        let [x, y] = [(); 2].map(|()| rng.random_range(-1.0..1.0f32));
        let (sin, cos) = (row as f32 / 1500.0).sin_cos();
        let class = target(Task::Class, usize::from(x * cos + y * sin > 0.0));
        Example::new(Id::Row(row), Input::Vector(vec![x, y]), class)
    };
    let mut data = dataset(Kind::Vector, Task::Class, 0, 0);
    data.examples = (1..=300).map(&mut example).collect();
    let stream = Vec::from_iter((301..5000).map(example));
    let (adapted, summary) = adapt(&train(&data, Method::Blend), &stream, 128);
    assert!(summary.score.unwrap() > 0.88, "{summary:?}");
    assert!(adapted.info().unwrap().stored_examples <= 2048 + 128);
}

#[test]
fn examples_come_back_when_a_swap_is_undone() {
    for task in TASKS {
        let mut source = Source::new(Kind::Vector, task, 0.0);
        let model = source.train(Preset::Default);
        let (adapted, summary) =
            adapt(&model, &[source.draw(300, SWAPPED), source.draw(240, USUAL)].concat(), 32);
        assert!(source.accuracy(&adapted, USUAL) > 0.97, "{task}");
        // Only the two swapped topics of the 300 rows are still out, less any that the winner began with.
        assert!(summary.forgotten.abs_diff(200) <= 40, "{task}: {}", summary.forgotten);
    }
}
