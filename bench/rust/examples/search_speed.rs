//! Times neighbour search for `bench/search.py`.
//!
//! Takes files of f32 keys and queries, their width and numbers of probes. Prints a JSON line for each.

use std::time::Instant;

use hedgerow_core::neighbours::Index;
use hedgerow_nn::Matrix;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [keys, queries, width, probes @ ..] = &arguments[..] else {
        return Err("usage: search_speed KEYS QUERIES WIDTH PROBES...".into());
    };
    let width: usize = width.parse()?;
    let read = |path: &str| {
        let values: Vec<f32> = bytemuck::pod_collect_to_vec(&std::fs::read(path)?);
        std::io::Result::Ok(Matrix::new(values.len() / width, width, values))
    };
    let (keys, queries) = (read(keys)?, read(queries)?);
    let start = Instant::now();
    let index = Index::new(&keys);
    let building = start.elapsed().as_secs_f64();
    for probes in probes {
        let (probes, mut seconds, mut found) = (probes.parse()?, f64::INFINITY, Vec::new());
        for _ in 0..3 {
            let start = Instant::now();
            found = index.search(&queries, probes);
            seconds = seconds.min(start.elapsed().as_secs_f64());
        }
        println!("{}", serde_json::json!({ "building": building, "seconds": seconds, "found": found }));
    }
    Ok(())
}
