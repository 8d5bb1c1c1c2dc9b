//! Finds wrong labels, duplicates and outliers from leave-one-out responses.

use hedgerow_core::data::labels_in;
use hedgerow_core::ensemble::BranchScores;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::recipe::Recipe;
use crate::train::{self, EncodedDataset};
use crate::{Answer, Dataset, Id, Monitor, Prediction, Result, Stated, Target, Task, TrainOptions};

/// A label is reported once the doubt about it passes this.
const LEAST_DOUBT: f32 = 0.4;
/// An outlier lies this many robust deviations further from its nearest neighbour than is usual.
const OUTLIER_DEVIATIONS: f32 = 4.0;
/// The score of a duplicate that agrees with its original, which does little harm.
const HARMLESS: f32 = 0.01;

/// What may be wrong with an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Issue {
    /// The other examples point to another target.
    Label,
    /// Another example has the same input, but for case, spacing and punctuation.
    Duplicate,
    /// No other example is like it.
    Outlier,
}

/// One suspect example. It serialises as a line of `hedgerow audit --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The example's index in the data set.
    #[serde(skip)]
    pub index: usize,
    /// The example's id.
    pub id: Id,
    /// What may be wrong with it.
    pub issue: Issue,
    /// Its target in the data.
    pub given: Stated,
    /// The target that it should perhaps have.
    pub suggested: Option<Stated>,
    /// From 0 to 1, higher for worse.
    pub score: f32,
    /// For a duplicate, the example that it repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicate_of: Option<Id>,
}

/// What the other examples say about one.
struct Verdict {
    doubt: f32,
    suggested: Stated,
    isolation: f32,
}

/// Lists likely wrong labels, duplicates and outliers, worst first and at most one for each example.
///
/// Of `options`, only those that choose the encoder matter.
pub fn audit(dataset: &Dataset, options: &TrainOptions, monitor: &Monitor) -> Result<Vec<Finding>> {
    let recipe = Recipe::neighbourhood_alone(dataset, options)?;
    let mut data = train::encode(dataset, &[], &recipe, monitor)?;
    // Wrong labels mislead the verdicts on their neighbours, so a second pass hardly listens to suspects.
    let first_pass = verdicts(&data, &recipe, monitor)?;
    for (tag, verdict) in data.points.tags.iter_mut().zip(first_pass) {
        tag.weight *= (1.0 - verdict.doubt.max(0.0)).powi(2).max(0.01);
    }
    let verdicts = verdicts(&data, &recipe, monitor)?;

    let index = |row: usize| data.points.tags[row].row as usize - 1;
    let mut originals = FxHashMap::<u64, usize>::default();
    for (row, tag) in data.points.tags.iter().enumerate() {
        let rank = |row: usize| (verdicts[row].doubt, index(row));
        let original = originals.entry(tag.fingerprint).or_insert(row);
        let agree = data.examples[row].target == data.examples[*original].target;
        if if agree { index(row) < index(*original) } else { rank(row) < rank(*original) } {
            *original = row;
        }
    }
    let (usual, deviation) = median_and_deviation(verdicts.iter().map(|verdict| verdict.isolation).collect());

    let mut findings: Vec<Finding> = (verdicts.iter().enumerate())
        .filter_map(|(row, verdict)| {
            let example = data.examples[row];
            let original = Some(originals[&data.points.tags[row].fingerprint])
                .filter(|&it| it != row)
                .map(|it| data.examples[it]);
            let deviations = (verdict.isolation - usual) / deviation;
            let (issue, suggested, score) = match original {
                Some(original) if original.target != example.target => (
                    Issue::Duplicate,
                    Some(Stated::new(&data.outputs.names, &original.target)),
                    verdict.doubt.max(0.5),
                ),
                _ if verdict.doubt >= LEAST_DOUBT => {
                    (Issue::Label, Some(verdict.suggested.clone()), verdict.doubt)
                }
                Some(_) => (Issue::Duplicate, None, HARMLESS),
                None if deviations >= OUTLIER_DEVIATIONS => {
                    (Issue::Outlier, None, deviations / (deviations + 5.0 * OUTLIER_DEVIATIONS))
                }
                None => return None,
            };
            let duplicate_of =
                original.filter(|_| issue == Issue::Duplicate).map(|original| original.id.clone());
            let given = Stated::new(&data.outputs.names, &example.target);
            Some(Finding {
                index: index(row),
                id: example.id.clone(),
                issue,
                given,
                suggested,
                score,
                duplicate_of,
            })
        })
        .collect();
    findings.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.index.cmp(&b.index)));
    Ok(findings)
}

