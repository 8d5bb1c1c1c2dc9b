//! Dialects, encodings and damage.

use crate::*;

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let clean = read(CLEAN);
    assert_eq!(
        inputs(&clean),
        ["Well, the café was closed", "A quiet room with a view", "The soup came cold"]
    );
    assert_eq!(targets(&clean), ["bad", "good", "bad"]);
    assert_eq!(clean.notes, []);
    let with = |delimiter: &str| CLEAN.replace(", ", "~").replace(',', delimiter).replace('~', ", ");
    let variants = [
        with(";"),
        with("\t"),
        with("|"),
        with(";").replace('"', ""),
        format!("sep=;\r\n{}", with(";")),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace('\n', "\n\n,\n"),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{CLEAN}"),
        format!("Guest reviews, spring\n\n{CLEAN}"),
        format!("Guest reviews,\nExported:,2024-05-01\n,\n{CLEAN}"),
        format!("{CLEAN}text,label\n"),
        CLEAN.replace("text,label", " TEXT , Label "),
        CLEAN.replace("text,label", "Bewertung,Urteil"),
        CLEAN.replace("text,label\n", ""),
    ];
    for variant in variants {
        assert_same(&read(&variant), &clean);
    }
}

#[test]
fn encodings_give_the_same_text() {
    let marked = || "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16());
    assert_same(&read(marked().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), &read(CLEAN));
    assert_same(&read(marked().flat_map(u16::to_be_bytes).collect::<Vec<_>>()), &read(CLEAN));
    let late_accent =
        format!("text,label\n{}It’s the café’s crème brûlée,good\n", "Plain words only,bad\n".repeat(20_000));
    let legacy = read(encoding_rs::WINDOWS_1252.encode(&late_accent).0);
    assert_same(&legacy, &read(&late_accent));
    assert_noted(&legacy, "windows-1252");
    assert_file_refused(CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &["UTF-16"]);
}

#[test]
fn a_damaged_line_is_named_and_does_not_garble_the_rest() {
    let content = [
        "text,label\r\n今天天氣很好,a\r\n\r\n我們去公園,b\r\n".as_bytes(),
        b"\x8b\xe6 cut,a\r\n",
        "晚上下雨了,b\r\n".as_bytes(),
    ]
    .concat();
    assert_file_refused(&content, &["data.csv, line 5", "UTF-8", "`skip_bad_rows`"]);
    let rest = read_with(&content, &options(|o| o.skip_bad_rows = true)).unwrap();
    assert_eq!(inputs(&rest), ["今天天氣很好", "我們去公園", "晚上下雨了"]);
    assert_noted(&rest, "1 unreadable row");
}

#[test]
fn a_line_break_in_quotes_stays_in_its_cell() {
    let data = read("text,label\r\n\"One, \"\"two\"\"\r\n\r\nthree\",a\r\nfour,b");
    assert_eq!(inputs(&data), ["One, \"two\"\n\nthree", "four"]);
    assert_eq!(ids(&data), ["1", "2"]);
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    let texts = [
        "\"Never closed, this one",
        "a 5\" nail in it",
        "\"Fine\" is what they said",
        "\"Opens here and",
        "ends down here\"",
        "\"The last one",
    ];
    for label_first in [false, true] {
        let line = |text: &&str| if label_first { format!("x\t{text}\n") } else { format!("{text}\tx\n") };
        assert_eq!(inputs(&read(texts.iter().map(line).collect::<String>())), texts);
    }
}

#[test]
fn a_broken_row_is_named() {
    assert_file_refused(format!("{CLEAN}\"Never, closed,good\nMore,bad\n"), &["line 5", "quote"]);
    assert_file_refused(format!("{CLEAN}An unquoted, comma,good\n"), &["line 5", "3 cells"]);
    assert_file_refused("text,label\n", &["no rows"]);
    assert_file_refused("", &["no rows"]);
}

#[test]
fn text_stays_text_and_labels_keep_their_spelling() {
    let data = read("text,label\nNA,007\nnull,1.0\nNone,-1\n=1+1,007\n<script>,-1\n");
    assert_eq!(inputs(&data), ["NA", "null", "None", "=1+1", "<script>"]);
    assert_eq!(targets(&data), ["007", "1.0", "-1", "007", "-1"]);
    assert_eq!(targets(&read("text,label\nfrom here,NA\nfrom there,None\n")), ["NA", "None"]);
}

#[test]
fn numbers_read_the_same_in_each_convention() {
    let clean = read("text,price,mood\nan old lamp,1250.5,-0.25\na new chair,3000,2\n");
    assert_eq!(targets(&clean), ["[1250.5, -0.25]", "[3000.0, 2.0]"]);
    assert_same(&read("text;price;mood\nan old lamp;1.250,5;-0,25\na new chair;3.000;2\n"), &clean);
    assert_same(&read("text\tprice\tmood\nan old lamp\t$1,250.50\t−0.25\na new chair\t3,000\t2\n"), &clean);
    assert_same(&read("text,price,mood\nan old lamp,\"1 250,5\",\"-0,25\"\na new chair,3 000,2\n"), &clean);
    assert_eq!(
        targets(&read("text;mood\nan old lamp;3\na new chair;3,5\na rug;4\n")),
        ["[3.0]", "[3.5]", "[4.0]"]
    );
    assert_file_refused("text,a,b\nan old lamp,\"1,250\",1\n", &["line 2", "1,250", "thousands"]);
}

#[test]
fn a_rating_that_is_no_number_is_named() {
    let content = "text,valence\nan old lamp,2.5\na new chair,n/a\na thin rug,3.5\na mug,1.5\n";
    assert_file_refused(
        content,
        &["line 3", "column \"valence\" holds \"n/a\", not a number", "leave it empty"],
    );
}

#[test]
fn what_is_skipped_is_counted() {
    let data = read(format!("{CLEAN}No label here,\n,good\n,\nNor here\n"));
    assert_same(&data, &read(CLEAN));
    for note in ["2 rows with no label", "1 row with no text", "1 empty row"] {
        assert_noted(&data, note);
    }
    let data = read("text,a,b\nan old lamp,1.5,\na new chair,2.5,3\na thin rug,,\nTotal,4,3\n");
    assert_eq!(targets(&data), ["[1.5, NaN]", "[2.5, 3.0]"]);
    for note in ["\"b\" is empty in 1 row", "1 row with no rating", "totals"] {
        assert_noted(&data, note);
    }
}

#[test]
fn a_rare_spelling_joins_the_usual_one() {
    let rows = |label: &str, count| format!("some words here,{label}\n").repeat(count);
    let data = read(
        [
            "text,label\n".into(),
            rows("spam", 12),
            rows("Spam", 2),
            rows("spam ", 1),
            rows("a", 5),
            rows("A", 4),
            rows("lone", 1),
        ]
        .concat(),
    );
    let mut classes = targets(&data);
    classes.dedup();
    assert_eq!(classes, ["spam", "a", "A", "lone"]);
    for note in ["\"Spam\" as \"spam\" in 2 rows", "\"spam \" as \"spam\"", "stay two classes"] {
        assert_noted(&data, note);
    }
}
