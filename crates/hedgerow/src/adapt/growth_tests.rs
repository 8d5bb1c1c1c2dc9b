//! A model that learns until its cells split and its oldest examples must go.

use hedgerow_core::data::{Identity, Schema};
use hedgerow_core::neighbours::Neighbourhood;
use hedgerow_nn::Rng;
use rand::{RngExt, SeedableRng};

use crate::{Dataset, Example, Id, Input, Kind, Model, Monitor, Target, Task, TrainOptions};

/// Points of a cube. A twentieth, along one face, are rare, and a plane divides the rest.
fn examples(count: usize, rng: &mut Rng) -> Vec<Example> {
    let example = |row: usize| {
        let place = Vec::from_iter((0..3).map(|_| rng.random_range(-1.0f32..1.0)));
        let common = if place[1] > place[2] { "above" } else { "below" };
        let class = if place[0] > 0.9 { "rare" } else { common };
        Example::new(Id::Row(row as u64), Input::Vector(place), Target::Class(class.into()))
    };
    (0..count).map(example).collect()
}

fn accuracy(model: &Model, examples: &[Example]) -> f32 {
    let inputs = Vec::from_iter(examples.iter().map(|example| &example.input));
    let predictions = model
        .predictor()
        .unwrap()
        .predict(&inputs, &Monitor::default())
        .unwrap()
        .into_iter()
        .map(Result::unwrap);
    let right = predictions.zip(examples).filter(|(prediction, example)| !prediction.misses(&example.target));
    right.count() as f32 / examples.len() as f32
}

fn neighbourhood(model: &Model) -> &Neighbourhood {
    &model.predictor().unwrap().ensemble.neighbourhood
}

fn is_stored(model: &Model, example: &Example) -> bool {
    let content = Identity::of(&example.input).unwrap().content;
    neighbourhood(model).entries().any(|(tag, _)| tag.content == content)
}

#[test]
fn answers_stay_right_as_cells_split_and_the_oldest_common_examples_make_room() {
    const MOST_POINTS: usize = 7000;
    let (mut rng, monitor) = (Rng::seed_from_u64(1), Monitor::default());
    let [first, second, third, test] = [3500, 2500, 2000, 1000].map(|count| examples(count, &mut rng));
    let schema = Schema::new(Kind::Vector, Task::Class, vec!["class".into()]);
    let data = Dataset { schema, examples: first.clone(), notes: Vec::new() };
    let mut model = Model::train(&data, &TrainOptions::default(), &monitor).unwrap();
    let stored = &mut model.predictor_mut().unwrap().ensemble.neighbourhood;
    stored.max_bytes = stored.max_bytes / stored.most_points() * MOST_POINTS;
    let least_accuracy = accuracy(&model, &test) - 0.015;
    assert!(least_accuracy > 0.95 && neighbourhood(&model).parts().count() == 1);

    // Only the stored example itself can give this answer, as all around it are of another class.
    let exception =
        [Example::new(Id::Row(0), Input::Vector(vec![-0.5, 0.8, -0.8]), Target::Class("rare".into()))];
    model.learn(&exception, &monitor).unwrap();
    for (lesson, stored) in [(&second, 6001), (&third, MOST_POINTS / 10 * 9)] {
        model.learn(lesson, &monitor).unwrap();
        assert_eq!(neighbourhood(&model).len(), stored);
        assert!(neighbourhood(&model).parts().count() > 1);
        assert!(accuracy(&model, &test) > least_accuracy);
        assert_eq!(accuracy(&model, &exception), 1.0);
    }

    let is_rare = |example: &Example| example.target.labels()[0] == "rare";
    assert!(first[..1000].iter().all(|example| is_stored(&model, example) == is_rare(example)));
    assert!(second.iter().chain(&third).all(|example| is_stored(&model, example)));
    let reopened = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    assert_eq!(accuracy(&reopened, &test), accuracy(&model, &test));
}
