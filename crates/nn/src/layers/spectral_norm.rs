//! Spectral normalisation (Miyato et al. 2018).

use super::Block;
use crate::math::{add_scaled, dot};
use crate::vectorised;

/// Divides a weight matrix by its greatest singular value, which one power iteration a step keeps track of.
pub struct SpectralNorm {
    matrix: Block,
    left: Vec<f32>,
    right: Vec<f32>,
    norm: f32,
}

impl SpectralNorm {
    /// Normalisation for one block of a network's weights.
    pub fn new(matrix: Block) -> Self {
        let right = vec![(matrix.columns as f32).sqrt().recip(); matrix.columns];
        Self { matrix, left: vec![0.0; matrix.rows], right, norm: 1.0 }
    }

    /// Normalises the block in `weights`, which is a copy of those that the optimiser moves.
    pub fn forward(&mut self, weights: &mut [f32]) {
        let matrix = self.matrix.of_mut(weights);
        let mut right = vec![0.0; self.right.len()];
        vectorised!({
            for (row, left) in matrix.chunks_exact(right.len()).zip(&mut self.left) {
                *left = dot(row, &self.right);
                add_scaled(&mut right, row, *left);
            }
            self.norm = make_unit(&mut right) / make_unit(&mut self.left);
            let scale = self.norm.recip();
            matrix.iter_mut().for_each(|weight| *weight *= scale);
        });
        self.right = right;
    }

    /// Turns the gradient of the block in the `normalised` weights into that of the weights before.
    pub fn backward(&self, normalised: &[f32], gradient: &mut [f32]) {
        let gradient = self.matrix.of_mut(gradient);
        vectorised!({
            let (along, scale) = (dot(gradient, self.matrix.of(normalised)), self.norm.recip());
            for (row, left) in gradient.chunks_exact_mut(self.right.len()).zip(&self.left) {
                for (slope, right) in row.iter_mut().zip(&self.right) {
                    *slope = (*slope - along * left * right) * scale;
                }
            }
        });
    }
}

/// Returns the length that `vector` had.
#[inline(always)]
fn make_unit(vector: &mut [f32]) -> f32 {
    let length = dot(vector, vector).sqrt().max(1e-12);
    vector.iter_mut().for_each(|value| *value /= length);
    length
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;
    use crate::layers::Initialiser;
    use crate::layers::check::check_gradients;

    fn settled(block: Block, weights: &[f32]) -> (SpectralNorm, Vec<f32>) {
        let (mut norm, mut normalised) = (SpectralNorm::new(block), weights.to_vec());
        for _ in 0..100 {
            normalised.copy_from_slice(weights);
            norm.forward(&mut normalised);
        }
        (norm, normalised)
    }

    #[test]
    fn the_greatest_singular_value_becomes_one() {
        let (_, normalised) = settled(Initialiser::new(0).zeros(2, 2), &[0.0, -4.0, 1.0, 0.0]);
        assert!(normalised.iter().zip([0.0, -1.0, 0.25, 0.0]).all(|(a, b)| (a - b).abs() < 1e-5));
    }

    #[test]
    fn gradients_match_finite_differences() {
        let mut initialiser = Initialiser::new(1);
        let block = initialiser.random(4, 3, 1.0);
        check_gradients(
            initialiser,
            (0, 0),
            |weights, _, _: &mut (), output| *output = Matrix::new(4, 3, settled(block, weights).1),
            |weights, _, _, d_output, gradient, _| {
                let (norm, normalised) = settled(block, weights);
                gradient.copy_from_slice(d_output.values());
                norm.backward(&normalised, gradient);
            },
        );
    }
}
