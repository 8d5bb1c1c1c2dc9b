//! Each branch by itself. In a blend, the neighbourhood would hide one that is broken.

use hedgerow_core::branches::Branch;
use hedgerow_core::data::Schema;
use hedgerow_nn::Rng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::recipe::{Augmentation, BranchSpec, NeighbourhoodRole};
use crate::{Backbone, Example, Id, Kind, Method, Preset, Target};

/// Texts in which one word among five tells the class.
fn texts(rows: u64, seed: u64) -> Dataset {
    let rng = &mut Rng::seed_from_u64(seed);
    let fillers = ["the", "a", "of", "is", "and", "we", "it", "this", "on", "for", "with", "that"];
    let example = |row: u64| {
        let class = ["good", "bad", "water"][row as usize % 3];
        let mut words = [(); 5].map(|()| fillers[rng.random_range(0..fillers.len())]);
        words[rng.random_range(0..5)] = class;
        Example::new(Id::Row(row), words.join(" "), Target::Class(class.into()))
    };
    let schema = Schema::new(Kind::Text, Task::Class, vec!["label".into()]);
    Dataset { schema, examples: (1..=rows).map(example).collect(), notes: Vec::new() }
}

/// Trains the one branch that `choose` makes of the usual ones, saves and opens it, and checks its answers.
fn learns_alone(preset: Preset, method: Method, choose: impl Fn(&[BranchSpec]) -> BranchSpec) -> Branch {
    let (folder, monitor) = (tempfile::tempdir().unwrap(), &Monitor::default());
    hedgerow_fixtures::text_backbone(&folder);
    let backbone = Backbone::Named(folder.path().display().to_string());
    let (dataset, options) = (texts(450, 1), TrainOptions { preset, method, backbone, ..Default::default() });
    let usual = Recipe::new(&dataset, &options).unwrap();
    let recipe = Recipe {
        branches: vec![choose(&usual.branches)],
        neighbourhood: NeighbourhoodRole::Evidence,
        augmentation: Augmentation::Never,
        ..usual
    };
    let data = encode(&dataset, &[], &recipe, monitor).unwrap();
    let bytes = train_encoded(&dataset, data, &recipe, &options).unwrap().0.to_bytes().unwrap();
    let model = Model::from_bytes(&bytes).unwrap();

    let branch = model.predictor().unwrap().ensemble.branches[0].clone();
    let voices = Vec::from_iter(model.info().unwrap().branches.into_iter().map(|it| it.name));
    assert_eq!(voices, [branch.name()]);
    let accuracy = model.evaluate(&texts(90, 2).examples, monitor).unwrap().0.headline()[0].1;
    assert!(accuracy > 0.9, "{}: {accuracy}", branch.name());
    branch
}

#[test]
fn the_regional_network_learns_alone() {
    let branch = learns_alone(Preset::Default, Method::Blend, |usual| usual[0].clone());
    assert!(matches!(branch, Branch::Regional(_)));
}

#[test]
fn the_network_on_words_learns_alone() {
    let on_words = |usual: &[BranchSpec]| match &usual[0] {
        BranchSpec::Regional(settings) => BranchSpec::Lexical(settings.clone()),
        other => panic!("{other:?}"),
    };
    assert!(matches!(learns_alone(Preset::Default, Method::Blend, on_words), Branch::Lexical(_)));
}

#[test]
fn the_iterative_deep_neighbourhood_learns_alone() {
    assert!(matches!(learns_alone(Preset::Default, Method::Idn, |usual| usual[0].clone()), Branch::Idn(_)));
}

#[test]
fn ngrams_of_words_and_of_tokens_learn_alone() {
    let [words, tokens] = [(Preset::Default, 1), (Preset::Fast, 0)]
        .map(|(preset, place)| learns_alone(preset, Method::Blend, |usual| usual[place].clone()));
    assert!(matches!((words, tokens), (Branch::Ngrams(_), Branch::TokenNgrams(_))));
}

#[test]
fn the_token_cnn_learns_alone() {
    assert!(matches!(
        learns_alone(Preset::Fast, Method::Blend, |usual| usual[1].clone()),
        Branch::TokenCnn(_)
    ));
}

#[test]
fn fine_tuning_learns_alone() {
    assert!(matches!(learns_alone(Preset::Best, Method::Blend, |usual| usual[2].clone()), Branch::Lora(_)));
}
