//! Storing what the engine did in a turn.

use std::sync::Arc;

use jiff::Timestamp;
use millrace_contract::Digest;
use millrace_engine::{Changes, EventKind, RunChanges, RunSpec, Task, TaskAt};
use millrace_pipeline::ids::{AttemptId, RunId};
use serde_json::{Value, json};

use crate::{Db, Error, Execute, Request, Turn, json, parameter::Parameter};

/// A statement with more than this to store may take long.
const LARGE_BYTES: usize = 1 << 20;

/// What is stored of a run beside the engine's own state.
pub struct NewRun {
    pub spec: Arc<RunSpec>,
    pub request: Request,
    pub submitted_by: String,
    pub scheduled_for: Option<Timestamp>,
    pub retry_of: Option<RunId>,
    /// An idempotency key, and the digest of the request that it came with.
    pub idempotency: Option<(String, Digest)>,
}

impl Turn {
    /// Stores the changes under the next version, which becomes this turn's.
    pub async fn save(&mut self, new_runs: &[NewRun], changes: &Changes) -> Result<(), Error> {
        if changes.is_empty() {
            return Ok(());
        }
        self.head.version += 1;
        if !new_runs.is_empty() {
            self.insert_runs(new_runs).await?;
        }
        self.save_fleet(changes).await?;

        let mut batch = Batch::default();
        for run in &changes.runs {
            self.insert_expansions(run).await?;
            batch.add_run(run);
            batch.add_attempts(run);
        }
        let is_large = batch.tasks.bytes() > LARGE_BYTES;
        let mut statement = statement!(
            "engine/save",
            version = self.head.version,
            now = self.head.now,
            runs = batch.runs,
            run_ids = batch.run_ids,
            verdicts = batch.verdicts,
            tasks = batch.tasks,
            started = batch.started,
            ended = batch.ended,
            ended_ids = batch.ended_ids,
            events = batch.events,
            cache = batch.cache,
            webhooks = batch.webhooks,
        );
        if is_large {
            statement = statement.slow();
        }
        self.execute(statement).await
    }

    async fn insert_runs(&mut self, new_runs: &[NewRun]) -> Result<(), Error> {
        let mut runs = Rows::default();
        for run in new_runs {
            let (key, digest) = run.idempotency.clone().unzip();
            runs.push(json!({
                "id": run.spec.id,
                "pipeline": run.spec.plan.name,
                "scheduled_for": run.scheduled_for,
                "submitted_by": run.submitted_by,
                "retry_of": run.retry_of,
                "idempotency_key": key,
                "request_digest": digest,
                "spec": json(&run.spec),
                "request": json(&run.request),
                "objects": run.spec.objects(),
            }));
        }
        let is_large = runs.bytes() > LARGE_BYTES;
        let mut statement = statement!("engine/insert_runs", runs, now = self.head.now);
        if is_large {
            statement = statement.slow();
        }
        self.execute(statement).await
    }

    /// A sweep is one row of its axes and pairings, and a task gets its own row once it changes. So
    /// a step gets all its tasks in one commit, without a quarter of a million inserts.
    async fn insert_expansions(&mut self, run: &RunChanges) -> Result<(), Error> {
        for (step, expansion) in &run.expansions {
            let statement = statement!(
                "engine/insert_expansion",
                run = run.spec.id,
                step = *step as i32,
                version = self.head.version,
                expansion = json(expansion),
            );
            self.execute(statement).await?;
        }
        Ok(())
    }

    /// Executors and pools change in few turns, so these are not part of the one statement.
    async fn save_fleet(&mut self, changes: &Changes) -> Result<(), Error> {
        if !changes.executors.is_empty() {
            let mut executors = Rows::default();
            for executor in &changes.executors {
                executors.push(json!({
                    "id": executor.id,
                    "spec": json(&executor.spec),
                    "draining": executor.draining,
                    "cordoned": executor.cordoned,
                }));
            }
            let update = statement!("executors/update", executors);
            self.execute(update).await?;
        }
        let launches = changes.runs.iter().flat_map(|run| &run.launched);
        let (executors, tokens): (Vec<_>, Vec<_>) = launches
            .map(|launch| (launch.executor, launch.token()))
            .unzip();
        if !executors.is_empty() {
            let launch = statement!("executors/launch", executors, tokens);
            self.execute(launch).await?;
        }
        if !changes.revoked.is_empty() {
            let revoke = statement!("executors/revoke", executors = &changes.revoked[..]);
            self.execute(revoke).await?;
        }
        if !changes.pools.is_empty() {
            let (names, limits): (Vec<_>, Vec<_>) = changes.pools.clone().into_iter().unzip();
            let save = statement!("engine/save_pools", names, limits);
            self.execute(save).await?;
        }
        Ok(())
    }
}

