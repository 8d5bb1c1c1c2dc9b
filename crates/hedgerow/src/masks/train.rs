//! Opens the training pictures, splits them, and fits and validates the stages.

use std::time::Instant;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::census::{Census, Drawing};
use super::palette::{Labels, Palette};
use super::picture::{BATCH, Opener, Picture};
use super::score::{MaskScore, Tally};
use super::stages::Stages;
use super::{MaskTraining, Segmenter, parts};
use crate::neighbours::Tag;
use crate::train::{Skipped, Spread, announce_folds, assign_groups, share_of_time, usable};
use crate::{Dataset, Error, Example, Method, Monitor, Result, TrainOptions};

/// The most that the opened pictures may take. Both stages learn from samples, which more would not improve.
const MOST_BYTES: usize = 1 << 30;
/// One of this many folds is held out for validation.
const VALIDATION_FOLDS: usize = 6;

/// An opened picture with its true classes at the working size.
pub(super) struct Painted<'a> {
    pub example: &'a Example,
    pub picture: Picture,
    pub labels: Labels,
    /// The hash of the picture's content.
    twin: u64,
}

/// Pictures to fit on, and pictures to judge the fit by.
type Split<'s, 'a> = (Vec<&'s Painted<'a>>, Vec<&'s Painted<'a>>);

/// All that is done once, however many fits follow.
struct Studio<'a> {
    options: &'a TrainOptions,
    opener: Opener,
    palette: Palette,
    /// In an order that is random but does not depend on the order that they came in.
    train: Vec<Painted<'a>>,
    given_validation: Vec<Painted<'a>>,
    /// The caller's monitor, with the deadline that the time limit sets.
    monitor: Monitor,
}

impl<'a> Studio<'a> {
    fn new(dataset: &'a Dataset, options: &'a TrainOptions, monitor: &Monitor) -> Result<Self> {
        if options.method == Method::Regional || options.word_vectors.is_some() {
            return Err(Error::usage("masks take neither --method regional nor --word-vectors")
                .with_help("use --method blend or --method idn"));
        }
        options.check(dataset.schema.kind)?;
        let opener = Opener::new(options, monitor)?;
        let monitor = monitor.until(options.time_limit.and_then(|limit| Instant::now().checked_add(limit)));
        let mut skipped = Skipped { monitor: &monitor, count: 0 };
        let all: Vec<&Example> = dataset.examples.iter().chain(&options.validation).collect();
        let pending = usable(&all, dataset, options.seed, &mut skipped)?;

        // The masks come first, so that a fault in their colours does not wait for the backbone.
        monitor.stage("Reading masks", pending.len());
        let (mut census, mut readable, reading) = (Census::default(), Vec::new(), share_of_time(&monitor, 8));
        let mut read = 0;
        for batch in pending.chunks(BATCH) {
            read += batch.len();
            let count = |example: &Example| Ok(Census::of(&Drawing::open(parts(example)?.1)?));
            for (it, own) in
                batch.iter().zip(batch.par_iter().map(|it| count(it.example)).collect::<Vec<_>>())
            {
                match own {
                    Ok(own) if it.index < dataset.examples.len() => census.add(own),
                    Ok(_) => {}
                    Err(error) => {
                        skipped.add(it.example, &error);
                        continue;
                    }
                }
                readable.push(it);
            }
            monitor.advance(batch.len())?;
            if reading.out_of_time() && !census.is_empty() {
                break;
            }
        }
        let palette = Palette::new(&census)?;
        if census.is_blurred() {
            monitor.note("The masks are compressed or anti-aliased, so stray shades join the nearest class.");
        }

        monitor.stage("Encoding", readable.len());
        let (mut train, mut given_validation, mut bytes) = (Vec::new(), Vec::new(), 0);
        let (encoding, mut reached) = (share_of_time(&monitor, 2), 0);
        for batch in readable.chunks(BATCH) {
            let images = batch.iter().map(|it| Ok(parts(it.example)?.0)).collect::<Result<Vec<_>>>()?;
            let paint = |example: &'a Example, picture: Picture, twin: u64| {
                let drawing = Drawing::open_for(example, picture.full_size)?;
                Ok(Painted { example, labels: palette.read(&drawing, picture.size()), picture, twin })
            };
            let painted: Vec<Result<Result<Painted>>> = (batch.par_iter().zip(opener.open(&images)))
                .map(|(it, picture)| Ok(paint(it.example, picture?, it.identity.twin)))
                .collect();
            for (it, painted) in batch.iter().zip(painted) {
                // A broken picture is skipped, but a mask of another shape means that the pairs are wrong.
                let Ok(painted) = painted.inspect_err(|error| skipped.add(it.example, error)) else {
                    continue;
                };
                let painted = painted?;
                bytes += painted.picture.bytes() + size_of_val(painted.labels.values());
                if it.index < dataset.examples.len() { &mut train } else { &mut given_validation }
                    .push(painted);
            }
            reached += batch.len();
            monitor.advance(batch.len())?;
            if bytes > MOST_BYTES || (encoding.out_of_time() && !train.is_empty()) {
                break;
            }
        }
        if reached < readable.len() || read < pending.len() {
            let (limit, total) = (if bytes > MOST_BYTES { "memory" } else { "time" }, pending.len());
            monitor.note(format!(
                "The {limit} limit allowed for {reached} of the {total} pictures, chosen at random."
            ));
        }
        skipped.finish();
        if train.is_empty() {
            return Err(Error::data("no training picture could be opened"));
        }
        Ok(Self { options, opener, palette, train, given_validation, monitor })
    }

    /// Up to `count` splits that keep twins and groups together, and how they were made.
    fn folds(&self, count: usize) -> (Vec<Split<'_, 'a>>, &'static str) {
        let examples: Vec<&Example> = self.train.iter().map(|painted| painted.example).collect();
        let mut tags: Vec<Tag> =
            self.train.iter().map(|it| Tag { twin: it.twin, ..Tag::default() }).collect();
        let forward = assign_groups(&examples, &mut tags);
        let folds: Vec<usize> = if forward {
            // The groups are stretches of time, in order. The first fold is only ever trained on.
            let stretches = tags.iter().map(|tag| tag.group as usize + 1).max().unwrap_or(1);
            tags.iter().map(|tag| tag.group as usize * (count + 1) / stretches).collect()
        } else {
            let mut numbers = FxHashMap::default();
            let number = |tag: &Tag| {
                let next = numbers.len();
                1 + *numbers.entry(tag.group).or_insert(next) % count
            };
            tags.iter().map(number).collect()
        };
        let pick = |keep: &dyn Fn(usize) -> bool| -> Vec<_> {
            self.train
                .iter()
                .zip(&folds)
                .filter(|(_, fold)| keep(**fold))
                .map(|(painted, _)| painted)
                .collect()
        };
        let splits = (1..=count).map(|test| {
            (pick(&|fold| if forward { fold < test } else { fold != test }), pick(&|fold| fold == test))
        });
        let how = match forward {
            true => "forward in time",
            false if examples.iter().any(|example| example.group.is_some()) => "by group",
            false => "by picture",
        };
        (splits.filter(|(train, test)| !train.is_empty() && !test.is_empty()).collect(), how)
    }

    fn fit(&self, train: &[&Painted], monitor: &Monitor) -> Result<Stages> {
        Stages::fit(train, self.palette.len(), self.options, monitor)
    }

    /// Scores `stages` on `test`, or on as much of it as there is time for.
    fn judge(&self, stages: &Stages, test: &[&Painted], monitor: &Monitor) -> Result<Tally> {
        monitor.stage("Validating", test.len());
        let mut tally = Tally::new(self.palette.len());
        for batch in test.chunks(rayon::current_num_threads()) {
            let judge =
                |it: &&Painted| Tally::of_picture(it.example, &stages.label(&it.picture), &self.palette);
            batch.par_iter().map(judge).collect::<Result<Vec<_>>>()?.iter().for_each(|own| tally.add(own));
            monitor.advance(batch.len())?;
            if monitor.out_of_time() {
                break;
            }
        }
        Ok(tally)
    }

    /// Fits on one side of a split and scores on the other.
    fn try_out(&self, (train, test): &Split, monitor: &Monitor) -> Result<(Stages, Tally)> {
        let stages = self.fit(train, &share_of_time(monitor, 2))?;
        let tally = self.judge(&stages, test, monitor)?;
        Ok((stages, tally))
    }
}

