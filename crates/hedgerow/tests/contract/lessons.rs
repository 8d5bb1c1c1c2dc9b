//! What one lesson does to a model.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hedgerow::{
    Dataset, ErrorKind, Example, Id, Input, Kind, Learned, Method, Model, Monitor, Observer, Preset, Target,
    Task, TrainOptions,
};
use hedgerow_nn::Rng;
use rand::{RngExt, SeedableRng};

use crate::made_up::{assert_alike, dataset, examples, options, predict, score, target, train, with_preset};
use crate::sequences::{Source, judge};

fn teach(model: &mut Model, examples: &[Example]) -> Learned {
    model.learn(examples, &Monitor::default()).unwrap()
}

fn vectors(task: Task, examples: Vec<Example>) -> Dataset {
    Dataset { examples, ..dataset(Kind::Vector, task, 0, 0) }
}

fn noisy_model() -> (Model, Source) {
    let mut source = Source { kind: Kind::Vector, task: Task::Class, rng: Rng::seed_from_u64(1) };
    (train(&vectors(Task::Class, source.fair(500)), Method::Blend), source)
}

fn fast_model(data: &Dataset) -> Model {
    let options = TrainOptions { epochs: Some(2), ..with_preset(Kind::Text, Method::Blend, Preset::Fast) };
    Model::train(data, &options, &Monitor::default()).unwrap()
}

#[test]
fn mistakes_that_are_noise_count_little_but_each_is_answered_as_taught() {
    let (mut model, mut source) = noisy_model();
    let test = source.fair(2000);
    let (accuracy, error) = judge(&model, &test);
    for _ in 0..5 {
        let mistakes = source.mistakes(&model, 1000);
        assert!(teach(&mut model, &mistakes).correction_weight.unwrap() < 0.5);
        assert_eq!(score(&model, &mistakes), 1.0);
    }
    let now = judge(&model, &test);
    assert!(now.0 > accuracy - 0.01 && now.1 < error + 0.03, "{accuracy} and {error} became {now:?}");
}

#[test]
fn fair_rows_calibrate_the_model_even_if_they_come_one_by_one() {
    let (mut model, mut source) = noisy_model();

    assert_eq!(teach(&mut model, &source.fair(200)).correction_weight, None);
    let mut teach_singly = |rows| {
        source.fair(rows).chunks(1).for_each(|row| drop(teach(&mut model, row)));
        let info = model.info().unwrap();
        (info.held_out.unwrap().rows, info.corrections)
    };
    assert_eq!((teach_singly(99), teach_singly(1)), ((700, 99), (800, 0)));
}

#[test]
fn the_score_before_and_after_is_that_of_fair_rows() {
    let mut source = Source { kind: Kind::Vector, task: Task::Class, rng: Rng::seed_from_u64(2) };
    let data = vectors(Task::Class, source.fair(500));
    let mut model = train(&data, Method::Blend);
    let (info, mistakes) = (model.info().unwrap(), source.mistakes(&model, 500));
    let first = teach(&mut model, &mistakes).held_out.unwrap();
    assert_eq!((first.metric.as_str(), first.rows), ("accuracy", 500));
    assert_eq!((first.before, &info.held_out), (info.training.validation.headline()[0].1, &None));
    assert_eq!(model.info().unwrap().held_out.unwrap().headline()[0].1, first.after);

    // With its labels put right, the model is all but perfect, and says so.
    let topic = |example: &Example| match &example.input {
        Input::Vector(values) => hedgerow_nn::math::argmax(values),
        _ => unreachable!(),
    };
    let right =
        |example: &Example| Example { target: target(Task::Class, topic(example)), ..example.clone() };
    let second = teach(&mut model, &Vec::from_iter(data.examples.iter().map(right))).held_out.unwrap();
    assert!(first.after < 0.85 && second.after > 0.98, "{first:?}, {second:?}");
}

