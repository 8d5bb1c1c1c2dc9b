//! The saved form of the series encoder.

use super::kernels::{KERNELS, Kernels, Source, TAPS};
use super::scaling::Scaling;
use super::views::View;
use super::{SeriesEncoder, widest_dilation};
use crate::Result;
use crate::format::{Reader, Record, words};

/// The most values in a typical series of training. The zeros around any later input, however short, take up
/// to 12 bytes for each of them, and the file has no tensor of that size to vouch for the number.
const MOST_VALUES: usize = 1 << 27;

words!(View { Values => "values", Shape => "shape", Change => "change" });

impl SeriesEncoder {
    pub(crate) fn save(&self) -> Record<'_> {
        let [least, median, most] = &self.steps;
        Record::new()
            .with_each("channels", self.channels.iter().map(Scaling::save))
            .with("least_steps", least)
            .with("median_steps", median)
            .with("most_steps", most)
            .with("kernels", self.kernels.save())
    }

    pub(crate) fn load(from: Reader) -> Result<Self> {
        let channels = from.each("channels", 1.., Scaling::load)?;
        let median = from.within("median_steps", 1..=MOST_VALUES / channels.len())?;
        Ok(Self {
            steps: [from.within("least_steps", 1..=median)?, median, from.within("most_steps", median..)?],
            kernels: Kernels::load(from.part("kernels"), channels.len(), widest_dilation(median))?,
            channels,
        })
    }
}

impl Scaling {
    fn save(&self) -> Record<'_> {
        Record::new().with("knee", &self.knee).with("centre", &self.centre).with("spread", &self.spread)
    }

    fn load(from: Reader) -> Result<Self> {
        Ok(Self {
            knee: from.if_present("knee", |key| from.positive(key))?,
            centre: from.get("centre")?,
            spread: from.positive("spread")?,
        })
    }
}

impl Kernels {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with_each("sources", self.sources.iter().map(Source::save))
            .with("weights", &self.weights)
            .with("thresholds", &self.thresholds)
    }

    fn load(from: Reader, channels: usize, widest: usize) -> Result<Self> {
        let sources = from.each("sources", 1.., |source| Source::load(source, channels, widest))?;
        Ok(Self {
            weights: from.matrix("weights", sources.len(), KERNELS * TAPS)?,
            thresholds: from.matrix("thresholds", sources.len(), KERNELS)?,
            sources,
        })
    }
}

impl Source {
    fn save(&self) -> Record<'_> {
        let (channels, signs): (Vec<usize>, Vec<i8>) = self.mix.iter().copied().unzip();
        Record::new()
            .with("view", &self.view)
            .with("dilation", &self.dilation)
            .with("channels", &channels)
            .with("signs", &signs)
    }

    fn load(from: Reader, channels: usize, widest: usize) -> Result<Self> {
        let mixed: Vec<usize> = from.get("channels")?;
        from.ensure(mixed.iter().all(|&channel| channel < channels), "reads a channel that is not there")?;
        let signs = from.list("signs", mixed.len())?;
        Ok(Self {
            view: from.get("view")?,
            dilation: from.within("dilation", 1..=widest)?,
            mix: mixed.into_iter().zip(signs).collect(),
        })
    }
}
