//! Who is let in.

use std::fs;

use crate::client::{JSON, Server};
use crate::models::Trained;

const BODY: &str = r#"{"inputs": [1, 2]}"#;

#[test]
fn another_sites_page_cannot_call_it() {
    let server = Server::start(&Trained::vectors(), "");
    assert!(server.address.starts_with("127.0.0.1:"));
    let predict = |headers: &[&str]| server.send("POST /predict", headers, BODY);
    predict(&[JSON, &format!("Origin: http://{}", server.address)]).ok();
    predict(&[JSON, "Host: localhost:9", "Sec-Fetch-Site: same-origin"]).ok();
    for header in ["Origin: https://site.example", "Origin: null", "Sec-Fetch-Site: same-site"] {
        predict(&[JSON, header]).refused(403, "another site");
    }
    let rebound = [JSON, "Host: site.example", "Origin: http://site.example", "Sec-Fetch-Site: same-origin"];
    predict(&rebound).refused(403, "localhost");
    predict(&["Content-Type: text/plain"]).refused(415, "application/json");
    predict(&[]).refused(415, "application/json");
    let preflight = server.send("OPTIONS /predict", &["Origin: https://site.example"], "");
    assert!(preflight.status == 403 && !preflight.headers.contains("access-control"));
    let linked = server.send("GET /", &["Sec-Fetch-Site: cross-site"], "");
    assert!(linked.status == 200 && linked.headers.contains("frame-ancestors 'none'"));
}

#[test]
fn a_token_from_the_environment_or_a_file_guards_the_model() {
    let model = Trained::vectors();
    fs::write(model.path("token"), "sesame\n").unwrap();
    let from_variable =
        Server::spawn(model.command("serve model --port 0 --json").env("HEDGEROW_TOKEN", "sesame"));
    for server in [from_variable, Server::start(&model, "--learn --token-file token")] {
        assert_eq!(server.token, None, "a given token is never printed");
        for route in [
            "POST /predict",
            "POST /predict/full",
            "POST /explain",
            "POST /learn",
            "POST /read",
            "GET /info",
            "GET /metrics",
        ] {
            server.send(route, &[JSON], "").refused(401, "Bearer");
        }
        for wrong in ["Bearer sesam", "Bearer sesamee", "Bearer ", "Basic sesame"] {
            server
                .send("POST /predict", &[JSON, &format!("Authorization: {wrong}")], BODY)
                .refused(401, "wrong");
        }
        server
            .send("POST /predict", &[JSON, "Authorization: bearer sesame", "Host: proxy.example"], BODY)
            .ok();
        server.get("/health").ok();
    }
}

#[test]
fn it_does_not_start_on_a_network_without_a_strong_token() {
    let model = Trained::vectors();
    fs::write(model.path("short"), "sesame").unwrap();
    fs::write(model.path("empty"), "\n").unwrap();
    for options in
        ["--host 0.0.0.0", "--host 0.0.0.0 --learn", "--host :: --token-file short", "--token-file empty"]
    {
        let output = model.command(&format!("serve model --port 0 {options}")).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{options}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("HEDGEROW_TOKEN"));
    }
}
