//! An HTTP server and a web page for one model. docs/serving.md is the manual.
//!
//! A request passes `guard`, has its `body` read within the limits and turned into `inputs`. A short one waits
//! in the `queue`, where those that arrive during one prediction make up the next batch. A long one, and every
//! lesson, runs beside them in a `lane`. All work on the model as it was [`Served`] when their turn came.

mod body;
mod connections;
mod failure;
mod files;
mod guard;
mod inputs;
mod lane;
mod lessons;
mod metrics;
mod predictions;
mod queue;
mod routes;
mod served;

use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use hedgerow::{Error, ErrorKind, Result};

pub use crate::guard::Token;
pub use crate::served::Served;

/// Where a server listens, for whom, and how much it takes on.
#[derive(Debug)]
pub struct Options {
    /// Port 0 stands for any free port.
    pub address: SocketAddr,
    /// Without one, the address must be loopback and the model cannot learn.
    pub token: Option<Token>,
    /// The most bytes in a request's body.
    pub max_body: u32,
    /// The most requests that wait for the model.
    pub max_queue: usize,
    /// How long a client may take to send or to read, a request may take, and a shutdown may drain.
    pub timeout: Duration,
}

/// A server that has its port, and answers once it is [run](Self::run).
pub struct Server {
    listener: TcpListener,
    served: Served,
    options: Options,
}

impl Server {
    /// Checks that the options are safe, and takes the port.
    pub fn bind(served: Served, mut options: Options) -> Result<Self> {
        guard::check_exposure(&options, served.learns())?;
        let address = options.address;
        let failed = |cause| {
            Error::new(ErrorKind::Io, format!("cannot listen on {address}: {cause}"))
                .with_help("choose another --port or --host; --port 0 takes any free port")
        };
        let listener = TcpListener::bind(address).map_err(failed)?;
        options.address = listener.local_addr().map_err(failed)?;
        Ok(Self { listener, served, options })
    }

    /// Calls `ready` with its address, and serves until SIGTERM or Ctrl-C. It then answers the requests that
    /// it has begun, and saves what the model has learned. Short jobs run on the current rayon pool, and
    /// long ones on pools of its size.
    pub fn run(self, ready: impl FnOnce(SocketAddr)) -> Result<()> {
        /// HTTP costs a small part of a prediction.
        const MODEL_THREADS_PER_HTTP_THREAD: usize = 8;
        let Self { listener, served, options } = self;
        let served = Arc::new(served);
        let failed = |cause| Error::new(ErrorKind::Io, format!("cannot start the server: {cause}"));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(rayon::current_num_threads().div_ceil(MODEL_THREADS_PER_HTTP_THREAD))
            .enable_all()
            .build()
            .map_err(failed)?;
        let (queue, worker) = queue::new(options.max_queue, options.timeout);
        let (stop, is_stopping) = tokio::sync::watch::channel(false);
        let app = Arc::new(routes::App::new(Arc::clone(&served), &options, queue, is_stopping));
        runtime.spawn(lessons::fold_when_idle(Arc::clone(&app)));
        let metrics = Arc::clone(&app.metrics);
        let accepting = connections::spawn(&runtime, listener, routes::router(app), options.timeout, stop);
        let accepting = accepting.map_err(failed)?;
        ready(options.address);
        // Dropping the runtime interrupts the lanes, and drops the last sender of the queue, which ends the worker.
        std::thread::spawn(move || runtime.block_on(accepting));
        worker.run(&served, &metrics);
        served.fold()
    }
}

/// Tells whoever runs the server, on standard error, which may be closed.
fn log(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
