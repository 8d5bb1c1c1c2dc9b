//! Format 1 spelled an encoder out wherever it was used. Now it is listed once, and has an id.

use serde_json::{Value, json};

use super::{Migration, each, typed, variant};
use crate::format::record::id_of;

impl Migration<'_> {
    /// The id of the encoder.
    pub(super) fn encoder(&mut self, old: &Value) -> usize {
        let new = match variant(old) {
            ("Text", text) => match variant(text) {
                ("Pretrained", backbone) => typed("text_backbone", backbone.clone()),
                ("Table", table) => typed("token_table", table.clone()),
                ("WordVectors", table) => typed("word_vectors", table.clone()),
                ("Hashes", vocabulary) => typed("hashed_words", vocabulary.clone()),
                _ => Value::Null,
            },
            ("Image", backbone) => typed("image_backbone", image_backbone(backbone)),
            ("Pixels", pixels) => json!({
                "type": "pixels",
                "rows": pixels["rows"],
                "columns": pixels["columns"],
                "colour": pixels["colour"].as_str().map(str::to_lowercase),
            }),
            ("Series", encoder) => typed("series", series(encoder)),
            ("Vector", fields) => typed("vector", fields.clone()),
            ("Pair", pair) => json!({
                "type": "pair",
                "smaller": self.encoder(&pair["smaller"]),
                "larger": self.encoder(&pair["larger"]),
            }),
            _ => Value::Null,
        };
        id_of(new, &mut self.encoders)
    }
}

pub(super) fn image_backbone(old: &Value) -> Value {
    json!({
        "name": old["name"],
        "side": old["side"],
        "image_mean": old["preprocessor"]["image_mean"],
        "image_std": old["preprocessor"]["image_std"],
        "projection": old["projection"],
        "projection_bias": old["projection_bias"],
        "class": old["class"],
        "positions": old["positions"],
        "transformer": old["transformer"],
    })
}

fn series(old: &Value) -> Value {
    let source = |old: &Value| {
        json!({
            "view": old["view"],
            "dilation": old["dilation"],
            "channels": each(&old["mix"], |term| term[0].clone()),
            "signs": each(&old["mix"], |term| term[1].clone()),
        })
    };
    let kernels = &old["kernels"];
    json!({
        "channels": old["channels"],
        "least_steps": old["steps"][0],
        "median_steps": old["steps"][1],
        "most_steps": old["steps"][2],
        "kernels": {
            "sources": each(&kernels["sources"], source),
            "weights": kernels["weights"],
            "thresholds": kernels["thresholds"],
        },
    })
}
