//! Random edits of a model file's header, after which its checksum is made right again.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

type Rng = rand::rngs::Xoshiro256PlusPlus;

/// A file taken apart.
#[derive(Clone)]
pub struct Opened<'a> {
    /// The safetensors header, whose first entry holds the manifest as a string.
    header: Value,
    manifest: Value,
    data: &'a [u8],
}

impl<'a> Opened<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        let (length, rest) = file.split_first_chunk().unwrap();
        let (header, data) = rest.split_at(u64::from_le_bytes(*length) as usize);
        let header: Value = serde_json::from_slice(header).unwrap();
        let manifest = serde_json::from_str(header["__metadata__"]["hedgerow"].as_str().unwrap()).unwrap();
        Self { header, manifest, data }
    }

    /// The file with `value` at the JSON pointer `place` of its manifest.
    pub fn with(&self, place: &str, value: Value) -> Vec<u8> {
        let mut edited = self.clone();
        *edited.manifest.pointer_mut(place).unwrap() = value;
        edited.sealed()
    }

    /// The file with one edit, and a description of that.
    pub fn edited(&self, rng: &mut Rng) -> (Vec<u8>, String) {
        if rng.random_ratio(1, 8) {
            return self.with_another_view_of_a_tensor(rng);
        }
        let mut places = Vec::new();
        gather(&self.manifest, String::new(), &mut places);
        let (place, old) = places[1..].choose(rng).unwrap();
        let new = if rng.random_ratio(1, 6) { look_alike(old, &places, rng) } else { self.changed(old, rng) };
        let description = format!("{place} = {:.100}", new.to_string());
        (self.with(place, new), description)
    }

    fn changed(&self, old: &Value, rng: &mut Rng) -> Value {
        let mut new = old.clone();
        match &mut new {
            _ if rng.random_ratio(1, 12) => new = Value::Null,
            Value::Null => new = [json!(0), json!("a"), json!({})].choose(rng).unwrap().clone(),
            Value::Bool(flag) => *flag = !*flag,
            Value::Number(number) => new = another_number(number, rng),
            // A tensor of the same type gets past the first check.
            Value::String(name) if self.header.get(&*name).is_some() => {
                let alike =
                    self.tensors().filter(|(_, entry)| entry["dtype"] == self.header[&*name]["dtype"]);
                *name = Vec::from_iter(alike).choose(rng).unwrap().0.clone();
            }
            Value::String(word) => *word = WORDS.choose(rng).unwrap().to_string(),
            Value::Array(items) => match rng.random_range(0..4) {
                0 => items.clear(),
                1 => items.reverse(),
                2 => items.extend(items.first().cloned()),
                _ => drop(items.pop()),
            },
            Value::Object(fields) => fields.retain(|_, _| rng.random_ratio(3, 4)),
        }
        new
    }

    fn tensors(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.header.as_object().unwrap().iter().filter(|(_, entry)| entry["shape"][1].is_u64())
    }

    /// The same bytes under another shape or type.
    fn with_another_view_of_a_tensor(&self, rng: &mut Rng) -> (Vec<u8>, String) {
        let &(name, old) = Vec::from_iter(self.tensors()).choose(rng).unwrap();
        let [rows, columns] = [0, 1].map(|side| old["shape"][side].as_u64().unwrap());
        let mut edited = self.clone();
        let entry = &mut edited.header[name];
        match rng.random_range(0..5) {
            0 => entry["shape"] = json!([columns, rows]),
            1 => entry["shape"] = json!([1, rows * columns]),
            2 => entry["shape"] = json!([rows * 2, columns / 2]),
            3 => entry["shape"] = json!([rows * columns]),
            _ => entry["dtype"] = json!(["F32", "U32", "F16", "BF16", "I8", "U8"].choose(rng)),
        }
        let description = format!("{name} = {entry}");
        (edited.sealed(), description)
    }

    fn sealed(mut self) -> Vec<u8> {
        self.header["__metadata__"]["hedgerow"] = self.manifest.to_string().into();
        let header = self.header.to_string();
        let mut file = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), self.data].concat();
        let (body, checksum) = file.split_last_chunk_mut().unwrap();
        *checksum = xxh3_64(body).to_le_bytes();
        file
    }
}

/// Words that mean something somewhere in a manifest.
const WORDS: [&str; 20] = [
    "",
    "text",
    "image",
    "series",
    "vector",
    "class",
    "multilabel",
    "rating",
    "mask",
    "regional",
    "lexical",
    "ngrams",
    "token_ngrams",
    "token_cnn",
    "likeliest",
    "Likeliest",
    "grey",
    "Grey",
    "rgb",
    "Rgb",
];

/// Lists the pointers to all values in `json`. Long lists and the transformer's many layers would crowd out the
/// rest, so a list gives only its ends, and a report only itself.
fn gather<'a>(json: &'a Value, place: String, places: &mut Vec<(String, &'a Value)>) {
    places.push((place.clone(), json));
    match json {
        _ if place.ends_with("/report") || place.ends_with("/training") => {}
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| gather(field, format!("{place}/{key}"), places));
        }
        Value::Array(items) => {
            let is_wanted = |at: &usize| *at == 0 || *at + 1 == items.len() || place.ends_with("/branches");
            (0..items.len())
                .filter(is_wanted)
                .for_each(|at| gather(&items[at], format!("{place}/{at}"), places));
        }
        _ => {}
    }
}

/// Another value of the manifest that is of the same sort, such as one branch for another.
fn look_alike(old: &Value, places: &[(String, &Value)], rng: &mut Rng) -> Value {
    let first_key = |json: &Value| json.as_object().and_then(|fields| fields.keys().next().cloned());
    let sort = |json: &Value| (std::mem::discriminant(json), first_key(json));
    let alike = Vec::from_iter(places.iter().filter(|(_, other)| sort(other) == sort(old)));
    alike.choose(rng).unwrap().1.clone()
}

fn another_number(old: &serde_json::Number, rng: &mut Rng) -> Value {
    let Some(whole) = old.as_u64() else {
        let old = old.as_f64().unwrap();
        return json!([0.0, -old, 1e-38, 1e3 * old, 3e38, -3e38, 1e300].choose(rng));
    };
    let near = [0, 1, whole.wrapping_sub(1), whole.wrapping_add(1), whole / 2, whole.wrapping_mul(2)];
    let far = [255, 1 << 25, u32::MAX.into(), 1 << 40, 1 << 63, u64::MAX];
    json!([near, far].as_flattened().choose(rng))
}
