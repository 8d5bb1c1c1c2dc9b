//! Tells inputs that repeat because they are common, as in a table of categories, from copies of one example.

use half::f16;
use hedgerow_core::neighbours::Tag;
use rustc_hash::FxHashMap;

/// An input with no more rows than this is rare, and its rows could be copies of one example.
pub(crate) const RARE: usize = 3;

/// Outcomes vary if this share of the rows belong to inputs with mixed outcomes. Slips in labelling are rarer.
const MIXED_SHARE: f32 = 0.02;

/// For rare inputs it takes more. Reviewers change their minds, and a correction that became a count would not hold.
const RARE_MIXED_SHARE: f32 = 0.1;

/// Fewer such rows could be slips, however small the data.
const MIXED_ROWS: usize = 6;

/// Whether two targets disagree where both have a value. The `new` one may have classes that `old` had not.
pub(crate) fn differ(old: &[f16], new: &[f16]) -> bool {
    let old = old.iter().chain(std::iter::repeat(&f16::ZERO));
    old.zip(new).any(|(old, new)| old != new && !old.is_nan() && !new.is_nan())
}

/// The rows of one input.
pub(crate) struct Rows<'a> {
    pub count: usize,
    pub first_target: &'a [f16],
    pub is_mixed: bool,
}

/// The rows of each input, by its content.
pub(crate) fn tally<'a>(entries: impl Iterator<Item = (&'a Tag, &'a [f16])>) -> FxHashMap<u64, Rows<'a>> {
    let mut inputs = FxHashMap::default();
    for (tag, target) in entries {
        let rows =
            inputs.entry(tag.content).or_insert(Rows { count: 0, first_target: target, is_mixed: false });
        rows.is_mixed |= rows.count > 0 && differ(rows.first_target, target);
        rows.count += 1;
    }
    inputs
}

/// Whether the `inputs` with mixed outcomes are too many to be slips.
pub(crate) fn outcomes_vary(inputs: &[&Rows]) -> bool {
    have_share(inputs, |rows| rows.is_mixed, MIXED_SHARE)
}

/// Whether even rare inputs come again with other outcomes so often that no single row can be taken at its word.
pub(crate) fn rare_outcomes_vary(inputs: &[&Rows]) -> bool {
    have_share(inputs, |rows| rows.is_mixed && rows.count <= RARE, RARE_MIXED_SHARE)
}

fn have_share(inputs: &[&Rows], test: fn(&Rows) -> bool, least_share: f32) -> bool {
    let all: usize = inputs.iter().map(|rows| rows.count).sum();
    let passing: usize = inputs.iter().filter(|rows| test(rows)).map(|rows| rows.count).sum();
    passing >= MIXED_ROWS && passing as f32 >= least_share * all as f32
}
