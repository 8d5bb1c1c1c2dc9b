//! Divides points into cells by k-means.

use hedgerow_nn::Matrix;
use hedgerow_nn::math::add_scaled;

use super::points::Points;
use super::search::nearest;

const ITERATIONS: usize = 8;
const SAMPLE_PER_CELL: usize = 256;

/// Splits `points` into compact parts of about `size` points, and none of more than twice that.
pub(super) fn partition(points: Points, size: usize) -> Vec<Points> {
    let count = points.len().div_ceil(size).max(2);
    let stride = (points.len() / (count * SAMPLE_PER_CELL)).max(1);
    let sample = points.select(&Vec::from_iter((0..points.len()).step_by(stride)));
    let mut centres =
        sample.select(&Vec::from_iter((0..count).map(|cell| cell * sample.len() / count))).vectors();
    for _ in 0..ITERATIONS {
        let parts = members(&sample, &centres);
        centres = Matrix::from_rows(centres.columns(), parts.iter().map(|rows| centre(&sample.select(rows))));
    }
    let mut parts = members(&points, &centres);
    if parts.iter().any(|rows| rows.len() * 10 > points.len() * 9) {
        // The points are mostly copies, so any split is as good.
        parts = Vec::from_iter(0..points.len()).chunks(size).map(<[usize]>::to_vec).collect();
    }
    let parts: Vec<Points> = parts.iter().map(|rows| points.select(rows)).collect();
    drop(points);
    let split_again = |part: Points| if part.len() > 2 * size { partition(part, size) } else { vec![part] };
    parts.into_iter().flat_map(split_again).collect()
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
        let found = nearest(points.select(rows).vectors().view(), centres.view(), probes, |_, _| true);
        for (&row, centres) in rows.iter().zip(found) {
            centres.iter().for_each(|&(centre, _)| routed[centre as usize].push(row));
        }
    }
    routed
}

fn members(points: &Points, centres: &Matrix) -> Vec<Vec<usize>> {
    route(points, centres, 1).into_iter().filter(|rows| !rows.is_empty()).collect()
}
