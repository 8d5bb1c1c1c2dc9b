//! The saved form of the frozen branches.
//!
//! A network is saved as its hyperparameters and one row of weights. Loading builds the layers as training
//! did, without values, and checks that they take exactly that row. So the order in which a network builds its
//! layers is a part of the format.

use hedgerow_nn::layers::{Dense, FILTER_BLOCK, Initialiser, Size};
use hedgerow_nn::loss::Loss;
use hedgerow_nn::transformer::Adapters;

use super::Branch;
use super::idn::{Cnn, CnnShape, Idn, StoredResponses};
use super::lora::Lora;
use super::network::{Body, InputLayer, Network};
use super::ngrams::{LANES, Linear, TokenNgrams};
use super::regional::{Regional, RegionalBody, RegionalShape};
use super::token_cnn::{PooledConvolution, TokenCnn};
use crate::data::{Kind, MOST_CLASSES, Result};
use crate::encode::ngrams::Vocabulary;
use crate::encode::{Encoder, Encoders, Pretrained};
use crate::format::{Reader, Record};

/// The most filters, units or neighbours. It is far above what training uses, and keeps products of sizes from
/// overflowing before they are compared with the weights.
const MOST_UNITS: usize = 1 << 12;
/// The same for a side of a kernel, or of the grid that a map is pooled into.
const LONGEST_SIDE: usize = 1 << 6;

/// The parts of a model that a branch is loaded to fit.
pub(crate) struct BranchContext<'a> {
    pub encoder: &'a Encoder,
    pub encoders: &'a Encoders,
    pub loss: Loss,
}

impl Branch {
    pub(crate) fn save(&self) -> Record<'_> {
        match self {
            Self::Regional(network) => network.save().variant("regional"),
            Self::Lexical(network) => network.save().variant("lexical"),
            Self::Idn(network) => network.save().variant("idn"),
            Self::Ngrams(linear) => linear.save().variant("ngrams"),
            Self::TokenNgrams(branch) => branch.linear.save().variant("token_ngrams"),
            Self::TokenCnn(branch) => branch.network.save(Record::new()).variant("token_cnn"),
            Self::Lora(lora) => lora.save().variant("lora"),
        }
    }

    pub(crate) fn load(from: Reader, context: &BranchContext) -> Result<Self> {
        let encoder = context.encoder;
        let suits_encoder = match from.variant() {
            "lexical" => matches!(encoder.pretrained(), Some(Pretrained::Text(_))),
            "ngrams" => encoder.kind() == Kind::Text,
            "token_ngrams" | "token_cnn" => encoder.table().is_some(),
            _ => true,
        };
        from.ensure(suits_encoder, "cannot read what the encoder gives")?;
        let token_width = encoder.token_width();
        Ok(match from.variant() {
            "regional" => Self::Regional(Regional::load(from, token_width)?),
            "lexical" => Self::Lexical(Regional::load(from, token_width)?),
            "idn" => Self::Idn(Idn::load(from, token_width, context.loss)?.into()),
            "ngrams" => Self::Ngrams(Linear::load(from)?),
            "token_ngrams" => Self::TokenNgrams(TokenNgrams::new(Linear::load(from)?)),
            "token_cnn" => Self::TokenCnn(TokenCnn::load(from, token_width)?),
            "lora" => Self::Lora(Lora::load(from, context)?),
            _ => return Err(from.unknown_variant()),
        })
    }
}

impl<B: Body> Network<B> {
    /// `body` holds the body's hyperparameters.
    fn save<'a>(&'a self, body: Record<'a>) -> Record<'a> {
        Record::new()
            .with("input_layer", self.input_layer.save())
            .with("body", body)
            .with("outputs", &self.head.outputs())
            .with("weights", &self.weights)
    }

    /// The network with the body that `build` lays out. Its output layer reads `extra` more values after the
    /// body's features.
    fn load(
        from: &Reader,
        token_width: Option<usize>,
        extra: usize,
        build: impl FnOnce(&mut Initialiser, &InputLayer) -> B,
    ) -> Result<Self> {
        let input_layer = InputLayer::load(from.part("input_layer"), token_width)?;
        let mut layout = Initialiser::layout_only();
        let body = build(&mut layout, &input_layer);
        let head = Dense::new(&mut layout, body.width() + extra, load_outputs(from)?, 0.0);
        Ok(Self { input_layer, body, head, weights: from.matrix("weights", 1, layout.count())? })
    }
}

fn load_outputs(from: &Reader) -> Result<usize> {
    from.within("outputs", 1..=MOST_CLASSES)
}

fn load_filters(from: &Reader) -> Result<usize> {
    let filters: usize = from.within("filters", 1..=MOST_UNITS)?;
    from.ensure(filters.is_multiple_of(FILTER_BLOCK), "has a number of filters that fills no whole block")?;
    Ok(filters)
}

impl InputLayer {
    fn save(&self) -> Record<'_> {
        match self {
            Self::Given { width, moments } => {
                Record::new().variant("given").with("width", width).with("moments", moments)
            }
            Self::Learned { hashes, table } => {
                Record::new().variant("learned").with("hashes", hashes).with("table", table)
            }
        }
    }

    fn load(from: Reader, token_width: Option<usize>) -> Result<Self> {
        match (from.variant(), token_width) {
            ("given", Some(width)) => {
                let moments = from.matrix("moments", 2, width..)?;
                from.ensure(moments.columns().is_multiple_of(width), "has moments of another width")?;
                Ok(Self::Given { width: from.within("width", width..=width)?, moments })
            }
            ("learned", None) => {
                let hashes = from.matrix("hashes", 1, ..)?;
                from.ensure(hashes.values().is_sorted(), "has hashes that do not ascend")?;
                Ok(Self::Learned { table: from.matrix("table", hashes.columns() + 1, 1..)?, hashes })
            }
            _ => Err(from.invalid("cannot read the encoder's tokens")),
        }
    }
}

