//! Matrices on their way into a file and out of one.

use std::borrow::Cow;
use std::collections::HashMap;

use bytemuck::{Pod, cast_slice, cast_slice_mut, cast_vec};
use half::{bf16, f16};
use hedgerow_nn::Matrix;
use safetensors::Dtype;
use serde_json::{Value, json};

/// A number type that a saved matrix can hold.
pub trait Element: Pod {
    /// The type's name in safetensors.
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($element:ty => $dtype:ident),*) => {
        $(impl Element for $element { const DTYPE: Dtype = Dtype::$dtype; })*
    };
}
elements!(f32 => F32, f16 => F16, bf16 => BF16, i8 => I8, u8 => U8, u16 => U16, u32 => U32, u64 => U64);

/// What stands for a tensor in the manifest.
pub(super) fn reference(name: &str) -> Value {
    json!({ "tensor": name })
}

/// The name in a [`reference()`].
pub(super) fn name_in(reference: &Value) -> Option<&str> {
    reference["tensor"].as_str()
}

/// A matrix that is to be written.
#[derive(PartialEq)]
pub(super) struct Tensor<'a> {
    pub dtype: Dtype,
    pub shape: [usize; 2],
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Tensor<'a> {
    pub fn of<T: Element>(matrix: &'a Matrix<T>) -> Self {
        Self {
            dtype: T::DTYPE,
            shape: [matrix.rows(), matrix.columns()],
            bytes: cast_slice(matrix.values()).into(),
        }
    }

    pub fn into_owned(self) -> Tensor<'static> {
        Tensor { dtype: self.dtype, shape: self.shape, bytes: self.bytes.into_owned().into() }
    }

    /// In 16 bits NaN marks a missing value. In 32 it means that training went wrong.
    pub fn has_diverged(&self) -> bool {
        self.dtype == Dtype::F32
            && self.bytes.as_chunks().0.iter().any(|&bytes| f32::from_le_bytes(bytes).is_nan())
    }
}

/// The values of a tensor that was read, aligned for any type of their size.
#[derive(Clone)]
pub(super) enum Values {
    Bits8(Vec<u8>),
    Bits16(Vec<u16>),
    Bits32(Vec<u32>),
    Bits64(Vec<u64>),
}

impl Values {
    /// The rows and columns of a matrix, and room for it. `None` for any other tensor.
    pub fn zeroed(dtype: Dtype, shape: &[usize]) -> Option<([usize; 2], Self)> {
        let [rows, columns] = shape.try_into().ok()?;
        let count = usize::checked_mul(rows, columns)?;
        let values = match dtype.bitsize() {
            8 => Self::Bits8(vec![0; count]),
            16 => Self::Bits16(vec![0; count]),
            32 => Self::Bits32(vec![0; count]),
            64 => Self::Bits64(vec![0; count]),
            _ => return None,
        };
        Some(([rows, columns], values))
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Bits8(values) => values,
            Self::Bits16(values) => cast_slice_mut(values),
            Self::Bits32(values) => cast_slice_mut(values),
            Self::Bits64(values) => cast_slice_mut(values),
        }
    }

    /// The same memory as values of `T`, which must be of this size.
    fn cast<T: Pod>(self) -> Vec<T> {
        match self {
            Self::Bits8(values) => cast_vec(values),
            Self::Bits16(values) => cast_vec(values),
            Self::Bits32(values) => cast_vec(values),
            Self::Bits64(values) => cast_vec(values),
        }
    }
}

/// The tensors of a file that no component has taken yet.
#[derive(Default)]
pub(super) struct Tensors(HashMap<String, Stored>);

struct Stored {
    dtype: Dtype,
    shape: [usize; 2],
    values: Values,
    /// How many places in the manifest are yet to take it. Equal matrices share one tensor.
    users: u64,
}

impl Tensors {
    pub fn insert(&mut self, name: String, dtype: Dtype, shape: [usize; 2], values: Values) {
        self.0.insert(name, Stored { dtype, shape, values, users: 0 });
    }

    /// A copy of a tensor's bytes.
    pub fn bytes(&mut self, name: &str) -> Option<Vec<u8>> {
        Some(self.0.get_mut(name)?.values.bytes_mut().to_vec())
    }

    /// Counts the users of each tensor in `json`, and gives the bytes that they will take in all.
    pub fn count_users(&mut self, json: &Value) -> u64 {
        if let Some(stored) = name_in(json).and_then(|name| self.0.get_mut(name)) {
            stored.users += 1;
            return stored.values.bytes_mut().len() as u64;
        }
        match json {
            Value::Array(items) => items.iter().map(|item| self.count_users(item)).sum(),
            Value::Object(fields) => fields.values().map(|field| self.count_users(field)).sum(),
            _ => 0,
        }
    }

    /// The tensor, if it holds values of `T`. Its last user gets its memory, and any others a copy.
    pub fn take<T: Element>(&mut self, name: &str) -> Option<Matrix<T>> {
        let stored = self.0.get_mut(name).filter(|stored| stored.dtype == T::DTYPE)?;
        let [rows, columns] = stored.shape;
        let values = if stored.users > 1 {
            stored.users -= 1;
            stored.values.clone()
        } else {
            self.0.remove(name)?.values
        };
        Some(Matrix::new(rows, columns, values.cast()))
    }
}
