//! Answers in JSON, and refusals in the shape that text-embeddings-inference gives them.

use std::fmt::Display;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hedgerow::ErrorKind;
use serde::Serialize;

/// What a route comes to.
pub(crate) type Outcome<T = Response> = Result<T, Failure>;

/// A response that holds `value`.
pub(crate) fn json(value: &impl Serialize) -> Response {
    let body = serde_json::to_vec(value).expect("every map has strings for keys");
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}

/// Why a request gets no answer.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Failure {
    #[serde(skip)]
    pub status: StatusCode,
    pub error: String,
    error_type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<String>,
}

impl Failure {
    pub fn new(status: StatusCode, error: impl Display) -> Self {
        let error_type = match status {
            StatusCode::SERVICE_UNAVAILABLE => "Overloaded",
            _ if status.is_server_error() => "Backend",
            _ => "Validation",
        };
        Self { status, error: error.to_string(), error_type, help: None }
    }

    /// The request is well formed, but not what the model takes.
    pub fn invalid(error: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, error)
    }

    pub fn too_large(error: impl Display) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, error)
    }

    pub fn overloaded(error: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error).with_help("try again shortly")
    }

    pub fn internal(error: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }

    pub fn panicked() -> Self {
        Self::internal("the model failed; the server's log has the cause")
    }

    pub fn with_help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    /// Names the item of a list that is at fault.
    pub fn at(self, list: &str, index: usize) -> Self {
        Self { error: format!("{list}[{index}]: {}", self.error), ..self }
    }
}

impl From<hedgerow::Error> for Failure {
    fn from(error: hedgerow::Error) -> Self {
        let is_clients_fault = matches!(error.kind(), ErrorKind::Data | ErrorKind::Usage);
        let failure = if is_clients_fault { Self::invalid(&error) } else { Self::internal(&error) };
        Self { help: error.help().map(String::from), ..failure }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "1")]),
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            _ => None,
        };
        (self.status, advice, json(&self)).into_response()
    }
}
