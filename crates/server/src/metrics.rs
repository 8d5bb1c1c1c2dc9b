//! Counters in Prometheus's text format. Their labels are routes and statuses, never what a client sent.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::queue::Predictions;

/// The upper bounds of the buckets, in seconds.
const BUCKETS: [f64; 13] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];

#[derive(Default)]
pub(crate) struct Metrics(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    requests: BTreeMap<(&'static str, u16), u64>,
    durations: BTreeMap<&'static str, Histogram>,
    batches: usize,
    predictions: usize,
    unfamiliar: usize,
    taught: usize,
}

#[derive(Default)]
struct Histogram {
    at_most: [u64; BUCKETS.len()],
    count: u64,
    sum: f64,
}

impl Metrics {
    pub fn count_request(&self, route: &'static str, status: u16, duration: Duration) {
        let (mut counts, seconds) = (self.counts(), duration.as_secs_f64());
        *counts.requests.entry((route, status)).or_default() += 1;
        let histogram = counts.durations.entry(route).or_default();
        for (count, bound) in histogram.at_most.iter_mut().zip(BUCKETS) {
            *count += u64::from(seconds <= bound);
        }
        histogram.count += 1;
        histogram.sum += seconds;
    }

    pub fn count_batch(&self, predictions: &Predictions) {
        let mut counts = self.counts();
        counts.batches += 1;
        counts.predictions += predictions.iter().flatten().count();
        counts.unfamiliar += predictions.iter().flatten().filter(|prediction| prediction.unfamiliar).count();
    }

    pub fn count_taught(&self, examples: usize) {
        self.counts().taught += examples;
    }

    pub fn render(&self, waiting: usize) -> String {
        let counts = self.counts();
        let head =
            |name, kind, help| format!("# HELP hedgerow_{name} {help}\n# TYPE hedgerow_{name} {kind}\n");
        let mut text = head("requests_total", "counter", "Requests answered or refused.");
        for ((route, status), count) in &counts.requests {
            text += &format!("hedgerow_requests_total{{route=\"{route}\",status=\"{status}\"}} {count}\n");
        }
        let name = "request_duration_seconds";
        text += &head(name, "histogram", "Time from a request's headers to its answer.");
        for (route, Histogram { at_most, count, sum }) in &counts.durations {
            let bounds = BUCKETS.iter().map(f64::to_string).chain(["+Inf".into()]);
            for (bound, count) in bounds.zip(at_most.iter().chain([count])) {
                text += &format!("hedgerow_{name}_bucket{{route=\"{route}\",le=\"{bound}\"}} {count}\n");
            }
            text += &format!("hedgerow_{name}_sum{{route=\"{route}\"}} {sum}\n");
            text += &format!("hedgerow_{name}_count{{route=\"{route}\"}} {count}\n");
        }
        for (name, kind, help, value) in [
            ("queued_requests", "gauge", "Requests that wait for the model.", waiting),
            ("batches_total", "counter", "Batches predicted.", counts.batches),
            ("predictions_total", "counter", "Inputs predicted.", counts.predictions),
            ("unfamiliar_total", "counter", "Predicted inputs that were unfamiliar.", counts.unfamiliar),
            ("taught_total", "counter", "Examples learned.", counts.taught),
        ] {
            text += &format!("{}hedgerow_{name} {value}\n", head(name, kind, help));
        }
        text
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().expect("no panic while locked")
    }
}
