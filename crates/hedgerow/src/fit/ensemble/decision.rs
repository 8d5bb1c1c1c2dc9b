//! Fits thresholds for labels, and conformal intervals for ratings.

use hedgerow_core::ensemble::Decision;
use hedgerow_nn::Matrix;
use hedgerow_nn::loss::Loss;

/// The share of true ratings that may fall beyond each end of an interval.
const TAIL: f32 = 0.05;

/// Fits to out-of-sample `scores`.
pub(super) fn fit(loss: Loss, scores: &Matrix, targets: &Matrix) -> Decision {
    let pairs = |output: usize| -> Vec<(f32, f32)> {
        let rows = scores.iter_rows().zip(targets.iter_rows());
        rows.map(|(scores, targets)| (scores[output], targets[output]))
            .filter(|pair| !pair.1.is_nan())
            .collect()
    };
    let columns = (0..targets.columns()).map(pairs);
    match loss {
        Loss::CrossEntropy => Decision::Likeliest,
        Loss::Binary => Decision::Thresholds {
            thresholds: columns.map(threshold).collect(),
            never_empty: targets.iter_rows().all(|row| row.contains(&1.0)),
        },
        Loss::Squared => Decision::Margins(columns.map(margins).collect()),
    }
}

/// For calibrated scores, F1 is greatest at a threshold of half that greatest F1 (Lipton, Elkan and
/// Naryanaswamy 2014). This varies far less than the best threshold of one sample.
fn threshold(mut pairs: Vec<(f32, f32)>) -> f32 {
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let positives: f32 = pairs.iter().map(|pair| pair.1).sum();
    let (mut found, mut best_f1) = (0.0, 0.0f32);
    for (chosen, (_, target)) in (1..).zip(&pairs) {
        found += target;
        best_f1 = best_f1.max(2.0 * found / (chosen as f32 + positives));
    }
    if positives == 0.0 { 0.5 } else { (best_f1 / 2.0).max(0.05) }
}

/// Split-conformal quantiles of the errors.
fn margins(pairs: Vec<(f32, f32)>) -> [f32; 2] {
    /// The 90% interval of a standard normal rating, for want of any errors to go by.
    const UNINFORMED: f32 = 1.645;
    let mut errors: Vec<f32> = pairs.iter().map(|(score, target)| target - score).collect();
    if errors.len() < 2 {
        return [-UNINFORMED, UNINFORMED];
    }
    errors.sort_by(f32::total_cmp);
    let beyond = ((TAIL * (errors.len() + 1) as f32) as usize).saturating_sub(1);
    [errors[beyond].min(0.0), errors[errors.len() - 1 - beyond].max(0.0)]
}
