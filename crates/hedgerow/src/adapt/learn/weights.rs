//! Keeps a lesson's sample weights on the scale of training, and balanced classes balanced.

use half::f16;
use hedgerow_core::data::labels_in;
use hedgerow_core::ensemble::{Ensemble, WeightScale};
use hedgerow_core::neighbours::Tag;

use crate::fit::class_weights::reweigh_classes;
use crate::{Monitor, Result};

/// A class is balanced again once its total weight is off by this factor, since that refits its cells.
const IMBALANCE: f32 = 1.1;

/// Divides the user's weights by their mean in training, and says whether there were any. A lesson in which
/// all are 1 came without weights, and each of its examples counts as an average one.
pub(super) fn rescale(scale: &mut WeightScale, tags: &mut [Tag]) -> bool {
    if tags.iter().all(|tag| tag.weight == 1.0) {
        return false;
    }
    let own_mean = || tags.iter().map(|tag| f64::from(tag.weight)).sum::<f64>() / tags.len() as f64;
    let mean = *scale.mean.get_or_insert_with(own_mean);
    for tag in tags {
        tag.weight = (f64::from(tag.weight) / mean).clamp(1e-12, 1e12) as f32;
    }
    true
}

/// What the weight of an example with this target is multiplied by.
pub(super) fn class_factor(scale: &WeightScale, target: &[f16]) -> f32 {
    labels_in(target).next().and_then(|class| scale.class_factors.get(class).copied()).unwrap_or(1.0)
}

/// Gives the classes of a balanced model equal totals again, and says whether that changed any weight.
pub(super) fn rebalance(ensemble: &mut Ensemble, monitor: &Monitor) -> Result<bool> {
    let Ensemble { neighbourhood, calibration, history, .. } = ensemble;
    let Some(scale) = history.weight_scale.as_mut().filter(|scale| !scale.class_factors.is_empty()) else {
        return Ok(false);
    };
    let mut totals = vec![0.0; calibration.points.outputs()];
    for (tag, target) in neighbourhood.entries() {
        labels_in(target).for_each(|class| totals[class] += tag.weight);
    }
    let classes = totals.iter().filter(|total| **total > 0.0).count() as f32;
    let discount: f32 = history.corrections.factors.values().map(|factor| 1.0 - factor).sum();
    let wanted = (neighbourhood.len() as f32 - discount) / classes;
    let change = |&total: &f32| {
        let is_off = total > 0.0 && (wanted / total).max(total / wanted) > IMBALANCE;
        if is_off { wanted / total } else { 1.0 }
    };
    let changes: Vec<f32> = totals.iter().map(change).collect();
    scale.class_factors.resize(changes.len(), 1.0);
    scale.class_factors.iter_mut().zip(&changes).for_each(|(factor, change)| *factor *= change);

    let each = calibration.points.len() as f32 / classes;
    let weights = calibration.points.tags.iter_mut().map(|tag| &mut tag.weight);
    reweigh_classes(&calibration.points.targets, weights, |_, _| each);
    let reweigh = |tag: &mut Tag, target: &mut [f16]| {
        labels_in(target).for_each(|class| tag.weight *= changes[class]);
    };
    neighbourhood.edit(reweigh, monitor)?;
    Ok(changes.iter().any(|change| *change != 1.0))
}
