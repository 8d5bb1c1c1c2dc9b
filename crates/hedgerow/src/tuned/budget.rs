//! How much fine-tuning the time allows. Work is counted in passes of one input through the frozen encoder.

use crate::network::LEAST_STEPS;

/// Both passes through a tuned layer take as long as this many through a frozen one.
const TUNED_LAYER: f64 = 2.8;
const MOST_EPOCHS: usize = 5;
/// The most of the work that judging the epochs may take.
const VALIDATION_SHARE: f64 = 0.15;
/// A step has about this many tokens, within bounds on its inputs.
const STEP_TOKENS: usize = 768;
const STEP_INPUTS: (usize, usize) = (8, 32);

/// The extent of one fine-tuning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    /// How many of the last layers are tuned.
    pub layers: usize,
    /// The most epochs. On a small set, an epoch is several passes.
    pub epochs: usize,
    /// The most inputs in a step.
    pub batch: usize,
    /// Chooses the first weights, the batches and the dropout masks.
    pub seed: u64,
}

/// The settings that fit into `passes`, and how many of the rows to train and to validate on. `None` if there is
/// not time for one short epoch.
pub(crate) fn plan(
    passes: f64,
    (layers, mean_tokens): (usize, usize),
    (train, valid): (usize, usize),
    (epochs, seed): (Option<usize>, u64),
) -> Option<(Settings, (usize, usize))> {
    let batch = (STEP_TOKENS / mean_tokens.max(1)).clamp(STEP_INPUTS.0, STEP_INPUTS.1);
    let cost = |tuned: usize| 1.0 + (TUNED_LAYER - 1.0) * tuned as f64 / layers as f64;
    let for_training = (1.0 - VALIDATION_SHARE) * passes;
    let epoch_rows = train.max(LEAST_STEPS * batch) as f64;
    // More layers gain less than a second look at each row does.
    let deep = (2 * layers).div_ceil(3);
    let tuned = if for_training >= 2.0 * epoch_rows * cost(deep) { deep } else { layers.div_ceil(3) };
    let rows = for_training / cost(tuned);
    let epochs = ((rows / epoch_rows) as usize).clamp(1, epochs.unwrap_or(MOST_EPOCHS));
    let valid = valid.min((VALIDATION_SHARE * passes / epochs as f64) as usize);
    let settings = Settings { layers: tuned, epochs, batch, seed };
    (rows >= (LEAST_STEPS * batch) as f64).then_some((settings, (train.min(rows as usize), valid)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smaller_budget_gives_up_epochs_then_layers_then_rows() {
        let within = |passes| {
            plan(passes, (12, 20), (10_000, 1000), (None, 0)).map(|(it, rows)| (it.layers, it.epochs, rows.0))
        };
        assert_eq!(within(1e9), Some((8, MOST_EPOCHS, 10_000)));
        assert_eq!(within(60_000.0), Some((8, 2, 10_000)));
        assert_eq!(within(40_000.0), Some((4, 2, 10_000)));
        assert_eq!(within(8001.0), Some((4, 1, 4250)));
        assert_eq!(within(100.0), None);
    }
}
