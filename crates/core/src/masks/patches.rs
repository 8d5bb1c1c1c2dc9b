//! The first stage: the share of each class in each patch, from the backbone's tokens and the colours around.

use half::bf16;
use hedgerow_nn::Matrix;
use hedgerow_nn::loss::Loss;

use super::picture::Picture;
use super::summed_areas::SummedAreas;
use crate::branches::idn::Idn;
use crate::encode::{Layout, TokenValues, Tokens};
use crate::neighbours::{FeatureSpace, Neighbourhood};

/// What [`describe_patches`] adds to a token: four numbers each for nine patches at two scales, for the whole
/// picture and for the place.
pub(super) const SURROUNDINGS: usize = 4 * (2 * 9 + 1 + 1);

/// Two classifiers, each trained on half of every picture. The second stage learns from what each says about
/// the other's half, and so trusts them no more than new pictures allow.
#[derive(Clone)]
pub struct Patches(pub [PatchClassifier; 2]);

#[derive(Clone)]
pub enum PatchClassifier {
    Kernel(FeatureSpace, Neighbourhood),
    Idn(Box<Idn>),
}

impl Patches {
    /// The shares in a new picture, a row per patch.
    pub fn shares(&self, picture: &Picture, areas: &SummedAreas) -> Matrix {
        let features = describe_patches(picture, areas, 0..picture.tokens.rows());
        let [mut shares, other] = self.0.each_ref().map(|classifier| classifier.shares(&features));
        shares
            .values_mut()
            .iter_mut()
            .zip(other.values())
            .for_each(|(share, other)| *share = 0.5 * (*share + other));
        shares
    }

    /// The shares in the training picture at `place`, each from the classifier that did not learn from that patch.
    pub fn unseen_shares(&self, picture: &Picture, areas: &SummedAreas, place: usize) -> Matrix {
        let patches = 0..picture.tokens.rows();
        let half = |patch: usize| half_of(place, patch, picture.side());
        let answers = [0, 1].map(|judged| {
            let features =
                describe_patches(picture, areas, patches.clone().filter(|&patch| half(patch) == judged));
            self.0[1 - judged].shares(&features)
        });
        let mut rows = answers.each_ref().map(Matrix::iter_rows);
        Matrix::from_rows(answers[0].columns(), patches.filter_map(|patch| rows[half(patch)].next()))
    }
}

/// Opposite quarters of a picture form a half, and successive pictures swap halves.
pub fn half_of(place: usize, patch: usize, side: usize) -> usize {
    (place + 2 * (patch / side) / side + 2 * (patch % side) / side) % 2
}

/// A row for each of `patches`: its token, the colour statistics of the patches around it at two scales, and its place.
pub fn describe_patches(
    picture: &Picture,
    areas: &SummedAreas,
    patches: impl Iterator<Item = usize>,
) -> Matrix {
    let side = picture.side();
    let describe = |patch: usize| {
        let (row, column) = ((patch / side) as isize, (patch % side) as isize);
        let mut features: Vec<f32> = picture.tokens.row(patch).iter().map(|value| value.to_f32()).collect();
        for (reach, stride) in [(0, 1), (1, 3)] {
            for (down, right) in (0..9).map(|cell| (cell / 3 - 1, cell % 3 - 1)) {
                features.extend(areas.patches(side, row + down * stride, column + right * stride, reach));
            }
        }
        features.extend(areas.patches(side, row, column, side));
        features.extend([row, column, row + column, row - column].map(|place| place as f32 / side as f32));
        features
    };
    Matrix::from_rows(picture.tokens.columns() + SURROUNDINGS, patches.map(describe))
}

impl PatchClassifier {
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
pub fn as_tokens(features: &Matrix) -> Vec<Tokens> {
    let token = |row: &[f32]| Matrix::new(1, row.len(), row.iter().copied().map(bf16::from_f32).collect());
    features
        .iter_rows()
        .map(|row| Tokens { values: TokenValues::Vectors(token(row)), layout: Layout::Steps })
        .collect()
}
