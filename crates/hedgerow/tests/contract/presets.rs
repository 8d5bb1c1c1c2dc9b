//! Every job under the fast and the best preset.

use std::time::Duration;

use hedgerow::{
    Dataset, Issue, Kind, Method, Model, Monitor, Preset, SharedEncoder, Task, TrainOptions, WatchOptions,
    Watcher, audit, crossval,
};

use crate::made_up::{dataset, examples, predict, score, target, with_preset};

const PRESETS: [Preset; 2] = [Preset::Fast, Preset::Best];

fn options(preset: Preset) -> TrainOptions {
    TrainOptions { epochs: Some(2), ..with_preset(Kind::Text, Method::Blend, preset) }
}

fn texts(rows: usize, seed: u64) -> Dataset {
    dataset(Kind::Text, Task::Class, rows, seed)
}

fn has_branch(model: &Model, name: &str) -> bool {
    model.info().unwrap().branches.iter().any(|branch| branch.name.contains(name))
}

#[test]
fn a_model_explains_watches_and_learns_a_class() {
    for (preset, branch) in PRESETS.into_iter().zip(["convolution on tokens", "fine-tuned"]) {
        let (monitor, test) = (Monitor::default(), texts(300, 2).examples);
        let mut model = Model::train(&texts(700, 1), &options(preset), &monitor).unwrap();
        assert!(has_branch(&model, branch), "{:?}", model.info().unwrap().branches);

        let (explanation, new) =
            (model.explain(&test[0].input).unwrap(), examples(Kind::Text, (3, 3), 100, 3));
        assert_eq!(explanation.prediction, model.predict(test[0].input.clone()).unwrap());
        assert!(!explanation.regions.is_empty() && !explanation.neighbours.is_empty());

        let unfamiliar = |rows| predict(&model, rows).iter().filter(|it| it.unfamiliar).count();
        assert!(unfamiliar(&test) < 40 && unfamiliar(&new) > 90, "{preset}");
        let mut watcher = Watcher::new(&model, WatchOptions::default()).unwrap();
        assert!(watcher.observe(&mut model, &test, &monitor).unwrap().is_empty());
        assert_eq!(watcher.observe(&mut model, &new, &monitor).unwrap().len(), 1);

        model.learn(&new[..50], &monitor).unwrap();
        assert!(score(&model, &[&test, &new[50..]].concat()) > 0.95, "{preset}");
    }
}

#[test]
fn data_is_cross_validated_audited_and_encoded_in_parts() {
    for preset in PRESETS {
        let (mut data, options, monitor) = (texts(400, 1), options(preset), Monitor::default());
        assert!(crossval(&data, 2, &options, &monitor).unwrap().figures[0].mean > 0.9);

        let shared = SharedEncoder::fit(&data, 400, &options, &monitor).unwrap();
        let shared = SharedEncoder::from_bytes(&shared.to_bytes().unwrap()).unwrap();
        let parts =
            Vec::from_iter(data.examples.chunks(250).map(|part| shared.encode(part, &monitor).unwrap()));
        assert!(score(&shared.train(parts, &options, &monitor).unwrap(), &texts(60, 2).examples) > 0.9);

        data.examples[6].target = target(Task::Class, 1);
        let worst = audit(&data, &options, &monitor).unwrap().remove(0);
        assert_eq!((worst.index, worst.issue), (6, Issue::Label));
    }
}

#[test]
fn shuffled_labels_validate_at_chance() {
    for preset in PRESETS {
        let mut data = texts(900, 1);
        for (row, example) in data.examples.iter_mut().enumerate() {
            example.target = target(Task::Class, row / 3 % 3);
        }
        let model = Model::train(&data, &options(preset), &Monitor::default()).unwrap();
        assert!(model.info().unwrap().training.validation.headline()[0].1 < 0.48, "{preset}");
    }
}

#[test]
fn without_time_for_fine_tuning_the_rest_still_answers() {
    let options = TrainOptions { time_limit: Some(Duration::from_nanos(1)), ..options(Preset::Best) };
    let model = Model::train(&texts(400, 1), &options, &Monitor::default()).unwrap();
    assert!(!has_branch(&model, "fine-tuned") && score(&model, &texts(60, 2).examples) > 0.9);
}

#[test]
fn a_backbone_that_two_parts_share_is_saved_once() {
    let size = |preset| {
        Model::train(&texts(330, 1), &options(preset), &Monitor::default()).unwrap().to_bytes().unwrap()
    };
    let count = |bytes: Vec<u8>| bytes.windows(14).filter(|window| window == b"BertNormalizer").count();
    assert_eq!(count(size(Preset::Best)), count(size(Preset::Default)));
}
