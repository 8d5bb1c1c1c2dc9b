//! Times the training steps of one epoch, and prints the result as JSON.
//!
//!     train_steps regional TEXTS.json    a list of texts, whose words get random 384-value vectors
//!     train_steps idn IMAGES.bin         a label byte and then 28 x 28 pixel bytes for each image
//!     train_steps tuning TABLE.csv       labelled texts, for the best preset

use std::error::Error;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use half::bf16;
use hedgerow::bench::{Labelled, TrainingData, idn, regional};
use hedgerow::{Break, Dataset, Model, Monitor, Observer, Preset, Text, TrainOptions};
use hedgerow_bench::labelled;
use hedgerow_core::encode::{Layout, TokenValues, Tokens, regions};
use hedgerow_nn::loss::Loss;
use hedgerow_nn::{Matrix, Rng};
use rand::{RngExt, SeedableRng};
use serde_json::json;
use unicode_segmentation::UnicodeSegmentation;

/// Notes when each step of a network ends.
#[derive(Default)]
struct Clock {
    ends: Mutex<Vec<Instant>>,
    is_paused: AtomicBool,
}

impl Observer for Clock {
    fn stage(&self, name: &str, _steps: u64) {
        let is_network = name.starts_with("Training") || name == "Fine-tuning";
        self.is_paused.store(!is_network, Relaxed);
        if is_network {
            self.ends.lock().unwrap().clear();
        }
    }

    fn advance(&self, _steps: u64) {
        if !self.is_paused.load(Relaxed) {
            self.ends.lock().unwrap().push(Instant::now());
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [network, file] = &arguments[..] else {
        return Err("usage: train_steps regional|idn|tuning FILE".into());
    };
    let (bytes, clock) = (std::fs::read(file)?, Arc::new(Clock::default()));
    let (monitor, none) = (Monitor::new(clock.clone()), Labelled::default());
    let mut report = if network == "regional" {
        let settings = regional::Settings { epochs: 1, depth: Some(3), ..Default::default() };
        let texts: Vec<String> = serde_json::from_slice(&bytes)?;
        let regions: Vec<Vec<u32>> = texts.into_iter().map(|text| region_lengths(text, 3)).collect();
        let mut rng = Rng::seed_from_u64(0);
        let tokens: Vec<Tokens> = regions.iter().map(|lengths| random_tokens(lengths, &mut rng)).collect();
        let ratings = Matrix::zeros(tokens.len(), 3).map(|_: f32| rng.random_range(-1.0..1.0));
        regional::train(
            TrainingData { train: &labelled(&tokens, ratings), valid: &none, loss: Loss::Squared },
            &settings,
            &monitor,
        )?;
        json!({"batch": settings.batch, "regions": regions})
    } else if network == "tuning" {
        let options = TrainOptions { preset: Preset::Best, epochs: Some(1), ..Default::default() };
        Model::train(&Dataset::read(file, &Default::default())?, &options, &monitor)?;
        json!({"steps": clock.ends.lock().unwrap().len()})
    } else {
        let settings = idn::Settings { epochs: Some(1), ..Default::default() };
        let images = bytes.chunks_exact(1 + 28 * 28);
        let one_hot = |image: &[u8]| (0..10).map(|class| f32::from(class == image[0])).collect::<Vec<_>>();
        let classes = Matrix::from_rows(10, images.clone().map(one_hot));
        let tokens: Vec<Tokens> = images.map(|image| pixel_tokens(&image[1..])).collect();
        idn::train(
            TrainingData { train: &labelled(&tokens, classes), valid: &none, loss: Loss::CrossEntropy },
            &settings,
            &monitor,
        )?;
        json!({"batch": settings.batch})
    };
    let ends = clock.ends.lock().unwrap();
    report["seconds"] = json!((ends[ends.len() - 1] - ends[0]).as_secs_f64() / (ends.len() - 1) as f64);
    println!("{report}");
    Ok(())
}

/// The number of words and punctuation marks in each region of a text.
fn region_lengths(text: String, depth: u8) -> Vec<u32> {
    let text = Text { text, parse: None };
    let breaks = regions::breaks(&text).into_iter().filter(|boundary| boundary.depth <= depth);
    let edges: Vec<usize> =
        [0].into_iter().chain(breaks.map(|boundary| boundary.at as usize)).chain([text.text.len()]).collect();
    let count = |region: &str| region.split_word_bounds().filter(|word| !word.trim().is_empty()).count();
    edges.windows(2).map(|edges| count(&text.text[edges[0]..edges[1]]).max(1) as u32).collect()
}

fn random_tokens(region_lengths: &[u32], rng: &mut Rng) -> Tokens {
    let (mut breaks, mut count) = (Vec::new(), 0);
    for length in region_lengths {
        count += length;
        breaks.push(Break { at: count, depth: 2 });
    }
    let vectors = Matrix::zeros(count as usize, 384).map(|_: f32| bf16::from_f32(rng.random()));
    let spans = (0..count).map(|at| at..at + 1).collect();
    Tokens { values: TokenValues::Vectors(vectors), layout: Layout::Text { spans, breaks } }
}

fn pixel_tokens(pixels: &[u8]) -> Tokens {
    let values = Matrix::new(pixels.len(), 1, pixels.to_vec()).map(bf16::from);
    Tokens { values: TokenValues::Vectors(values), layout: Layout::Grid { rows: 28, columns: 28 } }
}
