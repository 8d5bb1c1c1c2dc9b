//! What training does with its options and with uneven data.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hedgerow::{
    Backbone, Dataset, ErrorKind, Kind, Method, Model, Monitor, Observer, Target, Task, TrainOptions,
};

use crate::made_up::{dataset, examples, options, predict, score, train};

#[derive(Default)]
struct Notes(Mutex<String>);

impl Observer for Notes {
    fn note(&self, note: &str) {
        self.0.lock().unwrap().push_str(note);
    }
}

fn train_with_notes(data: &Dataset, options: &TrainOptions) -> (Model, String) {
    let notes = Arc::new(Notes::default());
    let model = Model::train(data, options, &Monitor::new(notes.clone())).unwrap();
    (model, std::mem::take(&mut notes.0.lock().unwrap()))
}

#[test]
fn text_trains_from_scratch_and_from_word_vectors() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "good 1 0 0\nbad 0 1 0\nhouse 0 0 1\nthe 0.1 0.1 0.1\n").unwrap();
    let (data, test) =
        (dataset(Kind::Text, Task::Class, 330, 1), dataset(Kind::Text, Task::Class, 30, 2).examples);
    for (backbone, word_vectors) in [(Backbone::None, None), (Backbone::Auto, Some(file.path().to_owned()))] {
        for method in [Method::Blend, Method::Regional] {
            let options = TrainOptions {
                method,
                backbone: backbone.clone(),
                word_vectors: word_vectors.clone(),
                ..Default::default()
            };
            let bytes = Model::train(&data, &options, &Monitor::default()).unwrap().to_bytes().unwrap();
            assert_eq!(score(&Model::from_bytes(&bytes).unwrap(), &test), 1.0);
        }
    }
}

#[test]
fn a_class_of_one_example_is_kept_and_reported() {
    let mut data = dataset(Kind::Vector, Task::Class, 60, 1);
    data.examples.extend(examples(Kind::Vector, (3, 3), 1, 5));
    let (model, notes) = train_with_notes(&data, &TrainOptions::default());
    assert!(notes.contains("unvalidated") && notes.contains("\"new\""), "{notes}");
    assert_eq!(predict(&model, &data.examples[60..])[0].label(), Some("new"));
}

#[test]
fn a_rare_class_is_found_and_balance_favours_it() {
    let mut data = dataset(Kind::Vector, Task::Class, 900, 1);
    data.examples.extend(examples(Kind::Vector, (3, 3), 5, 5));
    assert!(score(&train(&data, Method::Blend), &examples(Kind::Vector, (3, 3), 50, 6)) > 0.9);

    // These look just like the first class, which is ten times as common.
    data.examples.extend(examples(Kind::Vector, (0, 3), 30, 7));
    let chance_of_rare = |balance| {
        let model = Model::train(&data, &TrainOptions { balance, ..Default::default() }, &Monitor::default())
            .unwrap();
        predict(&model, &examples(Kind::Vector, (0, 0), 100, 8))
            .iter()
            .map(|it| it.values().get("new").unwrap())
            .sum::<f32>()
            / 100.0
    };
    let [natural, balanced] = [false, true].map(chance_of_rare);
    assert!(natural < 0.15 && balanced > 0.25, "{natural}, {balanced}");
}

#[test]
fn one_class_says_only_what_is_unfamiliar() {
    let data = Dataset {
        examples: examples(Kind::Series, (0, 0), 100, 1),
        ..dataset(Kind::Series, Task::Class, 0, 0)
    };
    let model = train(&data, Method::Blend);
    let unfamiliar = |topic| {
        predict(&model, &examples(Kind::Series, (topic, 0), 100, 2)).iter().filter(|it| it.unfamiliar).count()
    };
    assert!(unfamiliar(0) < 20 && unfamiliar(2) == 100);
}

#[test]
fn intervals_hold_nine_tenths_of_noisy_ratings() {
    let noisy = |seed| {
        let mut data = dataset(Kind::Vector, Task::Rating, 1500, seed);
        for (row, example) in data.examples.iter_mut().enumerate() {
            let noise = (row as f32 * 12.9898).sin();
            example.target =
                Target::Ratings(vec![(row % 3) as f32 + noise, if row % 2 == 0 { f32::NAN } else { noise }]);
        }
        data
    };
    let (evaluation, _) =
        train(&noisy(1), Method::Blend).evaluate(&noisy(2).examples, &Monitor::default()).unwrap();
    let hedgerow::metrics::Figures::Rating { ratings } = evaluation.figures else { panic!() };
    assert!(ratings.iter().all(|it| (0.86..0.94).contains(&it.covered)), "{ratings:?}");
}

#[test]
fn a_spent_time_limit_still_gives_a_model_of_every_class() {
    let mut data = dataset(Kind::Text, Task::Class, 6000, 1);
    data.examples.extend(examples(Kind::Text, (3, 3), 1, 5));
    let options = TrainOptions { time_limit: Some(Duration::ZERO), ..options(Kind::Text, Method::Blend) };
    let (model, notes) = train_with_notes(&data, &options);
    assert!(notes.contains("time limit") && model.info().unwrap().training.examples < 6000, "{notes}");
    assert_eq!(model.outputs().len(), 4);
    assert!(score(&model, &data.examples[..30]) > 0.9);
}

#[test]
fn given_validation_data_is_judged_without_its_copies_of_training_rows() {
    let data = dataset(Kind::Vector, Task::Class, 60, 1);
    let validation = [&dataset(Kind::Vector, Task::Class, 12, 2).examples, &data.examples[..5]].concat();
    let (model, notes) = train_with_notes(&data, &TrainOptions { validation, ..Default::default() });
    let info = model.info().unwrap();
    assert_eq!((info.training.validation.rows, info.stored_examples), (12, 60));
    assert!(notes.contains("5 examples"), "{notes}");
}

#[test]
fn an_observer_can_interrupt() {
    struct Impatient;
    impl Observer for Impatient {
        fn interrupted(&self) -> bool {
            true
        }
    }
    let outcome = Model::train(
        &dataset(Kind::Vector, Task::Class, 60, 1),
        &TrainOptions::default(),
        &Monitor::new(Arc::new(Impatient)),
    );
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Interrupted);
}

#[test]
fn a_model_records_its_version_backbone_options_and_data() {
    let provenance = |data: &Dataset| {
        let options = TrainOptions { balance: true, epochs: Some(2), ..options(Kind::Text, Method::Blend) };
        let bytes = Model::train(data, &options, &Monitor::default()).unwrap().to_bytes().unwrap();
        Model::from_bytes(&bytes).unwrap().info().unwrap().training.provenance.unwrap()
    };
    let mut data = dataset(Kind::Text, Task::Class, 30, 1);
    let first = provenance(&data);
    assert_eq!(first.version, env!("CARGO_PKG_VERSION"));
    assert!(first.options.balance && first.options.epochs == Some(2));
    assert_eq!(first.options.backbone, format!("backbone-{}", std::process::id()), "no path is kept");
    assert!(first.backbones[0].revision.starts_with("xxh3:"));

    data.examples.reverse();
    assert_eq!(provenance(&data), first);
    // The same inputs and the same labels, but paired otherwise.
    let [a, b] = [0, 1].map(|row| data.examples[row].target.clone());
    (data.examples[0].target, data.examples[1].target) = (b, a);
    assert_ne!(provenance(&data).data_hash, first.data_hash);
}
