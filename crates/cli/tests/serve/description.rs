//! Holds exchanges to the OpenAPI description, which uses only this much of JSON Schema.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::client::Reply;

pub static DESCRIPTION: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../../server/src/openapi.json")).unwrap());

/// Panics unless the reply is as described, and so is a request that was answered.
pub fn check(route: &str, request: &[u8], reply: &Reply) {
    let (method, path) = route.split_once(' ').unwrap();
    let Some(operation) = DESCRIPTION["paths"][path].get(method.to_lowercase()) else { return };
    let status = if reply.status == 200 { "200".into() } else { format!("{}XX", reply.status / 100) };
    let content =
        resolved(&operation["responses"][status])["content"].as_object().expect("a described status");
    let (media, content) = content.iter().next().unwrap();
    assert!(reply.headers.contains(&format!("content-type: {media}")), "{reply:?}");
    let body = serde_json::from_str(&reply.text).unwrap_or_else(|_| json!(reply.text));
    assert!(fits(&body, &content["schema"]), "{route} answered {body}");
    if let (200, Ok(request)) = (reply.status, serde_json::from_slice(request)) {
        let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
        assert!(fits(&request, schema), "{route} took {request}");
    }
}

fn resolved(node: &Value) -> &Value {
    node["$ref"].as_str().map_or(node, |target| DESCRIPTION.pointer(&target[1..]).expect(target))
}

fn fits(value: &Value, schema: &Value) -> bool {
    let list = |rule: &Value| rule.as_array().cloned().unwrap_or_else(|| vec![rule.clone()]);
    let schema = resolved(schema);
    let Some(rules) = schema.as_object() else { return schema == true };
    let fields_fit = value.as_object().into_iter().flatten().all(|(name, field)| {
        schema["properties"].get(name).or(rules.get("additionalProperties")).is_none_or(|it| fits(field, it))
    });
    let holds = |(keyword, rule): (&String, &Value)| match keyword.as_str() {
        "type" => list(rule).iter().any(|name| has_type(value, name.as_str().unwrap())),
        "anyOf" => list(rule).iter().any(|choice| fits(value, choice)),
        "enum" => list(rule).contains(value),
        "required" => list(rule).iter().all(|name| value.get(name.as_str().unwrap()).is_some()),
        "items" => value.as_array().into_iter().flatten().all(|item| fits(item, rule)),
        "minItems" => value.as_array().map(|items| items.len() as u64) >= rule.as_u64(),
        "maxItems" => value.as_array().map(|items| items.len() as u64) <= rule.as_u64(),
        "minimum" => value.as_f64() >= rule.as_f64(),
        "maximum" => value.as_f64() <= rule.as_f64(),
        "properties" | "additionalProperties" | "description" => true,
        other => panic!("the keyword {other} is not checked"),
    };
    fields_fit && rules.iter().all(holds)
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || name == "integer" && !number.is_f64(),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

#[test]
fn a_missing_mistyped_or_extra_field_does_not_fit() {
    let scores = json!({"$ref": "#/components/schemas/Scores"});
    assert!(fits(&json!([{"label": "a", "score": 1}]), &scores));
    for wrong in
        [json!({"label": "a"}), json!({"label": 1, "score": 1}), json!({"label": "a", "score": 1, "x": 1})]
    {
        assert!(!fits(&json!([wrong]), &scores));
    }
}
