//! The same data in every form.

use std::io::{Cursor, Write};
use std::sync::Arc;

use hedgerow_core::data::{Image, Kind};
use hedgerow_read::WordVectors;
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::writer::SerializedFileWriter;

use crate::*;

const ROWS: [[&str; 2]; 3] = [
    ["Well, the café was closed", "bad"],
    ["A quiet room with a view", "good"],
    ["The soup came cold", "bad"],
];

fn each(row: impl Fn(&str, &str) -> String, between: &str) -> String {
    ROWS.map(|[text, label]| row(text, label)).join(between)
}

pub fn gzip(content: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

/// A workbook of sheets called s0, s1…, each given as the XML of its rows.
pub fn workbook(sheets: &[&str]) -> Vec<u8> {
    let all = |item: &dyn Fn(usize) -> String| (0..sheets.len()).map(item).collect::<String>();
    let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let links = all(&|at| {
        format!(r#"<Relationship Id="r{at}" Type="{kinds}/worksheet" Target="worksheets/{at}.xml"/>"#)
    });
    let list = all(&|at| format!(r#"<sheet name="s{at}" sheetId="{at}" r:id="r{at}"/>"#));
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, content: String| {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    };
    add(
        "_rels/.rels",
        format!(
            r#"<Relationships><Relationship Id="r" Type="{kinds}/officeDocument" Target="xl/workbook.xml"/></Relationships>"#
        ),
    );
    add("xl/workbook.xml", format!(r#"<workbook xmlns:r="{kinds}"><sheets>{list}</sheets></workbook>"#));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    for (at, rows) in sheets.iter().enumerate() {
        add(
            &format!("xl/worksheets/{at}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
    }
    zip.finish().unwrap().into_inner()
}

fn sheet_row(cells: &[&str]) -> String {
    let cell = |text: &&str| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#);
    format!("<row>{}</row>", cells.iter().map(cell).collect::<String>())
}

pub fn parquet(fields: &str, columns: [Vec<ByteArray>; 2]) -> Vec<u8> {
    let schema = parquet::schema::parser::parse_message_type(&format!("message m {{ {fields} }}")).unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for values in columns {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<ByteArrayType>().write_batch(&values, None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}

pub const TEXT_AND_LABEL: &str = "required binary text (UTF8); required binary label (UTF8);";

fn binary_forms() -> [Vec<u8>; 3] {
    let sheet = sheet_row(&["Reviews"])
        + &sheet_row(&["text", "label"])
        + &each(|text, label| sheet_row(&[text, label]), "");
    let columns = [0, 1].map(|at| ROWS.iter().map(|row| row[at].into()).collect());
    [
        workbook(&[&sheet_row(&["A cover sheet"]), &sheet]),
        parquet(TEXT_AND_LABEL, columns),
        gzip(CLEAN.as_bytes()),
    ]
}

#[test]
fn every_form_gives_the_same_examples_whatever_the_file_is_called() {
    let clean = read(CLEAN);
    let object = |text: &str, label: &str| format!(r#"{{"label": "{label}", "text": "{text}"}}"#);
    let texts = [
        each(object, "\n"),
        format!("[{}]", each(object, ",")),
        format!("[\n{}\n]\n", each(object, ",\n").replace(", \"", ",\n  \"")),
        format!(r#"{{"version": 1, "data": [{}]}}"#, each(object, ",")),
        format!(
            r#"{{"text": [{}], "label": [{}]}}"#,
            each(|text, _| format!("{text:?}"), ","),
            each(|_, label| format!("{label:?}"), ",")
        ),
        format!(
            r#"{{"columns": ["text", "label"], "data": [{}]}}"#,
            each(|text, label| format!("{:?}", [text, label]), ",")
        ),
        each(|text, label| format!("__label__{label} {text}"), "\n"),
    ];
    for content in texts.map(String::into_bytes).into_iter().chain(binary_forms()) {
        assert_eq!(read(&content).examples, clean.examples);
        assert_eq!(rows_of("later", &content, &clean.schema), rows_of("later", CLEAN, &clean.schema));
    }
    let in_memory = Dataset::from_table(names("text,label"), ROWS, None, &ReadOptions::default()).unwrap();
    assert_eq!((in_memory.examples, in_memory.schema), (clean.examples, clean.schema));
}

#[test]
fn a_cut_binary_file_is_refused() {
    for content in binary_forms() {
        for length in (10..content.len()).step_by(content.len() / 20) {
            assert!(read_with(&content[..length], &ReadOptions::default()).is_err());
        }
    }
}

#[test]
fn another_sheet_can_be_chosen() {
    let [book, ..] = binary_forms();
    assert_noted(&read(&book), "sheet \"s1\"");
    assert_refused(read_with(&book, &options(|o| o.sheet = Some("s0".into()))), &["`target`"]);
    assert_refused(
        read_with(&book, &options(|o| o.sheet = Some("x".into()))),
        &["no sheet \"x\"", "\"s0\", \"s1\""],
    );
}

#[test]
fn json_labels_may_be_numbers_booleans_or_nested() {
    let labels =
        |a: &str, b: &str| targets(&read(format!("{{\"text\":\"a NaN\",{a}}}\n{{\"Text\":\"b\",{b}}}\n")));
    assert_eq!(labels(r#""label":1"#, r#""label":-1"#), ["1", "-1"]);
    assert_eq!(labels(r#""label":true"#, r#""label":false"#), ["true", "false"]);
    assert_eq!(labels(r#""meta":{"topic":"x"}"#, r#""meta":{"topic":"y"}"#), ["x", "y"]);
    assert_eq!(labels(r#""mood":NaN"#, r#""mood":0.5"#), ["[0.5]"]);
    assert_file_refused("{\"text\":\"a\",\"label\":1}\n\n{\"text\":\"b\n", &["line 3", "invalid JSON"]);
    assert_file_refused("[\n{\"text\":\"a\",\"label\":1},\n{\"text\":\n b}]", &["line 4", "invalid JSON"]);
}

#[test]
fn a_tree_gives_its_text_label_and_boundaries() {
    let data =
        read("(3 (2 It) (4 (4 (2 (2 was)) (2 -LRB-)) (2 so\\/so)))\n( (1 (2 (2 (2 No)\n    (2 way)))) )\n");
    assert_eq!((inputs(&data), targets(&data)), (names("It was ( so/so,No way"), names("3,1")));
    let breaks = |example: &Example| match &example.input {
        Input::Text(text) => text.parse.iter().flatten().map(|cut| (cut.at, cut.depth)).collect(),
        _ => Vec::new(),
    };
    assert_eq!(breaks(&data.examples[0]), [(3, 2), (7, 4), (9, 3)]);
    assert_eq!(breaks(&data.examples[1]), [(3, 2)]);
    assert_eq!(rows_of("t", "(1 (2 a) (2 b)\n(1 (2 c))\n", &data.schema), ["1! line 1", "2: c"]);
}

#[test]
fn idx_images_find_their_labels() {
    let scratch = Scratch::new();
    let content = b"\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x03abcdef";
    let images = scratch.write("train-images-idx3-ubyte.gz", gzip(content));
    assert_refused(Dataset::read(&images, &ReadOptions::default()), &["no file of labels"]);
    scratch.write("train-labels-idx1-ubyte", b"\0\0\x08\x01\0\0\0\x02\x07\x09");
    let data = Dataset::read(&images, &ReadOptions::default()).unwrap();
    assert_eq!(targets(&data), ["7", "9"]);
    let Input::Image(Image::Pixels(second)) = &data.examples[1].input else { panic!("no pixels") };
    assert_eq!((second.width(), second.height(), second.as_bytes()), (3, 1, &b"def"[..]));
    scratch.write("train-images-idx3-ubyte.gz", &content[..20]);
    assert_refused(Dataset::read(&images, &ReadOptions::default()), &["ends in image 2 of 2"]);
}

#[test]
fn parquet_may_hold_the_pictures_themselves() {
    let png = b"\x89PNG\r\n\x1a\n and so on";
    let fields = "required group image { required binary bytes; } required binary label (UTF8);";
    let data = read(parquet(fields, [vec![png.to_vec().into()], vec!["cat".into()]]));
    assert_eq!((data.schema.kind, ids(&data)), (Kind::Image, names("1")));
    assert_eq!(data.examples[0].input, Input::Image(Image::Bytes(png[..].into())));
}

#[test]
fn word_vectors_read_with_or_without_counts() {
    let read = |content: &str| WordVectors::read(Scratch::new().write("vectors", content));
    for content in ["the 1 2\n. . . 3 -4e0\n", "2 2\r\nthe 1 2 \r\n. . . 3 -4 \r\n"] {
        let found = read(content).unwrap();
        assert_eq!((found.words, found.vectors.values()), (names("the,. . ."), &[1.0, 2.0, 3.0, -4.0][..]));
    }
    assert_refused(read("the 1 2\nof 3\n"), &["line 2", "2 numbers"]);
    assert_refused(read("3 2\nthe 1 2\n"), &["promises 3 words"]);
}
