//! The route that teaches the model.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use hedgerow::{Example, Id, Target, Task};
use serde::Deserialize;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::failure::{Failure, Outcome, json};
use crate::inputs::{Given, each};
use crate::routes::App;

const MAX_LABEL_BYTES: usize = 1024;
/// After so long without a lesson, the journal is folded in, so that a copy of the model's file alone is whole.
const IDLE: Duration = Duration::from_secs(3);
/// A full disk is not worth trying more often.
const RETRY: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LearnRequest {
    examples: Vec<Correction>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Correction {
    input: Given,
    label: Option<String>,
    labels: Option<Vec<String>>,
    ratings: Option<BTreeMap<String, f32>>,
}

/// `POST /learn`.
pub(crate) async fn learn(State(app): State<Arc<App>>, request: Request) -> Outcome {
    let (LearnRequest { examples }, room) = app.reader.json(request).await?;
    if !app.served.learns() {
        return Err(Failure::new(StatusCode::FORBIDDEN, "learning is off").with_help("serve with --learn"));
    }
    let (bytes, shared) = (room.num_permits(), Arc::clone(&app));
    let learned = app.lessons.run(room, move |monitor| {
        let model = shared.served.model();
        let examples = each("examples", examples, |it| it.into_example(&shared, model.outputs()))?;
        let learned = shared.served.learn(examples, bytes, monitor)?;
        shared.taught.notify_one();
        shared.metrics.count_taught(learned.added + learned.corrected + learned.confirmed);
        Ok(learned)
    });
    Ok(json(&learned.await?))
}

/// Folds the journal into the model whenever lessons pause. It never returns.
pub(crate) async fn fold_when_idle(app: Arc<App>) {
    loop {
        while timeout(IDLE, app.taught.notified()).await.is_ok() {}
        let served = Arc::clone(&app.served);
        if let Ok(Err(error)) = spawn_blocking(move || served.fold()).await {
            crate::log(format_args!("The lessons stay in the journal for now: {error}."));
            sleep(RETRY).await;
        } else {
            app.taught.notified().await;
        }
    }
}

impl Correction {
    fn into_example(self, app: &App, outputs: &[String]) -> Outcome<Example> {
        let target = match (app.schema.task, self.label, self.labels, self.ratings) {
            (Task::Class, Some(label), None, None) => Target::Class(checked(label)?),
            (Task::Multilabel, None, Some(labels), None) => Target::Labels(each("labels", labels, checked)?),
            (Task::Rating, None, None, Some(mut given)) => {
                let ratings = outputs.iter().map(|name| given.remove(name).unwrap_or(f32::NAN)).collect();
                if let Some(name) = given.keys().next() {
                    return Err(Failure::invalid(format!("the model rates {outputs:?}, not {name:?}")));
                }
                Target::Ratings(ratings)
            }
            (Task::Rating, ..) => return Err(Failure::invalid("give `input` and `ratings`, by their names")),
            (Task::Multilabel, ..) => return Err(Failure::invalid("give `input` and a list of `labels`")),
            _ => return Err(Failure::invalid("give `input` and a `label`")),
        };
        Ok(Example::new(Id::Name("taught".into()), app.shape.input(self.input)?, target))
    }
}

/// `label` without the spaces around it, as in a file.
fn checked(label: String) -> Outcome<String> {
    match label.trim() {
        trimmed if (1..=MAX_LABEL_BYTES).contains(&trimmed.len()) => Ok(trimmed.to_owned()),
        _ => Err(Failure::invalid(format!("a label must have from 1 to {MAX_LABEL_BYTES} bytes"))),
    }
}
