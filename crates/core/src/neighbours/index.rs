//! The neighbourhood's search on its own.

use hedgerow_nn::Matrix;

use super::cell::Kernel;
use super::{CELL_ROWS, EXACT_ROWS, Neighbourhood, Points, partition, shared_cell};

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
        let parts = if points.len() <= EXACT_ROWS { vec![points] } else { partition(points, CELL_ROWS) };
        let (kernel, cells) =
            (Kernel { sharpness: 1.0, ridge: 1.0 }, parts.into_iter().map(shared_cell).collect());
        let mut neighbourhood = Neighbourhood { kernel, cells, centres: Matrix::default(), until_tuning: 0 };
        neighbourhood.find_centres();
        Self(neighbourhood)
    }

    /// For each query, the rows nearest to it in the `probes` nearest cells.
    pub fn search(&self, queries: &Matrix, probes: usize) -> Vec<Vec<u64>> {
        let (nearest, _) = self.0.ask_cells(&Points::quantise(queries), None, probes);
        nearest.iter().map(|nearest| nearest.iter().map(|found| self.0.tag(found).row).collect()).collect()
    }
}

impl Points {
    /// The pairs of rows, lower first, that lie within a squared distance of each other.
    pub fn close_pairs(&self, within: f32) -> Vec<(usize, usize)> {
        let Index(index) = Index::of_points(self.clone());
        let mut pairs = Vec::new();
        for (row, nearest) in index.ask_cells(self, None, 1).0.iter().enumerate() {
            let close = nearest.iter().filter(|found| found.distance < within);
            pairs.extend(close.map(|found| (index.tag(found).row as usize, row)).filter(|pair| pair.0 < row));
        }
        pairs
    }
}
