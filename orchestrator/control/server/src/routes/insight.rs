//! Where a run's time went, and where a running step is now.

use std::{collections::HashMap, time::Duration};

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use millrace_api::{AttemptId, ExecutorId, ProfileFormat, ProfileQuery, StackDump, StackQuery};
use millrace_db::{AttemptCursor, ProfiledAttempt};
use millrace_engine::Run;
use millrace_profile::Profile;
use tokio::time::Instant;

use super::prelude::*;
use crate::views::RunView;

/// A flame graph's script may run, but with none of this server's rights.
const FLAME_GRAPH_POLICY: &str = "sandbox allow-scripts allow-modals; default-src 'none'; \
                                  script-src 'unsafe-inline'; style-src 'unsafe-inline'";

const PROFILES_AT_ONCE: u32 = 250;
/// Of a wider sweep, the first running tasks are shown.
const MAX_DUMPS: usize = 16;
/// Executors look for questions once a second.
const DUMP_WAIT: Duration = Duration::from_secs(10);
const DUMP_POLL: Duration = Duration::from_millis(100);

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_profile))
        .routes(routes!(get_stacks))
        .routes(routes!(stack_requests))
}

/// A run's wall-clock profile
///
/// The attempts' profiles, merged under their steps' names, with the time that they waited to start.
#[utoipa::path(get, path = "/runs/{id}/profile", tag = "runs", security(("token" = ["viewer"])),
    params(RunPath, ProfileQuery),
    responses((status = 200, description = "Folded stacks, or a flame graph.",
        content((String = "text/plain"), (String = "image/svg+xml")))))]
async fn get_profile(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Query(query): Query<ProfileQuery>,
) -> Result<Response> {
    let view = RunView::load(&app, id).await?;
    let step = match &query.step {
        Some(name) => Some(view.find_step(name)? as i32),
        None => None,
    };
    let mut merged = Merged {
        run: view.run,
        created_at: view.header.created_at,
        only_rank: query.rank.map(i32::from),
        profile: Profile::default(),
        last: None,
        inputs_ended: HashMap::new(),
    };
    loop {
        let after = merged.last.map_or([-1; 4], |(cursor, _)| cursor);
        let attempts = app.db.profiles(id, step, after, PROFILES_AT_ONCE).await?;
        if attempts.is_empty() {
            break;
        }
        let merging = app.blocking(move |_| {
            for attempt in &attempts {
                merged.add_wait(attempt);
                merged.add_work(attempt);
            }
            merged
        });
        merged = merging.await?;
    }

    Ok(match query.format {
        ProfileFormat::Folded => merged.profile.folded().into_response(),
        ProfileFormat::Svg => {
            let title = format!("{}, run {id}", view.header.pipeline);
            let svg = app.blocking(move |_| merged.profile.svg(&title)).await?;
            let headers = [
                (header::CONTENT_TYPE, "image/svg+xml"),
                (header::CONTENT_SECURITY_POLICY, FLAME_GRAPH_POLICY),
            ];
            (headers, svg).into_response()
        }
    })
}

/// The profiles of a run's attempts, added in the order of their cursors.
struct Merged {
    run: Run,
    created_at: Timestamp,
    only_rank: Option<i32>,
    profile: Profile,
    /// The last attempt, and when it ended.
    last: Option<(AttemptCursor, Timestamp)>,
    /// For each step, when the tasks that it depends on ended, in order.
    inputs_ended: HashMap<usize, Vec<Timestamp>>,
}

impl Merged {
    /// Adds the time before the attempt started.
    fn add_wait(&mut self, attempt: &ProfiledAttempt) {
        let cursor = [attempt.step, attempt.item, attempt.number, attempt.rank];
        let (wait, since) = match self.last.replace((cursor, attempt.until)) {
            // A gang's ranks all waited together.
            _ if attempt.rank > 0 => return,
            Some(([step, item, ..], ended)) if step == attempt.step && item == attempt.item => {
                ("[waiting to retry]", ended)
            }
            _ => ("[queued]", self.ready_at(attempt)),
        };
        let step = &*self.run.spec.plan.steps[attempt.step as usize].name;
        let waited = between(since, attempt.started_at);
        self.profile.add_time(&[step, wait], waited);
    }

