//! Semantically restricted sampling, and the checks on what a generator makes.

use hedgerow_nn::layers::{ChainState, Spectrum};
use hedgerow_nn::math::{add_scaled, sum_pairs};
use hedgerow_nn::optimise::AdamW;
use hedgerow_nn::{Matrix, Rng, vectorised};
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use serde::Serialize;

use super::corpus::Shape;
use super::networks::{FEATURES, GeneratorState, LATENT, codes};
use super::training::Sfgan;
use crate::{Error, ErrorKind, Monitor, Result, Setting, message};

/// Maps go through a network this many at a time, whatever the number of threads.
const CHUNK: usize = 32;
/// The steps of the search for a latent vector, and their length.
const SEARCH: (usize, f32) = (40, 0.1);
/// The weight of the squared length of the latent vector, which keeps it where the generator was trained.
const GAMMA: f32 = 1e-3;

/// One sample to draw. Rows are those of the corpus.
#[derive(Clone, Debug)]
pub(super) struct SampleSpec {
    /// The example whose target the sample has.
    pub anchor: usize,
    /// The sample must be nearer to the first row of each pair than to the second.
    pub pairs: Vec<(usize, usize)>,
}

/// The mean log magnitude at each frequency, from one cycle along the longer side upwards.
#[derive(Clone, Debug, Serialize)]
pub struct Spectra {
    /// Of real examples with the same targets as the generated ones.
    pub real: Vec<f32>,
    /// Of the generated examples.
    pub generated: Vec<f32>,
    /// The mean absolute difference between the two.
    pub gap: f32,
}

impl Spectra {
    pub(super) fn new(shape: Shape, real: &Matrix, generated: &Matrix) -> Self {
        let (real, generated) = (mean_spectrum(shape, real), mean_spectrum(shape, generated));
        let gap = sum_pairs(&real, &generated, |a, b| (a - b).abs()) / real.len() as f32;
        Self { real, generated, gap }
    }
}

pub(super) fn mean_spectrum(shape: Shape, maps: &Matrix) -> Vec<f32> {
    let spectrum = Spectrum::new(shape.size, shape.channels);
    let spectra = in_chunks(maps, spectrum.outputs(), |maps| {
        let mut spectra = Matrix::default();
        spectrum.forward(maps, &mut Default::default(), &mut spectra);
        spectra
    });
    let mut mean = vec![0.0; spectra.columns()];
    spectra.iter_rows().for_each(|row| add_scaled(&mut mean, row, (maps.rows() as f32).recip()));
    mean
}

fn in_chunks(input: &Matrix, width: usize, work: impl Fn(&Matrix) -> Matrix + Sync) -> Matrix {
    let chunks = input.values().par_chunks(CHUNK * input.columns());
    let outputs: Vec<Matrix> = chunks
        .map(|values| work(&Matrix::new(values.len() / input.columns(), input.columns(), values.to_vec())))
        .collect();
    Matrix::from_rows(width, outputs.iter().flat_map(Matrix::iter_rows))
}

fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    vectorised!(sum_pairs(a, b, |a, b| (a - b) * (a - b)))
}

/// Writes the gradient of `-Σ log(k(A) / (k(A) + k(B)))`, where `k = 1 / (1 + distance²)`, and says
/// whether the sample is nearer to A than to B in every pair.
pub(super) fn restrict(sample: &[f32], pairs: &[(usize, usize)], real: &Matrix, slopes: &mut [f32]) -> bool {
    slopes.fill(0.0);
    let mut is_met = true;
    for &(like, unlike) in pairs {
        let (like, unlike) = (real.row(like), real.row(unlike));
        let (near, far) = (squared_distance(sample, like), squared_distance(sample, unlike));
        let both = (2.0 + near + far).recip();
        for (other, pull) in [(like, 2.0 * both), (unlike, 2.0 * (both - (1.0 + far).recip()))] {
            add_scaled(slopes, sample, pull);
            add_scaled(slopes, other, -pull);
        }
        is_met &= near < far;
    }
    is_met
}

