//! Following a run: its events and its log.

use std::{convert::Infallible, time::Duration};

use axum::{
    http::HeaderMap,
    response::sse::{self, KeepAlive, Sse},
};
use futures_util::{Stream, StreamExt, stream};
use millrace_api::{Event, LogFilter, Logs};
use millrace_pipeline::ids::RunId;
use serde::Deserialize;
use tokio::time::Instant;
use utoipa::IntoParams;

use super::{prelude::*, tasks::check_exists};
use crate::{
    extract::{page_size, wait_time},
    news::{Subscription, Topic},
};

const EVENTS_AT_ONCE: u32 = 1000;
const DEFAULT_LINES: u32 = 1000;

/// A stream ends after this long and the client resumes it, which checks its token again.
const LONGEST_STREAM: Duration = Duration::from_secs(3600);

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(stream_events))
        .routes(routes!(get_logs))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct After {
    /// As `Last-Event-ID`, for a first connection from a browser, which cannot set that header.
    after: Option<u64>,
}

/// One server-sent event, for the OpenAPI document.
#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "only described")]
struct Frame {
    /// The event's number.
    id: String,
    /// An `Event`.
    #[schema(content_media_type = "application/json")]
    data: String,
}

/// Stream a run's events
///
/// Server-sent events, each with its number as the id and an `Event` as JSON data. The stream ends after the run has.
#[utoipa::path(get, path = "/runs/{id}/events", tag = "runs", security(("token" = ["viewer"])),
    params(RunPath, After,
        ("Last-Event-ID" = Option<u64>, Header, description = "Resume after this event.")),
    responses((status = 200, body = Frame, content_type = "text/event-stream",
        description = "The events.")))]
async fn stream_events(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Query(After { after }): Query<After>,
    headers: HeaderMap,
) -> Result<Sse<impl Stream<Item = Result<sse::Event, Infallible>>>> {
    let mut after = after.unwrap_or(0);
    if let Some(last_seen) = headers.get("Last-Event-ID") {
        let number = last_seen.to_str().unwrap_or_default().parse();
        after =
            number.map_err(|_| ApiError::bad_request("Last-Event-ID must be an event's number"))?;
    }
    app.run_header(id).await?;

    let follower = Follower {
        news: app.news.subscribe(id, Topic::Events),
        app,
        id,
        after,
        deadline: Instant::now() + LONGEST_STREAM,
    };
    let batches = stream::unfold(follower, async |mut follower| {
        Some((follower.next().await?, follower))
    });
    let frames = batches.flat_map(stream::iter).map(|event: Event| {
        let frame = sse::Event::default().id(event.id.to_string());
        Ok(frame.json_data(&event).unwrap_or_default())
    });
    Ok(Sse::new(frames).keep_alive(KeepAlive::default()))
}

struct Follower {
    app: App,
    id: RunId,
    after: u64,
    news: Subscription,
    deadline: Instant,
}

impl Follower {
    /// `None` at the run's end, and on an error, after which the client resumes.
    async fn next(&mut self) -> Option<Vec<Event>> {
        let db = &self.app.db;
        loop {
            let status = db.run_header(self.id).await.ok()??.status;
            if status.last_event > self.after {
                let events = db.events(self.id, self.after, EVENTS_AT_ONCE).await.ok()?;
                self.after = events.last()?.id;
                return Some(events);
            }
            if status.state.has_ended() || !self.news.wait(self.deadline).await {
                return None;
            }
        }
    }
}

/// Read a run's log
#[utoipa::path(get, path = "/runs/{id}/logs", tag = "runs", security(("token" = ["viewer"])),
    params(RunPath, LogFilter),
    responses((status = 200, body = Logs, description = "The lines that match.")))]
async fn get_logs(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Query(filter): Query<LogFilter>,
) -> Reply<Logs> {
    let limit = page_size(filter.limit.or(Some(DEFAULT_LINES)))? as usize;
    let deadline = Instant::now() + wait_time(filter.wait_ms)?;
    let after = filter.after.unwrap_or(0);
    if filter.step.is_some() && after == 0 && filter.before.is_none() {
        check_exists(&app, id, filter.step.as_deref()).await?;
    }
    let mut news = app.news.subscribe(id, Topic::Logs);
    loop {
        // Read first: an attempt's lines are all stored before its result is.
        let ended = app.run_header(id).await?.status.state.has_ended();
        let (lines, complete) = app.db.log_lines(id, &filter, limit).await?;
        if !lines.is_empty() || ended || !news.wait(deadline).await {
            let next = lines.last().map_or(after, |line| line.id);
            let done = ended && filter.before.is_none() && (complete || filter.tail == Some(true));
            return Ok(Json(Logs { lines, next, done }));
        }
    }
}
