use hedgerow_core::branches::idn::{Cnn, Idn};
use hedgerow_core::encode::Layout;
use hedgerow_nn::Rng;
use hedgerow_nn::loss::Loss;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::*;
use crate::Monitor;
use crate::fit::Labelled;
use crate::fit::network::Learner;
use crate::fit::network::fixtures::{Toy, empty_text, on_threads};

fn short(solver: Solver) -> Settings {
    Settings { solver, epochs: Some(4), batch: 16, ..Settings::default() }
}

fn trained(toy: &Toy, loss: Loss, settings: &Settings) -> Idn {
    train(
        TrainingData { train: &toy.labelled(), valid: &Labelled::default(), loss },
        settings,
        &Monitor::default(),
    )
    .unwrap()
    .0
}

#[test]
fn both_solvers_learn_every_layout() {
    let grid = Layout::Grid { rows: 5, columns: 4 };
    let toys = |seed| {
        let spikes = |layout, count| Toy::spikes(150, 3, seed, layout, count);
        [Toy::words(150, 3, seed), spikes(&Layout::Steps, 9), spikes(&grid, 20), spikes(&Layout::Steps, 1)]
    };
    let losses = [Loss::CrossEntropy, Loss::Binary, Loss::CrossEntropy, Loss::Squared];
    for ((train, test), loss) in toys(1).iter().zip(toys(2)).zip(losses) {
        for solver in [Solver::Adam, Solver::Admm] {
            let accuracy =
                test.accuracy(&trained(train, loss, &short(solver)).run(&test.labelled().tokens).logits);
            assert!(accuracy > 0.9, "{solver} on {:?}: {accuracy}", train.tokens[0].layout);
        }
    }
}

#[test]
fn near_copies_are_not_each_others_neighbours() {
    let mut toy = Toy::spikes(6, 2, 1, &Layout::Steps, 1);
    toy.groups = vec![7; 6];
    let (train, settings) = (toy.labelled(), short(Solver::Adam));
    let mut training = Training::new(&train, Loss::CrossEntropy, &settings);
    let model = training.finish_epoch().unwrap();
    assert!(training.maps.values().iter().all(|&value| value == 0.0));
    // A new input is nobody's near copy.
    assert!(model.run(&train.tokens).features.iter_rows().all(|row| row[row.len() - 1] > 0.0));
}

#[test]
fn shuffled_labels_score_at_chance_even_when_every_row_has_a_near_copy() {
    let [train, test] = [1, 2].map(|seed| {
        let mut toy = Toy::spikes(300, 2, seed, &Layout::Steps, 1);
        toy.tokens.shuffle(&mut Rng::seed_from_u64(seed));
        toy
    });
    let twice = train.labelled().select(&(0..600).map(|row| row / 2).collect::<Vec<_>>());
    let (settings, monitor) = (short(Solver::Adam), Monitor::default());
    let (_, history) = super::train(
        TrainingData { train: &twice, valid: &test.labelled(), loss: Loss::CrossEntropy },
        &settings,
        &monitor,
    )
    .unwrap();
    for epoch in history {
        // A map that leaked a row's own label would drive the training loss to zero.
        assert!(epoch.training_loss > 0.6 && (0.4..0.6).contains(&epoch.validation_score.unwrap()));
    }
}

#[test]
fn answers_depend_on_neither_threads_nor_company() {
    let mut toy = Toy::words(70, 2, 1);
    toy.tokens[5] = empty_text();
    let settings = Settings { stored: 30, ..short(Solver::Admm) };
    let [model, other] = [1, 3].map(|threads| on_threads(threads, || trained(&toy, Loss::Binary, &settings)));
    assert_eq!(model.neighbourhood.keys.rows(), 30);
    toy.assert_same_answers(|inputs| model.run(inputs), |inputs| other.run(inputs));
}

#[test]
fn gradients_pass_through_the_whole_cnn() {
    let toy = Toy::spikes(3, 3, 1, &Layout::Grid { rows: 5, columns: 6 }, 30);
    let train = toy.labelled();
    let body = |initialiser: &mut _, input_layer: &_| Cnn::new(initialiser, input_layer, &train.tokens);
    toy.assert_gradients(&crate::fit::network::untrained(&train, Loss::Binary, 0, 0, body), None);
}
