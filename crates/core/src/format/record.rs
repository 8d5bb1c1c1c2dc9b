//! Saving: components list their fields in records, which become a manifest and its tensors.

use std::collections::HashMap;
use std::io::{self, Write};

use hedgerow_nn::Matrix;
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::container::Layout;
use super::tensor::{Element, Tensor, reference};
use super::{ENCODERS, Plain, VERSION, join, unwritable};
use crate::data::Result;

/// The fields of one component. It borrows the component's matrices.
#[derive(Default)]
#[must_use]
pub struct Record<'a>(Vec<(&'static str, Field<'a>)>);

/// What a record can hold: a reference to anything [`Plain`], a matrix, another record, or an `Option` of these.
pub struct Field<'a>(Node<'a>);

enum Node<'a> {
    /// `None` if it is not finite.
    Plain(Option<Value>),
    Tensor(Tensor<'a>),
    Record(Record<'a>),
    List(Vec<Record<'a>>),
    Encoder(Record<'a>),
}

impl<'a> Record<'a> {
    /// A record with no fields yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a field. `None` is left out of the file.
    pub fn with(mut self, key: &'static str, field: impl Into<Field<'a>>) -> Self {
        self.0.push((key, field.into()));
        self
    }

    /// Adds a list of records.
    pub fn with_each(self, key: &'static str, records: impl IntoIterator<Item = Self>) -> Self {
        self.with(key, Field(Node::List(records.into_iter().collect())))
    }

    /// Adds a tensor of one column.
    pub fn with_column<T: Element>(self, key: &'static str, values: impl IntoIterator<Item = T>) -> Self {
        let values = Vec::from_iter(values);
        self.with(key, Matrix::new(values.len(), 1, values))
    }

    /// Says which variant of an enum this is, for [`Reader::variant`](super::Reader::variant).
    pub fn variant(mut self, name: &'static str) -> Self {
        self.0.insert(0, ("type", name.into()));
        self
    }
}

impl<'a> Field<'a> {
    /// The id of an encoder, whose record the manifest lists once however many components use it.
    pub(crate) fn encoder(record: Record<'a>) -> Self {
        Self(Node::Encoder(record))
    }
}

impl<T: Plain> From<&T> for Field<'_> {
    fn from(value: &T) -> Self {
        Self(Node::Plain(value.to_json()))
    }
}

impl From<&str> for Field<'_> {
    fn from(text: &str) -> Self {
        Self(Node::Plain(Some(text.into())))
    }
}

impl<'a, T: Element> From<&'a Matrix<T>> for Field<'a> {
    fn from(matrix: &'a Matrix<T>) -> Self {
        Self(Node::Tensor(Tensor::of(matrix)))
    }
}

impl<T: Element> From<Matrix<T>> for Field<'_> {
    fn from(matrix: Matrix<T>) -> Self {
        Self(Node::Tensor(Tensor::of(&matrix).into_owned()))
    }
}

impl<'a> From<Record<'a>> for Field<'a> {
    fn from(record: Record<'a>) -> Self {
        Self(Node::Record(record))
    }
}

impl<'a, T: Into<Field<'a>>> From<Option<T>> for Field<'a> {
    fn from(field: Option<T>) -> Self {
        field.map_or(Self(Node::Plain(Some(Value::Null))), T::into)
    }
}

/// A file that is ready to be written. Nothing but the writing itself can fail any more.
pub struct Draft<'a>(Layout<'a>);

impl<'a> Draft<'a> {
    /// The file whose manifest has the fields of `root`. Fails if it holds NaN or is too large.
    pub fn new(root: Record<'a>) -> Result<Self> {
        let mut gathered = Gathered::default();
        let mut manifest = Map::from_iter([("version".into(), VERSION.into())]);
        manifest.extend(gathered.record(root, "")?);
        manifest.insert(ENCODERS.into(), gathered.encoders.into());
        Layout::new(Value::Object(manifest).to_string(), gathered.tensors).map(Self)
    }

    /// Streams the file to `out`, and gives its checksum, which identifies its content.
    pub fn write(&self, out: impl Write) -> io::Result<u64> {
        self.0.write(io::BufWriter::new(out))
    }

    /// The content of the file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.0.length);
        self.0.write(&mut bytes).expect("writing to memory cannot fail");
        bytes
    }
}

/// What has been taken out of the records so far.
#[derive(Default)]
struct Gathered<'a> {
    encoders: Vec<Value>,
    tensors: Vec<(String, Tensor<'a>)>,
    /// The places of the tensors, by a hash of their first bytes.
    by_start: HashMap<u64, Vec<usize>>,
}

impl<'a> Gathered<'a> {
    fn record(&mut self, record: Record<'a>, path: &str) -> Result<Map<String, Value>> {
        let mut fields = Map::new();
        for (key, Field(node)) in record.0 {
            let json = self.node(node, &join(path, key))?;
            if !json.is_null() {
                fields.insert(key.into(), json);
            }
        }
        Ok(fields)
    }

    fn node(&mut self, node: Node<'a>, path: &str) -> Result<Value> {
        match node {
            Node::Plain(json) => json.ok_or_else(|| unwritable(format!("{path} is not finite"))),
            Node::Tensor(tensor) => self.tensor(tensor, path),
            Node::Record(record) => self.record(record, path).map(Value::Object),
            Node::List(records) => (records.into_iter().enumerate())
                .map(|(place, record)| self.record(record, &join(path, place)))
                .collect(),
            Node::Encoder(record) => {
                // An encoder that is listed already has the same tensors, and so gives the same JSON.
                let json = Value::Object(self.record(record, path)?);
                Ok(id_of(json, &mut self.encoders).into())
            }
        }
    }

    /// Keeps `tensor` under the name `path`, unless an equal one came before.
    fn tensor(&mut self, tensor: Tensor<'a>, path: &str) -> Result<Value> {
        /// Enough to tell nearly all tensors apart, without reading a whole backbone one more time.
        const HASHED: usize = 1 << 16;
        let alike =
            self.by_start.entry(xxh3_64(&tensor.bytes[..tensor.bytes.len().min(HASHED)])).or_default();
        if let Some(&place) = alike.iter().find(|&&place| self.tensors[place].1 == tensor) {
            return Ok(reference(&self.tensors[place].0));
        }
        if tensor.has_diverged() {
            return Err(unwritable(format!("{path} holds NaN")));
        }
        alike.push(self.tensors.len());
        self.tensors.push((path.to_owned(), tensor));
        Ok(reference(path))
    }
}

/// The place of `encoder` among `encoders`, to which it is added if it is new.
pub(super) fn id_of(encoder: Value, encoders: &mut Vec<Value>) -> usize {
    encoders.iter().position(|other| *other == encoder).unwrap_or_else(|| {
        encoders.push(encoder);
        encoders.len() - 1
    })
}
