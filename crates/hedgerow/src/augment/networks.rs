//! The generator, and the discriminator with its classifiers.

use hedgerow_nn::layers::{
    Block, Chain, ChainState, Initialiser, Link, Spectrum, SpectrumState, Strided, reshape,
};
use hedgerow_nn::loss::Loss;
use hedgerow_nn::math::{add_scaled, dot, tanh};
use hedgerow_nn::{Matrix, Rng, vectorised};
use rand::RngExt;

use super::corpus::{Corpus, Shape};

/// The width of the generator's noise.
pub(super) const LATENT: usize = 32;
/// The width of the discriminator's representation.
pub(super) const FEATURES: usize = 128;

/// The discriminator's layers from a map to its representation. The generator's mirror them.
fn links(shape: Shape) -> Vec<Link> {
    /// A step costs the square of this.
    const MOST_CHANNELS: usize = 64;
    let smallest = if shape.size.rows == 1 { 16 } else { 64 };
    let (mut strided, mut links) = (Strided { size: shape.size, channels: shape.channels }, Vec::new());
    while links.is_empty() || strided.size.area() > smallest {
        let channels = (2 * strided.channels).next_multiple_of(16).min(MOST_CHANNELS);
        links.push(Link::Halve(strided, channels));
        strided = Strided { size: strided.halved(), channels };
    }
    links.push(Link::Dense(strided.values(), FEATURES));
    links
}

/// The multiplications in one pass of one map through either network.
pub(super) fn pass_cost(shape: Shape) -> usize {
    links(shape).into_iter().map(Link::cost).sum()
}

/// A target as the networks are told it: a missing rating counts as the mean.
fn condition(target: &[f32]) -> impl Iterator<Item = f32> {
    target.iter().map(|&value| if value.is_nan() { 0.0 } else { value })
}

/// A row of noise and then a target, for each of `targets`.
pub(super) fn codes(targets: &Matrix, rng: &mut Rng) -> Matrix {
    let mut codes = Matrix::zeros(targets.rows(), LATENT + targets.columns());
    for (code, target) in codes.iter_rows_mut().zip(targets.iter_rows()) {
        let (noise, rest) = code.split_at_mut(LATENT);
        for pair in noise.chunks_exact_mut(2) {
            // Box and Muller's two normal numbers from two uniform ones.
            let radius = (-2.0 * (1.0 - rng.random::<f32>()).ln()).sqrt();
            let (sine, cosine) = (std::f32::consts::TAU * rng.random::<f32>()).sin_cos();
            pair.copy_from_slice(&[radius * sine, radius * cosine]);
        }
        // At its own scale, a one-hot target would be lost in the noise.
        rest.iter_mut().zip(condition(target)).for_each(|(code, value)| *code = 4.0 * value);
    }
    codes
}

/// Turns [`codes`] into maps.
pub(super) struct Generator {
    chain: Chain,
    is_picture: bool,
    pub weights: Vec<f32>,
}

#[derive(Default)]
pub(super) struct GeneratorState {
    chain: ChainState,
    pub maps: Matrix,
}

impl Generator {
    pub fn new(corpus: &Corpus, seed: u64) -> Self {
        let mut all = vec![Link::Dense(LATENT + corpus.targets.columns(), FEATURES)];
        all.extend(links(corpus.shape).into_iter().rev().map(Link::reversed));
        let mut initialiser = Initialiser::new(seed);
        let chain = Chain::new(&mut initialiser, &all, true);
        Self { chain, is_picture: corpus.shape.is_picture, weights: initialiser.finish().into_values() }
    }

    pub fn forward<'s>(&self, codes: &Matrix, state: &'s mut GeneratorState) -> &'s Matrix {
        let output = self.chain.forward(&self.weights, codes, &mut state.chain);
        reshape(&mut state.maps, output.rows(), output.columns());
        state.maps.values_mut().copy_from_slice(output.values());
        if self.is_picture {
            vectorised!(for value in state.maps.values_mut() {
                *value = tanh(*value);
            });
        }
        &state.maps
    }

    pub fn backward(
        &self,
        codes: &Matrix,
        d_maps: &mut Matrix,
        state: &mut GeneratorState,
        gradient: Option<&mut [f32]>,
        d_codes: Option<&mut Matrix>,
    ) {
        if self.is_picture {
            vectorised!(for (slope, value) in d_maps.values_mut().iter_mut().zip(state.maps.values()) {
                *slope *= 1.0 - value * value;
            });
        }
        self.chain.backward(&self.weights, codes, d_maps, &mut state.chain, gradient, d_codes);
    }
}

