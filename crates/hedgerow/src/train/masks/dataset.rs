//! Opens the training pictures and their masks, within bounds of time and memory.

use std::time::Instant;

use hedgerow_core::masks::{BATCH, ColourCounts, MaskImage, Palette, Picture, PictureEncoder, parts};
use rayon::prelude::*;

use crate::backbones::open_image;
use crate::fit::masks::LabelledPicture;
use crate::recipe::MaskRecipe;
use crate::usable::{Skipped, Usable, hash_examples, usable};
use crate::{Dataset, Error, Example, Monitor, Provenance, Result, TrainOptions};

/// The most that the opened pictures may take. Both stages learn from samples, which more would not improve.
const MOST_BYTES: usize = 1 << 30;

/// All that is done once, however many fits follow.
pub(super) struct MaskDataset<'a> {
    pub recipe: MaskRecipe,
    pub provenance: Provenance,
    pub encoder: PictureEncoder,
    pub palette: Palette,
    /// In an order that is random but does not depend on the order that they came in.
    pub train: Vec<LabelledPicture<'a>>,
    pub given_validation: Vec<LabelledPicture<'a>>,
    /// The caller's monitor, with the deadline that the time limit sets.
    pub monitor: Monitor,
}

impl<'a> MaskDataset<'a> {
    pub fn new(dataset: &'a Dataset, options: &'a TrainOptions, monitor: &Monitor) -> Result<Self> {
        let recipe = MaskRecipe::new(options)?;
        let backbone = recipe.backbone.as_ref().map(|name| open_image(name, recipe.image_size, monitor));
        let (backbone, revision) = backbone.transpose()?.unzip();
        let encoder = PictureEncoder::new(backbone, recipe.image_size);
        let monitor = monitor.until(recipe.time_limit.and_then(|limit| Instant::now().checked_add(limit)));
        let mut skipped = Skipped { monitor: &monitor, count: 0 };
        let all: Vec<&Example> = dataset.examples.iter().chain(&options.validation).collect();
        let usable = usable(&all, dataset, recipe.seed, &mut skipped)?;
        let (skipped_at_once, training_rows) = (skipped.count, dataset.examples.len());

        // The masks come first, so that a fault in their colours does not wait for the encoding.
        let (counts, readable) =
            count_colours(&usable, training_rows, &mut skipped, &monitor.share_of_time(8))?;
        let palette = Palette::new(&counts)?;
        if counts.is_blurred() {
            monitor.note("The masks are compressed or anti-aliased, so stray shades join the nearest class.");
        }
        let provenance =
            Provenance::new(options, Vec::from_iter(revision), hash_examples(&usable, training_rows));
        let (train, given_validation) = Default::default();
        let mut data =
            Self { recipe, provenance, encoder, palette, train, given_validation, monitor: monitor.clone() };
        let bytes = data.open(&readable, training_rows, &mut skipped, &monitor.share_of_time(2))?;

        let (opened, total) = (data.train.len() + data.given_validation.len(), usable.len());
        if opened + skipped.count - skipped_at_once < total {
            let limit = if bytes > MOST_BYTES { "memory" } else { "time" };
            monitor.note(format!(
                "The {limit} limit allowed for {opened} of the {total} pictures, chosen at random."
            ));
        }
        skipped.finish();
        if data.train.is_empty() {
            return Err(Error::data("no training picture could be opened"));
        }
        Ok(data)
    }

    /// Opens pictures until time or memory runs out, and returns the bytes that they take.
    fn open(
        &mut self,
        usable: &[&Usable<'a>],
        training_rows: usize,
        skipped: &mut Skipped,
        monitor: &Monitor,
    ) -> Result<usize> {
        monitor.stage("Encoding", usable.len());
        let mut bytes = 0;
        for batch in usable.chunks(BATCH) {
            let images = batch.iter().map(|it| Ok(parts(it.example)?.0)).collect::<Result<Vec<_>>>()?;
            // A broken picture is skipped, but a mask of another shape means that the pairs are wrong.
            let pictures = (batch.iter().zip(self.encoder.open(&images))).filter_map(|(it, picture)| {
                Some((it, picture.map_err(|error| skipped.add(it.example, &error)).ok()?))
            });
            let label = |(it, picture): (&&Usable<'a>, Picture)| {
                let labels =
                    self.palette.read(&MaskImage::open_for(it.example, picture.full_size)?, picture.size());
                Ok((
                    it.index,
                    LabelledPicture {
                        example: it.example,
                        picture,
                        labels,
                        fingerprint: it.identity.fingerprint,
                    },
                ))
            };
            for result in Vec::from_iter(pictures).into_par_iter().map(label).collect::<Vec<Result<_>>>() {
                let (index, labelled) = result?;
                bytes += labelled.picture.bytes() + size_of_val(labelled.labels.values());
                if index < training_rows {
                    self.train.push(labelled)
                } else {
                    self.given_validation.push(labelled)
                }
            }
            monitor.advance(batch.len())?;
            if bytes > MOST_BYTES || (monitor.out_of_time() && !self.train.is_empty()) {
                break;
            }
        }
        Ok(bytes)
    }
}

/// Counts the colours of the training masks, and gives the examples whose masks were read in time.
fn count_colours<'p, 'a>(
    usable: &'p [Usable<'a>],
    training_rows: usize,
    skipped: &mut Skipped,
    monitor: &Monitor,
) -> Result<(ColourCounts, Vec<&'p Usable<'a>>)> {
    monitor.stage("Reading masks", usable.len());
    let (mut counts, mut readable) = (ColourCounts::default(), Vec::new());
    for batch in usable.chunks(BATCH) {
        let count = |it: &Usable| Ok(ColourCounts::of(&MaskImage::open(parts(it.example)?.1)?));
        for (it, own) in batch.iter().zip(batch.par_iter().map(count).collect::<Vec<_>>()) {
            let Ok(own) = own.map_err(|error| skipped.add(it.example, &error)) else { continue };
            readable.push(it);
            if it.index < training_rows {
                counts.add(own);
            }
        }
        monitor.advance(batch.len())?;
        if monitor.out_of_time() && !counts.is_empty() {
            break;
        }
    }
    Ok((counts, readable))
}
