//! Asks the nearest cells about queries and joins their replies.

use half::f16;
use hedgerow_nn::Matrix;
use hedgerow_nn::math::add_scaled;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::partition::route;
use super::search::QUERY_BAND;
use super::{Neighbourhood, Points, Tag};

/// How many cells a query asks.
const PROBES: usize = 3;
/// How many neighbours vote.
const VOTERS: usize = 16;

/// The row of each query that is stored, by its cell and content.
type Stored = FxHashMap<(usize, u64), usize>;
/// A cell and its response.
type Opinion = (u32, Vec<f32>);

/// A stored point near a query.
#[derive(Clone, Copy, Debug)]
pub struct Hit {
    cell: u32,
    row: u32,
    /// The squared distance.
    pub distance: f32,
    /// Its share of the vote.
    pub share: f32,
}

/// What the neighbourhood says about each of some queries.
pub struct Responses {
    /// The kernel readout.
    pub kernel: Matrix,
    /// The nearest points' targets, averaged by closeness.
    pub vote: Matrix,
    /// The nearest points, nearest first.
    pub nearest: Vec<Vec<Hit>>,
}

impl Neighbourhood {
    /// The responses to new inputs.
    pub fn respond(&self, queries: &Points) -> Responses {
        self.respond_with(queries, None)
    }

    /// The responses to points that may be stored, each as if its group were not: the leak-free
    /// neighbourhood map.
    pub fn respond_left_out(&self, queries: &Points) -> Responses {
        let wanted: FxHashSet<u64> = queries.tags.iter().map(|tag| tag.content).collect();
        let mut stored = FxHashMap::default();
        for (cell, points) in self.parts().enumerate() {
            for row in points.rows_where(|tag| wanted.contains(&tag.content)) {
                stored.insert((cell, points.tags[row].content), row);
            }
        }
        self.respond_with(queries, Some(&stored))
    }

    /// The tag, target and readout coefficients of a point that was found.
    pub fn look_up(&self, found: &Hit) -> (&Tag, &[f16], &[f32]) {
        let (cell, row) = (&self.cells[found.cell as usize], found.row as usize);
        (self.tag(found), cell.points.targets.row(row), cell.coefficients.row(row))
    }

    pub(super) fn tag(&self, found: &Hit) -> &Tag {
        &self.cells[found.cell as usize].points.tags[found.row as usize]
    }

    /// For each query, its nearest points and the response of each cell that it asked.
    pub(super) fn ask_cells(
        &self,
        queries: &Points,
        stored: Option<&Stored>,
        probes: usize,
    ) -> (Vec<Vec<Hit>>, Vec<Vec<Opinion>>) {
        let routed = route(queries, &self.centres, probes);
        let bands: Vec<(usize, &[usize])> = (routed.iter().enumerate())
            .flat_map(|(cell, rows)| rows.chunks(QUERY_BAND).map(move |rows| (cell, rows)))
            .collect();
        let replies: Vec<_> = (bands.par_iter().with_max_len(1))
            .map(|&(cell, rows)| {
                self.cells[cell].ask(
                    &queries.query_block(rows.iter().copied()),
                    self.kernel,
                    VOTERS,
                    stored.is_some(),
                )
            })
            .collect();

        let mut nearest = vec![Vec::new(); queries.len()];
        let mut branch_scores = vec![Vec::new(); queries.len()];
        for (&(cell, rows), reply) in bands.iter().zip(&replies) {
            for (place, &query) in rows.iter().enumerate() {
                let found = |&(row, distance)| Hit { cell: cell as u32, row, distance, share: 0.0 };
                nearest[query].extend(reply.nearest[place].iter().map(found));
                let response =
                    match stored.and_then(|stored| stored.get(&(cell, queries.tags[query].content))) {
                        Some(&row) => {
                            self.cells[cell].left_out.row(row).iter().map(|value| value.to_f32()).collect()
                        }
                        // This cell was fitted with the query's group, and has no response without it.
                        None if reply.met_own_group[place] => continue,
                        None => reply.responses.row(place).to_vec(),
                    };
                branch_scores[query].push((cell as u32, response));
            }
        }

        nearest.par_iter_mut().with_min_len(QUERY_BAND).for_each(share_the_vote);
        (nearest, branch_scores)
    }

