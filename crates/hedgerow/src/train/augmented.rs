//! Generated examples in a fit.
//!
//! They are only ever extra training rows for a frozen network, made from the training side of the split.
//! The neighbourhood, the calibration set and validation hold real examples alone.

use hedgerow_nn::Matrix;
use hedgerow_nn::math::add_scaled;

use super::ensemble::Ensemble;
use super::plan::{BranchSpec, Plan};
use super::split::Split;
use super::teach::Trained;
use super::{Branch, EncodedDataset, Method, TrainOptions};
use crate::augment::{Augment, Generated, Settings, Strata, Workload};
use crate::blend::{Blend, BranchScores, CalibrationSet};

use crate::neighbours::Responses;
use crate::network::{Labelled, token_count};
use crate::outputs::labels_in;
use crate::{ErrorKind, Kind, Monitor, Result, Task, regional};

/// `auto` tries only if the largest class is this many times the smallest.
const BAD_SKEW: usize = 20;
/// The real rows of each class, on average, that the network of `auto` trains on.
const ROWS_A_CLASS: usize = 100;

impl Plan {
    /// Under `--augment sfgan`, makes sure of a network that can learn from generated rows.
    pub(super) fn augmented(mut self, kind: Kind, options: &TrainOptions) -> Self {
        if options.augment == Augment::Sfgan && kind != Kind::Vector && !self.reads_generated() {
            self.branches.insert(0, BranchSpec::Regional);
            self.token_rows = usize::MAX;
        }
        self
    }

    fn reads_generated(&self) -> bool {
        self.branches.iter().any(|wanted| wanted.reads_generated())
    }
}

impl BranchSpec {
    /// Whether it reads the encoder's own tokens, which are what is generated.
    pub(super) fn reads_generated(self) -> bool {
        matches!(self, Self::Regional | Self::Idn)
    }
}

