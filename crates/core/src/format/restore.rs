//! Reads a header's JSON as if each `{"tensor": name}` in it were that tensor, without copying its bytes.

use safetensors::SafeTensors;
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Error, Map, Value, json};

/// A part of a saved value.
pub(super) enum Part<'a> {
    Json(&'a Value, &'a SafeTensors<'a>),
    Bytes(&'a [u8]),
}

fn fields<'a, 'de>(
    map: &'a Map<String, Value>,
    file: &'a SafeTensors<'a>,
) -> MapDeserializer<'de, impl Iterator<Item = (&'a str, Part<'a>)>, Error> {
    MapDeserializer::new(map.iter().map(move |(key, value)| (key.as_str(), Part::Json(value, file))))
}

impl<'de> Deserializer<'de> for Part<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Bytes(bytes) => visitor.visit_bytes(bytes),
            Self::Json(Value::Object(map), file) => {
                let Some(name) = map.get("tensor").and_then(Value::as_str) else {
                    return fields(map, file).deserialize_any(visitor);
                };
                let tensor = file.tensor(name).map_err(Error::custom)?;
                let (dtype, shape) = (json!(tensor.dtype()), json!(tensor.shape()));
                let matrix = [
                    ("dtype", Part::Json(&dtype, file)),
                    ("shape", Part::Json(&shape, file)),
                    ("bytes", Part::Bytes(tensor.data())),
                ];
                MapDeserializer::new(matrix.into_iter()).deserialize_any(visitor)
            }
            Self::Json(Value::Array(items), file) => {
                SeqDeserializer::new(items.iter().map(|item| Part::Json(item, file))).deserialize_any(visitor)
            }
            Self::Json(plain, _) => plain.clone().deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if matches!(self, Self::Json(Value::Null, _)) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Json(Value::String(name), _) => visitor.visit_enum(name.as_str().into_deserializer()),
            Self::Json(Value::Object(map), file) => {
                visitor.visit_enum(MapAccessDeserializer::new(fields(map, file)))
            }
            other => other.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Part<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
