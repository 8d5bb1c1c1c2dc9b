//! Trains the frozen branches.

use std::time::Instant;

use hedgerow_core::branches::ngrams::TokenNgrams;
use hedgerow_core::branches::{Branch, context_free, plain_texts};
use hedgerow_core::encode::Tokens;
use hedgerow_core::encode::ngrams::how_many_fit;
use hedgerow_nn::Matrix;

use super::dataset::EncodedDataset;
use super::encoders::affordable_inputs;
use super::split::Split;
use crate::augment::Generated;
use crate::fit::ngrams::Corpus;
use crate::fit::{Epoch, Labelled, TrainingData, idn, lora, regional, token_cnn};
use crate::recipe::BranchSpec;
use crate::{Monitor, Result, Setting, message};

/// The most text that the n-grams are fitted to, and about how much they get through in a second.
pub(super) const NGRAM_BYTES: usize = 24 << 20;
const NGRAM_BYTES_A_SECOND: f32 = 1e6;
/// The multiplications that fine-tuning may take without a time limit: four minutes or so on two cores.
const TUNING_WORK: f64 = 1.6e14;
/// The token CNN's first run has twice the epochs of its second, on a little less data.
const FIRST_RUN_SHARE: f32 = 0.6;

/// A trained branch.
pub(super) struct Trained {
    pub branch: Branch,
    /// For a linear branch, the fit that never saw the held-out rows.
    pub validated: Option<Branch>,
    /// Logits for the held-out rows, from a fit that never saw them. NaN where time did not allow for any.
    pub held_out: Matrix,
    pub curve: Vec<Epoch>,
}

/// Trains branches on `split.train`. One that is quick to fit is then fitted again to `all_rows`.
pub(super) struct BranchTrainer<'a> {
    pub data: &'a EncodedDataset<'a>,
    pub split: &'a Split,
    pub all_rows: &'a [usize],
    pub generated: &'a Generated,
    pub seed: u64,
}

