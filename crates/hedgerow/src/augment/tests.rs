//! The whole GAN, on small synthetic data.

use std::sync::Arc;

use hedgerow_core::encode::Layout;
use hedgerow_nn::layers::Size;
use hedgerow_nn::loss::Loss;
use hedgerow_nn::{Matrix, Rng};
use image::{Rgb, RgbImage};
use rand::{RngExt, SeedableRng};

use super::corpus::{Corpus, Shape};
use super::networks::{Objective, codes};
use super::sampling::restrict;
use super::training::Sfgan;
use super::*;
use crate::fit::network::fixtures::Toy;
use crate::read::{ReadOptions, Schema};
use crate::{
    Dataset, ErrorKind, Example, Id, Image, Input, Kind, Model, Monitor, Series, Target, Task, TrainOptions,
};

fn quick() -> Settings {
    Settings { steps: Some(400), ..Settings::default() }
}

/// A wave of random phase around `level`.
fn wave(level: f32, rng: &mut Rng) -> Input {
    let phase = rng.random_range(0.0..6.3);
    let values = (0..12).map(|step| 1000.0 + level + (phase + step as f32 / 2.0).sin());
    Input::Series(Series { values: Matrix::new(1, 12, values.collect()) })
}

fn picture(level: f32, rng: &mut Rng) -> Input {
    let colour = Rgb([(40.0 * level) as u8, rng.random(), 30]);
    Input::Image(Image::Pixels(Arc::new(RgbImage::from_pixel(6, 5, colour).into())))
}

/// 60 examples at level 0, and then 6 at level 4.
fn skewed(input: fn(f32, &mut Rng) -> Input, task: Task, target: impl Fn(bool) -> Target) -> Dataset {
    let rng = &mut Rng::seed_from_u64(0);
    let example =
        |row| Example::new(Id::Row(row), input(if row > 60 { 4.0 } else { 0.0 }, rng), target(row > 60));
    let examples: Vec<Example> = (1..=66).map(example).collect();
    let schema = Schema::new(examples[0].input.kind(), task, vec!["level".into()]);
    Dataset { schema, examples, notes: Vec::new() }
}

fn classes(rare: &str) -> impl Fn(bool) -> Target {
    move |is_rare| Target::Class(if is_rare { rare } else { "common" }.into())
}