/// Rows of `flags` categories. The first makes "red" likelier, but no row is sure.
fn customers(flags: usize, rows: u64, rng: &mut Rng) -> Vec<Example> {
    let customer = |row| {
        let values = Vec::from_iter((0..flags).map(|_| f32::from(rng.random_bool(0.5))));
        let is_red = rng.random_bool(0.15 + 0.2 * f64::from(values[0]));
        Example::new(Id::Row(row), Input::Vector(values), target(Task::Class, usize::from(!is_red)))
    };
    (1..=rows).map(customer).collect()
}

#[test]
fn inputs_that_repeat_with_mixed_outcomes_are_counts() {
    // With four flags every input is common. With ten, most have been seen once or never.
    for flags in [4, 10] {
        let mut rng = Rng::seed_from_u64(3);
        let mut model = train(&vectors(Task::Class, customers(flags, 800, &mut rng)), Method::Blend);
        let test = customers(flags, 2000, &mut rng);
        let (accuracy, error) = judge(&model, &test);
        let learned = teach(&mut model, &customers(flags, 400, &mut rng));
        assert_eq!((learned.added, learned.corrected), (400, 0));
        let now = judge(&model, &test);
        assert!(now.0 > accuracy - 0.01 && now.1 < error + 0.02, "{accuracy} and {error} became {now:?}");
    }
}

#[test]
fn among_counts_a_single_example_is_still_corrected() {
    let mut rows = customers(4, 800, &mut Rng::seed_from_u64(4));
    rows[0] = Example::new(Id::Row(1), Input::Vector(vec![0.0, 0.5, 0.0, 0.0]), target(Task::Class, 1));
    let mut model = train(&vectors(Task::Class, rows.clone()), Method::Blend);
    let red =
        Vec::from_iter(rows[..2].iter().map(|it| Example { target: target(Task::Class, 0), ..it.clone() }));
    let learned = teach(&mut model, &red);
    assert_eq!((learned.corrected, learned.added), (1, 1));
    assert_eq!(
        Vec::from_iter(predict(&model, &red).iter().map(|it| it.label())),
        [Some("red"), Some("green")]
    );
}

#[test]
fn a_correction_holds_for_all_copies_of_an_example() {
    let mut data = dataset(Kind::Vector, Task::Class, 90, 1);
    (1..6).for_each(|row| data.examples[row] = data.examples[0].clone());
    data.examples[7].input = data.examples[6].input.clone();
    let mut model = train(&data, Method::Blend);
    let blue = [0, 6].map(|row| Example { target: target(Task::Class, 2), ..data.examples[row].clone() });
    assert_eq!(teach(&mut model, &blue).corrected, 2);
    assert_eq!(score(&model, &blue), 1.0);
}

#[test]
fn a_lesson_with_one_rating_keeps_the_others() {
    let data = dataset(Kind::Vector, Task::Rating, 90, 1);
    let rated =
        |ratings: [f32; 2]| Example { target: Target::Ratings(ratings.into()), ..data.examples[0].clone() };
    let both = [rated([2.0, f32::NAN]), rated([f32::NAN, 90.0])];
    for rows_in_a_lesson in [1, 2] {
        let mut model = train(&data, Method::Blend);
        both.chunks(rows_in_a_lesson).for_each(|rows| assert_eq!(teach(&mut model, rows).corrected, 1));
        let ratings = predict(&model, &both)[0].values().values().to_vec();
        assert!((ratings[0] - 2.0).abs() < 0.1 && (ratings[1] - 90.0).abs() < 0.5, "{ratings:?}");
        assert!(model.info().unwrap().outputs.iter().all(|output| output.examples == 90));
    }
}

#[test]
fn weights_mean_the_same_in_training_and_in_lessons() {
    let answers = |unit: f32, lesson_has_weights: bool| {
        let mut source = Source { kind: Kind::Vector, task: Task::Class, rng: Rng::seed_from_u64(5) };
        let (mut first, mut more) = (source.fair(200), source.fair(200));
        for (row, example) in
            first.iter_mut().chain(more.iter_mut().filter(|_| lesson_has_weights)).enumerate()
        {
            example.weight = unit * [0.5, 1.5][row % 2];
        }
        let mut model = train(&vectors(Task::Class, first), Method::Blend);
        teach(&mut model, &more);
        predict(&model, &source.fair(30))
    };
    for lesson_has_weights in [true, false] {
        assert_alike(&answers(1024.0, lesson_has_weights), &answers(1.0, lesson_has_weights));
    }
}

