//! Input past a limit is refused, with the limit stated.

use crate::forms::{TEXT_AND_LABEL, gzip, parquet, workbook};
use crate::*;

#[test]
fn an_endless_line_is_refused() {
    let line = "a".repeat(17 << 20);
    assert_file_refused(&line, &["line 1", "limit of 16 MiB"]);
    assert_file_refused(gzip(format!("{CLEAN}{line}").as_bytes()), &["line 5", "limit of 16 MiB"]);
    assert_file_refused(format!("[{{\"text\":\"{line}"), &["limit of 16 MiB"]);
}

#[test]
fn deep_nesting_is_refused() {
    let deep = |open: &str, close: &str| open.repeat(100_000) + "1" + &close.repeat(100_000);
    assert_file_refused(deep("[", "]"), &["limit of 128"]);
    assert_file_refused(deep("{\"a\":", "}"), &["limit of 128"]);
    assert_file_refused(deep("(1 ", ")"), &["limit of 1000"]);
}

#[test]
fn too_many_columns_or_classes_are_refused() {
    assert_file_refused("1,".repeat(200_000), &["columns", "limit of 100000"]);
    assert_file_refused(
        (0..2000).map(|at| format!("{{\"k{at}\":1}}\n")).collect::<String>(),
        &["keys", "limit of 1000"],
    );
    let classes: String = (0..10_001).map(|at| format!("some text,c{at}\n")).collect();
    assert_file_refused(format!("text,label\n{classes}"), &["10001 classes", "limit of 10000"]);
}

#[test]
fn a_small_file_cannot_unpack_into_a_huge_table() {
    let corners =
        r#"<row r="1"><c r="A1"><v>1</v></c></row><row r="1000000"><c r="XFD1000000"><v>1</v></c></row>"#;
    assert_file_refused(workbook(&[corners]), &["limit of 200 times"]);
    let repeated = [vec!["long ".repeat(20_000).as_str().into(); 1000], vec!["a".into(); 1000]];
    assert_file_refused(parquet(TEXT_AND_LABEL, repeated), &["limit of 200 times"]);
    assert_file_refused(b"\0\0\x08\x03\xff\xff\xff\xff\0\0\x75\x30\0\0\x75\x30", &["limit of 16 MiB"]);
    let recording = "x,label\n".to_owned() + &"1,a\n".repeat(70_000);
    assert_refused(
        read_with(recording, &options(|o| (o.window, o.stride) = (Some(35_000), Some(1)))),
        &["limit", "`stride`"],
    );
}