    fn respond_with(&self, queries: &Points, stored: Option<&Stored>) -> Responses {
        let (nearest, branch_scores) = self.ask_cells(queries, stored, PROBES);
        let outputs = self.cells[0].points.outputs();
        let (mut kernel, mut vote) =
            (Matrix::zeros(queries.len(), outputs), Matrix::zeros(queries.len(), outputs));
        (kernel.values_mut().par_chunks_mut(outputs).zip(vote.values_mut().par_chunks_mut(outputs)))
            .zip(nearest.par_iter().zip(&branch_scores))
            .with_min_len(QUERY_BAND)
            .for_each(|((kernel, vote), (nearest, branch_scores))| {
                self.count_the_vote(nearest, vote);
                join_opinions(branch_scores, nearest, kernel);
            });
        Responses { kernel, vote, nearest }
    }

    fn count_the_vote(&self, nearest: &[Hit], vote: &mut [f32]) {
        for found in nearest {
            for (vote, target) in vote.iter_mut().zip(self.look_up(found).1) {
                if target.to_bits() != 0 && !target.is_nan() {
                    *vote += found.share * target.to_f32();
                }
            }
        }
    }
}

/// Keeps the nearest points and weights them by a power of their distance, which needs no scale.
fn share_the_vote(nearest: &mut Vec<Hit>) {
    nearest.sort_by(|a, b| a.distance.total_cmp(&b.distance));
    nearest.truncate(VOTERS);
    let softening = 0.1 * nearest.last().map_or(0.0, |found| found.distance) + 1e-6;
    let closeness = |found: &Hit| f64::from(found.distance + softening).powi(-4);
    let total: f64 = nearest.iter().map(closeness).sum();
    nearest.iter_mut().for_each(|found| found.share = (closeness(found) / total) as f32);
}

/// Averages the cells' responses, leaning towards the cells that hold the query's neighbours.
fn join_opinions(branch_scores: &[Opinion], nearest: &[Hit], joined: &mut [f32]) {
    const LEAST_SAY: f32 = 0.1;
    let say = |cell: u32| {
        LEAST_SAY + nearest.iter().filter(|found| found.cell == cell).map(|f| f.share).sum::<f32>()
    };
    let total: f32 = branch_scores.iter().map(|&(cell, _)| say(cell)).sum();
    branch_scores.iter().for_each(|(cell, response)| add_scaled(joined, response, say(*cell) / total));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::neighbours::testing::points;
    use crate::neighbours::{Kernel, partition, shared_cell};
    use crate::progress::Unwatched;

    fn in_cells(points: Points) -> Neighbourhood {
        let cells: Vec<_> = partition(points, 150).into_iter().map(shared_cell).collect();
        assert!(cells.len() > PROBES && cells.iter().all(|cell| cell.points.len() <= 300));
        let kernel = Kernel { sharpness: 2.0, ridge: 0.02 };
        let mut neighbourhood = Neighbourhood { kernel, cells, centres: Matrix::default(), until_tuning: 0 };
        neighbourhood.find_centres();
        neighbourhood.solve(&vec![true; neighbourhood.cells.len()], &Unwatched).unwrap();
        neighbourhood
    }

    fn mean_error(responses: &Matrix, points: &Points) -> f32 {
        let pairs = responses.values().iter().zip(points.targets.values());
        pairs.map(|(response, target)| (response - target.to_f32()).abs()).sum::<f32>()
            / (2 * points.len()) as f32
    }

    #[test]
    fn cells_together_fit_a_smooth_function() {
        let queries = points(200, 2);
        assert!(mean_error(&in_cells(points(1500, 1)).respond(&queries).kernel, &queries) < 0.06);
    }

    #[test]
    fn twins_with_random_targets_do_not_vouch_for_each_other() {
        let mut stored = points(600, 3);
        stored.targets = points(600, 4).targets;
        stored.append(&stored.clone());
        let neighbourhood = in_cells(stored.clone());
        let knowing_nothing = mean_error(&Matrix::zeros(stored.len(), 2), &stored);
        assert!(mean_error(&neighbourhood.respond(&stored).vote, &stored) < 0.2 * knowing_nothing);
        let honest = neighbourhood.respond_left_out(&stored);
        assert!(mean_error(&honest.kernel, &stored) > 0.95 * knowing_nothing);
        assert!(mean_error(&honest.vote, &stored) > 0.95 * knowing_nothing);
    }
}
