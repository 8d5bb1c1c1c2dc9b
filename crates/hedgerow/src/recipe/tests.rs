use super::*;
use crate::read::Schema;
use crate::{Example, Id, Input, Solver, Target};

fn dataset(rows: u64, input: Input) -> Dataset {
    let schema = Schema::new(input.kind(), Task::Class, vec!["label".into()]);
    let example = |row| Example::new(Id::Row(row), input.clone(), Target::Class("a".into()));
    Dataset { schema, examples: (1..=rows).map(example).collect(), notes: Vec::new() }
}

fn names(recipe: &Recipe) -> Vec<String> {
    let name = |branch| format!("{branch:?}").chars().take_while(char::is_ascii_alphabetic).collect();
    recipe.branches.iter().map(name).collect()
}

#[test]
fn the_preset_and_the_size_of_the_data_choose_the_branches() {
    let recipe = |rows, words: usize, preset| {
        let options = TrainOptions { preset, ..Default::default() };
        Recipe::new(&dataset(rows, "word ".repeat(words).into()), &options).unwrap()
    };
    assert!(recipe(299, 200, Preset::Default).branches.is_empty());
    assert_eq!(names(&recipe(300, 5, Preset::Default)), ["Regional", "Ngrams"]);
    assert_eq!(names(&recipe(300, 200, Preset::Best)), ["Regional", "Lexical", "Ngrams", "Lora"]);
    assert_eq!(names(&recipe(300, 5, Preset::Fast)), ["TokenNgrams", "TokenCnn"]);
    assert_eq!(recipe(300, 5, Preset::Fast).neighbourhood, NeighbourhoodRole::Standby);
    assert_eq!(recipe(299, 5, Preset::Fast).neighbourhood, NeighbourhoodRole::Stacked);
    assert_eq!(recipe(299, 5, Preset::Best).notes.len(), 1);
}

#[test]
fn an_option_that_would_do_nothing_is_refused_at_any_size() {
    let usual = TrainOptions::default;
    let (texts, vectors) = (dataset(10, "word".into()), dataset(10, Input::Vector(vec![1.0])));
    for (dataset, options, is_refused) in [
        (&texts, TrainOptions { depth: Some(2), ..usual() }, false),
        (&texts, TrainOptions { depth: Some(2), preset: Preset::Fast, ..usual() }, true),
        (&texts, TrainOptions { no_attention: true, method: Method::Idn, ..usual() }, true),
        (&texts, TrainOptions { solver: Some(Solver::Admm), ..usual() }, true),
        (&texts, TrainOptions { solver: Some(Solver::Admm), method: Method::Idn, ..usual() }, false),
        (&texts, TrainOptions { image_size: Some(64), ..usual() }, true),
        (&vectors, TrainOptions { backbone: "a/b".into(), ..usual() }, true),
        (&vectors, TrainOptions { epochs: Some(2), backbone: Backbone::None, ..usual() }, false),
    ] {
        assert_eq!(Recipe::new(dataset, &options).is_err(), is_refused, "{options:?}");
    }
}
