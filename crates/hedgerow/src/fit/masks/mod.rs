//! Fits the two stages of a model that draws masks.

mod patches;
mod pixels;

use hedgerow_core::masks::{Labels, Picture, PixelFeatures, Stages, SummedAreas};
use hedgerow_nn::{Matrix, Rng};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

pub(crate) use self::patches::PatchMethod;
use self::pixels::Sample;
use crate::{Example, Monitor, Result};

/// About how many pixels the network learns from, and the most values that their features may hold.
const SAMPLE_PIXELS: usize = 400_000;
const SAMPLE_VALUES: usize = 1 << 26;

/// An opened picture with its true classes at the working size.
pub(crate) struct LabelledPicture<'a> {
    pub example: &'a Example,
    pub picture: Picture,
    pub labels: Labels,
    /// The hash of the picture's content.
    pub fingerprint: u64,
}

pub(crate) fn fit(
    train: &[&LabelledPicture],
    classes: usize,
    method: &PatchMethod,
    seed: u64,
    monitor: &Monitor,
) -> Result<Stages> {
    let patches = patches::fit(train, classes, method, seed, &monitor.share_of_time(3))?;
    let quota = SAMPLE_PIXELS.min(SAMPLE_VALUES / PixelFeatures::width(classes)).div_ceil(train.len());
    let mut sample =
        Sample { features: Matrix::zeros(0, PixelFeatures::width(classes)), targets: Vec::new() };
    monitor.stage("Choosing pixels", train.len());
    let (sampling, places) = (monitor.share_of_time(2), Vec::from_iter(0..train.len()));
    for places in places.chunks(32) {
        let draw = |&place: &usize| {
            let (labelled, areas) = (train[place], SummedAreas::new(&train[place].picture));
            let shares = patches.unseen_shares(&labelled.picture, &areas, place);
            let rng = &mut Rng::seed_from_u64(seed.wrapping_add(place as u64));
            draw_pixels(labelled, &PixelFeatures::new(areas, shares), classes, quota, rng)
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
    Ok(Stages { patches, network: pixels::fit(&sample, classes, seed, monitor)?, classes })
}

/// Draws about `quota` pixels, mostly where the first stage errs and along borders. Each is weighted by the
/// inverse of its chance, so that the loss is still that of the whole picture.
fn draw_pixels(
    labelled: &LabelledPicture,
    pixel_features: &PixelFeatures,
    classes: usize,
    quota: usize,
    rng: &mut Rng,
) -> Sample {
    /// A pixel this near to another class is on a border.
    const BORDER: usize = 2;
    let labels = &labelled.labels;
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
        1.05 - pixel_features.share(y, x, label.into()) + if around == [label; 4] { 0.0 } else { 0.5 }
    };
    let interests: Vec<f32> = pixels().map(interest).collect();
    let scale = (quota as f64 / interests.iter().copied().map(f64::from).sum::<f64>()) as f32;
    let (mut chosen, mut targets) = (Vec::new(), Vec::new());
    for ((y, x), interest) in pixels().zip(interests).filter(|(_, interest)| *interest > 0.0) {
        let chance = (interest * scale).min(1.0);
        if rng.random::<f32>() < chance {
            chosen.push((y, x));
            targets.push((labels.row(y)[x], labelled.example.weight / (chance * (rows * columns) as f32)));
        }
    }
    let mut features = Matrix::zeros(chosen.len(), PixelFeatures::width(classes));
    pixel_features.describe(chosen.into_iter(), &mut features);
    Sample { features, targets }
}
