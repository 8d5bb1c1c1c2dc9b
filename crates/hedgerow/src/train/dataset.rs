//! A data set that is encoded once, for any number of fits.

use std::borrow::Cow;

use half::f16;
use hedgerow_core::branches::Branch;
use hedgerow_core::data::{Outputs, Schema};
use hedgerow_core::encode::Tokens;
use hedgerow_core::ensemble::WeightScale;
use hedgerow_core::neighbours::{FeatureSpace, Points};
use hedgerow_nn::Matrix;

use super::encoders::Encoders;
use super::groups;
use super::split::Splitter;
use crate::fit::Labelled;
use crate::fit::class_weights::reweigh_classes;
use crate::recipe::Recipe;
use crate::usable::Usable;
use crate::{Evaluation, Example, Input, Kind, Monitor, Prediction, Result, Target};

/// What encoders made of some inputs.
pub(super) struct Encoded {
    pub encoders: Encoders,
    pub space: FeatureSpace,
    pub points: Points,
    pub tokens: Vec<Tokens>,
}

/// Encoded examples, in an order that is random but does not depend on the order that they came in.
pub(crate) struct EncodedDataset<'a> {
    pub outputs: Outputs,
    pub encoders: Encoders,
    pub space: FeatureSpace,
    pub examples: Vec<&'a Example>,
    /// A tag's `row` is one more than the example's index in the data set, then in the validation set.
    pub points: Points,
    /// How the points' weights follow from those of the examples.
    pub weight_scale: WeightScale,
    /// The tokens of the first examples.
    pub tokens: Vec<Tokens>,
    /// How many of the first examples a branch can read. The rest were encoded elsewhere, and only
    /// their points came.
    pub with_inputs: usize,
    /// Whether validation runs forward in time.
    pub forward: bool,
    /// The caller's monitor, with the deadline that the time limit sets.
    pub monitor: Monitor,
    /// The hash of all the training examples, also of those that a time limit left out.
    pub data_hash: u64,
}

impl<'a> EncodedDataset<'a> {
    /// Gives the points of the `kept` examples their targets, weights and groups.
    pub(super) fn new(
        schema: &Schema,
        kept: &[&Usable<'a>],
        encoded: Encoded,
        recipe: &Recipe,
        monitor: Monitor,
    ) -> Result<Self> {
        let Encoded { encoders, space, mut points, tokens } = encoded;
        let examples: Vec<&Example> = kept.iter().map(|it| it.example).collect();
        let targets: Vec<&Target> = examples.iter().map(|example| &example.target).collect();
        let outputs = Outputs::fit(schema, &targets)?;
        points.targets = outputs.encode(&targets);
        let mean_weight =
            examples.iter().map(|example| f64::from(example.weight)).sum::<f64>() / kept.len() as f64;
        for (tag, it) in points.tags.iter_mut().zip(kept) {
            tag.content = it.identity.content;
            tag.fingerprint = it.identity.fingerprint;
            tag.row = it.index as u64 + 1;
            tag.weight = (f64::from(it.example.weight) / mean_weight) as f32;
        }
        let mut weight_scale = WeightScale { mean: Some(mean_weight), class_factors: Vec::new() };
        if recipe.balance {
            let even = kept.len() as f32 / outputs.len() as f32;
            weight_scale.class_factors = reweigh_classes(
                &points.targets,
                points.tags.iter_mut().map(|tag| &mut tag.weight),
                |_, _| even,
            );
        }
        if schema.kind == Kind::Image {
            groups::join_copies(&mut points);
        }
        let forward = groups::assign_groups(&examples, &mut points.tags);
        groups::group_slow_changes(&examples, &mut points, outputs.task, &monitor);
        if schema.kind == Kind::Vector {
            groups::separate_counts(&mut points);
        }
        Ok(Self {
            outputs,
            encoders,
            space,
            examples,
            points,
            weight_scale,
            tokens,
            with_inputs: kept.len(),
            forward,
            monitor,
            data_hash: 0,
        })
    }

    pub(super) fn splitter(&self) -> Splitter<'_> {
        let Points { tags, targets, .. } = &self.points;
        Splitter { examples: &self.examples, tags, targets, task: self.outputs.task, forward: self.forward }
    }

    pub(super) fn inputs(&self, rows: &[usize]) -> Vec<&'a Input> {
        rows.iter().map(|&row| &self.examples[row].input).collect()
    }

    /// Those of the ascending `rows` whose inputs a branch can read.
    pub(super) fn readable<'r>(&self, rows: &'r [usize]) -> &'r [usize] {
        &rows[..rows.partition_point(|&row| row < self.with_inputs)]
    }

    /// Those of the ascending `rows` that are among `tokens`, with their targets.
    pub(super) fn labelled<'t>(&self, rows: &[usize], tokens: &'t [Tokens]) -> Labelled<'t> {
        let rows = &rows[..rows.partition_point(|&row| row < tokens.len())];
        self.with_targets(rows, rows.iter().map(|&row| &tokens[row]).collect())
    }

    pub(super) fn with_targets<'t, T>(&self, rows: &[usize], tokens: Vec<&'t T>) -> Labelled<'t, T> {
        Labelled {
            tokens,
            targets: self.points.targets.select(rows).map(f16::to_f32),
            weights: rows.iter().map(|&row| self.points.tags[row].weight).collect(),
            groups: rows.iter().map(|&row| self.points.tags[row].group).collect(),
        }
    }

    /// Each branch's logits for `rows`.
    pub(super) fn logits(&self, branches: &[Branch], rows: &[usize]) -> Result<Vec<Matrix>> {
        let (encoder, inputs) = (&self.encoders.frozen, self.inputs(rows));
        let needs_tokens = branches.iter().any(Branch::needs_tokens);
        let mut all = vec![Matrix::zeros(0, self.outputs.len()); branches.len()];
        for batch in encoder.batches(&inputs) {
            let tokens = if needs_tokens { self.tokens_of(&rows[batch.clone()])? } else { Vec::new() };
            for (logits, branch) in all.iter_mut().zip(branches) {
                logits.append(&branch.run(encoder, &inputs[batch.clone()], &tokens));
            }
        }
        Ok(all)
    }

    /// The tokens of `rows`, encoded again where they were not kept.
    fn tokens_of(&self, rows: &[usize]) -> Result<Vec<Cow<'_, Tokens>>> {
        let missing: Vec<usize> = rows.iter().copied().filter(|&row| row >= self.tokens.len()).collect();
        let again: Vec<_> =
            self.encoders.frozen.encode(&self.inputs(&missing), true).into_iter().collect::<Result<_>>()?;
        let mut again = again.into_iter().filter_map(|features| features.tokens).map(Cow::Owned);
        Ok(rows
            .iter()
            .filter_map(|&row| self.tokens.get(row).map(Cow::Borrowed).or_else(|| again.next()))
            .collect())
    }

    pub(super) fn evaluate(&self, predictions: &[(usize, Prediction)]) -> Result<Evaluation> {
        Evaluation::of(predictions.iter().map(|(row, prediction)| (prediction, &self.examples[*row].target)))
    }

    /// Renumbers predictions from rows here to indices in the data set, in that order.
    pub(super) fn by_index(&self, mut predictions: Vec<(usize, Prediction)>) -> Vec<(usize, Prediction)> {
        predictions.iter_mut().for_each(|(row, _)| *row = self.points.tags[*row].row as usize - 1);
        predictions.sort_by_key(|(index, _)| *index);
        predictions
    }
}
