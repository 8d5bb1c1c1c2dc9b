//! What a model was made from, and with.

use hedgerow::{Augment, Provenance, RecordedOptions};

/// The closing lines of `hedgerow info`: `facts`, and then the provenance if the model has one.
pub fn facts(facts: impl IntoIterator<Item = String>, provenance: Option<&Provenance>) -> String {
    let all = facts.into_iter().chain(lines(provenance));
    all.map(|fact| super::printable(&fact).into_owned()).collect::<Vec<_>>().join("\n")
}

fn lines(provenance: Option<&Provenance>) -> Vec<String> {
    let Some(Provenance { version, backbones, options, data_hash, .. }) = provenance else {
        return Vec::new();
    };
    let mut lines = vec![format!("Made by:    hedgerow {version}, from data with the hash {data_hash}")];
    lines.extend(backbones.iter().map(|it| format!("Backbone:   {} at {}", it.name, it.revision)));
    let flags = flags(options);
    if !flags.is_empty() {
        lines.push(format!("Options:    {}", flags.join(" ")));
    }
    lines
}

/// The options that differ from their defaults, as they are typed.
fn flags(options: &RecordedOptions) -> Vec<String> {
    let flags = [
        (options.backbone != "auto").then(|| format!("--backbone {}", options.backbone)),
        options.word_vectors.as_ref().map(|file| format!("--word-vectors {file}")),
        options.image_size.map(|size| format!("--image-size {size}")),
        options.time_limit.map(|seconds| format!("--time-limit {seconds}")),
        (options.augment != Augment::Auto).then(|| format!("--augment {}", options.augment)),
        options.balance.then(|| "--balance".into()),
        options.epochs.map(|epochs| format!("--epochs {epochs}")),
        options.depth.map(|depth| format!("--depth {depth}")),
        options.no_attention.then(|| "--no-attention".into()),
        options.solver.map(|solver| format!("--solver {solver}")),
    ];
    flags.into_iter().flatten().collect()
}
