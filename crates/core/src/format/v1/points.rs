//! Format 1 kept the tags of points as they lay in memory. Now each of their fields is a tensor.

use safetensors::Dtype;
use serde_json::{Map, Value, json};

use super::{Migration, each};
use crate::format::join;
use crate::format::tensor::{Values, name_in, reference};

const TAG_BYTES: usize = 48;
/// The fields of a tag, which lay end to end in this order.
const TAG_FIELDS: [(&str, Dtype); 8] = [
    ("content", Dtype::U64),
    ("fingerprint", Dtype::U64),
    ("group", Dtype::U64),
    ("row", Dtype::U64),
    ("weight", Dtype::F32),
    ("scale", Dtype::F32),
    ("squared_length", Dtype::F32),
    ("outside", Dtype::F32),
];

impl Migration<'_> {
    pub(super) fn neighbourhood(&mut self, old: &Value) -> Value {
        let cell = |old: &Value| {
            json!({
                "points": self.points(&old["points"]),
                "coefficients": old["coefficients"],
                "left_out": old["left_out"],
            })
        };
        json!({
            "kernel": old["kernel"],
            "cells": each(&old["cells"], cell),
            "centres": old["centres"],
            "until_tuning": old["until_tuning"],
        })
    }

    pub(super) fn calibration(&mut self, old: &Value) -> Value {
        json!({
            "points": self.points(&old["points"]),
            "frozen": each(&old["frozen"], |logits| json!({ "logits": logits })),
        })
    }

    fn points(&mut self, old: &Value) -> Value {
        json!({ "codes": old["codes"], "tags": self.tags(&old["tags"]), "targets": old["targets"] })
    }

    fn tags(&mut self, old: &Value) -> Option<Map<String, Value>> {
        let name = name_in(old)?;
        let bytes = self.tensors.bytes(name)?;
        let (tags, _) = bytes.as_chunks::<TAG_BYTES>();
        let (mut fields, mut start) = (Map::new(), 0);
        for (key, dtype) in TAG_FIELDS {
            let size = dtype.bitsize() / 8;
            let (shape, mut column) = Values::zeroed(dtype, &[tags.len(), 1])?;
            for (value, tag) in column.bytes_mut().chunks_mut(size).zip(tags) {
                value.copy_from_slice(&tag[start..start + size]);
            }
            start += size;
            fields.insert(key.into(), reference(&join(name, key)));
            self.tensors.insert(join(name, key), dtype, shape, column);
        }
        Some(fields)
    }
}
