//! Tests whether the latest rows of a stream differ from those before them.

use std::ops::Range;

use hedgerow_nn::Matrix;
use hedgerow_nn::math::{add_scaled, dot};
use hedgerow_nn::product::product;
use serde::Serialize;

/// The lengths of the windows that are compared with what came before.
const WINDOWS: [usize; 4] = [24, 48, 96, 192];
/// Rows from one test to the next.
const TEST_EVERY: usize = 4;
/// The fewest and the most rows that a window is compared with.
const REFERENCE: (usize, usize) = (96, 2048);
/// On an unchanged stream, a test passes with a chance of at most `exp(-EVIDENCE)`.
const EVIDENCE: f64 = 13.0;
/// A rate must rise by this much: with enough rows, even changes of no consequence would show.
const LEAST_RISE: f64 = 0.1;
/// The squared shift of the mean input must be this share of the inputs' variance.
const LEAST_SHIFT: f64 = 0.03;
/// Wider vectors are folded to this width.
const WIDTH: usize = 384;

/// What gave a shift away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    /// More predictions are wrong.
    Errors,
    /// More inputs are unlike any example.
    Unfamiliar,
    /// The inputs are of another mix.
    Inputs,
}

/// What the tests need to know of one row.
pub(super) struct Observation<'a> {
    pub vector: &'a [f32],
    pub is_strange: bool,
    /// `None` without a label.
    pub is_wrong: Option<bool>,
}

/// A detected shift.
pub(super) struct Shift {
    pub cause: Cause,
    /// For each row since the shift began, how well it shows the change.
    pub telling: Vec<f32>,
}

/// Running totals up to a row, so that any stretch's totals are one subtraction.
#[derive(Clone, Default)]
struct Totals {
    directions: Vec<f64>,
    /// Hits and trials, of strangeness and of errors.
    rates: [[u32; 2]; 2],
}

/// The null distribution of the squared difference of two means, in units of `1/n + 1/m`.
#[derive(Clone, Copy)]
struct Noise {
    variance: f64,
    bound: f64,
    /// How many consecutive rows are worth one independent row, for each rate and for the inputs.
    redundancy: [f64; 3],
}

/// The rows since the last shift, and the tests on them.
#[derive(Default)]
pub(super) struct Detector {
    totals: Vec<Totals>,
    noise: Option<Noise>,
    rows_since_noise: usize,
}

impl Detector {
    /// Adds a row that is known to belong to the usual state.
    pub fn prime(&mut self, observation: &Observation) {
        let mut direction = vec![0.0; observation.vector.len().min(WIDTH)];
        for part in observation.vector.chunks(WIDTH) {
            add_scaled(&mut direction[..part.len()], part, 1.0);
        }
        // Bounded rows keep one outlier from passing for a shift.
        let length = dot(&direction, &direction).sqrt().max(1.0);
        if self.totals.is_empty() {
            self.totals.push(Totals { directions: vec![0.0; direction.len()], ..Totals::default() });
        }
        let mut next = self.totals[self.len()].clone();
        next.directions
            .iter_mut()
            .zip(direction)
            .for_each(|(total, value)| *total += f64::from(value / length));
        for ([hits, trials], hit) in
            next.rates.iter_mut().zip([Some(observation.is_strange), observation.is_wrong])
        {
            *hits = hits.wrapping_add((hit == Some(true)).into());
            *trials = trials.wrapping_add(hit.is_some().into());
        }
        self.totals.push(next);
        if self.len() >= 2 * REFERENCE.1 + 2 * WINDOWS[3] {
            self.totals.drain(..REFERENCE.1);
        }
    }

