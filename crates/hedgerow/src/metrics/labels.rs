//! Precision, recall and F1, for classes and for sets of labels.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Pair, ratio};
use crate::{Answer, Prediction};

/// The figures of one class or label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClassFigures {
    /// The class.
    pub name: String,
    /// The share of its predictions that were right.
    pub precision: f32,
    /// The share of its examples that were found.
    pub recall: f32,
    /// The harmonic mean of the two.
    pub f1: f32,
    /// How many examples have it.
    pub support: usize,
    /// How often it was predicted.
    pub predicted: usize,
    /// How often it was predicted rightly.
    pub found: usize,
}

/// One count of a confusion matrix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confusion {
    /// The true class.
    pub truth: String,
    /// The predicted class.
    pub predicted: String,
    /// How many examples.
    pub count: usize,
}

fn predicted(prediction: &Prediction) -> &[String] {
    match &prediction.answer {
        Answer::Class { label, .. } => label.as_slice(),
        Answer::Labels { labels, .. } => labels,
        Answer::Ratings { .. } => &[],
    }
}

/// In the model's order, followed by the classes that only the truth has.
pub(super) fn per_class(pairs: &[Pair]) -> Vec<ClassFigures> {
    let known = pairs[0].0.values().names().iter();
    let (mut classes, mut places) = (Vec::new(), FxHashMap::default());
    for name in known.chain(pairs.iter().flat_map(|(_, target)| target.labels())) {
        places.entry(name).or_insert_with(|| {
            classes.push(ClassFigures { name: name.clone(), ..ClassFigures::default() });
            classes.len() - 1
        });
    }
    for (prediction, target) in pairs {
        target.labels().iter().for_each(|label| classes[places[label]].support += 1);
        for label in predicted(prediction) {
            let class = &mut classes[places[label]];
            class.predicted += 1;
            class.found += usize::from(target.labels().contains(label));
        }
    }
    classes.retain(|class| class.support + class.predicted > 0);
    for class in &mut classes {
        class.precision = ratio(class.found, class.predicted);
        class.recall = ratio(class.found, class.support);
        class.f1 = ratio(2 * class.found, class.predicted + class.support);
    }
    classes
}

pub(super) fn macro_f1(classes: &[ClassFigures]) -> f32 {
    classes.iter().map(|class| class.f1).sum::<f32>() / classes.len().max(1) as f32
}

pub(super) fn micro_f1(classes: &[ClassFigures]) -> f32 {
    let total = |count: fn(&ClassFigures) -> usize| classes.iter().map(count).sum::<usize>();
    ratio(2 * total(|class| class.found), total(|class| class.predicted + class.support))
}

pub(super) fn is_exact((prediction, target): &Pair) -> bool {
    let (predicted, truth) = (predicted(prediction), target.labels());
    predicted.iter().all(|label| truth.contains(label)) && truth.iter().all(|label| predicted.contains(label))
}

pub(super) fn confusion(pairs: &[Pair]) -> Vec<Confusion> {
    let mut counts = BTreeMap::<_, usize>::new();
    for cell in
        pairs.iter().flat_map(|(prediction, target)| target.labels().iter().zip(predicted(prediction)))
    {
        *counts.entry(cell).or_default() += 1;
    }
    let mut confusion: Vec<Confusion> = (counts.into_iter())
        .map(|((truth, predicted), count)| Confusion {
            truth: truth.clone(),
            predicted: predicted.clone(),
            count,
        })
        .collect();
    confusion.sort_by_key(|cell| std::cmp::Reverse(cell.count));
    confusion
}
