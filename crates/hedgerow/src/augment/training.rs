//! The adversarial training loop, for maps of every kind.

use hedgerow_nn::layers::SpectralNorm;
use hedgerow_nn::math::add_scaled;
use hedgerow_nn::optimise::AdamW;
use hedgerow_nn::sliced::Sliced;
use hedgerow_nn::{Matrix, Rng, vectorised};
use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};

use super::corpus::{Corpus, Shape};
use super::networks::{
    Discriminator, DiscriminatorState, Generator, GeneratorState, Objective, codes, pass_cost,
};
use super::sampling::mean_spectrum;
use crate::{Error, ErrorKind, Monitor, Result};

const BATCH: usize = 32;
/// A batch is cut into a fixed number of slices, so that the thread count changes no sum.
const SLICES: usize = 2;
/// It falls to zero over the second half of training.
const LEARNING_RATE: f32 = 2e-3;
/// The generator's weights are averaged over about the last of this many parts of training. A longer
/// average blurs its samples.
const AVERAGED_PART: f32 = 20.0;
/// The weight, in the generator's loss, of the classifier's. More makes samples typical but alike.
const TARGET_WEIGHT: f32 = 0.05;
/// With fewer steps than this, a generator is of no use.
pub(super) const LEAST_STEPS: usize = 400;

/// How a generator is trained.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The number of steps. By default there are fewer for larger inputs.
    pub steps: Option<usize>,
    /// Leaves the frequency-aware classifier out.
    pub no_spectrum: bool,
    /// Takes samples as they come, without restricting them.
    pub no_restriction: bool,
    /// The same seed gives the same samples at any thread count.
    pub seed: u64,
}

/// The multiplications in one step: three passes through the generator and seven through the discriminator.
pub(super) fn step_cost(shape: Shape) -> usize {
    10 * BATCH * pass_cost(shape)
}

/// `usual` steps for pictures of up to about 32 x 32, and as much work for larger inputs.
pub(super) fn steps_for(shape: Shape, usual: usize) -> usize {
    /// The multiplications of one pass over such a picture.
    const USUAL_PASS: usize = 1 << 20;
    (usual * USUAL_PASS / pass_cost(shape)).clamp(LEAST_STEPS, usual)
}

/// A generator and a discriminator, with the examples that they learn from.
pub(super) struct Sfgan<'a> {
    pub corpus: &'a Corpus,
    pub generator: Generator,
    pub discriminator: Discriminator,
}

impl<'a> Sfgan<'a> {
    pub fn new(corpus: &'a Corpus, settings: &Settings) -> Self {
        let real_spectrum = (!settings.no_spectrum).then(|| mean_spectrum(corpus.shape, &corpus.maps));
        let discriminator = Discriminator::new(corpus, real_spectrum, !settings.seed);
        Self { corpus, generator: Generator::new(corpus, settings.seed), discriminator }
    }

    /// Trains for `settings.steps`, or else for `steps`, or until the deadline.
    ///
    /// # Errors
    /// Of kind [`ErrorKind::Training`] if the generator diverges or collapses.
    pub fn train(corpus: &'a Corpus, steps: usize, settings: &Settings, monitor: &Monitor) -> Result<Self> {
        let (mut gan, steps) = (Self::new(corpus, settings), settings.steps.unwrap_or(steps));
        let mut rng = Rng::seed_from_u64(settings.seed.wrapping_add(1));
        // Drawn as often as common strata, the few rare examples would be learned by heart.
        let Corpus { strata, .. } = corpus;
        let chances = strata.of.iter().map(|&stratum| (strata.members[stratum].len() as f64).sqrt().recip());
        let rows =
            WeightedIndex::new(chances).map_err(|_| Error::data("there are no examples to train on"))?;
        let mut trainer = Trainer::new(&mut gan);
        let mut average = gan.generator.weights.clone();
        monitor.stage("Training the generator", steps);
        // From inside the pool, a step's parallel loops need not wake a thread and then wait for it.
        rayon::scope(|_| {
            for step in 0..steps {
                match monitor.out_of_time() {
                    true if step >= LEAST_STEPS => break,
                    true => {
                        return Err(Error::new(
                            ErrorKind::Training,
                            "the time limit is too short for a generator",
                        ));
                    }
                    false => {}
                }
                let batch: Vec<usize> = (0..BATCH).map(|_| rng.sample(&rows)).collect();
                let rate = LEARNING_RATE * (2.0 - 2.0 * step as f32 / steps as f32).min(1.0);
                if !trainer.step(&mut gan, &batch, rate, &mut rng).is_finite() {
                    return Err(Error::new(ErrorKind::Training, "the generator diverged"));
                }
                // The two networks circle around their balance, and an average lies nearer to it.
                let share = AVERAGED_PART / (step as f32 + AVERAGED_PART);
                vectorised!(for (mean, weight) in average.iter_mut().zip(&gan.generator.weights) {
                    *mean += share * (weight - *mean);
                });
                monitor.advance(1)?;
            }
            Ok(())
        })?;
        gan.generator.weights = average;
        gan.check_health(&mut rng)?;
        Ok(gan)
    }
}

