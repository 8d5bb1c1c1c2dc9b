//! What was understood of a data set.

use std::collections::BTreeMap;

use hedgerow::{Dataset, Task};
use indicatif::HumanCount;

/// `1,204 examples`.
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{} {}", HumanCount(number as u64), if number == 1 { one } else { many })
}

/// A few lines on the rows, columns, task and classes.
pub fn dataset_summary(dataset: &Dataset) -> Vec<String> {
    let schema = &dataset.schema;
    let from = |columns: &[String]| {
        if columns.is_empty() {
            String::new()
        } else {
            format!(" from {}", some_of(columns.iter().map(|name| format!("{name:?}"))))
        }
    };
    let mut counts = BTreeMap::<&str, usize>::new();
    dataset
        .examples
        .iter()
        .flat_map(|it| it.target.labels())
        .for_each(|label| *counts.entry(label).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let task = match schema.task {
        Task::Class => count(counts.len(), "class", "classes") + &from(&schema.targets),
        Task::Multilabel => {
            format!("any number of {}", count(counts.len(), "label", "labels")) + &from(&schema.targets)
        }
        Task::Rating => count(schema.targets.len(), "rating", "ratings") + &from(&schema.targets),
        Task::Mask => "a class per pixel".into(),
    };
    let mut lines = vec![
        format!("Read {}.", count(dataset.examples.len(), "example", "examples")),
        format!("  Input:   {}{}", schema.kind, from(&schema.inputs)),
        format!("  Target:  {task}"),
    ];
    if !counts.is_empty() {
        let sizes = counts.iter().map(|(label, count)| format!("{label} ({})", HumanCount(*count as u64)));
        lines.push(format!("  Classes: {}", some_of(sizes)));
    }
    lines
}

/// All of a short list, or the first few and the last of a long one.
fn some_of(items: impl Iterator<Item = String>) -> String {
    const SHOWN: usize = 6;
    let mut items: Vec<String> = items.collect();
    if items.len() > SHOWN {
        items.splice(2..items.len() - 1, ["…".to_owned()]);
    }
    items.join(", ")
}
