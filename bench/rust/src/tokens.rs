//! Examples as the networks read them.

use hedgerow::bench::{Labelled, open_image, open_text};
use hedgerow::{Error, Example, Input, Monitor, Result};
use hedgerow_core::encode::picture::Pixels;
use hedgerow_core::encode::{Features, Layout, SeriesEncoder, TokenValues, Tokens, regions};
use hedgerow_nn::Matrix;

/// Where token vectors come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// Pixels, or the values of a series.
    Raw,
    /// A text backbone's last layer.
    Layers(&'a str),
    /// So many values of each row of a text backbone's input table, which stands in for GloVe.
    Table(&'a str, usize),
    /// An image backbone's patches, at this image size.
    Patches(&'a str, usize),
}

/// The tokens of `examples`. Raw inputs are scaled as the first `fitted` of them call for.
pub fn tokens(examples: &[&Example], fitted: usize, source: Source) -> Result<Vec<Tokens>> {
    let (mut texts, mut images, mut series, monitor) =
        (Vec::new(), Vec::new(), Vec::new(), Monitor::default());
    for example in examples {
        match &example.input {
            Input::Text(text) => texts.push(text),
            Input::Image(image) => images.push(image),
            Input::Series(values) => series.push(values),
            Input::Vector(_) => return Err(Error::data("vectors have no tokens")),
        }
    }
    let of_text = |text, vectors, spans| Tokens {
        values: TokenValues::Vectors(vectors),
        layout: Layout::Text { spans, breaks: regions::breaks(text) },
    };
    let features: Vec<Result<Features>> = match source {
        Source::Raw if series.is_empty() => Pixels::fit(&images[..fitted], None)?.encode(&images, true),
        Source::Raw => SeriesEncoder::fit(&series[..fitted], 64, 0)?.encode(&series, true),
        Source::Patches(name, size) => open_image(name, size, &monitor)?.0.encode(&images, true),
        Source::Layers(name) => {
            let plain = Vec::from_iter(texts.iter().map(|text| text.text.as_str()));
            let encoded = open_text(name, &monitor)?.0.encode(&plain, true);
            return Ok(encoded
                .into_iter()
                .zip(texts)
                .map(|(it, text)| of_text(text, it.vectors, it.spans))
                .collect());
        }
        Source::Table(name, width) => {
            let backbone = open_text(name, &monitor)?.0;
            let look_up = texts.into_iter().map(|text| {
                let (ids, spans) = backbone.tokenize(&text.text);
                of_text(text, backbone.embed(&ids).resized(ids.len(), width), spans)
            });
            return Ok(look_up.collect());
        }
    };
    features.into_iter().filter_map(|features| features.map(|it| it.tokens).transpose()).collect()
}

/// Examples of equal weight, each in a group of its own.
pub fn labelled<'a>(tokens: impl IntoIterator<Item = &'a Tokens>, targets: Matrix) -> Labelled<'a> {
    let (weights, groups) = (vec![1.0; targets.rows()], (0..targets.rows() as u64).collect());
    Labelled { tokens: tokens.into_iter().collect(), targets, weights, groups }
}
