//! How much fine-tuning the time allows. Work is counted in passes of one input through the frozen encoder.

use crate::fit::network::LEAST_STEPS;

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

/// What is to be fine-tuned, and on how much.
#[derive(Clone, Copy)]
pub(crate) struct Workload {
    /// The layers of the backbone.
    pub layers: usize,
    pub mean_tokens: usize,
    pub train_rows: usize,
    pub valid_rows: usize,
}

/// What fits into a budget: the settings, and how many of the rows to train and to validate on.
#[derive(Debug, PartialEq)]
pub(crate) struct Plan {
    pub settings: Settings,
    pub train_rows: usize,
    pub valid_rows: usize,
}

/// The most fine-tuning that fits into `passes`, or `None` if there is not time for one short epoch.
pub(crate) fn plan(passes: f64, workload: Workload, most_epochs: Option<usize>, seed: u64) -> Option<Plan> {
    let Workload { layers, mean_tokens, train_rows, valid_rows } = workload;
    let batch = (STEP_TOKENS / mean_tokens.max(1)).clamp(STEP_INPUTS.0, STEP_INPUTS.1);
    let cost = |tuned: usize| 1.0 + (TUNED_LAYER - 1.0) * tuned as f64 / layers as f64;
    let for_training = (1.0 - VALIDATION_SHARE) * passes;
    let epoch_rows = train_rows.max(LEAST_STEPS * batch) as f64;
    // More layers gain less than a second look at each row does.
    let deep = (2 * layers).div_ceil(3);
    let tuned = if for_training >= 2.0 * epoch_rows * cost(deep) { deep } else { layers.div_ceil(3) };
    let rows = for_training / cost(tuned);
    let epochs = ((rows / epoch_rows) as usize).clamp(1, most_epochs.unwrap_or(MOST_EPOCHS));
    (rows >= (LEAST_STEPS * batch) as f64).then(|| Plan {
        settings: Settings { layers: tuned, epochs, batch, seed },
        train_rows: train_rows.min(rows as usize),
        valid_rows: valid_rows.min((VALIDATION_SHARE * passes / epochs as f64) as usize),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smaller_budget_gives_up_epochs_then_layers_then_rows() {
        let within = |passes| {
            let workload = Workload { layers: 12, mean_tokens: 20, train_rows: 10_000, valid_rows: 1000 };
            plan(passes, workload, None, 0).map(|it| (it.settings.layers, it.settings.epochs, it.train_rows))
        };
        assert_eq!(within(1e9), Some((8, MOST_EPOCHS, 10_000)));
        assert_eq!(within(60_000.0), Some((8, 2, 10_000)));
        assert_eq!(within(40_000.0), Some((4, 2, 10_000)));
        assert_eq!(within(8001.0), Some((4, 1, 4250)));
        assert_eq!(within(100.0), None);
    }
}
