//! What was learned reaches the right file, however a command ends.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::Desk;

const WATCH: &str = "--adapt --delay 4 -o adapted --report report.html";

impl Desk {
    fn stored_examples(&self, model: &str) -> u64 {
        self.ok(&format!("info {model} --json")).json()[0]["stored_examples"].as_u64().unwrap()
    }

    fn watch_a_pipe(&self) -> Child {
        self.command(&format!("watch model - {WATCH}"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    }

    fn wait_for(&self, name: &str) {
        let has_come = (0..6000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            self.0.path().join(name).exists()
        });
        assert!(has_come, "{name}");
    }
}

/// Rows that are new to the model, and so unlike its own that enough of them raise an alarm.
fn strange_rows(count: usize) -> String {
    String::from_iter(
        (0..count).map(|row| format!("{{\"text\": \"zq{row} xj{row}\", \"label\": \"noise\"}}\n")),
    )
}

#[test]
fn a_quiet_stream_is_saved_and_a_signal_adds_the_rows_that_waited() {
    for signal in ["TERM", "INT"] {
        let desk = Desk::new();
        let mut child = desk.watch_a_pipe();
        let mut input = child.stdin.take().unwrap();
        input.write_all(strange_rows(10).as_bytes()).unwrap();
        desk.wait_for("report.html");
        assert_eq!(desk.stored_examples("adapted"), 68);

        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stdout.starts_with(b"Watched 10 rows"), "{output:?}");
        assert_eq!(desk.stored_examples("adapted"), 70);
    }
}

#[test]
fn a_closed_pipe_ends_a_stream_with_a_save_and_a_file_is_read_to_its_end() {
    let desk = Desk::new();
    let mut child = desk.watch_a_pipe();
    let mut input = child.stdin.take().unwrap();
    drop(child.stdout.take());
    // It may leave before it has read them all.
    let _ = input.write_all(strange_rows(150).as_bytes());
    assert!(child.wait().unwrap().success());
    assert!(desk.stored_examples("adapted") > 60 && !desk.read("report.html").is_empty());

    desk.write("strange.jsonl", strange_rows(600));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = desk.command("watch model strange.jsonl --adapt --delay 100 -o all");
    assert!(command.stdout(writer).status().unwrap().success());
    desk.ok("watch model strange.jsonl --adapt --delay 100 -o expected");
    assert!(desk.read("all") == desk.read("expected"));
}

#[test]
fn learning_into_a_hard_link_leaves_the_source_alone() {
    let desk = Desk::new();
    fs::hard_link(desk.0.path().join("model"), desk.0.path().join("link")).unwrap();
    desk.write("more.jsonl", strange_rows(2));
    desk.ok("learn model more.jsonl -o link");
    assert_eq!([desk.stored_examples("model"), desk.stored_examples("link")], [60, 62]);
}
