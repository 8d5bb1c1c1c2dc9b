//! Too much, too slow, and shutting down.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::client::{JSON, Reply, Server};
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
    let has_closed = (0..3000).any(|_| {
        thread::sleep(Duration::from_millis(10));
        TcpStream::connect(&server.address).is_err()
    });
    assert!(has_closed);
    begun.write_all(body.as_bytes()).unwrap();
    assert_eq!(Reply::read(begun).ok()[0]["label"], "short");
    assert!(server.process.wait().unwrap().success());
}
