//! The bounded queue of short jobs, and the thread that works through it in batches.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use hedgerow::{Input, Prediction};
use tokio::sync::{mpsc, oneshot};

use crate::body::Room;
use crate::failure::{Failure, Outcome};
use crate::metrics::Metrics;
use crate::served::Served;

/// A batch takes no more requests once it has this many inputs: a larger one is no faster for each input.
const BATCH_INPUTS: usize = 64;

pub(crate) type Predictions = Vec<hedgerow::Result<Prediction>>;

pub(crate) fn new(capacity: usize, timeout: Duration) -> (Queue, Worker) {
    let (sender, receiver) = mpsc::channel(capacity);
    (Queue { sender, timeout }, Worker(receiver))
}

enum Job {
    Predict(Vec<Input>, Ticket<Predictions>),
    /// Anything that is not batched.
    Alone(Box<dyn FnOnce() + Send>),
}

/// A request's claim to an answer.
struct Ticket<T> {
    reply: oneshot::Sender<Outcome<T>>,
    deadline: Instant,
    _room: Option<Room>,
}

impl<T> Ticket<T> {
    fn answer(self, outcome: Outcome<T>) {
        // The client may have left.
        let _ = self.reply.send(outcome);
    }

    /// This ticket, unless its client has left or has waited too long.
    fn if_still_wanted(self) -> Option<Self> {
        if self.reply.is_closed() || Instant::now() > self.deadline {
            self.answer(Err(Failure::overloaded("the request waited too long for the model")));
            return None;
        }
        Some(self)
    }
}

/// The end that requests use.
pub(crate) struct Queue {
    sender: mpsc::Sender<Job>,
    timeout: Duration,
}

impl Queue {
    /// How many requests are waiting.
    pub fn waiting(&self) -> usize {
        self.sender.max_capacity() - self.sender.capacity()
    }

    /// Predicts inputs of the model's kind, along with any others that are waiting.
    pub async fn predict(&self, inputs: Vec<Input>, room: Room) -> Outcome<Predictions> {
        self.submit(Some(room), |ticket| Job::Predict(inputs, ticket)).await
    }

    /// Runs `work` on the worker's thread, in its turn.
    pub async fn run<T: Send + 'static>(
        &self,
        room: Option<Room>,
        work: impl FnOnce() -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let job = |ticket: Ticket<T>| {
            Job::Alone(Box::new(move || {
                if let Some(ticket) = ticket.if_still_wanted() {
                    ticket.answer(work());
                }
            }))
        };
        self.submit(room, job).await
    }

    async fn submit<T>(&self, room: Option<Room>, job: impl FnOnce(Ticket<T>) -> Job) -> Outcome<T> {
        let (reply, outcome) = oneshot::channel();
        let job = job(Ticket { reply, deadline: Instant::now() + self.timeout, _room: room });
        self.sender.try_send(job).map_err(|_| Failure::overloaded("the queue is full"))?;
        outcome.await.map_err(|_| Failure::panicked())?
    }
}

/// The end that answers.
pub(crate) struct Worker(mpsc::Receiver<Job>);

impl Worker {
    /// Works until the [`Queue`] is dropped. A batch is what is waiting already, so no request waits for company.
    pub fn run(mut self, served: &Served, metrics: &Metrics) {
        while let Some(first) = self.0.blocking_recv() {
            let (mut batch, mut alone) = (Batch::default(), None);
            for job in std::iter::once(first).chain(std::iter::from_fn(|| self.0.try_recv().ok())) {
                match job {
                    Job::Predict(inputs, ticket) => batch.add(inputs, ticket),
                    Job::Alone(work) => alone = Some(work),
                }
                if alone.is_some() || batch.inputs.len() >= BATCH_INPUTS {
                    break;
                }
            }
            // A panic drops the tickets, which fails their requests and no others.
            let _ = catch_unwind(AssertUnwindSafe(|| batch.answer(served, metrics)));
            let _ = alone.map(|work| catch_unwind(AssertUnwindSafe(work)));
        }
    }
}

#[derive(Default)]
struct Batch {
    inputs: Vec<Input>,
    /// Each with its number of inputs.
    tickets: Vec<(Ticket<Predictions>, usize)>,
}

impl Batch {
    fn add(&mut self, inputs: Vec<Input>, ticket: Ticket<Predictions>) {
        if let Some(ticket) = ticket.if_still_wanted() {
            self.tickets.push((ticket, inputs.len()));
            self.inputs.extend(inputs);
        }
    }

    fn answer(self, served: &Served, metrics: &Metrics) {
        if self.tickets.is_empty() {
            return;
        }
        let outcome = served.model().predict_all(&self.inputs).inspect(|all| metrics.count_batch(all));
        let mut outcome = outcome.map(Vec::into_iter);
        for (ticket, count) in self.tickets {
            let share = outcome.as_mut().map(|predictions| predictions.take(count).collect());
            ticket.answer(share.map_err(|error| error.clone().into()));
        }
    }
}
