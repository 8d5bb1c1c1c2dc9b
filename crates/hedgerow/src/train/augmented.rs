//! Generated examples in a fit.
//!
//! They are only ever extra training rows for a frozen network, made from the training side of the split.
//! The neighbourhood, the calibration set and validation hold real examples alone.

use hedgerow_core::branches::Branch;
use hedgerow_core::branches::network::token_count;
use hedgerow_core::data::labels_in;
use hedgerow_core::ensemble::{BranchScores, CalibrationSet, Ensemble};
use hedgerow_core::neighbours::Responses;
use hedgerow_nn::Matrix;
use hedgerow_nn::math::add_scaled;

use super::branches::{BranchTrainer, Trained};
use super::dataset::EncodedDataset;
use super::split::Split;
use crate::augment::{Generated, Settings, Strata, Workload};
use crate::fit::class_weights::reweigh_classes;
use crate::fit::ensemble::fit_blend;
use crate::fit::{Labelled, regional};
use crate::recipe::{Augmentation, BranchSpec, NeighbourhoodRole, Recipe};
use crate::{ErrorKind, Monitor, Result, Setting, Task, message};

/// A trial is made only if the largest class is this many times the smallest.
const BAD_SKEW: usize = 20;
/// The real rows of each class, on average, that the network of a trial trains on.
const ROWS_A_CLASS: usize = 100;

/// The rows that [`Augmentation::Always`] adds to `split.train`.
pub(super) fn generate(
    data: &EncodedDataset,
    recipe: &Recipe,
    split: &Split,
    monitor: &Monitor,
) -> Result<Generated> {
    if recipe.augmentation != Augmentation::Always {
        return Ok(Generated::default());
    }
    let is_unweighable = split.test.is_empty() && recipe.neighbourhood != NeighbourhoodRole::Evidence;
    if is_unweighable || !recipe.branches.iter().any(BranchSpec::reads_generated) {
        monitor.note("No examples were generated, as no network would learn from them.");
        return Ok(Generated::default());
    }
    let settings = Settings { seed: recipe.seed, ..Settings::default() };
    let generated = try_generating(data, &split.train, &settings, &monitor.share_of_time(3))?;
    match generated.as_ref().map(|generated| generated.anchors.len()) {
        Some(0) => monitor.note("No examples were generated, as nothing is rare."),
        Some(count) => monitor.note(format!("Generated {count} examples like the rare ones.")),
        None => {}
    }
    Ok(generated.unwrap_or_default())
}

/// Makes the calibration set's real rows stand for their classes at the sizes that generated rows brought them
/// to. Calibrated on the skewed mix, the blend would take back all that the rare classes had gained.
pub(super) fn reweigh(trainer: &BranchTrainer, calibration: &mut CalibrationSet) {
    let &BranchTrainer { data, split, generated, .. } = trainer;
    if generated.anchors.is_empty() || data.outputs.task != Task::Class {
        return;
    }
    let train = data.labelled(&split.train, &data.tokens);
    let [before, after] = [&train, &generated.join(&train, data.outputs.loss())].map(|rows| {
        let (mut shares, total) = (vec![0.0; data.outputs.len()], rows.weights.iter().sum::<f32>());
        for (row, weight) in rows.targets.iter_rows().zip(&rows.weights) {
            add_scaled(&mut shares, row, weight / total);
        }
        shares
    });
    let growth = |class: usize| if before[class] > 0.0 { after[class] / before[class] } else { 1.0 };
    let weights = calibration.points.tags.iter_mut().map(|tag| &mut tag.weight);
    reweigh_classes(&calibration.points.targets, weights, |class, totals| totals[class] * growth(class));
}

