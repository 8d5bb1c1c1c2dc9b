//! Accepts connections, drops slow ones, and drains the rest on a signal.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_io_timeout::TimeoutWriter;

/// Below the usual limit of 1,024 open files, so that the journal can still be opened.
const MAX_CONNECTIONS: usize = 960;
/// Also the limit on a request's headers.
const BUFFER_BYTES: usize = 64 << 10;

/// Starts a task that ends when the server has drained. Signals are caught from this call on, and passed
/// on to `stop`.
pub(crate) fn spawn(
    runtime: &Runtime,
    listener: std::net::TcpListener,
    router: Router,
    timeout: Duration,
    stop: watch::Sender<bool>,
) -> io::Result<JoinHandle<()>> {
    let _inside = runtime.enter();
    listener.set_nonblocking(true)?;
    let (listener, mut signals) = (TcpListener::from_std(listener)?, Signals::new()?);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(timeout).max_buf_size(BUFFER_BYTES);
    let (open, places) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    Ok(runtime.spawn(async move {
        loop {
            let (stream, place) = tokio::select! {
                accepted = accept(&listener, &places) => accepted,
                () = signals.next() => break,
            };
            let mut stream = TimeoutWriter::new(stream);
            stream.set_timeout(Some(timeout));
            let service = TowerToHyperService::new(router.clone());
            let connection = open.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
            tokio::spawn(async move { drop((connection.await, place)) });
        }
        drop(listener);
        stop.send_replace(true);
        tokio::select! {
            () = open.shutdown() => {}
            () = sleep(timeout) => {}
            () = signals.next() => {}
        }
    }))
}

async fn accept(listener: &TcpListener, places: &Arc<Semaphore>) -> (TcpStream, OwnedSemaphorePermit) {
    let place = Arc::clone(places).acquire_owned().await.expect("the semaphore is never closed");
    loop {
        match listener.accept().await.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
            Ok(stream) => return (stream, place),
            // The client has gone already, or there are no descriptors left until another one goes.
            Err(_) => sleep(Duration::from_millis(10)).await,
        }
    }
}

/// The requests to stop.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