#[test]
fn balanced_classes_stay_balanced() {
    // One row in ten is red, and the classes overlap, so only balance gets half of the answers for red.
    let mut rng = Rng::seed_from_u64(6);
    let mut draw = |rows: u64, one_in: u64| {
        let example = |row| {
            let class = usize::from(row % one_in > 0);
            let value = class as f32 + rng.random_range(-1.0..1.0) + rng.random_range(-1.0..1.0);
            Example::new(Id::Row(row), Input::Vector(vec![value]), target(Task::Class, class))
        };
        Vec::from_iter((0..rows).map(example))
    };
    let options = TrainOptions { balance: true, ..options(Kind::Vector, Method::Blend) };
    let mut model =
        Model::train(&vectors(Task::Class, draw(300, 10)), &options, &Monitor::default()).unwrap();
    teach(&mut model, &draw(1500, 10));
    let red = predict(&model, &draw(1000, 2)).iter().filter(|it| it.label() == Some("red")).count();
    assert!((400..600).contains(&red), "{red}");
}

#[test]
fn a_class_that_is_forgotten_is_not_predicted_until_it_is_taught_again() {
    for task in [Task::Class, Task::Multilabel] {
        let data = dataset(Kind::Text, task, 330, 1);
        let red = Vec::from_iter(data.examples.iter().step_by(3).cloned());
        for mut model in [fast_model(&data), train(&data, Method::Blend)] {
            model.forget(&Vec::from_iter(red.iter().map(|it| &it.input)), &Monitor::default()).unwrap();
            let mut model = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
            assert!(predict(&model, &red).iter().all(|it| it.values().get("red") == Some(0.0)));
            teach(&mut model, &red[..40]);
            assert!(predict(&model, &red[40..]).iter().all(|it| it.values().ranked()[0].0 == "red"));
        }
    }
}

#[test]
fn a_fast_model_that_is_grown_by_lessons_tells_how_a_text_opens() {
    // The same words in both classes, so that their mean says nothing.
    let texts = |rows, seed| {
        let mut data = dataset(Kind::Text, Task::Class, rows, seed);
        for (row, example) in data.examples.iter_mut().enumerate() {
            let Input::Text(text) = &example.input else { unreachable!() };
            example.input = format!("{} {}", ["we have", "have we"][row % 2], text.text).into();
            example.target = target(Task::Class, row % 2);
        }
        data
    };
    let mut model = fast_model(&texts(60, 1));
    teach(&mut model, &texts(400, 2).examples);
    assert!(score(&model, &texts(200, 3).examples) > 0.95);
}

/// Stops a job at one of its checks.
struct Stopper {
    checks_left: AtomicUsize,
    panics: bool,
}

impl Observer for Stopper {
    fn interrupted(&self) -> bool {
        let count_down = |left: usize| left.checked_sub(1);
        let is_time =
            self.checks_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count_down).is_err();
        if is_time && self.panics {
            // Unlike `panic!`, this prints nothing.
            std::panic::resume_unwind(Box::new(()));
        }
        is_time
    }
}

#[test]
fn a_lesson_that_is_stopped_at_any_step_changes_nothing() {
    for panics in [false, true] {
        let (mut model, mut source) = noisy_model();
        let lesson = [source.mistakes(&model, 300), examples(Kind::Vector, (3, 3), 5, 2)].concat();
        let (bytes, mut undisturbed) = (model.to_bytes().unwrap(), noisy_model().0);
        teach(&mut undisturbed, &lesson);
        let stops = (0..).take_while(|&checks| {
            let monitor = Monitor::new(Arc::new(Stopper { checks_left: checks.into(), panics }));
            let is_done =
                matches!(catch_unwind(AssertUnwindSafe(|| model.learn(&lesson, &monitor))), Ok(Ok(_)));
            assert!(is_done || model.to_bytes().unwrap() == bytes, "stopped at check {checks}");
            !is_done
        });
        assert!(stops.count() > 2, "some stops come after the encoding");
        assert!(model.to_bytes().unwrap() == undisturbed.to_bytes().unwrap());
    }
}

