//! The evidence for a model's answers.

use super::Model;
use crate::{Explanation, Input, Monitor, Result};

impl Model {
    /// Predicts one input and gives the evidence for its likeliest class or label, or its first rating.
    ///
    /// It costs a prediction for each phrase or column, about 50 for a series and 100 for a picture.
    pub fn explain(&self, input: &Input) -> Result<Explanation> {
        self.explain_output(input, None)
    }

    /// Like [`Self::explain`], with the evidence for `output` if one is named.
    pub fn explain_output(&self, input: &Input, output: Option<&str>) -> Result<Explanation> {
        self.explain_monitored(input, output, &Monitor::default())
    }

    /// Like [`Self::explain_output`], but `monitor` can interrupt it.
    pub fn explain_monitored(
        &self,
        input: &Input,
        output: Option<&str>,
        monitor: &Monitor,
    ) -> Result<Explanation> {
        let predictor = self.predictor()?;
        let chosen = output.map(|name| self.find_output(name)).transpose()?;
        predictor.explain(input, chosen, &self.schema().inputs, &monitor.quietly())
    }

    /// Fails if [`Self::explain_output`] would refuse every input: for masks, or an unknown `output`.
    pub fn check_explainable(&self, output: Option<&str>) -> Result<()> {
        self.predictor()?;
        output.map_or(Ok(()), |name| self.find_output(name).map(drop))
    }

    fn find_output(&self, name: &str) -> Result<usize> {
        const LISTED: usize = 12;
        let outputs = self.outputs();
        outputs.iter().position(|output| output == name).ok_or_else(|| {
            let more = if outputs.len() > LISTED { "; the model's `info` lists the rest" } else { "" };
            crate::Error::usage(format!("the model has no class, label or rating called {name:?}"))
                .with_help(format!("choose from {:?}{more}", &outputs[..outputs.len().min(LISTED)]))
        })
    }
}
