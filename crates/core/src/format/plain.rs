//! The values that a manifest holds as JSON.
//!
//! This is not serde, for two reasons. A struct cannot be saved by deriving something, which would make the
//! names of its fields a part of the file. And serde writes NaN as `null`, which would not load again.

use serde_json::Value;

/// A number, a word, or a list of them.
pub trait Plain: Sized {
    /// `None` if it holds a number that is not finite.
    fn to_json(&self) -> Option<Value>;

    /// `None` if `json` is of another type, or out of this one's range.
    fn from_json(json: &Value) -> Option<Self>;
}

macro_rules! as_in_serde {
    ($($type:ty),*) => {$(
        impl Plain for $type {
            fn to_json(&self) -> Option<Value> {
                serde_json::to_value(self).ok()
            }

            fn from_json(json: &Value) -> Option<Self> {
                serde::Deserialize::deserialize(json).ok()
            }
        }
    )*};
}
// Any JSON is a `Value`, so a report that is kept as one cannot stop a model from loading.
as_in_serde!(bool, char, i8, u8, u16, u32, u64, usize, String, Value);

impl Plain for f64 {
    fn to_json(&self) -> Option<Value> {
        serde_json::Number::from_f64(*self).map(Value::Number)
    }

    fn from_json(json: &Value) -> Option<Self> {
        json.as_f64()
    }
}

impl Plain for f32 {
    fn to_json(&self) -> Option<Value> {
        f64::from(*self).to_json()
    }

    fn from_json(json: &Value) -> Option<Self> {
        Some(json.as_f64()? as f32).filter(|number| number.is_finite())
    }
}

impl<T: Plain> Plain for Option<T> {
    fn to_json(&self) -> Option<Value> {
        self.as_ref().map_or(Some(Value::Null), T::to_json)
    }

    fn from_json(json: &Value) -> Option<Self> {
        if json.is_null() { Some(None) } else { T::from_json(json).map(Some) }
    }
}

impl<T: Plain> Plain for Vec<T> {
    fn to_json(&self) -> Option<Value> {
        self.iter().map(T::to_json).collect()
    }

    fn from_json(json: &Value) -> Option<Self> {
        json.as_array()?.iter().map(T::from_json).collect()
    }
}

impl<T: Plain, const N: usize> Plain for [T; N] {
    fn to_json(&self) -> Option<Value> {
        self.iter().map(T::to_json).collect()
    }

    fn from_json(json: &Value) -> Option<Self> {
        Vec::from_json(json)?.try_into().ok()
    }
}

/// Makes an enum [`Plain`], with the given word for each variant.
macro_rules! words {
    ($type:ty { $($variant:ident => $word:literal),* $(,)? }) => {
        impl $crate::format::Plain for $type {
            fn to_json(&self) -> Option<serde_json::Value> {
                Some(match self { $(Self::$variant => $word.into()),* })
            }

            fn from_json(json: &serde_json::Value) -> Option<Self> {
                match json.as_str()? {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use words;
