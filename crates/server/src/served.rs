//! The model behind a server, and how its corrections reach the disk.

use std::path::Path;

use hedgerow::{
    Error, Example, Examples, Explanation, Input, Learned, Model, ModelFile, Monitor, Result, Task,
};

/// The journal is folded into the model after this many lessons or examples, so that it replays quickly.
const JOURNAL_LESSONS: usize = 64;
const JOURNAL_EXAMPLES: usize = 2048;
/// How many bytes of taught inputs are kept in memory, to be shown as neighbours.
const SHOWN_BYTES: usize = 64 << 20;

/// A model to serve.
pub struct Served {
    model: Model,
    /// `None` if it may not learn.
    file: Option<ModelFile>,
    journalled_lessons: usize,
    journalled_examples: usize,
    /// No more may be journalled until a save succeeds: one that fails midway may leave the journal stale.
    must_save: bool,
    examples: Option<Examples>,
    shown_bytes: usize,
}

impl Served {
    /// Opens a model file. One that `learns` is locked against other writers for as long as it is served.
    pub fn open(path: impl AsRef<Path>, learns: bool, monitor: &Monitor) -> Result<Self> {
        let (file, model) = if learns {
            ModelFile::open(path, monitor).map(|(file, model)| (Some(file), model))?
        } else {
            (None, Model::load(path)?)
        };
        if model.schema().task == Task::Mask {
            return Err(Error::usage("a model of masks cannot be served")
                .with_help("write masks with `hedgerow predict MODEL DATA -o FOLDER`"));
        }
        Ok(Self {
            model,
            must_save: file.as_ref().is_some_and(ModelFile::has_records),
            file,
            journalled_lessons: 0,
            journalled_examples: 0,
            examples: None,
            shown_bytes: 0,
        })
    }

    /// Lets explanations show these examples themselves, and those that the server is taught.
    pub fn show_examples(&mut self, examples: Vec<Example>) {
        self.examples = Some(Examples::new(examples));
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    pub(crate) fn learns(&self) -> bool {
        self.file.is_some()
    }

    pub(crate) fn explain(&self, input: &Input, output: Option<&str>) -> Result<Explanation> {
        let mut explanation = self.model.explain_output(input, output)?;
        self.examples.iter().for_each(|examples| explanation.attach(examples));
        Ok(explanation)
    }

    /// Returns once `examples`, which came in a body of `bytes`, are on disk and in effect.
    pub(crate) fn learn(&mut self, examples: Vec<Example>, bytes: usize) -> Result<Learned> {
        // Progress bars for each request would only litter the terminal.
        let quiet = Monitor::default();
        let lesson = self.model.lesson(&examples, &quiet)?;
        if self.must_save {
            self.save()?;
        }
        self.file.as_mut().expect("the route refuses a model that may not learn").record(&lesson)?;
        self.must_save = true;
        // The journal must not keep a lesson that fails, as it would fail again whenever the model is opened.
        let learned = self.model.absorb(&lesson, &quiet).or_else(|error| self.save().and(Err(error)))?;
        self.journalled_lessons += 1;
        self.journalled_examples += examples.len();
        self.must_save =
            self.journalled_lessons >= JOURNAL_LESSONS || self.journalled_examples >= JOURNAL_EXAMPLES;
        if let Some(shown) = self.examples.as_mut().filter(|_| self.shown_bytes + bytes <= SHOWN_BYTES) {
            shown.extend(examples);
            self.shown_bytes += bytes;
        }
        Ok(learned)
    }

    /// Folds the journal into the model's file.
    pub(crate) fn close(mut self) -> Result<()> {
        if self.file.as_ref().is_some_and(ModelFile::has_records) { self.save() } else { Ok(()) }
    }

    fn save(&mut self) -> Result<()> {
        self.file.iter_mut().try_for_each(|file| file.save(&self.model))?;
        (self.journalled_lessons, self.journalled_examples, self.must_save) = (0, 0, false);
        Ok(())
    }
}
