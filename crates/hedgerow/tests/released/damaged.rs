//! A file with a right checksum and a wrong header is refused, or else it works. It never panics, and never
//! asks for much memory.
//!
//! `HEDGEROW_EDITS=1000 cargo test --release --test released damaged` tries more edits of each file.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use hedgerow::read::Rows;
use hedgerow::{
    Backbone, Dataset, ErrorKind, Example, Model, Monitor, Result, SharedEncoder, Target, TrainOptions,
};
use hedgerow_core::branches::Branch;
use hedgerow_core::encode::Encoder;
use hedgerow_core::format::{Archive, load_schema};
use hedgerow_core::predictor::Predictor;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde_json::json;

use crate::NEW_CLASS;
use crate::edits::Opened;
use crate::models::Released;

const EDITS: u64 = 40;
/// No test here needs a quarter of this at once.
const LARGEST_ALLOCATION: usize = 1 << 29;

/// Refuses large requests, which ends the test. The system would grant many that are never touched.
struct Frugal;

// SAFETY: each request is either refused or passed on as it is.
unsafe impl GlobalAlloc for Frugal {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOCATION {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller has made the same promises to us.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the memory came from `System`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Frugal = Frugal;

/// What became of some edited files.
#[derive(Default)]
struct Outcomes {
    opened: usize,
    refused: usize,
    panics: Vec<String>,
}

impl Outcomes {
    /// Gives edits of `file` to `open`, which fails if it refuses one.
    fn try_edits(&mut self, name: &str, file: &[u8], open: impl Fn(&[u8]) -> Result<()> + Sync) {
        open(file).unwrap_or_else(|error| panic!("{name}: {error}"));
        let count = std::env::var("HEDGEROW_EDITS").map_or(EDITS, |count| count.parse().unwrap());
        let file = Opened::new(file);
        let first_seed = xxhash_rust::xxh3::xxh3_64(name.as_bytes());
        let attempt = |number: u64| {
            let (edited, edit) = file.edited(&mut Xoshiro256PlusPlus::seed_from_u64(first_seed ^ number));
            catch_unwind(AssertUnwindSafe(|| open(&edited))).map_err(|_| format!("{name}: {edit}"))
        };
        for outcome in Vec::from_par_iter((0..count).into_par_iter().map(attempt)) {
            match outcome {
                Ok(Ok(())) => self.opened += 1,
                Ok(Err(_)) => self.refused += 1,
                Err(edit) => self.panics.push(edit),
            }
        }
    }

    fn assert_sound(&self) {
        println!("{} opened, {} refused, {} panicked", self.opened, self.refused, self.panics.len());
        assert!(self.panics.is_empty(), "{:#?}", self.panics);
        // Otherwise the edits tested only the checksum, or nothing.
        assert!(self.opened > 0 && self.refused > 0);
    }
}

/// Does all that can be done with a model. With edited numbers, any of it may give an error.
fn work(mut model: Model, released: &Released, examples: &[Example]) {
    if let Some(segmenter) = model.segmenter() {
        _ = segmenter.info();
        if released.draws_masks() {
            segmenter.predict(&[&released.picture()]).for_each(drop);
        }
    } else {
        _ = model.info();
        _ = Rows::open(released.file("inputs.csv"), model.schema(), &Default::default()).map(Iterator::count);
        _ = model.evaluate(examples, &Monitor::default());
        if let Some(first) = examples.first() {
            _ = model.explain(&first.input);
            _ = model.learn(&[with_a_new_class(first)], &Monitor::default());
            _ = model.predict(first.input.clone());
            _ = model.forget(&[&first.input], &Monitor::default());
        }
    }
    _ = model.to_bytes();
}

/// A new class widens most of a model's matrices. Ratings are left as they are.
fn with_a_new_class(example: &Example) -> Example {
    let mut example = example.clone();
    match &mut example.target {
        Target::Class(class) => *class = NEW_CLASS.into(),
        Target::Labels(labels) => labels.push(NEW_CLASS.into()),
        _ => {}
    }
    example
}

fn examples(released: &Released) -> Vec<Example> {
    if released.draws_masks() {
        return Vec::new();
    }
    released.examples(&released.load(), "inputs.csv").into_iter().take(2).collect()
}

fn edit_each_model(bytes: impl Fn(&Released) -> Vec<u8>) {
    let mut outcomes = Outcomes::default();
    for released in Released::all() {
        let examples = examples(&released);
        outcomes.try_edits(&released.name, &bytes(&released), |file| {
            let model =
                Model::from_bytes(file).inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Model))?;
            work(model, &released, &examples);
            Ok(())
        });
    }
    outcomes.assert_sound();
}