impl Regional {
    fn save(&self) -> Record<'_> {
        let shape = self.network.body.shape();
        let body = Record::new()
            .with("depth", &shape.depth)
            .with("filters", &shape.filters)
            .with("hidden", &shape.hidden)
            .with("attention", &shape.attention);
        self.network.save(body)
    }

    fn load(from: Reader, token_width: Option<usize>) -> Result<Self> {
        let body = from.part("body");
        let shape = RegionalShape {
            depth: body.get("depth")?,
            filters: load_filters(&body)?,
            hidden: body.within("hidden", 1..=MOST_UNITS)?,
            attention: body.get("attention")?,
        };
        let build = |layout: &mut _, input_layer: &_| RegionalBody::new(layout, input_layer, shape);
        Ok(Self { network: Network::load(&from, token_width, 0, build)? })
    }
}

impl TokenCnn {
    fn load(from: Reader, token_width: Option<usize>) -> Result<Self> {
        Network::load(&from, token_width, 0, PooledConvolution::new).map(Self::new)
    }
}

impl Idn {
    pub(crate) fn save(&self) -> Record<'_> {
        Record::new()
            .with("network", self.network.save(self.network.body.shape.save()))
            .with("keys", &self.neighbourhood.keys)
            .with("responses", &self.neighbourhood.responses)
            .with("neighbours", &self.neighbourhood.neighbours)
    }

    pub(crate) fn load(from: Reader, token_width: Option<usize>, loss: Loss) -> Result<Self> {
        let network = from.part("network");
        let (shape, outputs) = (CnnShape::load(network.part("body"))?, load_outputs(&network)?);
        let build = |layout: &mut _, input_layer: &_| Cnn::with_shape(layout, input_layer, shape);
        let network = Network::load(&network, token_width, StoredResponses::map_width(loss, outputs), build)?;
        let keys = from.matrix("keys", .., network.body.width())?;
        let neighbourhood = StoredResponses {
            responses: from.matrix("responses", keys.rows(), outputs)?,
            keys,
            neighbours: from.within("neighbours", ..=MOST_UNITS)?,
            loss,
        };
        Ok(Self { network, neighbourhood })
    }
}

impl CnnShape {
    fn save(self) -> Record<'static> {
        let size = |size: Size| Record::new().with("rows", &size.rows).with("columns", &size.columns);
        let convolution =
            |(kernel, filters)| Record::new().with("kernel", size(kernel)).with("filters", filters);
        Record::new()
            .with_each("convolutions", self.kernels.into_iter().zip(&self.filters).map(convolution))
            .with("cells", size(self.cells))
    }

    fn load(from: Reader) -> Result<Self> {
        let size = |from: Reader| -> Result<Size> {
            Ok(Size {
                rows: from.within("rows", 1..=LONGEST_SIDE)?,
                columns: from.within("columns", 1..=LONGEST_SIDE)?,
            })
        };
        let convolutions = from.each("convolutions", 3, |from| {
            let kernel = size(from.part("kernel"))?;
            from.ensure(kernel.area() % 2 == 1, "has a kernel with no middle")?;
            Ok((kernel, load_filters(&from)?))
        })?;
        Ok(Self {
            kernels: std::array::from_fn(|at| convolutions[at].0),
            filters: std::array::from_fn(|at| convolutions[at].1),
            cells: size(from.part("cells"))?,
        })
    }
}

impl Linear {
    fn save(&self) -> Record<'_> {
        Record::new().with("vocabulary", self.vocabulary.save()).with("weights", &self.weights)
    }

    fn load(from: Reader) -> Result<Self> {
        let vocabulary = Vocabulary::load(from.part("vocabulary"))?;
        Ok(Self { weights: from.matrix("weights", vocabulary.len() + 1 + LANES, 1..)?, vocabulary })
    }
}

impl Lora {
    fn save(&self) -> Record<'_> {
        Record::new()
            .with("backbone", self.backbone.save())
            .with("rank", &self.adapters.rank())
            .with("gains", &self.adapters.gains())
            .with("centre", &self.centre)
            .with("scale", &self.scale)
            .with("outputs", &self.head.outputs())
            .with("weights", &self.weights)
    }

    fn load(from: Reader, context: &BranchContext) -> Result<Self> {
        let backbone = context.encoders.get(&from, "backbone")?;
        let network = (backbone.pretrained().filter(|_| backbone.kind() == context.encoder.kind()))
            .ok_or_else(|| from.invalid("tunes no backbone for this kind of input"))?
            .transformer();
        let gains = from.list("gains", 1..=network.layers())?;
        let mut layout = Initialiser::layout_only();
        let adapters =
            Adapters::with_gains(&mut layout, network, &gains, from.within("rank", 1..=MOST_UNITS)?);
        let summary_width = 2 * network.width();
        let head = Dense::new(&mut layout, summary_width, load_outputs(&from)?, 0.0);
        Ok(Self {
            adapters,
            centre: from.matrix("centre", 1, summary_width)?,
            scale: from.get("scale")?,
            head,
            weights: from.matrix("weights", 1, layout.count())?,
            merged: Default::default(),
            backbone,
        })
    }
}
