//! Folders of pictures, texts and recordings, and tables that point to pictures.

use hedgerow_core::data::{Image, Kind, Task};

use crate::*;

fn folder(files: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    files.iter().for_each(|name| drop(scratch.write(name, "content")));
    scratch
}

fn read_folder(scratch: &Scratch) -> Result<Dataset> {
    Dataset::read(scratch.0.path(), &ReadOptions::default())
}

#[test]
fn junk_is_neither_a_sample_nor_a_class() {
    let junk =
        [".DS_Store", "cat/Thumbs.db", "cat/._a.jpg", ".ipynb_checkpoints/a.jpg", "__MACOSX/cat/a.jpg"];
    let scratch = folder(
        &[&["cat/a.JPG", "cat/old/b.png", "cat/notes.txt", "1.5|x/c.webp", "stray.jpg"], &junk[..]].concat(),
    );
    let data = read_folder(&scratch).unwrap();
    assert_eq!((data.schema.kind, data.schema.task), (Kind::Image, Task::Class));
    assert_eq!(
        (ids(&data), targets(&data)),
        (names("1.5|x/c.webp,cat/a.JPG,cat/old/b.png"), names("1.5|x,cat,cat"))
    );
    assert_eq!(data.notes.len(), 2, "{:?}", data.notes);
    assert_noted(&data, "cat/notes.txt");
    assert_noted(&data, "stray.jpg");
}

#[test]
#[cfg(target_os = "linux")]
fn two_folders_stay_two_classes() {
    let scratch = folder(&["Spam/1", "spam/1", "spam/2", "spam/3", "spam/4", "spam/5"]);
    let data = read_folder(&scratch).unwrap();
    assert_eq!((&*inputs(&data)[0], &targets(&data)[..2]), ("content", &names("Spam,spam")[..]));
}

#[test]
fn folders_that_are_not_classes_are_refused_or_noted() {
    assert_refused(read_folder(&folder(&["train/cat/a.jpg", "test/cat/b.jpg"])), &["splits", "\"train\""]);
    assert_refused(read_folder(&folder(&["images/a.jpg", "labels.csv"])), &["\"labels.csv\""]);
    let scratch = folder(&["good/a.jpg", "good/b.jpg"]);
    let data = Dataset::read(scratch.0.path().join("good"), &ReadOptions::default()).unwrap();
    assert_eq!(targets(&data), ["good", "good"]);
    assert_noted(&data, "one class");
}

#[test]
fn masks_are_paired_by_name() {
    let scratch = folder(&[
        "images/a.jpg",
        "images/b.jpg",
        "images/c.jpg",
        "masks/a.png",
        "masks/b_mask.png",
        "masks/z.png",
    ]);
    let data = read_folder(&scratch).unwrap();
    assert_eq!((data.schema.task, ids(&data)), (Task::Mask, names("images/a.jpg,images/b.jpg")));
    assert_eq!(data.examples[1].target, Target::Mask(Image::File(scratch.0.path().join("masks/b_mask.png"))));
    assert_noted(&data, "images/c.jpg");
    assert_noted(&data, "masks/z.png");
    assert_eq!(Rows::open(scratch.0.path(), &data.schema, &ReadOptions::default()).unwrap().count(), 3);
}

#[test]
fn paths_in_a_table_start_from_the_table() {
    let scratch = folder(&["images/x/a.jpg"]);
    let data =
        Dataset::read(scratch.write("list.csv", "file,breed\nx\\a.jpg,pug\n"), &ReadOptions::default())
            .unwrap();
    assert_eq!(data.examples[0].input, Input::Image(Image::File(scratch.0.path().join("images/x/a.jpg"))));
    assert_eq!(targets(&data), ["pug"]);
}

#[test]
fn a_picture_or_a_flat_folder_can_be_predicted() {
    let schema = read_folder(&folder(&["cat/a.jpg"])).unwrap().schema;
    let scratch = folder(&["b.png", "a.jpg", "notes.txt"]);
    let found = |path: PathBuf| {
        let rows = Rows::open(path, &schema, &ReadOptions::default()).unwrap().flatten();
        rows.map(|example| format!("{} {:?}", example.id, example.target)).collect::<Vec<_>>()
    };
    assert_eq!(found(scratch.0.path().into()), ["a.jpg Unknown", "b.png Unknown"]);
    assert_eq!(found(scratch.0.path().join("b.png")), ["b.png Unknown"]);
    assert_refused(
        Rows::open(scratch.0.path().join("b.png"), &read(CLEAN).schema, &ReadOptions::default()),
        &["takes text"],
    );
}

#[test]
fn a_folder_may_hold_a_recording_in_each_file() {
    let scratch = Scratch::new();
    scratch.write("run/1.csv", "time,x,y\n0.2,3,4\n0.1,1,2\n");
    scratch.write("walk/1.csv", "5,6\n7,8\n9,10\n");
    assert_eq!(
        inputs(&read_folder(&scratch).unwrap()),
        ["[[1.0, 3.0], [2.0, 4.0]]", "[[5.0, 7.0, 9.0], [6.0, 8.0, 10.0]]"]
    );
}
