//! Opens the encoders that a preset calls for, and chooses among them.

use std::sync::Arc;
use std::time::Instant;

use hedgerow_nn::Matrix;

use super::prepare::Usable;
use super::{EncodedDataset, Method, TrainOptions};
use crate::encode::{Backbone, Encoder, EncoderOptions, Pair};
use crate::neighbours::{FeatureSpace, least_error};
use crate::read::Dataset;
use crate::{Input, Monitor, Preset, Result};

/// The most multiplications for encoding all examples with the larger encoder: under two minutes on two cores.
const LARGER_WORK: f64 = 7e13;
/// The share of a time limit that stands in for it.
const LARGER_SHARE: f32 = 0.25;
/// A trial has at most this many examples, and this share of those that the larger encoder can afford.
const TRIAL_ROWS: usize = 1024;
const TRIAL_SHARE: f64 = 0.1;

/// The encoders of one training.
pub(crate) struct Encoders {
    pub frozen: Arc<Encoder>,
    /// The backbone to fine-tune, if any.
    pub tunable: Option<Arc<Encoder>>,
}

impl Encoders {
    pub(super) fn open(inputs: &[&Input], options: &TrainOptions, monitor: &Monitor) -> Result<Self> {
        let own = Arc::new(Encoder::fit(inputs, &options.encoder(), monitor)?);
        if options.preset != Preset::Best || options.method != Method::Blend || own.pretrained().is_none() {
            return Ok(Self { frozen: own, tunable: None });
        }
        let frozen = match options.backbone {
            Backbone::Auto => {
                let usual = EncoderOptions { preset: Preset::Default, ..options.encoder() };
                Arc::new(Encoder::fit(inputs, &usual, &monitor.without_notes())?)
            }
            _ => own.clone(),
        };
        Ok(Self { frozen, tunable: Some(own) })
    }

    /// Makes the frozen encoder the smaller, the larger or both: whichever the neighbourhood does best with on
    /// the first of `pending`. A set too large for the larger encoder keeps the smaller.
    pub(super) fn choose(
        &mut self,
        (dataset, pending): (&Dataset, &[Usable]),
        options: &TrainOptions,
        monitor: &Monitor,
    ) -> Result<()> {
        let Some(larger) = self.tunable.clone().filter(|it| !Arc::ptr_eq(it, &self.frozen)) else {
            return Ok(());
        };
        let inputs: Vec<&Input> = pending.iter().map(|it| &it.example.input).collect();
        let deadline =
            options.time_limit.and_then(|limit| Instant::now().checked_add(limit.mul_f32(LARGER_SHARE)));
        let affordable = larger.affordable_inputs(&inputs, LARGER_WORK, &monitor.until(deadline));
        if affordable < inputs.len() as f64 {
            return Ok(());
        }
        let sample = &inputs[..inputs.len().min(TRIAL_ROWS).min((TRIAL_SHARE * affordable).ceil() as usize)];
        let pair = Arc::new(Encoder::Pair(Pair { smaller: self.frozen.clone(), larger: larger.clone() }));
        monitor.stage("Choosing the encoders", sample.len());
        let (mut kept, mut pooled) = (Vec::new(), Vec::new());
        for batch in pair.batches(sample) {
            let encoded = pending[batch.clone()].iter().zip(pair.encode(&sample[batch.clone()], false));
            for (example, features) in encoded.filter_map(|(example, it)| Some((example, it.ok()?))) {
                kept.push(example);
                pooled.push(features.pooled);
            }
            monitor.advance(batch.len())?;
        }
        // The pair's features are the smaller's and then the larger's, so one pass serves all three.
        let Some(all) = pooled.first().map(Vec::len) else { return Ok(()) };
        let own = self.frozen.emphasis().map_or(0, |emphasis| emphasis.len());
        let mut least = f64::INFINITY;
        for (candidate, columns) in [(self.frozen.clone(), 0..own), (larger, own..all), (pair, 0..all)] {
            let features = Matrix::from_rows(columns.len(), pooled.iter().map(|row| &row[columns.clone()]));
            let space = FeatureSpace::fit(&features, candidate.emphasis());
            let encoded = (space.place(features), Vec::new());
            let (trial, quiet) = (Self { frozen: candidate.clone(), tunable: None }, monitor.quietly());
            // A sample may lack what the whole set has, such as one of the ratings.
            let error =
                EncodedDataset::assemble(dataset, &kept, (trial, space), encoded, options, quiet.clone())
                    .and_then(|it| least_error(&it.points, it.outputs.task, &quiet));
            if let Some(error) = error.ok().filter(|&error| error < least) {
                (least, self.frozen) = (error, candidate);
            }
        }
        monitor.advance(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::Schema;
    use crate::train::{Skipped, usable};
    use crate::{Example, Id, Kind, Target, Task};

    /// Unless it `reads_capitals`, every word of the test is unknown to it.
    fn backbone(reads_capitals: bool) -> Arc<Encoder> {
        let folder = tempfile::tempdir().unwrap();
        hedgerow_fixtures::text_backbone(&folder);
        let file = folder.path().join("tokenizer.json");
        let tokenizer = std::fs::read_to_string(&file).unwrap();
        let changed = tokenizer.replace("\"lowercase\":true", &format!("\"lowercase\":{reads_capitals}"));
        std::fs::write(file, changed).unwrap();
        let options =
            TrainOptions { backbone: Backbone::from(folder.path().to_str().unwrap()), ..Default::default() };
        Encoder::fit(&[&"text".into()], &options.encoder(), &Monitor::default()).unwrap().into()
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
        let pending = usable(&all, &dataset, 0, &mut Skipped { monitor, count: 0 }).unwrap();
        let [blind, seeing] = [false, true].map(backbone);
        for (smaller, larger) in [(&blind, &seeing), (&seeing, &blind)] {
            let mut encoders = Encoders { frozen: smaller.clone(), tunable: Some(larger.clone()) };
            encoders.choose((&dataset, &pending), &TrainOptions::default(), monitor).unwrap();
            assert!(!Arc::ptr_eq(&encoders.frozen, &blind));
        }
    }
}
