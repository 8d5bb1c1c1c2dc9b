//! Which columns, which kind and which task.

use hedgerow_core::data::{Kind, Task};

use crate::*;

/// A table of 60 rows.
fn table(header: &str, row: impl Fn(usize) -> String) -> String {
    (0..60).fold(format!("{header}\n"), |table, at| table + &row(at) + "\n")
}

#[track_caller]
fn assert_chosen(content: &str, kind: Kind, task: Task, inputs: &str, targets: &str) -> Dataset {
    let data = read(content);
    let schema = &data.schema;
    assert_eq!(
        (schema.kind, schema.task, &*schema.inputs.join(","), &*schema.targets.join(",")),
        (kind, task, inputs, targets)
    );
    data
}

#[test]
fn the_one_other_column_is_the_target() {
    let content = table(",id,review,sentiment", |at| {
        format!("{at},r{at},the food was {at},{}", ["pos", "neg"][at % 2])
    });
    let data = assert_chosen(&content, Kind::Text, Task::Class, "review", "sentiment");
    assert_eq!(ids(&data)[1], "r1");
    assert_noted(&data, "Not used: \"column 1\"");
    assert_chosen(
        "origin,surname\njp,Watanabe\nuk,Smith\njp,Ito\nuk,Jones\n",
        Kind::Text,
        Task::Class,
        "surname",
        "origin",
    );
}

#[test]
fn spare_columns_are_never_used_unnoticed() {
    let content = table("id,split,V,A,text", |at| format!("r{at},train,{at}.5,2.5,the food was {at}"));
    assert_file_refused(&content, &["\"id\", \"split\", \"V\", \"A\", \"text\"", "`target`"]);
    let data = read_with(&content, &options(|o| o.target = names("4,v"))).unwrap();
    assert_eq!((&data.schema.targets, &*targets(&data)[1]), (&names("A,V"), "[2.5, 1.5]"));
    assert_noted(&data, "Not used: \"split\"");
    assert_file_refused(table("text,split", |at| format!("the food was {at},train")), &["`target`"]);
    let features = table("id,fold,a,b,class", |at| format!("{at},{},0.{at},1.{at},{}", at % 5, at % 2));
    assert_noted(&assert_chosen(&features, Kind::Vector, Task::Class, "a,b", "class"), "\"fold\"");
}

#[test]
fn several_texts_are_joined_only_when_asked() {
    let content =
        table("subject,story,label", |at| format!("about the order {at},it came late on day {at},x"));
    assert_file_refused(&content, &["`input`"]);
    let data = read_with(&content, &options(|o| o.input = names("subject,story"))).unwrap();
    assert_eq!(inputs(&data)[0], "about the order 0\n\nit came late on day 0");
    assert_refused(
        read_with(&content, &options(|o| o.input = names("body"))),
        &["no column \"body\"", "\"story\""],
    );
}

#[test]
fn whole_numbers_are_guessed_aloud() {
    let stars = table("text,stars", |at| format!("the food was {at},{}", at % 5 + 1));
    assert_noted(&assert_chosen(&stars, Kind::Text, Task::Class, "text", "stars"), "`task = rating`");
    assert_eq!(targets(&read_with(&stars, &options(|o| o.task = Some(Task::Rating))).unwrap())[1], "[2.0]");
    let ages = table("text,age", |at| format!("the food was {at},{}", at + 18));
    assert_noted(&assert_chosen(&ages, Kind::Text, Task::Rating, "text", "age"), "`task = class`");
    assert_chosen(
        &table("text,label", |at| format!("the food was {at},{}", at % 30)),
        Kind::Text,
        Task::Class,
        "text",
        "label",
    );
}

#[test]
fn several_labels_read_the_same_in_each_spelling() {
    let clean = read("text,labels\nso glad of you,love|joy\nwhat a day,joy\n");
    assert_eq!((clean.schema.task, targets(&clean)), (Task::Multilabel, names("joy+love,joy")));
    for variant in [
        "text,tags\nso glad of you,\"['joy', 'love']\"\nwhat a day,['joy']\n",
        "text,tags\nso glad of you,['joy' 'love']\nwhat a day,['joy']\n",
        "text,joy,love\nso glad of you,1,1\nwhat a day,1,0\n",
        "text,joy,love\nso glad of you,True,True\nwhat a day,True,False\n",
        "__label__joy __label__love so glad of you\n__label__joy what a day\n",
        "{\"text\":\"so glad of you\",\"labels\":[\"joy\",\"love\"]}\n{\"text\":\"what a day\",\"labels\":[\"joy\"]}\n",
    ] {
        assert_same(&read(variant), &clean);
    }
    assert_eq!(
        targets(&read("text,labels\nso glad of you,a|b\nwhat a day,[]\nnot known yet,\n")),
        ["a+b", ""]
    );
    assert_eq!(targets(&read("text,cat,dog\nit purrs a lot,1,0\nit barks a lot,0,1\n")), ["cat", "dog"]);
}

#[test]
fn labels_joined_by_commas_are_asked_about() {
    let content = table("it starts with data\t3\tq0z", |at| {
        format!("the food was {at}\t{}\tk{at}x", if at == 7 { "4,27" } else { "4" })
    });
    assert_file_refused(&content, &["line 9", "\"4,27\"", "`label_separator = ,`"]);
    let data = read_with(&content, &options(|o| o.label_separator = Some(','))).unwrap();
    assert_eq!((data.examples.len(), &*targets(&data)[8], &*ids(&data)[8]), (61, "27+4", "k7x"));
    assert_file_refused(
        "text,label\nso glad,\"joy, love\"\nwhat a day,joy\n",
        &["`label_separator = ,`", "`task = class`"],
    );
    let whole = read("text,label\nthe soup,\"Food, drink\"\nthe train,Travel\n");
    assert_eq!(targets(&whole), ["Food, drink", "Travel"]);
    assert_noted(&whole, "`label_separator = ,`");
}

#[test]
fn numeric_tables_are_vectors_or_series() {
    let flowers = "length,width,species\n5.1,3.5,setosa\n7,NA,versicolor\n4.9,3,setosa\n";
    assert_eq!(
        inputs(&assert_chosen(flowers, Kind::Vector, Task::Class, "length,width", "species"))[1],
        "[7.0, NaN]"
    );
    assert_eq!(
        inputs(&read("embedding,label\n\"[0.5, -1e-2]\",a\n[ 1.  2.],b\n")),
        ["[0.5, -0.01]", "[1.0, 2.0]"]
    );
    let wide = |value: fn(f32, f32) -> f32| {
        table("label,0,1,2,3,4,5,6,7,8,9", |at| {
            (0..10).fold("a".into(), |row, step| format!("{row},{}", value(at as f32, step as f32)))
        })
    };
    assert_eq!(read(wide(|row, step| (row + step / 5.0).sin())).schema.kind, Kind::Series);
    assert_eq!(read(wide(|row, step| (row * (step + 1.0) * 12.9898).sin())).schema.kind, Kind::Vector);
}

#[test]
fn group_and_time_reach_the_examples() {
    let content = "text,label,who,when\nthe first one,a,ann,1970-01-02\nthe second one,b,,1970-01-01 00:01\n";
    let data =
        read_with(content, &options(|o| (o.group, o.time) = (Some("who".into()), Some("when".into()))))
            .unwrap();
    let found: Vec<_> =
        data.examples.iter().map(|example| (example.group.as_deref(), example.time)).collect();
    assert_eq!(found, [(Some("ann"), Some(86_400.0)), (None, Some(60.0))]);
}
