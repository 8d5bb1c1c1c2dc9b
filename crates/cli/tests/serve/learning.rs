//! Corrections, and that none is lost.

use std::fs;

use serde_json::{Value, json};

use crate::client::{Reply, Server};
use crate::models::Trained;

fn teach(server: &Server, example: Value) -> Reply {
    server.post("/learn", json!({"examples": [example]}))
}

fn ask(server: &Server, text: &str) -> Value {
    server.post("/predict/full", json!({"inputs": text})).ok()
}

#[test]
fn an_acknowledged_correction_survives_kill_9_and_a_shutdown_folds_it_in() {
    let model = Trained::classes();
    let server = Server::start(&model, "--learn");
    let learned = teach(&server, json!({"input": "tennis", "label": "sport"})).ok();
    drop(server);
    assert_eq!(learned["new_classes"], json!(["sport"]));
    assert!(model.path("model.journal").exists());
    assert!(model.run("predict model --text tennis").contains("1,sport,"));

    let mut server = Server::start(&model, "--learn");
    assert_eq!(teach(&server, json!({"input": "pizza", "label": " Sport"})).ok()["new_classes"], json!([]));
    server.terminate();
    assert!(server.process.wait().unwrap().success());
    assert!(!model.path("model.journal").exists());
    let server = Server::start(&model, "");
    assert_eq!([&ask(&server, "tennis")["label"], &ask(&server, "pizza")["label"]], ["sport"; 2]);
    teach(&server, json!({"input": "pizza", "label": "food"})).refused(403, "--learn");
}

#[test]
fn a_long_journal_is_folded_in_while_serving() {
    let model = Trained::vectors();
    let taught = || Server::start(&model, "").get("/info").ok()["model"]["taught_examples"].take();
    let server = Server::start(&model, "--learn");
    for length in 100..170 {
        teach(&server, json!({"input": [length, 0], "label": "long"})).ok();
    }
    assert_eq!(server.metric("taught_total"), 70.0);
    drop(server);
    assert_eq!(taught(), 70);
    fs::remove_file(model.path("model.journal")).unwrap();
    assert_eq!(taught(), 64);
}

#[test]
fn a_correction_that_cannot_be_written_is_refused_and_has_no_effect() {
    let model = Trained::classes();
    let (server, example) = (Server::start(&model, "--learn"), json!({"input": "pizza", "label": "travel"}));
    fs::create_dir(model.path("model.journal")).unwrap();
    teach(&server, example.clone()).refused(500, "Backend");
    assert_eq!(ask(&server, "pizza")["label"], "food");
    fs::remove_dir(model.path("model.journal")).unwrap();
    teach(&server, example).ok();
    assert_eq!(ask(&server, "pizza")["label"], "travel");
}

#[test]
fn a_target_must_suit_the_task() {
    let mut server = Server::start(&Trained::classes(), "--learn");
    teach(&server, json!({"input": "pizza", "labels": ["food"]})).refused(422, "examples[0]");
    teach(&server, json!({"input": "pizza", "label": " "})).refused(422, "a label must");
    teach(&server, json!({"input": "", "label": "food"})).refused(422, "no example");
    server.token = None;
    teach(&server, json!({"input": "pizza", "label": "food"})).refused(401, "token");

    let model = Trained::ratings();
    let server = Server::start(&model, "--learn");
    teach(&server, json!({"input": "pizza", "ratings": {"smell": 1}})).refused(422, "smell");
    teach(&server, json!({"input": "pizza", "ratings": {"taste": 1e39}})).refused(400, "out of range");
    teach(&server, json!({"input": "pizza", "ratings": {"speed": 2.5}})).ok();
    let rated = server.post("/predict", json!({"inputs": "pizza"})).ok();
    assert!(rated[1]["label"] == "speed" && rated[1]["score"].as_f64() > Some(2.3), "{rated}");
}
