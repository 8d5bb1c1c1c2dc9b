//! The two stages together: how they are fitted, and how they label a picture.

use hedgerow_nn::layers::reshape;
use hedgerow_nn::math::{argmax, softmax};
use hedgerow_nn::{Matrix, Rng};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::boxes::SummedAreas;
use super::network::{Activations, PixelNetwork, Sample};
use super::palette::Labels;
use super::patches::Patches;
use super::picture::Picture;
use super::scene::PixelFeatures;
use super::studio::LabelledPicture;
use crate::train::share_of_time;
use crate::{Monitor, Result, TrainOptions};

/// About how many pixels the network learns from, and the most values that their features may hold.
const SAMPLE: (usize, usize) = (400_000, 1 << 26);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stages {
    patches: Patches,
    network: PixelNetwork,
    classes: usize,
}

impl Stages {
    pub fn fit(
        train: &[&LabelledPicture],
        classes: usize,
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Self> {
        let (patches, seed) =
            (Patches::fit(train, classes, options, &share_of_time(monitor, 3))?, options.seed);
        let quota = SAMPLE.0.min(SAMPLE.1 / PixelFeatures::width(classes)).div_ceil(train.len());
        let mut sample =
            Sample { features: Matrix::zeros(0, PixelFeatures::width(classes)), targets: Vec::new() };
        monitor.stage("Choosing pixels", train.len());
        let (sampling, places) = (share_of_time(monitor, 2), Vec::from_iter(0..train.len()));
        for places in places.chunks(32) {
            let draw = |&place: &usize| {
                let (painted, boxes) = (train[place], SummedAreas::new(&train[place].picture));
                let shares = patches.unseen_shares(&painted.picture, &boxes, place);
                let rng = &mut Rng::seed_from_u64(seed.wrapping_add(place as u64));
                draw_pixels(painted, &PixelFeatures::new(boxes, shares), classes, quota, rng)
            };
            for part in places.par_iter().map(draw).collect::<Vec<_>>() {
                sample.features.append(&part.features);
                sample.targets.extend(part.targets);
            }
            monitor.advance(places.len())?;
            if sampling.out_of_time() && !sample.targets.is_empty() {
                break;
            }
        }
        Ok(Self { patches, network: PixelNetwork::fit(&sample, classes, seed, monitor)?, classes })
    }

    /// The class of each pixel of `picture` at its full size, on all threads.
    pub fn label(&self, picture: &Picture) -> Labels {
        /// Rows at the working size that are classified in one go.
        const BAND: usize = 32;
        let boxes = SummedAreas::new(picture);
        let shares = self.patches.shares(picture, &boxes);
        let scene = PixelFeatures::new(boxes, shares);
        let ((rows, columns), (full_rows, full_columns)) = (picture.size(), picture.full_size);
        let (down, across) = (sources(full_rows, rows), sources(full_columns, columns));
        let band = (BAND * full_rows).div_ceil(rows);
        let mut labels = Labels::zeros(full_rows, full_columns);
        labels.values_mut().par_chunks_mut(band * full_columns).zip(down.par_chunks(band)).for_each(
            |(out, down)| {
                let first = down[0].0;
                let odds = self.probabilities(&scene, first..down[down.len() - 1].1 + 1);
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
    fn probabilities(&self, scene: &PixelFeatures, rows: std::ops::Range<usize>) -> Matrix {
        const CHUNK: usize = 256;
        let columns = scene.boxes.columns;
        let mut out = Matrix::zeros(rows.len(), columns * self.classes);
        let mut pixels = rows.flat_map(|y| (0..columns).map(move |x| (y, x)));
        let mut activations = Activations::default();
        for out in out.values_mut().chunks_mut(CHUNK * self.classes) {
            let count = out.len() / self.classes;
            reshape(&mut activations[0], count, PixelFeatures::width(self.classes));
            scene.describe(pixels.by_ref().take(count), &mut activations[0]);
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

/// Draws about `quota` pixels, mostly where the first stage errs and along borders. Each is weighted by the
/// inverse of its chance, so that the loss is still that of the whole picture.
fn draw_pixels(
    painted: &LabelledPicture,
    scene: &PixelFeatures,
    classes: usize,
    quota: usize,
    rng: &mut Rng,
) -> Sample {
    const BORDER: usize = 2;
    let labels = &painted.labels;
    let (rows, columns) = (labels.rows(), labels.columns());
    let pixels = || (0..rows).flat_map(|y| (0..columns).map(move |x| (y, x)));
    let interest = |(y, x): (usize, usize)| {
        let (line, label) = (labels.row(y), labels.row(y)[x]);
        if usize::from(label) >= classes {
            return 0.0;
        }
        let (above, below) = (labels.row(y.saturating_sub(BORDER)), labels.row((y + BORDER).min(rows - 1)));
        let around =
            [above[x], below[x], line[x.saturating_sub(BORDER)], line[(x + BORDER).min(columns - 1)]];
        1.05 - scene.share(y, x, label.into()) + if around == [label; 4] { 0.0 } else { 0.5 }
    };
    let interests: Vec<f32> = pixels().map(interest).collect();
    let scale = (quota as f64 / interests.iter().copied().map(f64::from).sum::<f64>()) as f32;
    let (mut chosen, mut targets) = (Vec::new(), Vec::new());
    for ((y, x), interest) in pixels().zip(interests).filter(|(_, interest)| *interest > 0.0) {
        let chance = (interest * scale).min(1.0);
        if rng.random::<f32>() < chance {
            chosen.push((y, x));
            targets.push((labels.row(y)[x], painted.example.weight / (chance * (rows * columns) as f32)));
        }
    }
    let mut features = Matrix::zeros(chosen.len(), PixelFeatures::width(classes));
    scene.describe(chosen.into_iter(), &mut features);
    Sample { features, targets }
}
