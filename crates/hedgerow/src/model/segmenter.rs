//! The public face of a model that draws masks.

use hedgerow_core::format;
use hedgerow_core::masks::{BATCH, MaskPredictor, parts};
use image::DynamicImage;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::MaskTraining;
use crate::metrics::masks::{MaskScore, Tally};
use crate::usable::Skipped;
use crate::{Error, Example, Image, Kind, Monitor, Result, Task};

/// The part of a [`Model`](crate::Model) that draws masks.
pub struct Segmenter(pub(crate) MaskPredictor);

/// What a mask model answers with and how it was made. It serialises as `hedgerow info --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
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

impl Segmenter {
    /// A mask for each image, of its size and in the colours of the training masks.
    ///
    /// They are made a few at a time, on all threads, as the iterator is advanced.
    pub fn predict<'a>(&'a self, images: &'a [&Image]) -> impl Iterator<Item = Result<DynamicImage>> + 'a {
        images.chunks(BATCH).flat_map(|batch| {
            let pictures = self.0.encoder.open(batch).into_par_iter();
            pictures
                .map(|picture| Ok(self.0.palette.paint(&self.0.stages.label(&picture?))))
                .collect::<Vec<_>>()
        })
    }

    /// Compares predicted masks with the true ones of `examples`, at full size. An example that cannot be
    /// read is named and skipped.
    pub fn evaluate(&self, examples: &[Example], monitor: &Monitor) -> Result<MaskScore> {
        monitor.stage("Evaluating", examples.len());
        let (mut tally, mut skipped) = (Tally::new(self.0.palette.len()), Skipped { monitor, count: 0 });
        for batch in examples.chunks(BATCH) {
            let images = batch.iter().map(|example| Ok(parts(example)?.0)).collect::<Result<Vec<_>>>()?;
            let tallies: Vec<_> = (batch.par_iter().zip(self.0.encoder.open(&images)))
                .map(|(example, picture)| {
                    Tally::of_picture(example, &self.0.stages.label(&picture?), &self.0.palette)
                })
                .collect();
            for (example, own) in batch.iter().zip(tallies) {
                own.map_or_else(|error| skipped.add(example, &error), |own| tally.add(&own));
            }
            monitor.advance(batch.len())?;
        }
        skipped.finish();
        let score = tally.score(self.0.palette.names());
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
            encoder: self.0.encoder.name().to_owned(),
            classes: self.0.palette.names(),
            training: MaskTraining::deserialize(&self.0.report).unwrap_or_default(),
        }
    }
}
