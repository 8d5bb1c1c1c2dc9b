//! The saved form of backbones, their transformers and their tokenisers.

use hedgerow_nn::transformer::{Affine, Layer, Norm, Transformer, Weights};

use super::unigram::Unigram;
use super::{ImageBackbone, Preprocessor, TextBackbone, TokenTable, Tokenizer};
use crate::data::{Error, Result};
use crate::format::{Reader, Record};

fn unusable(from: &Reader, cause: impl std::fmt::Display) -> Error {
    from.invalid(format!("is unusable: {cause}"))
}

impl TextBackbone {
    pub fn save(&self) -> Record<'_> {
        Record::new()
            .with("name", &self.name)
            .with("tokenizer", self.tokenizer.save())
            .with("words", &self.words)
            .with("positions", &self.positions)
            .with("transformer", save_transformer(&self.transformer))
    }

    pub fn load(from: Reader) -> Result<Self> {
        // Parsing the one and packing the other take most of a cold start.
        let (tokenizer, transformer) = rayon::join(
            || Tokenizer::load(from.part("tokenizer")),
            || load_transformer(from.part("transformer")),
        );
        let backbone = Self {
            name: from.get("name")?,
            tokenizer: tokenizer?,
            words: from.matrix("words", .., ..)?,
            positions: from.matrix("positions", .., ..)?,
            transformer: transformer?,
        };
        backbone.checked().map_err(|cause| unusable(&from, cause))
    }
}

impl ImageBackbone {
    pub fn save(&self) -> Record<'_> {
        Record::new()
            .with("name", &self.name)
            .with("side", &self.side)
            .with("image_mean", &self.preprocessor.image_mean)
            .with("image_std", &self.preprocessor.image_std)
            .with("projection", &self.projection)
            .with("projection_bias", &self.projection_bias)
            .with("class", &self.class)
            .with("positions", &self.positions)
            .with("transformer", save_transformer(&self.transformer))
    }

    pub fn load(from: Reader) -> Result<Self> {
        let backbone = Self {
            name: from.get("name")?,
            side: from.get("side")?,
            preprocessor: Preprocessor {
                image_mean: from.get("image_mean")?,
                image_std: from.get("image_std")?,
            },
            projection: from.matrix("projection", .., ..)?,
            projection_bias: from.matrix("projection_bias", .., ..)?,
            class: from.matrix("class", .., ..)?,
            positions: from.matrix("positions", .., ..)?,
            transformer: load_transformer(from.part("transformer"))?,
        };
        backbone.checked().map_err(|cause| unusable(&from, cause))
    }
}

impl TokenTable {
    pub fn save(&self) -> Record<'_> {
        Record::new()
            .with("name", &self.name)
            .with("tokenizer", self.tokenizer.save())
            .with("codes", &self.codes)
            .with("steps", &self.steps)
            .with("opening_width", &self.opening_width)
    }

    pub fn load(from: Reader) -> Result<Self> {
        let table = Self {
            name: from.get("name")?,
            tokenizer: Tokenizer::load(from.part("tokenizer"))?,
            codes: from.matrix("codes", .., 1..)?,
            steps: from.matrix("steps", .., 1)?,
            opening_width: from.get::<Option<_>>("opening_width")?.unwrap_or(0),
            idle: Default::default(),
        };
        table.checked().map_err(|cause| unusable(&from, cause))
    }
}

impl Tokenizer {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("definition", &self.definition)
            .with("unigram", self.unigram.as_ref().map(Unigram::save))
    }

    fn load(from: Reader) -> Result<Self> {
        Self::from_parts(from.matrix("definition", 1, ..)?, from.optional("unigram", Unigram::load)?)
            .map_err(|cause| unusable(&from, cause))
    }
}

impl Unigram {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("text", &self.text)
            .with("bounds", &self.bounds)
            .with("scores", &self.scores)
            .with("sorted", &self.sorted)
            .with("unknown", &self.unknown)
            .with("unknown_score", &self.unknown_score)
    }

    fn load(from: Reader) -> Result<Self> {
        let scores = from.matrix("scores", 1, ..)?;
        Ok(Self {
            text: from.matrix("text", 1, ..)?,
            bounds: from.matrix("bounds", 1, scores.columns() + 1)?,
            sorted: from.matrix("sorted", 1, scores.columns())?,
            scores,
            unknown: from.get("unknown")?,
            unknown_score: from.get("unknown_score")?,
        })
    }
}

fn save_transformer(transformer: &Transformer) -> Record<'_> {
    let weights = transformer.weights();
    Record::new()
        .with("heads", &weights.heads)
        .with("epsilon", &weights.epsilon)
        .with("normalise_stream", &weights.normalise_stream)
        .with_each("layers", weights.layers.iter().map(save_layer))
        .with("last_norm", save_norm(&weights.last_norm))
}

/// The transformer checks the shapes of its weights against each other.
fn load_transformer(from: Reader) -> Result<Transformer> {
    let weights = Weights {
        heads: from.positive("heads")?,
        epsilon: from.within("epsilon", 0.0..)?,
        normalise_stream: from.get("normalise_stream")?,
        layers: from.each("layers", 1.., load_layer)?,
        last_norm: load_norm(from.part("last_norm"))?,
    };
    Transformer::try_from(weights).map_err(|cause| unusable(&from, cause))
}

fn save_layer(layer: &Layer) -> Record<'_> {
    Record::new()
        .with("attention_norm", save_norm(&layer.attention_norm))
        .with("query", save_affine(&layer.query))
        .with("key", save_affine(&layer.key))
        .with("value", save_affine(&layer.value))
        .with("merge", save_affine(&layer.merge))
        .with("feed_norm", save_norm(&layer.feed_norm))
        .with("expand", save_affine(&layer.expand))
        .with("contract", save_affine(&layer.contract))
}

fn load_layer(from: Reader) -> Result<Layer> {
    Ok(Layer {
        attention_norm: load_norm(from.part("attention_norm"))?,
        query: load_affine(from.part("query"))?,
        key: load_affine(from.part("key"))?,
        value: load_affine(from.part("value"))?,
        merge: load_affine(from.part("merge"))?,
        feed_norm: load_norm(from.part("feed_norm"))?,
        expand: load_affine(from.part("expand"))?,
        contract: load_affine(from.part("contract"))?,
    })
}

fn save_affine(affine: &Affine) -> Record<'_> {
    Record::new().with("weights", &affine.weights).with("bias", &affine.bias)
}

fn load_affine(from: Reader) -> Result<Affine> {
    Ok(Affine { weights: from.matrix("weights", .., ..)?, bias: from.matrix("bias", .., ..)? })
}

fn save_norm(norm: &Norm) -> Record<'_> {
    Record::new().with("scale", &norm.scale).with("shift", &norm.shift)
}

fn load_norm(from: Reader) -> Result<Norm> {
    Ok(Norm { scale: from.matrix("scale", .., ..)?, shift: from.matrix("shift", .., ..)? })
}
