//! Runs library code on a thread pool, while the calling thread serves Python's signals and progress.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hedgerow::{Error, ErrorKind, Mention, Message, Monitor, Observer};
use pyo3::intern;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::Serialize;

use crate::settings::parameter;

/// How often Ctrl-C is looked for and progress is passed on.
const TICK: Duration = Duration::from_millis(50);

/// A `hedgerow._job.Job`: how many threads to use, and where progress and notes go.
#[derive(FromPyObject)]
pub struct Job<'py>(Bound<'py, PyAny>);

/// What running code reports to.
pub struct Work {
    pub monitor: Monitor,
    inbox: Arc<Inbox>,
}

#[derive(Default)]
struct Inbox {
    events: Mutex<Vec<Event>>,
    stop: AtomicBool,
}

enum Event {
    Stage(String, u64),
    Advance(u64),
    Note(String),
}

impl<'py> Job<'py> {
    pub fn py(&self) -> Python<'py> {
        self.0.py()
    }

    /// Runs `task` without the GIL. An exception from a signal handler stops it, and is raised once it ends.
    pub fn run<T: Send>(&self, task: impl FnOnce(&Work) -> hedgerow::Result<T> + Send) -> PyResult<T> {
        let (py, listener) = (self.py(), self.0.as_unbound());
        let pool = pool(self.0.getattr(intern!(py, "threads"))?.extract()?)?;
        let inbox = Arc::<Inbox>::default();
        let work = Work { monitor: Monitor::new(inbox.clone()), inbox: inbox.clone() };
        let (mut outcome, mut raised) = (None, None);
        py.detach(|| {
            // Dropping the sender wakes this thread, after a panic too.
            let (running, ended) = mpsc::channel::<()>();
            pool.in_place_scope(|scope| {
                scope.spawn(|_| {
                    let _running = running;
                    outcome = Some(task(&work));
                });
                while raised.is_none() && ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    let serve =
                        |py: Python| py.check_signals().and_then(|()| inbox.deliver(listener.bind(py)));
                    raised = Python::try_attach(serve).and_then(Result::err);
                    inbox.stop.store(raised.is_some(), Ordering::Relaxed);
                }
            })
        });
        raised.map_or_else(|| inbox.deliver(&self.0), Err)?;
        outcome.expect("a task that does not panic has an outcome").map_err(raise)
    }
}

impl Work {
    pub fn note_all(&self, notes: &[Message]) {
        notes.iter().for_each(|note| self.inbox.note(&note.spelled(parameter)));
    }

    /// Calls `handle` with each `size` of `items` in turn, as a stage that can be interrupted.
    pub fn in_batches<T>(
        &self,
        stage: &str,
        (items, size): (&[T], usize),
        mut handle: impl FnMut(&[T]) -> hedgerow::Result<()>,
    ) -> hedgerow::Result<()> {
        // One batch is over before a bar could show, and a single row should not pay for one.
        if items.len() <= size {
            return handle(items);
        }
        self.inbox.stage(stage, items.len() as u64);
        items.chunks(size).try_for_each(|batch| {
            if self.inbox.interrupted() {
                return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
            }
            handle(batch).inspect(|()| self.inbox.advance(batch.len() as u64))
        })
    }
}

impl Inbox {
    fn post(&self, event: Event) {
        let mut events = self.events.lock().unwrap_or_else(PoisonError::into_inner);
        match (events.last_mut(), event) {
            (Some(Event::Advance(steps)), Event::Advance(more)) => *steps += more,
            (_, event) => events.push(event),
        }
    }

    fn deliver(&self, listener: &Bound<PyAny>) -> PyResult<()> {
        let events = std::mem::take(&mut *self.events.lock().unwrap_or_else(PoisonError::into_inner));
        for event in events {
            match event {
                Event::Stage(name, steps) => listener.call_method1("stage", (name, steps)),
                Event::Advance(steps) => listener.call_method1("advance", (steps,)),
                Event::Note(note) => listener.call_method1("note", (note,)),
            }?;
        }
        Ok(())
    }
}

impl Observer for Inbox {
    fn stage(&self, name: &str, steps: u64) {
        self.post(Event::Stage(name.to_owned(), steps));
    }

    fn advance(&self, steps: u64) {
        self.post(Event::Advance(steps));
    }

    fn note(&self, note: &str) {
        self.post(Event::Note(note.to_owned()));
    }

    fn spell(&self, option: &Mention) -> String {
        parameter(option)
    }

    fn interrupted(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

/// This process's pool of `threads` threads, or of one per core for 0.
///
/// A forked child inherits its parent's pools but not their threads, so it starts its own and never touches
/// those. The lock is only held with the GIL, which `os.fork` needs too, so no child finds it taken.
fn pool(threads: usize) -> PyResult<Arc<ThreadPool>> {
    static POOLS: Mutex<BTreeMap<(u32, usize), Arc<ThreadPool>>> = Mutex::new(BTreeMap::new());
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (std::process::id(), threads);
    if let Some(pool) = pools.get(&key) {
        return Ok(pool.clone());
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build().map_err(std::io::Error::other)?;
    Ok(pools.entry(key).or_insert(pool.into()).clone())
}

/// The package's exception for `error`.
pub fn raise(error: Error) -> PyErr {
    let error = error.spelled(parameter);
    Python::attach(|py| {
        let details = (format!("{:?}", error.kind()), error.to_string(), error.help());
        let exception = py.import("hedgerow._errors").and_then(|it| it.call_method1("from_library", details));
        exception.map_or_else(|failure| failure, PyErr::from_value)
    })
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the library's results have only strings for keys")
}
