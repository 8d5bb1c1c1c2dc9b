//! Corrections, and that none is lost.

use std::fs;

use serde_json::{Value, json};

use crate::client::{Reply, Server, wait_until};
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
    let _ = fs::remove_file(model.path("model.journal"));
    assert!(taught().as_u64() >= Some(64));
}

#[test]
fn the_journal_is_folded_in_once_lessons_pause() {
    let model = Trained::classes();
    let server = Server::start(&model, "--learn");
    teach(&server, json!({"input": "tennis", "label": "sport"})).ok();
    wait_until(|| !model.path("model.journal").exists());
    fs::copy(model.path("model"), model.path("copy")).unwrap();
    assert!(model.run("predict copy --text tennis").contains("1,sport,"));
}

#[test]
fn a_model_deployed_under_the_server_stays_and_the_old_one_keeps_its_lessons() {
    let (model, newer) = (Trained::classes(), Trained::ratings());
    let mut server = Server::start(&model, "--learn");
    teach(&server, json!({"input": "tennis", "label": "sport"})).ok();
    // The link keeps the old model, in case the lesson was folded in before the new one came.
    fs::hard_link(model.path("model"), model.path("model.replaced-by-test")).unwrap();
    fs::copy(newer.path("model"), model.path("next")).unwrap();
    fs::rename(model.path("next"), model.path("model")).unwrap();
    teach(&server, json!({"input": "golf", "label": "sport"})).refused(409, "replaced");
    assert_eq!(ask(&server, "tennis")["label"], "sport");
    server.terminate();
    assert!(server.process.wait().unwrap().success());

    assert_eq!(model.run("predict model --text pizza"), newer.run("predict model --text pizza"));
    let names =
        fs::read_dir(model.path(".")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut old_models = names.filter(|name| name.starts_with("model.replaced-"));
    assert!(old_models.any(|name| model.run(&format!("predict {name} --text tennis")).contains("1,sport,")));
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

#[cfg(unix)]
#[test]
fn the_journal_and_the_next_version_are_as_private_as_the_model() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

    let model = Trained::vectors();
    fs::set_permissions(model.path("model"), PermissionsExt::from_mode(0o640)).unwrap();
    // Only root can do this. For others, the owner to keep is themselves.
    let _ = chown(model.path("model"), Some(1234), Some(5678));
    let access = |name| fs::metadata(model.path(name)).map(|it| (it.mode(), it.uid(), it.gid())).ok();
    let before = access("model");
    let mut server = Server::start(&model, "--learn");
    let of_journal = (100..110).find_map(|length| {
        teach(&server, json!({"input": [length, 0], "label": "long"})).ok();
        access("model.journal")
    });
    server.terminate();
    assert!(server.process.wait().unwrap().success());
    assert_eq!([of_journal, access("model")], [before; 2]);
}

#[test]
fn a_target_must_suit_the_task() {
    let model = Trained::classes();
    let mut server = Server::start(&model, "--learn");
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
