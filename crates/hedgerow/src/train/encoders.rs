//! Opens the encoders of a recipe, and chooses among them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use hedgerow_core::branches::plain_texts;
use hedgerow_core::encode::backbone::TokenTable;
use hedgerow_core::encode::ngrams::Vocabulary;
use hedgerow_core::encode::picture::Pixels;
use hedgerow_core::encode::{Encoder, Pair, SeriesEncoder, TextEncoder, WordTable, images, series};
use hedgerow_core::neighbours::FeatureSpace;
use hedgerow_nn::Matrix;

use super::dataset::{Encoded, EncodedDataset};
use crate::fit::kernel::least_error;
use crate::read::WordVectors;
use crate::recipe::{EncoderPlan, EncoderSpec, Recipe, TextBackboneSpec};
use crate::usable::Usable;
use crate::{BackboneRevision, Dataset, Error, Input, Monitor, Result, Setting, backbones, message};

/// The most multiplications for encoding all examples with the larger encoder: under two minutes on two cores.
const LARGER_WORK: f64 = 7e13;
/// The share of a time limit that stands in for it.
const LARGER_SHARE: f32 = 0.25;
/// A trial has at most this many examples, and this share of those that the larger encoder can afford.
const TRIAL_ROWS: usize = 1024;
const TRIAL_SHARE: f64 = 0.1;
/// Where the order of words matters, it shows on this many texts, which cost the fast preset next to nothing.
const POOLING_TRIAL_ROWS: usize = 256;

/// The encoders of one training.
#[derive(Clone)]
pub(crate) struct Encoders {
    pub frozen: Arc<Encoder>,
    /// The backbone to fine-tune, if any.
    pub tunable: Option<Arc<Encoder>>,
    /// The backbones that were opened.
    pub revisions: Vec<BackboneRevision>,
}

impl Encoders {
    /// Opens or fits encoders for `inputs`: at least one, in random order.
    pub(super) fn open(plan: &EncoderPlan, inputs: &[&Input], monitor: &Monitor) -> Result<Self> {
        let mut revisions = Vec::new();
        let mut open = |spec, monitor: &Monitor| open(spec, inputs, &mut revisions, monitor).map(Arc::new);
        let main = open(plan.main(), monitor)?;
        let (frozen, tunable) = match plan {
            EncoderPlan::Frozen(_) => (main, None),
            EncoderPlan::Tunable { smaller: None, .. } => (main.clone(), Some(main)),
            EncoderPlan::Tunable { smaller: Some(smaller), .. } => {
                (open(smaller, &monitor.without_notes())?, Some(main))
            }
        };
        Ok(Self { frozen, tunable, revisions })
    }

    /// Makes the frozen encoder the smaller, the larger or both: whichever the neighbourhood does best with on
    /// the first of `usable`. A set too large for the larger encoder keeps the smaller.
    pub(super) fn choose(
        &mut self,
        dataset: &Dataset,
        usable: &[Usable],
        recipe: &Recipe,
        monitor: &Monitor,
    ) -> Result<()> {
        let Some(larger) = self.tunable.clone().filter(|it| !Arc::ptr_eq(it, &self.frozen)) else {
            return self.choose_pooling(dataset, usable, recipe, monitor);
        };
        let inputs: Vec<&Input> = usable.iter().map(|it| &it.example.input).collect();
        let deadline =
            recipe.time_limit.and_then(|limit| Instant::now().checked_add(limit.mul_f32(LARGER_SHARE)));
        let affordable = affordable_inputs(&larger, &inputs, LARGER_WORK, &monitor.until(deadline));
        if affordable < inputs.len() as f64 {
            return Ok(());
        }
        let sample = &inputs[..inputs.len().min(TRIAL_ROWS).min((TRIAL_SHARE * affordable).ceil() as usize)];
        let pair = Arc::new(Encoder::Pair(Pair { smaller: self.frozen.clone(), larger: larger.clone() }));
        monitor.stage("Choosing the encoders", sample.len());
        // The pair's features are the smaller's and then the larger's, so one pass serves all three.
        let trial = Trial::new(&pair, dataset, &usable[..sample.len()], recipe, monitor)?;
        let (own, all) = (self.frozen.pooled_width(), pair.pooled_width());
        let mut least = f64::INFINITY;
        for (candidate, columns) in [(self.frozen.clone(), 0..own), (larger, own..all), (pair, 0..all)] {
            let error = trial.error(&candidate, columns, candidate.emphasis());
            if error < least {
                (least, self.frozen) = (error, candidate);
            }
        }
        monitor.advance(0)
    }

