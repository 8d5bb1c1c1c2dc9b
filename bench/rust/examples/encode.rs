//! Runs a backbone alone, for the scripts in `bench/`: `encode text|IMAGE_SIZE BACKBONE INPUTS.json [OUT]`.
//!
//! `INPUTS.json` is a list of texts or of paths. The times go to standard output as JSON. `OUT` gets a
//! safetensors file with each input's `pooled.N` and `tokens.N`, and for text its `ids.N` and `spans.N`.

use std::error::Error;
use std::time::Instant;

use bytemuck::{Pod, cast_slice};
use hedgerow::bench::{open_image, open_text};
use hedgerow::{Image, Monitor};
use hedgerow_core::encode::TokenValues;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [kind, backbone, inputs, out @ ..] = &arguments[..] else {
        return Err("usage: encode text|IMAGE_SIZE BACKBONE INPUTS.json [OUT]".into());
    };
    let inputs: Vec<String> = serde_json::from_slice(&std::fs::read(inputs)?)?;
    let mut tensors = Vec::new();
    let start = Instant::now();
    let (opened, finished);
    if kind == "text" {
        let backbone = open_text(backbone, &Monitor::default())?.0;
        opened = start.elapsed();
        let encoded = backbone.encode(&inputs.iter().map(String::as_str).collect::<Vec<_>>(), true);
        finished = start.elapsed();
        for (index, text) in encoded.iter().enumerate().filter(|_| !out.is_empty()) {
            let spans: Vec<_> = text.spans.iter().flat_map(|span| [span.start, span.end]).collect();
            tensors.push(tensor("pooled", index, Dtype::F32, &text.pooled));
            tensors.push(tensor("tokens", index, Dtype::BF16, text.vectors.values()));
            tensors.push(tensor("ids", index, Dtype::I32, &text.ids));
            tensors.push(tensor("spans", index, Dtype::I32, &spans));
        }
    } else {
        let backbone = open_image(backbone, kind.parse()?, &Monitor::default())?.0;
        opened = start.elapsed();
        let images: Vec<_> = inputs.iter().map(|path| Image::File(path.into())).collect();
        let encoded = backbone.encode(&images.iter().collect::<Vec<_>>(), true);
        finished = start.elapsed();
        for (index, features) in encoded.into_iter().enumerate().filter(|_| !out.is_empty()) {
            let features = features?;
            tensors.push(tensor("pooled", index, Dtype::F32, &features.pooled));
            if let Some(TokenValues::Vectors(vectors)) = features.tokens.map(|tokens| tokens.values) {
                tensors.push(tensor("tokens", index, Dtype::BF16, vectors.values()));
            }
        }
    }
    println!(
        "{}",
        serde_json::json!({"open": opened.as_secs_f64(), "encode": (finished - opened).as_secs_f64()})
    );

    if let [path] = out {
        let views = tensors.iter().map(|(name, dtype, count, bytes)| {
            TensorView::new(*dtype, vec![*count], bytes).map(|view| (name, view))
        });
        safetensors::serialize_to_file(views.collect::<Result<Vec<_>, _>>()?, None, path.as_ref())?;
    }
    Ok(())
}

fn tensor(name: &str, index: usize, dtype: Dtype, values: &[impl Pod]) -> (String, Dtype, usize, Vec<u8>) {
    (format!("{name}.{index}"), dtype, values.len(), cast_slice(values).to_vec())
}
