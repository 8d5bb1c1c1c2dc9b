//! Stacking and calibration: fits a [`Blend`] to what the branches say about the calibration set.

mod decision;
mod newton;
mod stacking;

use std::collections::BTreeSet;

use half::f16;
use hedgerow_core::data::{Outputs, labels_in};
use hedgerow_core::ensemble::{Blend, BranchScores, Ensemble, Familiarity, KERNEL, NEAR_SIGNALS, signs};
use hedgerow_core::neighbours::{Neighbourhood, Points, Responses};
use hedgerow_nn::Matrix;
use hedgerow_nn::loss::Loss;

use self::newton::WeightPrior;
use self::stacking::StackingData;
use super::class_weights::reweigh_classes;
use crate::Task;

/// With fewer rows than this, a part of the calibration set is too small to stand for the whole.
const ENOUGH_ROWS: usize = 200;

/// The neighbourhood's weights start from the kernel readout alone. They are in the order of its signals.
const NEAR_PRIORS: [WeightPrior; NEAR_SIGNALS] = [
    WeightPrior { mean: 0.0, spread: 1.0, signed: true },
    WeightPrior { mean: 0.0, spread: 1.0, signed: true },
    WeightPrior { mean: 1.0, spread: 1.0, signed: false },
    WeightPrior { mean: 0.0, spread: 0.5, signed: false },
];

/// Fits the ensemble's blend to its calibration set, given [`Ensemble::calibration_responses`].
pub(crate) fn calibrate(ensemble: &mut Ensemble, outputs: &Outputs, responses: &Responses) {
    let Ensemble { neighbourhood, calibration, with_neighbours, blend, .. } = &*ensemble;
    let scores = BranchScores { points: &calibration.points, responses, frozen: &calibration.frozen() };
    ensemble.blend = fit_blend(outputs, neighbourhood, &scores, *with_neighbours, &blend.outdated_outputs);
}

/// The negative log likelihood of the calibration set under the ensemble's blend, up to a constant.
pub(crate) fn calibration_loss(ensemble: &Ensemble, outputs: &Outputs, responses: &Responses) -> f64 {
    let Ensemble { neighbourhood, calibration, blend, .. } = ensemble;
    let (points, loss) = (&calibration.points, outputs.loss());
    let scores = blend.scores(loss, &BranchScores { points, responses, frozen: &calibration.frozen() });
    let weights = row_weights(outputs.task, points, neighbourhood);
    let (mut total, mut count) = (0.0, 0.0);
    for ((scores, targets), weight) in scores.iter_rows().zip(points.targets.iter_rows()).zip(weights) {
        for (&score, target) in scores.iter().zip(targets).filter(|(_, target)| !target.is_nan()) {
            total += f64::from(weight * newton::misfit(loss, score, target.to_f32()));
            count += f64::from(weight);
        }
    }
    // Ratings are taken to have normal errors, of the variance that fits them best.
    if loss == Loss::Squared { 0.5 * count * total.max(f64::MIN_POSITIVE).ln() } else { total }
}

