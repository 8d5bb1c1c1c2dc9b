//! The models that the first release saved, each with its inputs and what that release said about them.

use std::fs;
use std::path::{Path, PathBuf};

use hedgerow::read::Rows;
use hedgerow::{Dataset, Example, Image, Model};
use serde_json::Value;

/// One folder of `models/`.
pub struct Released {
    pub name: String,
    folder: PathBuf,
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/models")
}

impl Released {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), folder: root().join(name) }
    }

    /// All of them, in order of name.
    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir(root()).unwrap().map(Result::unwrap);
        let mut names: Vec<String> = (entries.filter(|entry| entry.path().is_dir()))
            .map(|entry| entry.file_name().into_string().unwrap())
            .collect();
        names.sort();
        assert_eq!(names.len(), 23, "a released model is missing");
        names.iter().map(|name| Self::named(name)).collect()
    }

    /// All that do not draw masks.
    pub fn predictors() -> Vec<Self> {
        Self::all().into_iter().filter(|released| !released.draws_masks()).collect()
    }

    pub fn draws_masks(&self) -> bool {
        self.info()["task"] == "mask"
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// The model file, which must never be written to.
    pub fn path(&self) -> PathBuf {
        self.file("model.hedgerow")
    }

    pub fn journal(&self) -> Option<PathBuf> {
        Some(self.file("model.hedgerow.journal")).filter(|path| path.exists())
    }

    pub fn load(&self) -> Model {
        Model::load(self.path()).unwrap_or_else(|error| panic!("{}: {error}", self.name))
    }

    /// The inputs that the answers are for, read as `hedgerow predict` reads them. Not for masks.
    pub fn inputs(&self, model: &Model) -> Vec<Example> {
        let rows = Rows::open(self.file("inputs.csv"), model.schema(), &Default::default()).unwrap();
        rows.map(|row| row.unwrap_or_else(|bad| panic!("{}: {}", self.name, bad.error))).collect()
    }

    /// A labelled file of this folder, read as `hedgerow learn` reads it.
    pub fn examples(&self, model: &Model, file: &str) -> Vec<Example> {
        Dataset::read_like(self.file(file), model.schema(), &Default::default()).unwrap().examples
    }

    /// The input of a model that draws masks.
    pub fn picture(&self) -> Image {
        Image::File(self.file("input.png"))
    }

    /// What `hedgerow info --json` printed.
    pub fn info(&self) -> Value {
        serde_json::from_slice(&fs::read(self.file("info.json")).unwrap()).unwrap()
    }

    /// The lines of `hedgerow predict --json`: with a transformer's integer kernels, and with its f32 ones.
    pub fn predictions(&self) -> [Value; 2] {
        ["predictions.jsonl", "predictions-portable.jsonl"].map(|name| {
            let text = fs::read_to_string(self.file(name)).unwrap();
            text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
        })
    }

    /// The mask of [`Self::picture`], with each kind of kernel.
    pub fn masks(&self) -> [image::DynamicImage; 2] {
        ["mask.png", "mask-portable.png"].map(|name| image::open(self.file(name)).unwrap())
    }
}
