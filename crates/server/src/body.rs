//! Reads a request's body within limits of size, time and total memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::{StatusCode, header};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use serde_json::error::Category;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::Options;
use crate::failure::{Failure, Outcome};

/// How many bodies of the greatest size all requests together may hold.
const BODIES_IN_MEMORY: usize = 8;
/// A body past this size leaves room for small ones, so that long jobs cannot keep short ones out.
const SMALL_BODY: usize = 64 << 10;
/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(2);

/// A request's share of the memory for bodies. Keep it for as long as what was made from the body.
pub(crate) type Room = OwnedSemaphorePermit;

/// What a body says that it is. No HTML form can send either.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Media {
    Json,
    File,
}

impl Media {
    pub fn of(request: &Request) -> Option<Self> {
        let name = request.headers().get(header::CONTENT_TYPE)?.to_str().ok()?.split(';').next()?;
        match name.trim().to_ascii_lowercase().as_str() {
            "application/json" => Some(Self::Json),
            "application/octet-stream" => Some(Self::File),
            name => name.starts_with("image/").then_some(Self::File),
        }
    }
}

pub(crate) struct Reader {
    limit: usize,
    timeout: Duration,
    /// A permit for each byte.
    memory: Arc<Semaphore>,
}

impl Reader {
    pub fn new(options: &Options) -> Self {
        let limit = options.max_body as usize;
        Self { limit, timeout: options.timeout, memory: Semaphore::new(BODIES_IN_MEMORY * limit).into() }
    }

    /// The body, which must be declared as `media`.
    pub async fn bytes(&self, request: Request, media: Media) -> Outcome<(Vec<u8>, Room)> {
        let declared = Media::of(&request);
        let body = self.gather(request).await?;
        if declared != Some(media) {
            let wanted = if media == Media::Json { "json" } else { "octet-stream" };
            return Err(Failure::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "the content type is missing or wrong",
            )
            .with_help(format!("send the header `Content-Type: application/{wanted}`")));
        }
        Ok(body)
    }

    pub async fn json<T: DeserializeOwned>(&self, request: Request) -> Outcome<(T, Room)> {
        let (bytes, room) = self.bytes(request, Media::Json).await?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let value = serde_json::from_slice(text).map_err(|error| match error.classify() {
            Category::Data => Failure::invalid(error),
            _ => Failure::new(StatusCode::BAD_REQUEST, format!("the body is not JSON: {error}")),
        })?;
        Ok((value, room))
    }

    async fn gather(&self, request: Request) -> Outcome<(Vec<u8>, Room)> {
        let waits_for_leave = request.headers().contains_key(header::EXPECT);
        let mut body = request.into_body();
        let outcome = timeout(self.timeout, self.fill(&mut body)).await.map_err(|_| {
            let limit = self.timeout.as_secs();
            Failure::new(StatusCode::REQUEST_TIMEOUT, format!("the body took more than {limit} s to arrive"))
        })?;
        if outcome.is_err() && !waits_for_leave {
            // A connection that is closed with data unread is reset, and its client may never see the refusal.
            let _ = timeout(LINGER, async { while let Some(Ok(_)) = body.frame().await {} }).await;
        }
        outcome
    }

    async fn fill(&self, body: &mut Body) -> Outcome<(Vec<u8>, Room)> {
        self.check_size(0, body)?;
        let (mut bytes, mut room) = (Vec::new(), self.room_for(0, 0)?);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|cause| Failure::new(StatusCode::BAD_REQUEST, cause))?;
            let data = frame.into_data().unwrap_or_default();
            self.check_size(bytes.len() + data.len(), body)?;
            // Room is taken as data comes, so a client cannot hold it by announcing a length.
            let spare = if bytes.len() + data.len() > SMALL_BODY { self.limit / 2 } else { 0 };
            room.merge(self.room_for(data.len(), spare)?);
            bytes.extend_from_slice(&data);
        }
        Ok((bytes, room))
    }

    fn check_size(&self, received: usize, rest: &Body) -> Outcome<()> {
        if rest.size_hint().lower().saturating_add(received as u64) <= self.limit as u64 {
            return Ok(());
        }
        Err(Failure::too_large(format!("the body is over the limit of {} MiB", self.limit >> 20))
            .with_help("send less at once, or raise --max-body"))
    }

    /// Room for `bytes`, if that leaves `spare` bytes free.
    fn room_for(&self, bytes: usize, spare: usize) -> Outcome<Room> {
        let room = Arc::clone(&self.memory).try_acquire_many_owned(bytes as u32);
        room.ok()
            .filter(|_| self.memory.available_permits() >= spare)
            .ok_or_else(|| Failure::overloaded("the server holds too many large requests"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn bodies_share_one_bound_on_memory() {
        let (address, timeout) = (([127, 0, 0, 1], 0).into(), Duration::from_secs(9));
        let reader = Reader::new(&Options { address, token: None, max_body: 10, max_queue: 1, timeout });
        let read = || reader.gather(Request::new("0123456789".into()));
        let mut held = Vec::new();
        for _ in 0..BODIES_IN_MEMORY {
            held.push(read().await.unwrap());
        }
        assert_eq!(read().await.unwrap_err().status, StatusCode::SERVICE_UNAVAILABLE);
        held.pop();
        assert_eq!(read().await.unwrap().0, b"0123456789");
    }
}
