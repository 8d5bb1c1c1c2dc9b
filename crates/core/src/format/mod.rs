//! Any serde value as one checksummed safetensors file.
//!
//! Each `Matrix` in the value becomes a tensor named by its path, unless an equal one came before. The rest is
//! JSON in the header, under the key `hedgerow`.
//! The last eight bytes are a tensor that holds the XXH3 hash of all before them.

mod restore;

use std::collections::HashMap;

use ciborium::Value;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use xxhash_rust::xxh3::xxh3_64;

use self::restore::Part;
use crate::{Error, ErrorKind, Result};

/// The format that this release writes. Every earlier one must still open.
pub const VERSION: u64 = 1;
/// The largest file that is written or opened.
pub const MAX_BYTES: usize = 8 << 30;

const KEY: &str = "hedgerow";
/// safetensors orders tensors by falling alignment and then by name, so this one comes last.
const CHECKSUM: &str = "~checksum";
const CHECKSUM_BYTES: usize = 8;
/// What follows the header's length in each of our files.
const SIGNATURE: &[u8] = br#"{"__metadata__":{"hedgerow":"#;
/// How many bytes [`is_ours`] needs.
pub const SIGNATURE_END: usize = 8 + SIGNATURE.len();

/// Whether `start` is the start of a file in this format.
pub fn is_ours(start: &[u8]) -> bool {
    start.get(8..SIGNATURE_END) == Some(SIGNATURE)
}

/// The checksum that a file ends with, which identifies its content.
pub fn checksum(bytes: &[u8]) -> u64 {
    bytes.last_chunk().map_or(0, |last| u64::from_le_bytes(*last))
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut tree = Value::serialized(value).map_err(unwritable)?;
    let mut tensors = Vec::new();
    lift_tensors(&mut tree, "", &mut tensors)?;
    tensors.push(Tensor { name: CHECKSUM.into(), dtype: Dtype::U8, shape: vec![8], bytes: vec![0; 8] });
    let header = json!({ "version": VERSION, "model": serde_json::to_value(&tree).map_err(unwritable)? });
    let views = (tensors.iter())
        .map(|tensor| Ok((&tensor.name, TensorView::new(tensor.dtype, tensor.shape.clone(), &tensor.bytes)?)))
        .collect::<Result<Vec<_>, safetensors::SafeTensorError>>()
        .map_err(unwritable)?;
    let metadata = HashMap::from([(KEY.to_owned(), header.to_string())]);
    let mut bytes = safetensors::serialize(views, Some(metadata)).map_err(unwritable)?;
    check_size(bytes.len())?;
    let end = bytes.len() - CHECKSUM_BYTES;
    let (body, trailer) = bytes.split_at_mut(end);
    trailer.copy_from_slice(&xxh3_64(body).to_le_bytes());
    Ok(bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    if !is_ours(bytes) {
        return Err(Error::new(ErrorKind::Model, "this is not a hedgerow model")
            .with_help("name a file that a trained model was saved to; the model comes before the data"));
    }
    check_size(bytes.len())?;
    if xxh3_64(&bytes[..bytes.len() - CHECKSUM_BYTES]) != checksum(bytes) {
        return Err(damaged("its checksum does not match"));
    }
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let header = metadata.metadata().as_ref().and_then(|entries| entries.get(KEY)).map_or("", String::as_str);
    let header: Json = serde_json::from_str(header).map_err(damaged)?;
    let version = header["version"].as_u64().ok_or_else(|| damaged("it has no format version"))?;
    if version > VERSION {
        let message = format!("the model has format {version}, and this release reads up to {VERSION}");
        return Err(Error::new(ErrorKind::Model, message).with_help("upgrade hedgerow"));
    }
    let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
    T::deserialize(Part::Json(&header["model"], &tensors)).map_err(damaged)
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        let message = format!("the model takes {bytes} bytes, and the limit is {} GiB", MAX_BYTES >> 30);
        return Err(Error::new(ErrorKind::Model, message).with_help("use a smaller backbone"));
    }
    Ok(())
}

