//! Which examples can be learned from, and how the others are reported.

use hedgerow_core::data::{Identity, hash_group, hash_numbers, shuffled};
use hedgerow_core::encode::Encoder;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Dataset, Error, Example, Input, Monitor, Result, Target};

/// How many unusable examples are named one by one.
const NAMED_FAILURES: usize = 10;

/// An example that can be learned from.
pub(crate) struct Usable<'a> {
    pub example: &'a Example,
    pub index: usize,
    pub identity: Identity,
}

/// The identity of an example that can be learned from, `None` for one of weight 0, or why not.
pub(crate) fn learnable(example: &Example) -> Result<Option<Identity>> {
    check_content(example)?;
    (example.weight > 0.0).then(|| Identity::of(&example.input)).transpose()
}

/// Fails for an example that lacks an input or a target. Such a one is skipped.
pub(crate) fn check_content(example: &Example) -> Result<()> {
    if !example.target.is_known() {
        return Err(Error::data("it has no target"));
    }
    if example.input.is_blank() {
        return Err(Error::data("its input is empty"));
    }
    Ok(())
}

/// Fails for a weight that makes no sense. Such a one ends the job.
pub(crate) fn check_weight(example: &Example) -> Result<()> {
    if example.weight.is_finite() && example.weight >= 0.0 {
        return Ok(());
    }
    Err(Error::data(format!("example {} has the weight {}", example.id, example.weight))
        .with_help("weights must be finite and not negative"))
}

/// The error for data in which no example is [`learnable`].
pub(crate) fn nothing_to_learn() -> Error {
    Error::data("there is no example to learn from").with_help("each needs an input and a target")
}

/// The examples that can be learned from, [`in_random_order`].
pub(crate) fn usable<'a>(
    all: &[&'a Example],
    dataset: &Dataset,
    seed: u64,
    skipped: &mut Skipped,
) -> Result<Vec<Usable<'a>>> {
    Encoder::check(dataset.schema.kind, &all.iter().map(|example| &example.input).collect::<Vec<_>>())?;
    let identities: Vec<Result<Option<Identity>>> =
        all.par_iter().map(|example| learnable(example)).collect();
    let mut usable = Vec::with_capacity(all.len());
    for (index, (&example, identity)) in all.iter().zip(identities).enumerate() {
        check_weight(example)?;
        match identity {
            Ok(Some(identity)) => usable.push(Usable { example, index, identity }),
            Ok(None) => {}
            Err(error) => skipped.add(example, &error),
        }
    }
    if usable.iter().all(|it| it.index >= dataset.examples.len()) {
        return Err(nothing_to_learn());
    }
    Ok(in_random_order(usable, seed))
}

/// Shuffles by content, with one of each class first.
pub(crate) fn in_random_order(mut usable: Vec<Usable>, seed: u64) -> Vec<Usable> {
    usable.par_sort_by_cached_key(|it| (shuffled(it.identity.content, seed), it.example.target.labels()));
    // A time limit drops the last examples, and must not drop a class.
    let mut seen = FxHashSet::default();
    let (first, rest): (Vec<_>, Vec<_>) = usable
        .into_iter()
        .partition(|it| it.example.target.labels().first().is_some_and(|label| seen.insert(label)));
    first.into_iter().chain(rest).collect()
}

/// A hash of all that training learns from, in the examples among the first `training_rows`. Their order and
/// ids are no part of it, nor is the form of the file.
pub(crate) fn hash_examples(usable: &[Usable], training_rows: usize) -> u64 {
    let hash = |&Usable { example, identity, .. }: &Usable| {
        let mut parts = vec![identity.content, example.weight.to_bits().into()];
        parts.extend(
            [example.group.as_deref().map(hash_group), example.time.map(f64::to_bits)]
                .map(Option::unwrap_or_default),
        );
        match &example.target {
            Target::Ratings(ratings) => parts.push(hash_numbers(ratings)),
            Target::Mask(mask) => {
                parts.extend(Identity::of(&Input::Image(mask.clone())).map(|it| it.content))
            }
            // A sum, as labels are a set.
            target => parts.push(
                target.labels().iter().map(|label| xxh3_64(label.as_bytes())).fold(0, u64::wrapping_add),
            ),
        }
        xxh3_64(&parts.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<u8>>())
    };
    usable.par_iter().filter(|it| it.index < training_rows).map(hash).reduce(|| 0, u64::wrapping_add)
}

/// Names the first few examples that cannot be used, and counts them all.
pub(crate) struct Skipped<'a> {
    pub monitor: &'a Monitor,
    pub count: usize,
}

impl Skipped<'_> {
    pub fn add(&mut self, example: &Example, error: &Error) {
        self.count += 1;
        if self.count <= NAMED_FAILURES {
            self.monitor.note(format!("Skipped example {}: {error}.", example.id));
        }
    }

    pub fn finish(&self) {
        if self.count > 1 {
            self.monitor.note(format!("Skipped {} examples in all.", self.count));
        }
    }
}
