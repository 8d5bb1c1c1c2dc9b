//! The table of routes, and what every request passes through.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use hedgerow::Info;
use hedgerow::read::Schema;
use serde::Serialize;
use tokio::sync::{Notify, watch};

use crate::body::{Media, Reader};
use crate::failure::{Failure, Outcome, json};
use crate::inputs::Shape;
use crate::lane::Lane;
use crate::metrics::Metrics;
use crate::queue::Queue;
use crate::{Options, Served, Token, files, guard, lessons, predictions};

const OPENAPI: &str = include_str!("openapi.json");
const SCRIPT: &str = "text/javascript; charset=utf-8";
const PAGE: [(&str, &str, &str); 9] = [
    ("/", "text/html; charset=utf-8", include_str!("../page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("../page/icon.svg")),
    ("/page.css", "text/css; charset=utf-8", include_str!("../page/page.css")),
    ("/page.js", SCRIPT, include_str!("../page/page.js")),
    ("/answer.js", SCRIPT, include_str!("../page/answer.js")),
    ("/api.js", SCRIPT, include_str!("../page/api.js")),
    ("/dom.js", SCRIPT, include_str!("../page/dom.js")),
    ("/figures.js", SCRIPT, include_str!("../page/figures.js")),
    ("/teach.js", SCRIPT, include_str!("../page/teach.js")),
];
/// Trusted types leave a script no way to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// What all requests share.
pub(crate) struct App {
    pub schema: Schema,
    pub shape: Shape,
    pub served: Arc<Served>,
    pub reader: Reader,
    pub queue: Queue,
    pub long_jobs: Lane,
    pub lessons: Lane,
    /// Notified after each lesson.
    pub taught: Notify,
    pub metrics: Arc<Metrics>,
    token: Option<Token>,
}

impl App {
    pub fn new(
        served: Arc<Served>,
        options: &Options,
        queue: Queue,
        is_stopping: watch::Receiver<bool>,
    ) -> Self {
        Self {
            schema: served.model().schema().clone(),
            shape: Shape::of(&served.model()),
            served,
            reader: Reader::new(options),
            queue,
            long_jobs: Lane::for_reading(options, is_stopping.clone()),
            lessons: Lane::for_learning(options, is_stopping),
            taught: Notify::new(),
            metrics: Arc::default(),
            token: options.token.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Public,
    Guarded,
}

/// All routes but the page's.
fn api() -> [(&'static str, Access, MethodRouter<Arc<App>>); 9] {
    [
        ("/predict", Access::Guarded, post(predictions::scores)),
        ("/predict/full", Access::Guarded, post(predictions::full)),
        ("/explain", Access::Guarded, post(predictions::explain)),
        ("/learn", Access::Guarded, post(lessons::learn)),
        ("/read", Access::Guarded, post(read)),
        ("/info", Access::Guarded, get(info)),
        ("/metrics", Access::Guarded, get(metrics)),
        ("/health", Access::Public, fixed("application/json", r#"{"status":"ok"}"#)),
        ("/openapi.json", Access::Public, fixed("application/json", OPENAPI)),
    ]
}

pub(crate) fn router(app: Arc<App>) -> Router {
    let page = PAGE.map(|(path, media, content)| (path, Access::Public, fixed(media, content)));
    let mut router = Router::new().fallback(async || {
        Failure::new(StatusCode::NOT_FOUND, "there is no such route").with_help("/openapi.json lists them")
    });
    for (path, access, route) in api().into_iter().chain(page) {
        let route = route.fallback(async || Failure::new(StatusCode::METHOD_NOT_ALLOWED, "wrong method"));
        let around = middleware::from_fn_with_state((Arc::clone(&app), path, access), around);
        router = router.route(path, route.layer(around));
    }
    router.with_state(app)
}

async fn around(
    State((app, path, access)): State<(Arc<App>, &'static str, Access)>,
    request: Request,
    next: Next,
) -> Response {
    let start = Instant::now();
    let mut response = match guard::admit(request.headers(), app.token.as_ref(), access == Access::Public) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    app.metrics.count_request(path, response.status().as_u16(), start.elapsed());
    response
}

fn fixed(media: &'static str, content: &'static str) -> MethodRouter<Arc<App>> {
    get(async move || ([(header::CONTENT_TYPE, media), (header::CONTENT_SECURITY_POLICY, POLICY)], content))
}

async fn read(State(app): State<Arc<App>>, request: Request) -> Outcome {
    let (bytes, room) = app.reader.bytes(request, Media::File).await?;
    let schema = app.schema.clone();
    let table = app.long_jobs.run(room, move |_| files::read(&bytes, &schema));
    Ok(json(&table.await?))
}

async fn info(State(app): State<Arc<App>>) -> Outcome {
    #[derive(Serialize)]
    struct Description {
        model: Info,
        learning: bool,
        version: &'static str,
    }
    let served = Arc::clone(&app.served);
    let model = app.queue.run(None, move || Ok(served.model().info()?)).await?;
    Ok(json(&Description { model, learning: app.served.learns(), version: env!("CARGO_PKG_VERSION") }))
}

async fn metrics(State(app): State<Arc<App>>) -> impl IntoResponse {
    let waiting = app.queue.waiting() + app.long_jobs.waiting() + app.lessons.waiting();
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], app.metrics.render(waiting))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// The tests of `hedgerow serve` check each of their exchanges against the description.
    #[test]
    fn the_description_has_every_route_and_says_which_are_public() {
        let description: Value = serde_json::from_str(OPENAPI).unwrap();
        let described = description["paths"].as_object().unwrap().iter();
        let described = described.map(|(path, item)| (path.as_str(), item["get"]["security"].is_array()));
        assert_eq!(
            Vec::from_iter(described),
            api().map(|(path, access, _)| (path, access == Access::Public))
        );
        assert_eq!(description["info"]["version"], env!("CARGO_PKG_VERSION"));
    }
}
