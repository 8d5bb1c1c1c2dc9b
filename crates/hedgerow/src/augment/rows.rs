//! Generated rows for a network to train on.

use half::bf16;
use hedgerow_core::branches::network::token_count;
use hedgerow_core::encode::{Layout, TokenValues, Tokens};
use hedgerow_nn::layers::Size;
use hedgerow_nn::loss::Loss;
use hedgerow_nn::{Matrix, Rng};
use rand::SeedableRng;

use super::corpus::{Corpus, Shape};
use super::networks::pass_cost;
use super::sampling::SampleSpec;
use super::training::{LEAST_STEPS, Sfgan, step_cost, steps_for};
use super::{Settings, Strata};
use crate::fit::Labelled;
use crate::{Error, ErrorKind, Monitor, Result};

/// The steps of a generator whose samples only a network will see.
const USUAL_STEPS: usize = 1200;
/// Longer texts are generated at this many tokens, and stretched.
const LONGEST_TEXT: usize = 64;

/// Tokens for the rare strata of some training rows.
#[derive(Clone, Debug, Default)]
pub struct Generated {
    /// Each has the length and the layout of its anchor.
    pub tokens: Vec<Tokens>,
    /// For each, the training row that it was made to resemble, and whose target it has.
    pub anchors: Vec<usize>,
}

fn vectors(tokens: &Tokens) -> Option<&Matrix<bf16>> {
    if let TokenValues::Vectors(vectors) = &tokens.values { Some(vectors) } else { None }
}

fn shape(tokens: &[&Tokens]) -> Option<Shape> {
    let (channels, lengths) = (vectors(tokens.first()?)?.columns(), tokens.iter().map(|it| token_count(it)));
    Some(match tokens[0].layout {
        // A backbone's patches lie on a grid too, but have more channels than any pixel.
        Layout::Grid { rows, columns } => {
            Shape { size: Size { rows, columns }, channels, is_picture: channels <= 3 }
        }
        Layout::Text { .. } => Shape::sequence(lengths, LONGEST_TEXT, channels),
        Layout::Steps => Shape::sequence(lengths, usize::MAX, channels),
    })
}

impl Generated {
    /// Trains a generator on `train` and draws samples for its rare strata, if it has any.
    ///
    /// # Errors
    /// Of kind [`ErrorKind::Training`] if the tokens are hashes, or the generator diverges or collapses.
    pub fn new(train: &Labelled, loss: Loss, settings: &Settings, monitor: &Monitor) -> Result<Self> {
        let strata = Strata::new(&train.targets, loss);
        let quotas = strata.quotas();
        if quotas.iter().all(|&quota| quota == 0) {
            return Ok(Self::default());
        }
        let shape = shape(&train.tokens)
            .ok_or_else(|| Error::new(ErrorKind::Training, "hashed words have no vectors to imitate"))?;
        let rows = strata.fairest(shape.capacity());
        let maps = rows.iter().filter_map(|&row| vectors(train.tokens[row])).map(|map| map.map(bf16::to_f32));
        let corpus = Corpus::new(shape, maps, train.targets.select(&rows), loss, strata.select(&rows));
        let gan = Sfgan::train(&corpus, steps_for(shape, USUAL_STEPS), settings, monitor)?;

        let (anchors, real) = (corpus.strata.anchors(&quotas), gan.real_features());
        let specs = if settings.no_restriction {
            anchors.into_iter().map(|anchor| SampleSpec { anchor, pairs: Vec::new() }).collect()
        } else {
            gan.specs(&anchors, &real)
        };
        let (anchors, maps) = gan.sample(&specs, &real, &mut Rng::seed_from_u64(settings.seed), monitor)?;
        let anchors: Vec<usize> = anchors.into_iter().map(|anchor| rows[anchor]).collect();
        let tokens = anchors.iter().zip(maps.iter_rows()).map(|(&anchor, map)| {
            let values = corpus.restore(map, token_count(train.tokens[anchor])).map(bf16::from_f32);
            Tokens { values: TokenValues::Vectors(values), layout: train.tokens[anchor].layout.clone() }
        });
        Ok(Self { tokens: tokens.collect(), anchors })
    }

    /// `train`, which the samples were made from, followed by the samples. A rare stratum counts for as many
    /// examples as it should have, half through its real rows and half through its samples.
    pub fn join<'t>(&'t self, train: &Labelled<'t>, loss: Loss) -> Labelled<'t> {
        if self.anchors.is_empty() {
            return train.clone();
        }
        let (strata, real) = (Strata::new(&train.targets, loss), train.tokens.len());
        let mut joined = train.select(&Vec::from_iter((0..real).chain(self.anchors.iter().copied())));
        joined.tokens.splice(real.., &self.tokens);
        let weight_of = |rows: &[usize]| rows.iter().map(|&row| train.weights[row]).sum::<f32>();
        let largest = strata.members.iter().max_by_key(|rows| rows.len());
        let unit = largest.map_or(1.0, |rows| weight_of(rows) / rows.len() as f32);
        for (stratum, (rows, goal)) in strata.members.iter().zip(strata.goals()).enumerate() {
            let samples = (real..).zip(&self.anchors).filter(|(_, anchor)| strata.of[**anchor] == stratum);
            let (samples, anchors): (Vec<usize>, Vec<usize>) = samples.unzip();
            if samples.is_empty() {
                continue;
            }
            let half = weight_of(rows).max(unit * goal as f32) / 2.0;
            for (rows, total) in [(rows, weight_of(rows)), (&samples, weight_of(&anchors))] {
                rows.iter().for_each(|&row| joined.weights[row] *= half / total);
            }
        }
        joined
    }
}

/// The multiplications that generating rows takes, known beforehand so that no choice rests on the clock.
pub(crate) struct Workload(Shape);

impl Workload {
    /// `None` if no generator can be trained on such tokens.
    pub fn new(tokens: &[&Tokens]) -> Option<Self> {
        shape(tokens).map(Self)
    }

    /// The width of a token.
    pub fn channels(&self) -> usize {
        self.0.channels
    }

    /// The steps that `work` pays for after `samples` samples, unless they are too few to be of use.
    pub fn steps(&self, work: usize, samples: usize) -> Option<usize> {
        /// About ten steps of search, of four passes each.
        const PASSES_A_SAMPLE: usize = 40;
        let left = work.checked_sub(samples * PASSES_A_SAMPLE * pass_cost(self.0))?;
        Some((left / step_cost(self.0)).min(steps_for(self.0, USUAL_STEPS)))
            .filter(|&steps| steps >= LEAST_STEPS)
    }
}