#[test]
fn edited_models_of_format_1() {
    edit_each_model(|released| fs::read(released.path()).unwrap());
}

#[test]
fn edited_models_of_the_present_format() {
    edit_each_model(|released| {
        let mut model = released.load();
        // Only a lesson of this release fills in a model's history.
        if released.name.ends_with("-taught") || released.name.starts_with("vector-") {
            model.learn(&examples(released), &Monitor::default()).unwrap();
        }
        model.to_bytes().unwrap()
    });
}

#[test]
fn edited_lessons_in_a_journal() {
    let released = Released::named("text-fast-journal");
    let journal = fs::read(released.journal().unwrap()).unwrap();
    let (length, entries) = journal.split_first_chunk().unwrap();
    let examples = examples(&released);
    let mut outcomes = Outcomes::default();
    outcomes.try_edits("journal", &entries[..u64::from_le_bytes(*length) as usize], |entry| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        fs::copy(released.path(), &path).unwrap();
        fs::write(folder.path().join("model.journal"), [&(entry.len() as u64).to_le_bytes(), entry].concat())
            .unwrap();
        Model::load(path).map(|model| work(model, &released, &examples))
    });
    outcomes.assert_sound();
}

#[test]
fn edited_shared_encoders_and_their_parts() {
    let monitor = Monitor::default();
    let options = TrainOptions { backbone: Backbone::None, epochs: Some(1), ..TrainOptions::default() };
    let released = Released::named("text-hashed-regional");
    let model = released.load();
    let dataset =
        Dataset::read_like(released.file("inputs.csv"), model.schema(), &Default::default()).unwrap();
    let shared = SharedEncoder::fit(&dataset, dataset.examples.len(), &options, &monitor).unwrap();
    let (encoder, part) = (shared.to_bytes().unwrap(), shared.encode(&dataset.examples, &monitor).unwrap());
    let train =
        |encoder: &[u8], part: &[u8]| SharedEncoder::from_bytes(encoder)?.train([part], &options, &monitor);

    let mut outcomes = Outcomes::default();
    outcomes.try_edits("part", &part, |part| train(&encoder, part).map(drop));
    outcomes.try_edits("encoder", &encoder, |encoder| {
        let part = SharedEncoder::from_bytes(encoder)?.encode(&dataset.examples, &monitor)?;
        train(encoder, &part).map(drop)
    });
    outcomes.assert_sound();
    assert!(Model::from_bytes(&encoder).is_err() && Model::from_bytes(&part).is_err());
}

#[test]
fn no_report_stops_a_model_from_answering() {
    let released = Released::named("vector-one-class");
    let (model, examples) = (released.load(), examples(&released));
    let bytes = model.to_bytes().unwrap();
    for report in [json!(null), json!([1, "two"]), json!({"seed": "x", "tensor": "absent"})] {
        let edited = Model::from_bytes(&Opened::new(&bytes).with("/model/predictor/report", report)).unwrap();
        let input = &examples[0].input;
        assert_eq!(edited.predict(input.clone()).unwrap(), model.predict(input.clone()).unwrap());
    }
}

#[test]
fn a_backbone_that_is_both_frozen_and_tuned_is_in_memory_once() {
    for released in ["text-best", "text-best-pair", "image-best-pair"].map(Released::named) {
        for bytes in [fs::read(released.path()).unwrap(), released.load().to_bytes().unwrap()] {
            let archive = Archive::from_bytes(&bytes).unwrap();
            let model = archive.model().unwrap();
            let schema = load_schema(model.part("schema")).unwrap();
            let predictor = Predictor::load(model.part("predictor"), &schema).unwrap();
            let frozen = match &*predictor.encoder {
                Encoder::Pair(pair) => &pair.larger,
                _ => &predictor.encoder,
            };
            let shares =
                |branch: &Branch| matches!(branch, Branch::Lora(lora) if Arc::ptr_eq(&lora.backbone, frozen));
            assert!(predictor.ensemble.branches.iter().any(shares), "{}", released.name);
        }
    }
}
