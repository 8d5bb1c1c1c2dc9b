//! Models that the first release saved must open, whole, for good. `README.md` says what each one holds.

mod compare;
mod damaged;
mod edits;
mod models;

use std::fs;

use hedgerow::{Answer, Dataset, Example, Id, Input, Model, ModelFile, Monitor, Prediction, Target, Task};
use image::{DynamicImage, GenericImageView};
use serde_json::Value;

use self::compare::{differences, printed};
use self::models::Released;

/// CPUs add in different orders, and a last bit can tip the rounding of a feature to 8 bits.
const TOLERANCE: f64 = 1e-3;
/// The same can tip the pixels where two classes tie, of the 1,728 in a mask.
const TIED_PIXELS: usize = 2;
/// Teaching fits the blend again, which may tip a close call but not an answer as sure as this.
const SURE: f32 = 0.9;
const NEW_CLASS: &str = "larch";

fn predict(model: &Model, examples: &[Example]) -> Vec<Prediction> {
    let inputs: Vec<&Input> = examples.iter().map(|example| &example.input).collect();
    model.predict_all(&inputs).unwrap().into_iter().map(Result::unwrap).collect()
}

fn draw(model: &Model, released: &Released) -> DynamicImage {
    model.segmenter().unwrap().predict(&[&released.picture()]).next().unwrap().unwrap()
}

fn describe(model: &Model) -> Value {
    match model.segmenter() {
        Some(segmenter) => printed(&segmenter.info()),
        None => printed(&model.info().unwrap()),
    }
}

fn saved_and_opened(model: &Model) -> Model {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("again.hedgerow");
    model.save(&path, &Monitor::default()).unwrap();
    Model::load(&path).unwrap()
}

/// The lines of `hedgerow predict --json`.
fn lines(model: &Model, examples: &[Example]) -> Value {
    let line = |(example, prediction): (&Example, Prediction)| {
        let mut line = printed(&prediction);
        line["id"] = printed(&example.id);
        line
    };
    examples.iter().zip(predict(model, examples)).map(line).collect()
}

