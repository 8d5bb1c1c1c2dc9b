//! Encodes a data set, within bounds of time and memory.

use std::time::Instant;

use hedgerow_core::data::Outputs;
use hedgerow_core::encode::{Encoder, TokenValues, Tokens};
use hedgerow_core::neighbours::{FeatureSpace, Points};
use hedgerow_nn::Matrix;
use rustc_hash::FxHashSet;

use super::dataset::{Encoded, EncodedDataset};
use super::encoders::Encoders;
use crate::recipe::Recipe;
use crate::usable::{Skipped, Usable, hash_examples, usable};
use crate::{Dataset, Error, Example, Input, Monitor, Result};

/// The most memory for token vectors. Networks train on the examples whose tokens fit.
pub(super) const TOKEN_BYTES: usize = 3 << 29;
/// The share of a time limit that encoding may take.
const ENCODING_SHARE: f32 = 0.6;
/// The share after which fitting stops. The rest is for calibrating and saving.
const FITTING_SHARE: f32 = 0.9;

/// Encodes the examples of `dataset`, and those given for `validation`.
pub(crate) fn encode<'a>(
    dataset: &'a Dataset,
    validation: &'a [Example],
    recipe: &Recipe,
    monitor: &Monitor,
) -> Result<EncodedDataset<'a>> {
    let start = Instant::now();
    let all: Vec<&Example> = dataset.examples.iter().chain(validation).collect();
    let mut skipped = Skipped { monitor, count: 0 };
    let usable = usable(&all, dataset, recipe.seed, &mut skipped)?;
    // Faults in the targets should not wait for the encoding.
    Outputs::fit(&dataset.schema, &usable.iter().map(|it| &it.example.target).collect::<Vec<_>>())?;
    let inputs: Vec<&Input> = usable.iter().map(|it| &it.example.input).collect();

    // The clock stands still during a download.
    let before_opening = start.elapsed();
    let mut encoders = Encoders::open(&recipe.encoders, &inputs, monitor)?;
    let start = Instant::now() - before_opening;
    let until = |share: f32| {
        monitor.until(recipe.time_limit.and_then(|limit| start.checked_add(limit.mul_f32(share))))
    };
    encoders.choose(dataset, &usable, recipe, monitor)?;
    let mut encoding = Encoding::new(&encoders.frozen, recipe.token_rows);
    let failures = encoding.run(&inputs, &until(ENCODING_SHARE))?;

    let reached = encoding.points.len() + failures.len();
    if reached < usable.len() {
        let total = usable.len();
        monitor
            .note(format!("The time limit allowed for {reached} of the {total} examples, chosen at random."));
    }
    failures.iter().for_each(|(place, error)| skipped.add(usable[*place].example, error));
    skipped.finish();
    let failed: FxHashSet<usize> = failures.iter().map(|(place, _)| *place).collect();
    let kept: Vec<&Usable> =
        (0..reached).filter(|place| !failed.contains(place)).map(|at| &usable[at]).collect();
    let Encoding { space: Some(space), points, tokens, .. } = encoding else {
        return Err(failures[0].1.clone());
    };
    let data = EncodedDataset::new(
        &dataset.schema,
        &kept,
        Encoded { encoders, space, points, tokens },
        recipe,
        until(FITTING_SHARE),
    )?;
    Ok(EncodedDataset { data_hash: hash_examples(&usable, dataset.examples.len()), ..data })
}

/// The growing result of encoding.
struct Encoding<'a> {
    encoder: &'a Encoder,
    /// Pooled features wait here until there are enough to fit the space to.
    waiting: Vec<Vec<f32>>,
    space: Option<FeatureSpace>,
    points: Points,
    tokens: Vec<Tokens>,
    token_rows: usize,
    token_bytes: usize,
}

impl<'a> Encoding<'a> {
    fn new(encoder: &'a Encoder, token_rows: usize) -> Self {
        let (waiting, points, tokens) = Default::default();
        Self { encoder, waiting, space: None, points, tokens, token_rows, token_bytes: 0 }
    }

    /// Encodes until the deadline, and gives the places of the inputs that failed.
    fn run(&mut self, inputs: &[&Input], monitor: &Monitor) -> Result<Vec<(usize, Error)>> {
        monitor.stage("Encoding", inputs.len());
        let mut failures = Vec::new();
        for batch in self.encoder.batches(inputs) {
            let keep_tokens = self.tokens.len() < self.token_rows && self.token_bytes < TOKEN_BYTES;
            for (place, features) in
                batch.clone().zip(self.encoder.encode(&inputs[batch.clone()], keep_tokens))
            {
                match features {
                    Ok(features) => {
                        self.waiting.push(features.pooled);
                        self.token_bytes += features.tokens.as_ref().map_or(0, size_in_bytes);
                        self.tokens.extend(features.tokens);
                    }
                    Err(error) => failures.push((place, error)),
                }
            }
            if self.space.is_some() || self.waiting.len() >= FeatureSpace::SAMPLE_ROWS {
                self.place_waiting();
            }
            monitor.advance(batch.len())?;
            if monitor.out_of_time() {
                break;
            }
        }
        self.place_waiting();
        Ok(failures)
    }

    fn place_waiting(&mut self) {
        let Some(width) = self.waiting.first().map(Vec::len) else { return };
        let pooled = Matrix::from_rows(width, self.waiting.drain(..));
        let space = self.space.get_or_insert_with(|| FeatureSpace::fit(&pooled, self.encoder.emphasis()));
        self.points.append(&space.place(pooled));
    }
}

pub(super) fn size_in_bytes(tokens: &Tokens) -> usize {
    match &tokens.values {
        TokenValues::Vectors(vectors) => size_of_val(vectors.values()),
        TokenValues::Hashes(hashes) => size_of_val(&hashes[..]),
    }
}
