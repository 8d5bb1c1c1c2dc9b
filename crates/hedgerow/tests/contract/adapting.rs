//! Learning, forgetting, watching and auditing.

use hedgerow::{
    Cause, Example, Input, Issue, Kind, Method, Model, ModelFile, Monitor, Stated, Task, WatchOptions,
    Watcher, audit,
};

use crate::made_up::{assert_alike, dataset, examples, options, predict, score, target, train};

const KINDS: [Kind; 4] = [Kind::Text, Kind::Image, Kind::Series, Kind::Vector];

#[test]
fn every_kind_learns_a_new_class_and_keeps_the_old() {
    for (kind, method) in KINDS
        .map(|kind| (kind, Method::Blend))
        .into_iter()
        .chain([(Kind::Text, Method::Regional), (Kind::Image, Method::Idn)])
    {
        let mut model = train(&dataset(kind, Task::Class, 330, 1), method);
        let learned = model.learn(&examples(kind, (3, 3), 20, 2), &Monitor::default()).unwrap();
        assert_eq!(learned.new_classes, ["new"]);
        assert!(score(&model, &examples(kind, (3, 3), 30, 3)) > 0.9, "{kind} {method}");
        assert!(score(&model, &dataset(kind, Task::Class, 30, 4).examples) > 0.9, "{kind} {method}");
    }
}

#[test]
fn a_correction_replaces_the_label_and_forgetting_removes_the_example() {
    let (data, monitor) = (dataset(Kind::Text, Task::Class, 330, 1), Monitor::default());
    let mut model = train(&data, Method::Blend);
    let stored = model.info().unwrap().stored_examples;
    let corrected =
        [Example { target: target(Task::Class, 2), ..data.examples[0].clone() }, data.examples[1].clone()];
    let learned = model.learn(&corrected, &monitor).unwrap();
    assert_eq!((learned.added, learned.corrected, learned.confirmed), (0, 1, 1));
    assert_eq!(predict(&model, &corrected)[0].label(), Some("blue"));
    assert!(score(&model, &data.examples[2..]) > 0.98);

    assert_eq!(model.forget(&[&corrected[0].input, &"never seen".into()], &monitor).unwrap(), 1);
    assert_eq!(model.info().unwrap().stored_examples, stored - 1);
    assert_eq!(predict(&model, &corrected)[0].label(), Some("red"));
    let all: Vec<&Input> = data.examples.iter().map(|example| &example.input).collect();
    assert!(model.forget(&all, &monitor).is_err() && model.info().unwrap().stored_examples == stored - 1);
}

#[test]
fn a_model_that_outgrows_its_training_data_chooses_its_kernel_again() {
    let ripples = |rows, seed| {
        let mut data = dataset(Kind::Vector, Task::Rating, rows, seed);
        for example in &mut data.examples {
            let Input::Vector(values) = &mut example.input else { unreachable!() };
            *values = vec![values[5]];
            example.target = hedgerow::Target::Ratings(vec![(60.0 * values[0]).sin(), 0.0]);
        }
        data
    };
    let mut model = train(&ripples(6, 1), Method::Blend);
    model.learn(&ripples(300, 2).examples, &Monitor::default()).unwrap();
    assert!(score(&model, &ripples(100, 3).examples) > 0.9);
}

#[test]
fn recorded_lessons_survive_without_a_save() {
    let (folder, monitor) = (tempfile::tempdir().unwrap(), Monitor::default());
    let path = folder.path().join("model");
    train(&dataset(Kind::Vector, Task::Class, 60, 1), Method::Blend).save(&path, &monitor).unwrap();
    let (mut file, mut model) = ModelFile::open(&path, &monitor).unwrap();
    let new = examples(Kind::Vector, (3, 3), 4, 2);
    for examples in new.chunks(2) {
        let lesson = model.lesson(examples, &monitor).unwrap();
        file.record(&lesson).unwrap();
        model.absorb(&lesson, &monitor).unwrap();
        assert!(model.absorb(&lesson, &monitor).is_err());
    }
    assert_alike(&predict(&Model::load(&path).unwrap(), &new), &predict(&model, &new));
    file.save(&model).unwrap();
    drop(file);
    assert_eq!(Model::load(&path).unwrap().info().unwrap().taught_examples, 4);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn swapped_labels_raise_one_alarm_and_adapting_recovers() {
    let mut stream = dataset(Kind::Vector, Task::Class, 1500, 2).examples;
    stream
        .iter_mut()
        .enumerate()
        .skip(600)
        .for_each(|(row, example)| example.target = target(Task::Class, [1, 0, 2][row % 3]));
    let watch = |adapt: bool, chunk: usize| {
        let (mut model, monitor) =
            (train(&dataset(Kind::Vector, Task::Class, 900, 1), Method::Blend), Monitor::default());
        let mut watcher = Watcher::new(&model, WatchOptions { adapt, delay: 25 }).unwrap();
        let alarms: Vec<_> = stream
            .chunks(chunk)
            .flat_map(|rows| watcher.observe(&mut model, rows, &monitor).unwrap())
            .collect();
        let [alarm] = &alarms[..] else { panic!("{alarms:?}") };
        assert!(
            alarm.cause == Cause::Errors && (601..650).contains(&alarm.row) && alarm.began.abs_diff(601) < 10
        );
        (alarm.row, watcher.finish(&mut model, &monitor).unwrap().score.unwrap())
    };
    assert!(watch(false, 1500).1 < 0.65);
    assert!(watch(true, 1500).1 > 0.95);
    assert_eq!(watch(true, 7), watch(true, 1500));
}

#[test]
fn a_change_of_topic_raises_an_alarm_without_labels() {
    for kind in KINDS {
        let mut model = train(&dataset(kind, Task::Class, 330, 1), Method::Blend);
        let mut stream =
            [dataset(kind, Task::Class, 400, 2).examples, examples(kind, (3, 3), 400, 3)].concat();
        stream.iter_mut().for_each(|example| example.target = hedgerow::Target::Unknown);
        let alarms = Watcher::new(&model, WatchOptions::default())
            .unwrap()
            .observe(&mut model, &stream, &Monitor::default())
            .unwrap();
        let [alarm] = &alarms[..] else { panic!("{kind}: {alarms:?}") };
        assert!(
            (401..450).contains(&alarm.row) && alarm.examples.iter().all(|it| it.row > 390),
            "{kind}: {alarm:?}"
        );
    }
}

#[test]
fn an_audit_finds_a_flip_a_conflict_an_outlier_and_a_copy_worst_first() {
    let mut data = dataset(Kind::Vector, Task::Class, 300, 1);
    data.examples[0].target = target(Task::Class, 1);
    data.examples[3].input = data.examples[4].input.clone();
    data.examples[9].input = data.examples[6].input.clone();
    data.examples[12].input = Input::Vector(vec![1.0, 0.0, 0.0, 0.0, 9.0, -9.0]);
    let findings = audit(&data, &options(Kind::Vector, Method::Blend), &Monitor::default()).unwrap();
    let place = |index, issue| {
        findings.iter().position(|it| it.index == index && it.issue == issue).expect("a finding")
    };
    assert_eq!(place(0, Issue::Label) + place(3, Issue::Duplicate), 1);
    assert_eq!(findings[place(0, Issue::Label)].suggested, Some(Stated::Class("red".into())));
    assert!(place(12, Issue::Outlier) < place(9, Issue::Duplicate) && findings.len() < 8, "{findings:?}");
}