    /// Lets a token table describe how texts open, if the neighbourhood does better so on the first of `usable`.
    fn choose_pooling(
        &mut self,
        dataset: &Dataset,
        usable: &[Usable],
        recipe: &Recipe,
        monitor: &Monitor,
    ) -> Result<()> {
        let Some(table) = self.table_mut() else { return Ok(()) };
        table.pool_opening(true);
        let (mean, all) = (table.width(), table.pooled_width());
        let sample = &usable[..usable.len().min(POOLING_TRIAL_ROWS)];
        let trial = Trial::new(&self.frozen, dataset, sample, recipe, &monitor.quietly())?;
        let helps = trial.error(&self.frozen, 0..all, self.frozen.emphasis())
            < trial.error(&self.frozen, 0..mean, None);
        self.table_mut().expect("the trial has let go of the table").pool_opening(helps);
        monitor.advance(0)
    }

    fn table_mut(&mut self) -> Option<&mut TokenTable> {
        Arc::get_mut(&mut self.frozen)?.table_mut()
    }
}

/// A sample that is encoded once, to compare parts of its pooled features.
struct Trial<'a> {
    dataset: &'a Dataset,
    recipe: &'a Recipe,
    monitor: Monitor,
    kept: Vec<&'a Usable<'a>>,
    pooled: Vec<Vec<f32>>,
}

impl<'a> Trial<'a> {
    fn new(
        encoder: &Encoder,
        dataset: &'a Dataset,
        sample: &'a [Usable<'a>],
        recipe: &'a Recipe,
        monitor: &Monitor,
    ) -> Result<Self> {
        let inputs: Vec<&Input> = sample.iter().map(|it| &it.example.input).collect();
        let (mut kept, mut pooled) = (Vec::new(), Vec::new());
        for batch in encoder.batches(&inputs) {
            let encoded = sample[batch.clone()].iter().zip(encoder.encode(&inputs[batch.clone()], false));
            for (example, features) in encoded.filter_map(|(example, it)| Some((example, it.ok()?))) {
                kept.push(example);
                pooled.push(features.pooled);
            }
            monitor.advance(batch.len())?;
        }
        Ok(Self { dataset, recipe, monitor: monitor.quietly(), kept, pooled })
    }

    /// The neighbourhood's leave-out error on these `columns`, or infinity if the sample cannot tell.
    fn error(&self, encoder: &Arc<Encoder>, columns: Range<usize>, emphasis: Option<Vec<f32>>) -> f64 {
        if self.kept.is_empty() {
            return f64::INFINITY;
        }
        let features = Matrix::from_rows(columns.len(), self.pooled.iter().map(|row| &row[columns.clone()]));
        let space = FeatureSpace::fit(&features, emphasis);
        let encoders = Encoders { frozen: encoder.clone(), tunable: None, revisions: Vec::new() };
        let encoded = Encoded { encoders, points: space.place(features), space, tokens: Vec::new() };
        // A sample may lack what the whole set has, such as one of the ratings.
        EncodedDataset::new(&self.dataset.schema, &self.kept, encoded, self.recipe, self.monitor.clone())
            .and_then(|trial| least_error(&trial.points, trial.outputs.task, &trial.monitor))
            .unwrap_or(f64::INFINITY)
    }
}

/// Adds to `revisions` if the encoder has a backbone.
fn open(
    spec: &EncoderSpec,
    inputs: &[&Input],
    revisions: &mut Vec<BackboneRevision>,
    monitor: &Monitor,
) -> Result<Encoder> {
    let texts = plain_texts(inputs);
    let text = |encoder: TextEncoder| Encoder::Text(encoder.into());
    Ok(match spec {
        EncoderSpec::Transformer(backbone) => {
            let (backbone, revision) =
                backbones::open_text(backbone_for(backbone, &texts, monitor), monitor)?;
            revisions.push(revision);
            text(TextEncoder::Pretrained(backbone.into()))
        }
        EncoderSpec::TokenTable(backbone) => {
            let (table, revision) =
                backbones::open_token_table(backbone_for(backbone, &texts, monitor), monitor)?;
            revisions.push(revision);
            text(TextEncoder::Table(table.into()))
        }
        EncoderSpec::WordVectors(path) => {
            let WordVectors { words, vectors } = WordVectors::read(path)?;
            text(TextEncoder::WordVectors(WordTable::new(&words, &vectors, &texts)))
        }
        EncoderSpec::HashedWords => text(TextEncoder::Hashes(Vocabulary::of_sample(&texts))),
        EncoderSpec::Vision { backbone, image_size } => {
            let (backbone, revision) = backbones::open_image(backbone, *image_size, monitor)?;
            revisions.push(revision);
            Encoder::Image(backbone.into())
        }
        EncoderSpec::Pixels { image_size } => Encoder::Pixels(Pixels::fit(&images(inputs), *image_size)?),
        EncoderSpec::Series { most_groups, seed } => {
            Encoder::Series(SeriesEncoder::fit(&series(inputs), *most_groups, *seed)?)
        }
        EncoderSpec::Vectors => match inputs[0] {
            Input::Vector(values) if !values.is_empty() => Encoder::Vector { width: values.len() },
            _ => return Err(Error::data("the vectors are empty")),
        },
    })
}