    /// Adds a row of the stream. After a shift, the rows that follow become the usual state.
    pub fn observe(&mut self, observation: &Observation) -> Option<Shift> {
        self.prime(observation);
        self.rows_since_noise += 1;
        if !self.len().is_multiple_of(TEST_EVERY) || self.len() < REFERENCE.0 + WINDOWS[0] {
            return None;
        }
        if self.noise.is_none() || self.rows_since_noise >= (self.len() / 4).min(512) {
            // The latest rows may have shifted already, and would widen the noise.
            let end = self.len().saturating_sub(WINDOWS[3]).max(REFERENCE.0);
            (self.noise, self.rows_since_noise) = (Some(self.measure_noise(end.saturating_sub(512)..end)), 0);
        }
        let (noise, longest) = (self.noise?, self.len() - REFERENCE.0);
        let passes = |cause| {
            WINDOWS.iter().any(|&window| window <= longest && self.evidence(cause, window, &noise) >= 1.0)
        };
        let cause =
            [Cause::Errors, Cause::Unfamiliar, Cause::Inputs].into_iter().find(|&cause| passes(cause))?;
        let strengths =
            (1..=longest.min(2 * WINDOWS[3])).map(|window| (self.evidence(cause, window, &noise), window));
        let (_, window) = strengths.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let shift = Shift { cause, telling: self.telling(cause, window) };
        *self = Self::default();
        Some(shift)
    }

    fn len(&self) -> usize {
        self.totals.len() - 1
    }

    fn mean(&self, rows: Range<usize>) -> Vec<f64> {
        let ends = self.totals[rows.end].directions.iter().zip(&self.totals[rows.start].directions);
        ends.map(|(end, start)| (end - start) / rows.len() as f64).collect()
    }

    fn rate(&self, which: usize, rows: Range<usize>) -> [f64; 2] {
        let (end, start) = (self.totals[rows.end].rates[which], self.totals[rows.start].rates[which]);
        [0, 1].map(|part| f64::from(end[part].wrapping_sub(start[part])))
    }

    /// The reference and the window of this length.
    fn stretches(&self, window: usize) -> (Range<usize>, Range<usize>) {
        let start = self.len() - window;
        (start.saturating_sub(REFERENCE.1)..start, start..self.len())
    }

    /// The evidence that the last `window` rows differ, as a share of what an alarm takes.
    fn evidence(&self, cause: Cause, window: usize, noise: &Noise) -> f64 {
        let (before, after) = self.stretches(window);
        if cause == Cause::Inputs {
            let sampling = noise.redundancy[2] * (1.0 / before.len() as f64 + 1.0 / window as f64);
            let shift: f64 =
                self.mean(before).iter().zip(self.mean(after)).map(|(a, b)| (a - b).powi(2)).sum();
            return if shift < LEAST_SHIFT * noise.variance { 0.0 } else { shift / (sampling * noise.bound) };
        }
        let which = usize::from(cause == Cause::Errors);
        rise(self.rate(which, before), self.rate(which, after)) / (EVIDENCE * noise.redundancy[which])
    }

    fn telling(&self, cause: Cause, window: usize) -> Vec<f32> {
        let (before, after) = self.stretches(window);
        if cause != Cause::Inputs {
            return after
                .map(|row| self.rate(usize::from(cause == Cause::Errors), row..row + 1)[0] as f32)
                .collect();
        }
        let shift: Vec<f64> =
            self.mean(after.clone()).iter().zip(self.mean(before)).map(|(new, old)| new - old).collect();
        after
            .map(|row| self.mean(row..row + 1).iter().zip(&shift).map(|(a, b)| a * b).sum::<f64>() as f32)
            .collect()
    }