pub(super) fn train(dataset: &Dataset, options: &TrainOptions, monitor: &Monitor) -> Result<Segmenter> {
    let studio = Studio::new(dataset, options, monitor)?;
    let (monitor, all) = (&studio.monitor, Vec::from_iter(&studio.train));
    let is_new = |given: &&Painted| all.iter().all(|painted| painted.twin != given.twin);
    let given: Vec<&Painted> = studio.given_validation.iter().filter(is_new).collect();
    let (mut folds, how) = studio.folds(VALIDATION_FOLDS);
    let (stages, tally, validated_by) = if !given.is_empty() {
        let (stages, tally) = studio.try_out(&(all, given), monitor)?;
        (stages, Some(tally), "on the validation pictures".to_owned())
    } else if let Some(split) = folds.pop() {
        let (trial, tally) = studio.try_out(&split, &share_of_time(monitor, 2))?;
        let stages = if monitor.out_of_time() { trial } else { studio.fit(&all, monitor)? };
        (stages, Some(tally), format!("on held-out pictures, split {how}"))
    } else {
        (studio.fit(&all, monitor)?, None, "not at all, as no picture could be held out".to_owned())
    };
    let validation = tally.map(|tally| tally.score(studio.palette.names()));
    let (method, seed, examples) = (options.method, options.seed, studio.train.len());
    let training = MaskTraining { method, seed, examples, validated_by, validation };
    Ok(Segmenter { opener: studio.opener, palette: studio.palette, stages, training })
}

/// The result of [`crossval`].
#[derive(Clone, Debug, Serialize)]
pub struct MaskCrossValidation {
    /// How the folds were made: `by picture`, `by group` or `forward in time`.
    pub split: &'static str,
    /// Each headline figure over the folds.
    pub figures: Vec<Spread>,
    /// The score of all folds' masks taken together.
    pub pooled: MaskScore,
}

/// [`crossval`](crate::crossval) for masks. Each picture is encoded once.
pub fn crossval(
    dataset: &Dataset,
    folds: usize,
    options: &TrainOptions,
    monitor: &Monitor,
) -> Result<MaskCrossValidation> {
    options.check_folds(folds)?;
    let studio = Studio::new(dataset, options, monitor)?;
    let (splits, split) = studio.folds(folds.min(studio.train.len()));
    announce_folds(splits.len(), folds, monitor)?;
    let (mut pooled, mut headlines) = (Tally::new(studio.palette.len()), Vec::new());
    for (done, split) in splits.iter().enumerate() {
        let (_, tally) =
            studio.try_out(split, &share_of_time(&studio.monitor, splits.len() - done).quietly())?;
        headlines.push(tally.score(studio.palette.names()).headline());
        pooled.add(&tally);
        monitor.advance(1)?;
    }
    Ok(MaskCrossValidation {
        split,
        figures: Spread::gather(headlines),
        pooled: pooled.score(studio.palette.names()),
    })
}