/// `None`, with a note, if the generator is of no use.
fn try_generating(
    data: &EncodedDataset,
    rows: &[usize],
    settings: &Settings,
    monitor: &Monitor,
) -> Result<Option<Generated>> {
    match Generated::new(&data.labelled(rows, &data.tokens), data.outputs.loss(), settings, monitor) {
        Err(error) if error.kind() == ErrorKind::Training => {
            monitor.note(format!("No examples were generated: {error}."));
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// A network that learned from an even mix of real and generated rows.
pub(super) struct Trial {
    pub network: Trained,
    /// How many rows were generated.
    pub generated: usize,
}

/// The trial of [`Augmentation::OnTrial`], if it is worth its time beside the branches that are `trained`.
pub(super) fn trial(
    trainer: &BranchTrainer,
    recipe: &Recipe,
    trained: &[Trained],
    monitor: &Monitor,
) -> Result<Option<Trial>> {
    let &BranchTrainer { data, split, seed, .. } = trainer;
    let networks =
        trained.iter().filter(|it| matches!(it.branch, Branch::Regional(_) | Branch::Lexical(_))).count();
    let (Augmentation::OnTrial(network), 1..) = (&recipe.augmentation, networks) else { return Ok(None) };
    let Some((rows, steps)) = affordable(data, &split.train, networks, network) else { return Ok(None) };
    let settings = Settings { steps: Some(steps), seed, ..Settings::default() };
    let Some(generated) = try_generating(data, &rows, &settings, monitor)? else { return Ok(None) };
    let even = Split { train: rows, test: split.test.clone() };
    let trainer = BranchTrainer { split: &even, generated: &generated, ..*trainer };
    let network = trainer.train(&BranchSpec::Regional(network.clone()), monitor)?;
    Ok(network.map(|network| Trial { network, generated: generated.anchors.len() }))
}

/// Gives a calibrated `ensemble` the `calibration` set that has a trial's network too, if the held-out rows
/// clearly gain by it, and says whether they do.
pub(super) fn adopt_if_better(
    trainer: &BranchTrainer,
    ensemble: &mut Ensemble,
    calibration: CalibrationSet,
    responses: &Responses,
    generated: usize,
    monitor: &Monitor,
) -> bool {
    let &BranchTrainer { data, split, .. } = trainer;
    let loss = data.outputs.loss();
    let with =
        BranchScores { points: &ensemble.calibration.points, responses, frozen: &calibration.frozen() };
    let blend = fit_blend(&data.outputs, &ensemble.neighbourhood, &with, true, &Default::default());
    let before =
        ensemble.blend.scores(loss, &BranchScores { frozen: &ensemble.calibration.frozen(), ..with });
    let classes = split.test.iter().filter_map(|&row| labels_in(data.points.targets.row(row)).next());
    let is_kept = clearly_gains(&Vec::from_iter(classes), &before, &blend.scores(loss, &with));
    let (verdict, gain) = if is_kept { ("Kept", "a") } else { ("Dropped", "no") };
    monitor.note(message!("{verdict} {generated} generated examples of the rare classes: validation showed {gain} clear gain ({}).", Setting::Augment));
    if is_kept {
        (ensemble.calibration, ensemble.blend) = (calibration, blend);
    }
    is_kept
}

/// The rows and the generator's steps for a trial, if the classes are badly skewed and the trial takes
/// no more than a third of the multiplications that training has taken.
fn affordable(
    data: &EncodedDataset,
    train: &[usize],
    networks: usize,
    settings: &regional::Settings,
) -> Option<(Vec<usize>, usize)> {
    let Labelled { tokens, targets, .. } = data.labelled(train, &data.tokens);
    let strata = Strata::new(&targets, data.outputs.loss());
    let workload = (strata.skew() >= BAD_SKEW).then(|| Workload::new(&tokens))??;
    let places = strata.fairest(ROWS_A_CLASS * data.outputs.len());
    let samples: usize = strata.select(&places).quotas().iter().sum();

    let length = tokens.iter().map(|it| token_count(it)).sum::<usize>() / tokens.len();
    let width = workload.channels();
    // Three passes of a convolution of width 3.
    let network = settings.epochs * length * 9 * width * settings.filters;
    // Six layers of 12 matrices, in 8-bit numbers that are three times as quick.
    let encoding = if data.encoders.frozen.pretrained().is_some() { length * 24 * width * width } else { 0 };
    let spent = tokens.len() * (encoding + networks * network);
    let steps = workload.steps((spent / 3).checked_sub((places.len() + samples) * network)?, samples)?;
    (samples > 0).then(|| (places.into_iter().map(|place| train[place]).collect(), steps))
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
