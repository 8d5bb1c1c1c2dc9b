//! `explain` and `--report`, through the binary, on data whose class has one planted cause.

mod explain;
#[cfg(unix)]
mod pages;
mod report_files;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const FILLERS: [&str; 7] = ["today", "again", "at home", "this week", "as always", "at night", "for me"];
const THINGS: [&str; 6] = ["soup", "film", "hotel", "train", "music", "coffee"];

/// A folder to run the binary in.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: &str) {
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write_lines(&self, name: &str, rows: impl IntoIterator<Item = Value>) {
        self.write(name, &String::from_iter(rows.into_iter().map(|row| format!("{row}\n"))));
    }

    /// Runs the words of `line`, then `more` as they are.
    fn run(&self, line: &str, more: &[&str]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hedgerow"));
        command.current_dir(self.0.path()).args(line.split(' ')).args(more).output().unwrap()
    }

    fn succeed(&self, line: &str, more: &[&str]) -> String {
        let output = self.run(line, more);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The exit status and the message.
    fn fail(&self, line: &str) -> (i32, String) {
        let output = self.run(line, &[]);
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    fn json(&self, line: &str, more: &[&str]) -> Value {
        serde_json::from_str(self.succeed(&format!("--json {line}"), more).lines().next().unwrap()).unwrap()
    }

    /// Writes `reviews.jsonl`, in which one word decides the target, and trains `model` on it.
    fn train_on_reviews(&self, row: impl Fn(String, bool) -> Value) {
        self.write_lines("reviews.jsonl", reviews().map(|(text, is_good)| row(text, is_good)));
        self.succeed("train reviews.jsonl -o model --backbone none", &[]);
    }

    /// Writes grey pictures of 60 by 120 pixels into `name`. Those of the class `spot` have a bright square.
    fn write_pictures(&self, name: &str, classes: &[&str]) {
        for (class, number) in classes.iter().flat_map(|class| (0..6).map(move |number| (class, number))) {
            let pixel = |x: u32, y: u32| {
                let is_spot = *class == "spot" && (40..50).contains(&x) && (20..40).contains(&y);
                image::Luma([if is_spot { 255 } else { 60 + ((x * 7 + y * 13) * (number + 1) % 5) as u8 }])
            };
            let folder = self.path(name).join(class);
            fs::create_dir_all(&folder).unwrap();
            image::GrayImage::from_fn(60, 120, pixel).save(folder.join(format!("{number}.png"))).unwrap();
        }
    }

    /// Writes `waves.ts`: 64 steps each, with a spike at step 42 in the class `spike`. `spike.ts` has the first.
    fn write_waves(&self) {
        let rows = (0..16).map(|row| {
            let spike = |step| if row % 2 == 0 && step == 42 { 6.0 } else { 0.0 };
            let values =
                (0..64).map(|step| (((step + 3 * row) as f32 / 9.0).sin() + spike(step)).to_string());
            format!("{}:{}\n", Vec::from_iter(values).join(","), if row % 2 == 0 { "spike" } else { "calm" })
        });
        let header = "@problemName waves\n@univariate true\n@classLabel true spike calm\n@data\n";
        self.write("waves.ts", &(header.to_owned() + &String::from_iter(rows.clone())));
        self.write("spike.ts", &(header.to_owned() + &String::from_iter(rows.take(1))));
    }
}

fn reviews() -> impl Iterator<Item = (String, bool)> {
    (0..84).map(|row| {
        let verdict = if row < 42 { "wonderful" } else { "terrible" };
        (format!("we had the {}, it was {verdict}, {}", THINGS[row % 6], FILLERS[row % 7]), row < 42)
    })
}

fn labelled(text: String, is_good: bool) -> Value {
    serde_json::json!({"text": text, "label": if is_good { "good" } else { "bad" }})
}
