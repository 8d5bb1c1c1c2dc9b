use hedgerow_core::branches::regional::Regional;
use hedgerow_core::encode::Layout;
use hedgerow_nn::Matrix;
use hedgerow_nn::layers::Dropout;
use hedgerow_nn::loss::Loss;

use super::*;
use crate::Monitor;
use crate::fit::Labelled;
use crate::fit::network::fixtures::{Toy, empty_text, on_threads};

fn small() -> Settings {
    Settings { filters: 16, hidden: 16, learning_rate: 1e-2, ..Settings::quick() }
}

fn trained(toy: &Toy, loss: Loss, settings: &Settings) -> Regional {
    train(
        TrainingData { train: &toy.labelled(), valid: &Labelled::default(), loss },
        settings,
        &Monitor::default(),
    )
    .unwrap()
    .0
}

fn accuracy(model: &Regional, toy: &Toy) -> f32 {
    toy.accuracy(&model.run(&toy.labelled().tokens).logits)
}

#[test]
fn learns_words_under_every_loss_with_and_without_attention() {
    let (mut train, test) = (Toy::words(200, 3, 1), Toy::words(100, 3, 2));
    train.tokens[0] = empty_text();
    for (loss, attention) in [(Loss::CrossEntropy, false), (Loss::Binary, true), (Loss::Squared, true)] {
        if loss == Loss::Squared {
            train.targets.row_mut(1).fill(f32::NAN);
        }
        let model = trained(&train, loss, &Settings { attention, ..small() });
        assert!(accuracy(&model, &test) > 0.95, "{loss:?}");
    }
}

#[test]
fn learns_series_and_grids_from_ten_examples() {
    for layout in [Layout::Steps, Layout::Grid { rows: 3, columns: 4 }] {
        let [train, test] = [(10, 1), (100, 2)].map(|(rows, seed)| Toy::spikes(rows, 2, seed, &layout, 12));
        let model = trained(&train, Loss::CrossEntropy, &Settings { depth: Some(2), ..Settings::quick() });
        assert!(accuracy(&model, &test) > 0.8, "{layout:?}: {}", accuracy(&model, &test));
    }
}

#[test]
fn validation_picks_a_depth_that_can_see_the_order_of_the_halves() {
    // The class is the half that holds the spike, which a single region cannot tell.
    let [train, valid] = [1, 2].map(|seed| {
        let mut toy = Toy::spikes(100, 2, seed, &Layout::Steps, 32);
        for (row, input) in toy.tokens.iter_mut().enumerate() {
            let mut values = Matrix::zeros(32, 1);
            values.row_mut(4 + row % 7 + 16 * (row % 2))[0] = half::bf16::ONE;
            input.values = hedgerow_core::encode::TokenValues::Vectors(values);
        }
        toy
    });
    let (settings, monitor) = (Settings { depth: None, ..small() }, Monitor::default());
    let (model, history) = super::train(
        TrainingData { train: &train.labelled(), valid: &valid.labelled(), loss: Loss::CrossEntropy },
        &settings,
        &monitor,
    )
    .unwrap();
    assert!(model.depth() > 1);
    assert_eq!(history.last().unwrap().validation_score, Some(1.0));
}

#[test]
fn answers_depend_on_neither_threads_nor_company() {
    let mut toy = Toy::words(70, 2, 1);
    toy.tokens[5] = empty_text();
    let [model, other] = [1, 3].map(|threads| on_threads(threads, || trained(&toy, Loss::Binary, &small())));
    toy.assert_same_answers(|inputs| model.run(inputs), |inputs| other.run(inputs));
}

#[test]
fn survives_only_empty_texts_and_refuses_no_examples() {
    let mut toy = Toy::words(4, 2, 1);
    toy.tokens.fill(empty_text());
    assert_eq!(accuracy(&trained(&toy, Loss::CrossEntropy, &small()), &toy), 0.5);
    let none = Labelled::default();
    assert!(
        train(
            TrainingData { train: &none, valid: &none, loss: Loss::Squared },
            &small(),
            &Monitor::default()
        )
        .is_err()
    );
}

#[test]
fn gradients_pass_through_dropout_and_a_quadtree() {
    let toy = Toy::spikes(4, 3, 1, &Layout::Grid { rows: 3, columns: 4 }, 12);
    for attention in [false, true] {
        let network = network::untrained(&toy.labelled(), Loss::Binary, 0, 0, |initialiser, input_layer| {
            RegionalBody::new(initialiser, input_layer, Settings { attention, ..small() }.shape(2))
        });
        toy.assert_gradients(&network, Some(Dropout { rate: 0.3, seed: 1 }));
    }
}
