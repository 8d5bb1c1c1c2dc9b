//! Losses, their gradients, and the responses that go with them.

use crate::math::{sigmoid, softmax};

/// How a network's logits are compared with its targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Cross-entropy of a softmax, against shares that sum to 1.
    CrossEntropy,
    /// Cross-entropy of a logistic function for each output, against 0 or 1.
    Binary,
    /// Half the squared error. A target of NaN is missing and costs nothing.
    Squared,
}

impl Loss {
    /// Turns one row of logits into responses, which estimate the targets.
    pub fn respond(self, logits: &mut [f32]) {
        match self {
            Self::CrossEntropy => softmax(logits),
            Self::Binary => logits.iter_mut().for_each(|logit| *logit = sigmoid(*logit)),
            Self::Squared => {}
        }
    }

    /// The loss of one row.
    pub fn value(self, logits: &[f32], targets: &[f32]) -> f32 {
        let pairs = logits.iter().zip(targets).filter(|(_, target)| !target.is_nan());
        match self {
            Self::CrossEntropy => {
                let top = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
                let normaliser = top + logits.iter().map(|logit| (logit - top).exp()).sum::<f32>().ln();
                pairs.map(|(logit, target)| target * (normaliser - logit)).sum()
            }
            Self::Binary => pairs
                .map(|(logit, target)| logit.max(0.0) - logit * target + (-logit.abs()).exp().ln_1p())
                .sum(),
            Self::Squared => pairs.map(|(logit, target)| 0.5 * (logit - target).powi(2)).sum(),
        }
    }

    /// Replaces one row of logits with the gradient of `weight` times its loss, and returns that product.
    pub fn backward(self, logits: &mut [f32], targets: &[f32], weight: f32) -> f32 {
        let value = self.value(logits, targets);
        self.respond(logits);
        for (response, target) in logits.iter_mut().zip(targets) {
            let error = if target.is_nan() { 0.0 } else { *response - target };
            // Errors of 1e-30 would turn into subnormal numbers, which some CPUs are slow at.
            *response = if error.abs() < 1e-10 { 0.0 } else { weight * error };
        }
        weight * value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradients_match_finite_differences() {
        for (loss, targets) in [
            (Loss::CrossEntropy, [0.0, 0.75, 0.25]),
            (Loss::Binary, [1.0, 0.0, 1.0]),
            (Loss::Squared, [0.5, f32::NAN, -2.0]),
        ] {
            let logits = [0.3, -1.2, 2.0];
            let mut gradient = logits;
            loss.backward(&mut gradient, &targets, 2.0);
            for index in 0..3 {
                let [below, above] = [-0.01, 0.01].map(|step| {
                    let mut moved = logits;
                    moved[index] += step;
                    2.0 * loss.value(&moved, &targets)
                });
                assert!(((above - below) / 0.02 - gradient[index]).abs() < 1e-3, "{loss:?}, logit {index}");
            }
        }
    }
}
