//! The stored examples behind an answer.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::probe::Probe;
use super::{Content, Explanation, keep_strongest};
use crate::data::Identity;
use crate::neighbours::Hit;
use crate::{Example, Id, Input, Stated};

const SHOWN: usize = 5;

/// A stored example near an input.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Neighbour {
    /// Its place, from 1, among the examples that the model was trained on and then taught.
    pub row: u64,
    /// Its target. Ratings keep about three digits.
    #[serde(flatten, serialize_with = "keyed")]
    pub taught: Stated,
    /// 1 for the same input, and 0 for one as far off as two examples picked at random, or further.
    pub similarity: f32,
    /// Its share of all that the nearest examples did to the explained output: negative if it lowered it.
    pub weight: f32,
    /// What its data calls it, after [`Explanation::attach`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Id>,
    /// The example itself, after [`Explanation::attach`].
    #[serde(flatten)]
    pub content: Option<Content>,
    #[serde(skip)]
    hash: u64,
}

impl Neighbour {
    /// Its id if it has one, or else its row.
    pub fn name(&self) -> String {
        match &self.id {
            Some(Id::Name(name)) => name.clone(),
            Some(Id::Row(row)) => format!("row {row}"),
            None => format!("row {}", self.row),
        }
    }
}

/// Writes a target under the key that a prediction has for it.
fn keyed<S: Serializer>(target: &Stated, serializer: S) -> Result<S::Ok, S::Error> {
    let key = match target {
        Stated::Class(_) => "label",
        Stated::Labels(_) => "labels",
        Stated::Ratings(_) => "ratings",
    };
    serializer.collect_map([(key, target)])
}

/// Points have about unit length around their mean, so two unrelated ones lie a squared distance of 2 apart.
pub(super) fn similarity(found: &Hit) -> f32 {
    1.0 - found.distance / 2.0
}

/// The first of `nearest`, and those whose terms in the kernel readout and the vote are greatest.
pub(super) fn weightiest(probe: &Probe, nearest: &[Hit]) -> Vec<Neighbour> {
    let (ensemble, outputs) = (&probe.predictor.ensemble, &probe.predictor.outputs);
    let weights = ensemble.blend.weights(ensemble.branches.len());
    let neighbour = |found: &Hit| {
        let (tag, target) = ensemble.neighbourhood.look_up(found);
        let readout = ensemble.neighbourhood.kernel().at(found.distance)
            * ensemble.neighbourhood.coefficient(found, probe.output);
        let vote = found.share * target[probe.output].to_f32();
        Neighbour {
            row: tag.row,
            taught: Stated::new(&outputs.names, &outputs.decode(target)),
            similarity: similarity(found).clamp(0.0, 1.0),
            weight: weights[0] * readout + if vote.is_nan() { 0.0 } else { weights[1] * vote },
            id: None,
            content: None,
            hash: tag.content,
        }
    };
    let mut neighbours: Vec<Neighbour> = nearest.iter().map(neighbour).collect();
    let total = neighbours.iter().map(|it| it.weight.abs()).sum::<f32>().max(f32::MIN_POSITIVE);
    neighbours.iter_mut().for_each(|neighbour| neighbour.weight /= total);
    if neighbours.is_empty() {
        return neighbours;
    }
    // An example that others make redundant has a small coefficient, yet the nearest is always worth seeing.
    let first = neighbours.remove(0);
    keep_strongest(&mut neighbours, SHOWN - 1, |neighbour| neighbour.weight);
    let is_the_input = first.similarity > 0.999;
    let place =
        if is_the_input { 0 } else { neighbours.partition_point(|other| other.weight > first.weight) };
    neighbours.insert(place, first);
    neighbours
}

/// Examples that can be found by their content, which is all that a model remembers of them.
#[derive(Clone, Debug, Default)]
pub struct Examples {
    by_hash: FxHashMap<u64, (Id, Input)>,
}

impl Examples {
    /// Indexes `examples`, in any order and with any targets. Pictures that cannot be read are left out.
    pub fn new(examples: Vec<Example>) -> Self {
        let mut index = Self::default();
        index.extend(examples);
        index
    }

    /// Adds more, such as those that the model has just been taught. Of two alike, the first is kept.
    pub fn extend(&mut self, examples: Vec<Example>) {
        let identities: Vec<_> =
            examples.par_iter().map(|example| Identity::of(&example.input).ok()).collect();
        for (example, identity) in examples.into_iter().zip(identities) {
            if let Some(identity) = identity {
                self.by_hash.entry(identity.content).or_insert((example.id, example.input));
            }
        }
    }
}

impl Explanation {
    /// Gives the neighbours that are among `examples` their ids and content.
    pub fn attach(&mut self, examples: &Examples) {
        for neighbour in &mut self.neighbours {
            if let Some((id, input)) = examples.by_hash.get(&neighbour.hash) {
                (neighbour.id, neighbour.content) = (Some(id.clone()), Content::of(input).ok());
            }
        }
    }
}