/// Scores how real a map looks for its target, in space and in frequency, and predicts the target.
pub(super) struct Discriminator {
    pub body: Chain,
    /// One score for any target, and one more per output (Miyato and Koyama 2018).
    realness: Chain,
    classifier: Chain,
    /// The frequency-aware classifier, which reads a spectrum less the mean of the real ones.
    frequency: Option<(Chain, Spectrum, Vec<f32>)>,
    loss: Loss,
    /// With the matrices of [`Self::normalised`] normalised.
    pub weights: Vec<f32>,
}

#[derive(Default)]
pub(super) struct DiscriminatorState {
    chains: [ChainState; 4],
    spectrum: SpectrumState,
    spectra: Matrix,
    slopes: Matrix,
    d_features: Matrix,
    d_part: Matrix,
}

/// A loss over a batch of maps.
pub(super) struct Objective<Realness> {
    /// The loss and its slope, given a map's row and one of its scores.
    pub realness: Realness,
    /// How many of the first rows the classifier's loss covers, and the weight of each.
    pub classified: (usize, f32),
}

impl Discriminator {
    pub fn new(corpus: &Corpus, real_spectrum: Option<Vec<f32>>, seed: u64) -> Self {
        let (mut initialiser, outputs) = (Initialiser::new(seed), corpus.targets.columns());
        let body = Chain::new(&mut initialiser, &links(corpus.shape), false);
        let mut linear =
            |inputs, outputs| Chain::new(&mut initialiser, &[Link::Dense(inputs, outputs)], true);
        let (realness, classifier) = (linear(FEATURES, 1 + outputs), linear(FEATURES, outputs));
        let frequency = real_spectrum.map(|mean| {
            (linear(mean.len(), 1), Spectrum::new(corpus.shape.size, corpus.shape.channels), mean)
        });
        let weights = initialiser.finish().into_values();
        Self { body, realness, classifier, frequency, loss: corpus.loss, weights }
    }

    /// The matrices that are spectrally normalised.
    pub fn normalised(&self) -> impl Iterator<Item = Block> {
        self.body.matrices().chain(self.realness.matrices())
    }

    /// The matrix of the frequency-aware classifier.
    pub fn frequency_matrix(&self) -> Option<Block> {
        self.frequency.as_ref().and_then(|(chain, ..)| chain.matrices().next())
    }

    /// Returns the loss, and writes its gradient for the weights and for the maps, each if it is wanted.
    pub fn judge(
        &self,
        maps: &Matrix,
        targets: &Matrix,
        objective: &Objective<impl Fn(usize, f32) -> (f32, f32)>,
        state: &mut DiscriminatorState,
        mut gradient: Option<&mut [f32]>,
        mut d_maps: Option<&mut Matrix>,
    ) -> f32 {
        let DiscriminatorState { chains, spectrum: transform, spectra, slopes, d_features, d_part } = state;
        let ([body, realness, classifier, frequency], weights) = (chains, &self.weights);
        let features = self.body.forward(weights, maps, body);
        let mut total = 0.0;

        slopes.clone_from(self.realness.forward(weights, features, realness));
        for (row, (scores, target)) in slopes.iter_rows_mut().zip(targets.iter_rows()).enumerate() {
            let shares: Vec<f32> = std::iter::once(1.0).chain(condition(target)).collect();
            let (loss, slope) = (objective.realness)(row, dot(scores, &shares));
            scores.iter_mut().zip(shares).for_each(|(score, share)| *score = slope * share);
            total += loss;
        }
        self.realness.backward(
            weights,
            features,
            slopes,
            realness,
            gradient.as_deref_mut(),
            Some(d_features),
        );

        slopes.clone_from(self.classifier.forward(weights, features, classifier));
        for (row, (logits, target)) in slopes.iter_rows_mut().zip(targets.iter_rows()).enumerate() {
            let weight = if row < objective.classified.0 { objective.classified.1 } else { 0.0 };
            total += self.loss.backward(logits, target, weight);
        }
        self.classifier.backward(
            weights,
            features,
            slopes,
            classifier,
            gradient.as_deref_mut(),
            Some(d_part),
        );
        add_scaled(d_features.values_mut(), d_part.values(), 1.0);
        self.body.backward(weights, maps, d_features, body, gradient.as_deref_mut(), d_maps.as_deref_mut());

        let Some((linear, spectrum, real_mean)) = &self.frequency else { return total };
        spectrum.forward(maps, transform, spectra);
        spectra.iter_rows_mut().for_each(|row| add_scaled(row, real_mean, -1.0));
        slopes.clone_from(linear.forward(weights, spectra, frequency));
        for (row, score) in slopes.values_mut().iter_mut().enumerate() {
            let loss;
            (loss, *score) = (objective.realness)(row, *score);
            total += loss;
        }
        linear.backward(weights, spectra, slopes, frequency, gradient, Some(d_features));
        if let Some(d_maps) = d_maps {
            spectrum.backward(transform, d_features, d_part);
            add_scaled(d_maps.values_mut(), d_part.values(), 1.0);
        }
        total
    }
}
