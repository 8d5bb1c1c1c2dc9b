//! Saves generated examples in a layout that reads back as a data set.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde_json::{Map, json};

use super::{Generation, plots};
use crate::{Error, Example, Image, Input, Result, Target, Task};

/// Holds the targets where the names of folders cannot.
const TABLE: &str = "examples.jsonl";

impl Generation {
    /// The name of the contact sheet in the folder.
    pub const SHEET: &str = "contact-sheet.svg";
    /// The name of the plot of the spectra in the folder.
    pub const SPECTRA: &str = "spectra.svg";

    /// Fails unless `folder` is new or empty. Call it before a long training.
    pub fn check_destination(folder: &Path) -> Result<()> {
        match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
            Ok(false) => Err(Error::io(folder, "the folder is not empty")
                .with_help("name a new folder, so that generated examples never mix with real ones")),
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => Err(Error::io(folder, cause)),
            _ => Ok(()),
        }
    }

    /// Writes the examples, a contact sheet and a plot of the spectra, and gives the path to train on.
    ///
    /// That is `folder`, with a folder for each class. For ratings, sets of labels, and classes whose
    /// names do not suit a folder, it is a table inside it.
    pub fn save(&self, folder: &Path) -> Result<PathBuf> {
        Self::check_destination(folder)?;
        let write = |name: &str, content: &[u8]| {
            let path = folder.join(name);
            let parent = path.parent().unwrap_or(folder);
            fs::create_dir_all(parent)
                .and_then(|()| fs::write(&path, content))
                .map_err(|cause| Error::io(&path, cause))
        };
        write(Self::SHEET, plots::contact_sheet(self).as_bytes())?;
        write(Self::SPECTRA, plots::spectra(&self.spectra).as_bytes())?;
        let (by_class, mut table) = (self.suits_folders(), String::new());
        for (number, example) in (1..).zip(&self.examples) {
            let stem = format!(
                "{}/generated-{number:06}",
                if by_class { &example.target.labels()[0] } else { "images" }
            );
            let (column, input) = match &example.input {
                Input::Image(Image::Pixels(picture)) => {
                    write(&format!("{stem}.png"), &plots::png(picture))?;
                    ("image", json!(format!("{stem}.png")))
                }
                Input::Series(series) => {
                    let channels: Vec<&[f32]> = series.values.iter_rows().collect();
                    if by_class {
                        write(&format!("{stem}.csv"), steps_as_csv(&channels).as_bytes())?;
                    }
                    ("signal", json!(channels))
                }
                _ => return Err(Error::data("only pixels and series can be saved")),
            };
            if !by_class {
                table += &format!(
                    "{}\n",
                    json!(Map::from_iter(
                        [(column.to_owned(), input)].into_iter().chain(self.cells(example))
                    ))
                );
            }
        }
        if by_class {
            return Ok(folder.to_owned());
        }
        write(TABLE, table.as_bytes())?;
        Ok(folder.join(TABLE))
    }

    /// Whether every class would read back from a folder of its name, on any system.
    fn suits_folders(&self) -> bool {
        let classes: FxHashSet<&String> = self.examples.iter().flat_map(|it| it.target.labels()).collect();
        let is_plain = |name: &&String| {
            name.len() <= 100
                && name.starts_with(char::is_alphanumeric)
                && name.ends_with(char::is_alphanumeric)
                && name.chars().all(|c| c.is_alphanumeric() || " -_".contains(c))
        };
        let folded: FxHashSet<String> = classes.iter().map(|name| name.to_lowercase()).collect();
        self.schema.task == Task::Class && classes.iter().all(is_plain) && folded.len() == classes.len()
    }

    fn cells(&self, example: &Example) -> Vec<(String, serde_json::Value)> {
        match &example.target {
            Target::Ratings(values) => {
                self.schema.targets.iter().cloned().zip(values.iter().map(|value| json!(value))).collect()
            }
            Target::Class(class) => vec![("label".into(), json!(class))],
            other => vec![("labels".into(), json!(other.labels()))],
        }
    }
}

fn steps_as_csv(channels: &[&[f32]]) -> String {
    let line =
        |cell: &dyn Fn(usize) -> String| Vec::from_iter((0..channels.len()).map(cell)).join(",") + "\n";
    let steps = (0..channels[0].len()).map(|step| line(&|channel| channels[channel][step].to_string()));
    std::iter::once(line(&|channel| format!("channel_{}", channel + 1))).chain(steps).collect()
}
