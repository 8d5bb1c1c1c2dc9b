//! The neighbourhood's search on its own.

use hedgerow_nn::Matrix;

use super::cell::Kernel;
use super::partition::{CellSize, partition, route};
use super::{Neighbourhood, Points};

/// Up to this many vectors, comparing a query with all of them is quick enough.
const EXHAUSTIVE_ROWS: usize = 16_384;
/// These cells are never solved, so their sizes may differ widely.
const CELL_SIZE: CellSize = CellSize { usual: 4096, most: 8192 };

/// Vectors stored as a model stores them, without targets.
pub struct Index(Neighbourhood);

impl Index {
    /// Stores the rows of `vectors`.
    pub fn new(vectors: &Matrix) -> Self {
        Self::of_points(Points::quantise(vectors))
    }

    fn of_points(mut points: Points) -> Self {
        points.targets = Matrix::zeros(points.len(), 0);
        points.tags.iter_mut().zip(0..).for_each(|(tag, row)| tag.row = row);
        let parts = if points.len() <= EXHAUSTIVE_ROWS { vec![points] } else { partition(points, CELL_SIZE) };
        let mut neighbourhood = Neighbourhood::empty(Kernel { sharpness: 1.0, ridge: 1.0 });
        neighbourhood.set_cells(parts);
        Self(neighbourhood)
    }

    /// For each query, the rows nearest to it in the `probes` nearest cells.
    pub fn search(&self, queries: &Matrix, probes: usize) -> Vec<Vec<u64>> {
        let queries = Points::quantise(queries);
        let (nearest, _) = self.0.ask_cells(&queries, None, &route(&queries, &self.0.centres, probes));
        nearest.iter().map(|nearest| nearest.iter().map(|found| self.0.tag(found).row).collect()).collect()
    }
}

impl Points {
    /// The pairs of rows, lower first, that lie within a squared distance of each other.
    pub fn close_pairs(&self, within: f32) -> Vec<(usize, usize)> {
        let Index(index) = Index::of_points(self.clone());
        let mut pairs = Vec::new();
        for (row, nearest) in
            index.ask_cells(self, None, &route(self, &index.centres, 1)).0.iter().enumerate()
        {
            let close = nearest.iter().filter(|found| found.distance < within);
            pairs.extend(close.map(|found| (index.tag(found).row as usize, row)).filter(|pair| pair.0 < row));
        }
        pairs
    }
}
