//! The report of `audit`.

use std::path::Path;

use hedgerow::{Dataset, Finding, Issue};

use super::page::{Cell, Page, Table};
use crate::show::count;

/// For each issue.
const SHOWN: usize = 200;

/// `findings` are worst first.
pub fn audit(data: &Path, dataset: &Dataset, findings: &[Finding]) -> Page {
    let summary =
        format!("{}, each judged by the others.", count(dataset.examples.len(), "example", "examples"));
    let mut page = Page::new("Audit of", data, summary);
    let sections = [
        (Issue::Label, "Doubtful labels", "The other examples point elsewhere.", "suggested"),
        (Issue::Duplicate, "Duplicates", "The same input but for case, spacing and punctuation.", "repeats"),
        (Issue::Outlier, "Outliers", "No other example is like these.", ""),
    ];
    for (issue, title, meaning, remark) in sections {
        let found: Vec<&Finding> = findings.iter().filter(|finding| finding.issue == issue).collect();
        page.tile(title.to_lowercase(), found.len());
        if found.is_empty() {
            continue;
        }
        let row = |it: &&Finding| {
            let remark = match (&it.duplicate_of, &it.suggested) {
                (Some(original), Some(target)) => format!("{original}, which has {target}"),
                (Some(original), None) => original.to_string(),
                (None, target) => target.as_ref().map(ToString::to_string).unwrap_or_default(),
            };
            let input = Cell::input(&dataset.examples[it.index].input);
            [Cell::text(&it.id), input, Cell::text(&it.given), Cell::Text(remark), Cell::Share(it.score)]
        };
        let order =
            if found.len() > SHOWN { format!("The worst {SHOWN} are shown.") } else { "Worst first.".into() };
        let table = Table::new(["id", "input", "given", remark, "score"], found.iter().take(SHOWN).map(row));
        page.wide(title, &format!("{meaning} {order}"), table);
    }
    page
}
