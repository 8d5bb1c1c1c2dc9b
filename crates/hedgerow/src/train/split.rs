//! Splits that let nothing leak: near copies and groups stay together, and time runs forward.

use half::f16;
use hedgerow_core::data::labels_in;
use hedgerow_core::neighbours::Tag;
use hedgerow_nn::Matrix;
use rustc_hash::{FxHashMap, FxHashSet};

use super::groups::by_time;
use crate::{Example, Task};

/// Rows to fit on, and rows to judge the fit by. Both ascend.
#[derive(Default)]
pub(crate) struct Split {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
}

/// What is known of each row, to split rows by.
pub(super) struct Splitter<'a> {
    pub examples: &'a [&'a Example],
    /// With their groups assigned.
    pub tags: &'a [Tag],
    /// What the folds are stratified by. There may be no columns.
    pub targets: &'a Matrix<f16>,
    pub task: Task,
    /// Whether validation runs forward in time.
    pub forward: bool,
}

impl Splitter<'_> {
    /// How [`Self::folds`] are made, which is `otherwise` where the examples have neither times nor groups.
    pub fn method(&self, otherwise: &'static str) -> &'static str {
        match self.forward {
            true => "forward in time",
            false if self.examples.iter().any(|example| example.group.is_some()) => "by group",
            false => otherwise,
        }
    }

    /// Holds about one `parts`th of `rows` out: the latest, or else a stratified sample of whole groups
    /// that leaves every class in training.
    pub fn hold_out(&self, rows: &[usize], parts: usize) -> Split {
        if self.forward {
            let order = by_time(self.examples, rows);
            let (before, after) = order.split_at(order.len() - order.len() / parts);
            return self
                .after_a_gap(before, after)
                .unwrap_or_else(|| Split { train: rows.to_vec(), test: Vec::new() });
        }
        let folds = self.stratify(rows, parts);
        let last = folds.iter().copied().max().filter(|&last| last > 0);
        let labels = |row: usize| labels_in(self.targets.row(row)).filter(|_| self.task != Task::Rating);
        let rest = rows.iter().zip(&folds).filter(|(_, fold)| Some(**fold) != last);
        let trained: FxHashSet<usize> = rest.flat_map(|(&row, _)| labels(row)).collect();
        let needed: FxHashSet<u64> =
            (rows.iter().filter(|&&row| labels(row).any(|label| !trained.contains(&label))))
                .map(|&row| self.tags[row].group)
                .collect();
        self.divide(rows, |place| {
            Some(folds[place]) == last && !needed.contains(&self.tags[rows[place]].group)
        })
    }

    /// Up to `count` splits whose test rows do not overlap. In time, each trains on all that came before.
    pub fn folds(&self, rows: &[usize], count: usize) -> Vec<Split> {
        if self.forward {
            let order = by_time(self.examples, rows);
            let edge = |fold: usize| order.len() * fold / (count + 1);
            let split = |fold| self.after_a_gap(&order[..edge(fold)], &order[edge(fold)..edge(fold + 1)]);
            return (1..=count).filter_map(split).collect();
        }
        let folds = self.stratify(rows, count);
        let splits = (0..count).map(|fold| self.divide(rows, |place| folds[place] == fold));
        splits.filter(|split| !split.train.is_empty() && !split.test.is_empty()).collect()
    }

    /// `test` without the near copies of any of `train`.
    pub fn without_copies(&self, train: &[usize], test: &[usize]) -> Vec<usize> {
        let fingerprints: FxHashSet<u64> = train.iter().map(|&row| self.tags[row].fingerprint).collect();
        test.iter().copied().filter(|&row| !fingerprints.contains(&self.tags[row].fingerprint)).collect()
    }

    fn divide(&self, rows: &[usize], is_test: impl Fn(usize) -> bool) -> Split {
        let mut split = Split::default();
        for (place, &row) in rows.iter().enumerate() {
            if is_test(place) { split.test.push(row) } else { split.train.push(row) }
        }
        split
    }

    /// Trains on those of `before` that share no moment with `after`, unless either side is left empty.
    fn after_a_gap(&self, before: &[usize], after: &[usize]) -> Option<Split> {
        let start = self.examples[*after.first()?].time;
        // Steps are numbered on through the recordings, so each recording has its own first test step.
        let mut first_steps = FxHashMap::default();
        for example in after.iter().map(|&row| self.examples[row]) {
            if let Some(steps) = &example.steps {
                first_steps.entry(&example.group).or_insert(steps.start);
            }
        }
        let is_clear = |example: &Example| {
            let first_step = first_steps.get(&example.group);
            example.time < start
                && example.steps.as_ref().zip(first_step).is_none_or(|(steps, first)| steps.end <= *first)
        };
        let mut train: Vec<usize> =
            before.iter().copied().filter(|&row| is_clear(self.examples[row])).collect();
        let mut test = self.without_copies(&train, after);
        train.sort_unstable();
        test.sort_unstable();
        (!train.is_empty() && !test.is_empty()).then_some(Split { train, test })
    }

    /// A fold for each of `rows`. Each group goes whole to the fold that has least of its stratum.
    fn stratify(&self, rows: &[usize], count: usize) -> Vec<usize> {
        let strata = self.strata(rows);
        let mut groups: Vec<Vec<usize>> = Vec::new();
        let mut numbers = FxHashMap::default();
        for (place, &row) in rows.iter().enumerate() {
            let number = *numbers.entry(self.tags[row].group).or_insert(groups.len());
            groups.resize_with(groups.len().max(number + 1), Vec::new);
            groups[number].push(place);
        }
        groups.sort_by_key(|places| std::cmp::Reverse(places.len()));
        let mut loads = vec![vec![0; count]; strata.iter().max().map_or(0, |last| last + 1)];
        let (mut sizes, mut folds) = (vec![0; count], vec![0; rows.len()]);
        for places in groups {
            let load = &loads[strata[places[0]]];
            let fold = (0..count).min_by_key(|&fold| (load[fold], sizes[fold])).unwrap_or(0);
            sizes[fold] += places.len();
            for place in places {
                loads[strata[place]][fold] += 1;
                folds[place] = fold;
            }
        }
        folds
    }

    /// Each row's class, its rarest label, or the band of its first rating.
    fn strata(&self, rows: &[usize]) -> Vec<usize> {
        let targets = rows.iter().map(|&row| self.targets.row(row));
        if self.task == Task::Rating {
            return targets
                .map(|target| (2.0 * target[0].to_f32().clamp(-3.0, 3.0) + 6.0) as usize)
                .collect();
        }
        let mut counts = vec![0; self.targets.columns()];
        targets.clone().flat_map(labels_in).for_each(|label| counts[label] += 1);
        targets
            .map(|target| labels_in(target).min_by_key(|&label| counts[label]).unwrap_or(counts.len()))
            .collect()
    }
}
