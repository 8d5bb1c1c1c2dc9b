//! The reports in headless Chromium.

use hedgerow_fixtures::Browser;
use serde_json::{Value, json};

use crate::{Desk, reviews};

/// It breaks out of text, attributes, titles and styles wherever it is not escaped.
const MARKUP: &str =
    r#""'></title></style><u id=ran>x</u><script>ran=1</script><img src=x onerror=ran=1>&amp"#;

/// Runs a command with `--report`, opens the page, checks what must hold for all pages, and gives its text.
fn open(desk: &Desk, browser: &mut Browser, line: &str) -> String {
    let name = format!("{}.html", line.replace([' ', '/'], "_"));
    desk.succeed(line, &["--report", &name]);
    browser.open(&format!("file://{}", desk.path(&name).display()));
    browser.wait_for(&format!("location.href.endsWith('{name}') && document.readyState == 'complete'"));
    let foreign = "u, script, [onerror], [href], [src]:not([src^='data:'])";
    assert_eq!(count(browser, foreign), 0, "{line}");
    assert_eq!(browser.eval("typeof ran"), "undefined", "{line}");
    assert_eq!(browser.eval("[...document.images].every(image => image.naturalWidth > 0)"), true, "{line}");
    assert_eq!(browser.problems(), [""; 0], "{line}");
    for width in [400, 1280] {
        browser.emulate(width, 900, false);
        assert_eq!(
            browser.eval("document.documentElement.scrollWidth <= innerWidth"),
            true,
            "{line} at {width}"
        );
    }
    browser.eval("document.body.textContent").as_str().unwrap().to_owned()
}

fn count(browser: &mut Browser, selector: &str) -> u64 {
    browser.eval(&format!("document.querySelectorAll({}).length", Value::from(selector))).as_u64().unwrap()
}

#[test]
fn markup_in_texts_labels_and_ids_stays_text_in_every_report() {
    let (desk, mut browser) = (Desk::new(), Browser::start());
    let rows = |is_wrong: fn(usize) -> bool| {
        reviews().enumerate().map(move |(row, (text, is_good))| {
            let label = format!("{} {MARKUP}", is_good != is_wrong(row));
            json!({"id": format!("{row}{MARKUP}"), "text": format!("{text}, {MARKUP}"), "label": label})
        })
    };
    desk.write_lines("some.jsonl", rows(|row| row == 5).chain(rows(|_| false).take(1)));
    desk.write_lines("one.jsonl", rows(|_| false).take(1));
    desk.write_lines("stream.jsonl", rows(|_| false).chain(rows(|_| true)).chain(rows(|_| true)));
    for (line, panel) in [
        ("train some.jsonl -o model --backbone none", "Worst errors"),
        ("train some.jsonl -o net --backbone none --method regional --epochs 2", "Learning curve"),
        ("crossval some.jsonl --folds 3 --backbone none", "Confusion matrix"),
        ("evaluate model stream.jsonl --examples some.jsonl", "training example"),
        ("explain model one.jsonl --examples some.jsonl", "training example"),
        ("audit some.jsonl --backbone none", "Doubtful labels"),
        ("watch model stream.jsonl", "Drift at row"),
    ] {
        let text = open(&desk, &mut browser, line);
        assert!(text.contains(MARKUP) && text.contains(panel), "{line}: {text}");
    }
    assert!(count(&mut browser, ".band") > 0);

    let rated = reviews().map(|(text, is_good)| json!({"text": text, MARKUP: 0.5 + f32::from(is_good), "arousal": text.len() as f32 / 7.0}));
    desk.write_lines("rated.jsonl", rated);
    let text = open(&desk, &mut browser, "train rated.jsonl -o rater --backbone none");
    assert!(text.contains(&format!("The {MARKUP}–arousal plane")), "{text}");
}

#[test]
fn pictures_and_series_are_drawn_and_the_page_follows_a_dark_theme() {
    let (desk, mut browser) = (Desk::new(), Browser::start());
    desk.write_pictures("parts", &["plain", "spot"]);
    std::fs::create_dir(desk.path("backbone")).unwrap();
    hedgerow_fixtures::image_backbone(desk.path("backbone"));
    desk.succeed("train parts -o model --backbone backbone --image-size 56", &[]);
    open(&desk, &mut browser, "explain model parts/spot --examples parts");
    assert_eq!((count(&mut browser, ".pictures rect"), count(&mut browser, "td img")), (6 * 36, 6 * 5));

    desk.write_waves();
    desk.succeed("train waves.ts -o model", &[]);
    open(&desk, &mut browser, "explain model spike.ts");
    assert_eq!((count(&mut browser, "article rect"), count(&mut browser, "article path")), (16, 1));

    let light = browser.eval("getComputedStyle(document.body).backgroundColor");
    browser.emulate(1280, 900, true);
    assert_ne!(browser.eval("getComputedStyle(document.body).backgroundColor"), light);
}

#[test]
fn a_report_of_150_classes_lists_all_and_draws_the_most_confused() {
    let (desk, mut browser) = (Desk::new(), Browser::start());
    // The last two classes have the same words.
    let row = |row: usize| json!({"text": format!("topic{} case{row}", (row % 150).min(148)), "label": format!("class {}", row % 150)});
    desk.write_lines("many.jsonl", (0..300).map(row));
    let new = |class: usize| json!({"text": format!("topic{} again", class.min(148)), "label": format!("class {class}")});
    desk.write_lines("new.jsonl", (0..150).map(new));
    desk.succeed("train many.jsonl -o model --backbone none --epochs 1", &[]);
    open(&desk, &mut browser, "evaluate model new.jsonl");
    assert_eq!(count(&mut browser, ".matrix td"), 20 * 20);
    let drawn = browser.eval("document.querySelector('.matrix').textContent");
    assert!(drawn.as_str().unwrap().contains("class 149"), "{drawn}");
    let listed = "[...document.querySelectorAll('section')].find(it => it.innerText.startsWith('Each class')).querySelectorAll('tbody tr').length";
    assert_eq!(browser.eval(listed), 150);
}
