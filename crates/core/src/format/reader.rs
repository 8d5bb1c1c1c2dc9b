//! Loading: components take their fields from a manifest, and say what each must be.

use std::fmt::{Debug, Display};
use std::io::Read;
use std::ops::{RangeBounds, RangeFrom, RangeFull, RangeInclusive};
use std::sync::Mutex;

use hedgerow_nn::Matrix;
use serde_json::Value;

use super::container::{self, Content};
use super::tensor::{Element, Tensors, name_in};
use super::{ENCODERS, Plain, VERSION, check_size, damaged, join, not_a_model, v1};
use crate::data::{Error, ErrorKind, Result};

/// A file whose checksum was right, with its manifest in the present version.
pub struct Archive {
    manifest: Value,
    tensors: Mutex<Tensors>,
    checksum: u64,
}

impl Archive {
    /// Reads a file of `length` bytes.
    pub fn read(source: impl Read, length: u64) -> Result<Self> {
        let Content { manifest, mut tensors, checksum } = container::read(source, length)?;
        let manifest: Value = serde_json::from_str(&manifest).map_err(damaged)?;
        let manifest = match manifest["version"].as_u64() {
            Some(1) => v1::migrate(&manifest["model"], &mut tensors),
            Some(VERSION) => manifest,
            Some(newer) if newer > VERSION => {
                let message = format!("the model has format {newer}, and this release reads up to {VERSION}");
                return Err(Error::new(ErrorKind::Model, message).with_help("upgrade hedgerow"));
            }
            _ => return Err(damaged("it has no format version")),
        };
        check_size(tensors.count_users(&manifest))?;
        Ok(Self { manifest, tensors: tensors.into(), checksum })
    }

    /// Reads the content of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(bytes, bytes.len() as u64)
    }

    /// The checksum that the file ends with, which identifies its content.
    pub fn checksum(&self) -> u64 {
        self.checksum
    }

    /// The whole manifest. Loading moves the tensors out, so each field can be loaded once.
    pub fn root(&self) -> Reader<'_> {
        Reader { archive: self, json: &self.manifest, path: String::new() }
    }

    /// The model, if the file holds one.
    pub fn model(&self) -> Result<Reader<'_>> {
        self.root().optional("model", Ok)?.ok_or_else(not_a_model)
    }
}

/// The sizes that a list, or one side of a matrix, may have: a number, or a range such as `1..`.
pub trait Extent: Debug + Clone {
    /// Whether `size` is one of them.
    fn admits(&self, size: usize) -> bool;
}

impl Extent for usize {
    fn admits(&self, size: usize) -> bool {
        size == *self
    }
}

macro_rules! ranges {
    ($($range:ty),*) => {$(
        impl Extent for $range {
            fn admits(&self, size: usize) -> bool {
                self.contains(&size)
            }
        }
    )*};
}
ranges!(RangeFull, RangeFrom<usize>, RangeInclusive<usize>);

/// One record of a manifest. Its errors name the field by its path.
#[derive(Clone)]
pub struct Reader<'a> {
    archive: &'a Archive,
    json: &'a Value,
    path: String,
}

impl Reader<'_> {
    /// A plain field. An `Option` is `None` if the key is absent.
    pub fn get<T: Plain>(&self, key: &str) -> Result<T> {
        T::from_json(&self.json[key]).ok_or_else(|| self.part(key).invalid("is missing or of the wrong type"))
    }

    /// A number that must lie in `range`.
    pub fn within<T>(&self, key: &str, range: impl RangeBounds<T> + Debug) -> Result<T>
    where
        T: Plain + PartialOrd + Display,
    {
        let value = self.get(key)?;
        if !range.contains(&value) {
            return Err(self.part(key).invalid(format!("is {value}, outside {range:?}")));
        }
        Ok(value)
    }

    /// A number that must be above zero.
    pub fn positive<T: Plain + PartialOrd + Default>(&self, key: &str) -> Result<T> {
        let value = self.get(key)?;
        if value > T::default() { Ok(value) } else { Err(self.part(key).invalid("is not positive")) }
    }

    /// A list of plain values.
    pub fn list<T: Plain>(&self, key: &str, length: impl Extent) -> Result<Vec<T>> {
        let items: Vec<T> = self.get(key)?;
        self.part(key).check_length(items.len(), length)?;
        Ok(items)
    }

    /// A matrix of the given shape.
    pub fn matrix<T: Element>(
        &self,
        key: &str,
        rows: impl Extent,
        columns: impl Extent,
    ) -> Result<Matrix<T>> {
        let take = |name| self.archive.tensors.lock().expect("no panic while locked").take::<T>(name);
        let Some(matrix) = name_in(&self.json[key]).and_then(take) else {
            return Err(self.part(key).invalid(format!("is not a tensor of {}", T::DTYPE)));
        };
        if !rows.admits(matrix.rows()) || !columns.admits(matrix.columns()) {
            let found = [matrix.rows(), matrix.columns()];
            return Err(self
                .part(key)
                .invalid(format!("has the shape {found:?}, not [{rows:?}, {columns:?}]")));
        }
        Ok(matrix)
    }

    /// The values of a tensor of one column.
    pub fn column<T: Element>(&self, key: &str, rows: impl Extent) -> Result<Vec<T>> {
        self.matrix(key, rows, 1).map(Matrix::into_values)
    }

    /// Loads a field that may be absent, as in `from.if_present("bias", |key| from.matrix(key, 1, width))`.
    pub fn if_present<T>(&self, key: &str, load: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        (!self.json[key].is_null()).then(|| load(key)).transpose()
    }

    /// A record within this one. If it is absent, so are all its fields.
    pub fn part(&self, key: &str) -> Self {
        Self { archive: self.archive, json: &self.json[key], path: join(&self.path, key) }
    }

    /// Loads a record that may be absent.
    pub fn optional<T>(&self, key: &str, load: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        self.if_present(key, |key| load(self.part(key)))
    }

    /// Loads each record of a list.
    pub fn each<T>(
        &self,
        key: &str,
        length: impl Extent,
        mut load: impl FnMut(Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let list = self.part(key);
        let items = list.json.as_array().ok_or_else(|| list.invalid("is not a list"))?;
        list.check_length(items.len(), length)?;
        (items.iter().enumerate())
            .map(|(place, json)| load(Self { archive: self.archive, json, path: join(&list.path, place) }))
            .collect()
    }

    /// Visits the manifest's encoders in order of id. One that holds others comes after them.
    pub fn each_encoder(&self, visit: impl FnMut(Self) -> Result<()>) -> Result<()> {
        self.archive.root().each(ENCODERS, .., visit).map(drop)
    }

    /// The name that [`Record::variant`](super::Record::variant) gave this record.
    pub fn variant(&self) -> &str {
        self.json["type"].as_str().unwrap_or_default()
    }

    /// The error for a [`Self::variant`] that is not known.
    pub fn unknown_variant(&self) -> Error {
        self.invalid(format!("is of the unknown type {:?}", self.variant()))
    }

    /// Fails unless `holds`. The `fault` completes a sentence about this record, such as "has no cells".
    pub fn ensure(&self, holds: bool, fault: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.invalid(fault)) }
    }

    /// An error about this record, with a `fault` as for [`Self::ensure`].
    pub fn invalid(&self, fault: impl Display) -> Error {
        damaged(format!("{} {fault}", self.path))
    }

    fn check_length(&self, found: usize, length: impl Extent) -> Result<()> {
        if length.admits(found) {
            Ok(())
        } else {
            Err(self.invalid(format!("has {found} items, not {length:?}")))
        }
    }
}
