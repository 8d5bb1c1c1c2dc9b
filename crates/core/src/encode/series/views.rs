//! The ways of looking at a scaled series, kept as running sums so that any moving average is one
//! subtraction.

use hedgerow_nn::Matrix;

use super::scaling::moments;

/// What a group of kernels looks at.
#[derive(Clone, Copy, Debug)]
pub(super) enum View {
    /// The scaled values, with their level and amplitude.
    Values,
    /// The values with the series' own level and amplitude taken out.
    Shape,
    /// The change from each step to the next.
    Change,
}

/// Every view of every channel of one series.
pub(super) struct Views {
    steps: usize,
    /// The number of zeros imagined on either side of the series.
    margin: usize,
    /// For each view, a row per channel. They are f64 because long sums are subtracted from each other.
    sums: [Matrix<f64>; 3],
}

impl Views {
    /// The views of `values`, a row per channel, for averages over at most `margin` steps.
    pub(super) fn new(values: &Matrix, margin: usize) -> Self {
        let steps = values.columns();
        let mut sums = [(); 3].map(|()| Matrix::zeros(values.rows(), steps + 2 * margin + 1));
        for (channel, row) in values.iter_rows().enumerate() {
            let row = row.iter().map(|&value| f64::from(value));
            let (mean, deviation) = moments(row.clone()).unwrap_or_default();
            let [values, shape, change] =
                sums.each_mut().map(|sums| &mut sums.row_mut(channel)[margin + 1..]);
            accumulate(values, row.clone());
            accumulate(shape, row.clone().map(|value| (value - mean) / (deviation + 1e-6)));
            accumulate(change, row.clone().skip(1).zip(row).map(|(next, value)| next - value));
        }
        Self { steps, margin, sums }
    }

    pub(super) fn steps(&self) -> usize {
        self.steps
    }

    /// Running sums from `width` steps before the series to `width` steps after it: entries `i + width`
    /// and `i` differ by the sum of the `width` steps before step `i`.
    #[inline(always)]
    pub(super) fn sums(&self, view: View, channel: usize, width: usize) -> &[f64] {
        &self.sums[view as usize].row(channel)[self.margin - width..][..self.steps + 2 * width + 1]
    }
}

/// Fills `out` with the running sums of `values`, and then with their total.
fn accumulate(out: &mut [f64], mut values: impl Iterator<Item = f64>) {
    let mut total = 0.0;
    for out in out {
        total += values.next().unwrap_or(0.0);
        *out = total;
    }
}
