//! Chooses where to cut the trees, by a short trial of each depth that gives different regions.

use hedgerow_core::branches::network::token_count;
use hedgerow_core::encode::regions::Cut;
use hedgerow_nn::Rng;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::{Settings, train_at};
use crate::fit::network::Validation;
use crate::fit::{Labelled, TrainingData};
use crate::{Monitor, Result};

/// The depth when there is nothing to choose it on.
pub const USUAL: u8 = 3;
const DEEPEST: u8 = 6;
/// A trial runs this many epochs on a sample of at most this many tokens.
const TRIAL_EPOCHS: usize = 3;
const TRIAL_TOKENS: usize = 200_000;

pub fn choose(data: TrainingData, settings: &Settings, monitor: &Monitor) -> Result<u8> {
    if data.valid.tokens.is_empty() {
        return Ok(USUAL);
    }
    let train = sample(data.train, settings.seed);
    let valid = sample(data.valid, settings.seed);
    let trial = TrainingData { train: &train, valid: &valid, loss: data.loss };
    let depths = distinct_depths(&train);
    if let [only] = depths[..] {
        return Ok(only);
    }
    let settings = Settings { epochs: TRIAL_EPOCHS.min(settings.epochs), ..settings.clone() };
    // The trials may take a third of the time that is left.
    let monitor = monitor.share_of_time(3);
    let mut best = (f32::INFINITY, USUAL);
    for depth in depths {
        let name = format!("Trying depth {depth}");
        let (model, _) = train_at(depth, &name, trial, &settings, &monitor)?;
        if monitor.out_of_time() {
            break;
        }
        let validation = Validation::of(model.run(&valid.tokens).logits, &valid, data.loss);
        if let Some(better) = validation.filter(|validation| validation.error < best.0) {
            best = (better.error, depth);
        }
    }
    Ok(best.1)
}

fn sample<'a>(examples: &Labelled<'a>, seed: u64) -> Labelled<'a> {
    let mut rows: Vec<usize> = (0..examples.tokens.len()).collect();
    rows.shuffle(&mut Rng::seed_from_u64(seed));
    let mut tokens = 0;
    rows.retain(|&row| {
        let fits = tokens < TRIAL_TOKENS;
        tokens += token_count(examples.tokens[row]);
        fits
    });
    examples.select(&rows)
}

/// The depths that give at least a fifth more regions than the one before, nearest to the usual one first.
fn distinct_depths(examples: &Labelled) -> Vec<u8> {
    let (mut cut, mut previous) = (Cut::default(), 0);
    let mut depths: Vec<u8> = (1..=DEEPEST).collect();
    depths.retain(|&depth| {
        cut.clear();
        examples.tokens.iter().for_each(|input| cut.push(&input.layout, token_count(input), depth));
        let distinct = 5 * cut.regions.len() > 6 * previous;
        if distinct {
            previous = cut.regions.len();
        }
        distinct
    });
    depths.sort_by_key(|depth| depth.abs_diff(USUAL));
    depths
}
