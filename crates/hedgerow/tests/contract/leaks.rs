//! Validation figures and confidence must not be flattered by near copies, groups or the future.

use std::sync::Arc;

use hedgerow::{Answer, Dataset, Example, Image, Input, Issue, Kind, Method, Monitor, Task, audit, crossval};
use hedgerow_nn::Rng;
use rand::{RngExt, SeedableRng};

use crate::made_up::{dataset, options, predict, score, target, train};

fn with_random_labels(mut data: Dataset) -> Dataset {
    let mut rng = Rng::seed_from_u64(9);
    data.examples.iter_mut().for_each(|example| example.target = target(Task::Class, rng.random_range(0..3)));
    data
}

fn crossval_accuracy(data: &Dataset) -> (&'static str, f32) {
    let result = crossval(data, 4, &options(data.schema.kind, Method::Blend), &Monitor::default()).unwrap();
    (result.split, result.figures[0].mean)
}

#[test]
fn shuffled_labels_score_at_chance_even_when_every_row_has_a_near_copy() {
    let mut data = with_random_labels(dataset(Kind::Text, Task::Class, 400, 1));
    for (index, mut copy) in data.examples.clone().into_iter().enumerate() {
        let Input::Text(text) = &mut copy.input else { unreachable!() };
        if index % 2 == 0 {
            text.text = text.text.replace('.', "!").replace(',', "");
        }
        data.examples.push(copy);
    }
    assert!(crossval_accuracy(&data).1 < 0.45);
    for method in [Method::Blend, Method::Regional, Method::Idn] {
        let model = train(&data, method);
        assert!(model.info().unwrap().training.validation.headline()[0].1 < 0.5, "{method}");
        let predictions = predict(&model, &dataset(Kind::Text, Task::Class, 100, 2).examples);
        let confidence = |it: &hedgerow::Prediction| {
            if let Answer::Class { confidence, .. } = it.answer { confidence } else { 1.0 }
        };
        assert!(predictions.iter().map(confidence).sum::<f32>() < 48.0, "{method}");
    }
}

#[test]
fn a_picture_that_was_saved_again_is_a_near_copy() {
    let mut data = dataset(Kind::Image, Task::Class, 300, 1);
    let mut rng = Rng::seed_from_u64(1);
    let mut copies = Vec::new();
    for example in &mut data.examples {
        let pixels = image::GrayImage::from_fn(12, 12, |_, _| image::Luma([rng.random()]));
        let mut jpeg = Vec::new();
        image::codecs::jpeg::JpegEncoder::new_with_quality(&mut jpeg, 90).encode_image(&pixels).unwrap();
        example.input = Input::Image(Image::Pixels(Arc::new(pixels.into())));
        copies.push(Example { input: Input::Image(Image::Bytes(jpeg.into())), ..example.clone() });
    }
    data.examples.extend(copies);
    assert!(crossval_accuracy(&data).1 < 0.45);
    let findings = audit(&data, &options(Kind::Image, Method::Blend), &Monitor::default()).unwrap();
    assert!(findings.iter().filter(|it| it.issue == Issue::Duplicate).count() > 150);
}

/// Runs of ten nearly equal rows that share a random label.
fn runs() -> Dataset {
    let mut data = with_random_labels(dataset(Kind::Vector, Task::Class, 120, 1));
    let run = |first: &Example| {
        let nudged = |step: usize| {
            let Input::Vector(values) = &first.input else { unreachable!() };
            Example {
                input: Input::Vector(values.iter().map(|it| it + 3e-3 * step as f32).collect()),
                ..first.clone()
            }
        };
        (0..10).map(nudged).collect::<Vec<_>>()
    };
    data.examples = data.examples.iter().flat_map(run).collect();
    data
}

#[test]
fn order_groups_and_times_keep_related_rows_apart() {
    let mut scattered = runs();
    scattered.examples = (0..1200).map(|row| scattered.examples[row * 77 % 1200].clone()).collect();
    assert!(crossval_accuracy(&scattered).1 > 0.9, "with no sign of the runs, they leak");
    let (mut grouped, mut timed) = (runs(), runs());
    grouped
        .examples
        .iter_mut()
        .zip(0..)
        .for_each(|(example, row)| example.group = Some((row / 10).to_string()));
    timed.examples.iter_mut().zip(0..).for_each(|(example, row)| example.time = Some(row.into()));
    for (data, expected) in [(runs(), "stratified"), (grouped, "by group"), (timed, "forward in time")] {
        let (split, accuracy) = crossval_accuracy(&data);
        assert!(split == expected && accuracy < 0.5, "{split}: {accuracy}");
        assert!(train(&data, Method::Blend).info().unwrap().training.validation.headline()[0].1 < 0.65);
    }
}

#[test]
fn one_group_for_each_class_still_gives_a_useful_model() {
    let mut data = dataset(Kind::Vector, Task::Class, 90, 1);
    data.examples.iter_mut().for_each(|example| example.group = Some(example.target.labels()[0].clone()));
    let test = dataset(Kind::Vector, Task::Class, 30, 2).examples;
    assert_eq!(score(&train(&data, Method::Blend), &test), 1.0);
}

#[test]
fn a_table_of_categories_is_learned_from_its_counts_without_flattering_noise() {
    let table = |rows: u64, categories: u32, lean: f64, seed| {
        let rng = &mut Rng::seed_from_u64(seed);
        let example = |row| {
            let category = rng.random_range(0..categories);
            let input = Input::Vector((0..categories).map(|it| f32::from(it == category)).collect());
            let class = (category % 2 == 0) == rng.random_bool(lean);
            Example::new(hedgerow::Id::Row(row), input, hedgerow::Target::Class(class.to_string()))
        };
        Dataset { examples: (1..=rows).map(example).collect(), ..dataset(Kind::Vector, Task::Class, 0, 0) }
    };
    let validated = |model: &hedgerow::Model| model.info().unwrap().training.validation.headline()[0].1;
    let model = train(&table(1200, 12, 0.75, 1), Method::Blend);
    let accuracy = score(&model, &table(2000, 12, 0.75, 2).examples);
    assert!(accuracy > 0.72 && (validated(&model) - accuracy).abs() < 0.05, "{accuracy}");
    // With five rows to a category, a row that saw its own outcome would score about 0.7.
    assert!(validated(&train(&table(600, 120, 0.5, 3), Method::Blend)) < 0.6);
}
