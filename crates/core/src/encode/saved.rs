//! The saved form of encoders. A file lists each once, and whatever uses one holds its id.

use std::sync::Arc;

use hedgerow_nn::Matrix;

use super::backbone::{ImageBackbone, TextBackbone, TokenTable};
use super::ngrams::Vocabulary;
use super::picture::{Colour, Pixels};
use super::{Encoder, Layout, Pair, SeriesEncoder, TextEncoder, TokenValues, Tokens, WordTable};
use crate::Result;
use crate::format::{Field, Reader, Record, words};

/// Far above any real word vector. A table with no words has no bytes that would bound its width.
const WIDEST_WORD_VECTOR: usize = 1 << 20;

words!(Colour { Grey => "grey", Rgb => "rgb" });

/// The encoders of one file, by id.
pub struct Encoders(Vec<Arc<Encoder>>);

impl Encoders {
    /// Loads the encoders of the file that `from` is a part of.
    pub fn load(from: &Reader) -> Result<Self> {
        let mut encoders = Self(Vec::new());
        from.each_encoder(|from| {
            let encoder = Encoder::load(from, &encoders)?;
            encoders.0.push(encoder.into());
            Ok(())
        })?;
        Ok(encoders)
    }

    /// The encoder whose id is the field `key`.
    pub fn get(&self, from: &Reader, key: &str) -> Result<Arc<Encoder>> {
        Ok(self.0[from.within(key, 0..self.0.len())?].clone())
    }
}

impl Encoder {
    /// A field that holds this encoder's id, for [`Encoders::get`].
    pub fn save(&self) -> Field<'_> {
        Field::encoder(match self {
            Self::Text(encoder) => match &**encoder {
                TextEncoder::Pretrained(backbone) => backbone.save().variant("text_backbone"),
                TextEncoder::Table(table) => table.save().variant("token_table"),
                TextEncoder::WordVectors(table) => table.save().variant("word_vectors"),
                TextEncoder::Hashes(vocabulary) => vocabulary.save().variant("hashed_words"),
            },
            Self::Image(backbone) => backbone.save().variant("image_backbone"),
            Self::Pixels(pixels) => pixels.save().variant("pixels"),
            Self::Series(encoder) => encoder.save().variant("series"),
            Self::Vector { width } => Record::new().variant("vector").with("width", width),
            Self::Pair(pair) => pair.save().variant("pair"),
        })
    }

    fn load(from: Reader, earlier: &Encoders) -> Result<Self> {
        let text = |encoder: TextEncoder| Self::Text(encoder.into());
        Ok(match from.variant() {
            "text_backbone" => text(TextEncoder::Pretrained(TextBackbone::load(from)?.into())),
            "token_table" => text(TextEncoder::Table(TokenTable::load(from)?.into())),
            "word_vectors" => text(TextEncoder::WordVectors(WordTable::load(from)?)),
            "hashed_words" => text(TextEncoder::Hashes(Vocabulary::load(from)?)),
            "image_backbone" => Self::Image(ImageBackbone::load(from)?.into()),
            "pixels" => Self::Pixels(Pixels::load(from)?),
            "series" => Self::Series(SeriesEncoder::load(from)?),
            "vector" => Self::Vector { width: from.positive("width")? },
            "pair" => Self::Pair(Pair::load(from, earlier)?),
            _ => return Err(from.unknown_variant()),
        })
    }
}

impl Pair {
    fn save(&self) -> Record<'_> {
        Record::new().with("smaller", self.smaller.save()).with("larger", self.larger.save())
    }

    fn load(from: Reader, earlier: &Encoders) -> Result<Self> {
        let pair = Self { smaller: earlier.get(&from, "smaller")?, larger: earlier.get(&from, "larger")? };
        let is_backbone = |half: &Encoder| !matches!(half, Encoder::Pair(_)) && half.pretrained().is_some();
        from.ensure(
            is_backbone(&pair.smaller)
                && is_backbone(&pair.larger)
                && pair.smaller.kind() == pair.larger.kind(),
            "is not two backbones for one kind of input",
        )?;
        Ok(pair)
    }
}

impl WordTable {
    fn save(&self) -> Record<'_> {
        Record::new().with("hashes", &self.hashes).with("vectors", &self.vectors)
    }

    fn load(from: Reader) -> Result<Self> {
        let hashes = from.matrix("hashes", .., 1)?;
        from.ensure(hashes.values().is_sorted(), "has hashes that do not ascend")?;
        Ok(Self { vectors: from.matrix("vectors", hashes.rows(), 1..=WIDEST_WORD_VECTOR)?, hashes })
    }
}

impl Vocabulary {
    pub(crate) fn save(&self) -> Record<'_> {
        Record::new().with("hashes", &self.hashes).with("rarities", &self.rarities)
    }

    pub(crate) fn load(from: Reader) -> Result<Self> {
        let hashes = from.matrix("hashes", .., 1)?;
        Ok(Self {
            rarities: from.matrix("rarities", hashes.rows() + 1, 1)?,
            hashes,
            index: Default::default(),
        })
    }
}

impl Pixels {
    fn save(&self) -> Record<'_> {
        Record::new().with("rows", &self.rows).with("columns", &self.columns).with("colour", &self.colour)
    }

    fn load(from: Reader) -> Result<Self> {
        Ok(Self {
            rows: from.positive("rows")?,
            columns: from.positive("columns")?,
            colour: from.get("colour")?,
        })
    }
}

impl Tokens {
    pub fn save(&self) -> Record<'_> {
        let record = match &self.values {
            TokenValues::Vectors(vectors) => Record::new().with("vectors", vectors),
            TokenValues::Hashes(hashes) => Record::new().with_column("hashes", hashes.iter().copied()),
        };
        match &self.layout {
            Layout::Text { spans, breaks } => {
                let spans = Matrix::from_rows(2, spans.iter().map(|span| [span.start, span.end]));
                record.variant("text").with("spans", spans).with("breaks", breaks)
            }
            Layout::Steps => record.variant("steps"),
            Layout::Grid { rows, columns } => {
                record.variant("grid").with("rows", rows).with("columns", columns)
            }
        }
    }

    /// Tokens such as `encoder` gives.
    pub fn load(from: Reader, encoder: &Encoder) -> Result<Self> {
        let values = match encoder.token_width() {
            Some(width) => TokenValues::Vectors(from.matrix("vectors", .., width)?),
            None => TokenValues::Hashes(from.column("hashes", ..)?),
        };
        let count = values.count();
        let layout = match from.variant() {
            "text" => Layout::Text {
                spans: from.matrix("spans", count, 2)?.iter_rows().map(|ends| ends[0]..ends[1]).collect(),
                breaks: from.get("breaks")?,
            },
            "steps" => Layout::Steps,
            "grid" => {
                let (rows, columns) = (from.get("rows")?, from.get("columns")?);
                from.ensure(usize::checked_mul(rows, columns) == Some(count), "does not fill its grid")?;
                Layout::Grid { rows, columns }
            }
            _ => return Err(from.unknown_variant()),
        };
        Ok(Self { values, layout })
    }
}
