//! Encodes a data set once, for any number of fits.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use hedgerow_nn::Matrix;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::encoders::Encoders;
use super::{Plan, TrainOptions, groups};
use crate::encode::{Encoder, TokenValues, Tokens};
use crate::identity::{Identity, nothing_to_learn, shuffled};
use crate::masks::not_for_masks;
use crate::neighbours::{FeatureSpace, Points};
use crate::outputs::Outputs;
use crate::read::Dataset;
use crate::{Error, Example, Input, Kind, Monitor, Result, Target, Task};

/// The most memory for token vectors. Networks train on the examples whose tokens fit.
pub(super) const TOKEN_BYTES: usize = 3 << 29;
/// The share of a time limit that encoding may take.
const ENCODING_SHARE: f32 = 0.6;
/// How many unusable examples are named one by one.
const NAMED_FAILURES: usize = 10;

/// Encoded examples, in an order that is random but does not depend on the order that they came in.
pub(crate) struct EncodedDataset<'a> {
    pub outputs: Outputs,
    pub encoder: Arc<Encoder>,
    /// The backbone to fine-tune, if any.
    pub tunable: Option<Arc<Encoder>>,
    pub space: FeatureSpace,
    pub examples: Vec<&'a Example>,
    /// A tag's `row` is one more than the example's index in the data set, then in the validation set.
    pub points: Points,
    /// The tokens of the first examples.
    pub tokens: Vec<Tokens>,
    /// How many of the first examples a branch can read. The rest were encoded elsewhere, and only
    /// their points came.
    pub with_inputs: usize,
    /// Whether validation runs forward in time.
    pub forward: bool,
    /// `monitor` with the deadline that the time limit sets.
    pub monitor: Monitor,
}

/// An example that can be learned from.
pub(crate) struct Usable<'a> {
    pub example: &'a Example,
    pub index: usize,
    pub identity: Identity,
}

impl<'a> EncodedDataset<'a> {
    /// Encodes the examples of `dataset` and of the validation set. `plan` says which tokens to keep.
    pub fn new(
        dataset: &'a Dataset,
        options: &'a TrainOptions,
        plan: &Plan,
        monitor: &Monitor,
    ) -> Result<Self> {
        let start = Instant::now();
        options.check(dataset.schema.kind)?;
        if dataset.schema.task == Task::Mask {
            return Err(not_for_masks());
        }
        let all: Vec<&Example> = dataset.examples.iter().chain(&options.validation).collect();
        let mut skipped = Skipped { monitor, count: 0 };
        let pending = usable(&all, dataset, options.seed, &mut skipped)?;
        // Faults in the targets should not wait for the encoding.
        Outputs::fit(&dataset.schema, &pending.iter().map(|it| &it.example.target).collect::<Vec<_>>())?;
        let inputs: Vec<&Input> = pending.iter().map(|it| &it.example.input).collect();

        let before_opening = start.elapsed();
        let mut encoders = Encoders::open(&inputs, options, monitor)?;
        let start = Instant::now() - before_opening;
        let deadline =
            |share: f32| options.time_limit.and_then(|limit| start.checked_add(limit.mul_f32(share)));
        encoders.choose((dataset, &pending), options, monitor)?;
        let mut encoded = Encoded::new(&encoders.frozen, plan.token_rows);
        let failures = encoded.run(&inputs, &monitor.until(deadline(ENCODING_SHARE)))?;

        let reached = encoded.points.len() + failures.len();
        if reached < pending.len() {
            let total = pending.len();
            monitor.note(format!(
                "The time limit allowed for {reached} of the {total} examples, chosen at random."
            ));
        }
        failures.iter().for_each(|(place, error)| skipped.add(pending[*place].example, error));
        skipped.finish();
        let failed: FxHashSet<usize> = failures.iter().map(|(place, _)| *place).collect();
        let kept: Vec<&Usable> =
            (0..reached).filter(|place| !failed.contains(place)).map(|at| &pending[at]).collect();
        let Encoded { space: Some(space), points, tokens, .. } = encoded else {
            return Err(failures[0].1.clone());
        };
        Self::assemble(
            dataset,
            &kept,
            (encoders, space),
            (points, tokens),
            options,
            monitor.until(deadline(0.9)),
        )
    }

