//! Runs long jobs beside the short ones, and stops those that are no longer wanted.
//!
//! Each job gets a thread pool of its own. In a shared pool, a short job would wait until a worker ran out of the
//! long job's tasks; between pools, the operating system divides the time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hedgerow::{Monitor, Observer};
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::sleep;

use crate::Options;
use crate::body::Room;
use crate::failure::{Failure, Outcome};

/// How long a job may go on once the server is told to stop. Docker kills a container ten seconds after SIGTERM.
const GRACE: Duration = Duration::from_secs(5);
/// A few, so that one endless job holds up no other, and no more, as each holds memory.
const READERS_AT_ONCE: usize = 4;

/// Jobs of one kind, which take their turns in the order of arrival.
pub(crate) struct Lane {
    turns: Arc<Semaphore>,
    /// A permit for each job that may wait for its turn.
    seats: Semaphore,
    capacity: usize,
    threads: usize,
    timeout: Duration,
    is_stopping: watch::Receiver<bool>,
    /// Whether a job that is told to stop may yet take effect, so that only the job knows what to answer.
    has_effects: bool,
}

impl Lane {
    /// For jobs that only read the model. Each has as many threads as the current rayon pool.
    pub fn for_reading(options: &Options, is_stopping: watch::Receiver<bool>) -> Self {
        Self {
            turns: Semaphore::new(READERS_AT_ONCE).into(),
            seats: Semaphore::new(options.max_queue),
            capacity: options.max_queue,
            threads: rayon::current_num_threads(),
            timeout: options.timeout,
            is_stopping,
            has_effects: false,
        }
    }

    /// For lessons, each of which builds on the one before.
    pub fn for_learning(options: &Options, is_stopping: watch::Receiver<bool>) -> Self {
        Self { turns: Semaphore::new(1).into(), has_effects: true, ..Self::for_reading(options, is_stopping) }
    }

    /// How many jobs wait for their turn.
    pub fn waiting(&self) -> usize {
        self.capacity - self.seats.available_permits()
    }

    /// Runs `work` in its turn. Its monitor interrupts it when its time is up, or when this future is dropped, as
    /// happens when the client leaves.
    pub async fn run<T: Send + 'static>(
        &self,
        room: Room,
        work: impl FnOnce(&Monitor) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let mut time_is_up = std::pin::pin!(self.time_is_up());
        let seat = self.seats.try_acquire().map_err(|_| Failure::overloaded("the queue is full"))?;
        let turn = tokio::select! {
            turn = Arc::clone(&self.turns).acquire_owned() => turn.expect("the semaphore is never closed"),
            failure = &mut time_is_up => return Err(failure),
        };
        drop(seat);

        let cancel = CancelOnDrop::default();
        let monitor = Monitor::new(cancel.0.clone());
        let (reply, mut outcome) = oneshot::channel();
        // A panic drops `reply`, which fails this request and no other. The threads end with the job.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).panic_handler(drop).build();
        pool.map_err(Failure::overloaded)?.spawn(move || {
            let outcome = work(&monitor);
            drop((turn, room));
            // The client may have left.
            let _ = reply.send(outcome);
        });
        let failure = tokio::select! {
            outcome = &mut outcome => return outcome.map_err(|_| Failure::panicked())?,
            failure = time_is_up => failure,
        };
        drop(cancel);
        if self.has_effects
            && let Ok(Ok(done)) = outcome.await
        {
            return Ok(done);
        }
        Err(failure)
    }

    async fn time_is_up(&self) -> Failure {
        let mut is_stopping = self.is_stopping.clone();
        let grace_is_over = async {
            drop(is_stopping.wait_for(|&is_stopping| is_stopping).await);
            sleep(GRACE).await;
        };
        tokio::select! {
            () = grace_is_over => Failure::overloaded("the server is shutting down"),
            () = sleep(self.timeout) => {
                Failure::overloaded(format!("the request was not done in {} s", self.timeout.as_secs()))
                    .with_help("send less at once, or raise --timeout")
            }
        }
    }
}

/// Interrupts a job when it is dropped.
#[derive(Default)]
struct CancelOnDrop(Arc<Cancellation>);

#[derive(Default)]
struct Cancellation(AtomicBool);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Ordering::Relaxed);
    }
}

impl Observer for Cancellation {
    fn interrupted(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lane(is_stopping: watch::Receiver<bool>) -> Lane {
        let timeout = Duration::from_secs(600);
        let options =
            Options { address: ([127, 0, 0, 1], 0).into(), token: None, max_body: 1, max_queue: 1, timeout };
        Lane::for_learning(&options, is_stopping)
    }

    fn room() -> Room {
        Arc::new(Semaphore::new(1)).try_acquire_owned().unwrap()
    }

    #[tokio::test]
    async fn a_job_that_panics_fails_alone() {
        let (_stop, is_stopping) = watch::channel(false);
        let lane = lane(is_stopping);
        let panicked = lane.run::<()>(room(), |_| std::panic::resume_unwind(Box::new(()))).await;
        assert_eq!(panicked.unwrap_err().status, 500);
        assert_eq!(lane.run(room(), |_| Ok(7)).await.unwrap(), 7);
    }
}
