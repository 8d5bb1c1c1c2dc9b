//! Trains the papers' networks and their baselines for `bench/experiment.py`: `papers EXPERIMENT.json`.
//!
//! Prints a line of JSON for each split and model.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use half::bf16;
use hedgerow::bench::network::{Regularisation, Schedule};
use hedgerow::bench::{Generated, Labelled, TrainingData, idn, network, regional};
use hedgerow::{Dataset, Epoch, Example, Monitor, Result, Solver, Target, augment};
use hedgerow_bench::baselines::{Hcdl, Mcdl, Mscdl, PlainLstm};
use hedgerow_bench::{Source, labelled, tokens};
use hedgerow_core::branches::idn::Cnn;
use hedgerow_core::branches::network::{Body, InputLayer, Network};
use hedgerow_core::branches::token_cnn::PooledConvolution;
use hedgerow_core::encode::{TokenValues, Tokens};
use hedgerow_nn::layers::Initialiser;
use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::{argmax, dot};
use hedgerow_nn::{Matrix, Rng};
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Experiment {
    /// Files whose examples are numbered on from one to the next.
    files: Vec<PathBuf>,
    /// A backbone, with the width of its table to keep or its image size.
    backbone: Option<(String, usize)>,
    splits: Vec<Split>,
    models: Vec<Model>,
}

#[derive(Deserialize)]
struct Split {
    train: Vec<usize>,
    test: Vec<usize>,
    seed: u64,
}

#[derive(Deserialize)]
struct Model {
    network: Kind,
    epochs: usize,
    depth: Option<u8>,
    #[serde(default)]
    augmented: bool,
    /// Whether to score the test rows after each epoch, in place of a final score.
    #[serde(default)]
    traced: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    PlainCnn,
    PlainLstm,
    Regional,
    Attentive,
    Cnn,
    IdnAdam,
    IdnAdmm,
    Mcdl,
    Mscdl,
    Hcdl,
}

type Predict = Box<dyn Fn(&[&Tokens]) -> Matrix>;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::env::args().nth(1).ok_or("usage: papers EXPERIMENT.json")?;
    let Experiment { files, backbone, splits, models } = serde_json::from_slice(&std::fs::read(file)?)?;
    let sets: Vec<Dataset> =
        files.iter().map(|file| Dataset::read(file, &Default::default())).collect::<Result<_>>()?;
    let examples = Vec::from_iter(sets.iter().flat_map(|set| &set.examples));
    let source = match &backbone {
        None => Source::Raw,
        Some((name, width)) if sets[0].schema.kind == hedgerow::Kind::Text => Source::Table(name, *width),
        Some((name, size)) => Source::Patches(name, *size),
    };
    let (tokens, (targets, loss)) = (tokens(&examples, examples.len(), source)?, targets(&examples));
    for split in &splits {
        let [train, test] = [&split.train, &split.test]
            .map(|rows| labelled(rows.iter().map(|&row| &tokens[row]), targets.select(rows)));
        let generated = match models.iter().any(|model| model.augmented) {
            true => Generated::new(
                &train,
                loss,
                &augment::Settings { seed: split.seed, ..Default::default() },
                &Monitor::default(),
            )?,
            false => Generated::default(),
        };
        let (more, disturbed) = (generated.join(&train, loss), disturbed(&test.tokens, split.seed));
        for model in &models {
            let (start, none) = (Instant::now(), Labelled::default());
            let data = (
                if model.augmented { &more } else { &train },
                if model.traced { &test } else { &none },
                loss,
            );
            let (predict, epochs) = fit(model, data, split.seed)?;
            let seconds = start.elapsed().as_secs_f32();
            let score = |tokens: &[&Tokens]| score(&predict(tokens), &test.targets, loss);
            let [noisy, spliced] = disturbed.each_ref().map(|tokens| score(&Vec::from_iter(tokens)));
            let (curve, clean) = (
                Vec::from_iter(epochs.iter().filter_map(|epoch| epoch.validation_score)),
                score(&test.tokens),
            );
            let line = json!({"score": clean, "noisy": noisy, "spliced": spliced, "curve": curve, "seconds": seconds, "generated": generated.anchors.len()});
            println!("{line}");
        }
    }
    Ok(())
}

/// One-hot classes, or the first two ratings as standard scores.
fn targets(examples: &[&Example]) -> (Matrix, Loss) {
    let ratings = examples
        .iter()
        .filter_map(|it| if let Target::Ratings(values) = &it.target { Some(values) } else { None });
    if let Some(count) = ratings.clone().next().map(|values| values.len().min(2)) {
        let columns = Vec::from_iter(
            (0..count).map(|rating| standardised(ratings.clone().map(|values| values[rating]))),
        );
        let rows = (0..examples.len()).map(|row| Vec::from_iter(columns.iter().map(|column| column[row])));
        return (Matrix::from_rows(count, rows), Loss::Squared);
    }
    let names = BTreeSet::from_iter(examples.iter().flat_map(|it| it.target.labels()));
    let one_hot =
        |it: &&Example| Vec::from_iter(names.iter().map(|name| f32::from(it.target.labels().contains(name))));
    (Matrix::from_rows(names.len(), examples.iter().map(one_hot)), Loss::CrossEntropy)
}

fn standardised(values: impl Iterator<Item = f32>) -> Vec<f32> {
    let values = Vec::from_iter(values);
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    let deviation =
        (values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / values.len() as f32).sqrt();
    values.iter().map(|value| (value - mean) / deviation).collect()
}

