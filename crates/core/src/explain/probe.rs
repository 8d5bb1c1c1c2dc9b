//! Asks a model about copies of an input that each lack a part.

use std::ops::Range;

use hedgerow_nn::math::argmax;

use super::neighbours::similarity;
use crate::encode::Encoder;
use crate::ensemble::BranchScores;
use crate::neighbours::Hit;
use crate::predictor::Predictor;
use crate::progress::Progress;
use crate::{Input, Prediction, Result, Task};

/// One output of one model.
pub(super) struct Probe<'a> {
    pub predictor: &'a Predictor,
    pub output: usize,
    progress: &'a dyn Progress,
}

impl<'a> Probe<'a> {
    /// A probe for the `chosen` output or else the one that answers `input`, with the prediction for
    /// `input` and the stored examples nearest to it.
    pub fn new(
        predictor: &'a Predictor,
        input: &Input,
        chosen: Option<usize>,
        progress: &'a dyn Progress,
    ) -> Result<(Self, Prediction, Vec<Hit>)> {
        Encoder::check(predictor.encoder.kind(), &[input])?;
        let encoded = predictor.try_encode(&[input], progress)?;
        let prediction = predictor.predict_encoded(&[input], &encoded).remove(0)?;
        let nearest = predictor.ensemble.neighbourhood.respond(&encoded.points).nearest.remove(0);
        let answering =
            if predictor.outputs.task == Task::Rating { 0 } else { argmax(prediction.values().values()) };
        Ok((Self { predictor, output: chosen.unwrap_or(answering), progress }, prediction, nearest))
    }

    /// A lone class always scores 1, and familiarity stops at 0, so neither would show what is odd.
    pub fn follows_similarity(&self) -> bool {
        self.predictor.outputs.task == Task::Class && self.predictor.outputs.len() == 1
    }

    /// The name of what is measured.
    pub fn subject(&self) -> &'a str {
        if self.follows_similarity() { "familiarity" } else { &self.predictor.outputs.names[self.output] }
    }

    fn measure(&self, inputs: &[Input]) -> Result<Vec<f32>> {
        let Predictor { encoder, ensemble, outputs, .. } = self.predictor;
        let inputs: Vec<&Input> = inputs.iter().collect();
        let mut values = Vec::with_capacity(inputs.len());
        for batch in encoder.batches(&inputs) {
            let encoded = self.predictor.try_encode(&inputs[batch], self.progress)?;
            encoded.rows.into_iter().try_for_each(|row| row.map(drop))?;
            let responses = &ensemble.neighbourhood.respond(&encoded.points);
            if self.follows_similarity() {
                values
                    .extend(responses.nearest.iter().map(|nearest| nearest.first().map_or(0.0, similarity)));
            } else {
                let branch_scores =
                    BranchScores { points: &encoded.points, responses, frozen: &encoded.frozen };
                values.extend(
                    ensemble
                        .decide(outputs, &branch_scores)
                        .iter()
                        .map(|it| it.values().values()[self.output]),
                );
            }
        }
        Ok(values)
    }

    /// How far the output falls from `whole` to each of `copies`.
    pub fn falls(&self, whole: Input, copies: impl Iterator<Item = Input>) -> Result<Vec<f32>> {
        let values = self.measure(&Vec::from_iter(std::iter::once(whole).chain(copies)))?;
        Ok(values[1..].iter().map(|value| values[0] - value).collect())
    }
}

/// Weighs single units among `count` in a row, asking `falls` about at most `width` runs of them at a time.
///
/// If there are more units than that, long runs are weighed first and only the strongest are divided, so
/// the rounds grow with the logarithm of `count`, and the units in weak runs get no weight.
pub(super) fn narrow_down(
    count: usize,
    width: usize,
    mut falls: impl FnMut(&[Range<usize>]) -> Result<Vec<f32>>,
) -> Result<Vec<(usize, f32)>> {
    /// A run that matters is cut into this many for the next round.
    const BRANCHES: usize = 4;
    let (mut runs, mut weighed) = (divide(0..count, width), Vec::new());
    while !runs.is_empty() {
        let falls = falls(&runs)?;
        let (single, mut longer): (Vec<_>, Vec<_>) =
            runs.drain(..).zip(falls).partition(|it| it.0.len() == 1);
        weighed.extend(single.into_iter().map(|(run, fall)| (run.start, fall)));
        longer.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        runs.extend(longer.into_iter().flat_map(|(run, _)| divide(run, BRANCHES)).take(width));
    }
    Ok(weighed)
}

/// `whole` in at most `parts` runs of about equal length, none empty.
pub(super) fn divide(whole: Range<usize>, parts: usize) -> Vec<Range<usize>> {
    let parts = parts.min(whole.len());
    let edge = |part: usize| whole.start + part * whole.len() / parts;
    (0..parts).map(|part| edge(part)..edge(part + 1)).collect()
}

/// Every run of `width` among `count` cells, cut off at the ends, so that each cell lies in `width` of them.
pub(super) fn windows(count: usize, width: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (1..count + width).map(move |end| end.saturating_sub(width)..end.min(count))
}

/// The mean fall of the windows that `covers` accepts.
pub(super) fn mean_fall<W>(windows: &[W], falls: &[f32], covers: impl Fn(&W) -> bool) -> f32 {
    let covering = windows.iter().zip(falls).filter(|(window, _)| covers(window));
    let (sum, count) = covering.fold((0.0, 0.0), |(sum, count), (_, fall)| (sum + fall, count + 1.0));
    sum / count
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn narrowing_finds_the_units_that_matter_in_few_steps(count in 2..50_000usize, a: usize, b: usize) {
            let (helps, hurts, mut asked) = (a % count, (a % count + 1 + b % (count - 1)) % count, 0);
            let fall = |run: &Range<usize>| f32::from(run.contains(&helps)) - f32::from(run.contains(&hurts)) / 4.0;
            let weighed = narrow_down(count, 8, |runs| {
                asked += runs.len();
                Ok(runs.iter().map(fall).collect())
            })?;
            prop_assert!(weighed.contains(&(helps, 1.0)) && weighed.contains(&(hurts, -0.25)));
            prop_assert!(asked <= count.min(8) * 8);
        }

        #[test]
        fn every_cell_lies_in_equally_many_windows(count in 1..20usize, width in 1..6usize) {
            for cell in 0..count {
                prop_assert_eq!(windows(count, width).filter(|window| window.contains(&cell)).count(), width);
            }
        }
    }
}