impl Sfgan<'_> {
    fn maps(&self, codes: &Matrix) -> Matrix {
        in_chunks(codes, self.corpus.shape.values(), |codes| {
            self.generator.forward(codes, &mut Default::default()).clone()
        })
    }

    /// The discriminator's representation of the real examples.
    pub fn real_features(&self) -> Matrix {
        let (body, weights) = (&self.discriminator.body, &self.discriminator.weights);
        in_chunks(&self.corpus.maps, FEATURES, |maps| {
            body.forward(weights, maps, &mut Default::default()).clone()
        })
    }

    /// For each anchor, a spec to be more like it than like the nearest example of another stratum.
    pub fn specs(&self, anchors: &[usize], real: &Matrix) -> Vec<SampleSpec> {
        let strata = &self.corpus.strata.of;
        let spec = |&anchor: &usize| {
            let rivals = (0..real.rows()).filter(|&row| strata[row] != strata[anchor]);
            let rivals = rivals.map(|row| (row, squared_distance(real.row(row), real.row(anchor))));
            let nearest = rivals.min_by(|a, b| a.1.total_cmp(&b.1));
            SampleSpec { anchor, pairs: nearest.map(|(rival, _)| (anchor, rival)).into_iter().collect() }
        };
        anchors.par_iter().map(spec).collect()
    }

    /// The anchors of the specs that could be met, with a map for each.
    pub fn sample(
        &self,
        specs: &[SampleSpec],
        real: &Matrix,
        rng: &mut Rng,
        monitor: &Monitor,
    ) -> Result<(Vec<usize>, Matrix)> {
        monitor.stage("Generating examples", specs.len());
        let starts: Vec<Matrix> = (specs.chunks(CHUNK))
            .map(|specs| {
                let targets = &self.corpus.targets;
                codes(&targets.select(&Vec::from_iter(specs.iter().map(|spec| spec.anchor))), rng)
            })
            .collect();
        let found = specs.par_chunks(CHUNK).zip(starts).map(|(specs, codes)| {
            monitor.advance(specs.len())?;
            Ok(self.search(specs, codes, real))
        });
        let found = found.collect::<Result<Vec<_>>>()?.into_iter().flatten();
        let (anchors, maps): (Vec<usize>, Vec<Vec<f32>>) =
            specs.iter().zip(found).filter_map(|(spec, map)| Some((spec.anchor, map?))).unzip();
        Ok((anchors, Matrix::from_rows(self.corpus.shape.values(), maps)))
    }

    /// Moves each latent vector until its map meets its spec, and no further: samples that went on to the
    /// optimum would all be alike.
    fn search(&self, specs: &[SampleSpec], mut codes: Matrix, real: &Matrix) -> Vec<Option<Vec<f32>>> {
        let (body, weights) = (&self.discriminator.body, &self.discriminator.weights);
        let (mut generator, mut chain) = (GeneratorState::default(), ChainState::default());
        let (mut d_maps, mut d_codes) = (Matrix::default(), Matrix::default());
        let mut optimiser = AdamW::new(codes.values().len(), 0.0);
        let (mut found, mut open) = (vec![None; specs.len()], Vec::from_iter(0..specs.len()));
        for _ in 0..SEARCH.0 {
            let open_codes = codes.select(&open);
            let maps = self.generator.forward(&open_codes, &mut generator);
            let features = body.forward(weights, maps, &mut chain);
            let mut d_features = Matrix::zeros(open.len(), real.columns());
            for (place, &row) in open.iter().enumerate() {
                let is_met =
                    restrict(features.row(place), &specs[row].pairs, real, d_features.row_mut(place));
                found[row] = is_met.then(|| maps.row(place).to_vec());
            }
            if found.iter().all(Option::is_some) {
                break;
            }
            body.backward(weights, maps, &d_features, &mut chain, None, Some(&mut d_maps));
            self.generator.backward(&open_codes, &mut d_maps, &mut generator, None, Some(&mut d_codes));
            let mut gradient = Matrix::zeros(codes.rows(), codes.columns());
            for (&row, slopes) in open.iter().zip(d_codes.iter_rows()) {
                let for_noise = &mut gradient.row_mut(row)[..LATENT];
                for_noise.copy_from_slice(&slopes[..LATENT]);
                add_scaled(for_noise, &codes.row(row)[..LATENT], 2.0 * GAMMA);
            }
            optimiser.step(codes.values_mut(), &[gradient.values()], SEARCH.1);
            open.retain(|&row| found[row].is_none());
        }
        found
    }

    /// Compares how far apart two samples for one target lie with how far two real examples of a stratum
    /// do, and how far samples lie from the real examples.
    pub fn check_health(&self, rng: &mut Rng) -> Result<()> {
        /// Enough for a mean distance that is compared with wide bounds.
        const PAIRS: usize = 256;
        /// The least spread of the samples and their greatest distance, as multiples of the real ones.
        const BOUNDS: (f32, f32) = (0.2, 3.0);
        let (real, strata) = (&self.corpus.maps, &self.corpus.strata);
        let members = strata.members.iter().filter(|rows| !rows.is_empty()).cycle().take(PAIRS);
        let (rows, fellows): (Vec<usize>, Vec<usize>) =
            members.filter_map(|rows| Some((*rows.choose(rng)?, *rows.choose(rng)?))).unzip();
        let targets = self.corpus.targets.select(&rows);
        let [first, second] = [(); 2].map(|()| self.maps(&codes(&targets, rng)));
        let apart = |a: &Matrix, b: &Matrix| {
            (squared_distance(a.values(), b.values()) / a.values().len() as f32).sqrt()
        };
        let (own, spread) = (real.select(&rows), apart(&first, &second));
        let (real_spread, distance) = (apart(&own, &real.select(&fellows)), apart(&first, &own));
        // Values have about unit scale, which stands in where the real examples hardly vary.
        let fault = if !distance.is_finite() || distance > BOUNDS.1 * real_spread.max(0.5) {
            "the generator diverged: its samples are far from the real examples".to_owned()
        } else if spread < BOUNDS.0 * real_spread {
            let share = 100.0 * spread / real_spread;
            format!("the generator collapsed: its samples vary {share:.0}% as much as real examples")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Training, fault).with_help(message!("try another {}", Setting::Seed)))
    }
}
