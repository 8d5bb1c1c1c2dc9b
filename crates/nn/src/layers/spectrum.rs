//! The mean log magnitude at each frequency, of a picture or a sequence.
//!
//! The maps are small, so the Fourier transform is a pair of matrix products, and its backward pass is
//! their transposes.

use std::f32::consts::TAU;

use super::{Size, reset, reshape};
use crate::Matrix;
use crate::product::{View, multiply, view, view_mut};

/// Added to each power, for values of about unit scale. It bounds the gradient where a frequency is absent.
const FLOOR: f32 = 1e-3;

/// The spectrum of maps of one size, without the constant term. A picture is made grey, and its
/// frequencies are averaged over rings of equal radius. A sequence's are averaged over its channels.
#[derive(Clone, Debug)]
pub struct Spectrum {
    channels: usize,
    /// Cosines above sines, with a column for each row of a picture or step of a sequence.
    down: Matrix,
    /// For a picture, the same for its columns.
    across: Option<Matrix>,
    /// The ring of each coefficient.
    rings: Vec<usize>,
    /// One over the number of coefficients in each ring. It is zero for the constant term.
    shares: Vec<f32>,
}

/// What [`Spectrum`] keeps between its passes.
#[derive(Default)]
pub struct SpectrumState {
    /// For each map, the real parts and then the imaginary parts.
    coefficients: Matrix,
    grey: Matrix,
    half: Matrix,
    quarters: Matrix,
}

fn waves(frequencies: usize, length: usize) -> Matrix {
    let wave = |row: usize| {
        Vec::from_iter((0..length).map(|at| {
            let angle = TAU * (row % frequencies * at % length) as f32 / length as f32;
            (if row < frequencies { angle.cos() } else { angle.sin() }) / (length as f32).sqrt()
        }))
    };
    Matrix::from_rows(length, (0..2 * frequencies).map(wave))
}

impl Spectrum {
    /// The spectrum of maps of this size. A map of one row is a sequence.
    pub fn new(size: Size, channels: usize) -> Self {
        let Size { rows, columns } = size;
        // The coefficients of real values mirror each other, so half of them are enough.
        let kept = columns / 2 + 1;
        let (down, across, rings): (_, _, Vec<usize>) = if rows == 1 {
            (waves(kept, columns), None, (0..kept * channels).map(|at| at / channels).collect())
        } else {
            let ring = |at: usize| {
                let (vertical, horizontal) = ((at / kept).min(rows - at / kept), at % kept);
                let radius = (vertical as f32 / rows as f32).hypot(horizontal as f32 / columns as f32);
                (radius * rows.max(columns) as f32).round() as usize
            };
            (waves(rows, rows), Some(waves(kept, columns)), (0..rows * kept).map(ring).collect())
        };
        let mut counts = vec![0.0f32; rings.iter().max().map_or(1, |last| last + 1).max(2)];
        rings.iter().for_each(|&ring| counts[ring] += 1.0);
        let mut shares: Vec<f32> = counts.iter().map(|count| count.max(1.0).recip()).collect();
        shares[0] = 0.0;
        Self { channels, down, across, rings, shares }
    }

    /// The width of the output. Its first value is for one cycle along the map's longer side.
    pub fn outputs(&self) -> usize {
        self.shares.len() - 1
    }

    /// Computes a row of `output` for each map, which is a row of `input`.
    pub fn forward(&self, input: &Matrix, state: &mut SpectrumState, output: &mut Matrix) {
        self.transform(input, state);
        reset(output, input.rows(), self.outputs());
        for (coefficients, means) in state.coefficients.iter_rows().zip(output.iter_rows_mut()) {
            let (real, imaginary) = coefficients.split_at(self.rings.len());
            // A sum of logarithms is the logarithm of a product, which takes far fewer of them.
            let mut products = vec![1.0f64; self.shares.len()];
            let mut add = |ring: usize, product: f64| {
                means[ring.saturating_sub(1)] += 0.5 * self.shares[ring] * product.ln() as f32;
            };
            for ((real, imaginary), &ring) in real.iter().zip(imaginary).zip(&self.rings) {
                products[ring] *= f64::from(real * real + imaginary * imaginary + FLOOR);
                if !(1e-250..1e250).contains(&products[ring]) {
                    add(ring, std::mem::replace(&mut products[ring], 1.0));
                }
            }
            products.into_iter().enumerate().for_each(|(ring, product)| add(ring, product));
        }
    }