fn generated(dataset: &Dataset, request: Request) -> crate::Result<Generation> {
    generate(dataset, &Request { settings: quick(), ..request }, &Monitor::default())
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

fn random_corpus() -> Corpus {
    let (rng, shape) = (
        &mut Rng::seed_from_u64(1),
        Shape { size: Size { rows: 3, columns: 4 }, channels: 1, is_picture: true },
    );
    let targets = Matrix::from_rows(2, [[1.0, 0.0], [0.0, 1.0]].repeat(5));
    let strata = Strata::new(&targets, Loss::CrossEntropy);
    let maps = (0..10).map(|_| Matrix::zeros(12, 1).map(|_: f32| rng.random()));
    Corpus::new(shape, maps, targets, Loss::CrossEntropy, strata)
}

/// Compares `gradient` with the slope of `loss` at every `stride`th of `values`.
fn assert_slopes(values: &[f32], gradient: &[f32], stride: usize, mut loss: impl FnMut(Vec<f32>) -> f32) {
    for index in (0..values.len()).rev().step_by(stride) {
        let [below, at, above] = [-2e-3, 0.0, 2e-3].map(|step| {
            let mut moved = values.to_vec();
            moved[index] += step;
            loss(moved) / 2e-3
        });
        // At the kink of a ReLU, the slopes to the left and right differ.
        let (left, right, slope) = (at - below, above - at, gradient[index]);
        let slack = 5e-3 * (1.0 + slope.abs());
        assert!(
            (left.min(right) - slack..left.max(right) + slack).contains(&slope),
            "{index}: {slope} against {left}, {right}"
        );
    }
}

#[test]
fn gradients_through_both_networks_match_finite_differences() {
    let corpus = random_corpus();
    let (mut gan, targets) = (Sfgan::new(&corpus, &quick()), corpus.targets.select(&[0, 1]));
    let codes = codes(&targets, &mut Rng::seed_from_u64(2));
    let objective =
        Objective { realness: |_, score: f32| (0.1 * score * score, 0.2 * score), classified: (1, 0.7) };
    let pass = |gan: &Sfgan| {
        let (mut state, mut d_maps) = Default::default();
        let mut gradients = [&gan.discriminator.weights, &gan.generator.weights].map(Clone::clone);
        let maps = gan.generator.forward(&codes, &mut state);
        let loss = gan.discriminator.judge(
            maps,
            &targets,
            &objective,
            &mut Default::default(),
            Some(&mut gradients[0]),
            Some(&mut d_maps),
        );
        gan.generator.backward(&codes, &mut d_maps, &mut state, Some(&mut gradients[1]), None);
        (loss, gradients)
    };
    let [for_discriminator, for_generator] = pass(&gan).1;
    let weights = gan.generator.weights.clone();
    assert_slopes(&weights, &for_generator, 41, |moved| {
        gan.generator.weights = moved;
        pass(&gan).0
    });
    gan.generator.weights = weights;
    assert_slopes(&gan.discriminator.weights.clone(), &for_discriminator, 23, |moved| {
        gan.discriminator.weights = moved;
        pass(&gan).0
    });
}

#[test]
fn the_restriction_has_the_gradient_of_its_formula() {
    let (real, sample, mut slopes) = (Matrix::from_rows(2, [[0.0, 0.5], [2.0, -1.0]]), [0.4, 0.3], [0.0; 2]);
    assert!(!restrict(&sample, &[(0, 1), (1, 0)], &real, &mut slopes));
    assert!(restrict(&sample, &[(0, 1)], &real, &mut slopes));
    assert_slopes(&sample, &slopes, 1, |at| {
        let [a, b] = [0, 1]
            .map(|row| 1.0 / (1.0 + (at[0] - real.row(row)[0]).powi(2) + (at[1] - real.row(row)[1]).powi(2)));
        -(a / (a + b)).ln()
    });
}

#[test]
fn collapse_and_divergence_are_reported() {
    let corpus = random_corpus();
    for (weight, word) in [(0.0, "collapsed"), (f32::NAN, "diverged")] {
        let mut gan = Sfgan::new(&corpus, &quick());
        gan.generator.weights.fill(weight);
        let error = gan.check_health(&mut Rng::seed_from_u64(0)).unwrap_err();
        assert!(error.kind() == ErrorKind::Training && error.to_string().contains(word), "{error}");
    }
}

#[test]
fn samples_resemble_their_class_and_are_the_same_at_any_thread_count() {
    let dataset = skewed(wave, Task::Class, classes("rare"));
    let [one, three] =
        [1, 3].map(|threads| on_threads(threads, || generated(&dataset, Request::default()).unwrap()));
    assert_eq!(one.examples, three.examples);
    assert!(one.drawn == 54 && one.examples.len() >= 49);
    for example in &one.examples {
        let Input::Series(series) = &example.input else { panic!("not a series") };
        let level = series.values.values().iter().sum::<f32>() / 12.0 - 1000.0;
        assert!(example.target.labels() == ["rare"] && level > 2.0, "{level}");
    }
}

#[test]
fn pairs_steer_the_samples() {
    let dataset = skewed(picture, Task::Class, classes("rare"));
    let green = |input: &Input| match input {
        Input::Image(Image::Pixels(pixels)) => {
            pixels.as_bytes().iter().skip(1).step_by(3).map(|&it| u32::from(it)).sum::<u32>()
        }
        _ => panic!("not a picture"),
    };
    let mut common = dataset.examples[..60].to_vec();
    common.sort_by_key(|example| green(&example.input));
    let (dark, bright) = (common[0].id.to_string(), common[59].id.to_string());
    let [darker, brighter] = [(dark.clone(), bright.clone()), (bright, dark)].map(|pair| {
        let examples =
            generated(&dataset, Request { pairs: vec![pair], ..Request::default() }).unwrap().examples;
        assert!(examples.len() >= 90);
        examples.iter().map(|example| green(&example.input)).sum::<u32>() / examples.len() as u32
    });
    assert!(5 * brighter > 6 * darker, "{darker} and {brighter}");
}

#[test]
fn saved_examples_read_back_with_their_targets() {
    let rating = |is_rare| Target::Ratings(vec![if is_rare { 4.25 } else { 0.5 }]);
    let labels = |is_rare| {
        Target::Labels(["a", "b"][..1 + usize::from(is_rare)].iter().map(|&it| it.into()).collect())
    };
    for input in [wave, picture] {
        for (dataset, is_folder) in [
            (skewed(input, Task::Class, classes("rare")), true),
            (skewed(input, Task::Class, classes("../<b>")), false),
            (skewed(input, Task::Rating, rating), false),
            (skewed(input, Task::Multilabel, labels), false),
        ] {
            let (folder, examples) = (tempfile::tempdir().unwrap(), dataset.examples[60..].to_vec());
            let generation = Generation {
                anchors: examples.iter().map(|example| example.input.clone()).collect(),
                examples,
                drawn: 6,
                spectra: Spectra { real: vec![1.0, 0.0], generated: vec![1.0, 0.5], gap: 0.25 },
                schema: dataset.schema.clone(),
            };
            let data = generation.save(folder.path()).unwrap();
            let read = Dataset::read(&data, &ReadOptions::default()).unwrap();
            assert_eq!((data.is_dir(), read.schema.kind), (is_folder, dataset.schema.kind));
            assert_eq!(read.examples.len(), generation.examples.len());
            for (read, written) in read.examples.iter().zip(&generation.examples) {
                assert_eq!(read.target, dataset.examples[65].target);
                match (&read.input, &written.input) {
                    (Input::Image(file), Input::Image(Image::Pixels(pixels))) => {
                        assert_eq!(
                            hedgerow_core::encode::picture::decode(file).unwrap().as_bytes(),
                            pixels.as_bytes()
                        );
                    }
                    (read, written) => assert_eq!(read, written),
                }
            }
            assert!(!std::fs::read_to_string(folder.path().join(Generation::SHEET)).unwrap().contains("<b>"));
            assert_eq!(generation.save(folder.path()).unwrap_err().kind(), ErrorKind::Io);
        }
    }
}

#[test]
fn requests_that_cannot_be_met_are_refused() {
    let mut dataset = skewed(wave, Task::Class, classes("rare"));
    for request in [
        Request { classes: vec!["other".into()], ..Request::default() },
        Request { count: Some(usize::MAX), ..Request::default() },
        Request { pairs: vec![("1".into(), "67".into())], ..Request::default() },
    ] {
        assert_eq!(generated(&dataset, request).unwrap_err().kind(), ErrorKind::Usage);
    }
    dataset.schema.kind = Kind::Text;
    assert!(generated(&dataset, Request::default()).unwrap_err().to_string().contains("token vectors"));
}

#[test]
fn generated_rows_share_their_anchors_groups_and_half_their_weight() {
    let toy = Toy::spikes(80, 2, 0, &Layout::Steps, 6);
    let train = toy.labelled().select(&Vec::from_iter((0..80).filter(|row| row % 2 == 0 || *row < 8)));
    let generated = Generated::new(&train, Loss::CrossEntropy, &quick(), &Monitor::default()).unwrap();
    let joined = generated.join(&train, Loss::CrossEntropy);
    assert!(joined.groups.len() > 70 && joined.groups[44..].iter().all(|group| [1, 3, 5, 7].contains(group)));
    let (real, samples) = joined.weights.split_at(44);
    assert!(
        (real.iter().sum::<f32>() - 60.0).abs() < 1e-3 && (samples.iter().sum::<f32>() - 20.0).abs() < 1e-3
    );
}

#[test]
fn a_model_keeps_and_validates_on_real_examples_only() {
    let dataset = skewed(wave, Task::Class, classes("rare"));
    let train = |augment| {
        let options = TrainOptions {
            augment,
            method: crate::Method::Regional,
            epochs: Some(1),
            ..TrainOptions::default()
        };
        let (model, validation) = Model::train_and_validate(&dataset, &options, &Monitor::default()).unwrap();
        let info = model.info().unwrap();
        (
            (info.stored_examples, Vec::from_iter(validation.iter().map(|(index, _)| *index))),
            info.training.curves[0].epochs[0],
        )
    };
    let [none, auto, sfgan] = [Augment::None, Augment::Auto, Augment::Sfgan].map(train);
    assert_eq!(none, auto);
    assert!(sfgan.0 == none.0 && sfgan.1 != none.1);
}
