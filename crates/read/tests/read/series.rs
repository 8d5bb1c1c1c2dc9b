//! Series, recordings and dates.

use hedgerow_read::DateOrder;

use crate::*;

fn trend() -> ReadOptions {
    options(|o| (o.window, o.horizon) = (Some(2), Some(1)))
}

fn prices(dates: [&str; 5]) -> String {
    dates
        .iter()
        .zip([100.0, 110.0, 120.0, 120.5, 90.0])
        .fold("date;price\n".into(), |table, (date, price)| format!("{table}{date};{price}\n"))
}

const ISO: [&str; 5] = ["2023-01-01", "2023-04-01", "2023-07-01", "2023-10-01", "2024-01-01"];

#[test]
fn series_read_the_same_in_every_form() {
    let clean = read("# About\n@problemName x\n@classLabel true 1 2\n@data\n0.5,?,1.5:1\n2,2:2\n");
    assert_eq!(inputs(&clean), ["[[0.5, NaN, 1.5]]", "[[2.0, 2.0]]"]);
    assert_eq!(targets(&clean), ["1", "2"]);
    for variant in [
        "1\t0.5\tNaN\t1.5\tNaN\n2\t2\t2\tNaN\tNaN\n",
        "1\t0.5\tNaN\t1.5\n2\t2\t2\n",
        "t2,t0,t1,label\n1.5,0.5,,1\n,2,2,2\n",
        "id,time,x,label\na,3,1.5,1\nb,1,2,2\na,1,0.5,1\nb,2,2,2\na,2,,1\n",
        "{\"values\":[0.5,null,1.5],\"label\":1}\n{\"values\":[2,2],\"label\":2}\n",
    ] {
        assert_same(&read(variant), &clean);
        let later = Dataset::read_like(
            Scratch::new().write("later", variant),
            &clean.schema,
            &ReadOptions::default(),
        );
        assert_same(&later.unwrap(), &clean);
    }
}

#[test]
fn channels_stay_apart() {
    let clean = read("@problemName x\n@classLabel true a\n@data\n1,2:3,4:a\n");
    assert_eq!(inputs(&clean), ["[[1.0, 2.0], [3.0, 4.0]]"]);
    let as_series = options(|o| o.kind = Some(hedgerow_core::data::Kind::Series));
    assert_same(&read_with("x_0,y_0,x_1,y_1,label\n1,3,2,4,a\n", &as_series).unwrap(), &clean);
    assert_file_refused(
        "@problemName x\n@classLabel true a\n@data\n1,2:3,4:a\n1,2:a\n",
        &["1 channel", "2 channels"],
    );
    assert_file_refused(
        "@problemName x\n@classLabel true a\n@data\n1,x:a\n",
        &["line 4", "\"x\" is not a number"],
    );
}

#[test]
fn a_later_series_may_lack_its_label() {
    let schema = read("1\t0.5\t1\t1.5\n2\t2\t2.5\t3\n").schema;
    assert_eq!(rows_of("a", "2\t1\t1\t4.5\n", &schema), ["1: [[1.0, 1.0, 4.5]]"]);
    assert_eq!(rows_of("a", "2\t1\t4.5\n", &schema), ["1: [[2.0, 1.0, 4.5]]"]);
    assert_eq!(
        rows_of("a", "0.5,1\n1.5,2,3\n4.5,5\n", &schema),
        ["1: [[0.5, 1.0]]", "2: [[1.5, 2.0, 3.0]]", "3: [[4.5, 5.0]]"]
    );
    assert_eq!(rows_of("a", "@problemName x\n@classLabel false\n@data\n1,2\n", &schema), ["1: [[1.0, 2.0]]"]);
}

#[test]
fn windows_are_labelled_by_what_follows_them() {
    let data = read_with(prices(ISO), &trend()).unwrap();
    assert_eq!((targets(&data), ids(&data)), (names("increase,flat,decrease"), names(&ISO[1..4].join(","))));
    assert_eq!((&*inputs(&data)[1], data.examples[1].steps.clone()), ("[[110.0, 120.0]]", Some(1..4)));
    assert!(data.examples.is_sorted_by_key(|example| example.time.unwrap()));
    assert_eq!(
        targets(&read_with(prices(ISO), &ReadOptions { flat: Some(10.0), ..trend() }).unwrap()),
        ["flat", "flat", "decrease"]
    );
    assert_eq!(rows_of("a", prices(ISO), &data.schema).last().unwrap(), "2024-01-01: [[120.5, 90.0]]");
    assert_file_refused(prices(ISO), &["`window` and `horizon`"]);
    assert_refused(read_with(prices(ISO), &options(|o| o.horizon = Some(1))), &["need `window`"]);
}

