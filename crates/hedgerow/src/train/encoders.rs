//! Opens the encoders that a preset calls for, and chooses among them.

use std::sync::Arc;
use std::time::Instant;

use super::prepare::Pending;
use super::{Method, Plan, Prepared, TrainOptions};
use crate::encode::{Backbone, Encoder, EncoderOptions, Pair};
use crate::neighbours::least_error;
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
        (dataset, pending): (&Dataset, &[Pending]),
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
        let sample =
            &pending[..pending.len().min(TRIAL_ROWS).min((TRIAL_SHARE * affordable).ceil() as usize)];
        let pair = Encoder::Pair(Pair { smaller: self.frozen.clone(), larger: larger.clone() });
        let candidates = [self.frozen.clone(), larger, Arc::new(pair)];
        monitor.stage("Choosing the encoders", candidates.len());
        let mut least = f64::INFINITY;
        for candidate in candidates {
            let (trial, quiet) = (Self { frozen: candidate.clone(), tunable: None }, monitor.quietly());
            // A sample may lack what the whole set has, such as one of the ratings.
            let error = Prepared::encode((dataset, sample), trial, options, &Plan::default(), [&quiet; 2])
                .and_then(|it| least_error(&it.points, it.outputs.task, &quiet));
            monitor.advance(1)?;

            if let Some(error) = error.ok().filter(|&error| error < least) {
                (least, self.frozen) = (error, candidate);
            }
        }
        Ok(())
    }
}
