//! Times teaching a loaded model one example at a time, for `bench/learning.py`.
//!
//! Takes a model and labelled data, and prints the seconds of each lesson as JSON.

use std::time::Instant;

use hedgerow::{Dataset, Model, Monitor};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, data] = &arguments[..] else { return Err("usage: teach_speed MODEL DATA".into()) };
    let mut model = Model::load(model)?;
    let mut seconds = Vec::new();
    for example in Dataset::read_like(data, model.schema(), &Default::default())?.examples {
        let start = Instant::now();
        model.learn(&[example], &Monitor::default())?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    println!("{seconds:?}");
    Ok(())
}
