//! The stored examples behind an answer.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::probe::Probe;
use super::{Content, Explanation, keep_strongest};
use crate::identity::Identity;
use crate::neighbours::Found;
use crate::outputs::Outputs;
use crate::{Example, Id, Input, Named, Target};

const SHOWN: usize = 5;

/// A stored example near an input.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Neighbour {
    /// Its place, from 1, among the examples that the model was trained on and then taught.
    pub row: u64,
    /// Its target.
    #[serde(flatten)]
    pub taught: Taught,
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

/// The target of a stored example.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Taught {
    /// A class.
    Label(String),
    /// A set of labels.
    Labels(Vec<String>),
    /// Ratings, to about three digits, with NaN where one was not given.
    Ratings(Named<f32>),
}

impl Taught {
    fn new(outputs: &Outputs, target: Target) -> Self {
        match target {
            Target::Class(class) => Self::Label(class),
            Target::Ratings(values) => Self::Ratings(Named::new(&outputs.names, values)),
            other => Self::Labels(other.labels().to_vec()),
        }
    }
}

impl std::fmt::Display for Taught {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Label(label) => f.write_str(label),
            Self::Labels(labels) if labels.is_empty() => f.write_str("no label"),
            Self::Labels(labels) => f.write_str(&labels.join(", ")),
            Self::Ratings(ratings) => {
                let given = ratings.iter().filter(|(_, value)| !value.is_nan());
                f.write_str(
                    &Vec::from_iter(given.map(|(name, value)| format!("{name} {value:.2}"))).join(", "),
                )
            }
        }
    }
}

/// Points have about unit length around their mean, so two unrelated ones lie a squared distance of 2 apart.
pub(super) fn similarity(found: &Found) -> f32 {
    1.0 - found.distance / 2.0
}

/// Those of `nearest` whose terms in the kernel readout and the vote, as the blend weighs the two, are greatest.
pub(super) fn weightiest(probe: &Probe, nearest: &[Found]) -> Vec<Neighbour> {
    let (head, outputs) = (&probe.predictor.head, &probe.predictor.outputs);
    let weights = head.blend.weights(head.branches.len());
    let neighbour = |found: &Found| {
        let (tag, target, coefficients) = head.neighbourhood.look_up(found);
        let readout = head.neighbourhood.kernel().at(found.distance) * coefficients[probe.output];
        let vote = found.share * target[probe.output].to_f32();
        Neighbour {
            row: tag.row,
            taught: Taught::new(outputs, outputs.decode(target)),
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
    keep_strongest(&mut neighbours, SHOWN, |neighbour| neighbour.weight);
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
