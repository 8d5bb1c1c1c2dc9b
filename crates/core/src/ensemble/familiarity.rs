//! How strange an input is, compared with examples that the model did not learn from.

use hedgerow_nn::loss::Loss;

use crate::neighbours::Responses;

/// How many quantiles of the reference are kept.
const QUANTILES: usize = 1000;

/// The distribution of strangeness among held-out examples.
#[derive(Clone, Debug, Default)]
pub struct Familiarity {
    /// Each sign is divided by its deviation, so that they count alike.
    pub(super) sign_weights: [f32; 2],
    /// Ascending.
    pub(super) reference: Vec<f32>,
}

/// Two signs of strangeness for each query: the distance to the nearest example, and how little the
/// readout supports any one class.
pub fn signs(loss: Loss, responses: &Responses) -> Vec<Option<[f32; 2]>> {
    let several_classes = loss == Loss::CrossEntropy && responses.kernel.columns() > 1;
    (responses.nearest.iter().zip(responses.kernel.iter_rows()))
        .map(|(nearest, response)| {
            let support =
                if several_classes { response.iter().copied().fold(0.0, f32::max).min(1.0) } else { 0.0 };
            Some([nearest.first()?.distance.sqrt(), -support])
        })
        .collect()
}

impl Familiarity {
    pub fn fit(signs: &[[f32; 2]]) -> Self {
        /// Where nearly all examples are alike in a sign, a tiny difference in it must not decide.
        const LEAST_DEVIATIONS: [f32; 2] = [1e-3, 0.1];
        let count = signs.len().max(1) as f32;
        let sign_weights = [0, 1].map(|sign| {
            let mean = signs.iter().map(|signs| signs[sign]).sum::<f32>() / count;
            let variance = signs.iter().map(|signs| (signs[sign] - mean).powi(2)).sum::<f32>() / count;
            variance.sqrt().max(LEAST_DEVIATIONS[sign]).recip()
        });
        let mut familiarity = Self { sign_weights, reference: Vec::new() };
        let mut all: Vec<f32> = signs.iter().map(|&signs| familiarity.strangeness(signs)).collect();
        all.sort_by(f32::total_cmp);
        let kept = all.len().min(QUANTILES);
        familiarity.reference = (1..=kept).map(|rank| all[rank * all.len() / kept - 1]).collect();
        familiarity
    }

    pub fn strangeness(&self, signs: [f32; 2]) -> f32 {
        signs[0] * self.sign_weights[0] + signs[1] * self.sign_weights[1]
    }

    /// The share of the reference that is at least as strange.
    pub fn of(&self, signs: Option<[f32; 2]>) -> f32 {
        let Some(signs) = signs.filter(|_| !self.reference.is_empty()) else { return 0.0 };
        let strangeness = self.strangeness(signs);
        let less_strange = self.reference.partition_point(|&other| other < strangeness);
        (self.reference.len() - less_strange) as f32 / self.reference.len() as f32
    }
}
