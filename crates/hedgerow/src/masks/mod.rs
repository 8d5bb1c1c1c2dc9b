//! Pixel masks: a class for every pixel of a picture.
//!
//! A [`Segmenter`] works in two stages. The neighbourhood readout, or an iterative deep neighbourhood,
//! estimates the share of each class in each patch from the backbone's tokens. A small network then decides
//! each pixel from those shares and from the colours around it, which gives the edges that patches lack.

mod boxes;
mod census;
mod network;
mod palette;
mod patches;
mod picture;
mod scene;
mod score;
mod stages;
mod studio;
#[cfg(test)]
mod tests;
mod train;

use image::DynamicImage;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::palette::Palette;
use self::picture::{BATCH, PictureEncoder};
use self::score::Tally;
pub use self::score::{ClassScore, MaskScore};
use self::stages::Stages;
pub use self::train::{MaskCrossValidation, crossval};
use crate::store::format;
use crate::train::Skipped;
use crate::{
    Dataset, Error, Example, Image, Input, Kind, Method, Monitor, Result, Target, Task, TrainOptions,
};

/// The part of a [`Model`](crate::Model) that draws masks.
#[derive(Serialize, Deserialize)]
pub struct Segmenter {
    #[serde(rename = "opener")]
    encoder: PictureEncoder,
    palette: Palette,
    stages: Stages,
    training: MaskTraining,
}

/// What a mask model answers with and how it was made. It serialises as `hedgerow info --json`.
#[derive(Clone, Debug, Serialize)]
pub struct MaskInfo {
    /// The version of the file format that this release saves it in.
    pub format: u64,
    /// Always [`Kind::Image`].
    pub kind: Kind,
    /// Always [`Task::Mask`].
    pub task: Task,
    /// The backbone, or what stands in for one.
    pub encoder: String,
    /// The grey level or colour of each class.
    pub classes: Vec<String>,
    /// How it was trained.
    pub training: MaskTraining,
}

/// How a mask model was trained, and how well it did then.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MaskTraining {
    /// The method.
    pub method: Method,
    /// The seed.
    pub seed: u64,
    /// How many pictures it was trained on.
    pub examples: usize,
    /// How the validation figures were made.
    pub validated_by: String,
    /// The score on pictures that a fit did not see, if any could be held out.
    pub validation: Option<MaskScore>,
}

impl Segmenter {
    pub(crate) fn train(dataset: &Dataset, options: &TrainOptions, monitor: &Monitor) -> Result<Self> {
        train::train(dataset, options, monitor)
    }

    /// A mask for each image, of its size and in the colours of the training masks.
    ///
    /// They are made a few at a time, on all threads, as the iterator is advanced.
    pub fn predict<'a>(&'a self, images: &'a [&Image]) -> impl Iterator<Item = Result<DynamicImage>> + 'a {
        images.chunks(BATCH).flat_map(|batch| {
            let pictures = self.encoder.open(batch).into_par_iter();
            pictures.map(|picture| Ok(self.palette.paint(&self.stages.label(&picture?)))).collect::<Vec<_>>()
        })
    }

    /// Compares predicted masks with the true ones of `examples`, at full size. An example that cannot be
    /// read is named and skipped.
    pub fn evaluate(&self, examples: &[Example], monitor: &Monitor) -> Result<MaskScore> {
        monitor.stage("Evaluating", examples.len());
        let (mut tally, mut skipped) = (Tally::new(self.palette.len()), Skipped { monitor, count: 0 });
        for batch in examples.chunks(BATCH) {
            let images = batch.iter().map(|example| Ok(parts(example)?.0)).collect::<Result<Vec<_>>>()?;
            let tallies: Vec<_> = (batch.par_iter().zip(self.encoder.open(&images)))
                .map(|(example, picture)| {
                    Tally::of_picture(example, &self.stages.label(&picture?), &self.palette)
                })
                .collect();
            for (example, own) in batch.iter().zip(tallies) {
                own.map_or_else(|error| skipped.add(example, &error), |own| tally.add(&own));
            }
            monitor.advance(batch.len())?;
        }
        skipped.finish();
        let score = tally.score(self.palette.names());
        if score.pixels == 0 {
            return Err(Error::data("no picture and mask could be compared"));
        }
        if score.foreign_pixels > 0 {
            let share = 100.0 * score.foreign_pixels as f64 / score.pixels as f64;
            monitor.note(format!(
                "{share:.2}% of the pixels have colours that training lacked, and count as wrong."
            ));
        }
        Ok(score)
    }

    /// A description of the model.
    pub fn info(&self) -> MaskInfo {
        MaskInfo {
            format: format::VERSION,
            kind: Kind::Image,
            task: Task::Mask,
            encoder: self.encoder.name().to_owned(),
            classes: self.palette.names(),
            training: self.training.clone(),
        }
    }
}

/// The refusal of whatever needs one answer for each input.
pub(crate) fn not_for_masks() -> Error {
    Error::usage("this does not work with masks")
        .with_help("masks work with train, predict -o DIR, evaluate, crossval and info")
}

/// The picture and the mask of an example.
fn parts(example: &Example) -> Result<(&Image, &Image)> {
    match (&example.input, &example.target) {
        (Input::Image(picture), Target::Mask(mask)) => Ok((picture, mask)),
        _ => Err(Error::data(format!("example {} is not a picture with a mask", example.id))),
    }
}
