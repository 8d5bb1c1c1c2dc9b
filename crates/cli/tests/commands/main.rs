//! Drives the real binary through the everyday commands.

#[cfg(unix)]
mod saving;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::Value;

/// A folder that holds the sample as `data.csv`, and a model of it as `model`.
struct Desk(tempfile::TempDir);

struct Outcome {
    status: i32,
    out: String,
    notes: String,
}

impl Outcome {
    fn json(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("data.csv", include_str!("../../../../samples/tickets.csv"));
        desk.ok("train data.csv -o model --backbone none");
        desk
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hedgerow"));
        command
            .args(words.split(' '))
            .current_dir(&self.0)
            .env("HF_HUB_OFFLINE", "1")
            .env("HF_HOME", self.0.path());
        command
    }

    fn run(&self, words: &str) -> Outcome {
        let output = self.command(words).output().unwrap();
        let [out, notes] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code().unwrap(), out, notes }
    }

    fn ok(&self, words: &str) -> Outcome {
        let outcome = self.run(words);
        assert_eq!(outcome.status, 0, "{words}: {}", outcome.notes);
        outcome
    }

    fn fails(&self, words: &str, status: i32, phrases: &[&str]) {
        let outcome = self.run(words);
        assert!(
            outcome.status == status && phrases.iter().all(|it| outcome.notes.contains(it)),
            "{words}: {}",
            outcome.notes
        );
    }
}

#[test]
fn training_says_what_it_understood_and_the_model_answers() {
    let desk = Desk::new();
    let trained = desk.ok("train data.csv -o model --backbone none");
    assert!(
        ["60 examples", "text from \"text\"", "4 classes"].iter().all(|it| trained.notes.contains(it)),
        "{}",
        trained.notes
    );
    assert!(
        desk.ok("train data.csv -o best --backbone none --preset best")
            .notes
            .contains("Nothing is fine-tuned")
    );
    assert_eq!(desk.ok("info model --json").json()[0]["stored_examples"], 60);
    assert!(desk.ok("evaluate model data.csv --json").json()[0]["accuracy"].as_f64().unwrap() > 0.95);
    assert!(desk.ok("evaluate model data.csv").out.contains("macro-F1"));
    assert_eq!(desk.ok("crossval data.csv --backbone none --folds 3 --json").json()[0]["pooled"]["rows"], 60);

    desk.write("new.csv", "id,text\na,my parcel has not arrived\nb,\nc,I forgot my password\n");
    let lines = desk.ok("predict model new.csv --json").json();
    assert_eq!(lines.iter().map(|line| line["id"].as_str().unwrap()).collect::<Vec<_>>(), ["a", "b", "c"]);
    assert!(
        lines[0]["label"] == "delivery" && lines[1]["unfamiliar"] == true && lines[2]["label"] == "account"
    );
    assert!(
        (lines[0]["scores"].as_object().unwrap().values().filter_map(Value::as_f64).sum::<f64>() - 1.0).abs()
            < 1e-4
    );
    assert!(desk.ok("predict model new.csv --json --min-confidence 0.01").json()[1]["label"].is_null());
    assert!(
        desk.ok("predict model --text password")
            .out
            .starts_with("id,label,confidence,familiarity,unfamiliar,score_account")
    );
}

#[test]
fn many_rows_come_out_in_order_and_brief_drops_only_the_scores() {
    let desk = Desk::new();
    let rows =
        (0..3000).map(|row| format!("r{row},{}\n", ["lost parcel", "new password", "refund"][row % 3]));
    desk.write("new.csv", format!("id,text\n{}", String::from_iter(rows)));
    let [full, brief] = ["", " --brief"].map(|option| desk.ok(&format!("predict model new.csv{option}")).out);
    assert!(brief.starts_with("id,label,confidence,familiarity,unfamiliar,error\n"));
    assert_eq!((full.lines().count(), brief.lines().count()), (3001, 3001));
    for (row, (full, brief)) in full.lines().zip(brief.lines()).skip(1).enumerate() {
        assert!(brief.starts_with(&format!("r{row},")) && full.starts_with(brief), "{full} and {brief}");
    }
}

#[test]
fn an_unreadable_row_carries_an_error_and_the_rest_go_on() {
    let desk = Desk::new();
    desk.write("new.jsonl", "{\"text\": \"refund\"}\n{\"text\": oops}\n{\"text\": \"parcel\"}\n");
    let outcome = desk.run("predict model new.jsonl --json");
    let lines = outcome.json();
    assert!(
        outcome.status == 1
            && lines[1]["error"].as_str().unwrap().contains("line 2")
            && lines[2]["label"].is_string()
    );
}