/// The optimisers and buffers.
struct Trainer {
    /// The discriminator's weights before normalisation.
    raw: Vec<f32>,
    norms: Vec<SpectralNorm>,
    gradient: Vec<f32>,
    optimisers: [AdamW; 2],
    sliced: Sliced<Buffers>,
}

#[derive(Default)]
struct Buffers {
    codes: Matrix,
    targets: Matrix,
    generator: GeneratorState,
    /// Apart for the two halves of a step, whose batches differ in size.
    discriminator: [DiscriminatorState; 2],
    d_maps: Matrix,
}

impl Trainer {
    fn new(gan: &mut Sfgan) -> Self {
        let counts = [gan.discriminator.weights.len(), gan.generator.weights.len()];
        let optimisers = counts.map(|count| {
            let mut optimiser = AdamW::new(count, 0.0);
            optimiser.betas = (0.0, 0.9);
            optimiser
        });
        let mut trainer = Self {
            raw: gan.discriminator.weights.clone(),
            norms: gan.discriminator.normalised().map(SpectralNorm::new).collect(),
            gradient: vec![0.0; counts[0]],
            optimisers,
            sliced: Sliced::new(counts[0].max(counts[1])),
        };
        trainer.normalise(&mut gan.discriminator);
        trainer
    }

    fn normalise(&mut self, discriminator: &mut Discriminator) {
        discriminator.weights.copy_from_slice(&self.raw);
        self.norms.iter_mut().for_each(|norm| norm.forward(&mut discriminator.weights));
    }

    /// Moves the discriminator and then the generator, on one batch of fakes. Returns the sum of their losses.
    fn step(&mut self, gan: &mut Sfgan, batch: &[usize], rate: f32, rng: &mut Rng) -> f32 {
        const SHARE: f32 = 1.0 / BATCH as f32;
        let (corpus, places) = (gan.corpus, Vec::from_iter(0..batch.len()));
        let codes = codes(&corpus.targets.select(batch), rng);
        let first = self.sliced.run(
            &places,
            SLICES,
            |_| 1,
            |slice| {
                let (state, rows) =
                    (&mut slice.state, Vec::from_iter(slice.rows.iter().map(|&place| batch[place])));
                (state.codes, state.targets) =
                    (codes.select(&slice.rows), corpus.targets.select(&rows.repeat(2)));
                let mut maps = corpus.maps.select(&rows);
                maps.append(gan.generator.forward(&state.codes, &mut state.generator));
                let hinge = |row: usize, score: f32| {
                    let sign = if row < rows.len() { 1.0 } else { -1.0 };
                    if sign * score >= 1.0 {
                        (0.0, 0.0)
                    } else {
                        (SHARE * (1.0 - sign * score), -SHARE * sign)
                    }
                };
                let objective = Objective { realness: hinge, classified: (rows.len(), SHARE) };
                let gradient = Some(&mut slice.gradient[..]);
                gan.discriminator.judge(
                    &maps,
                    &state.targets,
                    &objective,
                    &mut state.discriminator[0],
                    gradient,
                    None,
                )
            },
        );
        self.move_discriminator(&mut gan.discriminator, rate);

        // The score is the mean of the spatial and the frequency-aware one.
        let realness = |_, score: f32| (-0.5 * SHARE * score, -0.5 * SHARE);
        let objective = Objective { realness, classified: (BATCH, TARGET_WEIGHT * SHARE) };
        let second = self.sliced.run(
            &places,
            SLICES,
            |_| 1,
            |slice| {
                let Buffers { codes, targets, generator, discriminator, d_maps } = &mut slice.state;
                let loss = gan.discriminator.judge(
                    &generator.maps,
                    targets,
                    &objective,
                    &mut discriminator[1],
                    None,
                    Some(d_maps),
                );
                gan.generator.backward(codes, d_maps, generator, Some(&mut slice.gradient), None);
                loss
            },
        );
        self.optimisers[1].step(&mut gan.generator.weights, &self.sliced.gradients(), rate);
        first + second
    }

    fn move_discriminator(&mut self, discriminator: &mut Discriminator, rate: f32) {
        let (gradient, weights) = (&mut self.gradient, &discriminator.weights);
        gradient.fill(0.0);
        vectorised!(for share in self.sliced.gradients() {
            add_scaled(gradient, &share[..weights.len()], 1.0);
        });
        self.norms.iter().for_each(|norm| norm.backward(weights, gradient));
        if let Some(matrix) = discriminator.frequency_matrix() {
            // Without a penalty, a linear critic and the generator chase each other for ever.
            add_scaled(matrix.of_mut(gradient), matrix.of(weights), 1.0);
        }
        self.optimisers[0].step(&mut self.raw, &[gradient], rate);
        self.normalise(discriminator);
    }
}
