//! Predicts each line of standard input on its own, and prints the prediction with the seconds it took.
//!
//! `echo "where is my card" | cargo run --release --example predict_lines -- MODEL`

use std::time::Instant;

fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let model = hedgerow::Model::load(std::env::args_os().nth(1).ok_or("usage: predict_lines MODEL")?)?;
    // On a thread of the pool, a call does not have to hand its work over to one.
    rayon::scope(|_| {
        for line in std::io::stdin().lines() {
            let (text, start) = (line?, Instant::now());
            let prediction = model.predict(text)?;
            let seconds = start.elapsed().as_secs_f64();
            println!(r#"{{"seconds": {seconds}, "prediction": {}}}"#, serde_json::to_string(&prediction)?);
        }
        Ok(())
    })
}