struct Tensor {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

/// Moves each matrix out of `tree`, and leaves `{"tensor": name}` in its place.
fn lift_tensors(tree: &mut Value, path: &str, tensors: &mut Vec<Tensor>) -> Result<()> {
    let child = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match tree {
        Value::Map(fields) => {
            if let [(_, Value::Text(dtype)), (_, shape), (_, Value::Bytes(bytes))] = &mut fields[..] {
                if dtype == "F32"
                    && bytes.as_chunks().0.iter().any(|bytes| f32::from_le_bytes(*bytes).is_nan())
                {
                    return Err(unwritable(format!("{path} holds NaN")));
                }
                let tensor = Tensor {
                    name: path.to_owned(),
                    dtype: serde_json::from_value(json!(dtype)).map_err(unwritable)?,
                    shape: shape.deserialized().map_err(unwritable)?,
                    bytes: std::mem::take(bytes),
                };
                // Two parts of a model may share a backbone.
                let same = tensors.iter().position(|it| {
                    (it.dtype, &it.shape, &it.bytes) == (tensor.dtype, &tensor.shape, &tensor.bytes)
                });
                *fields = vec![("tensor".into(), same.map_or(path, |place| &tensors[place].name).into())];
                tensors.extend(same.is_none().then_some(tensor));
                return Ok(());
            }
            (fields.iter_mut()).try_for_each(|(key, value)| {
                lift_tensors(value, &child(key.as_text().unwrap_or("")), tensors)
            })
        }
        Value::Array(items) => (items.iter_mut().enumerate())
            .try_for_each(|(index, item)| lift_tensors(item, &child(&index.to_string()), tensors)),
        Value::Float(number) if !number.is_finite() => Err(unwritable(format!("{path} is {number}"))),
        _ => Ok(()),
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Model, format!("the model is cut short or damaged: {cause}"))
        .with_help("copy or download the file again, or train it again")
}

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Model, format!("the model was not saved: {cause}"))
}

#[cfg(test)]
mod tests {
    use hedgerow_nn::Matrix;

    use super::*;

    type Sample = (String, Option<Matrix>, Vec<Matrix<u8>>, u64, f32);

    fn sample() -> Sample {
        let bytes = vec![Matrix::new(1, 3, vec![1, 2, 3]), Matrix::default()];
        ("näme".into(), Some(Matrix::new(2, 1, vec![0.1, -7.0])), bytes, u64::MAX, 0.3)
    }

    #[test]
    fn values_come_back_whole_from_a_plain_safetensors_file() {
        let bytes = encode(&sample()).unwrap();
        assert_eq!(decode::<Sample>(&bytes).unwrap(), sample());
        let file = SafeTensors::deserialize(&bytes).unwrap();
        assert_eq!(file.tensor("2.0").unwrap().data(), [1, 2, 3]);
        assert_eq!(file.tensor(CHECKSUM).unwrap().data(), checksum(&bytes).to_le_bytes());
    }

    #[test]
    fn every_cut_and_every_flipped_bit_is_refused() {
        let bytes = encode(&sample()).unwrap();
        for offset in 0..bytes.len() {
            assert_eq!(decode::<Sample>(&bytes[..offset]).unwrap_err().kind(), ErrorKind::Model);
            for bit in 0..8 {
                let mut flipped = bytes.clone();
                flipped[offset] ^= 1 << bit;
                assert_eq!(decode::<Sample>(&flipped).unwrap_err().kind(), ErrorKind::Model);
            }
        }
    }

    #[test]
    fn a_newer_format_asks_for_an_upgrade() {
        let mut bytes = encode(&sample()).unwrap();
        let digit = bytes.windows(10).position(|window| window == br#"version\":"#).unwrap() + 10;
        bytes[digit] = b'9';
        let end = bytes.len() - CHECKSUM_BYTES;
        let sum = xxh3_64(&bytes[..end]);
        bytes[end..].copy_from_slice(&sum.to_le_bytes());
        assert_eq!(decode::<Sample>(&bytes).unwrap_err().help(), Some("upgrade hedgerow"));
    }

    #[test]
    fn nan_is_never_written() {
        assert!(encode(&[Matrix::new(1, 2, vec![0.0, f32::NAN])]).is_err());
        assert!(encode(&[f32::NAN]).is_err());
    }
}
