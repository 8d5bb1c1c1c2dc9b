use std::io::{self, Read};

use hedgerow_nn::Matrix;
use safetensors::SafeTensors;
use xxhash_rust::xxh3::xxh3_64;

use super::*;
use crate::data::Result;

fn weights() -> Matrix {
    Matrix::new(2, 1, vec![0.1, -7.0])
}

fn sample() -> Vec<u8> {
    let encoder = || Field::encoder(Record::new().with("codes", Matrix::new(1, 3, vec![1u8, 2, 3])));
    let record = Record::new()
        .with("name", "näme")
        .with("row", &u64::MAX)
        .with("rate", &0.3f32)
        .with_each(
            "layers",
            [Record::new().with("weights", weights()), Record::new().with("weights", weights())],
        )
        .with("empty", Matrix::<i8>::zeros(0, 5))
        .with("first", encoder())
        .with("second", encoder());
    Draft::new(record).unwrap().to_bytes()
}

fn refusal<T>(result: Result<T>) -> Error {
    let error = result.err().expect("an error");
    assert_eq!(error.kind(), ErrorKind::Model);
    error
}

#[test]
fn values_come_back_whole() {
    let archive = Archive::from_bytes(&sample()).unwrap();
    let from = archive.root();
    assert_eq!(from.get::<String>("name").unwrap(), "näme");
    assert_eq!(from.get::<u64>("row").unwrap(), u64::MAX);
    assert_eq!(from.get::<f32>("rate").unwrap(), 0.3);
    assert_eq!(
        from.each("layers", 2, |layer| layer.matrix("weights", 2, 1)).unwrap(),
        [weights(), weights()]
    );
    assert_eq!(from.matrix("empty", .., 5).unwrap(), Matrix::<i8>::zeros(0, 5));
}

#[test]
fn the_file_is_plain_safetensors_and_holds_equal_things_once() {
    let bytes = sample();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let mut names = file.names();
    names.sort_unstable();
    assert_eq!(names, ["empty", "first.codes", "layers.0.weights", "~checksum"]);
    assert_eq!(file.tensor("first.codes").unwrap().data(), [1, 2, 3]);

    let archive = Archive::from_bytes(&bytes).unwrap();
    assert_eq!(archive.checksum(), xxh3_64(&bytes[..bytes.len() - 8]));
    assert_eq!(file.tensor("~checksum").unwrap().data(), archive.checksum().to_le_bytes());
    assert_eq!(["first", "second"].map(|key| archive.root().get::<usize>(key).unwrap()), [0, 0]);
    archive.root().each("encoders", 1, |_| Ok(())).unwrap();
}

#[test]
fn an_error_names_the_field_and_what_it_should_be() {
    let archive = Archive::from_bytes(&sample()).unwrap();
    let from = archive.root();
    let error = refusal(from.each("layers", .., |layer| layer.matrix::<f32>("weights", 3, 1..)));
    assert!(error.to_string().ends_with("layers.0.weights has the shape [2, 1], not [3, 1..]"), "{error}");
    assert!(refusal(from.matrix::<u8>("empty", .., ..)).to_string().ends_with("empty is not a tensor of U8"));
    assert!(refusal(from.within("rate", 1.0f32..)).to_string().ends_with("rate is 0.3, outside 1.0.."));
    refusal(from.get::<u32>("row"));
    refusal(archive.model());
}

#[test]
fn every_cut_and_every_flipped_bit_is_refused() {
    let bytes = sample();
    for offset in 0..bytes.len() {
        refusal(Archive::from_bytes(&bytes[..offset]));
        // The file was whole when its length was taken.
        refusal(Archive::read(&bytes[..offset], bytes.len() as u64));
        for bit in 0..8 {
            let mut flipped = bytes.clone();
            flipped[offset] ^= 1 << bit;
            refusal(Archive::from_bytes(&flipped));
        }
    }
}

#[test]
fn a_failing_disk_is_not_taken_for_damage() {
    struct Failing;
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::TimedOut.into())
        }
    }
    let bytes = sample();
    let result = Archive::read(bytes[..100].chain(Failing), bytes.len() as u64);
    assert_eq!(result.err().unwrap().kind(), ErrorKind::Io);
}

#[test]
fn a_newer_format_asks_for_an_upgrade() {
    let mut bytes = sample();
    let digit = bytes.windows(10).position(|window| window == br#"version\":"#).unwrap() + 10;
    bytes[digit] = b'9';
    let (body, checksum) = bytes.split_last_chunk_mut().unwrap();
    *checksum = xxh3_64(body).to_le_bytes();
    assert_eq!(refusal(Archive::from_bytes(&bytes)).help(), Some("upgrade hedgerow"));
}

#[test]
fn nan_is_never_written() {
    refusal(Draft::new(Record::new().with("weights", Matrix::new(1, 2, vec![0.0, f32::NAN]))));
    refusal(Draft::new(Record::new().with("rates", &vec![Some(f32::NAN)])));
    refusal(Draft::new(Record::new().with("rate", &f64::INFINITY)));
}
