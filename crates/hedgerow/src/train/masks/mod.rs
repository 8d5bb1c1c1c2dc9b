//! Splits the training pictures, and fits and validates a model that draws masks.

mod dataset;
#[cfg(test)]
mod tests;

use hedgerow_core::masks::{MaskPredictor, Stages};
use hedgerow_core::neighbours::Tag;
use hedgerow_nn::Matrix;
use rayon::prelude::*;
use serde::Serialize;

use self::dataset::MaskDataset;
use super::crossval::{announce_folds, check_folds};
use super::groups::assign_groups;
use super::split::Splitter;
use crate::fit::masks::{self, LabelledPicture};
use crate::metrics::masks::{MaskScore, Tally};
use crate::model::{MaskTraining, report};
use crate::{Dataset, Example, Monitor, Result, Spread, Task, TrainOptions};

/// One of this many folds is held out for validation.
const VALIDATION_FOLDS: usize = 6;

/// Pictures to fit on, and pictures to judge the fit by.
struct Split<'s, 'a> {
    train: Vec<&'s LabelledPicture<'a>>,
    test: Vec<&'s LabelledPicture<'a>>,
}

impl<'a> MaskDataset<'a> {
    /// Up to `count` splits that keep near copies and groups together, and how they were made.
    fn folds(&self, count: usize) -> (Vec<Split<'_, 'a>>, &'static str) {
        let examples: Vec<&Example> = self.train.iter().map(|it| it.example).collect();
        let mut tags: Vec<Tag> =
            self.train.iter().map(|it| Tag { fingerprint: it.fingerprint, ..Tag::default() }).collect();
        let forward = assign_groups(&examples, &mut tags);
        let targets = &Matrix::zeros(tags.len(), 0);
        let splitter = Splitter { examples: &examples, tags: &tags, targets, task: Task::Mask, forward };
        let pictures = |rows: Vec<usize>| rows.into_iter().map(|row| &self.train[row]).collect();
        let splits = splitter.folds(&Vec::from_iter(0..tags.len()), count).into_iter();
        (
            splits.map(|split| Split { train: pictures(split.train), test: pictures(split.test) }).collect(),
            splitter.method("by picture"),
        )
    }

    fn fit(&self, train: &[&LabelledPicture], monitor: &Monitor) -> Result<Stages> {
        masks::fit(train, self.palette.len(), &self.recipe.patches, self.recipe.seed, monitor)
    }

    /// Scores `stages` on `test`, or on as much of it as there is time for.
    fn score(&self, stages: &Stages, test: &[&LabelledPicture], monitor: &Monitor) -> Result<Tally> {
        monitor.stage("Validating", test.len());
        let mut tally = Tally::new(self.palette.len());
        for batch in test.chunks(rayon::current_num_threads()) {
            let score = |it: &&LabelledPicture| {
                Tally::of_picture(it.example, &stages.label(&it.picture), &self.palette)
            };
            batch.par_iter().map(score).collect::<Result<Vec<_>>>()?.iter().for_each(|own| tally.add(own));
            monitor.advance(batch.len())?;
            if monitor.out_of_time() {
                break;
            }
        }
        Ok(tally)
    }

    /// Fits on one side of a split and scores on the other.
    fn try_out(&self, Split { train, test }: &Split, monitor: &Monitor) -> Result<(Stages, Tally)> {
        let stages = self.fit(train, &monitor.share_of_time(2))?;
        let tally = self.score(&stages, test, monitor)?;
        Ok((stages, tally))
    }
}

pub(super) fn train(dataset: &Dataset, options: &TrainOptions, monitor: &Monitor) -> Result<MaskPredictor> {
    let data = MaskDataset::new(dataset, options, monitor)?;
    let (monitor, all) = (&data.monitor, Vec::from_iter(&data.train));
    let is_new = |given: &&LabelledPicture| all.iter().all(|it| it.fingerprint != given.fingerprint);
    let given: Vec<&LabelledPicture> = data.given_validation.iter().filter(is_new).collect();
    let (mut folds, how) = data.folds(VALIDATION_FOLDS);
    let mut examples = all.len();
    let (stages, tally, validated_by) = if !given.is_empty() {
        let (stages, tally) = data.try_out(&Split { train: all, test: given }, monitor)?;
        (stages, Some(tally), "on the validation pictures".to_owned())
    } else if let Some(split) = folds.pop() {
        let (trial, tally) = data.try_out(&split, &monitor.share_of_time(2))?;
        let stages = if monitor.out_of_time() {
            examples = split.train.len();
            trial
        } else {
            data.fit(&all, monitor)?
        };
        (stages, Some(tally), format!("on held-out pictures, split {how}"))
    } else {
        (data.fit(&all, monitor)?, None, "not at all, as no picture could be held out".to_owned())
    };
    let validation = tally.map(|tally| tally.score(data.palette.names()));
    let (method, seed) = (options.method, options.seed);
    let training =
        MaskTraining { method, seed, examples, validated_by, validation, provenance: Some(data.provenance) };
    Ok(MaskPredictor { encoder: data.encoder, palette: data.palette, stages, report: report(&training) })
}

/// The result of [`crossval`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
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
    check_folds(folds, options)?;
    let data = MaskDataset::new(dataset, options, monitor)?;
    let (splits, split) = data.folds(folds.min(data.train.len()));
    announce_folds(splits.len(), folds, monitor)?;
    let (mut pooled, mut headlines) = (Tally::new(data.palette.len()), Vec::new());
    for (done, split) in splits.iter().enumerate() {
        let (_, tally) = data.try_out(split, &data.monitor.share_of_time(splits.len() - done).quietly())?;
        headlines.push(tally.score(data.palette.names()).headline());
        pooled.add(&tally);
        monitor.advance(1)?;
    }
    Ok(MaskCrossValidation {
        split,
        figures: Spread::gather(headlines),
        pooled: pooled.score(data.palette.names()),
    })
}
