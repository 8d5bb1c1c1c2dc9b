//! Two pretrained encoders side by side.

use std::sync::Arc;

use super::{Encoder, Features};
use crate::progress::Progress;
use crate::{Input, Result};

/// Pooled features come from both encoders, and tokens from the larger.
pub struct Pair {
    pub smaller: Arc<Encoder>,
    pub larger: Arc<Encoder>,
}

impl Pair {
    pub fn name(&self) -> String {
        format!("{} and {}", self.smaller.name(), self.larger.name())
    }

    /// Each encoder gets half of a distance.
    pub fn emphasis(&self) -> Option<Vec<f32>> {
        let half = |encoder: &Encoder| {
            let emphasis = encoder.emphasis()?;
            let length = hedgerow_nn::math::dot(&emphasis, &emphasis).sqrt();
            Some(Vec::from_iter(emphasis.iter().map(|weight| weight / length)))
        };
        Some([half(&self.smaller)?, half(&self.larger)?].concat())
    }

    pub fn encode(
        &self,
        inputs: &[&Input],
        keep_tokens: bool,
        progress: &dyn Progress,
    ) -> Result<Vec<Result<Features>>> {
        let join = |(smaller, larger): (Result<Features>, Result<Features>)| {
            let (smaller, larger) = (smaller?, larger?);
            Ok(Features { pooled: [smaller.pooled, larger.pooled].concat(), ..larger })
        };
        let smaller = self.smaller.try_encode(inputs, false, progress)?;
        Ok(smaller
            .into_iter()
            .zip(self.larger.try_encode(inputs, keep_tokens, progress)?)
            .map(join)
            .collect())
    }
}
