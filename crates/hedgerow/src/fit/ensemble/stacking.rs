//! Fits a weight for each signal, near its prior.

use hedgerow_core::ensemble::Stacker;
use hedgerow_nn::Matrix;
use hedgerow_nn::loss::Loss;

use super::newton::{Problem, WeightPrior};

/// Rows to fit a [`Stacker`] to.
pub(super) struct StackingData<'a> {
    pub loss: Loss,
    /// A matrix of scores per signal, each shaped like `targets`.
    pub signals: &'a [Matrix],
    pub targets: &'a Matrix,
    /// How much each row counts.
    pub weights: &'a [f32],
}

/// The most probable weights, given a prior for each signal.
pub(super) fn fit(evidence: &StackingData, priors: &[WeightPrior]) -> Stacker {
    /// How far one output's weights are expected to stray from those that suit all outputs.
    const OWN_SPREAD: f32 = 0.15;
    let StackingData { loss, signals, targets, weights } = *evidence;
    let outputs = targets.columns();
    let mut importance: Vec<f32> = (targets.iter_rows().zip(weights))
        .flat_map(|(row, &weight)| row.iter().map(move |target| if target.is_nan() { 0.0 } else { weight }))
        .collect();
    let targets = softened(loss, targets);
    let signals: Vec<&[f32]> = signals.iter().map(Matrix::values).collect();
    let solve = |signals: &[&[f32]], targets: &[f32], importance: &[f32], priors: &[WeightPrior]| {
        Problem { loss, classes: outputs, signals: signals.to_vec(), targets, importance }.solve(priors)
    };
    if loss == Loss::Squared {
        // The less noise there is, the more a squared error says against the priors.
        let problem = Problem {
            loss,
            classes: outputs,
            signals: signals.clone(),
            targets: &targets,
            importance: &importance,
        };
        let fitted = problem.outputs(&problem.solve(priors));
        let errors = fitted.iter().zip(&targets).zip(&importance).map(|((a, b), w)| w * (a - b).powi(2));
        let precision = (importance.iter().sum::<f32>() + 1.0) / (errors.sum::<f32>() + 1.0);
        importance.iter_mut().for_each(|importance| *importance *= precision);
    }
    let shared = solve(&signals, &targets, &importance, priors);
    if loss == Loss::CrossEntropy || outputs == 1 {
        return Stacker { weights: Matrix::from_rows(priors.len(), [shared]) };
    }
    let near_shared: Vec<WeightPrior> = (priors.iter().zip(shared))
        .map(|(&prior, mean)| WeightPrior { mean, spread: prior.spread.min(OWN_SPREAD), ..prior })
        .collect();
    let own = (0..outputs).map(|output| {
        let column =
            |values: &[f32]| values.iter().skip(output).step_by(outputs).copied().collect::<Vec<_>>();
        let signals: Vec<Vec<f32>> = signals.iter().map(|signal| column(signal)).collect();
        let signals: Vec<&[f32]> = signals.iter().map(Vec::as_slice).collect();
        solve(&signals, &column(&targets), &column(&importance), &near_shared)
    });
    Stacker { weights: Matrix::from_rows(priors.len(), own) }
}

/// The targets with no NaN, and with one row's worth of doubt spread over classes, so that a small set
/// without errors does not teach certainty.
fn softened(loss: Loss, targets: &Matrix) -> Vec<f32> {
    const ROWS_THAT_NEED_NONE: usize = 500;
    let doubt = match loss {
        Loss::CrossEntropy if targets.rows() < ROWS_THAT_NEED_NONE => 1.0 / (targets.rows() + 1) as f32,
        _ => 0.0,
    };
    let even = doubt / targets.columns() as f32;
    targets
        .values()
        .iter()
        .map(|target| if target.is_nan() { 0.0 } else { (1.0 - doubt) * target + even })
        .collect()
}
