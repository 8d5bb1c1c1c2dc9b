//! Too much, too slow, and shutting down.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::client::{JSON, Reply, Server, wait_until};
use crate::models::Trained;

#[test]
fn what_is_too_large_or_too_deep_is_refused_with_its_limit() {
    let server = Server::start(&Trained::classes(), "--max-body 1");
    server.post("/predict", json!({"inputs": "a".repeat(5 << 20)})).refused(413, "1 MiB");
    Reply::read(server.begin("POST /predict", &[JSON, "Expect: 100-continue"], 1 << 40))
        .refused(413, "1 MiB");
    Reply::read(server.begin("POST /predict", &[JSON], 1 << 40)).refused(413, "1 MiB");
    server.post("/predict", json!({"inputs": vec!["a"; 1025]})).refused(413, "1024");
    let deep = format!(r#"{{"inputs": {}}}"#, "[".repeat(100_000));
    server.send("POST /predict", &[JSON], deep).refused(422, "limit of 3");

    let mut stream = server.connect();
    let head = format!("POST /predict HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{JSON}");
    let chunks = format!("1000\r\n{}\r\n", " ".repeat(0x1000)).repeat(300);
    stream
        .write_all(format!("{head}\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}0\r\n\r\n").as_bytes())
        .unwrap();
    Reply::read(stream).refused(413, "1 MiB");
    server.post("/predict", json!({"inputs": vec!["a"; 1024]})).ok();
}

#[test]
fn a_full_queue_refuses_with_503_and_recovers() {
    let server = Server::start(&Trained::classes(), "--max-queue 1");
    let predict = || server.post("/predict", json!({"inputs": vec!["soup and bread"; 500]}));
    let mut refusals = (0..50).flat_map(|_| {
        let replies =
            thread::scope(|scope| [(); 12].map(|()| scope.spawn(predict)).map(|it| it.join().unwrap()));
        replies.into_iter().filter(|reply| reply.status != 200)
    });
    let refusal = refusals.next().expect("more requests than the queue holds");
    assert!(refusal.headers.contains("retry-after: 1"));
    refusal.refused(503, "Overloaded");
    predict().ok();
}

#[test]
fn slow_clients_are_cut_off() {
    let server = Server::start(&Trained::vectors(), "--timeout 1");
    let (mut silent, mut halting, mut deaf) = (server.connect(), server.connect(), server.connect());
    halting.write_all(b"POST /predict HTTP/1.1\r\n").unwrap();
    Reply::read(server.begin("POST /predict", &[JSON], 10)).refused(408, "1 s");
    assert_eq!([silent.read(&mut [0]).unwrap(), halting.read(&mut [0]).unwrap()], [0, 0]);
    // The answers back up, and then the requests, until the server closes the connection.
    deaf.set_write_timeout(Some(Duration::from_secs(60))).unwrap();
    let requests = "GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(1000);
    let error = (0..10_000).find_map(|_| deaf.write_all(requests.as_bytes()).err()).unwrap();
    assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn sigterm_lets_a_begun_request_finish() {
    let mut server = Server::start(&Trained::vectors(), "");
    let (body, _idle) = (r#"{"inputs": [1, 2]}"#, server.connect());
    let mut begun = server.begin("POST /predict", &[JSON, "Expect: 100-continue"], body.len());
    begun.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    server.terminate();
    wait_until(|| TcpStream::connect(&server.address).is_err());
    begun.write_all(body.as_bytes()).unwrap();
    assert_eq!(Reply::read(begun).ok()[0]["label"], "short");
    assert!(server.process.wait().unwrap().success());
}

fn long_text() -> String {
    "we want pizza, not soup. ".repeat(60_000)
}

fn begin_long_explanation(server: &Server) -> TcpStream {
    let body = json!({"input": long_text()}).to_string();
    let mut stream = server.begin("POST /explain", &[JSON], body.len());
    stream.write_all(body.as_bytes()).unwrap();
    stream
}

#[test]
fn long_jobs_let_short_ones_pass_and_end_when_their_clients_leave() {
    let model = Trained::slow_classes();
    let server = Server::start(&model, "--learn --timeout 600 --threads 1");
    let clients = [(); 5].map(|()| begin_long_explanation(&server));
    wait_until(|| server.metric("queued_requests") == 1.0);
    server.post("/learn", json!({"examples": [{"input": "tennis", "label": "sport"}]})).ok();
    assert_eq!(server.post("/predict", json!({"inputs": "tennis"})).ok()[0]["label"], "sport");
    server.post("/explain", json!({"input": "tennis"})).ok();
    assert_eq!(server.metric("queued_requests"), 1.0);

    drop(clients);
    server.post("/predict", json!({"inputs": vec!["soup and bread"; 1024]})).ok();
}

#[test]
fn a_long_job_ends_when_its_time_is_up_or_the_server_stops() {
    let model = Trained::slow_classes();
    let server = Server::start(&model, "--timeout 1 --threads 1");
    Reply::read(begin_long_explanation(&server)).refused(503, "not done in 1 s");

    let mut server = Server::start(&model, "--timeout 600 --threads 1");
    let clients = [(); 5].map(|()| begin_long_explanation(&server));
    wait_until(|| server.metric("queued_requests") == 1.0);
    server.terminate();
    clients.into_iter().for_each(|client| Reply::read(client).refused(503, "shutting down"));
    assert!(server.process.wait().unwrap().success());
}
