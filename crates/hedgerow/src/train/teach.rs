//! Trains the frozen branches.

use std::time::Instant;

use half::f16;
use hedgerow_nn::Matrix;

use super::branch::{Branch, context_free, plain_texts};
use super::fit::part_of_time;
use super::plan::BranchSpec;
use super::split::Split;
use super::{EncodedDataset, Method, TrainOptions};
use crate::augment::Generated;
use crate::encode::Tokens;
use crate::encode::ngrams::how_many_fit;
use crate::fast::{TokenCnn, TokenNgrams};
use crate::idn::{self, Idn};
use crate::linear::Corpus;
use crate::network::{Epoch, Labelled};
use crate::regional::{self, Regional};
use crate::tuned::{self, Lora};
use crate::{Monitor, Result};

/// The most text that the n-grams are fitted to, and about how much they get through in a second.
pub(super) const NGRAM_BYTES: usize = 24 << 20;
const NGRAM_BYTES_A_SECOND: f32 = 1e6;
/// The multiplications that fine-tuning may take without a time limit: four minutes or so on two cores.
const TUNING_WORK: f64 = 1.6e14;

/// A trained branch.
pub(super) struct Trained {
    pub branch: Branch,
    /// For a linear branch, the fit that never saw the held-out rows.
    pub judged: Option<Branch>,
    /// Logits for the held-out rows, from a fit that never saw them. NaN where time did not allow for any.
    pub held_out: Matrix,
    pub curve: Vec<Epoch>,
}

impl EncodedDataset<'_> {
    /// Trains one branch on `split.train`, if time allows. One that is quick to fit is then fitted again to `all`.
    pub(super) fn train_branch(
        &self,
        wanted: BranchSpec,
        (split, all): (&Split, &[usize]),
        generated: &Generated,
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Option<Trained>> {
        match wanted {
            BranchSpec::Ngrams | BranchSpec::TokenNgrams => self.train_linear(split, all, monitor).map(Some),
            BranchSpec::TokenCnn => self.train_windows(split, all, options, monitor).map(Some),
            BranchSpec::Lora => self.fine_tune(split, options, monitor),
            _ => self.train_network(wanted, split, generated, options, monitor).map(Some),
        }
    }

    pub(super) fn train_network(
        &self,
        wanted: BranchSpec,
        split: &Split,
        generated: &Generated,
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Trained> {
        let kept: Vec<&Tokens> = self.tokens.iter().collect();
        let words = (wanted == BranchSpec::Lexical)
            .then(|| context_free(&self.encoder, &self.inputs(&Vec::from_iter(0..kept.len())), &kept));
        let tokens = words.as_ref().unwrap_or(&self.tokens);
        let (train, valid) = (self.labelled(&split.train, tokens), self.labelled(&split.test, tokens));
        let (loss, seed) = (self.outputs.loss(), options.seed ^ wanted as u64);
        let train = if wanted.reads_generated() { generated.join(&train, loss) } else { train };
        let (branch, curve) = if wanted == BranchSpec::Idn {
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
                if wanted == BranchSpec::Lexical {
                    Branch::Lexical(network)
                } else {
                    Branch::Regional(network)
                },
                curve,
            )
        };
        let held_out = self.run_branches(std::slice::from_ref(&branch), &split.test)?.remove(0);
        Ok(Trained { branch, judged: None, held_out, curve })
    }

    fn train_windows(
        &self,
        split: &Split,
        all: &[usize],
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Trained> {
        let [train, valid, all] =
            [&split.train, &split.test, all].map(|rows| self.labelled(rows, &self.tokens));
        let (loss, first_part) = (self.outputs.loss(), part_of_time(monitor, 0.6));
        let (judged, curve) =
            TokenCnn::train((&train, &valid, loss), options.epochs, options.seed, &first_part)?;
        let branch = Branch::TokenCnn(judged.refreshed((&all, loss), options.seed, monitor)?);
        let held_out = self.run_branches(&[Branch::TokenCnn(judged)], &split.test)?.remove(0);
        Ok(Trained { branch, judged: None, held_out, curve })
    }

    fn fine_tune(&self, split: &Split, options: &TrainOptions, monitor: &Monitor) -> Result<Option<Trained>> {
        let Some((backbone, pretrained)) = self.tunable.as_ref().and_then(|it| Some((it, it.pretrained()?)))
        else {
            return Ok(None);
        };
        let rows = &split.train[..split.train.partition_point(|&row| row < self.with_inputs)];
        let inputs = self.inputs(rows);
        let passes = backbone.affordable_inputs(&inputs, TUNING_WORK, monitor);
        let shape = (pretrained.transformer().layers(), pretrained.mean_tokens(&inputs) as usize);
        let Some((settings, (train, valid))) =
            tuned::plan(passes, shape, (rows.len(), split.test.len()), (options.epochs, options.seed))
        else {
            monitor.note("The time allowed was too short for fine-tuning (--time-limit).");
            return Ok(None);
        };
        if train < rows.len() {
            monitor.note(format!(
                "Fine-tuning takes {train} of the {} examples. A longer --time-limit allows more.",
                rows.len()
            ));
        }
        let [train, valid] =
            [&rows[..train], &split.test[..valid]].map(|rows| self.with_targets(rows, self.inputs(rows)));
        let ((tuned, mut held_out), curve) =
            Lora::train(backbone, (&train, &valid, self.outputs.loss()), &settings, monitor)?;
        (held_out.rows()..split.test.len())
            .for_each(|_| held_out.push_row(&vec![f32::NAN; self.outputs.len()]));
        Ok(Some(Trained { branch: Branch::Lora(tuned), judged: None, held_out, curve }))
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
        self.with_targets(rows, rows.iter().map(|&row| &tokens[row]).collect())
    }

    fn with_targets<'t, T>(&self, rows: &[usize], tokens: Vec<&'t T>) -> Labelled<'t, T> {
        Labelled {
            tokens,
            targets: self.points.targets.select(rows).map(f16::to_f32),
            weights: rows.iter().map(|&row| self.points.tags[row].weight).collect(),
            groups: rows.iter().map(|&row| self.points.tags[row].group).collect(),
        }
    }

    fn train_linear(&self, split: &Split, all: &[usize], monitor: &Monitor) -> Result<Trained> {
        monitor.stage("Fitting n-grams", 1);
        let affordable = monitor.deadline().map_or(usize::MAX, |deadline| {
            (deadline.saturating_duration_since(Instant::now()).as_secs_f32() * NGRAM_BYTES_A_SECOND) as usize
        });
        let fit = |rows: &[usize]| {
            let mut texts =
                plain_texts(&self.inputs(&rows[..rows.partition_point(|&row| row < self.with_inputs)]));
            texts.truncate(how_many_fit(&texts, NGRAM_BYTES.min(affordable)));
            let Labelled::<()> { targets, weights, .. } = self.with_targets(&rows[..texts.len()], Vec::new());
            let fit = |corpus: Corpus| corpus.fit(self.outputs.loss(), &targets, &weights);
            match self.encoder.table() {
                Some(table) => Branch::TokenNgrams(TokenNgrams::new(fit(TokenNgrams::corpus(
                    table,
                    &texts,
                    self.outputs.len(),
                )))),
                None => Branch::Ngrams(fit(Corpus::new(&texts, self.outputs.len()))),
            }
        };
        let (judged, whole) = rayon::join(|| fit(&split.train), || fit(all));
        monitor.advance(1)?;
        let held_out = self.run_branches(std::slice::from_ref(&judged), &split.test)?.remove(0);
        Ok(Trained { branch: whole, judged: Some(judged), held_out, curve: Vec::new() })
    }
}
