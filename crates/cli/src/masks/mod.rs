//! What the commands do for a model that draws masks.

mod folder;

use std::path::Path;

use hedgerow::masks::{MaskInfo, MaskScore, MaskTraining, Segmenter};
use hedgerow::read::Rows;
use hedgerow::{Error, Id, Image, Input, Kind, Observer};
use serde::Serialize;

use self::folder::Folder;
use crate::Context;
use crate::commands::fail_for_rows;
use crate::show::{self, Records, Table, count};
use crate::stream::for_each_batch;

/// A line of JSON output.
#[derive(Serialize)]
struct Line<'a> {
    id: &'a Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    mask: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// Writes a mask for each of `rows` into the folder `output`, and lists them.
pub fn predict(segmenter: &Segmenter, rows: Rows, output: &Path, context: &Context) -> anyhow::Result<()> {
    let mut folder = Folder::create(output)?;
    let mut records = Records::new(&["id", "mask", "error"], context)?;
    let mut failures = 0;
    for_each_batch(rows, (Kind::Image, "Predicting"), context, |batch| {
        let pictures: Vec<(&Id, Result<&Image, Error>)> = (batch.iter())
            .map(|row| match row.as_ref().map(|example| (&example.id, &example.input)) {
                Ok((id, Input::Image(image))) => (id, Ok(image)),
                Ok((id, _)) => (id, Err(Error::data("this is not a picture"))),
                Err(bad) => (&bad.id, Err(bad.error.clone())),
            })
            .collect();
        let images: Vec<&Image> =
            pictures.iter().filter_map(|(_, image)| image.as_ref().ok().copied()).collect();
        let mut masks = segmenter.predict(&images);
        for (id, image) in pictures {
            let saved = image
                .and_then(|image| folder.save(id, image, &masks.next().expect("a mask for each image")?));
            if let Err(error) = &saved {
                failures += 1;
                if failures == 1 {
                    context.progress.note(&format!("Could not predict {id}: {error}"));
                }
            }
            let error = saved.as_ref().err().map(Error::to_string);
            let line = Line { id, mask: saved.ok().map(|path| path.display().to_string()), error };
            let cells = || {
                [Some(id.to_string()), line.mask.clone(), line.error.clone()].map(Option::unwrap_or_default)
            };
            records.push(&line, || cells().into())?;
        }
        Ok(records.flush()?)
    })?;
    records.flush()?;
    fail_for_rows(failures)
}

/// A table of the classes, and then the main figures.
pub fn score(score: &MaskScore) -> String {
    let mut table = Table::new(["class", "IoU", "of the pixels"]);
    for it in &score.classes {
        let iou = it.iou.map_or("-".into(), |iou| format!("{iou:.3}"));
        table.row([it.class.clone(), iou, percent(it.pixels as f64 / score.pixels as f64)]);
    }
    format!("{}\n{}: {}", table.take(), count(score.pictures, "picture", "pictures"), headline(score))
}

/// How a model was validated, and with what result.
pub fn validation(training: &MaskTraining) -> String {
    let figures = training.validation.as_ref().map(|score| format!(": {}", headline(score)));
    format!("{}{}", training.validated_by, figures.unwrap_or_default())
}

/// The facts about a model.
pub fn info(info: &MaskInfo) -> String {
    let training = &info.training;
    let pictures = count(training.examples, "picture", "pictures");
    let facts = [
        format!("Input:      {}", info.kind),
        format!("Task:       {}", info.task),
        format!("Classes:    {}", info.classes.join(", ")),
        format!("Encoder:    {}", info.encoder),
        format!("Trained:    {} on {pictures}, seed {}", training.method, training.seed),
        format!("Validated:  {}", validation(training)),
    ];
    show::facts(facts, training.provenance.as_ref())
}

fn headline(score: &MaskScore) -> String {
    let (error, baseline) = (percent(score.pixel_error), percent(score.baseline_error));
    format!("pixel error {error} (commonest class {baseline}), mean IoU {:.3}", score.mean_iou)
}

fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}
