//! The real examples that a GAN learns from, all of one shape and scale.

use hedgerow_nn::Matrix;
use hedgerow_nn::layers::Size;
use hedgerow_nn::loss::Loss;

use super::Strata;

/// The most examples, and the most values in all of them.
const CAPACITY: (usize, usize) = (60_000, 1 << 26);

/// The shape of the maps that a GAN makes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// A sequence has one row.
    pub size: Size,
    pub channels: usize,
    /// Whether values are pixels from 0 to 1.
    pub is_picture: bool,
}

impl Shape {
    /// Sequences of the median of `lengths`, but no longer than `longest`.
    pub fn sequence(lengths: impl Iterator<Item = usize>, longest: usize, channels: usize) -> Self {
        let mut lengths: Vec<usize> = lengths.collect();
        lengths.sort_unstable();
        let columns = lengths.get(lengths.len() / 2).map_or(1, |median| (*median).clamp(1, longest));
        Self { size: Size { rows: 1, columns }, channels, is_picture: false }
    }

    pub fn values(self) -> usize {
        self.size.area() * self.channels
    }

    /// How many examples of this shape a corpus may hold.
    pub fn capacity(self) -> usize {
        (CAPACITY.1 / self.values()).min(CAPACITY.0)
    }
}

/// Real maps, a row each, with their targets.
pub(super) struct Corpus {
    pub shape: Shape,
    /// Pixels run from -1 to 1. Other channels are standardised.
    pub maps: Matrix,
    pub targets: Matrix,
    pub loss: Loss,
    pub strata: Strata,
    /// The centre and the spread of each channel.
    scales: Vec<(f32, f32)>,
}

impl Corpus {
    /// Each of `maps` has a row of channels per position. Sequences may be of any length.
    pub fn new(
        shape: Shape,
        maps: impl Iterator<Item = Matrix>,
        targets: Matrix,
        loss: Loss,
        strata: Strata,
    ) -> Self {
        let maps = maps.map(|map| stretch(&map, shape.size.area()).into_values());
        let mut maps = Matrix::from_rows(shape.values(), maps);
        let scales = if shape.is_picture { vec![(0.5, 0.5); shape.channels] } else { moments(&maps, shape) };
        for (value, (centre, spread)) in maps.values_mut().iter_mut().zip(scales.iter().cycle()) {
            *value = ((f64::from(*value) - f64::from(*centre)) / f64::from(*spread)) as f32;
        }
        Self { shape, maps, targets, loss, strata, scales }
    }

    /// A map in the units of the real examples, with a row for each of `positions`.
    pub fn restore(&self, map: &[f32], positions: usize) -> Matrix {
        let values = map.iter().zip(self.scales.iter().cycle());
        let values = values.map(|(value, (centre, spread))| centre + spread * value).collect();
        stretch(&Matrix::new(self.shape.size.area(), self.shape.channels, values), positions)
    }
}

/// The mean and standard deviation of each channel.
fn moments(maps: &Matrix, shape: Shape) -> Vec<(f32, f32)> {
    let positions = maps.values().chunks_exact(shape.channels);
    let means = |term: &dyn Fn(usize, f64) -> f64| {
        let mut sums = vec![0.0; shape.channels];
        for (channel, &value) in positions.clone().flat_map(|position| position.iter().enumerate()) {
            sums[channel] += term(channel, value.into());
        }
        sums.into_iter().map(|sum| sum / positions.len() as f64).collect::<Vec<_>>()
    };
    let centres = means(&|_, value| value);
    let variances = means(&|channel, value| (value - centres[channel]).powi(2));
    let scale =
        |(&centre, variance): (&f64, f64)| (centre as f32, (variance.sqrt() as f32).max(f32::MIN_POSITIVE));
    centres.iter().zip(variances).map(scale).collect()
}

/// A sequence with another number of rows, by linear interpolation. An empty one becomes zeros.
fn stretch(sequence: &Matrix, rows: usize) -> Matrix {
    if sequence.rows() == rows || sequence.rows() == 0 {
        return sequence.resized(rows, sequence.columns());
    }
    let (last, mut stretched) = (sequence.rows() - 1, Matrix::zeros(rows, sequence.columns()));
    for (row, values) in stretched.iter_rows_mut().enumerate() {
        let at = (row * last) as f64 / (rows - 1).max(1) as f64;
        let (before, after) = (sequence.row(at as usize), sequence.row(last.min(at as usize + 1)));
        let share = at.fract() as f32;
        for ((value, before), after) in values.iter_mut().zip(before).zip(after) {
            *value = (1.0 - share) * before + share * after;
        }
    }
    stretched
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_come_back_in_their_own_units_and_length() {
        let ramp = |steps: usize| Matrix::from_rows(2, (0..steps).map(|step| [1000.0 + step as f32, 7.0]));
        let (shape, targets) = (Shape::sequence([3, 5, 9].into_iter(), 512, 2), Matrix::zeros(3, 1));
        let strata = Strata::new(&targets, Loss::Squared);
        let corpus = Corpus::new(shape, [3, 5, 9].map(ramp).into_iter(), targets, Loss::Squared, strata);
        assert!(corpus.maps.values().iter().all(|value| value.abs() < 3.0));
        for (map, steps) in corpus.maps.iter_rows().zip([3, 5, 9]) {
            let restored = corpus.restore(map, steps);
            assert!(restored.values().iter().zip(ramp(steps).values()).all(|(a, b)| (a - b).abs() < 1e-3));
        }
    }
}
