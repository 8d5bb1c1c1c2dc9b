//! Fuzzes one of the readers: `FORM=trees cargo fuzz run --fuzz-dir .fuzz -s none read -- -dict=.fuzz/words.dict`.

#![no_main]

use std::sync::LazyLock;

use hedgerow::read::{Dataset, ReadOptions, Rows, WordVectors};
use hedgerow::{Input, Kind, Task};

/// Each form, with a start that makes a file be read as that form.
const FORMS: [(&str, &[u8]); 7] = [
    ("table", b""),
    ("json", b""),
    ("fasttext", b"__label__"),
    ("trees", b"(1 (2 a) (3 b))\n"),
    ("ts", b"@problemName x\n"),
    ("idx", b"\0\0\x08"),
    ("vectors", b""),
];

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let form = std::env::var("FORM").unwrap_or("table".into());
    let (_, start) = FORMS.iter().find(|(name, _)| *name == form).expect("an unknown FORM");
    let Some((&choice, content)) = data.split_last() else { return };
    let path = FOLDER.path().join("images");
    std::fs::write(&path, [start, content].concat()).unwrap();
    match &*form {
        "vectors" => {
            if let Ok(read) = WordVectors::read(&path) {
                assert_eq!(read.words.len(), read.vectors.rows());
            }
            return;
        }
        "idx" => std::fs::write(path.with_file_name("labels"), b"\0\0\x08\x01\0\0\0\x02\x01\x02").unwrap(),
        _ => {}
    }
    let options = options(choice);
    let Ok(data) = Dataset::read(&path, &options) else {
        for kind in [Kind::Text, Kind::Image, Kind::Series, Kind::Vector] {
            let schema = hedgerow::read::Schema::new(kind, Task::Class, vec!["label".into()]);
            drop(Rows::open(&path, &schema, &options).map(Rows::count));
        }
        return;
    };
    for example in &data.examples {
        assert_eq!(example.input.kind(), data.schema.kind);
        if let Input::Text(text) = &example.input {
            assert!(text.parse.iter().flatten().all(|cut| cut.depth >= 2 && text.text.is_char_boundary(cut.at as usize)));
        }
    }
    drop(Dataset::read_like(&path, &data.schema, &options));
    drop(Rows::open(&path, &data.schema, &ReadOptions::default()).map(Rows::count));
});

/// Options by the last byte of the input, mostly none.
fn options(choice: u8) -> ReadOptions {
    let mut options = ReadOptions { skip_bad_rows: choice >= 128, ..ReadOptions::default() };
    match choice % 16 {
        0 => options.window = Some(2),
        1 => (options.window, options.horizon) = (Some(2), Some(1)),
        2 => options.kind = Some(Kind::Series),
        3 => options.task = Some(Task::Rating),
        4 => options.label_separator = Some(','),
        5 => options.target = vec!["1".into(), "2".into()],
        6 => (options.time, options.group) = (Some("1".into()), Some("2".into())),
        _ => {}
    }
    options
}
