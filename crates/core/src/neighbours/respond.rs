//! Asks the nearest cells about queries and joins their replies.

use half::f16;
use hedgerow_nn::Matrix;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{CELL_SIZE, MOST_DEALT_CELLS};
use super::partition::route;
use super::search::QUERY_BAND;
use super::{Neighbourhood, Points, Tag};

/// How many of the nearest cells a query asks.
const PROBES: usize = 3;
/// How many neighbours vote.
const VOTERS: usize = 16;

/// The rows that have the input of a query, by their cell and content.
type Stored = FxHashMap<(usize, u64), Vec<usize>>;
/// A cell and its response, for its own outputs.
type CellOutputs = (u32, Vec<f32>);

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
        let mut stored = Stored::default();
        for (cell, points) in self.parts().enumerate() {
            for row in points.rows_where(|tag| wanted.contains(&tag.content)) {
                stored.entry((cell, points.tags[row].content)).or_default().push(row);
            }
        }
        self.respond_with(queries, Some(&stored))
    }

    /// The tag and target of a point that was found.
    pub fn look_up(&self, found: &Hit) -> (&Tag, &[f16]) {
        (self.tag(found), self.cells[found.cell as usize].points.targets.row(found.row as usize))
    }

    /// The coefficient of a point that was found, in its cell's readout for one output.
    pub fn coefficient(&self, found: &Hit, output: usize) -> f32 {
        let cell = &self.cells[found.cell as usize];
        let column = cell.outputs.binary_search(&(output as u32));
        column.map_or(0.0, |column| cell.coefficients.row(found.row as usize)[column])
    }

    pub(super) fn tag(&self, found: &Hit) -> &Tag {
        &self.cells[found.cell as usize].points.tags[found.row as usize]
    }

    /// How many cells a query asks.
    fn probes(&self) -> usize {
        /// With more outputs, cells are made small to hold fewer of them.
        const MANY_OUTPUTS: usize = 256;
        if self.is_dealt {
            MOST_DEALT_CELLS
        } else if self.cells[0].points.outputs() > MANY_OUTPUTS {
            // A query must meet as many points as in cells of the usual size, or it misses its class's few.
            PROBES.max(PROBES * CELL_SIZE.usual * self.cells.len() / self.len())
        } else {
            PROBES
        }
    }

    /// For each cell, the queries that ask it.
    fn cells_to_ask(&self, queries: &Points) -> Vec<Vec<usize>> {
        let probes = self.probes();
        let mut routed = route(queries, &self.centres, probes);
        if self.cells.len() <= probes {
            return routed;
        }
        // Centres move as cells grow and split, and an example that was taught must be found all the same.
        let mut is_found = vec![false; queries.len()];
        for (cell, rows) in self.cells.iter().zip(&routed) {
            rows.iter().for_each(|&query| is_found[query] |= cell.holds(&queries.tags[query]));
        }
        for query in (0..queries.len()).filter(|&query| !is_found[query]) {
            if let Some(home) = self.cells.iter().position(|cell| cell.holds(&queries.tags[query])) {
                routed[home].push(query);
            }
        }
        routed
    }

    /// For each query, its nearest points and the response of each cell that it was `routed` to.
    pub(super) fn ask_cells(
        &self,
        queries: &Points,
        stored: Option<&Stored>,
        routed: &[Vec<usize>],
    ) -> (Vec<Vec<Hit>>, Vec<Vec<CellOutputs>>) {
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
        let mut answers = vec![Vec::new(); queries.len()];
        for (&(cell, rows), reply) in bands.iter().zip(&replies) {
            for (place, &query) in rows.iter().enumerate() {
                let found = |&(row, distance)| Hit { cell: cell as u32, row, distance, share: 0.0 };
                nearest[query].extend(reply.nearest[place].iter().map(found));
                let response =
                    match stored.and_then(|stored| self.own_row(stored, cell, &queries.tags[query])) {
                        Some(row) => {
                            self.cells[cell].left_out.row(row).iter().map(|value| value.to_f32()).collect()
                        }
                        // This cell was fitted with the query's group, and has no response without it.
                        None if reply.met_own_group[place] => continue,
                        None => reply.responses.row(place).to_vec(),
                    };
                answers[query].push((cell as u32, response));
            }
        }

        nearest.par_iter_mut().with_min_len(QUERY_BAND).for_each(share_the_vote);
        (nearest, answers)
    }

    /// The row in `cell` whose leave-out response is that of `query`. Rows of one input can be in several groups.
    fn own_row(&self, stored: &Stored, cell: usize, query: &Tag) -> Option<usize> {
        let (rows, tags) = (stored.get(&(cell, query.content))?, &self.cells[cell].points.tags);
        rows.iter().rfind(|&&row| tags[row].group == query.group).or(rows.last()).copied()
    }

    fn respond_with(&self, queries: &Points, stored: Option<&Stored>) -> Responses {
        let (nearest, answers) = self.ask_cells(queries, stored, &self.cells_to_ask(queries));
        let outputs = self.cells[0].points.outputs();
        let (mut kernel, mut vote) =
            (Matrix::zeros(queries.len(), outputs), Matrix::zeros(queries.len(), outputs));
        (kernel.values_mut().par_chunks_mut(outputs).zip(vote.values_mut().par_chunks_mut(outputs)))
            .zip(nearest.par_iter().zip(&answers))
            .with_min_len(QUERY_BAND)
            .for_each(|((kernel, vote), (nearest, answers))| {
                self.count_the_vote(nearest, vote);
                self.join_answers(answers, nearest, kernel);
            });
        Responses { kernel, vote, nearest }
    }

    /// Averages the cells' responses, leaning towards the cells that hold the query's neighbours.
    fn join_answers(&self, answers: &[CellOutputs], nearest: &[Hit], joined: &mut [f32]) {
        const LEAST_SAY: f32 = 0.1;
        let say = |cell: u32| {
            LEAST_SAY + nearest.iter().filter(|found| found.cell == cell).map(|f| f.share).sum::<f32>()
        };
        let total: f32 = answers.iter().map(|&(cell, _)| say(cell)).sum();
        for (cell, response) in answers {
            let share = say(*cell) / total;
            for (&output, value) in self.cells[*cell as usize].outputs.iter().zip(response) {
                joined[output as usize] += share * value;
            }
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::neighbours::Kernel;
    use crate::neighbours::testing::{mean_error, points};
    use crate::progress::Unwatched;

    fn in_cells(points: Points) -> Neighbourhood {
        let neighbourhood =
            Neighbourhood::new(points, Kernel { sharpness: 2.0, ridge: 0.02 }, 250, &Unwatched).unwrap();
        assert!(neighbourhood.cells.len() > PROBES && neighbourhood.parts().all(|part| part.len() <= 250));
        neighbourhood
    }

    #[test]
    fn cells_together_fit_a_smooth_function() {
        let queries = points(200, 2);
        assert!(mean_error(&in_cells(points(1500, 1)).respond(&queries).kernel, &queries) < 0.06);
    }

    #[test]
    fn a_stored_point_is_found_however_far_the_centres_have_moved() {
        let stored = points(1500, 1);
        let mut neighbourhood = in_cells(stored.clone());
        neighbourhood.centres = neighbourhood.centres.map(|value| -value);
        let nearest = neighbourhood.respond(&stored).nearest;
        assert!(nearest.iter().map(|nearest| neighbourhood.tag(&nearest[0])).eq(&stored.tags));
    }

    #[test]
    fn near_copies_with_random_targets_do_not_predict_each_other() {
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