impl Db {
    /// Stores a large fork's tasks ahead of their run, outside the engine's lock. Nothing sees them
    /// until the run is stored, and if it never is, [`Db::purge_runs`] removes them.
    pub async fn stage_tasks(&self, run: RunId, mut left: &[(TaskAt, Task)]) -> Result<(), Error> {
        while !left.is_empty() {
            let mut tasks = Rows::default();
            while tasks.bytes() < LARGE_BYTES
                && let Some((at, task)) = left.split_off_first()
            {
                tasks.push(task_row(run, *at, task));
            }
            let statement = statement!("retention/stage_tasks", run, tasks);
            self.execute(statement).await?;
        }
        Ok(())
    }
}

/// The parameters of `engine/save`.
#[derive(Default)]
struct Batch {
    runs: Rows,
    run_ids: Vec<RunId>,
    verdicts: Rows,
    tasks: Rows,
    started: Rows,
    ended: Rows,
    ended_ids: Vec<AttemptId>,
    events: Rows,
    cache: Rows,
    webhooks: Rows,
}

impl Batch {
    fn add_run(&mut self, run: &RunChanges) {
        let id = run.spec.id;
        self.run_ids.push(id);
        self.runs.push(json!({
            "id": id,
            "state": run.status.state,
            "status": json(&run.status),
            "finished_at": run.status.finished_at,
        }));
        for (step, verdict) in &run.verdicts {
            let row = json!({"run_id": id, "step": step, "verdict": verdict.as_ref().map(json)});
            self.verdicts.push(row);
        }
        for (at, task) in &run.tasks {
            self.tasks.push(task_row(id, *at, task));
        }
        for event in &run.events {
            let row = json!({"run_id": id, "id": event.id, "event": json(event)});
            self.events.push(row);
            if let (EventKind::RunEnded, Some(webhook)) = (event.kind, &run.spec.plan.webhook) {
                let row = json!({"run_id": id, "event": event.id, "url": webhook.url});
                self.webhooks.push(row);
            }
        }
        for entry in &run.cache {
            self.cache.push(json!({
                "store": run.spec.store,
                "key": entry.key,
                "output": json(&entry.output),
                "objects": Vec::from_iter(entry.output.objects()),
            }));
        }
    }

    fn add_attempts(&mut self, run: &RunChanges) {
        for start in &run.started {
            self.started.push(json!({
                "id": start.id,
                "run_id": run.spec.id,
                "step": start.at.step,
                "step_name": run.spec.plan.steps[start.at.step].name,
                "item": start.at.item,
                "number": start.number,
                "rank": start.rank,
                "executor_id": start.executor,
                "executor_name": start.executor_name,
            }));
        }
        for end in &run.ended {
            self.ended_ids.push(end.id);
            self.ended.push(json!({
                "id": end.id,
                "failure": end.failure.as_ref().map(json),
                "usage": end.usage.as_ref().map(json),
            }));
        }
    }
}

fn task_row(run: RunId, TaskAt { step, item }: TaskAt, task: &Task) -> Value {
    let objects = Vec::from_iter(task.output.iter().flat_map(|output| output.objects()));
    json!({"run_id": run, "step": step, "item": item, "task": json(task), "objects": objects})
}

/// A JSON array, written as it grows. Each table's is a parameter of its own, since Postgres limits
/// the size of one value.
#[derive(Default)]
struct Rows(Vec<u8>);

impl Rows {
    fn push(&mut self, row: Value) {
        self.0.push(if self.0.is_empty() { b'[' } else { b',' });
        serde_json::to_writer(&mut self.0, &row).expect("writing to memory does not fail");
    }

    fn bytes(&self) -> usize {
        self.0.len()
    }
}

impl Parameter for Rows {
    type Sql = String;

    fn into_sql(self) -> String {
        let rows = String::from_utf8(self.0).expect("JSON is UTF-8");
        let end = if rows.is_empty() { "[]" } else { "]" };
        rows + end
    }
}
