//! The page, in headless Chromium.

use std::fs;

use hedgerow_fixtures::Browser;
use serde_json::json;

use crate::client::Server;
use crate::models::{MARKUP, Trained};

fn open(server: &Server) -> Browser {
    let mut browser = Browser::start();
    let token = server.token.as_deref().unwrap_or_default();
    browser.open(&format!("http://{}/#token={token}", server.address));
    browser.wait_for("!main.hidden");
    browser
}

/// Waits until the element with this id shows `text`.
fn see(browser: &mut Browser, id: &str, text: &str) {
    let element = format!("document.getElementById('{id}')");
    browser
        .wait_for(&format!("{element}.checkVisibility() && {element}.textContent.includes({})", json!(text)));
}

fn tab_to(browser: &mut Browser, selector: &str) {
    let arrived = (0..20).any(|_| {
        browser.press("Tab");
        browser.eval(&format!("document.activeElement.matches({})", json!(selector))) == true
    });
    assert!(arrived, "{selector} cannot be reached by keyboard");
}

fn submit(browser: &mut Browser, selector: &str, text: &str) {
    tab_to(browser, selector);
    browser.type_text(text);
    browser.press("Enter");
}

#[test]
fn a_text_is_answered_explained_and_corrected_by_keyboard_and_markup_stays_text() {
    let model = Trained::classes();
    let server = Server::start(&model, "--learn --examples data");
    let mut browser = open(&server);
    assert_eq!(browser.eval("location.hash"), "");
    let text = "😀😀 <b>script</b> and <svg onload=alert(1)>, then </li><script>alert(1)</script>";
    browser.type_text(text);
    see(&mut browser, "headline", MARKUP);
    see(&mut browser, "neighbours", "<script>");
    let mut regions =
        server.post("/explain", json!({"input": text})).ok()["regions"].as_array().unwrap().clone();
    regions.sort_by_key(|region| region["start"].as_u64());
    let marked = browser.eval("[...marks.children].map(mark => mark.textContent)");
    assert_eq!(marked, json!(Vec::from_iter(regions.iter().map(|region| &region["text"]))));

    tab_to(&mut browser, ".score:has([title=food])");
    browser.press("Enter");
    see(&mut browser, "explained", "food");
    submit(&mut browser, "#label", "<i>new</i>");
    see(&mut browser, "learned", "“<i>new</i>” is new");
    see(&mut browser, "headline", "<i>new</i>");
    see(&mut browser, "neighbours", text);
    assert_eq!(browser.eval("main.querySelectorAll('img, script, svg, b, i').length"), 0);
    browser.emulate(360, 700, true);
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), 360);
    assert_eq!(browser.problems(), [""; 0]);
}

#[test]
fn it_asks_for_the_token_and_teaches_labels() {
    let model = Trained::labels();
    let server = Server::start(&model, "--learn");
    let mut browser = Browser::start();
    browser.open(&format!("http://{}/", server.address));
    let token = server.token.as_deref().unwrap();
    for (guess, id, outcome) in [("guess", "problem", "wrong"), (token, "waiting", "as you type")] {
        browser.wait_for("document.activeElement == token && token.selectionStart == 0");
        browser.type_text(guess);
        browser.press("Enter");
        see(&mut browser, id, outcome);
    }
    browser.type_text("I like pizza and soup");
    see(&mut browser, "headline", "tasty");
    submit(&mut browser, "#label", "warm");
    see(&mut browser, "learned", "saved");
    assert_eq!(browser.eval("fields.querySelectorAll(':checked').length"), 3);
}

#[test]
fn ratings_are_shown_with_intervals_and_corrected() {
    let model = Trained::ratings();
    let server = Server::start(&model, "--learn");
    let mut browser = open(&server);
    browser.type_text("pizza");
    see(&mut browser, "scores", "likely");
    submit(&mut browser, "input[title=speed]", "2.5");
    see(&mut browser, "learned", "“speed” went from");
    assert_eq!(browser.problems(), [""; 0]);
}

#[test]
fn dropped_files_are_drawn_with_their_evidence() {
    let model = Trained::pictures();
    let server = Server::start(&model, "--examples data");
    let mut browser = open(&server);
    browser.drop_file(&model.path("data/right/1.bmp"));
    see(&mut browser, "headline", "right");
    browser
        .wait_for("figure.querySelector('[viewBox=\"0 0 16 16\"] rect') && neighbours.querySelector('img')");
    assert_eq!(browser.eval("teach.hidden"), true);
    assert_eq!(browser.problems(), [""; 0]);
    fs::write(model.path("broken.png"), "no picture").unwrap();
    browser.drop_file(&model.path("broken.png"));
    see(&mut browser, "problem", "not a picture");
    assert_eq!(browser.eval("verdict.hidden"), true);

    for (model, first, second, evidence) in
        [(Trained::series(), "slow", "fast", "steps"), (Trained::vectors(), "short", "short", "length = 1")]
    {
        let server = Server::start(&model, "--examples data");
        browser.open(&format!("http://{}/", server.address));
        see(&mut browser, "waiting", "Paste numbers");
        browser.problems();
        browser.drop_file(&model.path("data"));
        see(&mut browser, "headline", first);
        submit(&mut browser, "#row", "2");
        see(&mut browser, "headline", second);
        see(&mut browser, "regions", evidence);
        assert_eq!(browser.problems(), [""; 0]);
    }
}
