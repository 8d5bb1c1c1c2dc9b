//! Reads format 1, by rewriting its header as a manifest of the present format.
//!
//! Format 1 was the first release's own structs as serde wrote them. Nothing here checks or fails: whatever is
//! missing becomes `null`, and the components refuse it as they would in a new file. A record whose keys are
//! the same in both formats is passed on as it is.

mod branches;
mod encoders;
mod points;

use serde_json::{Value, json};

use super::tensor::Tensors;

/// The manifest for the `model` entry of an old header, which is a model or an entry of a journal.
pub(super) fn migrate(old: &Value, tensors: &mut Tensors) -> Value {
    let mut migration = Migration { tensors, encoders: Vec::new() };
    if old.is_array() {
        return json!({ "follows": old[0], "lesson": migration.lesson(&old[1]) });
    }
    let mut model = json!({ "schema": schema(&old["schema"]) });
    match variant(&old["body"]) {
        ("Predictor", predictor) => model["predictor"] = migration.predictor(predictor),
        ("Segmenter", segmenter) => model["segmenter"] = migration.segmenter(segmenter),
        _ => model = Value::Null,
    }
    json!({ "model": model, "encoders": migration.encoders })
}

struct Migration<'a> {
    tensors: &'a mut Tensors,
    /// The encoders met so far, in their new form.
    encoders: Vec<Value>,
}

/// The name and content of an enum's variant, which serde wrote as `"Name"` or `{"Name": content}`.
fn variant(old: &Value) -> (&str, &Value) {
    match old.as_object().and_then(|fields| fields.iter().next()) {
        Some((name, content)) => (name, content),
        None => (old.as_str().unwrap_or_default(), &Value::Null),
    }
}

/// The record `fields`, as the variant `name`.
fn typed(name: &str, fields: Value) -> Value {
    let Value::Object(mut fields) = fields else { return json!({ "type": name }) };
    fields.insert("type".into(), name.into());
    fields.into()
}

/// The list `old` with each item rewritten.
fn each(old: &Value, rewrite: impl FnMut(&Value) -> Value) -> Value {
    old.as_array().map_or(Value::Null, |items| items.iter().map(rewrite).collect())
}

fn schema(old: &Value) -> Value {
    json!({
        "kind": old["kind"],
        "task": old["task"],
        "targets": old["targets"],
        "inputs": old["inputs"],
        "label_type": old["label_type"],
        "layout": old["habits"],
    })
}

fn blend(old: &Value) -> Value {
    let decision = match variant(&old["decision"]) {
        ("Likeliest", _) => json!({ "type": "likeliest" }),
        ("Thresholds", fields) => typed("thresholds", fields.clone()),
        ("Margins", margins) => json!({ "type": "margins", "margins": margins }),
        _ => Value::Null,
    };
    json!({
        "base_rates": old["base_rates"],
        "near": old["near"],
        "full": old["full"],
        "decision": decision,
        "familiarity": old["familiarity"],
    })
}

impl Migration<'_> {
    fn predictor(&mut self, old: &Value) -> Value {
        json!({
            "outputs": old["outputs"],
            "encoder": self.encoder(&old["encoder"]),
            "space": old["space"],
            "ensemble": self.ensemble(&old["head"]),
            "report": old["training"],
            "last_row": old["last_row"],
            "changes_since_calibration": old["changes_since_calibration"],
        })
    }

    fn ensemble(&mut self, old: &Value) -> Value {
        json!({
            "neighbourhood": self.neighbourhood(&old["neighbourhood"]),
            "branches": each(&old["branches"], |branch| self.branch(branch)),
            "calibration": self.calibration(&old["ledger"]),
            "blend": blend(&old["blend"]),
            "with_neighbours": old["with_neighbours"],
            "shortcut": old["shortcut"],
            "last_trained_row": old["last_trained_row"],
        })
    }

    fn lesson(&mut self, old: &Value) -> Value {
        json!({
            "outputs": old["outputs"],
            "entries": self.calibration(&old["entries"]),
            "given": old["given"],
            "follows_row": old["follows_row"],
        })
    }

    fn segmenter(&mut self, old: &Value) -> Value {
        let (opener, network) = (&old["opener"], &old["stages"]["network"]);
        let backbone = Some(&opener["backbone"]).filter(|backbone| !backbone.is_null());
        let classifier = |old: &Value| match variant(old) {
            ("Kernel", parts) => {
                json!({ "type": "kernel", "space": parts[0], "neighbourhood": self.neighbourhood(&parts[1]) })
            }
            ("Idn", idn) => typed("idn", branches::idn(idn)),
            _ => Value::Null,
        };
        json!({
            "encoder": { "backbone": backbone.map(encoders::image_backbone), "image_size": opener["image_size"] },
            "palette": old["palette"],
            "stages": {
                "patches": { "classifiers": each(&old["stages"]["patches"], classifier) },
                "network": {
                    "scaling": network["scaling"],
                    "hidden": network["layers"][0]["bias"]["columns"],
                    "weights": network["weights"],
                },
            },
            "report": old["training"],
        })
    }
}
