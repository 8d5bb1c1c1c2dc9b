//! Trains one regional network under six treatments of rare classes, and prints each one's predictions
//! as a line of JSON. `bench/rare_classes.py` runs it.
//!
//! Usage: `rare_classes TRAIN TEST SEED`

use std::collections::BTreeSet;

use half::bf16;
use hedgerow::augment::Settings;
use hedgerow::bench::{Generated, Labelled, TrainingData, regional};
use hedgerow::read::ReadOptions;
use hedgerow::{Dataset, Example, Kind, Monitor};
use hedgerow_bench::{Source, labelled, tokens};
use hedgerow_core::encode::{TokenValues, Tokens};
use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::argmax;
use hedgerow_nn::{Matrix, Rng};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const LOSS: Loss = Loss::CrossEntropy;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [train, test, seed] = <[String; 3]>::try_from(Vec::from_iter(std::env::args().skip(1)))
        .map_err(|_| "usage: rare_classes TRAIN TEST SEED")?;
    let (seed, options, monitor) = (seed.parse()?, ReadOptions::default(), Monitor::default());
    let train = Dataset::read(train, &options)?;
    let (test, train) = (Dataset::read_like(test, &train.schema, &options)?.examples, train.examples);
    let source = if train[0].input.kind() == Kind::Text {
        Source::Layers("sentence-transformers/all-MiniLM-L6-v2")
    } else {
        Source::Raw
    };
    let tokens = tokens(&Vec::from_iter(train.iter().chain(&test)), train.len(), source)?;
    let (tokens, test_tokens) = tokens.split_at(train.len());

    let names = Vec::from_iter(BTreeSet::from_iter(train.iter().flat_map(|it| it.target.labels())));
    let one_hot =
        |it: &Example| Vec::from_iter(names.iter().map(|name| f32::from(it.target.labels().contains(name))));
    let real = labelled(tokens, Matrix::from_rows(names.len(), train.iter().map(one_hot)));
    let fellows =
        |row: usize| Vec::from_iter((0..train.len()).filter(|&it| train[it].target == train[row].target));
    let weights = (0..train.len()).map(|row| (fellows(row).len() as f32).recip()).collect();

    let settings = Settings { seed, ..Settings::default() };
    let sfgan = Generated::new(&real, LOSS, &settings, &monitor)?;
    let plain = Settings { no_spectrum: true, no_restriction: true, ..settings };
    let plain = Generated::new(&real, LOSS, &plain, &monitor)?;
    // The simpler methods add as many rows, for the same anchors and with the same weights.
    let like_plain = |tokens| Generated { tokens, anchors: plain.anchors.clone() };
    let copies = like_plain(plain.anchors.iter().map(|&row| tokens[row].clone()).collect());
    let rng = &mut Rng::seed_from_u64(seed);
    let smote = like_plain(plain.anchors.iter().map(|&row| smote(tokens, row, fellows(row), rng)).collect());

    for (name, rows) in [
        ("None", real.clone()),
        ("Class weights", Labelled { weights, ..real.clone() }),
        ("Oversampling", copies.join(&real, LOSS)),
        ("SMOTE", smote.join(&real, LOSS)),
        ("Plain GAN", plain.join(&real, LOSS)),
        ("SFGAN", sfgan.join(&real, LOSS)),
    ] {
        let settings = regional::Settings { seed, ..regional::Settings::quick() };
        let (network, _) = regional::train(
            TrainingData { train: &rows, valid: &Labelled::default(), loss: LOSS },
            &settings,
            &monitor,
        )?;
        let logits = network.run(&Vec::from_iter(test_tokens)).logits;
        let labels = Vec::from_iter(logits.iter_rows().map(|row| names[argmax(row)]));
        println!("{}", serde_json::json!({ "treatment": name, "labels": labels }));
    }
    Ok(())
}

/// A random point between a row and one of its five nearest `fellows`, stretched to the row's length.
fn smote(tokens: &[Tokens], row: usize, fellows: Vec<usize>, rng: &mut Rng) -> Tokens {
    let vectors = |row: usize| match &tokens[row].values {
        TokenValues::Vectors(vectors) => vectors.map(bf16::to_f32),
        TokenValues::Hashes(_) => unreachable!("these encoders give vectors"),
    };
    let own = vectors(row);
    let stretched = |other: Matrix| {
        other.select(&Vec::from_iter((0..own.rows()).map(|at| at * other.rows() / own.rows())))
    };
    let distance =
        |other: &Matrix| own.values().iter().zip(other.values()).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    let mut others = Vec::from_iter(fellows.into_iter().filter(|&it| it != row).map(vectors).map(stretched));
    others.sort_by_cached_key(|other| distance(other).to_bits());
    others.truncate(5);
    let (mut other, share) = (others.choose(rng).unwrap_or(&own).values().iter(), rng.random::<f32>());
    let mixed = own.map(|value| bf16::from_f32(value + share * (other.next().unwrap_or(&value) - value)));
    Tokens { values: TokenValues::Vectors(mixed), layout: tokens[row].layout.clone() }
}