    /// The squared difference of means is a weighted sum of chi-squares, whose tail is bounded through the
    /// trace, the Frobenius norm and the greatest eigenvalue of the covariance (Laurent and Massart 2000).
    fn measure_noise(&self, rows: Range<usize>) -> Noise {
        let (mean, count) = (self.mean(rows.clone()), rows.len() as f64);
        let centred = |row: usize| {
            Vec::from_iter(self.mean(row..row + 1).iter().zip(&mean).map(|(a, b)| (a - b) as f32))
        };
        let sample = Matrix::from_rows(mean.len(), rows.clone().map(centred));
        let covariance = product(sample.view().transpose(), sample.view()).map(|sum| sum / count as f32);
        let variance =
            (0..mean.len()).map(|axis| f64::from(covariance.row(axis)[axis])).sum::<f64>().max(1e-4);
        let frobenius = f64::from(dot(covariance.values(), covariance.values())).sqrt();
        let (mut direction, mut greatest) = (vec![1.0; mean.len()], 0.0);
        for _ in 0..12 {
            direction = covariance.iter_rows().map(|row| dot(row, &direction)).collect();
            greatest = dot(&direction, &direction).sqrt();
            direction.iter_mut().for_each(|value| *value /= greatest.max(f32::MIN_POSITIVE));
        }
        let bound = variance + 2.0 * EVIDENCE.sqrt() * frobenius + 2.0 * EVIDENCE * f64::from(greatest);
        let hits = |which| {
            let [hits, trials] = self.rate(which, rows.clone());
            let centred =
                rows.clone().map(|row| self.rate(which, row..row + 1)).filter(|[_, trial]| *trial > 0.0);
            Matrix::from_rows(1, centred.map(|[hit, _]| [(hit - hits / trials) as f32]))
        };
        Noise {
            variance,
            bound,
            redundancy: [redundancy(&hits(0)), redundancy(&hits(1)), redundancy(&sample)],
        }
    }
}

/// The log likelihood ratio for a rise in a rate, from hits and trials before and after.
fn rise(before: [f64; 2], after: [f64; 2]) -> f64 {
    if before[1] == 0.0 || after[1] == 0.0 || after[0] / after[1] < before[0] / before[1] + LEAST_RISE {
        return 0.0;
    }
    let likelihood = |[hits, trials]: [f64; 2]| -> f64 {
        [hits, trials - hits]
            .iter()
            .filter(|&&count| count > 0.0)
            .map(|count| count * (count / trials).ln())
            .sum()
    };
    likelihood(before) + likelihood(after) - likelihood([before[0] + after[0], before[1] + after[1]])
}

/// Sensors and prices change slowly, so their rows say less than their number suggests. This is the factor
/// for a first-order autoregression with the same correlation between consecutive rows.
fn redundancy(centred: &Matrix) -> f64 {
    let (values, width) = (centred.values(), centred.columns());
    let Some(earlier) = values.len().checked_sub(width) else { return 1.0 };
    let correlation = f64::from(dot(&values[..earlier], &values[width..]) / dot(values, values).max(1e-12));
    let correlation = correlation.clamp(0.0, 0.98);
    (1.0 + correlation) / (1.0 - correlation)
}

#[cfg(test)]
mod tests {
    use hedgerow_nn::Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The causes of the alarms, with the rows at which they fired and began, when `after` takes over from
    /// the usual offset, rate of strangeness and rate of errors at row 20,000.
    fn alarms(after: (f32, f64, f64)) -> Vec<(Cause, usize, usize)> {
        let (mut rng, mut detector) = (Rng::seed_from_u64(5), Detector::default());
        let observe = |row: usize| {
            let (offset, strange, wrong) = if row < 20_000 { (0.0, 0.1, 0.1) } else { after };
            let vector: Vec<f32> = (0..16).map(|_| rng.random_range(-0.4..0.4) + offset).collect();
            let (is_strange, is_wrong) = (rng.random_bool(strange), Some(rng.random_bool(wrong)));
            let shift = detector.observe(&Observation { vector: &vector, is_strange, is_wrong })?;
            Some((shift.cause, row, row + 1 - shift.telling.len()))
        };
        (0..24_000).filter_map(observe).collect()
    }

    #[test]
    fn each_shift_raises_one_timely_alarm_and_no_shift_raises_none() {
        assert_eq!(alarms((0.0, 0.1, 0.1)), []);
        let shifts = [
            (Cause::Inputs, (0.1, 0.1, 0.1)),
            (Cause::Unfamiliar, (0.0, 0.5, 0.1)),
            (Cause::Errors, (0.0, 0.1, 0.4)),
        ];
        for (expected, after) in shifts {
            let [(cause, row, began)] = alarms(after)[..] else { panic!("{expected}: {:?}", alarms(after)) };
            assert!(cause == expected && (20_000..20_200).contains(&row) && began.abs_diff(20_000) < 40);
        }
    }
}
