//! Merges the occasional `Spam` into `spam`, and leaves `a` and `A` apart.

use std::collections::BTreeMap;

use icu_normalizer::ComposingNormalizerBorrowed;
use rustc_hash::FxHashMap;

use super::names::{counted, quoted};
use super::recording::Step;
use crate::{Message, Target, message};

fn labels(target: &mut Target) -> &mut [String] {
    match target {
        Target::Class(class) => std::slice::from_mut(class),
        Target::Labels(labels) => labels,
        _ => &mut [],
    }
}

/// What is left of a label without its case, doubled spaces, a final full stop or the `.0` that pandas adds.
fn fold(label: &str) -> String {
    let whole = label.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok());
    let words = whole.unwrap_or(label.trim_end_matches('.')).split_whitespace().collect::<Vec<_>>().join(" ");
    ComposingNormalizerBorrowed::new_nfkc().normalize(&words).to_lowercase()
}

/// A note on the `cells` whose labels lose the spaces around them.
pub(super) fn stray_spaces<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Message> {
    let mut padded = cells.filter(|cell| cell.trim() != *cell && !cell.trim().is_empty());
    let first = padded.next()?;
    let labels = counted(padded.count() + 1, "label");
    Some(message!(
        "Dropped the spaces around {labels}, reading {} as {}.",
        quoted(first),
        quoted(first.trim())
    ))
}

fn is_slip(count: usize, usual: usize) -> bool {
    count * 4 <= usual && (count <= 10 || count * 20 <= usual)
}

/// Gives each label its usual spelling, or that of a `known` class. Returns the classes that remain, sorted.
pub(super) fn unify(
    steps: &mut [Step],
    known: &[String],
    merge: bool,
    notes: &mut Vec<Message>,
) -> Vec<String> {
    let mut counts = FxHashMap::<String, usize>::default();
    for label in steps.iter_mut().flat_map(|step| labels(&mut step.example.target)) {
        match counts.get_mut(label) {
            Some(count) => *count += 1,
            None => drop(counts.insert(label.clone(), 1)),
        }
    }
    let mut families = BTreeMap::<String, Vec<(&str, usize)>>::new();
    counts.iter().for_each(|(label, &count)| families.entry(fold(label)).or_default().push((label, count)));
    let known_by_fold: FxHashMap<String, &str> = known.iter().map(|class| (fold(class), &**class)).collect();
    let (mut respelled, mut classes) = (FxHashMap::default(), Vec::new());
    for (folded, mut family) in families {
        family.sort_by_key(|&(label, count)| (std::cmp::Reverse(count), label));
        let (commonest, most) = family[0];
        let is_known =
            |label: &str| known_by_fold.contains_key(&folded) && known.iter().any(|class| class == label);
        let usual = known_by_fold.get(&folded).copied().filter(|_| !is_known(commonest)).unwrap_or(commonest);
        let rivalled = family[1..].iter().any(|&(_, count)| !is_slip(count, most));
        for &(label, count) in &family {
            let merges = merge && label != usual && !is_known(label) && (is_slip(count, most) || !rivalled);
            if merges {
                notes.push(message!(
                    "Read {} as {} in {}.",
                    quoted(label),
                    quoted(usual),
                    counted(count, "row")
                ));
                respelled.insert(label, usual);
            } else if merge && label != commonest && known.is_empty() {
                notes.push(message!(
                    "{} and {} are both common, so they stay two classes.",
                    quoted(commonest),
                    quoted(label)
                ));
            }
            classes.push(if merges { usual } else { label }.to_owned());
        }
    }
    for Step { example, .. } in steps.iter_mut().filter(|_| !respelled.is_empty()) {
        for label in labels(&mut example.target) {
            if let Some(&usual) = respelled.get(&**label) {
                *label = usual.to_owned();
            }
        }
        if let Target::Labels(labels) = &mut example.target {
            labels.sort_unstable();
            labels.dedup();
        }
    }
    classes.sort_unstable();
    classes.dedup();
    classes
}
