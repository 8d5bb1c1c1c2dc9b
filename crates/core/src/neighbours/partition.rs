//! Divides points into cells: by k-means, or at random.

use hedgerow_nn::Matrix;
use hedgerow_nn::math::add_scaled;

use super::points::Points;
use super::search::nearest;
use crate::data::shuffled;

const ITERATIONS: usize = 8;
const SAMPLE_PER_CELL: usize = 256;

/// How many points a cell is made with, and how many it may come to hold.
#[derive(Clone, Copy)]
pub(super) struct CellSize {
    pub usual: usize,
    pub most: usize,
}

impl CellSize {
    /// Cells of at most so many points, which start with room for a quarter more.
    pub const fn up_to(most: usize) -> Self {
        Self { usual: (4 * most).div_ceil(5), most }
    }

    /// Whether `points` may form one cell.
    pub fn admits(self, points: &Points) -> bool {
        /// A cell has a coefficient for each of its points and classes. Where the classes are many, a smaller
        /// cell holds fewer of them, so this bounds the bytes for each point.
        const MOST_COEFFICIENTS: usize = 1 << 19;
        /// Cells smaller than this would cost accuracy.
        const NEVER_DIVIDED: usize = 1024;
        let rows = points.len();
        let has_too_many = |outputs: usize| rows > NEVER_DIVIDED && rows * outputs > MOST_COEFFICIENTS;
        rows <= self.most && !(has_too_many(points.outputs()) && has_too_many(points.used_outputs().len()))
    }
}

/// Splits `points` into two or more compact parts, each of which `size` admits.
pub(super) fn partition(points: Points, size: CellSize) -> Vec<Points> {
    let count = points.len().div_ceil(size.usual).max(2);
    let stride = (points.len() / (count * SAMPLE_PER_CELL)).max(1);
    let sample = points.without_targets(&Vec::from_iter((0..points.len()).step_by(stride)));
    let mut centres =
        sample.select(&Vec::from_iter((0..count).map(|cell| cell * sample.len() / count))).vectors();
    for _ in 0..ITERATIONS {
        let parts = members(&sample, &centres);
        centres = Matrix::from_rows(centres.columns(), parts.iter().map(|rows| centre(&sample.select(rows))));
    }
    let mut parts = members(&points, &centres);
    if parts.iter().any(|rows| rows.len() * 10 > points.len() * 9) {
        // The points are mostly copies, so any split is as good.
        parts = Vec::from_iter(0..points.len())
            .chunks(points.len().div_ceil(count))
            .map(<[usize]>::to_vec)
            .collect();
    }
    let parts: Vec<Points> = parts.iter().map(|rows| points.select(rows)).collect();
    drop(points);
    let split_again = |part: Points| if size.admits(&part) { vec![part] } else { partition(part, size) };
    parts.into_iter().flat_map(split_again).collect()
}

/// For each of `count` cells, a random share of the rows of `points`. A group stays whole.
pub(super) fn deal(points: &Points, count: usize) -> Vec<Vec<usize>> {
    /// Any seed but those of training's splits, which go by the same hashes.
    const SEED: u64 = u64::MAX / 3;
    let mut dealt = vec![Vec::new(); count];
    for (row, tag) in points.tags.iter().enumerate() {
        dealt[(shuffled(tag.group, SEED) % count as u64) as usize].push(row);
    }
    dealt
}

/// The mean of `points`.
pub(super) fn centre(points: &Points) -> Vec<f32> {
    let mut centre = vec![0.0; points.codes.columns()];
    for vector in points.vectors().iter_rows() {
        add_scaled(&mut centre, vector, 1.0 / points.len() as f32);
    }
    centre
}

/// For each centre, the rows of `points` that have it among their `probes` nearest.
pub(super) fn route(points: &Points, centres: &Matrix, probes: usize) -> Vec<Vec<usize>> {
    const CHUNK: usize = 1 << 14;
    let rows = Vec::from_iter(0..points.len());
    if centres.rows() <= probes {
        return vec![rows; centres.rows()];
    }
    let mut routed = vec![Vec::new(); centres.rows()];
    for rows in rows.chunks(CHUNK) {
        let found =
            nearest(points.without_targets(rows).vectors().view(), centres.view(), probes, |_, _| true);
        for (&row, centres) in rows.iter().zip(found) {
            centres.iter().for_each(|&(centre, _)| routed[centre as usize].push(row));
        }
    }
    routed
}

fn members(points: &Points, centres: &Matrix) -> Vec<Vec<usize>> {
    route(points, centres, 1).into_iter().filter(|rows| !rows.is_empty()).collect()
}