impl BranchTrainer<'_> {
    /// `None` if time does not allow for the branch.
    pub fn train(&self, spec: &BranchSpec, monitor: &Monitor) -> Result<Option<Trained>> {
        let data = self.data;
        Ok(Some(match spec {
            BranchSpec::Regional(settings) => self.network(&data.tokens, self.generated, |examples| {
                regional::train(examples, settings, monitor)
                    .map(|(network, curve)| (Branch::Regional(network), curve))
            })?,
            BranchSpec::Lexical(settings) => {
                let inputs = data.inputs(&Vec::from_iter(0..data.tokens.len()));
                let words = context_free(&data.encoders.frozen, &inputs, &Vec::from_iter(&data.tokens));
                self.network(&words, &Generated::default(), |examples| {
                    regional::train(examples, settings, monitor)
                        .map(|(network, curve)| (Branch::Lexical(network), curve))
                })?
            }
            BranchSpec::Idn(settings) => self.network(&data.tokens, self.generated, |examples| {
                idn::train(examples, settings, monitor)
                    .map(|(network, curve)| (Branch::Idn(network.into()), curve))
            })?,
            BranchSpec::Ngrams | BranchSpec::TokenNgrams => self.ngrams(monitor)?,
            BranchSpec::TokenCnn { most_epochs } => self.token_cnn(*most_epochs, monitor)?,
            BranchSpec::Lora { most_epochs } => return self.fine_tune(*most_epochs, monitor),
        }))
    }

    /// Lets `train` make a network of `tokens` and of the `generated` examples.
    fn network(
        &self,
        tokens: &[Tokens],
        generated: &Generated,
        train: impl FnOnce(TrainingData) -> Result<(Branch, Vec<Epoch>)>,
    ) -> Result<Trained> {
        let loss = self.data.outputs.loss();
        let [real, valid] =
            [&self.split.train, &self.split.test].map(|rows| self.data.labelled(rows, tokens));
        let (branch, curve) =
            train(TrainingData { train: &generated.join(&real, loss), valid: &valid, loss })?;
        Ok(Trained { held_out: self.held_out_logits(&branch)?, branch, validated: None, curve })
    }

    fn token_cnn(&self, most_epochs: Option<usize>, monitor: &Monitor) -> Result<Trained> {
        let Self { data, split, all_rows, seed, .. } = *self;
        let [train, valid, all] =
            [&split.train, &split.test, all_rows].map(|rows| data.labelled(rows, &data.tokens));
        let examples = TrainingData { train: &train, valid: &valid, loss: data.outputs.loss() };
        let (first, curve) =
            token_cnn::train(examples, most_epochs, seed, &monitor.part_of_time(FIRST_RUN_SHARE))?;
        let branch = Branch::TokenCnn(token_cnn::refresh(&first, &all, examples.loss, seed, monitor)?);
        Ok(Trained {
            branch,
            validated: None,
            held_out: self.held_out_logits(&Branch::TokenCnn(first))?,
            curve,
        })
    }

    fn fine_tune(&self, most_epochs: Option<usize>, monitor: &Monitor) -> Result<Option<Trained>> {
        let Self { data, split, seed, .. } = *self;
        let Some((backbone, pretrained)) =
            data.encoders.tunable.as_ref().and_then(|it| Some((it, it.pretrained()?)))
        else {
            return Ok(None);
        };
        let rows = data.readable(&split.train);
        let inputs = data.inputs(rows);
        let passes = affordable_inputs(backbone, &inputs, TUNING_WORK, monitor);
        let workload = lora::Workload {
            layers: pretrained.transformer().layers(),
            mean_tokens: pretrained.mean_tokens(&inputs) as usize,
            train_rows: rows.len(),
            valid_rows: split.test.len(),
        };
        let Some(plan) = lora::plan(passes, workload, most_epochs, seed) else {
            monitor
                .note(message!("The time allowed was too short for fine-tuning ({}).", Setting::TimeLimit));
            return Ok(None);
        };
        if plan.train_rows < rows.len() {
            monitor.note(message!(
                "Fine-tuning takes {} of the {} examples. A longer {} allows more.",
                plan.train_rows.to_string(),
                rows.len().to_string(),
                Setting::TimeLimit
            ));
        }
        let [train, valid] = [&rows[..plan.train_rows], &split.test[..plan.valid_rows]]
            .map(|rows| data.with_targets(rows, data.inputs(rows)));
        let examples = TrainingData { train: &train, valid: &valid, loss: data.outputs.loss() };
        let ((tuned, mut held_out), curve) = lora::train(backbone, examples, &plan.settings, monitor)?;
        (held_out.rows()..split.test.len())
            .for_each(|_| held_out.push_row(&vec![f32::NAN; data.outputs.len()]));
        Ok(Some(Trained { branch: Branch::Lora(tuned), validated: None, held_out, curve }))
    }

    /// The linear model on n-grams of words, or of tokens where the encoder is a token table.
    fn ngrams(&self, monitor: &Monitor) -> Result<Trained> {
        let data = self.data;
        monitor.stage("Fitting n-grams", 1);
        let affordable = monitor.deadline().map_or(usize::MAX, |deadline| {
            (deadline.saturating_duration_since(Instant::now()).as_secs_f32() * NGRAM_BYTES_A_SECOND) as usize
        });
        let fit = |rows: &[usize]| {
            let mut texts = plain_texts(&data.inputs(data.readable(rows)));
            texts.truncate(how_many_fit(&texts, NGRAM_BYTES.min(affordable)));
            let Labelled::<()> { targets, weights, .. } = data.with_targets(&rows[..texts.len()], Vec::new());
            let fit = |corpus: Corpus| corpus.fit(data.outputs.loss(), &targets, &weights);
            let outputs = data.outputs.len();
            match data.encoders.frozen.table() {
                Some(table) => {
                    Branch::TokenNgrams(TokenNgrams::new(fit(Corpus::of_tokens(table, &texts, outputs))))
                }
                None => Branch::Ngrams(fit(Corpus::new(&texts, outputs))),
            }
        };
        let (validated, branch) = rayon::join(|| fit(&self.split.train), || fit(self.all_rows));
        monitor.advance(1)?;
        Ok(Trained {
            branch,
            held_out: self.held_out_logits(&validated)?,
            validated: Some(validated),
            curve: Vec::new(),
        })
    }

    fn held_out_logits(&self, branch: &Branch) -> Result<Matrix> {
        Ok(self.data.logits(std::slice::from_ref(branch), &self.split.test)?.remove(0))
    }
}