#[test]
fn faults_name_their_file_and_remedy() {
    let desk = Desk::new();
    desk.write("rated.csv", "text,valence\ngood film,3.5\nbad film,1.5\nodd film,lots\nfine film,2.5\n");
    desk.fails("train rated.csv -o m --task rating", 1, &["rated.csv, line 4", "lots", "help:"]);
    desk.fails("train data.csv -o m --target mood", 1, &["data.csv", "mood", "help:"]);
    desk.fails("train data.csv -o m", 1, &["--backbone none", "give --backbone a copy"]);
    desk.fails("train data.csv -o m --method magic", 2, &["blend"]);
    desk.fails("predict data.csv model", 1, &["data.csv", "not a hedgerow model"]);

    let (data, model) = (desk.read("data.csv"), desk.read("model"));
    desk.fails("train data.csv -o data.csv --backbone none", 1, &["not overwritten"]);
    assert_eq!(desk.read("data.csv"), data);
    for offset in (100..model.len()).step_by(model.len() / 12) {
        let mut damaged = model.clone();
        damaged[offset] ^= 0x10;
        for content in [&damaged[..], &model[..offset]] {
            desk.write("broken", content);
            desk.fails("info broken", 1, &["broken", "damaged", "help:"]);
        }
    }
}

#[test]
fn labels_stay_text_in_csv_and_on_the_terminal() {
    let desk = Desk::new();
    desk.write(
        "odd.csv",
        "text,label\nred apple,=1+1\nred cherry,=1+1\nblue sky,\x1b[2J\nblue sea,\x1b[2J\n",
    );
    let outcomes =
        ["train odd.csv -o m --backbone none", "info m", "evaluate m odd.csv", "predict m odd.csv"]
            .map(|it| desk.ok(it));
    assert!(outcomes.iter().all(|it| !it.out.contains('\x1b') && !it.notes.contains('\x1b')));
    assert!(outcomes[3].out.contains("1,'=1+1,"));
}

#[test]
fn a_pipe_is_answered_row_by_row_and_a_closed_one_ends_quietly() {
    let desk = Desk::new();
    let mut child =
        desk.command("predict model - --json").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for text in ["where is my parcel", "I forgot my password"] {
        writeln!(input, "{{\"text\": \"{text}\"}}").unwrap();
        assert!(answers.next().unwrap().unwrap().contains("\"label\""));
    }
    drop(answers);
    writeln!(input, "{{\"text\": \"nobody reads this\"}}").unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn simultaneous_lessons_are_all_kept() {
    let desk = Desk::new();
    let children = ["tea", "coffee", "cocoa"].map(|drink| {
        desk.write(drink, format!("text,label\na cup of {drink},{drink}\nmore {drink} please,{drink}\n"));
        desk.command(&format!("learn model {drink}")).stdout(Stdio::null()).spawn().unwrap()
    });
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert_eq!(desk.ok("info model --json").json()[0]["outputs"].as_array().unwrap().len(), 7);

    let before = desk.read("model");
    assert_eq!(desk.ok("learn model tea --forget -o less --json").json()[0]["forgotten"], 2);
    assert!(desk.read("model") == before && desk.ok("info less --json").json()[0]["stored_examples"] == 64);
}

#[cfg(unix)]
#[test]
fn a_save_that_runs_out_of_room_leaves_the_old_model() {
    let desk = Desk::new();
    let before = desk.read("model");
    // Past the size limit the kernel kills the process or, with that signal ignored, fails the write.
    for (blocks, trap) in [(0, ""), (1, "trap '' XFSZ;"), (64, ""), (64, "trap '' XFSZ;")] {
        let script = format!("ulimit -c 0; ulimit -f {blocks}; {trap} exec \"$0\" learn model data.csv");
        let output = Command::new("sh")
            .args(["-c", &script, env!("CARGO_BIN_EXE_hedgerow")])
            .current_dir(&desk.0)
            .output()
            .unwrap();
        assert!(!output.status.success() && desk.read("model") == before);
    }
    desk.ok("learn model data.csv");
}

#[test]
fn watch_and_audit_write_their_json_lines() {
    let desk = Desk::new();
    let summary = desk.ok("watch model data.csv --adapt --delay 7 -o adapted --json").json().pop().unwrap();
    assert!(
        summary["event"] == "summary" && summary["rows"] == 60 && summary["score"].as_f64().unwrap() > 0.9
    );
    desk.ok("info adapted");

    desk.write(
        "twice.csv",
        [desk.read("data.csv"), b"my parcel STILL hasn't arrived after two weeks!,billing\n".to_vec()]
            .concat(),
    );
    let findings = desk.ok("audit twice.csv --backbone none --json").json();
    let conflict = findings.iter().find(|it| it["issue"] == "duplicate").unwrap();
    assert!(conflict["id"] == 61 && conflict["given"] == "billing" && conflict["suggested"] == "delivery");
}

#[test]
fn learn_and_info_give_the_score_as_it_is_now() {
    let desk = Desk::new();
    assert!(desk.ok("info model").out.contains("by leaving one out"));
    desk.write("one.csv", "text,label\nWhere is the nearest shop?,delivery\n");
    let said = desk.ok("learn model one.csv -o other").out;
    let score = &desk.ok("learn model one.csv --json").json()[0]["held_out"];
    let [before, after] = ["before", "after"].map(|key| score[key].as_f64().unwrap());
    assert!(said.contains(&format!("accuracy was {before:.3} and is now {after:.3}")), "{said}");

    let (info, now) = (desk.ok("info model").out, desk.ok("info model --json").json().remove(0));
    let accuracy = now["held_out"]["accuracy"].as_f64().unwrap();
    assert!(info.contains(&format!("accuracy {accuracy:.3}")) && info.contains("as it is now"), "{info}");
    assert!(!info.contains("by leaving one out"), "{info}");
}
