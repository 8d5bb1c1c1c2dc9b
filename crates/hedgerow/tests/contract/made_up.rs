//! Small data of every kind, in which three topics are easy to tell apart.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use hedgerow::read::Schema;
use hedgerow::{
    Backbone, Dataset, Example, Id, Image, Input, Kind, Method, Model, Monitor, Prediction, Preset, Series,
    Target, Task, TrainOptions,
};
use hedgerow_nn::{Matrix, Rng};
use rand::{RngExt, SeedableRng};

pub const TOPICS: [&str; 4] = ["red", "green", "blue", "new"];

/// An input about one of the [`TOPICS`].
pub fn input(kind: Kind, topic: usize, rng: &mut Rng) -> Input {
    let mut noise = || rng.random_range(-0.3..0.3f32);
    match kind {
        Kind::Text => {
            let keys = ["good great love", "bad never hate", "house water city", "music time people"][topic];
            let fillers = ["the", "a", "of", "is", "and", "we", "it", "this", "on", "for", "with", "that"];
            let mut filler = || fillers[rng.random_range(0..fillers.len())];
            format!("{} {} {keys}, {} {} {}.", filler(), filler(), filler(), filler(), filler()).into()
        }
        Kind::Image => {
            let stripe = |x: u32, y: u32| [x / 2, y / 2, x / 2 + y / 2, x / 6][topic] % 2;
            let pixel = |x, y| image::Luma([(60.0 + 120.0 * stripe(x, y) as f32 + 100.0 * noise()) as u8]);
            Input::Image(Image::Pixels(Arc::new(image::GrayImage::from_fn(12, 12, pixel).into())))
        }
        Kind::Series => {
            let values =
                (0..32).map(|step| (step as f32 * 0.4 * (topic + 1) as f32).sin() + noise()).collect();
            Input::Series(Series { values: Matrix::new(1, 32, values) })
        }
        Kind::Vector => Input::Vector((0..6).map(|axis| f32::from(axis == topic) + noise()).collect()),
    }
}

pub fn target(task: Task, topic: usize) -> Target {
    match task {
        Task::Class | Task::Mask => Target::Class(TOPICS[topic].into()),
        Task::Multilabel => {
            Target::Labels([TOPICS[topic], "odd"][..1 + topic % 2].iter().map(|&it| it.into()).collect())
        }
        Task::Rating => Target::Ratings(vec![topic as f32, 100.0 - 10.0 * (topic % 2) as f32]),
    }
}

/// `rows` examples of the first three topics in turn.
pub fn dataset(kind: Kind, task: Task, rows: usize, seed: u64) -> Dataset {
    let mut rng = Rng::seed_from_u64(seed);
    let example =
        |row| Example::new(Id::Row(row as u64 + 1), input(kind, row % 3, &mut rng), target(task, row % 3));
    let targets =
        if task == Task::Rating { vec!["first".into(), "second".into()] } else { vec!["label".into()] };
    Dataset {
        schema: Schema::new(kind, task, targets),
        examples: (0..rows).map(example).collect(),
        notes: Vec::new(),
    }
}

/// `rows` examples of one topic, labelled as another.
pub fn examples(kind: Kind, (topic, label): (usize, usize), rows: u64, seed: u64) -> Vec<Example> {
    let mut rng = Rng::seed_from_u64(seed);
    (1..=rows)
        .map(|row| Example::new(Id::Row(row), input(kind, topic, &mut rng), target(Task::Class, label)))
        .collect()
}

/// Options that download nothing.
pub fn options(kind: Kind, method: Method) -> TrainOptions {
    static TEXT_BACKBONE: LazyLock<String> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("backbone-{}", std::process::id()));
        hedgerow_fixtures::text_backbone(&folder);
        folder.display().to_string()
    });
    let backbone = if kind == Kind::Text { Backbone::Named(TEXT_BACKBONE.clone()) } else { Backbone::None };
    TrainOptions { method, backbone, ..TrainOptions::default() }
}

/// The same under a preset. Any but the default has a backbone for pictures, and scales them to four patches.
pub fn with_preset(kind: Kind, method: Method, preset: Preset) -> TrainOptions {
    static IMAGE_BACKBONE: LazyLock<String> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("pictures-{}", std::process::id()));
        hedgerow_fixtures::image_backbone(&folder);
        folder.display().to_string()
    });
    let options = TrainOptions { preset, ..options(kind, method) };
    match (kind, preset) {
        (Kind::Image, Preset::Fast | Preset::Best) => TrainOptions {
            backbone: Backbone::Named(IMAGE_BACKBONE.clone()),
            image_size: Some(56),
            ..options
        },
        _ => options,
    }
}

pub fn train(dataset: &Dataset, method: Method) -> Model {
    Model::train(dataset, &options(dataset.schema.kind, method), &Monitor::default()).unwrap()
}

pub fn predict(model: &Model, examples: &[Example]) -> Vec<Prediction> {
    let inputs: Vec<&Input> = examples.iter().map(|example| &example.input).collect();
    model.predict_all(&inputs).unwrap().into_iter().map(Result::unwrap).collect()
}

/// The model's main figure on `examples`: accuracy, macro-F1 or the first rating's correlation.
pub fn score(model: &Model, examples: &[Example]) -> f32 {
    model.evaluate(examples, &Monitor::default()).unwrap().0.headline()[0].1
}

pub fn assert_alike(found: &[Prediction], expected: &[Prediction]) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        let mut pairs = found.values().values().iter().zip(expected.values().values());
        assert!(pairs.all(|(a, b)| (a - b).abs() < 2e-3 * b.abs().max(1.0)), "{found:?} is not {expected:?}");
    }
}
