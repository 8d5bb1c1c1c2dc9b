//! The stored training examples, and the map of their responses around an input.

use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::argmax;
use hedgerow_nn::{Matrix, Rng};
use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::neighbours::search::nearest;

#[derive(Clone, Debug)]
pub struct StoredResponses {
    /// The representation of each stored example, and the network's response to it.
    pub keys: Matrix,
    pub responses: Matrix,
    pub neighbours: usize,
    pub loss: Loss,
}

impl StoredResponses {
    /// The length of the map for a network with `outputs` outputs.
    pub fn map_width(loss: Loss, outputs: usize) -> usize {
        if loss == Loss::Squared { 3 * outputs } else { outputs }
    }

    /// For each row of `features`, the greatest response to each output among its nearest stored examples
    /// that `admit(row, example)` allows; for ratings, the mean and the least too. Zeros if there are none.
    pub fn maps(&self, features: &Matrix, admit: impl Fn(usize, usize) -> bool + Sync) -> Matrix {
        let outputs = self.responses.columns();
        let mut maps = Matrix::zeros(features.rows(), Self::map_width(self.loss, outputs));
        let found = nearest(features.view(), self.keys.view(), self.neighbours.max(1), admit);
        for (map, found) in maps.iter_rows_mut().zip(found).filter(|(_, found)| !found.is_empty()) {
            for output in 0..outputs {
                let responses = found.iter().map(|&(key, _)| self.responses.row(key as usize)[output]);
                map[output] = responses.clone().fold(f32::MIN, f32::max);
                if self.loss == Loss::Squared {
                    map[outputs + output] = responses.clone().sum::<f32>() / found.len() as f32;
                    map[2 * outputs + output] = responses.fold(f32::MAX, f32::min);
                }
            }
        }
        maps
    }
}

/// At most `bound` random rows, taken from each class in turn so that rare ones are kept whole.
pub fn choose_stored(targets: &Matrix, bound: usize, seed: u64) -> Vec<usize> {
    let mut rows: Vec<usize> = (0..targets.rows()).collect();
    rows.shuffle(&mut Rng::seed_from_u64(seed));
    let mut taken = vec![0; targets.columns()];
    let turn = |row: usize| {
        let class = argmax(targets.row(row));
        taken[class] += 1;
        (taken[class], row)
    };
    let mut turns: Vec<(usize, usize)> = rows.into_iter().map(turn).collect();
    turns.sort_unstable();
    turns.into_iter().take(bound).map(|(_, row)| row).collect()
}

/// Each row of `left` followed by the same row of `right`.
pub fn side_by_side<'a>(
    left: &Matrix,
    right: impl ExactSizeIterator<Item = &'a [f32]>,
    extra: usize,
) -> Matrix {
    let mut joined = Matrix::zeros(right.len(), left.columns() + extra);
    for ((row, left), right) in joined.iter_rows_mut().zip(left.iter_rows()).zip(right) {
        row[..left.len()].copy_from_slice(left);
        row[left.len()..].copy_from_slice(right);
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_pool_the_admitted_neighbours_only() {
        let keys = Matrix::new(4, 1, vec![0.0, 1.0, 2.0, 9.0]);
        let responses = Matrix::new(4, 1, vec![0.5, -1.0, 3.0, 7.0]);
        let ratings = StoredResponses { keys, responses, neighbours: 2, loss: Loss::Squared };
        let query = Matrix::new(1, 1, vec![0.0]);
        assert_eq!(ratings.maps(&query, |_, key| key != 0).values(), [3.0, 1.0, -1.0]);
        assert_eq!(ratings.maps(&query, |_, _| false).values(), [0.0; 3]);
        assert_eq!(
            StoredResponses { loss: Loss::Binary, ..ratings }.maps(&query, |_, _| true).values(),
            [0.5]
        );
    }

    #[test]
    fn a_bounded_store_keeps_a_rare_class() {
        let targets =
            Matrix::from_rows(2, (0..100).map(|row| if row < 98 { [1.0, 0.0] } else { [0.0, 1.0] }));
        let stored = choose_stored(&targets, 10, 0);
        assert!(stored.len() == 10 && stored.contains(&98) && stored.contains(&99));
    }
}
