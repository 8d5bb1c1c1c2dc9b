//! Small synthetic data sets for the networks' tests. Example `i` is of class `i % classes`.

use half::bf16;
use hedgerow_core::branches::network::{Body, Network, Output};
use hedgerow_core::encode::{Layout, TokenValues, Tokens};
use hedgerow_nn::layers::Dropout;
use hedgerow_nn::math::{add_scaled, argmax, dot};
use hedgerow_nn::{Matrix, Rng};
use rand::{RngExt, SeedableRng};

use crate::Break;
use crate::fit::Labelled;

pub struct Toy {
    pub tokens: Vec<Tokens>,
    pub targets: Matrix,
    pub groups: Vec<u64>,
}

impl Toy {
    fn new(rows: usize, classes: usize, seed: u64, input: impl Fn(usize, &mut Rng) -> Tokens) -> Self {
        let (mut rng, mut targets) = (Rng::seed_from_u64(seed), Matrix::zeros(rows, classes));
        (0..rows).for_each(|row| targets.row_mut(row)[row % classes] = 1.0);
        let tokens = (0..rows).map(|row| input(row % classes, &mut rng)).collect();
        Self { tokens, targets, groups: (0..rows as u64).collect() }
    }

    /// Texts of filler words, with one word that gives the class away.
    pub fn words(rows: usize, classes: usize, seed: u64) -> Self {
        Self::new(rows, classes, seed, |class, rng| {
            let count = rng.random_range(1..12u32);
            let mut hashes: Vec<u32> = (0..count).map(|_| rng.random_range(100..110)).collect();
            hashes[rng.random_range(0..count) as usize] = class as u32;
            let spans = (0..count).map(|at| at..at + 1).collect();
            let breaks = [(2, 3), (4, 2), (8, 3)].map(|(at, depth)| Break { at, depth }).to_vec();
            Tokens { values: TokenValues::Hashes(hashes), layout: Layout::Text { spans, breaks } }
        })
    }

    /// Noise on a large scale, with a spike somewhere in the channel of the class.
    pub fn spikes(rows: usize, classes: usize, seed: u64, layout: &Layout, count: usize) -> Self {
        Self::new(rows, classes, seed, |class, rng| {
            let mut values = Matrix::<f32>::zeros(count, classes);
            values.values_mut().fill_with(|| rng.random_range(5000.0..6000.0));
            values.row_mut(rng.random_range(0..count))[class] += 4000.0;
            Tokens { values: TokenValues::Vectors(values.map(bf16::from_f32)), layout: layout.clone() }
        })
    }

    pub fn labelled(&self) -> Labelled<'_> {
        let (targets, groups) = (self.targets.clone(), self.groups.clone());
        Labelled { tokens: self.tokens.iter().collect(), targets, weights: vec![1.0; groups.len()], groups }
    }

    /// Two models must agree exactly, and an input must get about the same answer alone as among the others.
    pub fn assert_same_answers(
        &self,
        run: impl Fn(&[&Tokens]) -> Output,
        other: impl Fn(&[&Tokens]) -> Output,
    ) {
        let inputs = self.labelled().tokens;
        let together = run(&inputs);
        assert_eq!(together, other(&inputs));
        for (input, expected) in inputs.iter().zip(together.logits.iter_rows()) {
            let alone = run(&[input]).logits;
            assert!(
                alone.values().iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3),
                "{alone:?}, {expected:?}"
            );
        }
        assert_eq!(run(&[]).logits.rows(), 0);
    }

    /// Each layer has its own check. This one finds mistakes in how a body joins them, by comparing its
    /// backward pass with a finite difference along the gradient of the weights, and then of the tokens.
    pub fn assert_gradients<B: Body>(&self, network: &Network<B>, training: Option<Dropout>) {
        let (inputs, weights) = (self.labelled().tokens, &network.weights);
        let (mut tokens, mut state, mut d_tokens) = Default::default();
        network.input_layer.read(&inputs, &mut tokens, &mut Vec::new());
        let mut rng = Rng::seed_from_u64(0);
        let projection =
            Matrix::zeros(inputs.len(), network.body.width()).map(|_: f32| rng.random_range(-1.0..1.0));
        let value = |[weights, tokens]: [&Matrix; 2], state: &mut B::State| {
            let mut features = Matrix::default();
            network.body.forward(weights.values(), &inputs, tokens, training, state, &mut features);
            dot(features.values(), projection.values())
        };
        value([weights, &tokens], &mut state);
        let mut gradient = weights.map(|_| 0.0);
        network.body.backward(
            weights.values(),
            &tokens,
            &mut state,
            &projection,
            gradient.values_mut(),
            Some(&mut d_tokens),
        );
        for (variable, slopes) in [gradient, d_tokens].iter().enumerate() {
            let length = dot(slopes.values(), slopes.values()).sqrt();
            let [below, above] = [-1e-3, 1e-3].map(|step| {
                let mut moved = [weights.clone(), tokens.clone()];
                add_scaled(moved[variable].values_mut(), slopes.values(), step / length);
                value(moved.each_ref(), &mut state)
            });
            let ratio = (above - below) / 2e-3 / length;
            assert!((ratio - 1.0).abs() < 0.03, "variable {variable}: {ratio}");
        }
    }

    pub fn accuracy(&self, logits: &Matrix) -> f32 {
        let pairs = logits.iter_rows().zip(self.targets.iter_rows());
        pairs.filter(|(logits, targets)| argmax(logits) == argmax(targets)).count() as f32
            / logits.rows() as f32
    }
}

pub fn empty_text() -> Tokens {
    Tokens {
        values: TokenValues::Hashes(Vec::new()),
        layout: Layout::Text { spans: Vec::new(), breaks: Vec::new() },
    }
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}