    fn add_work(&mut self, attempt: &ProfiledAttempt) {
        let rank = format!("[rank {}]", attempt.rank);
        let mut frames = vec![&*self.run.spec.plan.steps[attempt.step as usize].name];
        if attempt.rank >= 0 {
            if self.only_rank.is_some_and(|only| only != attempt.rank) {
                return;
            }
            frames.push(&rank);
        }
        if let Some(folded) = &attempt.profile {
            self.profile.add(&frames, &Profile::parse(folded));
        } else {
            frames.push("[not sampled]");
            let took = between(attempt.started_at, attempt.until);
            self.profile.add_time(&frames, took);
        }
    }

    /// When the last task before it ended that its step depends on.
    fn ready_at(&mut self, attempt: &ProfiledAttempt) -> Timestamp {
        let step = attempt.step as usize;
        let ended = self.inputs_ended.entry(step).or_insert_with(|| {
            let inputs = self.run.dependencies(step).iter();
            let tasks = inputs.flat_map(|&input| self.run.tasks(input));
            let mut ended: Vec<Timestamp> = tasks.filter_map(|task| task.finished_at).collect();
            ended.sort_unstable();
            ended
        });
        let before = ended.partition_point(|end| *end <= attempt.started_at);
        *ended[..before].last().unwrap_or(&self.created_at)
    }
}

fn between(from: Timestamp, to: Timestamp) -> Duration {
    Duration::try_from(to.duration_since(from)).unwrap_or_default()
}

/// Where a running step is now
///
/// Asks the executors of its running tasks, at most 16, and waits up to ten seconds for them.
#[utoipa::path(get, path = "/runs/{id}/steps/{step}/stacks", tag = "runs",
    security(("token" = ["viewer"])), params(RunPath, StepPath, StackQuery),
    responses((status = 200, body = Vec<StackDump>,
        description = "One for each running task or rank.")))]
async fn get_stacks(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Path(StepPath { step: name }): Path<StepPath>,
    Query(StackQuery { item, rank }): Query<StackQuery>,
) -> Reply<Vec<StackDump>> {
    let view = RunView::load(&app, id).await?;
    let step = view.find_step(&name)?;
    let mut attempts = Vec::new();
    for (at, attempt, _) in view.run.running() {
        let gang = view.run.task(at).gang.as_ref();
        let its_rank = || gang?.rank_of(attempt);
        if attempts.len() < MAX_DUMPS
            && at.step == step
            && item.is_none_or(|item| item as usize == at.item)
            && rank.is_none_or(|rank| its_rank() == Some(rank.into()))
        {
            attempts.push(attempt);
        }
    }
    if attempts.is_empty() {
        let state = view.run.step_state(step).name();
        let mut detail = format!("step `{name}` is not running: the step's state is {state}");
        if let Some(item) = item {
            detail = format!("task {item} of {detail}");
        }
        if let Some(rank) = rank {
            detail = format!("rank {rank} of {detail}");
        }
        return Err(ApiError::conflict(detail));
    }

    app.db.ask_for_stacks(&attempts).await?;
    let deadline = Instant::now() + DUMP_WAIT;
    loop {
        tokio::time::sleep(DUMP_POLL).await;
        let dumps = app.db.stacks(&attempts).await?;
        if dumps.is_empty() {
            let detail = format!("step `{name}` ended before it could answer");
            return Err(ApiError::conflict(detail));
        }
        if Instant::now() > deadline || dumps.iter().all(|dump| dump.stacks.is_some()) {
            return Ok(Json(dumps));
        }
    }
}

/// The attempts whose stacks are wanted
///
/// The executor sends them with its next logs.
#[utoipa::path(get, path = "/executors/{id}/stack-requests", tag = "executors",
    security(("token" = ["executor"])), params(("id" = ExecutorId, Path)),
    responses((status = 200, body = Vec<AttemptId>, description = "Usually none.")))]
async fn stack_requests(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Path(id): Path<ExecutorId>,
) -> Reply<Vec<AttemptId>> {
    Ok(Json(app.db.stacks_wanted(id, caller.own_token()).await?))
}
