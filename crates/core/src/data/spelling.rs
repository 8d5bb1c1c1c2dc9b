//! Which labels are one class: merges the occasional `Spam` into `spam`, and leaves `a` and `A` apart.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use icu_normalizer::ComposingNormalizerBorrowed;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Message, Target};

/// So many rows can share a slip of the hand, whatever the size of the file.
const FEW_ROWS: usize = 10;

/// The labels in some targets that are other spellings of a class.
#[derive(Debug, Default)]
pub struct Spellings {
    /// The class that each such label stands for.
    usual: FxHashMap<String, String>,
    /// What was merged, and what was left apart though it is alike.
    pub notes: Vec<Message>,
}

/// A label, and the number of rows that have it.
#[derive(Clone, Copy)]
struct Variant<'a> {
    label: &'a str,
    rows: usize,
}

impl Spellings {
    /// Compares the labels of `targets` with each other and with a model's `known` classes, which never change.
    pub fn find<'a>(targets: impl IntoIterator<Item = &'a Target>, known: &[String]) -> Self {
        let mut counts = FxHashMap::<&str, usize>::default();
        for label in targets.into_iter().flat_map(Target::labels) {
            *counts.entry(label).or_default() += 1;
        }
        let is_known: FxHashSet<&str> = known.iter().map(String::as_str).collect();
        let mut spellings = Self::default();
        if counts.keys().all(|label| is_known.contains(label)) {
            return spellings;
        }

        // To a model that has both `a` and `A`, case matters, so `B` is not its `b`.
        let distinct =
            |fold: fn(&str) -> String| FxHashSet::from_iter(known.iter().map(|class| fold(class))).len();
        let fold = if distinct(tidy) > distinct(tidy_lowercase) { tidy } else { tidy_lowercase };
        let known_by_fold: FxHashMap<String, &str> =
            known.iter().map(|class| (fold(class), &**class)).collect();
        let mut families = BTreeMap::<String, Vec<Variant>>::new();
        for (label, rows) in counts {
            families.entry(fold(label)).or_default().push(Variant { label, rows });
        }
        for (folded, mut family) in families {
            family.sort_by_key(|variant| (Reverse(variant.rows), variant.label));
            let commonest = family[0];
            let usual = known_by_fold.get(&folded).copied().filter(|_| !is_known.contains(commonest.label));
            let usual = usual.unwrap_or(commonest.label);
            // A lesson may be a handful of rows, whose shares say nothing.
            let is_slip = |variant: &Variant| {
                is_rare(variant.rows, commonest.rows) || (!known.is_empty() && variant.rows <= FEW_ROWS)
            };
            let is_one_class = family[1..].iter().all(is_slip);
            for variant in family.iter().filter(|it| it.label != usual && !is_known.contains(it.label)) {
                if is_one_class || is_slip(variant) {
                    spellings.merge(*variant, usual);
                } else {
                    let note = format!(
                        "{usual:?} and {:?} are both common, so they stay two classes.",
                        variant.label
                    );
                    spellings.notes.push(note.into());
                }
            }
        }
        spellings
    }

    fn merge(&mut self, Variant { label, rows }: Variant, usual: &str) {
        let noun = if rows == 1 { "row" } else { "rows" };
        self.notes.push(format!("Read {label:?} as {usual:?} in {rows} {noun}.").into());
        self.usual.insert(label.into(), usual.into());
    }

    /// `target` with each label spelled as its class is.
    pub fn of<'a>(&self, target: &'a Target) -> Cow<'a, Target> {
        if !target.labels().iter().any(|label| self.usual.contains_key(label)) {
            return Cow::Borrowed(target);
        }
        let usual = |label| self.usual.get(label).unwrap_or(label).clone();
        let mut labels: Vec<String> = target.labels().iter().map(usual).collect();
        labels.sort_unstable();
        labels.dedup();
        Cow::Owned(if let Target::Class(_) = target {
            Target::Class(labels.remove(0))
        } else {
            Target::Labels(labels)
        })
    }

    /// Spells each label of `target` as its class is.
    pub fn apply(&self, target: &mut Target) {
        if let Cow::Owned(respelled) = self.of(target) {
            *target = respelled;
        }
    }
}

/// What is left of a label without doubled spaces, a final full stop or the `.0` that pandas adds.
fn tidy(label: &str) -> String {
    let label = label.trim();
    let whole = label.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok());
    let words = whole.unwrap_or(label.trim_end_matches('.')).split_whitespace().collect::<Vec<_>>().join(" ");
    ComposingNormalizerBorrowed::new_nfkc().normalize(&words).into_owned()
}

fn tidy_lowercase(label: &str) -> String {
    tidy(label).to_lowercase()
}

/// A few rows must be at most a quarter of the usual spelling's, and more than a few at most a twentieth.
fn is_rare(rows: usize, usual_rows: usize) -> bool {
    rows * 4 <= usual_rows && (rows <= FEW_ROWS || rows * 20 <= usual_rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What becomes of each label, given with its number of rows.
    fn spelled(labels: &[(&str, usize)], known: &[&str]) -> Vec<String> {
        let class = |label: &str| Target::Class(label.into());
        let targets = Vec::from_iter(labels.iter().flat_map(|&(label, rows)| vec![class(label); rows]));
        let spellings = Spellings::find(&targets, &Vec::from_iter(known.iter().map(|&class| class.into())));
        labels.iter().map(|(label, _)| spellings.of(&class(label)).labels()[0].clone()).collect()
    }

    #[test]
    fn a_variant_joins_a_known_class_however_many_rows_have_it() {
        assert_eq!(
            spelled(&[("Praise", 500), (" spam.", 1), ("1.0", 1)], &["praise", "spam", "1"]),
            ["praise", "spam", "1"]
        );
        assert_eq!(spelled(&[("Praise", 2), ("praise", 1)], &["praise"]), ["praise"; 2]);
        assert_eq!(spelled(&[("Praise", 1), ("praise", 2)], &["spam"]), ["praise"; 2]);
    }

    #[test]
    fn case_is_kept_where_the_data_or_the_model_shows_that_it_matters() {
        assert_eq!(spelled(&[("a", 3), ("A", 2)], &[]), ["a", "A"]);
        assert_eq!(spelled(&[("a", 30), ("A", 20)], &["a"]), ["a", "A"]);
        assert_eq!(spelled(&[("A", 1), ("B", 1), ("b.", 1)], &["a", "A", "b"]), ["A", "B", "b"]);
    }
}