    fn transform(&self, input: &Matrix, state: &mut SpectrumState) {
        let SpectrumState { coefficients, grey, half, quarters } = state;
        reshape(coefficients, input.rows(), 2 * self.rings.len());
        let Some(across) = &self.across else {
            return self.along_sequences(self.down.view(), input, coefficients);
        };
        let (rows, kept) = (self.down.columns(), across.rows() / 2);
        reshape(grey, input.rows() * rows, across.columns());
        if self.channels == 1 {
            grey.values_mut().copy_from_slice(input.values());
        } else {
            for (grey, pixel) in grey.values_mut().iter_mut().zip(input.values().chunks_exact(self.channels))
            {
                *grey = pixel.iter().sum::<f32>() / self.channels as f32;
            }
        }
        reshape(half, grey.rows(), 2 * kept);
        multiply(half.view_mut(), grey.view(), across.view().transpose());
        reshape(quarters, 2 * rows, 2 * kept);
        for (half, coefficients) in
            half.values().chunks_exact(2 * rows * kept).zip(coefficients.iter_rows_mut())
        {
            multiply(quarters.view_mut(), self.down.view(), view(half, 2 * kept));
            let (real, imaginary) = coefficients.split_at_mut(rows * kept);
            for row in 0..rows {
                let (cosines, sines) = (quarters.row(row), quarters.row(rows + row));
                for column in 0..kept {
                    real[row * kept + column] = cosines[column] - sines[kept + column];
                    imaginary[row * kept + column] = cosines[kept + column] + sines[column];
                }
            }
        }
    }

    fn along_sequences(&self, waves: View, from: &Matrix, to: &mut Matrix) {
        if self.channels == 1 {
            return multiply(to.view_mut(), from.view(), waves.transpose());
        }
        for (from, to) in from.iter_rows().zip(to.iter_rows_mut()) {
            multiply(view_mut(to, self.channels), waves, view(from, self.channels));
        }
    }

    /// Writes the gradient of the input. It uses up `state`.
    pub fn backward(&self, state: &mut SpectrumState, d_output: &Matrix, d_input: &mut Matrix) {
        let SpectrumState { coefficients, grey, half, quarters } = state;
        for (coefficients, d_means) in coefficients.iter_rows_mut().zip(d_output.iter_rows()) {
            let (real, imaginary) = coefficients.split_at_mut(self.rings.len());
            for ((real, imaginary), &ring) in real.iter_mut().zip(imaginary).zip(&self.rings) {
                let power = *real * *real + *imaginary * *imaginary + FLOOR;
                let slope = d_means[ring.saturating_sub(1)] * self.shares[ring] / power;
                (*real, *imaginary) = (*real * slope, *imaginary * slope);
            }
        }
        let (maps, rows) = (d_output.rows(), self.down.columns());
        let Some(across) = &self.across else {
            reshape(d_input, maps, rows * self.channels);
            return self.along_sequences(self.down.view().transpose(), coefficients, d_input);
        };
        let kept = across.rows() / 2;
        for (half, slopes) in
            half.values_mut().chunks_exact_mut(2 * rows * kept).zip(coefficients.iter_rows())
        {
            let (real, imaginary) = slopes.split_at(rows * kept);
            for (row, (real, imaginary)) in
                real.chunks_exact(kept).zip(imaginary.chunks_exact(kept)).enumerate()
            {
                quarters.row_mut(row)[..kept].copy_from_slice(real);
                quarters.row_mut(row)[kept..].copy_from_slice(imaginary);
                let (left, right) = quarters.row_mut(rows + row).split_at_mut(kept);
                left.copy_from_slice(imaginary);
                right.iter_mut().zip(real).for_each(|(slope, real)| *slope = -real);
            }
            multiply(view_mut(half, 2 * kept), self.down.view().transpose(), quarters.view());
        }
        multiply(grey.view_mut(), half.view(), across.view());
        reshape(d_input, maps, rows * across.columns() * self.channels);
        for (pixel, slope) in d_input.values_mut().chunks_exact_mut(self.channels).zip(grey.values()) {
            pixel.fill(slope / self.channels as f32);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layers::Initialiser;
    use crate::layers::check::check_gradients;
    use crate::math::argmax;

    #[test]
    fn gradients_match_finite_differences() {
        for (rows, columns, channels) in [(4, 5, 1), (3, 4, 3), (1, 7, 1), (1, 6, 2), (1, 1, 2)] {
            let spectrum = Spectrum::new(Size { rows, columns }, channels);
            check_gradients(
                Initialiser::new(0),
                (2, rows * columns * channels),
                |_, input, state, output| spectrum.forward(input, state, output),
                |_, _, state, d_output, _, d_input| spectrum.backward(state, d_output, d_input),
            );
        }
    }

    #[test]
    fn many_silent_channels_stay_at_the_floor() {
        let (spectrum, mut output) = (Spectrum::new(Size { rows: 1, columns: 4 }, 400), Matrix::default());
        spectrum.forward(&Matrix::zeros(1, 1600), &mut Default::default(), &mut output);
        assert!(output.values().iter().all(|mean| (mean - 0.5 * FLOOR.ln()).abs() < 1e-4));
    }

    #[test]
    fn a_wave_shows_in_the_ring_of_its_frequency() {
        for (rows, ring) in [(16, 5), (1, 4)] {
            let wave =
                (0..rows * 16).map(|at| 9.0 + (TAU * (3 * (at / 16) + 4 * (at % 16)) as f32 / 16.0).sin());
            let (input, mut output) = (Matrix::new(1, rows * 16, wave.collect()), Matrix::default());
            Spectrum::new(Size { rows, columns: 16 }, 1).forward(
                &input,
                &mut Default::default(),
                &mut output,
            );
            assert_eq!(argmax(output.values()) + 1, ring);
            assert_eq!(output.values().iter().filter(|&&mean| mean > 0.5 * FLOOR.ln() + 0.01).count(), 1);
        }
    }
}
