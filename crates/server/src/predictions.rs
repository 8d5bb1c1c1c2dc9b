//! The routes that ask the model.

use std::sync::Arc;

use axum::extract::{Request, State};
use hedgerow::{Answer, Image, Input, Kind, Line, Monitor, Prediction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::body::{Media, Room};
use crate::failure::{Failure, Outcome, json};
use crate::inputs::{Given, Inputs, each};
use crate::queue::Predictions;
use crate::routes::App;

/// The most that a job in the queue may [cost](hedgerow::Model::cost): a few pages of text, or one picture.
const SHORT_COST: usize = 8 << 10;
/// A rough mean over the kinds of input.
const PREDICTIONS_PER_EXPLANATION: usize = 32;

/// Other fields are ignored, as text-embeddings-inference does. Its `truncate` is moot: all of a text is used.
#[derive(Default, Deserialize)]
struct ScoresRequest {
    inputs: Option<Given>,
    #[serde(default)]
    raw_scores: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct FullRequest {
    inputs: Option<Given>,
    min_confidence: Option<f32>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ExplainRequest {
    #[serde(alias = "inputs")]
    input: Option<Given>,
    output: Option<String>,
}

#[derive(Serialize)]
struct Score<'a> {
    label: &'a str,
    score: f32,
}

/// `POST /predict`.
pub(crate) async fn scores(State(app): State<Arc<App>>, request: Request) -> Outcome {
    let (fields, picture, room): (ScoresRequest, _, _) = read(&app, request).await?;
    let Inputs { items, is_list } = inputs(&app, fields.inputs, picture)?;
    let mut predictions = predict(&app, items, room).await?;
    if !is_list {
        return Ok(json(&ranked(&predictions.remove(0)?, fields.raw_scores)));
    }
    let predictions = each("inputs", predictions, |prediction| Ok(prediction?))?;
    Ok(json(&Vec::from_iter(predictions.iter().map(|prediction| ranked(prediction, fields.raw_scores)))))
}

/// `POST /predict/full`.
pub(crate) async fn full(State(app): State<Arc<App>>, request: Request) -> Outcome {
    let (fields, picture, room): (FullRequest, _, _) = read(&app, request).await?;
    fields.min_confidence.map_or(Ok(()), |least| Prediction::check_min_confidence(least, app.schema.task))?;
    let Inputs { items, is_list } = inputs(&app, fields.inputs, picture)?;
    let mut predictions = predict(&app, items, room).await?;
    if let Some(least) = fields.min_confidence {
        predictions.iter_mut().flatten().for_each(|prediction| prediction.abstain_below(least));
    }
    if !is_list {
        return Ok(json(&predictions.remove(0)?));
    }
    Ok(json(&Vec::from_iter(predictions.iter().map(|outcome| Line::new(None, outcome.as_ref())))))
}

/// `POST /explain`.
pub(crate) async fn explain(State(app): State<Arc<App>>, request: Request) -> Outcome {
    let (ExplainRequest { input, output }, picture, room) = read(&app, request).await?;
    let input = match picture {
        Some(picture) => picture,
        None => app.shape.input(input.ok_or_else(|| missing("input"))?)?,
    };
    let cost = cost(&app, std::slice::from_ref(&input), &room) * PREDICTIONS_PER_EXPLANATION;
    let served = Arc::clone(&app.served);
    let work = move |monitor: &Monitor| Ok(served.explain(&input, output.as_deref(), monitor)?);
    let explanation = if cost <= SHORT_COST {
        app.queue.run(Some(room), move || work(&Monitor::default())).await
    } else {
        app.long_jobs.run(room, work).await
    };
    Ok(json(&explanation?))
}

async fn predict(app: &App, inputs: Vec<Input>, room: Room) -> Outcome<Predictions> {
    if cost(app, &inputs, &room) <= SHORT_COST {
        return app.queue.predict(inputs, room).await;
    }
    let served = Arc::clone(&app.served);
    let work = move |monitor: &Monitor| Ok(served.model().predict_monitored(&inputs, monitor)?);
    app.long_jobs.run(room, work).await.inspect(|predictions| app.metrics.count_batch(predictions))
}

/// The work of predicting `inputs`, whose body takes up `room`, in bytes of text.
fn cost(app: &App, inputs: &[Input], room: &Room) -> usize {
    /// Decoding so many bytes of a picture takes about as long as encoding one of text.
    const DECODED_BYTES: usize = 512;
    let model = app.served.model();
    inputs.iter().map(|input| model.cost(input)).sum::<usize>() + room.num_permits() / DECODED_BYTES
}

/// The fields of a body of JSON, or the picture that is the whole body.
async fn read<T: DeserializeOwned + Default>(
    app: &App,
    request: Request,
) -> Outcome<(T, Option<Input>, Room)> {
    if app.shape.kind == Kind::Image && Media::of(&request) == Some(Media::File) {
        let (bytes, room) = app.reader.bytes(request, Media::File).await?;
        return Ok((T::default(), Some(Input::Image(Image::Bytes(bytes.into()))), room));
    }
    app.reader.json(request).await.map(|(fields, room)| (fields, None, room))
}

fn inputs(app: &App, given: Option<Given>, picture: Option<Input>) -> Outcome<Inputs> {
    match picture {
        Some(picture) => Ok(Inputs { items: vec![picture], is_list: false }),
        None => app.shape.inputs(given.ok_or_else(|| missing("inputs"))?),
    }
}

fn missing(field: &str) -> Failure {
    Failure::invalid(format!("the field `{field}` is missing or null"))
}

/// Labels best first, or ratings in the model's order. Raw scores are those whose softmax or, for several
/// labels, whose sigmoid is the probability.
fn ranked(prediction: &Prediction, raw: bool) -> Vec<Score<'_>> {
    let log = |probability: f32| probability.max(f32::MIN_POSITIVE).ln();
    let pairs = match &prediction.answer {
        Answer::Ratings { ratings, .. } => ratings.iter().collect(),
        _ => prediction.values().ranked(),
    };
    let score = |value| match (&prediction.answer, raw) {
        (Answer::Class { .. }, true) => log(value),
        (Answer::Labels { .. }, true) => log(value) - log(1.0 - value),
        _ => value,
    };
    pairs.into_iter().map(|(label, value)| Score { label, score: score(value) }).collect()
}
