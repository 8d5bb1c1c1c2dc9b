//! Which examples are left out of a fit together, as one of them would give the answer for another away.

use hedgerow_core::data::{hash_group, labels_in, shuffled};
use hedgerow_core::neighbours::{Points, Tag};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::counts::{RARE, outcomes_vary, tally};
use crate::{Example, Kind, Monitor, Setting, Task, message};

/// Examples in time are left out in this many stretches, as neighbours in time are near copies.
const STRETCHES: usize = 20;

/// Makes near copies of pictures that are encoded nearly alike, as a copy is that was scaled or saved again.
pub(super) fn join_copies(points: &mut Points) {
    /// Unrelated pictures lie a squared distance of about 2 apart.
    const COPY_DISTANCE: f32 = 0.05;
    /// Where a whole class is that alike, making it one set would leave nothing to validate it by.
    const MOST_COPIES: usize = 8;
    let mut pairs = points.close_pairs(COPY_DISTANCE);
    pairs.dedup_by_key(|(_, later)| *later);
    let mut copies = FxHashMap::<u64, usize>::default();
    let mut fingerprints = FxHashMap::<u64, u64>::default();
    // Each picture takes the near copy of its nearest earlier one, which has taken its own by then.
    for (earlier, later) in pairs {
        let [earlier, later] = [earlier, later].map(|row| points.tags[row].fingerprint);
        let first = *fingerprints.get(&earlier).unwrap_or(&earlier);
        let count = copies.entry(first).or_default();
        if first != later && *count < MOST_COPIES {
            *count += usize::from(*fingerprints.entry(later).or_insert(first) == first);
        }
    }
    points
        .tags
        .iter_mut()
        .for_each(|tag| tag.fingerprint = *fingerprints.get(&tag.fingerprint).unwrap_or(&tag.fingerprint));
}

/// Gives each tag its group, and says whether validation must run forward in time.
pub(crate) fn assign_groups(examples: &[&Example], tags: &mut [Tag]) -> bool {
    let forward = examples.iter().all(|example| example.time.is_some())
        && examples.iter().any(|example| example.time != examples[0].time);
    if forward {
        in_stretches(&by_time(examples, &Vec::from_iter(0..examples.len())), tags);
    } else {
        by_name_and_fingerprint(examples, tags);
    }
    forward
}

/// Groups vectors by their place in the file, if it shows signs of a time that the user did not name.
pub(super) fn group_slow_changes(examples: &[&Example], points: &mut Points, task: Task, monitor: &Monitor) {
    if !examples.iter().all(|it| it.input.kind() == Kind::Vector && it.group.is_none() && it.time.is_none()) {
        return;
    }
    let mut order = Vec::from_iter(0..points.len());
    order.sort_by_key(|&row| points.tags[row].row);
    if changes_slowly(points, &order, task) {
        let ungrouped = points.tags.clone();
        in_stretches(&order, &mut points.tags);
        // In a file that is sorted by class, a stretch can hold the whole of one.
        let judged = points.can_be_judged(task, points.entries()).into_iter().filter(|it| *it).count();
        if 20 * judged >= 19 * points.len() {
            monitor.note(message!(
                "Consecutive rows are much alike, so they are validated in stretches ({}, {}).",
                Setting::Time,
                Setting::Group
            ));
        } else {
            points.tags = ungrouped;
        }
    }
}

/// Gives each row of a common input a group of its own, if outcomes vary for one input. Such rows are separate
/// cases and no copies. Left out together, they would hide what the input's own counts are worth.
pub(super) fn separate_counts(points: &mut Points) {
    let inputs = tally(points.entries());
    if !outcomes_vary(&Vec::from_iter(inputs.values())) {
        return;
    }
    let common: FxHashSet<u64> =
        inputs.iter().filter(|(_, rows)| rows.count > RARE).map(|(content, _)| *content).collect();
    for (place, tag) in (0..).zip(&mut points.tags) {
        // A row that has a named group, or a stretch of time, stays in it.
        if tag.group == tag.fingerprint && common.contains(&tag.content) {
            tag.group = shuffled(tag.content, place);
        }
    }
}

/// `rows`, earliest first.
pub(super) fn by_time(examples: &[&Example], rows: &[usize]) -> Vec<usize> {
    let mut order = rows.to_vec();
    order.sort_by(|&a, &b| examples[a].time.unwrap_or(0.0).total_cmp(&examples[b].time.unwrap_or(0.0)));
    order
}

/// Whether rows that follow each other in `order` are far closer than rows of one class are in general,
/// as the readings of a sensor are.
fn changes_slowly(points: &Points, order: &[usize], task: Task) -> bool {
    /// Enough steps for a median.
    const SAMPLE: usize = 1000;
    /// Ten rows to a stretch.
    const FEWEST: usize = 10 * STRETCHES;
    let class = |row: usize| labels_in(points.targets.row(row)).next().filter(|_| task == Task::Class);
    let median_step = |order: &[usize]| {
        let pairs = order.windows(2).step_by(order.len().div_ceil(SAMPLE));
        let steps = pairs.map(|pair| {
            points.query_block([pair[0]].into_iter()).distances(points, pair[1]..pair[1] + 1).values()[0]
        });
        // Exact repeats are near copies, and are kept together anyway.
        let mut steps: Vec<f32> = steps.filter(|&step| step > 1e-6).collect();
        steps.sort_by(f32::total_cmp);
        steps.get(steps.len() / 2).copied().unwrap_or(0.0)
    };
    let mut by_class = Vec::from_iter(0..points.len());
    by_class.sort_by_cached_key(|&row| class(row));
    order.len() >= FEWEST && median_step(order) < 0.1 * median_step(&by_class)
}

/// Groups rows by their place in `order`, each with the first of its near copies.
fn in_stretches(order: &[usize], tags: &mut [Tag]) {
    let mut stretches = FxHashMap::default();
    for (rank, &row) in order.iter().enumerate() {
        tags[row].group =
            *stretches.entry(tags[row].fingerprint).or_insert((rank * STRETCHES / order.len()) as u64);
    }
}

fn by_name_and_fingerprint(examples: &[&Example], tags: &mut [Tag]) {
    let mut names = examples.iter().filter_map(|example| example.group.as_deref());
    let several_groups = names.next().is_some_and(|first| names.any(|name| name != first));
    // Near copies in two groups join those groups.
    let mut parents = FxHashMap::<u64, u64>::default();
    let root = |parents: &mut FxHashMap<u64, u64>, start: u64| {
        let mut root = start;
        while let Some(&parent) = parents.get(&root) {
            root = parent;
        }
        if root != start {
            parents.insert(start, root);
        }
        root
    };
    for (example, tag) in examples.iter().zip(&*tags).filter(|_| several_groups) {
        if let Some(name) = &example.group {
            let (fingerprint, group) =
                (root(&mut parents, tag.fingerprint), root(&mut parents, hash_group(name)));
            if fingerprint != group {
                parents.insert(fingerprint, group);
            }
        }
    }
    tags.iter_mut().for_each(|tag| tag.group = root(&mut parents, tag.fingerprint));
    if several_groups && tags.iter().all(|tag| tag.group == tags[0].group) {
        // Shared inputs have chained all groups into one, which would leave nothing to validate on.
        for (example, tag) in examples.iter().zip(tags) {
            tag.group = example.group.as_deref().map_or(tag.fingerprint, hash_group);
        }
    }
}
