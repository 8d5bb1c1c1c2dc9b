//! The model behind a server, and how its corrections reach the disk.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use axum::http::StatusCode;
use hedgerow::{
    Error, Example, Examples, Explanation, Input, Learned, Model, ModelFile, Monitor, Result, Task,
};

use crate::failure::{Failure, Outcome};

/// The journal is folded into the model after this many lessons or examples, so that it replays quickly.
const JOURNAL_LESSONS: usize = 64;
const JOURNAL_EXAMPLES: usize = 2048;
/// How many bytes of taught inputs are kept in memory, to be shown as neighbours.
const SHOWN_BYTES: usize = 64 << 20;

/// A model to serve.
///
/// A model is never changed in place. A lesson makes a new one, which is served once the lesson is on disk, so
/// requests do not wait for lessons, and one that fails leaves no trace.
pub struct Served {
    model: Mutex<Arc<Model>>,
    /// `None` if it may not learn. Held from the start of a lesson to its end.
    store: Option<Mutex<Store>>,
    shown: Option<Mutex<Shown>>,
}

struct Store {
    path: PathBuf,
    file: ModelFile,
    journalled_lessons: usize,
    journalled_examples: usize,
}

/// The examples that explanations may show.
struct Shown {
    examples: Examples,
    taught_bytes: usize,
}

impl Served {
    /// Opens a model file. One that `learns` is locked against other writers for as long as it is served.
    pub fn open(path: impl AsRef<Path>, learns: bool, monitor: &Monitor) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let (store, model) = if learns {
            let (file, model) = ModelFile::open(&path, monitor)?;
            // A journal that was left behind counts as full.
            let journalled_lessons = if file.has_records() { JOURNAL_LESSONS } else { 0 };
            (Some(Store { path, file, journalled_lessons, journalled_examples: 0 }), model)
        } else {
            (None, Model::load(path)?)
        };
        if model.schema().task == Task::Mask {
            return Err(Error::usage("a model of masks cannot be served")
                .with_help("write masks with `hedgerow predict MODEL DATA -o FOLDER`"));
        }
        Ok(Self { model: Mutex::new(model.into()), store: store.map(Mutex::new), shown: None })
    }

    /// Lets explanations show these examples themselves, and those that the server is taught.
    pub fn show_examples(&mut self, examples: Vec<Example>) {
        self.shown = Some(Shown { examples: Examples::new(examples), taught_bytes: 0 }.into());
    }

    /// The model as it is now.
    pub fn model(&self) -> Arc<Model> {
        Arc::clone(&lock(&self.model))
    }

    pub(crate) fn learns(&self) -> bool {
        self.store.is_some()
    }

    pub(crate) fn explain(
        &self,
        input: &Input,
        output: Option<&str>,
        monitor: &Monitor,
    ) -> Result<Explanation> {
        let mut explanation = self.model().explain_monitored(input, output, monitor)?;
        self.shown.iter().for_each(|shown| explanation.attach(&lock(shown).examples));
        Ok(explanation)
    }

    /// Returns once `examples`, which came in a body of `bytes`, are on disk and in effect.
    pub(crate) fn learn(&self, examples: Vec<Example>, bytes: usize, monitor: &Monitor) -> Outcome<Learned> {
        let mut store = lock(self.store.as_ref().expect("the route refuses a model that may not learn"));
        let model = self.model();
        if store.journalled_lessons >= JOURNAL_LESSONS || store.journalled_examples >= JOURNAL_EXAMPLES {
            store.fold(&model)?;
        }
        if store.file.is_replaced()? {
            return Err(Failure::new(StatusCode::CONFLICT, "the model's file has been replaced or removed")
                .with_help("restart the server, and send the lesson again"));
        }
        let lesson = model.lesson(&examples, monitor)?;
        let mut taught = model.try_clone()?;
        let learned = taught.absorb(&lesson, monitor)?;
        store.file.record(&lesson)?;
        store.journalled_lessons += 1;
        store.journalled_examples += examples.len();
        *lock(&self.model) = taught.into();

        if let Some(mut shown) = self.shown.as_ref().map(lock)
            && shown.taught_bytes + bytes <= SHOWN_BYTES
        {
            shown.examples.extend(examples);
            shown.taught_bytes += bytes;
        }
        Ok(learned)
    }

    /// Folds the journal into the model's file, once the lesson in hand has ended.
    pub(crate) fn fold(&self) -> Result<()> {
        self.store.iter().try_for_each(|store| lock(store).fold(&self.model()))
    }
}

impl Store {
    fn fold(&mut self, model: &Model) -> Result<()> {
        if self.journalled_lessons == 0 {
            return Ok(());
        }
        match self.file.save(model) {
            Err(_) if self.file.is_replaced()? => self.save_aside(model)?,
            saved => saved?,
        }
        (self.journalled_lessons, self.journalled_examples) = (0, 0);
        Ok(())
    }

    /// Keeps acknowledged lessons whose model has given way to another.
    fn save_aside(&self, model: &Model) -> Result<()> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let aside = self.path.with_added_extension(format!("replaced-{}", now.as_secs()));
        model.save(&aside, &Monitor::default())?;
        crate::log(format_args!(
            "{} has been replaced. The old model, with its last lessons, is now {}.",
            self.path.display(),
            aside.display()
        ));
        Ok(())
    }
}

/// What these locks guard is whole at every point where a panic can come.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
