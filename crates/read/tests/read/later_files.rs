//! Files for a model that is already trained.

use hedgerow_core::format::{Archive, Draft, load_schema, save_schema};

use crate::*;

fn read_like(content: &str, schema: &Schema) -> Result<Dataset> {
    Dataset::read_like(Scratch::new().write("later.csv", content), schema, &ReadOptions::default())
}

#[test]
fn each_row_gives_one_item_in_order() {
    let schema = read(CLEAN).schema;
    let content = b"label,id,Text\nx,a,first\n,b,\nx,c,too,many\nx,d,caf\xc3\xa9\nx,e,\xff\n,f,last";
    assert_eq!(
        rows_of("a.csv", content, &schema),
        ["a: first", "b: ", "c! line 4", "d: café", "e! line 6", "f: last"]
    );
    assert_eq!(
        rows_of("a.csv", "text\nfirst, really\n\n\"\"\nlast\n", &schema),
        ["1: first, really", "2: ", "3: ", "4: last"]
    );
    assert_eq!(
        rows_of("a", "{\"text\":\"a\"}\n{oops\n{\"text\":null}\n", &schema),
        ["1: a", "2! line 2", "3: "]
    );
}

#[test]
fn plain_lines_are_whole_texts() {
    let schema = read(CLEAN).schema;
    for content in [
        "Well, no\nYes, please\nOh, well\n",
        "time\n\"Quoted\"\n\n42\n",
        "[1] A note\n(An aside)\n",
        "@ann hello\n#tag\n",
        "BM\nP1 x\n",
    ] {
        let expected: Vec<String> =
            content.lines().zip(1..).map(|(line, number)| format!("{number}: {line}")).collect();
        assert_eq!(rows_of("texts.txt", content, &schema), expected);
    }
    assert_eq!(rows_of("a", "The soup came cold,bad\n", &schema), ["1: The soup came cold"]);
}

#[test]
fn columns_are_matched_by_name() {
    let schema = read("a,b,label\n1,2,x\n3,4,y\n").schema;
    assert_eq!(rows_of("a", " B ,extra,a\n2,9,1\n", &schema), ["1: [1.0, 2.0]"]);
    assert_eq!(rows_of("a", "1,2\n3\n", &schema), ["1: [1.0, 2.0]", "2! line 2"]);
    assert_refused(read_like("a,c,label\n1,2,x\n", &schema), &["\"b\" is missing", "`input`"]);
    assert_refused(read_like("a,b\n1,2\n", &schema), &["no target column \"label\"", "`target`"]);
    let rated = read("text,joy,fear\nwhat a day,1.5,2.5\n").schema;
    assert_eq!(targets(&read_like("fear,text,joy\n2,what a night,1\n", &rated).unwrap()), ["[1.0, 2.0]"]);
}

#[test]
fn a_bad_target_does_not_stop_a_prediction() {
    let schema = read("text,joy\nwhat a day,1.5\n").schema;
    let content = "text,joy\nfirst,n/a\nsecond,2\n";
    let rows = Rows::open(Scratch::new().write("a", content), &schema, &ReadOptions::default()).unwrap();
    assert_eq!(
        rows.map(|row| row.unwrap().target).collect::<Vec<_>>(),
        [Target::Unknown, Target::Ratings(vec![2.0])]
    );
    assert_refused(read_like(content, &schema), &["line 2", "n/a"]);
}

#[test]
fn later_labels_are_read_as_in_training() {
    let schema = read(CLEAN).schema;
    assert_eq!(
        targets(&read_like("label,text\nGood,fine\nnew,odd\nbad,\n", &schema).unwrap()),
        ["good", "new", "bad"]
    );
    let joined = "text,labels\nso glad,a;b\nwhat a day,a\n";
    let schema = read_with(joined, &options(|o| o.label_separator = Some(';'))).unwrap().schema;
    let bytes = Draft::new(save_schema(&schema)).unwrap().to_bytes();
    let saved = load_schema(Archive::from_bytes(&bytes).unwrap().root()).unwrap();
    assert_eq!(targets(&read_like(joined, &saved).unwrap()), ["a+b", "a"]);
    assert_refused(read_like(joined, &read(joined.replace(';', "|")).schema), &["`label_separator = ;`"]);
}

/// Fails, rather than hangs, if `test` waits for input that never comes.
#[cfg(unix)]
pub fn promptly(test: fn()) {
    let (done, wait) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        test();
        done.send(())
    });
    wait.recv_timeout(std::time::Duration::from_secs(30)).unwrap();
}

/// Rows from a pipe that holds `start` and stays open.
#[cfg(unix)]
pub fn follow(start: &str, schema: &Schema) -> (std::io::PipeWriter, Rows) {
    use std::io::Write;
    use std::os::fd::AsRawFd;
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(start.as_bytes()).unwrap();
    (writer, Rows::open(format!("/dev/fd/{}", reader.as_raw_fd()), schema, &ReadOptions::default()).unwrap())
}

#[test]
#[cfg(unix)]
fn a_pipe_is_answered_line_by_line() {
    use std::io::Write;
    promptly(|| {
        let schema = read(CLEAN).schema;
        for (first, second) in
            [("a\n", "b\n"), ("id,text\n1,a\n", "2,\"b\"\n"), ("{\"text\":\"a\"}\n", "{\"text\":\"b\"}\n")]
        {
            let (mut pipe, mut rows) = follow(first, &schema);
            assert_eq!(shown(&rows.next().unwrap().unwrap().input), "a");
            pipe.write_all(second.as_bytes()).unwrap();
            assert_eq!(shown(&rows.next().unwrap().unwrap().input), "b");
            drop(pipe);
            assert!(rows.is_live() && rows.next().is_none());
        }
    });
}

#[test]
fn a_later_file_may_have_only_some_of_the_ratings() {
    let table = |names: &[&str], rows: &[&[&str]], schema| {
        let names = names.iter().map(|name| name.to_string()).collect();
        hedgerow_read::Dataset::from_table(names, rows.iter().copied(), schema, &Default::default()).unwrap()
    };
    let first = table(
        &["text", "valence", "arousal"],
        &[&["a fine day", "3.5", "2.25"], &["a bad day", "1.5", "4.25"]],
        None,
    );
    let later = table(&["text", "arousal"], &[&["a calm day", "1.5"]], Some(&first.schema));
    let hedgerow_core::data::Target::Ratings(ratings) = &later.examples[0].target else {
        panic!("no ratings")
    };
    assert!(ratings.len() == 2 && ratings[0].is_nan() && ratings[1] == 1.5, "{ratings:?}");
}
