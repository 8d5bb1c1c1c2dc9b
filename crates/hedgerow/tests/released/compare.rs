//! Compares today's JSON with what the first release printed.

use serde::Serialize;
use serde_json::Value;

/// `value` as the command prints it. `serde_json::to_value` would widen each f32, and so change its digits.
pub fn printed(value: &impl Serialize) -> Value {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// Where `new` lacks something of `old`, or has a number that is further off than `tolerance`. It may have
/// more keys.
pub fn differences(old: &Value, new: &Value, tolerance: f64) -> Vec<String> {
    let inside = |place: &dyn std::fmt::Display, old: &Value, new: Option<&Value>| match new {
        Some(new) => {
            Vec::from_iter(differences(old, new, tolerance).iter().map(|it| format!("/{place}{it}")))
        }
        None => vec![format!("/{place} is missing")],
    };
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().flat_map(|(key, old)| inside(key, old, new.get(key))).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().enumerate().flat_map(|(index, old)| inside(&index, old, new.get(index))).collect()
        }
        _ => {
            let is_close = old.as_f64().zip(new.as_f64()).map(|(old, new)| (old - new).abs() <= tolerance);
            if is_close.unwrap_or(old == new) {
                Vec::new()
            } else {
                vec![format!(" was {old}, and is {new}")]
            }
        }
    }
}