    /// Gives the points of the `kept` examples their targets, weights and groups.
    pub(super) fn assemble(
        dataset: &Dataset,
        kept: &[&Usable<'a>],
        (Encoders { frozen: encoder, tunable }, space): (Encoders, FeatureSpace),
        (mut points, tokens): (Points, Vec<Tokens>),
        options: &TrainOptions,
        monitor: Monitor,
    ) -> Result<Self> {
        let examples: Vec<&Example> = kept.iter().map(|it| it.example).collect();
        let targets: Vec<&Target> = examples.iter().map(|example| &example.target).collect();
        let outputs = Outputs::fit(&dataset.schema, &targets)?;
        points.targets = outputs.encode(&targets);
        let mean_weight =
            examples.iter().map(|example| f64::from(example.weight)).sum::<f64>() / kept.len() as f64;
        for (tag, it) in points.tags.iter_mut().zip(kept) {
            (tag.content, tag.fingerprint, tag.row) =
                (it.identity.content, it.identity.fingerprint, it.index as u64 + 1);
            tag.weight = (f64::from(it.example.weight) / mean_weight) as f32;
        }
        if options.balance {
            points.balance(outputs.task)?;
        }
        if dataset.schema.kind == Kind::Image {
            groups::join_copies(&mut points);
        }
        let forward = groups::assign_groups(&examples, &mut points.tags);
        groups::group_slow_changes(&examples, &mut points, outputs.task, &monitor);
        Ok(Self {
            outputs,
            encoder,
            tunable,
            space,
            examples,
            points,
            tokens,
            with_inputs: kept.len(),
            forward,
            monitor,
        })
    }

    pub fn inputs(&self, rows: &[usize]) -> Vec<&'a Input> {
        rows.iter().map(|&row| &self.examples[row].input).collect()
    }

    /// The tokens of `rows`, encoded again where they were not kept.
    pub fn tokens_of(&self, rows: &[usize]) -> Result<Vec<Cow<'_, Tokens>>> {
        let missing: Vec<usize> = rows.iter().copied().filter(|&row| row >= self.tokens.len()).collect();
        let again: Vec<_> =
            self.encoder.encode(&self.inputs(&missing), true).into_iter().collect::<Result<_>>()?;
        let mut again = again.into_iter().filter_map(|features| features.tokens).map(Cow::Owned);
        Ok(rows
            .iter()
            .filter_map(|&row| self.tokens.get(row).map(Cow::Borrowed).or_else(|| again.next()))
            .collect())
    }
}

/// The examples that can be learned from, [`in_random_order`].
pub(crate) fn usable<'a>(
    all: &[&'a Example],
    dataset: &Dataset,
    seed: u64,
    skipped: &mut Skipped,
) -> Result<Vec<Usable<'a>>> {
    Encoder::check(dataset.schema.kind, &all.iter().map(|example| &example.input).collect::<Vec<_>>())?;
    let identities: Vec<Result<Option<Identity>>> =
        all.par_iter().map(|example| example.learnable()).collect();
    let mut pending = Vec::with_capacity(all.len());
    for (index, (&example, identity)) in all.iter().zip(identities).enumerate() {
        example.check_weight()?;
        match identity {
            Ok(Some(identity)) => pending.push(Usable { example, index, identity }),
            Ok(None) => {}
            Err(error) => skipped.add(example, &error),
        }
    }
    if pending.iter().all(|it| it.index >= dataset.examples.len()) {
        return Err(nothing_to_learn());
    }
    Ok(in_random_order(pending, seed))
}

/// Shuffles by content, with one of each class first.
pub(super) fn in_random_order(mut pending: Vec<Usable>, seed: u64) -> Vec<Usable> {
    pending.par_sort_by_cached_key(|it| (shuffled(it.identity.content, seed), it.example.target.labels()));
    // A time limit drops the last examples, and must not drop a class.
    let mut seen = FxHashSet::default();
    let (first, rest): (Vec<_>, Vec<_>) = pending
        .into_iter()
        .partition(|it| it.example.target.labels().first().is_some_and(|label| seen.insert(label)));
    first.into_iter().chain(rest).collect()
}

/// Names the first few examples that cannot be used, and counts them all.
pub(crate) struct Skipped<'a> {
    pub monitor: &'a Monitor,
    pub count: usize,
}

impl Skipped<'_> {
    pub fn add(&mut self, example: &Example, error: &Error) {
        self.count += 1;
        if self.count <= NAMED_FAILURES {
            self.monitor.note(format!("Skipped example {}: {error}.", example.id));
        }
    }

    pub fn finish(&self) {
        if self.count > 1 {
            self.monitor.note(format!("Skipped {} examples in all.", self.count));
        }
    }
}

/// The growing result of encoding.
struct Encoded<'a> {
    encoder: &'a Encoder,
    /// Pooled features wait here until there are enough to fit the space to.
    waiting: Vec<Vec<f32>>,
    space: Option<FeatureSpace>,
    points: Points,
    tokens: Vec<Tokens>,
    token_rows: usize,
    token_bytes: usize,
}

impl<'a> Encoded<'a> {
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
