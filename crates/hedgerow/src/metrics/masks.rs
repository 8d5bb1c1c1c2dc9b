//! How well predicted masks match true ones.

use hedgerow_core::masks::{Labels, MaskImage, Palette, UNSURE};
use serde::{Deserialize, Serialize};

use crate::{Example, Result};

/// How well predicted masks match true ones, over all their pixels together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MaskScore {
    /// The number of pictures.
    pub pictures: usize,
    /// The number of pixels that have a true class.
    pub pixels: u64,
    /// The share of those that were given another.
    pub pixel_error: f64,
    /// The pixel error of always answering the commonest true class.
    pub baseline_error: f64,
    /// The mean of the classes' IoU.
    pub mean_iou: f64,
    /// Pixels of a true colour that the model does not know. They count as wrong.
    pub foreign_pixels: u64,
    /// Each class of the model.
    pub classes: Vec<ClassScore>,
}

impl MaskScore {
    /// The main figures, by name.
    pub fn headline(&self) -> Vec<(String, f32)> {
        vec![("pixel error".into(), self.pixel_error as f32), ("mean IoU".into(), self.mean_iou as f32)]
    }
}

/// How well one class was found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClassScore {
    /// Its grey level or colour.
    pub class: String,
    /// The number of pixels that truly have it.
    pub pixels: u64,
    /// Intersection over union, unless no pixel has it or was given it.
    pub iou: Option<f64>,
}

/// The counts behind a [`MaskScore`].
pub(crate) struct Tally {
    pictures: usize,
    pixels: u64,
    /// For each class, the pixels that have it, that were given it, and both.
    classes: Vec<[u64; 3]>,
}

impl Tally {
    pub fn new(classes: usize) -> Self {
        Self { pictures: 0, pixels: 0, classes: vec![[0; 3]; classes] }
    }

    /// Compares `predicted` with the mask of `example`.
    pub fn of_picture(example: &Example, predicted: &Labels, palette: &Palette) -> Result<Self> {
        let size = (predicted.rows(), predicted.columns());
        Ok(Self::of(&palette.read(&MaskImage::open_for(example, size)?, size), predicted, palette.len()))
    }

    fn of(truth: &Labels, predicted: &Labels, classes: usize) -> Self {
        let mut tally = Self { pictures: 1, ..Self::new(classes) };
        for (&truth, &predicted) in
            truth.values().iter().zip(predicted.values()).filter(|(truth, _)| **truth != UNSURE)
        {
            tally.pixels += 1;
            tally.classes[usize::from(predicted)][1] += 1;
            if let Some([have, _, both]) = tally.classes.get_mut(usize::from(truth)) {
                *have += 1;
                *both += u64::from(truth == predicted);
            }
        }
        tally
    }

    pub fn add(&mut self, other: &Self) {
        self.pictures += other.pictures;
        self.pixels += other.pixels;
        let counts = self.classes.as_flattened_mut().iter_mut();
        counts.zip(other.classes.as_flattened()).for_each(|(count, other)| *count += other);
    }

    pub fn score(&self, names: Vec<String>) -> MaskScore {
        let column = |index: usize| self.classes.iter().map(move |counts| counts[index]);
        let error = |right: u64| (self.pixels - right) as f64 / self.pixels.max(1) as f64;
        let classes: Vec<ClassScore> = (names.into_iter().zip(&self.classes))
            .map(|(class, &[pixels, given, both])| {
                let iou = (pixels + given > 0).then(|| both as f64 / (pixels + given - both) as f64);
                ClassScore { class, pixels, iou }
            })
            .collect();
        let ious = classes.iter().filter_map(|class| class.iou);
        MaskScore {
            pictures: self.pictures,
            pixels: self.pixels,
            pixel_error: error(column(2).sum()),
            baseline_error: error(column(0).max().unwrap_or(0)),
            mean_iou: ious.clone().sum::<f64>() / ious.count().max(1) as f64,
            foreign_pixels: self.pixels - column(0).sum::<u64>(),
            classes,
        }
    }
}

#[cfg(test)]
mod tests {
    use hedgerow_core::masks::FOREIGN;

    use super::*;

    #[test]
    fn scores_match_a_worked_example() {
        let truth = Labels::new(1, 6, vec![0, 0, 0, 1, FOREIGN, UNSURE]);
        let predicted = Labels::new(1, 6, vec![0, 0, 1, 1, 0, 1]);
        let score = Tally::of(&truth, &predicted, 3).score(["a", "b", "c"].map(String::from).into());
        assert_eq!((score.pixels, score.foreign_pixels), (5, 1));
        assert_eq!((score.pixel_error, score.baseline_error, score.mean_iou), (0.4, 0.4, 0.5));
        assert_eq!(Vec::from_iter(score.classes.iter().map(|class| class.iou)), [Some(0.5), Some(0.5), None]);
    }
}
