//! Small models of every kind and task, each trained from files in a folder of its own.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

pub const MARKUP: &str = "<img src=x onerror=alert(1)>";
const TOPICS: [(&str, [&str; 4]); 3] = [
    ("food", ["pizza", "soup", "bread", "cake"]),
    ("travel", ["train", "flight", "hotel", "bus"]),
    (MARKUP, ["</li><script>alert(1)</script>", "<b>script</b>", "<i>alert</i>", "<svg onload=alert(1)>"]),
];

/// A folder that holds `data` and a `model` trained on it.
pub struct Trained(TempDir);

impl Trained {
    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    /// The `hedgerow` command, run in the folder.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hedgerow"));
        command.args(arguments.split_whitespace()).current_dir(&self.0).env_remove("HEDGEROW_TOKEN");
        command
    }

    /// The standard output of a command that must succeed.
    pub fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn from_table(header: &str, rows: impl Iterator<Item = String>, options: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("data"), format!("{header}\n{}\n", Vec::from_iter(rows).join("\n"))).unwrap();
        folder.run(&format!("train data -o model --backbone none {options}"));
        folder
    }

    /// Texts on three topics. `target` is given the place and the name of the topic.
    fn from_texts(header: &str, target: fn(usize, &str) -> String, options: &str) -> Self {
        let rows = (0..48).map(|row| {
            let ((topic, words), opening) =
                (TOPICS[row % 3], ["I like", "we want", "the best", "no more"][row / 12]);
            format!(
                "{opening} {} and {},{}",
                words[row / 3 % 4],
                words[(row / 3 + 1) % 4],
                target(row % 3, topic)
            )
        });
        Self::from_table(header, rows, options)
    }

    pub fn classes() -> Self {
        Self::from_texts("text,label", |_, topic| topic.into(), "")
    }

    /// The model of [`Self::classes`] on a transformer, for which a megabyte is minutes of work to explain.
    pub fn slow_classes() -> Self {
        let folder = Self::classes();
        fs::create_dir(folder.path("backbone")).unwrap();
        hedgerow_fixtures::text_backbone(folder.path("backbone"));
        folder.run("train data -o model --backbone backbone");
        folder
    }

    pub fn labels() -> Self {
        Self::from_texts("text,labels", |place, topic| [topic, ["|tasty", "", ""][place]].concat(), "")
    }

    pub fn ratings() -> Self {
        Self::from_texts("text,taste,speed", |place, _| format!("{}.5,{place}.5", 4 - place), "--task rating")
    }

    pub fn vectors() -> Self {
        let rows =
            (0..40).map(|row| format!("{row},{},{}", row % 7, if row < 20 { "short" } else { "long" }));
        Self::from_table("length,noise,label", rows, "--kind vector")
    }

    pub fn series() -> Self {
        let rows = (0..24).map(|row| {
            let (class, pace) = [("slow", 0.2), ("fast", 1.3)][row % 2];
            format!("\"{:?}\",{class}", wave(pace, row))
        });
        Self::from_table("values,label", rows, "--kind series")
    }

    pub fn pictures() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (index, class) in (0..16).zip(["left", "right"].repeat(8)) {
            fs::create_dir_all(folder.path("data").join(class)).unwrap();
            fs::write(folder.path(&format!("data/{class}/{index}.bmp")), picture(class, index)).unwrap();
        }
        folder.run("train data -o model --backbone none");
        folder
    }
}

pub fn wave(pace: f32, phase: usize) -> Vec<f32> {
    (0..48).map(|step| (pace * step as f32 + phase as f32).sin()).collect()
}

/// A BMP file whose left or right half is bright.
pub fn picture(side: &str, variant: u8) -> Vec<u8> {
    let bright = |x| (x < 8) == (side == "left");
    let pixels =
        image::GrayImage::from_fn(16, 16, |x, y| [variant + y as u8 + 180 * u8::from(bright(x))].into());
    let mut file = std::io::Cursor::new(Vec::new());
    pixels.write_to(&mut file, image::ImageFormat::Bmp).unwrap();
    file.into_inner()
}