#[test]
fn dates_read_the_same_in_any_spelling_and_order() {
    let clean = read_with(prices(ISO), &trend()).unwrap();
    for dates in [
        ["1.1.2023", "01.04.2023", "01.07.23", "1.10.2023", "1.1.2024"],
        ["Jan 1, 2023", "1 April 2023", "01-Jul-23", "October 2023", "2024/01/01"],
        ["2023Q1", "2023-Q2", "Q3 2023", "2023-10", "2024-01-01T02:00:00+02:00"],
        [
            "2023-01-01 00:00",
            "2023/04/01 12:00 AM",
            "2023/07/01 01:00:00 +0100",
            "Sun, 1 Oct 2023 00:00:00 GMT",
            "2024-01-01T00:00:00Z",
        ],
    ] {
        assert_eq!(read_with(prices(dates), &trend()).unwrap().examples, clean.examples);
    }
    let mut lines: Vec<String> = prices(ISO).lines().map(str::to_owned).collect();
    lines[1..].reverse();
    assert_eq!(read_with(lines.join("\n"), &trend()).unwrap().examples, clean.examples);

    let open = prices(["01/01/2023", "01/04/2023", "01/07/2023", "01/10/2023", "01/01/2024"]);
    assert_refused(read_with(&open, &trend()), &["line 3", "01/04/2023", "`date_order = dmy`"]);
    assert_eq!(
        read_with(&open, &ReadOptions { date_order: Some(DateOrder::Dmy), ..trend() }).unwrap().examples,
        clean.examples
    );
    assert_eq!(
        read_with(open.replace("01/01/2024", "13/01/2024"), &trend()).unwrap().examples,
        clean.examples
    );
    assert_refused(read_with(prices(ISO).replace("2023-07-01", "soon"), &trend()), &["line 4", "\"soon\""]);
}

const SESSIONS: &str = "who,x,activity\nann,1,sit\nann,2,sit\nann,3,sit\nann,4,run\nann,5,run\nann,6,run\nbob,7,sit\nbob,8,sit\nbob,9,run\ncy,0,sit\n";

fn sessions() -> Dataset {
    read_with(SESSIONS, &options(|o| (o.window, o.group) = (Some(3), Some("who".into())))).unwrap()
}

#[test]
fn windows_stay_within_their_recording() {
    let data = sessions();
    assert_eq!(inputs(&data), ["[[2.0, 3.0, 4.0]]", "[[4.0, 5.0, 6.0]]", "[[7.0, 8.0, 9.0]]"]);
    assert_eq!(targets(&data), ["sit", "run", "sit"]);
    let places: Vec<_> = data
        .examples
        .iter()
        .map(|example| (example.group.as_deref().unwrap(), example.time, example.steps.clone().unwrap()))
        .collect();
    assert_eq!(places, [("ann", None, 1..4), ("ann", None, 3..6), ("bob", None, 6..9)]);
    assert_noted(&data, "\"cy\" has 1 step");
}

#[test]
#[cfg(unix)]
fn windows_come_as_a_pipe_fills_them() {
    use std::io::Write;
    crate::later_files::promptly(|| {
        let (mut pipe, mut rows) =
            crate::later_files::follow("who,x\nann,1\nann,2\nann,3\n", &sessions().schema);
        assert_eq!(shown(&rows.next().unwrap().unwrap().input), "[[1.0, 2.0, 3.0]]");
        (4..=8).for_each(|value| writeln!(pipe, "ann,{value}").unwrap());
        drop(pipe);
        assert_eq!(listing(rows), ["5: [[3.0, 4.0, 5.0]]", "7: [[5.0, 6.0, 7.0]]", "8: [[6.0, 7.0, 8.0]]"]);
    });
}
