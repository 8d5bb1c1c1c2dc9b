//! The two stages together: how they label a picture.

use hedgerow_nn::Matrix;
use hedgerow_nn::layers::reshape;
use hedgerow_nn::math::{argmax, softmax};
use rayon::prelude::*;

use super::{Activations, Labels, Patches, Picture, PixelFeatures, PixelNetwork, SummedAreas};

#[derive(Clone)]
pub struct Stages {
    pub patches: Patches,
    pub network: PixelNetwork,
    pub classes: usize,
}

impl Stages {
    /// The class of each pixel of `picture` at its full size, on all threads.
    pub fn label(&self, picture: &Picture) -> Labels {
        /// Rows at the working size that are classified in one go.
        const BAND: usize = 32;
        let areas = SummedAreas::new(picture);
        let shares = self.patches.shares(picture, &areas);
        let pixel_features = PixelFeatures::new(areas, shares);
        let ((rows, columns), (full_rows, full_columns)) = (picture.size(), picture.full_size);
        let (down, across) = (sources(full_rows, rows), sources(full_columns, columns));
        let band = (BAND * full_rows).div_ceil(rows);
        let mut labels = Labels::zeros(full_rows, full_columns);
        labels.values_mut().par_chunks_mut(band * full_columns).zip(down.par_chunks(band)).for_each(
            |(out, down)| {
                let first = down[0].0;
                let odds = self.probabilities(&pixel_features, first..down[down.len() - 1].1 + 1);
                let (mut line, mut mixed) = (Matrix::zeros(columns, self.classes), vec![0.0; self.classes]);
                for (out, &(above, below, share)) in out.chunks_mut(full_columns).zip(down) {
                    mix(line.values_mut(), odds.row(above - first), odds.row(below - first), share);
                    for (out, &(left, right, share)) in out.iter_mut().zip(&across) {
                        mix(&mut mixed, line.row(left), line.row(right), share);
                        *out = argmax(&mixed) as u16;
                    }
                }
            },
        );
        labels
    }

    /// For each of `rows`, the probability of each class at each pixel.
    fn probabilities(&self, pixel_features: &PixelFeatures, rows: std::ops::Range<usize>) -> Matrix {
        /// So many pixels' activations stay in the cache.
        const CHUNK: usize = 256;
        let columns = pixel_features.areas.columns;
        let mut out = Matrix::zeros(rows.len(), columns * self.classes);
        let mut pixels = rows.flat_map(|y| (0..columns).map(move |x| (y, x)));
        let mut activations = Activations::default();
        for out in out.values_mut().chunks_mut(CHUNK * self.classes) {
            let count = out.len() / self.classes;
            reshape(&mut activations[0], count, PixelFeatures::width(self.classes));
            pixel_features.describe(pixels.by_ref().take(count), &mut activations[0]);
            self.network.forward(&mut activations);
            out.copy_from_slice(activations[3].values());
            out.chunks_mut(self.classes).for_each(softmax);
        }
        out
    }
}

/// For each of `full` pixels, the two of `working` pixels that it lies between, and the share of the second.
fn sources(full: usize, working: usize) -> Vec<(usize, usize, f32)> {
    let source = |pixel: usize| {
        let place = ((pixel as f64 + 0.5) * working as f64 / full as f64 - 0.5).max(0.0);
        (place as usize, (place.ceil() as usize).min(working - 1), place.fract() as f32)
    };
    (0..full).map(source).collect()
}

fn mix(out: &mut [f32], first: &[f32], second: &[f32], share: f32) {
    for ((out, first), second) in out.iter_mut().zip(first).zip(second) {
        *out = first + (second - first) * share;
    }
}
