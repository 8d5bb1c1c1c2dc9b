//! Splits the training pictures, and fits and validates the stages.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::score::{MaskScore, Tally};
use super::stages::Stages;
use super::studio::{LabelledPicture, MaskDataset};
use super::{MaskTraining, Segmenter};
use crate::neighbours::Tag;
use crate::train::{Spread, announce_folds, assign_groups, share_of_time};
use crate::{Dataset, Example, Monitor, Result, TrainOptions};

/// One of this many folds is held out for validation.
const VALIDATION_FOLDS: usize = 6;

/// Pictures to fit on, and pictures to judge the fit by.
type Split<'s, 'a> = (Vec<&'s LabelledPicture<'a>>, Vec<&'s LabelledPicture<'a>>);

impl<'a> MaskDataset<'a> {
    /// Up to `count` splits that keep near copies and groups together, and how they were made.
    fn folds(&self, count: usize) -> (Vec<Split<'_, 'a>>, &'static str) {
        let examples: Vec<&Example> = self.train.iter().map(|painted| painted.example).collect();
        let mut tags: Vec<Tag> =
            self.train.iter().map(|it| Tag { fingerprint: it.fingerprint, ..Tag::default() }).collect();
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

    fn fit(&self, train: &[&LabelledPicture], monitor: &Monitor) -> Result<Stages> {
        Stages::fit(train, self.palette.len(), self.options, monitor)
    }

    /// Scores `stages` on `test`, or on as much of it as there is time for.
    fn judge(&self, stages: &Stages, test: &[&LabelledPicture], monitor: &Monitor) -> Result<Tally> {
        monitor.stage("Validating", test.len());
        let mut tally = Tally::new(self.palette.len());
        for batch in test.chunks(rayon::current_num_threads()) {
            let judge = |it: &&LabelledPicture| {
                Tally::of_picture(it.example, &stages.label(&it.picture), &self.palette)
            };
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
    let studio = MaskDataset::new(dataset, options, monitor)?;
    let (monitor, all) = (&studio.monitor, Vec::from_iter(&studio.train));
    let is_new =
        |given: &&LabelledPicture| all.iter().all(|painted| painted.fingerprint != given.fingerprint);
    let given: Vec<&LabelledPicture> = studio.given_validation.iter().filter(is_new).collect();
    let (mut folds, how) = studio.folds(VALIDATION_FOLDS);
    let mut examples = all.len();
    let (stages, tally, validated_by) = if !given.is_empty() {
        let (stages, tally) = studio.try_out(&(all, given), monitor)?;
        (stages, Some(tally), "on the validation pictures".to_owned())
    } else if let Some(split) = folds.pop() {
        let (trial, tally) = studio.try_out(&split, &share_of_time(monitor, 2))?;
        let stages = if monitor.out_of_time() {
            examples = split.0.len();
            trial
        } else {
            studio.fit(&all, monitor)?
        };
        (stages, Some(tally), format!("on held-out pictures, split {how}"))
    } else {
        (studio.fit(&all, monitor)?, None, "not at all, as no picture could be held out".to_owned())
    };
    let validation = tally.map(|tally| tally.score(studio.palette.names()));
    let (method, seed) = (options.method, options.seed);
    let training = MaskTraining { method, seed, examples, validated_by, validation };
    Ok(Segmenter { encoder: studio.encoder, palette: studio.palette, stages, training })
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
    let studio = MaskDataset::new(dataset, options, monitor)?;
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