fn backbone_for<'a>(spec: &'a TextBackboneSpec, texts: &[&str], monitor: &Monitor) -> &'a str {
    match spec {
        TextBackboneSpec::Named(name) => name,
        TextBackboneSpec::ByLanguage { english, .. } if backbones::is_english(texts) => english,
        TextBackboneSpec::ByLanguage { multilingual, .. } => {
            monitor.note(message!(
                "The texts are not all English, so the multilingual backbone is used ({}).",
                Setting::Backbone
            ));
            multilingual
        }
    }
}

/// About how many inputs like these, which are in random order, `encoder` could encode before the deadline or,
/// without one, in `work` multiplications.
pub(super) fn affordable_inputs(encoder: &Encoder, inputs: &[&Input], work: f64, monitor: &Monitor) -> f64 {
    /// Enough to keep every thread busy for a moment.
    const TIMED_TOKENS: f64 = 2000.0;
    let Some(backbone) = encoder.pretrained() else { return f64::INFINITY };
    let mean_length = backbone.mean_tokens(inputs);
    let Some(deadline) = monitor.deadline() else {
        let transformer = backbone.transformer();
        return work / (mean_length * (transformer.layers() * transformer.token_cost()) as f64);
    };
    let timed = &inputs[..((TIMED_TOKENS / mean_length).ceil() as usize).min(inputs.len())];
    let (tokens, start) = (backbone.mean_tokens(timed) * timed.len() as f64, Instant::now());
    encoder.encode(timed, false);
    let tokens_a_second = tokens / start.elapsed().as_secs_f64();
    deadline.saturating_duration_since(Instant::now()).as_secs_f64() * tokens_a_second / mean_length
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::Schema;
    use crate::usable::{Skipped, usable};
    use crate::{Example, Id, Kind, Target, Task, TrainOptions};

    /// Unless it `reads_capitals`, every word of the test is unknown to it.
    fn backbone(reads_capitals: bool) -> Arc<Encoder> {
        let folder = tempfile::tempdir().unwrap();
        hedgerow_fixtures::text_backbone(&folder);
        let file = folder.path().join("tokenizer.json");
        let tokenizer = std::fs::read_to_string(&file).unwrap();
        let changed = tokenizer.replace("\"lowercase\":true", &format!("\"lowercase\":{reads_capitals}"));
        std::fs::write(file, changed).unwrap();
        let spec = EncoderSpec::Transformer(TextBackboneSpec::Named(folder.path().to_str().unwrap().into()));
        open(&spec, &[&"text".into()], &mut Vec::new(), &Monitor::default()).unwrap().into()
    }

    #[test]
    fn an_encoder_that_cannot_tell_the_classes_apart_is_not_chosen_alone() {
        let example = |row: u64| {
            let class = ["GOOD", "BAD"][row as usize % 2];
            Example::new(Id::Row(row), format!("{class} {class} X{row}"), Target::Class(class.into()))
        };
        let schema = Schema::new(Kind::Text, Task::Class, vec!["label".into()]);
        let dataset = Dataset { schema, examples: (1..=40).map(example).collect(), notes: Vec::new() };
        let (monitor, all) = (&Monitor::default(), Vec::from_iter(&dataset.examples));
        let recipe = Recipe::new(&dataset, &TrainOptions::default()).unwrap();
        let usable = usable(&all, &dataset, 0, &mut Skipped { monitor, count: 0 }).unwrap();
        let [blind, seeing] = [false, true].map(backbone);
        for (smaller, larger) in [(&blind, &seeing), (&seeing, &blind)] {
            let mut encoders =
                Encoders { frozen: smaller.clone(), tunable: Some(larger.clone()), revisions: Vec::new() };
            encoders.choose(&dataset, &usable, &recipe, monitor).unwrap();
            assert!(!Arc::ptr_eq(&encoders.frozen, &blind));
        }
    }
}
