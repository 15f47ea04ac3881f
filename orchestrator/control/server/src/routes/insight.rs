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

use super::{
    prelude::*,
    runs::{NamedRun, RunPath},
    tasks::StepPath,
};
use crate::{
    auth::{AnExecutor, Viewer},
    views::RunView,
};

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
#[utoipa::path(get, path = "/runs/{id}/profile", tag = "runs", security(("token" = ["viewer"])), params(RunPath, ProfileQuery),
    responses((status = 200, description = "Folded stacks, or a flame graph.", content((String = "text/plain"), (String = "image/svg+xml")))))]
async fn get_profile(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Query(query): Query<ProfileQuery>,
) -> Result<Response, ApiError> {
    let view = RunView::load(&app, id).await?;
    let step = query
        .step
        .as_deref()
        .map(|name| view.find_step(name))
        .transpose()?
        .map(|step| step as i32);
    let summary = view.whole().summary;
    let mut merged = Merged {
        run: view.run,
        created_at: summary.created_at,
        only_rank: query.rank,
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
        merged = app
            .blocking(move |_| attempts.iter().fold(merged, Merged::with))
            .await?;
    }

    Ok(match query.format {
        ProfileFormat::Folded => merged.profile.folded().into_response(),
        ProfileFormat::Svg => {
            let title = format!("{}, run {id}", summary.pipeline);
            let svg = app.blocking(move |_| merged.profile.svg(&title)).await?;
            // Its script may run, but with none of this server's rights.
            let policy = "sandbox allow-scripts allow-modals; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'";
            (
                [
                    (header::CONTENT_TYPE, "image/svg+xml"),
                    (header::CONTENT_SECURITY_POLICY, policy),
                ],
                svg,
            )
                .into_response()
        }
    })
}

struct Merged {
    run: Run,
    created_at: Timestamp,
    only_rank: Option<u16>,
    profile: Profile,
    /// The last attempt, and when it ended.
    last: Option<(AttemptCursor, Timestamp)>,
    /// For each step, when the tasks that it depends on ended, in order.
    inputs_ended: HashMap<usize, Vec<Timestamp>>,
}

impl Merged {
    fn with(mut self, attempt: &ProfiledAttempt) -> Self {
        let between = |from: Timestamp, to: Timestamp| {
            Duration::try_from(to.duration_since(from)).unwrap_or_default()
        };
        let waited = match self.last {
            // A gang's ranks all waited together.
            _ if attempt.rank > 0 => None,
            Some(([step, item, ..], ended)) if [step, item] == [attempt.step, attempt.item] => {
                Some(("[waiting to retry]", ended))
            }
            _ => Some(("[queued]", self.ready_at(attempt))),
        };
        self.last = Some((
            [attempt.step, attempt.item, attempt.number, attempt.rank],
            attempt.until,
        ));
        let step = &*self.run.spec.plan.steps[attempt.step as usize].name;
        if let Some((wait, since)) = waited {
            self.profile
                .add_time(&[step, wait], between(since, attempt.started_at));
        }

        let (rank, mut frames) = (format!("[rank {}]", attempt.rank), vec![step]);
        if attempt.rank >= 0 {
            if self
                .only_rank
                .is_some_and(|only| i32::from(only) != attempt.rank)
            {
                return self;
            }
            frames.push(&rank);
        }
        match &attempt.profile {
            Some(folded) => self.profile.add(&frames, &Profile::parse(folded)),
            None => {
                frames.push("[not sampled]");
                self.profile
                    .add_time(&frames, between(attempt.started_at, attempt.until));
            }
        }
        self
    }

    /// When the last task before it ended that its step depends on.
    fn ready_at(&mut self, attempt: &ProfiledAttempt) -> Timestamp {
        let (run, step) = (&self.run, attempt.step as usize);
        let ended = self.inputs_ended.entry(step).or_insert_with(|| {
            let tasks = run
                .dependencies(step)
                .iter()
                .flat_map(|&input| run.tasks(input));
            let mut ended: Vec<Timestamp> = tasks.filter_map(|task| task.finished_at).collect();
            ended.sort_unstable();
            ended
        });
        ended[..ended.partition_point(|end| *end <= attempt.started_at)]
            .last()
            .copied()
            .unwrap_or(self.created_at)
    }
}

/// Where a running step is now
///
/// Asks the executors of its running tasks, at most 16, and waits up to ten seconds for them.
#[utoipa::path(get, path = "/runs/{id}/steps/{step}/stacks", tag = "runs", security(("token" = ["viewer"])),
    params(RunPath, StepPath, StackQuery), responses((status = 200, body = Vec<StackDump>, description = "One for each running task or rank.")))]
async fn get_stacks(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Path(StepPath { step: name }): Path<StepPath>,
    Query(StackQuery { item, rank }): Query<StackQuery>,
) -> Reply<Vec<StackDump>> {
    let view = RunView::load(&app, id).await?;
    let step = view.find_step(&name)?;
    let running = view
        .run
        .running()
        .filter(|(at, ..)| at.step == step && item.is_none_or(|item| item as usize == at.item))
        .filter(|&(at, attempt, _)| {
            let rank_of = || view.run.task(at).gang.as_ref()?.rank_of(attempt);
            rank.is_none_or(|rank| rank_of() == Some(rank.into()))
        });
    let attempts: Vec<AttemptId> = running
        .map(|(_, attempt, _)| attempt)
        .take(MAX_DUMPS)
        .collect();
    if attempts.is_empty() {
        let state = view.run.step_state(step).name();
        let task = item
            .map(|item| format!("task {item} of "))
            .unwrap_or_default();
        let rank = rank
            .map(|rank| format!("rank {rank} of "))
            .unwrap_or_default();
        return Err(ApiError::conflict(format!(
            "{rank}{task}step `{name}` is not running: the step's state is {state}"
        )));
    }

    app.db.ask_for_stacks(&attempts).await?;
    let deadline = Instant::now() + DUMP_WAIT;
    loop {
        tokio::time::sleep(DUMP_POLL).await;
        let dumps = app.db.stacks(&attempts).await?;
        if dumps.is_empty() {
            return Err(ApiError::conflict(format!(
                "step `{name}` ended before it could answer"
            )));
        }
        if Instant::now() > deadline || dumps.iter().all(|dump| dump.stacks.is_some()) {
            return Ok(Json(dumps));
        }
    }
}

/// The attempts whose stacks are wanted
///
/// The executor sends them with its next logs.
#[utoipa::path(get, path = "/executors/{id}/stack-requests", tag = "executors", security(("token" = ["executor"])),
    params(("id" = ExecutorId, Path)), responses((status = 200, body = Vec<AttemptId>, description = "Usually none.")))]
async fn stack_requests(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Path(id): Path<ExecutorId>,
) -> Reply<Vec<AttemptId>> {
    Ok(Json(app.db.stacks_wanted(id, caller.own_token()).await?))
}
