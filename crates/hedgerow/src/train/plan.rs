//! Which branches a fit has, and their training.

use std::time::Instant;

use half::f16;
use hedgerow_nn::Matrix;

use super::branch::{Branch, context_free, plain_texts};
use super::split::Split;
use super::{Method, Prepared, TrainOptions};
use crate::augment::Generated;
use crate::encode::ngrams::how_many_fit;
use crate::encode::{Backbone, Tokens};
use crate::idn::{self, Idn};
use crate::linear::Corpus;
use crate::network::{Epoch, Labelled};
use crate::read::Dataset;
use crate::regional::{self, Regional};
use crate::{Kind, Monitor, Result};

/// With fewer examples, too few could be held out to weigh more branches than the neighbourhood.
const ROWS_FOR_BRANCHES: usize = 300;
/// The most examples that the blend's networks train on.
const BLEND_NETWORK_ROWS: usize = 50_000;
/// The most text that the n-grams are fitted to, and about how much they get through in a second.
pub(super) const NGRAM_BYTES: usize = 24 << 20;
const NGRAM_BYTES_A_SECOND: f32 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wanted {
    Regional,
    Lexical,
    Idn,
    Ngrams,
}

/// The frozen branches to train.
#[derive(Default)]
pub(crate) struct Plan {
    pub(super) branches: Vec<Wanted>,
    /// How many examples' tokens they need at most.
    pub(super) token_rows: usize,
}

/// A trained branch with its logits for the held-out rows, from a fit that never saw them.
pub(super) struct Trained {
    pub branch: Branch,
    pub held_out: Matrix,
    pub curve: Vec<Epoch>,
}

impl Plan {
    pub fn new(dataset: &Dataset, options: &TrainOptions) -> Self {
        Self::usual(dataset, options).augmented(dataset.schema.kind, options)
    }

    fn usual(dataset: &Dataset, options: &TrainOptions) -> Self {
        let is_pretrained = options.backbone != Backbone::None && options.word_vectors.is_none();
        let (branches, token_rows) = match (options.method, dataset.schema.kind) {
            (Method::Regional, _) => (vec![Wanted::Regional], usize::MAX),
            (Method::Idn, _) => (vec![Wanted::Idn], usize::MAX),
            _ if dataset.examples.len() < ROWS_FOR_BRANCHES => return Self::default(),
            (_, Kind::Text) if is_pretrained && has_many_words(dataset) => {
                (vec![Wanted::Regional, Wanted::Lexical, Wanted::Ngrams], BLEND_NETWORK_ROWS)
            }
            (_, Kind::Text) => (vec![Wanted::Regional, Wanted::Ngrams], BLEND_NETWORK_ROWS),
            _ => return Self::default(),
        };
        Self { branches, token_rows }
    }
}

/// A network on words without their context needs to have met most of them.
fn has_many_words(dataset: &Dataset) -> bool {
    const BYTES: usize = 200_000;
    let inputs: Vec<_> = dataset.examples.iter().map(|example| &example.input).collect();
    plain_texts(&inputs).iter().map(|text| text.len()).sum::<usize>() >= BYTES
}

