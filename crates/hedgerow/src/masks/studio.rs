//! Opens the training pictures and their masks, within bounds of time and memory.

use std::time::Instant;

use rayon::prelude::*;

use super::census::{ColourCounts, MaskImage};
use super::palette::{Labels, Palette};
use super::parts;
use super::picture::{BATCH, Picture, PictureEncoder};
use crate::train::{Skipped, Usable, share_of_time, usable};
use crate::{Dataset, Error, Example, Method, Monitor, Result, TrainOptions};

/// The most that the opened pictures may take. Both stages learn from samples, which more would not improve.
const MOST_BYTES: usize = 1 << 30;

/// An opened picture with its true classes at the working size.
pub(super) struct LabelledPicture<'a> {
    pub example: &'a Example,
    pub picture: Picture,
    pub labels: Labels,
    /// The hash of the picture's content.
    pub fingerprint: u64,
}

/// All that is done once, however many fits follow.
pub(super) struct MaskDataset<'a> {
    pub options: &'a TrainOptions,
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
        if options.method == Method::Regional || options.word_vectors.is_some() {
            return Err(Error::usage("masks take neither --method regional nor --word-vectors")
                .with_help("use --method blend or --method idn"));
        }
        options.check(dataset.schema.kind)?;
        let encoder = PictureEncoder::new(options, monitor)?;
        let monitor = monitor.until(options.time_limit.and_then(|limit| Instant::now().checked_add(limit)));
        let mut skipped = Skipped { monitor: &monitor, count: 0 };
        let all: Vec<&Example> = dataset.examples.iter().chain(&options.validation).collect();
        let pending = usable(&all, dataset, options.seed, &mut skipped)?;
        let (skipped_at_once, training_rows) = (skipped.count, dataset.examples.len());

        // The masks come first, so that a fault in their colours does not wait for the encoding.
        let (census, readable) =
            count_colours(&pending, training_rows, &mut skipped, &share_of_time(&monitor, 8))?;
        let palette = Palette::new(&census)?;
        if census.is_blurred() {
            monitor.note("The masks are compressed or anti-aliased, so stray shades join the nearest class.");
        }
        let (train, given_validation) = Default::default();
        let mut studio =
            Self { options, encoder, palette, train, given_validation, monitor: monitor.clone() };
        let bytes = studio.open(&readable, training_rows, &mut skipped, &share_of_time(&monitor, 2))?;

        let (opened, total) = (studio.train.len() + studio.given_validation.len(), pending.len());
        if opened + skipped.count - skipped_at_once < total {
            let limit = if bytes > MOST_BYTES { "memory" } else { "time" };
            monitor.note(format!(
                "The {limit} limit allowed for {opened} of the {total} pictures, chosen at random."
            ));
        }
        skipped.finish();
        if studio.train.is_empty() {
            return Err(Error::data("no training picture could be opened"));
        }
        Ok(studio)
    }

    /// Opens pictures until time or memory runs out, and returns the bytes that they take.
    fn open(
        &mut self,
        pending: &[&Usable<'a>],
        training_rows: usize,
        skipped: &mut Skipped,
        monitor: &Monitor,
    ) -> Result<usize> {
        monitor.stage("Encoding", pending.len());
        let mut bytes = 0;
        for batch in pending.chunks(BATCH) {
            let images = batch.iter().map(|it| Ok(parts(it.example)?.0)).collect::<Result<Vec<_>>>()?;
            // A broken picture is skipped, but a mask of another shape means that the pairs are wrong.
            let pictures = (batch.iter().zip(self.encoder.open(&images))).filter_map(|(it, picture)| {
                Some((it, picture.map_err(|error| skipped.add(it.example, &error)).ok()?))
            });
            let paint = |(it, picture): (&&Usable<'a>, Picture)| {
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
            for result in Vec::from_iter(pictures).into_par_iter().map(paint).collect::<Vec<Result<_>>>() {
                let (index, painted) = result?;
                bytes += painted.picture.bytes() + size_of_val(painted.labels.values());
                if index < training_rows {
                    self.train.push(painted)
                } else {
                    self.given_validation.push(painted)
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
    pending: &'p [Usable<'a>],
    training_rows: usize,
    skipped: &mut Skipped,
    monitor: &Monitor,
) -> Result<(ColourCounts, Vec<&'p Usable<'a>>)> {
    monitor.stage("Reading masks", pending.len());
    let (mut census, mut readable) = (ColourCounts::default(), Vec::new());
    for batch in pending.chunks(BATCH) {
        let count = |it: &Usable| Ok(ColourCounts::of(&MaskImage::open(parts(it.example)?.1)?));
        for (it, own) in batch.iter().zip(batch.par_iter().map(count).collect::<Vec<_>>()) {
            let Ok(own) = own.map_err(|error| skipped.add(it.example, &error)) else { continue };
            readable.push(it);
            if it.index < training_rows {
                census.add(own);
            }
        }
        monitor.advance(batch.len())?;
        if monitor.out_of_time() && !census.is_empty() {
            break;
        }
    }
    Ok((census, readable))
}
