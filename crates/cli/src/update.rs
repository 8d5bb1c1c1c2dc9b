//! A model that a command changes.

use std::path::{Path, PathBuf};

use hedgerow::{Model, ModelFile, Result};

use crate::Context;

/// An open model, and where it will be saved.
pub struct Update {
    pub model: Model,
    destination: Destination,
}

enum Destination {
    /// Locked meanwhile, so that no other update is lost.
    OwnFile(ModelFile),
    Other(PathBuf),
    Nowhere,
}

impl Update {
    /// Opens `source`, to be saved at `output` or else in place.
    pub fn open(source: &Path, output: Option<&Path>, context: &Context) -> Result<Self> {
        // Paths are compared, not files: a hard link is another name, and a save replaces only the name given.
        let is_source = |output: &Path| {
            output
                .canonicalize()
                .is_ok_and(|output| source.canonicalize().is_ok_and(|source| source == output))
        };
        if let Some(output) = output.filter(|output| !is_source(output)) {
            Model::check_destination(output)?;
            return Ok(Self { model: Model::load(source)?, destination: Destination::Other(output.into()) });
        }
        let (file, model) = ModelFile::open(source, &context.monitor)?;
        Ok(Self { model, destination: Destination::OwnFile(file) })
    }

    /// A model whose changes end with the command.
    pub fn unsaved(model: Model) -> Self {
        Self { model, destination: Destination::Nowhere }
    }

    pub fn save(&mut self, context: &Context) -> Result<()> {
        match &mut self.destination {
            Destination::OwnFile(file) => file.save(&self.model),
            Destination::Other(path) => self.model.save(path, &context.monitor),
            Destination::Nowhere => Ok(()),
        }
    }
}