#[test]
fn a_lesson_is_only_for_the_model_that_made_it() {
    let (data, monitor) = (dataset(Kind::Vector, Task::Class, 60, 1), Monitor::default());
    let new = dataset(Kind::Vector, Task::Class, 3, 2).examples;
    let refuses = |model: &mut Model, maker: &Model| {
        let (lesson, bytes) = (maker.lesson(&new[2..], &monitor).unwrap(), model.to_bytes().unwrap());
        let kind = model.absorb(&lesson, &monitor).err().map(|error| error.kind());
        kind == Some(ErrorKind::Usage) && model.to_bytes().unwrap() == bytes
    };
    let mut maker = train(&data, Method::Blend);
    let mut relabelled = data.clone();
    relabelled.examples[0].target = target(Task::Class, 1);
    for other in
        [dataset(Kind::Vector, Task::Class, 60, 3), relabelled, dataset(Kind::Series, Task::Class, 60, 1)]
    {
        assert!(refuses(&mut train(&other, Method::Blend), &maker));
    }
    let copy = |model: &Model| Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    assert!(!refuses(&mut copy(&maker), &maker));

    let mut fork = copy(&maker);
    teach(&mut maker, &new[..1]);
    teach(&mut fork, &new[1..2]);
    assert!(refuses(&mut fork, &maker));
}

#[test]
fn another_spelling_of_a_taught_class_is_that_class_in_lessons_streams_and_evaluations() {
    let quiet = Monitor::default();
    let mut model = train(&dataset(Kind::Text, Task::Class, 30, 0), Method::Blend);
    let example = |text: &str, class: &str| [Example::new(Id::Row(1), text, Target::Class(class.into()))];
    assert_eq!(teach(&mut model, &example("thanks a lot", "praise")).new_classes, ["praise"]);
    assert!(teach(&mut model, &example("well done", "Praise")).new_classes.is_empty());

    let options = hedgerow::WatchOptions { adapt: true, ..Default::default() };
    let mut watcher = hedgerow::Watcher::new(&model, options).unwrap();
    watcher.observe(&mut model, &example("well done", "PRAISE"), &quiet).unwrap();
    assert_eq!(watcher.finish(&mut model, &quiet).unwrap().score, Some(1.0));
    assert_eq!(model.outputs().len(), 4);
    assert_eq!(score(&model, &example("well done", "Praise.")), 1.0);
}

#[test]
fn mistakes_that_far_outnumber_the_examples_do_not_drown_them() {
    let mut source = Source { kind: Kind::Vector, task: Task::Class, rng: Rng::seed_from_u64(7) };
    let mut model = train(&vectors(Task::Class, source.fair(100)), Method::Blend);
    let (test, mistakes) = (source.fair(1000), source.mistakes(&model, 6000));
    let before = score(&model, &test);
    teach(&mut model, &mistakes);
    let after = score(&model, &test);
    assert!(after > before - 0.02, "{before} became {after}");
}

#[test]
fn a_few_changes_of_mind_undo_no_other_correction_and_can_be_settled() {
    let (mut model, mut source) = noisy_model();
    let mistakes = source.mistakes(&model, 500);
    teach(&mut model, &mistakes);
    let relabelled = |it: &Example| {
        let other =
            [0, 1].map(|class| target(Task::Class, class)).into_iter().find(|other| *other != it.target);
        Example { target: other.unwrap(), ..it.clone() }
    };
    let disputed = Vec::from_iter(mistakes[..4].iter().map(relabelled));
    let learned = teach(&mut model, &[&mistakes[..], &disputed].concat());
    assert_eq!((learned.added, learned.confirmed), (8, mistakes.len() - 4));
    assert_eq!(score(&model, &mistakes[4..]), 1.0);

    assert_eq!(teach(&mut model, &disputed[..1]).corrected, 1);
    assert_eq!(score(&model, &disputed[..1]), 1.0);
}