/// Fits to the rows of a calibration set. Unless `with_neighbours`, the frozen branches answer alone.
pub(crate) fn fit_blend(
    outputs: &Outputs,
    neighbourhood: &Neighbourhood,
    calibration: &BranchScores,
    with_neighbours: bool,
    outdated_outputs: &BTreeSet<usize>,
) -> Blend {
    let loss = outputs.loss();
    let mut blend = Blend {
        base_rates: base_rates(outputs, neighbourhood),
        outdated_outputs: outdated_outputs.clone(),
        ..Blend::default()
    };
    let targets = calibration.points.targets.map(f16::to_f32);
    let weights = row_weights(outputs.task, calibration.points, neighbourhood);
    let signals = blend.near_signals(loss, calibration.responses);
    blend.near = stacking::fit(
        &StackingData { loss, signals: &signals, targets: &targets, weights: &weights },
        &NEAR_PRIORS,
    );

    let unseen = Vec::from_iter((0..targets.rows()).filter(|&row| calibration.is_unseen(row)));
    if let Some(known) = calibration.frozen.first().map(Matrix::columns) {
        // The frozen branches are weighed on the rows that they never saw, of the classes that they still know.
        let is_current = |output: usize| output < known && !outdated_outputs.contains(&output);
        let is_known = |row: &usize| {
            loss != Loss::CrossEntropy || labels_in(calibration.points.targets.row(*row)).any(is_current)
        };
        let rows: Vec<usize> = unseen.iter().copied().filter(is_known).collect();
        let cut = |matrix: &Matrix| matrix.select(&rows).resized(rows.len(), known);
        let signals: Vec<Matrix> = signals.iter().chain(calibration.frozen).map(cut).collect();
        let weights: Vec<f32> = rows.iter().map(|&row| weights[row]).collect();
        let mut targets = cut(&targets);
        if loss != Loss::CrossEntropy {
            for row in targets.iter_rows_mut() {
                outdated_outputs.range(..known).for_each(|&output| row[output] = f32::NAN);
            }
        }
        let data = StackingData { loss, signals: &signals, targets: &targets, weights: &weights };
        let priors = full_priors(&blend, calibration.frozen.len(), with_neighbours);
        blend.full = Some(stacking::fit(&data, &priors));
    }

    let judged = if unseen.len() >= ENOUGH_ROWS || (!with_neighbours && unseen.len() > 1) {
        unseen
    } else {
        Vec::from_iter(0..targets.rows())
    };
    let scores = blend.scores(loss, calibration);
    blend.decision = decision::fit(loss, &scores.select(&judged), &targets.select(&judged));
    let signs: Vec<_> = signs(loss, calibration.responses).into_iter().flatten().collect();
    blend.familiarity = Familiarity::fit(&signs);
    blend
}

/// The share of the stored examples that have each label.
fn base_rates(outputs: &Outputs, neighbourhood: &Neighbourhood) -> Vec<f32> {
    /// Keeps each rate away from 0 and 1, whose logits are infinite.
    const SMOOTHING: f32 = 1e-3;
    let mut counts = vec![0.0; outputs.len()];
    for (tag, target) in neighbourhood.entries().filter(|_| outputs.task != Task::Rating) {
        labels_in(target).for_each(|output| counts[output] += tag.weight);
    }
    let total: f32 = neighbourhood.entries().map(|(tag, _)| tag.weight).sum();
    counts.iter().map(|count| (count + SMOOTHING) / (total + 2.0 * SMOOTHING)).collect()
}

/// A few hundred rows cannot place many weights, so these start from what the neighbourhood earned.
fn full_priors(blend: &Blend, branches: usize, with_neighbours: bool) -> Vec<WeightPrior> {
    const SPREAD: f32 = 0.2;
    const FROZEN_SHARE: f32 = 0.3;
    let near = (0..NEAR_SIGNALS).map(|signal| {
        let mean = if with_neighbours { (1.0 - FROZEN_SHARE) * blend.near.weight(signal) } else { 0.0 };
        match signal {
            ..KERNEL => WeightPrior { mean, spread: 0.5, signed: true },
            _ => WeightPrior { mean, spread: if with_neighbours { SPREAD } else { 0.0 }, signed: false },
        }
    });
    let (mean, spread) =
        if with_neighbours { (FROZEN_SHARE / branches as f32, SPREAD) } else { (1.0 / branches as f32, 0.5) };
    near.chain(std::iter::repeat_n(WeightPrior { mean, spread, signed: false }, branches)).collect()
}

/// How much each row of a calibration set counts in the fit.
fn row_weights(task: Task, points: &Points, neighbourhood: &Neighbourhood) -> Vec<f32> {
    /// Taken at its true share, a class rarer than this beside the commonest would hardly ever be predicted.
    const LEAST_SHARE: f32 = 0.1;
    let judged = points.can_be_judged(task, neighbourhood.entries());
    let mut weights: Vec<f32> =
        points.tags.iter().zip(judged).map(|(tag, it)| tag.weight * f32::from(it)).collect();
    if task == Task::Class {
        let at_least = |class: usize, totals: &[f32]| {
            totals[class].max(LEAST_SHARE * hedgerow_nn::math::greatest(totals))
        };
        reweigh_classes(&points.targets, &mut weights, at_least);
    }
    weights
}
