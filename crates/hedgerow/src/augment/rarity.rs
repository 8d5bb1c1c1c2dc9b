//! Which examples are rare, and how many more of them are wanted.

use hedgerow_nn::Matrix;
use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::{add_scaled, argmax};

/// A stratum is rare if the largest has more than this many times its examples.
const RARE: usize = 2;
/// How many times its size a class may grow to.
const CLASS_GROWTH: usize = 50;
/// The same for labels and ratings. More would pull every answer towards the rare ones.
const OTHER_GROWTH: usize = 2;
/// More samples than this, of one stratum or in all, only repeat each other.
const MOST_SAMPLES: (usize, usize) = (200, 4000);

/// Rows by class, by their rarest label, or by the band of their most extreme rating.
#[derive(Clone, Debug)]
pub(crate) struct Strata {
    /// The stratum of each row.
    pub of: Vec<usize>,
    /// The rows of each stratum, in order.
    pub members: Vec<Vec<usize>>,
    growth: usize,
}

impl Strata {
    pub fn new(targets: &Matrix, loss: Loss) -> Self {
        /// Standard scores beyond -2, -1, 1 and 2 make the outer bands. The middle is shared by all ratings.
        const BANDS: usize = 4;
        let outputs = targets.columns();
        let mut frequencies = vec![0.0; outputs];
        targets.iter_rows().for_each(|row| add_scaled(&mut frequencies, row, 1.0));
        let stratum = |row: &[f32]| {
            if loss != Loss::Squared {
                let labels = (0..outputs).filter(|&output| row[output] > 0.5);
                return labels.min_by(|&a, &b| frequencies[a].total_cmp(&frequencies[b])).unwrap_or(outputs);
            }
            let sizes: Vec<f32> = row.iter().map(|score| score.abs().max(0.0)).collect();
            let output = argmax(&sizes);
            match sizes[output] {
                ..1.0 => 0,
                size => 1 + BANDS * output + 2 * usize::from(row[output] > 0.0) + usize::from(size >= 2.0),
            }
        };
        let of: Vec<usize> = targets.iter_rows().map(stratum).collect();
        let mut members = vec![Vec::new(); of.iter().max().map_or(0, |last| last + 1)];
        of.iter().enumerate().for_each(|(row, &stratum)| members[stratum].push(row));
        Self { of, members, growth: if loss == Loss::CrossEntropy { CLASS_GROWTH } else { OTHER_GROWTH } }
    }

    fn sizes(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(Vec::len)
    }

    /// How many times the smallest stratum goes into the largest.
    pub fn skew(&self) -> usize {
        self.sizes().max().unwrap_or(0) / self.sizes().filter(|&size| size > 0).min().unwrap_or(1)
    }

    /// How many examples each stratum should count as. That is more than it has only if it is rare.
    pub fn goals(&self) -> Vec<usize> {
        let largest = self.sizes().max().unwrap_or(0);
        let goal = |size: usize| if RARE * size < largest { largest.min(self.growth * size) } else { size };
        self.sizes().map(goal).collect()
    }

    /// How many samples to draw for each stratum.
    pub fn quotas(&self) -> Vec<usize> {
        let lacking = self.goals().into_iter().zip(self.sizes()).map(|(goal, size)| goal - size);
        let quotas: Vec<usize> = lacking.map(|lacking| lacking.min(MOST_SAMPLES.0)).collect();
        let total = quotas.iter().sum::<usize>().max(MOST_SAMPLES.1);
        quotas.into_iter().map(|quota| (quota * MOST_SAMPLES.1).div_ceil(total)).collect()
    }

    /// At most `capacity` rows, in order. The largest strata give up their last rows first.
    pub fn fairest(&self, capacity: usize) -> Vec<usize> {
        let mut ranked: Vec<(usize, usize)> =
            self.members.iter().flat_map(|rows| rows.iter().copied().enumerate()).collect();
        ranked.sort_unstable();
        let mut rows: Vec<usize> = ranked.into_iter().take(capacity).map(|(_, row)| row).collect();
        rows.sort_unstable();
        rows
    }

    /// The strata of some rows, renumbered from 0.
    pub fn select(&self, rows: &[usize]) -> Self {
        let of: Vec<usize> = rows.iter().map(|&row| self.of[row]).collect();
        let mut members = vec![Vec::new(); self.members.len()];
        of.iter().enumerate().for_each(|(row, &stratum)| members[stratum].push(row));
        Self { of, members, ..*self }
    }

    /// The real example that each sample is to resemble: a stratum's rows take turns.
    pub fn anchors(&self, quotas: &[usize]) -> Vec<usize> {
        self.members
            .iter()
            .zip(quotas)
            .flat_map(|(rows, &quota)| rows.iter().cycle().take(quota))
            .copied()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rare_classes_are_topped_up() {
        let rows = [([1.0, 0.0, 0.0], 120), ([0.0, 1.0, 0.0], 60), ([0.0, 0.0, 1.0], 2)];
        let targets = Matrix::from_rows(3, rows.iter().flat_map(|&(row, count)| vec![row; count]));
        let strata = Strata::new(&targets, Loss::CrossEntropy);
        assert_eq!(
            (strata.skew(), strata.goals(), strata.quotas()),
            (60, vec![120, 60, 100], vec![0, 0, 98])
        );
        assert_eq!(strata.fairest(8), [0, 1, 2, 120, 121, 122, 180, 181]);
        assert_eq!(strata.anchors(&[0, 0, 3]), [180, 181, 180]);
    }

    #[test]
    fn ratings_fall_in_the_band_of_their_most_extreme_value() {
        let targets = Matrix::from_rows(2, [[0.5, f32::NAN], [-0.9, 0.2], [-1.5, 1.1], [f32::NAN, 2.5]]);
        assert_eq!(Strata::new(&targets, Loss::Squared).of, [0, 0, 1, 8]);
    }
}
