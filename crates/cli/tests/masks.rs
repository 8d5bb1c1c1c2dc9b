//! The commands on pictures with masks.

use std::fs;
use std::path::Path;
use std::process::Command;

use image::{GrayImage, Luma, Rgb, RgbImage};
use serde_json::{Value, json};

/// Runs a command in `folder`, and gives its exit status, its JSON lines and its messages.
fn run(folder: &Path, command: &str) -> (i32, Vec<Value>, String) {
    let mut program = Command::new(env!("CARGO_BIN_EXE_hedgerow"));
    let output = program.args(command.split(' ')).arg("--json").current_dir(folder).output().unwrap();
    let lines =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect();
    (output.status.code().unwrap(), lines, String::from_utf8(output.stderr).unwrap())
}

/// Four skylines in `data/`, and a model of them.
fn trained() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("data");
    for kind in ["images", "masks"] {
        fs::create_dir_all(data.join(kind)).unwrap();
    }
    for number in 0..4 {
        let is_sky = |x: u32, y: u32| y < 6 + 3 * ((x / 7 + number) % 5);
        let picture =
            RgbImage::from_fn(40, 30, |x, y| Rgb(if is_sky(x, y) { [120, 170, 250] } else { [90, 80, 60] }));
        picture.save(data.join(format!("images/{number}.png"))).unwrap();
        let mask = GrayImage::from_fn(40, 30, |x, y| Luma([u8::from(is_sky(x, y))]));
        mask.save(data.join(format!("masks/{number}.png"))).unwrap();
    }
    let (status, info, messages) = run(folder.path(), "train data -o model --backbone none --image-size 56");
    assert_eq!((status, &info[0]["classes"]), (0, &json!(["0", "1"])), "{messages}");
    folder
}

#[test]
fn masks_are_written_scored_and_described() {
    let folder = trained();
    let folder = folder.path();
    // The second run replaces the masks of the first.
    for _ in 0..2 {
        let (status, lines, _) = run(folder, "predict model data -o out");
        assert_eq!((status, lines.len(), &lines[2]["id"]), (0, 4, &json!("images/2.png")));
        let written = image::open(folder.join(lines[2]["mask"].as_str().unwrap())).unwrap();
        assert!(written == image::open(folder.join("data/masks/2.png")).unwrap());
    }
    assert_eq!(run(folder, "evaluate model data").1[0]["pixel_error"], 0.0);
    assert_eq!(run(folder, "info model").1[0]["training"]["examples"], 4);
    let (_, result, _) = run(folder, "crossval data --folds 2 --backbone none --image-size 56");
    assert_eq!(result[0]["pooled"]["pictures"], 4);
}

#[test]
fn inputs_are_never_overwritten_and_other_commands_refuse() {
    let folder = trained();
    let folder = folder.path();
    for kind in ["images", "masks"] {
        let file = folder.join(format!("data/{kind}/0.png"));
        let before = fs::read(&file).unwrap();
        let (status, lines, _) = run(folder, &format!("predict model data -o data/{kind}"));
        assert!(status == 1 && lines[0]["error"].as_str().unwrap().contains("not overwritten"));
        assert_eq!(fs::read(&file).unwrap(), before);
    }
    for command in ["predict model data", "learn model data", "train data -o other --method regional"] {
        let (status, _, messages) = run(folder, command);
        assert!(status == 2 && messages.contains("masks"), "{command}: {messages}");
    }
}