impl Prepared<'_> {
    /// Trains one branch on `split.train`. One that is quick to fit is then fitted again to `all`.
    pub(super) fn train_branch(
        &self,
        wanted: Wanted,
        (split, all): (&Split, &[usize]),
        generated: &Generated,
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Trained> {
        if wanted == Wanted::Ngrams {
            return self.train_ngrams(split, all, monitor);
        }
        let kept: Vec<&Tokens> = self.tokens.iter().collect();
        let words = (wanted == Wanted::Lexical)
            .then(|| context_free(&self.encoder, &self.inputs(&Vec::from_iter(0..kept.len())), &kept));
        let tokens = words.as_ref().unwrap_or(&self.tokens);
        let (train, valid) = (self.labelled(&split.train, tokens), self.labelled(&split.test, tokens));
        let (loss, seed) = (self.outputs.loss(), options.seed ^ wanted as u64);
        let train = if wanted.reads_generated() { generated.join(&train, loss) } else { train };
        let (branch, curve) = if wanted == Wanted::Idn {
            let usual = idn::Settings::default();
            let solver = options.solver.unwrap_or(usual.solver);
            let settings = idn::Settings { solver, epochs: options.epochs, seed, ..usual };
            let (network, curve) = Idn::train(&train, &valid, loss, &settings, monitor)?;
            (Branch::Idn(network), curve)
        } else {
            let usual = if options.method == Method::Blend {
                regional::Settings::quick()
            } else {
                Default::default()
            };
            let settings = regional::Settings {
                depth: options.depth.or(usual.depth),
                epochs: options.epochs.unwrap_or(usual.epochs),
                attention: !options.no_attention,
                seed,
                ..usual
            };
            let (network, curve) = Regional::train(&train, &valid, loss, &settings, monitor)?;
            (
                if wanted == Wanted::Lexical { Branch::Lexical(network) } else { Branch::Regional(network) },
                curve,
            )
        };
        let held_out = self.run_branches(std::slice::from_ref(&branch), &split.test)?.remove(0);
        Ok(Trained { branch, held_out, curve })
    }

    /// Each branch's logits for `rows`.
    pub(super) fn run_branches(&self, branches: &[Branch], rows: &[usize]) -> Result<Vec<Matrix>> {
        let inputs = self.inputs(rows);
        let mut all = vec![Matrix::zeros(0, self.outputs.len()); branches.len()];
        for batch in self.encoder.batches(&inputs) {
            let needs_tokens = branches.iter().any(Branch::needs_tokens);
            let tokens = if needs_tokens { self.tokens_of(&rows[batch.clone()])? } else { Vec::new() };
            for (logits, branch) in all.iter_mut().zip(branches) {
                logits.append(&branch.run(&self.encoder, &inputs[batch.clone()], &tokens));
            }
        }
        Ok(all)
    }

    /// Those of `rows` whose tokens were kept.
    pub(super) fn labelled<'t>(&self, rows: &[usize], tokens: &'t [Tokens]) -> Labelled<'t> {
        let rows = &rows[..rows.partition_point(|&row| row < tokens.len())];
        Labelled {
            tokens: rows.iter().map(|&row| &tokens[row]).collect(),
            targets: self.points.targets.select(rows).map(f16::to_f32),
            weights: rows.iter().map(|&row| self.points.tags[row].weight).collect(),
            groups: rows.iter().map(|&row| self.points.tags[row].group).collect(),
        }
    }

    fn train_ngrams(&self, split: &Split, all: &[usize], monitor: &Monitor) -> Result<Trained> {
        monitor.stage("Fitting n-grams", 3);
        let affordable = monitor.deadline().map_or(usize::MAX, |deadline| {
            (deadline.saturating_duration_since(Instant::now()).as_secs_f32() * NGRAM_BYTES_A_SECOND) as usize
        });
        let texts = plain_texts(&self.inputs(all));
        let rows = &all[..how_many_fit(&texts, NGRAM_BYTES.min(affordable))];
        let corpus = Corpus::new(&texts[..rows.len()], self.outputs.len());
        monitor.advance(1)?;
        let targets = self.points.targets.select(rows).map(f16::to_f32);
        let fit = |among: &[usize]| {
            let weight = |row: &usize| {
                if among.binary_search(row).is_ok() { self.points.tags[*row].weight } else { 0.0 }
            };
            corpus.fit(self.outputs.loss(), &targets, &rows.iter().map(weight).collect::<Vec<_>>())
        };
        let (judged, whole) = rayon::join(|| fit(&split.train), || fit(all));
        monitor.advance(2)?;
        let held_out = judged.run(&plain_texts(&self.inputs(&split.test)));
        Ok(Trained { branch: Branch::Ngrams(whole), held_out, curve: Vec::new() })
    }
}
