//! Whether confidence means what it says.

use serde::{Deserialize, Serialize};

use super::{Pair, ratio, share};
use crate::{Answer, Prediction};

/// As Guo et al. (2017) measured calibration error, so that figures can be compared.
const BINS: usize = 15;
const MIN_CONFIDENCES: [f32; 7] = [0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99];

/// The predictions within one range of confidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    /// Their mean confidence.
    pub confidence: f32,
    /// The share that were right.
    pub accuracy: f32,
    /// How many there are.
    pub count: usize,
}

/// What [`Prediction::abstain_below`] would give.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// The least confidence that gets an answer. Unfamiliar inputs get none even at 0.
    pub min_confidence: f32,
    /// The share of inputs that get an answer.
    pub answered: f32,
    /// The share of those answers that are right, if there are any.
    pub accuracy: Option<f32>,
}

fn confidence(prediction: &Prediction) -> f32 {
    if let Answer::Class { confidence, .. } = prediction.answer { confidence } else { 0.0 }
}

fn accuracy(pairs: &[&Pair]) -> f32 {
    share(pairs, |(prediction, target)| !prediction.misses(target))
}

pub(super) fn reliability(pairs: &[Pair]) -> Vec<Bin> {
    let mut bins = vec![Vec::new(); BINS];
    pairs
        .iter()
        .for_each(|pair| bins[((confidence(pair.0) * BINS as f32) as usize).min(BINS - 1)].push(pair));
    let summarise = |pairs: &Vec<&Pair>| Bin {
        confidence: (pairs.iter().map(|pair| f64::from(confidence(pair.0))).sum::<f64>() / pairs.len() as f64)
            as f32,
        accuracy: accuracy(pairs),
        count: pairs.len(),
    };
    bins.iter().filter(|pairs| !pairs.is_empty()).map(summarise).collect()
}

pub(super) fn calibration_error(bins: &[Bin]) -> f32 {
    let total = bins.iter().map(|bin| bin.count).sum();
    bins.iter().map(|bin| ratio(bin.count, total) * (bin.confidence - bin.accuracy).abs()).sum()
}

pub(super) fn coverage(pairs: &[Pair]) -> Vec<Coverage> {
    let at = |min_confidence: f32| {
        let answered: Vec<&Pair> =
            pairs.iter().filter(|(it, _)| !it.unfamiliar && confidence(it) >= min_confidence).collect();
        let accuracy = (!answered.is_empty()).then(|| accuracy(&answered));
        Coverage { min_confidence, answered: ratio(answered.len(), pairs.len()), accuracy }
    };
    MIN_CONFIDENCES.map(at).into()
}