fn verdicts(data: &EncodedDataset, recipe: &Recipe, monitor: &Monitor) -> Result<Vec<Verdict>> {
    const CHUNK: usize = 1 << 14;
    let rows = Vec::from_iter(0..data.points.len());
    let ensemble = train::fit(data, recipe, &rows, &[], monitor)?.ensemble;
    let judged = data.points.can_be_judged(data.outputs.task, ensemble.neighbourhood.entries());
    monitor.stage("Checking each example", rows.len());
    let mut verdicts = Vec::with_capacity(rows.len());
    for rows in rows.chunks(CHUNK.min(data.outputs.batch_rows())) {
        let points = data.points.select(rows);
        let responses = ensemble.neighbourhood.respond_left_out(&points);
        let predictions = ensemble
            .decide(&data.outputs, &BranchScores { points: &points, responses: &responses, frozen: &[] });
        for (place, (&row, prediction)) in rows.iter().zip(predictions).enumerate() {
            let nearest = &responses.nearest[place];
            let doubt = match labels_in(points.targets.row(place)).next() {
                _ if !judged[row] => 0.0,
                Some(class) if data.outputs.task == Task::Class => {
                    class_doubt(class, responses.kernel.row(place), responses.vote.row(place))
                }
                _ => doubt(&prediction, &data.examples[row].target),
            };
            let isolation =
                nearest.first().map_or(0.0, |found| found.distance + data.points.tags[row].outside).sqrt();
            verdicts.push(Verdict { doubt, suggested: prediction.answer.into(), isolation });
        }
        monitor.advance(rows.len())?;
    }
    Ok(verdicts)
}

/// How strongly the neighbours speak against a class: at most 1, and at most 0 where they agree. A hard
/// example has a strong rival too, so what marks a wrong label is chiefly that nothing near supports it.
fn class_doubt(class: usize, responses: &[f32], votes: &[f32]) -> f32 {
    let rivals = responses.iter().enumerate().filter(|&(other, _)| other != class);
    let rival = rivals.fold(0.0, |best, (_, &response)| response.max(best));
    let doubt = 0.25 * rival + 0.7 * (1.0 - responses[class] - votes[class].sqrt());
    doubt.min(if rival > responses[class] { 1.0 } else { 0.0 })
}

/// The same for ratings and for sets of labels.
fn doubt(prediction: &Prediction, given: &Target) -> f32 {
    let is_given = |label: &str| given.labels().iter().any(|it| it == label);
    let greatest = |doubts: &mut dyn Iterator<Item = f32>| doubts.fold(-1.0, f32::max);
    match (&prediction.answer, given) {
        (Answer::Ratings { ratings, intervals }, Target::Ratings(values)) => {
            // A miss by the whole width of the interval is over three standard deviations.
            let cases = ratings.values().iter().zip(intervals.values()).zip(values);
            greatest(
                &mut cases
                    .map(|((rating, [low, high]), value)| 1.0 - 0.6 * (high - low) / (value - rating).abs()),
            )
        }
        _ => {
            let scores = prediction.values();
            // Most labels are rare, so even a true one seldom scores high: it is doubted only against a rival.
            let rival =
                greatest(&mut scores.iter().filter(|(label, _)| !is_given(label)).map(|(_, score)| score));
            let support =
                greatest(&mut scores.iter().filter(|(label, _)| is_given(label)).map(|(_, score)| score));
            (2.0 * rival - 1.2).max(rival - 4.0 * support.max(0.0) - 0.1)
        }
    }
}

fn median_and_deviation(mut values: Vec<f32>) -> (f32, f32) {
    /// The median absolute deviation of a normal distribution, in standard deviations.
    const NORMAL: f32 = 0.6745;
    let middle = values.len() / 2;
    let median = *values.select_nth_unstable_by(middle, f32::total_cmp).1;
    values.iter_mut().for_each(|value| *value = (*value - median).abs());
    (median, (*values.select_nth_unstable_by(middle, f32::total_cmp).1 / NORMAL).max(0.05 * median).max(1e-3))
}
