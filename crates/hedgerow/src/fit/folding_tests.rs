//! Folding changes nothing.

use hedgerow_core::branches::ngrams::TokenNgrams;
use hedgerow_core::encode::backbone::TokenTable;
use hedgerow_core::encode::{Layout, TokenValues, Tokens};
use hedgerow_nn::Matrix;
use hedgerow_nn::loss::Loss;

use super::ngrams::Corpus;
use super::token_cnn;
use crate::Monitor;
use crate::backbones::open_token_table;
use crate::fit::{Labelled, TrainingData};

const TEXTS: [&str; 7] =
    ["the good good day", "a bad day", "good", "", "zebras aren't bad, they are good", "the bad", "😀"];

fn table() -> TokenTable {
    let folder = tempfile::tempdir().unwrap();
    hedgerow_fixtures::text_backbone(&folder);
    open_token_table(folder.path().to_str().unwrap(), &Monitor::default()).unwrap().0
}

fn targets() -> Matrix {
    Matrix::from_rows(
        2,
        TEXTS.map(|text| [f32::from(text.contains("good")), f32::from(text.contains("bad"))]),
    )
}

fn assert_close(found: &Matrix, expected: &Matrix) {
    assert!(expected.values().iter().any(|logit| logit.abs() > 0.5), "it has learned something");
    for (found, expected) in found.values().iter().zip(expected.values()) {
        assert!((found - expected).abs() < 0.02, "{found} is not {expected}");
    }
}

#[test]
fn the_folded_convolution_answers_as_the_trained_one_does() {
    let (table, none) = (table(), Labelled::default());
    let texts = table.tokenise(&TEXTS);
    let embed =
        |text| Tokens { values: TokenValues::Vectors(table.embed(texts.text(text))), layout: Layout::Steps };
    let tokens = Vec::from_iter((0..texts.len()).map(embed));
    let train = Labelled {
        tokens: tokens.iter().collect(),
        targets: targets(),
        weights: vec![1.0; 7],
        groups: vec![0; 7],
    };
    let (windows, _) = token_cnn::train(
        TrainingData { train: &train, valid: &none, loss: Loss::Binary },
        None,
        0,
        &Monitor::default(),
    )
    .unwrap();
    let unfolded = windows.network.output(windows.network.features(&train.tokens)).logits;
    assert_close(&windows.run(&table, &texts), &unfolded);
}

#[test]
fn the_folded_linear_model_answers_as_the_fitted_one_does_and_knows_what_is_new() {
    let table = table();
    let linear = Corpus::of_tokens(&table, &TEXTS, 2).fit(Loss::Binary, &targets(), &[1.0; 7]);
    let unfolded = Corpus::of_tokens(&table, &TEXTS, 2).scores(&linear);
    let grams = TokenNgrams::new(linear);
    assert_close(&grams.run(&table, &table.tokenise(&TEXTS)).0, &unfolded);
    let novelties = grams.run(&table, &table.tokenise(&["good", "good people", "7 9"])).1;
    assert!(
        novelties[0] < novelties[1] && novelties[1] < novelties[2] && novelties[2] > 0.99,
        "{novelties:?}"
    );
}