impl EncodedDataset<'_> {
    /// The rows that `--augment sfgan` adds to `split.train`.
    pub(super) fn generate(
        &self,
        plan: &Plan,
        split: &Split,
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Generated> {
        if options.augment != Augment::Sfgan {
            return Ok(Generated::default());
        }
        if !plan.reads_generated() || (split.test.is_empty() && options.method == Method::Blend) {
            monitor.note("No examples were generated, as no network would learn from them.");
            return Ok(Generated::default());
        }
        let settings = Settings { seed: options.seed, ..Settings::default() };
        let share = super::fit::share_of_time(monitor, 3);
        let generated = self.try_generating(&self.labelled(&split.train, &self.tokens), &settings, &share)?;
        match generated.as_ref().map(|generated| generated.anchors.len()) {
            Some(0) => monitor.note("No examples were generated, as nothing is rare."),
            Some(count) => monitor.note(format!("Generated {count} examples like the rare ones.")),
            None => {}
        }
        Ok(generated.unwrap_or_default())
    }

    /// Makes the calibration set's real rows stand for their classes at the sizes that `generated` brought them to.
    /// Calibrated on the skewed mix, the blend would take back all that the rare classes had gained.
    pub(super) fn calibrate_for(
        &self,
        generated: &Generated,
        split: &Split,
        calibration: &mut CalibrationSet,
    ) {
        if generated.anchors.is_empty() || self.outputs.task != Task::Class {
            return;
        }
        let train = self.labelled(&split.train, &self.tokens);
        let [before, after] = [&train, &generated.join(&train, self.outputs.loss())].map(|rows| {
            let (mut shares, total) = (vec![0.0; self.outputs.len()], rows.weights.iter().sum::<f32>());
            rows.targets
                .iter_rows()
                .zip(&rows.weights)
                .for_each(|(row, weight)| add_scaled(&mut shares, row, weight / total));
            shares
        });
        for (tag, target) in calibration.points.tags.iter_mut().zip(calibration.points.targets.iter_rows()) {
            for class in labels_in(target).filter(|&class| before[class] > 0.0) {
                tag.weight *= after[class] / before[class];
            }
        }
    }

    /// `None`, with a note, if the generator is of no use.
    fn try_generating(
        &self,
        train: &Labelled,
        settings: &Settings,
        monitor: &Monitor,
    ) -> Result<Option<Generated>> {
        match Generated::new(train, self.outputs.loss(), settings, monitor) {
            Err(error) if error.kind() == ErrorKind::Training => {
                monitor.note(format!("No examples were generated: {error}."));
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Under `--augment auto`, trains one more network on an even mix of real and generated rows, and adds
    /// it to a calibrated `ensemble` if the held-out rows clearly gain by it.
    pub(super) fn offer_augmented_branch(
        &self,
        (ensemble, trained): (&mut Ensemble, &mut Vec<Trained>),
        (split, responses): (&Split, &Responses),
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<()> {
        let applies = options.augment == Augment::Auto && options.method == Method::Blend;
        let networks =
            trained.iter().filter(|it| matches!(it.branch, Branch::Regional(_) | Branch::Lexical(_))).count();
        if !applies || networks == 0 || self.outputs.task != Task::Class || options.time_limit.is_some() {
            return Ok(());
        }
        let Some((rows, steps)) = self.affordable(&split.train, networks, options) else { return Ok(()) };
        let settings = Settings { steps: Some(steps), seed: options.seed, ..Settings::default() };
        let Some(generated) = self.try_generating(&self.labelled(&rows, &self.tokens), &settings, monitor)?
        else {
            return Ok(());
        };
        let even = Split { train: rows, test: split.test.clone() };
        trained.push(self.train_network(BranchSpec::Regional, &even, &generated, options, monitor)?);

        let (loss, points) = (self.outputs.loss(), &ensemble.calibration.points);
        let calibration = self.calibration(split, trained, CalibrationSet::capacity(self.outputs.len()));
        let with = BranchScores { points, responses, frozen: &calibration.frozen() };
        let blend = Blend::fit(&self.outputs, &ensemble.neighbourhood, &with, true);
        let before =
            ensemble.blend.scores(loss, &BranchScores { frozen: &ensemble.calibration.frozen(), ..with });
        let classes = split.test.iter().filter_map(|&row| labels_in(self.points.targets.row(row)).next());
        let is_kept = clearly_gains(&Vec::from_iter(classes), &before, &blend.scores(loss, &with));
        let (verdict, gain) = if is_kept { ("Kept", "a") } else { ("Dropped", "no") };
        let count = generated.anchors.len();
        monitor.note(format!("{verdict} {count} generated examples of the rare classes: validation showed {gain} clear gain (--augment)."));
        if is_kept {
            (ensemble.calibration, ensemble.blend) = (calibration, blend);
        } else {
            trained.pop();
        }
        Ok(())
    }

    /// The rows and the generator's steps for `auto`, if the classes are badly skewed and the try takes
    /// no more than a third of the multiplications that training has taken.
    fn affordable(
        &self,
        train: &[usize],
        networks: usize,
        options: &TrainOptions,
    ) -> Option<(Vec<usize>, usize)> {
        let Labelled { tokens, targets, .. } = self.labelled(train, &self.tokens);
        let strata = Strata::new(&targets, self.outputs.loss());
        let workload = (strata.skew() >= BAD_SKEW).then(|| Workload::new(&tokens))??;
        let places = strata.fairest(ROWS_A_CLASS * self.outputs.len());
        let samples: usize = strata.select(&places).quotas().iter().sum();

        let usual = regional::Settings::quick();
        let (length, width) =
            (tokens.iter().map(|it| token_count(it)).sum::<usize>() / tokens.len(), workload.channels());
        // Three passes of a convolution of width 3.
        let network = options.epochs.unwrap_or(usual.epochs) * length * 9 * width * usual.filters;
        // Six layers of 12 matrices, in 8-bit numbers that are three times as quick.
        let encoding = if self.encoder.pretrained().is_some() { length * 24 * width * width } else { 0 };
        let spent = tokens.len() * (encoding + networks * network);
        let steps = workload.steps((spent / 3).checked_sub((places.len() + samples) * network)?, samples)?;
        (samples > 0).then(|| (places.into_iter().map(|place| train[place]).collect(), steps))
    }
}

/// Whether the last rows of `after` give the true `classes` more probability than those of `before`: on
/// average, and by two standard errors when every class counts alike. A class with one held-out example
/// has so large an error that it cannot decide this alone.
fn clearly_gains(classes: &[usize], before: &Matrix, after: &Matrix) -> bool {
    let chance = |scores: &Matrix, row: usize, class: usize| scores.row(row)[class].max(1e-6);
    let gains: Vec<f32> = ((before.rows() - classes.len()..).zip(classes))
        .map(|(row, &class)| (chance(after, row, class) / chance(before, row, class)).ln())
        .collect();
    let mut counts = vec![0.0; before.columns()];
    classes.iter().for_each(|&class| counts[class] += 1.0);
    let balanced = gains.iter().zip(classes).map(|(gain, &class)| gain / counts[class]);
    let error = balanced.clone().map(|gain| gain * gain).sum::<f32>().sqrt();
    gains.iter().sum::<f32>() > 0.0 && balanced.sum::<f32>() > 2.0 * error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_lucky_example_is_no_clear_gain() {
        let classes = [[0; 50].as_slice(), &[1; 6]].concat();
        let gains_with = |lucky: usize, common: f32| {
            let rows = (0..56).map(|row| match row {
                ..50 => [common, 1.0 - common],
                _ if row < 50 + lucky => [0.1, 0.9],
                _ => [0.5; 2],
            });
            clearly_gains(&classes, &Matrix::from_rows(2, [[0.5; 2]; 56]), &Matrix::from_rows(2, rows))
        };
        assert!(gains_with(6, 0.5) && !gains_with(1, 0.5));
        assert!(!gains_with(6, 0.46), "the common class must not pay for it");
    }
}
