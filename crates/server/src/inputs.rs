//! Turns the `inputs` of a request into what the model takes.

use std::fmt;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use hedgerow::read::join_texts;
use hedgerow::{Image, Input, Kind, Model, Series};
use hedgerow_nn::Matrix;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};

use crate::failure::{Failure, Outcome};

/// The most inputs in one request.
pub(crate) const MAX_INPUTS: usize = 1024;
/// A list of series, each a list of channels, each a list of numbers.
const MAX_DEPTH: usize = 3;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The JSON that an input can be made of. A number takes 4 bytes here, where a `serde_json::Value` takes 72.
pub(crate) enum Given {
    Text(String),
    /// NaN stands for `null`.
    Number(f32),
    Numbers(Vec<f32>),
    List(Vec<Given>),
}

impl Given {
    /// How many lists lie around the first value.
    fn depth(&self) -> usize {
        match self {
            Self::Text(_) | Self::Number(_) => 0,
            Self::Numbers(_) => 1,
            Self::List(items) => 1 + items.first().map_or(0, Self::depth),
        }
    }
}

impl<'de> Deserialize<'de> for Given {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Parser { depth: 0 }.deserialize(deserializer)
    }
}

struct Parser {
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Parser {
    type Value = Given;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Given, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Parser {
    type Value = Given;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string, a number or a list")
    }

    fn visit_str<E>(self, text: &str) -> Result<Given, E> {
        Ok(Given::Text(text.to_owned()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Given, E> {
        match number as f32 {
            single if single.is_finite() => Ok(Given::Number(single)),
            _ => Err(E::custom(format!("{number:e} is beyond the limit of {:e}", f32::MAX))),
        }
    }

    fn visit_i64<E>(self, number: i64) -> Result<Given, E> {
        Ok(Given::Number(number as f32))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Given, E> {
        Ok(Given::Number(number as f32))
    }

    fn visit_unit<E>(self) -> Result<Given, E> {
        Ok(Given::Number(f32::NAN))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Given, A::Error> {
        if self.depth == MAX_DEPTH {
            return Err(de::Error::custom(format!("lists are nested deeper than the limit of {MAX_DEPTH}")));
        }
        let (mut numbers, mut others) = (Vec::new(), Vec::new());
        while let Some(item) = list.next_element_seed(Self { depth: self.depth + 1 })? {
            match item {
                Given::Number(number) => numbers.push(number),
                other => others.push(other),
            }
            if !numbers.is_empty() && !others.is_empty() {
                return Err(de::Error::custom("a list mixes numbers or nulls with strings or lists"));
            }
        }
        Ok(if numbers.is_empty() { Given::List(others) } else { Given::Numbers(numbers) })
    }
}

/// The inputs of one request.
pub(crate) struct Inputs {
    pub items: Vec<Input>,
    /// Whether the answer is a list too.
    pub is_list: bool,
}

/// What one input of a model looks like.
pub(crate) struct Shape {
    pub kind: Kind,
    /// The columns of a text, or the channels of a series.
    parts: usize,
}

impl Shape {
    pub fn of(model: &Model) -> Self {
        Self { kind: model.schema().kind, parts: model.input_width().unwrap_or(model.schema().inputs.len()) }
    }

    /// One input, or a list of them.
    pub fn inputs(&self, given: Given) -> Outcome<Inputs> {
        let depth_of_one = match self.kind {
            Kind::Image => 0,
            Kind::Text => usize::from(self.parts > 1),
            Kind::Vector => 1,
            Kind::Series => 1 + usize::from(self.parts > 1),
        };
        let is_list = given.depth() > depth_of_one;
        match given {
            Given::List(items) if items.is_empty() => Err(Failure::invalid("`inputs` is an empty list")),
            Given::List(items) if is_list => {
                Ok(Inputs { items: each("inputs", items, |item| self.input(item))?, is_list })
            }
            one => Ok(Inputs { items: vec![self.input(one)?], is_list: false }),
        }
    }

    pub fn input(&self, given: Given) -> Outcome<Input> {
        let input = match (self.kind, given) {
            (Kind::Text, Given::Text(text)) => Some(text.into()),
            (Kind::Text, Given::List(parts)) => joined(&parts),
            (Kind::Image, Given::Text(text)) => picture(&text),
            (Kind::Vector, Given::Numbers(values)) => Some(Input::Vector(values)),
            (Kind::Series, Given::List(channels)) => series(&channels),
            (Kind::Series, channel) => series(&[channel]),
            _ => None,
        };
        let wanted = match self.kind {
            Kind::Text => "a string",
            Kind::Image => "a file's content in base64 or a data: URL; paths and links are never followed",
            Kind::Series => "a list of numbers for each channel, all of one length, with null in gaps",
            Kind::Vector => "a list of numbers, with null where one is missing",
        };
        input.ok_or_else(|| Failure::invalid(format!("the model takes {} input: {wanted}", self.kind)))
    }
}

/// Converts the items of the list called `name`, or says which one is wrong.
pub(crate) fn each<T, U>(name: &str, items: Vec<T>, convert: impl Fn(T) -> Outcome<U>) -> Outcome<Vec<U>> {
    if items.len() > MAX_INPUTS {
        return Err(Failure::too_large(format!(
            "`{name}` has {} items; the limit is {MAX_INPUTS}",
            items.len()
        ))
        .with_help("send them in several requests"));
    }
    (0..).zip(items).map(|(index, item)| convert(item).map_err(|failure| failure.at(name, index))).collect()
}

fn joined(parts: &[Given]) -> Option<Input> {
    let texts =
        parts.iter().map(|part| if let Given::Text(text) = part { Some(text.as_str()) } else { None });
    Some(join_texts(texts.collect::<Option<Vec<_>>>()?).into())
}

fn picture(text: &str) -> Option<Input> {
    let encoded = text.strip_prefix("data:").map_or(Some(text), |url| Some(url.split_once(";base64,")?.1))?;
    // The `base64` command wraps its lines.
    let bytes = BASE64.decode(encoded.replace(['\r', '\n'], "")).ok()?;
    Some(Input::Image(Image::Bytes(bytes.into())))
}

fn series(channels: &[Given]) -> Option<Input> {
    let rows = channels.iter().map(|row| if let Given::Numbers(values) = row { Some(values) } else { None });
    let rows: Vec<_> = rows.collect::<Option<_>>()?;
    let steps = rows.first()?.len();
    let is_even = rows.iter().all(|row| row.len() == steps);
    is_even.then(|| Input::Series(Series { values: Matrix::from_rows(steps, rows) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many inputs `json` holds if it is a list of them, or the refusal.
    fn count(kind: Kind, parts: usize, json: &str) -> Result<Option<usize>, String> {
        let given = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let inputs = Shape { kind, parts }.inputs(given).map_err(|failure| failure.error)?;
        Ok(inputs.is_list.then_some(inputs.items.len()))
    }

    #[test]
    fn the_model_settles_whether_a_list_is_one_input_or_several() {
        for (kind, parts, json, expected) in [
            (Kind::Text, 1, r#""a""#, None),
            (Kind::Text, 1, r#"["a", "b"]"#, Some(2)),
            (Kind::Text, 2, r#"["a", "b"]"#, None),
            (Kind::Text, 1, r#"[["a"], ["b", "c"], ["d"]]"#, Some(3)),
            (Kind::Text, 2, r#"[["a", "b"]]"#, Some(1)),
            (Kind::Image, 0, r#""data:image/png;base64,AAE=""#, None),
            (Kind::Image, 0, r#"["AAE", "AA\nE="]"#, Some(2)),
            (Kind::Vector, 2, "[null, -1]", None),
            (Kind::Vector, 2, "[[1, 2], [3, 4.5]]", Some(2)),
            (Kind::Series, 1, "[1, 2]", None),
            (Kind::Series, 1, "[[1, 2], [3]]", Some(2)),
            (Kind::Series, 1, "[[[1, 2]]]", Some(1)),
            (Kind::Series, 2, "[[1, 2], [3, 4]]", None),
        ] {
            assert_eq!(count(kind, parts, json), Ok(expected), "{json}");
        }
    }

    #[test]
    fn a_refusal_names_the_cause() {
        for (kind, json, cause) in [
            (Kind::Text, "null", "takes text"),
            (Kind::Text, "[]", "empty list"),
            (Kind::Text, r#"["a", null]"#, "mixes"),
            (Kind::Image, r#""photos/cat.jpg""#, "never followed"),
            (Kind::Series, "[[[1, 2]], [[1, 2], [3]]]", "inputs[1]"),
            (Kind::Vector, "[1e39]", "beyond the limit"),
            (Kind::Vector, &"[".repeat(100_000), "limit of 3"),
        ] {
            let refusal = count(kind, 1, json).unwrap_err();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
