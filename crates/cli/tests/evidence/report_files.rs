use crate::{Desk, labelled};

#[test]
fn a_report_replaces_only_an_earlier_report() {
    let desk = Desk::new();
    desk.train_on_reviews(labelled);
    desk.write("mine.html", "<!doctype html>\n<p>Notes of my own, which took all week to write.");
    let kept = || ["reviews.jsonl", "model", "mine.html"].map(|name| std::fs::read(desk.path(name)).unwrap());
    let before = kept();
    let commands = [
        "train reviews.jsonl -o new --backbone none",
        "crossval reviews.jsonl --backbone none",
        "audit reviews.jsonl --backbone none",
    ];
    let with_model = ["evaluate", "explain", "watch"].map(|command| format!("{command} model reviews.jsonl"));
    for command in commands.into_iter().chain(with_model.iter().map(String::as_str)) {
        for path in ["./reviews.jsonl", "model", "mine.html", ".", "absent/report.html"] {
            let (status, message) = desk.fail(&format!("{command} --report {path}"));
            assert!(
                status == 1 && message.starts_with("error:") && message.contains("report"),
                "{command}: {message}"
            );
        }
    }
    assert_eq!(desk.fail("train reviews.jsonl -o new --backbone none --report ./new").0, 1);
    assert!(before == kept() && !desk.path("new").exists());

    desk.succeed("evaluate model reviews.jsonl --report report.html", &[]);
    assert!(desk.read("report.html").contains("Evaluation on reviews.jsonl"));
    desk.succeed("explain model --text soup --report report.html", &[]);
    assert!(desk.read("report.html").contains("Explanations by model"));
    assert!(!desk.read("report.html").contains("we had"), "training text needs --examples");
}

#[test]
fn masks_are_refused_before_training() {
    let desk = Desk::new();
    desk.write_pictures("set", &["plain", "spot"]);
    std::fs::rename(desk.path("set/plain"), desk.path("set/images")).unwrap();
    std::fs::rename(desk.path("set/spot"), desk.path("set/masks")).unwrap();
    let (status, message) = desk.fail("train set -o model --backbone none --report report.html");
    assert!(status == 2 && message.contains("no reports for masks"), "{message}");
    assert!(!desk.path("model").exists() && !desk.path("report.html").exists());
}