#[test]
fn each_gives_the_answers_that_it_gave() {
    let mut faults = Vec::new();
    // A journal is learned again as the model opens, so its scores follow today's learning.
    for released in Released::predictors().iter().filter(|released| released.journal().is_none()) {
        let model = released.load();
        let new = lines(&model, &released.inputs(&model));
        let by_kernel = released.predictions().map(|old| differences(&old, &new, TOLERANCE));
        let fewest = by_kernel.into_iter().min_by_key(Vec::len).unwrap();
        faults.extend(fewest.iter().map(|fault| format!("{}{fault}", released.name)));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn each_draws_the_mask_that_it_drew() {
    for released in Released::all().iter().filter(|released| released.draws_masks()) {
        let new = draw(&released.load(), released);
        let changed = released.masks().map(|old| {
            assert_eq!((new.dimensions(), new.color()), (old.dimensions(), old.color()), "{}", released.name);
            old.pixels().zip(new.pixels()).filter(|(old, new)| old != new).count()
        });
        assert!(changed.iter().any(|&count| count <= TIED_PIXELS), "{}: {changed:?}", released.name);
    }
}

#[test]
fn each_has_the_description_that_it_had() {
    for released in Released::all() {
        let mut old = released.info();
        old.as_object_mut().unwrap().remove("format");
        if released.journal().is_some() {
            old.as_object_mut().unwrap().remove("branches");
        }
        // Nothing here is computed but the branches' weights, which are means of a few numbers.
        let faults = differences(&old, &describe(&released.load()), 1e-6);
        assert!(faults.is_empty(), "{}: {faults:#?}", released.name);
    }
}

#[test]
fn each_is_the_same_once_saved_again() {
    for released in Released::all() {
        let model = released.load();
        let again = saved_and_opened(&model);
        assert_eq!(describe(&again), describe(&model), "{}", released.name);
        assert_eq!(again.schema(), model.schema(), "{}", released.name);
        if released.draws_masks() {
            assert!(draw(&again, &released) == draw(&model, &released), "{}", released.name);
        } else {
            let inputs = released.inputs(&model);
            assert_eq!(predict(&again, &inputs), predict(&model, &inputs), "{}", released.name);
        }
    }
}

#[test]
fn each_explains_its_answer() {
    for released in Released::predictors() {
        let model = released.load();
        let input = released.inputs(&model).remove(0).input;
        let explanation = model.explain(&input).unwrap();
        let answer = printed(&model.predict(input).unwrap());
        let faults = differences(&answer, &printed(&explanation.prediction), TOLERANCE);
        assert!(faults.is_empty(), "{}: {faults:#?}", released.name);
        assert!(explanation.regions.iter().any(|region| region.weight != 0.0), "{}", released.name);
        assert!(!explanation.neighbours.is_empty(), "{}", released.name);
    }
}

/// A target that the model does not give for the first of these predictions.
fn correction(task: Task, predictions: &[Prediction]) -> Target {
    match task {
        Task::Class => Target::Class(NEW_CLASS.into()),
        Task::Multilabel => Target::Labels(vec![NEW_CLASS.into()]),
        _ => {
            // Another input's ratings lie within the range that the model answers in.
            let first_rating = |prediction: &Prediction| prediction.values().values()[0];
            let gap = |other: &Prediction| (first_rating(other) - first_rating(&predictions[0])).abs();
            let furthest = predictions.iter().max_by(|a, b| gap(a).total_cmp(&gap(b))).unwrap();
            Target::Ratings(furthest.values().values().to_vec())
        }
    }
}

#[test]
fn each_can_be_taught_and_saved() {
    let mut sure_answers = 0;
    for released in Released::predictors() {
        let name = &released.name;
        let mut model = released.load();
        let inputs = released.inputs(&model);
        let before = predict(&model, &inputs);
        let target = correction(model.schema().task, &before);
        let lesson = Example::new(Id::Row(1), inputs[0].input.clone(), target.clone());
        model.learn(&[lesson], &Monitor::default()).unwrap();

        let after = predict(&model, &inputs);
        match (&after[0].answer, &target) {
            (Answer::Ratings { ratings, .. }, Target::Ratings(taught)) => {
                let miss = |ratings: &[f32]| (ratings[0] - taught[0]).abs();
                assert!(miss(ratings.values()) < 0.2 * miss(before[0].values().values()), "{name}");
            }
            (Answer::Labels { labels, .. }, _) => assert_eq!(labels, &[NEW_CLASS], "{name}"),
            _ => assert_eq!(after[0].label(), Some(NEW_CLASS), "{name}"),
        }
        for (before, after) in before.iter().zip(&after).skip(1) {
            if matches!(before.answer, Answer::Class { confidence, .. } if confidence >= SURE) {
                assert_eq!(after.label(), before.label(), "{name}");
                sure_answers += 1;
            }
        }
        assert_eq!(predict(&saved_and_opened(&model), &inputs), after, "{name}");
    }
    assert!(sure_answers > 0);
}

/// Stored examples are known by a hash of their input, so this fails if that hash changes.
#[test]
fn what_was_taught_is_still_known() {
    for released in ["text-fast-taught", "image-fast-taught", "text-fast-journal"].map(Released::named) {
        let mut model = released.load();
        let taught = released.examples(&model, "taught.csv");
        for (example, prediction) in taught.iter().zip(predict(&model, &taught)) {
            assert_eq!(prediction.label(), Some(example.target.labels()[0].as_str()), "{}", released.name);
        }
        let learned = model.learn(&taught, &Monitor::default()).unwrap();
        assert_eq!((learned.confirmed, learned.added), (taught.len(), 0), "{}", released.name);
    }
}

/// The same for the hashes of numbers.
#[test]
fn what_it_was_trained_on_is_still_known() {
    for released in ["series-regional", "vector-one-class"].map(Released::named) {
        let mut model = released.load();
        let trained = released.examples(&model, "trained.csv");
        let learned = model.learn(&trained, &Monitor::default()).unwrap();
        assert_eq!((learned.confirmed, learned.added), (3, 0), "{}", released.name);
    }
}

#[test]
fn a_journal_keeps_its_labels_and_can_be_continued_and_folded_in() {
    let released = Released::named("text-fast-journal");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.hedgerow");
    fs::copy(released.path(), &path).unwrap();
    assert!(!Model::load(&path).unwrap().outputs().contains(&"yew".into()));
    fs::copy(released.journal().unwrap(), folder.path().join("model.hedgerow.journal")).unwrap();

    let [old, _] = released.predictions();
    let assert_old_labels = |model: &Model| {
        let new = predict(model, &released.inputs(model));
        let old_labels = old.as_array().unwrap().iter().map(|line| line["label"].as_str());
        assert_eq!(Vec::from_iter(new.iter().map(Prediction::label)), Vec::from_iter(old_labels));
    };
    let monitor = Monitor::default();
    let (mut file, model) = ModelFile::open(&path, &monitor).unwrap();
    assert_old_labels(&model);

    let text = "Quick brown foxes jump";
    let example = Example::new(Id::Row(1), text, Target::Class(NEW_CLASS.into()));
    file.record(&model.lesson(&[example], &monitor).unwrap()).unwrap();
    drop(file);
    let (mut file, continued) = ModelFile::open(&path, &monitor).unwrap();
    file.save(&continued).unwrap();
    let folded = Model::from_bytes(&fs::read(&path).unwrap()).unwrap();
    for model in [continued, folded, Model::load(&path).unwrap()] {
        assert_old_labels(&model);
        assert_eq!(model.predict(text).unwrap().label(), Some(NEW_CLASS));
    }
}

#[test]
fn labelled_files_are_read_as_the_training_file_was() {
    let first_example = |name: &str| {
        let released = Released::named(name);
        released.examples(&released.load(), "inputs.csv").remove(0)
    };
    assert_eq!(first_example("text-blend").group.as_deref(), Some("A350"));

    let released = Released::named("series-idn");
    let examples = released.examples(&released.load(), "inputs.csv");
    assert_eq!(examples[3].target, Target::Labels(vec!["ash".into(), "tall".into()]));

    // Windows of 8 days, labelled by the next day, with 3% counting as flat. The day comes first in a date,
    // or else February would be sorted before the second of January.
    let dates = (2..=11).map(|day| format!("{day:02}/01/2021")).chain(["01/02/2021".into()]);
    let prices = [100, 100, 100, 100, 100, 100, 100, 100, 102, 110, 100];
    let rows = dates.zip(prices).map(|(date, price)| [date, price.to_string(), "0".into()]);
    let names = ["date", "price", "mood"].map(String::from).into();
    let model = Released::named("series-trend").load();
    let windows = Dataset::from_table(names, rows, Some(model.schema()), &Default::default()).unwrap();
    let trends: Vec<_> = windows.examples.iter().flat_map(|example| example.target.labels()).collect();
    assert_eq!(trends, ["flat", "increase", "decrease"]);
}