/// Accuracy, or the mean correlation of the ratings.
fn score(logits: &Matrix, targets: &Matrix, loss: Loss) -> f32 {
    let rows = targets.rows() as f32;
    if loss != Loss::Squared {
        return logits
            .iter_rows()
            .zip(targets.iter_rows())
            .map(|(logits, targets)| targets[argmax(logits)])
            .sum::<f32>()
            / rows;
    }
    let correlation = |rating: usize| {
        let [found, given] =
            [logits, targets].map(|all| standardised(all.iter_rows().map(|row| row[rating])));
        dot(&found, &given) / rows
    };
    (0..targets.columns()).map(correlation).sum::<f32>() / targets.columns() as f32
}

/// Two copies of the inputs in which a run of a quarter of the tokens has changed abruptly: to noise of twice
/// their size, and to tokens of another input.
fn disturbed(inputs: &[&Tokens], seed: u64) -> [Vec<Tokens>; 2] {
    let vectors = |input: &Tokens| match &input.values {
        TokenValues::Vectors(vectors) => vectors.clone(),
        TokenValues::Hashes(_) => unreachable!("every source gives vectors"),
    };
    [true, false].map(|is_noise| {
        let rng = &mut Rng::seed_from_u64(seed);
        let disturb = |input: &&Tokens| {
            let (mut own, other) = (vectors(input), vectors(inputs[rng.random_range(0..inputs.len())]));
            let (length, values) = (own.rows().div_ceil(4), own.map(bf16::to_f32).into_values());
            // A uniform number within this bound has twice the deviation of the values.
            let bound = (12.0 * dot(&values, &values) / values.len() as f32).sqrt();
            for row in (rng.random_range(0..=own.rows() - length)..).take(length) {
                match is_noise {
                    true => {
                        own.row_mut(row).fill_with(|| bf16::from_f32(bound * rng.random_range(-1.0..1.0)))
                    }
                    false => own.row_mut(row).copy_from_slice(other.row(row % other.rows())),
                }
            }
            Tokens { values: TokenValues::Vectors(own), layout: input.layout.clone() }
        };
        inputs.iter().map(disturb).collect()
    })
}

/// Each baseline is trained as the network is that its paper compares it with.
fn fit(
    model: &Model,
    (train, valid, loss): (&Labelled, &Labelled, Loss),
    seed: u64,
) -> Result<(Predict, Vec<Epoch>)> {
    let (monitor, network, epochs) = (&Monitor::default(), model.network, model.epochs);
    let usual = regional::Settings::quick();
    let regional = regional::Settings {
        attention: network == Kind::Attentive,
        depth: model.depth.or(usual.depth),
        epochs,
        seed,
        ..usual
    };
    let solver = if network == Kind::IdnAdmm { Solver::Admm } else { Solver::Adam };
    let idn = idn::Settings { solver, epochs: Some(epochs), seed, ..Default::default() };
    let (regularisation, batch, learning_rate) = if matches!(network, Kind::PlainCnn | Kind::PlainLstm) {
        let regional::Settings { dropout, token_dropout, weight_decay, .. } = regional;
        (Regularisation { dropout, token_dropout, weight_decay }, regional.batch, regional.learning_rate)
    } else {
        let idn::Settings { dropout, weight_decay, .. } = idn;
        (Regularisation { dropout, token_dropout: dropout, weight_decay }, idn.batch, idn.learning_rate)
    };
    let data = TrainingData { train, valid, loss };
    let recipe =
        Recipe { data, schedule: Schedule { name: "", epochs, batch, learning_rate, seed }, regularisation };
    match network {
        Kind::Regional | Kind::Attentive => {
            let (network, curve) = regional::train(data, &regional, monitor)?;
            Ok((Box::new(move |tokens| network.run(tokens).logits), curve))
        }
        Kind::IdnAdam | Kind::IdnAdmm => {
            let (network, curve) = idn::train(data, &idn, monitor)?;
            Ok((Box::new(move |tokens| network.run(tokens).logits), curve))
        }
        Kind::PlainCnn => recipe.train(
            recipe.untrained(|initialiser, input_layer, _| PooledConvolution::new(initialiser, input_layer)),
        ),
        Kind::PlainLstm => recipe
            .train(recipe.untrained(|initialiser, input_layer, _| PlainLstm::new(initialiser, input_layer))),
        Kind::Cnn => recipe.train(recipe.untrained(Cnn::new)),
        Kind::Mcdl => recipe.train(recipe.untrained(Mcdl::new)),
        Kind::Hcdl => recipe.train(recipe.untrained(Hcdl::new)),
        Kind::Mscdl => {
            // Each stage is added after a short run of those before it, and then all get the full run.
            let (mut network, short) =
                (recipe.untrained(Mscdl::new), Schedule { epochs: epochs.div_ceil(4), ..recipe.schedule });
            for _ in 0..2 {
                network = network::train(network, recipe.data, &short, regularisation, monitor)?.0;
                network.body.stages += 1;
            }
            recipe.train(network)
        }
    }
}

struct Recipe<'a> {
    data: TrainingData<'a>,
    schedule: Schedule<'a>,
    regularisation: Regularisation,
}

impl Recipe<'_> {
    fn untrained<B: Body>(
        &self,
        body: impl FnOnce(&mut Initialiser, &InputLayer, &[&Tokens]) -> B,
    ) -> Network<B> {
        let TrainingData { train, loss, .. } = self.data;
        network::untrained(train, loss, self.schedule.seed, 0, |initialiser, input_layer| {
            body(initialiser, input_layer, &train.tokens)
        })
    }

    fn train<B: Body + 'static>(&self, network: Network<B>) -> Result<(Predict, Vec<Epoch>)> {
        let (network, curve) =
            network::train(network, self.data, &self.schedule, self.regularisation, &Monitor::default())?;
        Ok((Box::new(move |tokens| network.output(network.features(tokens)).logits), curve))
    }
}
