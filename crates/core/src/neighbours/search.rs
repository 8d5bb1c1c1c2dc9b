//! Exact nearest-neighbour search by matrix products.

use hedgerow_nn::product::{View, multiply, view_mut};
use hedgerow_nn::vectorised;
use rayon::prelude::*;

/// Queries that share one pass over the keys.
pub(super) const QUERY_BAND: usize = 192;
/// Keys per product, so that a band's distances stay in cache while they are scanned.
pub(super) const KEY_TILE: usize = 512;

/// The `k` nearest keys seen so far, with their squared distances, nearest first.
pub(super) struct Shortlist {
    k: usize,
    found: Vec<(u32, f32)>,
}

impl Shortlist {
    pub fn new(k: usize) -> Self {
        Self { k, found: Vec::with_capacity(k + 1) }
    }

    /// Considers the keys from `first` on, which lie at `distances`.
    #[inline(always)]
    pub fn offer(&mut self, first: usize, distances: &[f32], mut admit: impl FnMut(usize) -> bool) {
        const BLOCK: usize = 32;
        let mut bar = self.bar();
        for (block, distances) in distances.chunks(BLOCK).enumerate() {
            // Few blocks hold a candidate, and this test vectorises.
            if !distances.iter().fold(false, |any, &distance| any | (distance < bar)) {
                continue;
            }
            for (key, &distance) in (first + block * BLOCK..).zip(distances) {
                if distance < bar && admit(key) {
                    let place = self.found.partition_point(|&(_, other)| other <= distance);
                    self.found.insert(place, (key as u32, distance));
                    self.found.truncate(self.k);
                    bar = self.bar();
                }
            }
        }
    }

    /// The distance that a key must beat.
    fn bar(&self) -> f32 {
        match self.found.last() {
            Some(&(_, distance)) if self.found.len() == self.k => distance,
            _ => f32::INFINITY,
        }
    }

    pub fn into_found(self) -> Vec<(u32, f32)> {
        self.found
    }
}

/// For each row of `queries`, its `k` nearest rows of `keys` among those that `admit(query, key)` allows:
/// their numbers and squared distances, nearest first.
pub fn nearest(
    queries: View,
    keys: View,
    k: usize,
    admit: impl Fn(usize, usize) -> bool + Sync,
) -> Vec<Vec<(u32, f32)>> {
    let squared_lengths = |rows: View| rows.row_iter().map(|row| row.squared_norm_l2()).collect::<Vec<_>>();
    let key_lengths = squared_lengths(keys);
    let search_band = |first_query: usize| {
        let band = queries.subrows(first_query, QUERY_BAND.min(queries.nrows() - first_query));
        let query_lengths = squared_lengths(band);
        let mut lists: Vec<_> = query_lengths.iter().map(|_| Shortlist::new(k)).collect();
        let mut buffer = vec![0.0; band.nrows() * KEY_TILE];
        for (first, lengths) in (0..).step_by(KEY_TILE).zip(key_lengths.chunks(KEY_TILE)) {
            let dots = &mut buffer[..band.nrows() * lengths.len()];
            multiply(view_mut(dots, lengths.len()), band, keys.subrows(first, lengths.len()).transpose());
            vectorised!(for (query, row) in dots.chunks_mut(lengths.len()).enumerate() {
                let query_length = query_lengths[query];
                for (value, length) in row.iter_mut().zip(lengths) {
                    *value = (query_length + length - 2.0 * *value).max(0.0);
                }
                lists[query].offer(first, row, |key| admit(first_query + query, key));
            });
        }
        lists.into_iter().map(Shortlist::into_found)
    };
    (0..queries.nrows()).into_par_iter().step_by(QUERY_BAND).flat_map_iter(search_band).collect()
}

#[cfg(test)]
mod tests {
    use hedgerow_nn::{Matrix, Rng};
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn matches_sorting_every_distance_at_tile_edges() {
        let mut rng = Rng::seed_from_u64(1);
        for (queries, keys) in [(1, 3), (QUERY_BAND + 1, KEY_TILE + 1), (5, 2 * KEY_TILE)] {
            // Whole coordinates make every distance exact, and ties common.
            let mut random = |rows| Matrix::zeros(rows, 7).map(|_: f32| rng.random_range(0..9) as f32);
            let (queries, keys) = (random(queries), random(keys));
            let found = nearest(queries.view(), keys.view(), 5, |query, key| query != key);
            for (number, query) in queries.iter_rows().enumerate() {
                let distance = |key: &[f32]| query.iter().zip(key).map(|(a, b)| (a - b).powi(2)).sum();
                let mut all: Vec<(u32, f32)> = (0..).zip(keys.iter_rows().map(distance)).collect();
                all.retain(|&(key, _)| key as usize != number);
                all.sort_by(|a, b| a.1.total_cmp(&b.1));
                all.truncate(5);
                assert_eq!(found[number], all);
            }
        }
    }
}
