//! Fits the first stage, which gives the share of each class in each patch.

use half::f16;
use hedgerow_core::masks::{
    PatchClassifier, Patches, SummedAreas, as_tokens, describe_patches, half_of, patch_span,
};
use hedgerow_core::neighbours::FeatureSpace;
use hedgerow_nn::loss::Loss;
use hedgerow_nn::{Matrix, Rng};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::LabelledPicture;
use crate::fit::{Labelled, TrainingData, idn, neighbourhood};
use crate::{Error, Monitor, Result, Task};

/// How many patches each method learns from. The kernel readout's time at prediction grows with them.
const KERNEL_PATCHES: usize = 1400;
const IDN_PATCHES: usize = 4096;

/// What classifies patches.
pub(crate) enum PatchMethod {
    Kernel,
    Idn(idn::Settings),
}

pub(super) fn fit(
    train: &[&LabelledPicture],
    classes: usize,
    method: &PatchMethod,
    seed: u64,
    monitor: &Monitor,
) -> Result<Patches> {
    let fit_half = |half: usize, monitor: &Monitor| {
        let sample = |count| PatchSample::draw(train, half, classes, count, seed);
        match method {
            PatchMethod::Kernel => fit_kernel(sample(KERNEL_PATCHES)?, monitor),
            PatchMethod::Idn(settings) => fit_idn(sample(IDN_PATCHES)?, settings, monitor),
        }
    };
    Ok(Patches([fit_half(0, &monitor.share_of_time(2))?, fit_half(1, monitor)?]))
}

fn fit_kernel(sample: PatchSample, monitor: &Monitor) -> Result<PatchClassifier> {
    let space = FeatureSpace::fit(&sample.features, None);
    let mut points = space.place(sample.features);
    points.targets = sample.shares.map(f16::from_f32);
    for ((tag, group), row) in points.tags.iter_mut().zip(sample.groups).zip(1..) {
        (tag.content, tag.fingerprint, tag.row, tag.group) = (row, row, row, group);
    }
    // Shares are numbers to be matched, as ratings are.
    let mut neighbourhood = neighbourhood::fit(points, Task::Rating, monitor)?;
    neighbourhood.release();
    Ok(PatchClassifier::Kernel(space, neighbourhood))
}

fn fit_idn(sample: PatchSample, settings: &idn::Settings, monitor: &Monitor) -> Result<PatchClassifier> {
    let tokens = as_tokens(&sample.features);
    let weights = vec![1.0; tokens.len()];
    let train =
        Labelled { tokens: tokens.iter().collect(), targets: sample.shares, weights, groups: sample.groups };
    let data = TrainingData { train: &train, valid: &Labelled::default(), loss: Loss::CrossEntropy };
    Ok(PatchClassifier::Idn(idn::train(data, settings, monitor)?.0.into()))
}

/// The patches that a classifier learns from, in random order.
struct PatchSample {
    features: Matrix,
    shares: Matrix,
    /// The quarter of a picture that each came from. Patches so close are much alike, so they are left out together.
    groups: Vec<u64>,
}

impl PatchSample {
    /// Draws at most `count` patches from one half, favouring rare classes and borders.
    fn draw(
        train: &[&LabelledPicture],
        half: usize,
        classes: usize,
        count: usize,
        seed: u64,
    ) -> Result<Self> {
        let side = train[0].picture.side();
        let patches_of = |(place, labelled): (usize, &&LabelledPicture)| -> Vec<_> {
            let patches = (0..side * side).filter(|&patch| half_of(place, patch, side) == half);
            patches.map(|patch| (place, patch, true_shares(labelled, patch, classes))).collect()
        };
        let all: Vec<_> = train.par_iter().enumerate().flat_map_iter(patches_of).collect();
        let mut areas = vec![0.0; classes];
        all.iter().flat_map(|(.., shares)| shares).for_each(|&(class, share)| areas[class] += share);

        // Efraimidis and Spirakis (2006): the least keys are a weighted sample without replacement.
        let rng = &mut Rng::seed_from_u64(seed.wrapping_add(half as u64));
        let mut keyed: Vec<(f32, _)> = (all.iter().filter(|(.., shares)| !shares.is_empty()))
            .map(|patch @ (place, _, shares)| {
                let worth: f32 = shares.iter().map(|&(class, share)| (share / areas[class]).sqrt()).sum();
                (-(1.0 - rng.random::<f32>()).ln() / (worth * train[*place].example.weight), patch)
            })
            .collect();
        keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut chosen: Vec<_> = keyed.into_iter().take(count).map(|(_, patch)| patch).collect();
        if chosen.is_empty() {
            return Err(Error::data("too few pixels of the masks have a clear class"));
        }
        chosen.sort_by_key(|(place, ..)| *place);

        let mut rows: Vec<_> = (chosen.par_chunk_by(|a, b| a.0 == b.0))
            .flat_map_iter(|patches| {
                let picture = &train[patches[0].0].picture;
                let features = describe_patches(
                    picture,
                    &SummedAreas::new(picture),
                    patches.iter().map(|patch| patch.1),
                );
                patches.iter().enumerate().map(move |(row, &patch)| (features.row(row).to_vec(), patch))
            })
            .collect();
        rows.shuffle(rng);
        let mut shares = Matrix::zeros(rows.len(), classes);
        for (out, (_, (.., shares))) in shares.iter_rows_mut().zip(&rows) {
            shares.iter().for_each(|&(class, share)| out[class] = share);
        }
        let groups = rows
            .iter()
            .map(|(_, (place, patch, _))| (2 * place + 2 * (patch / side) / side) as u64)
            .collect();
        Ok(Self {
            features: Matrix::from_rows(rows[0].0.len(), rows.iter().map(|row| &row.0)),
            shares,
            groups,
        })
    }
}

/// The classes in a patch, each with its share of the labelled pixels.
fn true_shares(
    LabelledPicture { picture, labels, .. }: &LabelledPicture,
    patch: usize,
    classes: usize,
) -> Vec<(usize, f32)> {
    let side = picture.side();
    let columns = patch_span(patch % side, side, labels.columns());
    let mut counts = vec![0.0; classes];
    for y in patch_span(patch / side, side, labels.rows()) {
        for &label in labels.row(y)[columns.clone()].iter().filter(|&&label| usize::from(label) < classes) {
            counts[usize::from(label)] += 1.0;
        }
    }
    let total: f32 = counts.iter().sum();
    counts
        .iter()
        .enumerate()
        .filter(|(_, count)| **count > 0.0)
        .map(|(class, count)| (class, count / total))
        .collect()
}
