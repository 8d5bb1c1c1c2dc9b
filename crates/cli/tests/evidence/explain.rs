use serde_json::{Value, json};

use crate::{Desk, labelled, reviews};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn a_weight_is_what_predict_loses_without_those_code_points() {
    let desk = Desk::new();
    desk.train_on_reviews(labelled);
    let text = "Café 😀 naïve, we had the soup, it was terrible, this week";
    let explained = desk.json("explain model --text", &[text]);
    let predicted = desk.json("predict model --text", &[text]);
    assert!(predicted.as_object().unwrap().iter().all(|(key, value)| explained[key] == *value));
    assert_eq!(
        (&explained["explained"], &explained["regions"][0]["text"]),
        (&json!("bad"), &json!("it was terrible,"))
    );
    for region in list(&explained["regions"]) {
        let mut rest: Vec<char> = text.chars().collect();
        let cut =
            String::from_iter(rest.drain(number(&region["start"]) as usize..number(&region["end"]) as usize));
        assert_eq!(region["text"], cut);
        let without = desk.json("predict model --text", &[&String::from_iter(rest)]);
        let fall = number(&predicted["scores"]["bad"]) - number(&without["scores"]["bad"]);
        assert!((fall - number(&region["weight"])).abs() < 1e-4, "{fall} for {region}");
    }
    let other = desk.json("explain model --for good --text", &[text]);
    assert_eq!(list(&other["regions"]).last().unwrap()["text"], "it was terrible,");
    let (status, message) = desk.fail("explain model --for fair --text soup");
    assert!(status == 2 && message.contains("\"good\""), "{message}");
}

#[test]
fn the_deciding_phrase_of_a_long_document_is_found() {
    let desk = Desk::new();
    desk.train_on_reviews(labelled);
    let text = format!("{0}it was wonderful. {0}", "qq zz xx. ".repeat(700));
    let explained = desk.json("explain model --for good --text", &[&text]);
    assert_eq!(explained["regions"][0]["text"], "it was wonderful.");
    assert!(list(&explained["regions"]).len() < 100);
}

#[test]
fn examples_are_shown_only_when_given_and_are_found_by_content() {
    let desk = Desk::new();
    desk.train_on_reviews(labelled);
    let all: Vec<_> = reviews().collect();
    let bare = desk.json("explain model --text", &["such a wonderful hotel"]);
    assert!(!bare.to_string().contains("we had") && list(&bare["neighbours"]).len() == 5);

    desk.write_lines("reversed.jsonl", all.iter().rev().map(|(text, _)| json!({"text": text})));
    let shown = desk.json("explain model --examples reversed.jsonl --text", &["such a wonderful hotel"]);
    for neighbour in list(&shown["neighbours"]) {
        let row = number(&neighbour["row"]) as usize;
        assert_eq!(
            (&neighbour["text"], &neighbour["id"]),
            (&json!(all[row - 1].0), &json!(all.len() + 1 - row))
        );
    }
    assert!(shown["neighbours"][0]["label"] == "good" && number(&shown["neighbours"][0]["weight"]) > 0.0);
    let itself = &desk.json("explain model --text", &[&all[50].0])["neighbours"][0];
    assert!(itself["row"] == 51 && number(&itself["similarity"]) > 0.99, "{itself}");
}

#[test]
fn ratings_and_labels_say_which_output_is_explained() {
    let desk = Desk::new();
    let text = "we had the soup, it was wonderful, today, again";
    let top = |line: &str| {
        let explained = desk.json(line, &[text]);
        format!("{} {}", explained["explained"], explained["regions"][0]["text"])
    };
    desk.train_on_reviews(|text, is_good| {
        json!({"text": text, "valence": 1.5 + 3.0 * f32::from(is_good), "hunger": 0.5 + f32::from(text.contains("soup"))})
    });
    assert_eq!(top("explain model --text"), r#""valence" "it was wonderful,""#);
    assert_eq!(top("explain model --for hunger --text"), r#""hunger" "we had the soup,""#);
    assert!(desk.json("explain model --text", &[text])["neighbours"][0]["ratings"]["hunger"].is_number());

    desk.train_on_reviews(|text, is_good| {
        let labels = [Some(if is_good { "good" } else { "bad" }), text.contains("soup").then_some("food")];
        json!({"text": text, "labels": Vec::from_iter(labels.into_iter().flatten())})
    });
    assert_eq!(top("explain model --for food --text"), r#""food" "we had the soup,""#);
    assert!(desk.json("explain model --text", &[text])["neighbours"][0]["labels"].is_array());
}

#[test]
fn the_top_box_is_on_the_spot_and_a_broken_picture_stops_nothing() {
    let desk = Desk::new();
    desk.write_pictures("parts", &["plain", "spot"]);
    desk.succeed("train parts -o model --backbone none", &[]);
    let explained = desk.json("explain model parts/spot", &[]);
    assert_eq!(explained["regions"][0]["box"], json!([40, 20, 50, 40]));

    desk.write("parts/spot/0.png", "not a picture");
    let output = desk.run("explain model parts/spot --json", &[]);
    let lines = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), lines.matches("\"error\"").count(), lines.matches("\"regions\"").count()),
        (Some(1), 1, 5)
    );
}

#[test]
fn a_model_of_one_class_shows_what_is_unfamiliar() {
    let desk = Desk::new();
    desk.write_pictures("good", &["plain"]);
    desk.write_pictures("new", &["spot"]);
    desk.succeed("train good -o model --backbone none", &[]);
    let explained = desk.json("explain model new/spot", &[]);
    let against = list(&explained["regions"]).last().unwrap();
    assert_eq!((&explained["explained"], &against["box"]), (&json!("familiarity"), &json!([40, 20, 50, 40])));
}

#[test]
fn the_top_stretch_holds_the_spike() {
    let desk = Desk::new();
    desk.write_waves();
    desk.succeed("train waves.ts -o model", &[]);
    let top = &desk.json("explain model spike.ts", &[])["regions"][0];
    assert_eq!((&top["start"], &top["end"]), (&json!(40), &json!(44)));
}

#[test]
fn the_top_column_is_the_one_that_decides() {
    let desk = Desk::new();
    let rows =
        (0..60).map(|row| format!("{},{}.5,{},{}\n", row % 7, row % 2, row % 5, ["low", "high"][row % 2]));
    desk.write("table.csv", &format!("age,dose,ward,label\n{}", String::from_iter(rows)));
    desk.succeed("train table.csv -o model --kind vector", &[]);
    let top = &desk.json("explain model table.csv", &[])["regions"][0];
    assert_eq!((&top["column"], &top["start"], &top["value"]), (&json!("dose"), &json!(1), &json!(0.5)));
    assert_eq!(desk.fail("explain model --text words").0, 2);
}

#[test]
fn csv_has_a_row_for_each_input_and_stays_text() {
    let desk = Desk::new();
    desk.train_on_reviews(labelled);
    let table =
        desk.succeed("explain model", &["--text", "=terrible", "--text", "", "--text", "\x1b[2Jwonderful"]);
    let rows: Vec<_> =
        csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(rows.len() == 3 && rows[0][4].starts_with("'=terrible") && rows[1][4].is_empty(), "{table}");
    assert!(!table.contains('\x1b'));
}
