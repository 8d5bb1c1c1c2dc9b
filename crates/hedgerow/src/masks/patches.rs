//! The first stage: the share of each class in each patch, from the backbone's tokens and the colours around.

use half::{bf16, f16};
use hedgerow_nn::{Matrix, Rng};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::boxes::{SummedAreas, patch_span};
use super::picture::Picture;
use super::studio::LabelledPicture;
use crate::encode::{Layout, TokenValues, Tokens};
use crate::idn::{self, Idn};
use crate::neighbours::{FeatureSpace, Neighbourhood};
use crate::network::{Labelled, Loss};
use crate::train::share_of_time;
use crate::{Error, Method, Monitor, Result, Task, TrainOptions};

/// Two judges, each trained on half of every picture. The second stage learns from what each says about
/// the other's half, and so trusts them no more than new pictures allow.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Patches([PatchClassifier; 2]);

#[derive(Clone, Serialize, Deserialize)]
enum PatchClassifier {
    Kernel(FeatureSpace, Neighbourhood),
    Idn(Box<Idn>),
}

impl Patches {
    pub fn fit(
        train: &[&LabelledPicture],
        classes: usize,
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Self> {
        let count = match options.method {
            Method::Idn => 4096,
            _ => 1400,
        };
        let judge = |half: usize, monitor: &Monitor| {
            let lesson = PatchSample::draw(train, half, classes, count, options.seed)?;
            PatchClassifier::fit(lesson, options, monitor)
        };
        Ok(Self([judge(0, &share_of_time(monitor, 2))?, judge(1, monitor)?]))
    }

    /// The shares in a new picture, a row per patch.
    pub fn shares(&self, picture: &Picture, boxes: &SummedAreas) -> Matrix {
        let features = describe(picture, boxes, 0..picture.tokens.rows());
        let [mut shares, other] = self.0.each_ref().map(|judge| judge.shares(&features));
        shares
            .values_mut()
            .iter_mut()
            .zip(other.values())
            .for_each(|(share, other)| *share = 0.5 * (*share + other));
        shares
    }

    /// The shares in the training picture at `place`, each from the judge that did not learn from that patch.
    pub fn unseen_shares(&self, picture: &Picture, boxes: &SummedAreas, place: usize) -> Matrix {
        let patches = 0..picture.tokens.rows();
        let half = |patch: usize| half_of(place, patch, picture.side());
        let answers = [0, 1].map(|judged| {
            let features = describe(picture, boxes, patches.clone().filter(|&patch| half(patch) == judged));
            self.0[1 - judged].shares(&features)
        });
        let mut rows = answers.each_ref().map(Matrix::iter_rows);
        Matrix::from_rows(answers[0].columns(), patches.filter_map(|patch| rows[half(patch)].next()))
    }
}

/// Opposite quarters of a picture form a half, and successive pictures swap halves.
fn half_of(place: usize, patch: usize, side: usize) -> usize {
    (place + 2 * (patch / side) / side + 2 * (patch % side) / side) % 2
}

/// A row for each of `patches`: its token, the looks of the patches around it at two scales, and its place.
fn describe(picture: &Picture, boxes: &SummedAreas, patches: impl Iterator<Item = usize>) -> Matrix {
    const SURROUNDINGS: usize = 4 * (2 * 9 + 1 + 1);
    let side = picture.side();
    let describe = |patch: usize| {
        let (row, column) = ((patch / side) as isize, (patch % side) as isize);
        let mut features: Vec<f32> = picture.tokens.row(patch).iter().map(|value| value.to_f32()).collect();
        for (reach, stride) in [(0, 1), (1, 3)] {
            for (down, right) in (0..9).map(|cell| (cell / 3 - 1, cell % 3 - 1)) {
                features.extend(boxes.patches(side, row + down * stride, column + right * stride, reach));
            }
        }
        features.extend(boxes.patches(side, row, column, side));
        features.extend([row, column, row + column, row - column].map(|place| place as f32 / side as f32));
        features
    };
    Matrix::from_rows(picture.tokens.columns() + SURROUNDINGS, patches.map(describe))
}

/// The patches that a judge learns from, in random order.
struct PatchSample {
    features: Matrix,
    shares: Matrix,
    /// The quarter of a picture that each came from. Patches so close do not vouch for each other.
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
        let patches_of = |(place, painted): (usize, &&LabelledPicture)| -> Vec<_> {
            let patches = (0..side * side).filter(|&patch| half_of(place, patch, side) == half);
            patches.map(|patch| (place, patch, true_shares(painted, patch, classes))).collect()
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
                let features =
                    describe(picture, &SummedAreas::new(picture), patches.iter().map(|patch| patch.1));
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

impl PatchClassifier {
    fn fit(
        PatchSample { features, shares, groups }: PatchSample,
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<Self> {
        if options.method == Method::Idn {
            let tokens = as_tokens(&features);
            let weights = vec![1.0; tokens.len()];
            let train = Labelled { tokens: tokens.iter().collect(), targets: shares, weights, groups };
            let settings = idn::Settings {
                seed: options.seed,
                epochs: options.epochs,
                solver: options.solver.unwrap_or_default(),
                ..Default::default()
            };
            let (idn, _) = Idn::train(&train, &Labelled::default(), Loss::CrossEntropy, &settings, monitor)?;
            return Ok(Self::Idn(Box::new(idn)));
        }
        let space = FeatureSpace::fit(&features, None);
        let mut points = space.place(features);
        points.targets = shares.map(f16::from_f32);
        for ((tag, group), row) in points.tags.iter_mut().zip(groups).zip(1..) {
            (tag.content, tag.fingerprint, tag.row, tag.group) = (row, row, row, group);
        }
        // Shares are numbers to be matched, as ratings are.
        let mut neighbourhood = Neighbourhood::fit(points, Task::Rating, monitor)?;
        neighbourhood.release();
        Ok(Self::Kernel(space, neighbourhood))
    }

    fn shares(&self, features: &Matrix) -> Matrix {
        match self {
            Self::Kernel(space, neighbourhood) => neighbourhood
                .respond(&space.place(features.clone()))
                .kernel
                .map(|share| share.clamp(0.0, 1.0)),
            Self::Idn(idn) => {
                let mut logits = idn.run(&Vec::from_iter(&as_tokens(features))).logits;
                logits.iter_rows_mut().for_each(|row| Loss::CrossEntropy.respond(row));
                logits
            }
        }
    }
}

/// Each row as an input of one token.
fn as_tokens(features: &Matrix) -> Vec<Tokens> {
    let token = |row: &[f32]| Matrix::new(1, row.len(), row.iter().copied().map(bf16::from_f32).collect());
    features
        .iter_rows()
        .map(|row| Tokens { values: TokenValues::Vectors(token(row)), layout: Layout::Steps })
        .collect()
}
