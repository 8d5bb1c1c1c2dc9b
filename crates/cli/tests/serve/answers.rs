//! What the routes answer.

use std::thread;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::client::{FILE, JSON, Server};
use crate::description::DESCRIPTION;
use crate::models::{Trained, picture, wave};

fn scores(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|it| it["score"].as_f64().unwrap()).collect()
}

#[test]
fn predict_speaks_as_text_embeddings_inference_does() {
    let server = Server::start(&Trained::classes(), "");
    let one = server.post("/predict", json!({"inputs": "soup and bread", "truncate": true})).ok();
    assert_eq!(one[0]["label"], "food");
    assert!(
        scores(&one).is_sorted_by(|a, b| a >= b) && (scores(&one).iter().sum::<f64>() - 1.0).abs() < 1e-4
    );
    for list in [json!([["soup and bread"], ["a bus", "a hotel"]]), json!(["soup and bread", "a bus"])] {
        let many = server.post("/predict", json!({"inputs": list})).ok();
        assert_eq!([&many[0][0]["label"], &many[1][0]["label"]], ["food", "travel"]);
    }
    let raw = server.post("/predict", json!({"inputs": "soup and bread", "raw_scores": true})).ok();
    assert!((scores(&raw)[1].exp() / scores(&one)[1] - 1.0).abs() < 1e-3);

    server.post("/predict", json!({"text": "soup"})).refused(422, "`inputs` is missing");
    server.post("/predict", json!({"inputs": [1, 2]})).refused(422, "takes text");
    server.send("POST /predict", &[JSON], "soup").refused(400, "not JSON");
    server.get("/predict").refused(405, "error_type");
    server.get("/nothing").refused(404, "error_type");
    assert_eq!(server.get("/health").ok()["status"], "ok");
    assert_eq!(server.get("/openapi.json").ok(), *DESCRIPTION);
    assert_eq!(server.metric("predictions_total"), 6.0);
    assert_eq!(server.metric(r#"requests_total{route="/predict",status="422"}"#), 2.0);
    assert_eq!(server.metric(r#"request_duration_seconds_bucket{route="/predict",le="+Inf"}"#), 8.0);
}

#[test]
fn full_predictions_and_explanations_are_those_of_the_command_line() {
    for model in [Trained::classes(), Trained::labels(), Trained::ratings()] {
        let server = Server::start(&model, "--examples data");
        for (path, command) in [("/predict/full", "predict"), ("/explain", "explain --examples data")] {
            let line = model.run(&format!("{command} model --json --text pizza"));
            let mut expected: Value = serde_json::from_str(&line).unwrap();
            expected.as_object_mut().unwrap().remove("id");
            let field = if command == "predict" { "inputs" } else { "input" };
            assert_eq!(server.post(path, json!({field: "pizza"})).ok(), expected);
        }
    }
}

#[test]
fn options_change_the_answer_and_misspelt_ones_are_refused() {
    let server = Server::start(&Trained::classes(), "");
    let unsure = server.post("/predict/full", json!({"inputs": [""], "min_confidence": 0.5})).ok();
    assert_eq!([&unsure[0]["label"], &unsure[0]["unfamiliar"]], [&Value::Null, &json!(true)]);
    server.post("/predict/full", json!({"inputs": "", "min_confidense": 0.5})).refused(422, "unknown field");
    let evidence = server.post("/explain", json!({"input": "pizza", "output": "travel"})).ok();
    assert_eq!(evidence["explained"], "travel");
    assert!(evidence["neighbours"][0]["row"].is_u64() && evidence["neighbours"][0]["text"].is_null());
    server.post("/explain", json!({"input": "pizza", "output": "sport"})).refused(422, "no class");
}

#[test]
fn pictures_come_as_content_and_never_as_paths() {
    let model = Trained::pictures();
    let server = Server::start(&model, "--examples data");
    let (file, encoded) = (picture("right", 20), BASE64_STANDARD.encode(picture("left", 20)));
    assert_eq!(server.send("POST /predict", &["Content-Type: image/bmp"], &file).ok()[0]["label"], "right");
    assert!(server.send("POST /explain", &[FILE], &file).ok()["neighbours"][0]["image"].is_string());
    let mixed = json!({"inputs": [encoded, "AAAA", format!("data:image/bmp;base64,{encoded}")]});
    let lines = server.post("/predict/full", mixed.clone()).ok();
    assert!(lines[0]["label"] == "left" && lines[1]["error"].is_string() && lines[2]["label"] == "left");
    server.post("/predict", mixed).refused(422, "inputs[1]");
    server.post("/predict", json!({"inputs": model.path("data/left/0.bmp")})).refused(422, "never followed");
    server.send("POST /read", &[FILE], "path\ndata/left/0.bmp\n").refused(422, "not tables");
}

#[test]
fn series_and_vectors_come_as_numbers_or_in_files() {
    let server = Server::start(&Trained::series(), "--examples data");
    let both = server.post("/predict", json!({"inputs": [wave(0.2, 40), wave(1.3, 40)]})).ok();
    assert_eq!([&both[0][0]["label"], &both[1][0]["label"]], ["slow", "fast"]);
    assert_eq!(server.post("/explain", json!({"input": wave(1.3, 40)})).ok()["label"], "fast");

    let server = Server::start(&Trained::vectors(), "");
    assert_eq!(server.post("/explain", json!({"input": [35, null]})).ok()["regions"][0]["column"], "length");
    server.post("/predict", json!({"inputs": [1, 2, 3]})).refused(422, "takes 2");
    let rows = &server.send("POST /read", &[FILE], "noise;length\n1;2,5\n3;far\n").ok()["rows"];
    assert_eq!(rows[0], json!({"id": 1, "vector": [2.5, 1.0]}));
    assert!(rows[1]["error"].as_str().unwrap().starts_with("the file, line 3"), "{rows}");
    server.send("POST /read", &[FILE], [0x1f, 0x8b, 8]).refused(422, "compressed");
}

#[test]
fn concurrent_requests_share_batches_and_each_gets_its_own_answer() {
    let server = &Server::start(&Trained::vectors(), "");
    let lists = Vec::from_iter((1..=12).map(|client| vec![[3 * client, 1]; client]));
    let predict = |list| scores(&server.post("/predict", json!({"inputs": list})).ok()[0])[0];
    let alone = Vec::from_iter(lists.iter().map(predict));
    // Whether requests meet in the queue is down to timing, so rounds go on until some have.
    let met = (2..500).any(|rounds| {
        thread::scope(|scope| {
            for (list, expected) in lists.iter().zip(&alone) {
                scope.spawn(move || assert!((predict(list) - expected).abs() < 1e-4));
            }
        });
        server.metric("batches_total") < f64::from(12 * rounds)
    });
    assert!(met);
}
