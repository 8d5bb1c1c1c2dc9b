//! Small synthetic data sets for the networks' tests. Example `i` is of class `i % classes`.

use half::bf16;
use hedgerow_nn::math::argmax;
use hedgerow_nn::{Matrix, Rng};
use rand::{RngExt, SeedableRng};

use super::{Labelled, Output};
use crate::Break;
use crate::encode::{Layout, TokenValues, Tokens};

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
