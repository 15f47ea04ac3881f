//! Storing what the engine did in a turn.

use millrace_engine::{Changes, EventKind, RunChanges, Task, TaskAt};
use millrace_pipeline::ids::RunId;
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use crate::{Error, NewRun, Turn, hex, json};

/// A statement with more than this to store may take long.
const LARGE_BYTES: usize = 1 << 20;

/// A JSON array, written as it grows.
pub(crate) struct Rows(Vec<u8>);

/// The parameters of `engine/save`.
#[derive(Default)]
struct Batch {
    runs: Rows,
    run_ids: Vec<Uuid>,
    verdicts: Rows,
    tasks: Rows,
    started: Rows,
    ended: Rows,
    ended_ids: Vec<Uuid>,
    events: Rows,
    cache: Rows,
    webhooks: Rows,
}

impl Turn {
    /// Stores the changes under the next version, which becomes this turn's.
    pub async fn save(&mut self, new_runs: &[NewRun], changes: &Changes) -> Result<(), Error> {
        if changes.is_empty() {
            return Ok(());
        }
        let now = self.head.now.to_string();
        if !new_runs.is_empty() {
            let rows = new_run_rows(new_runs);
            let is_large = rows.len() > LARGE_BYTES;
            let statement = statement!("engine/insert_runs", rows, &now);
            self.execute(if is_large {
                statement.slow()
            } else {
                statement
            })
            .await?;
        }
        self.save_fleet(changes).await?;

        let mut batch = Batch::default();
        changes.runs.iter().for_each(|run| batch.add(run));
        let is_large = batch.tasks.bytes() > LARGE_BYTES;
        self.head.version += 1;
        self.save_expansions(changes).await?;
        let statement = statement!(
            "engine/save",
            self.head.version.cast_signed(),
            now,
            batch.runs.finish(),
            batch.run_ids,
            batch.verdicts.finish(),
            batch.tasks.finish(),
            batch.started.finish(),
            batch.ended.finish(),
            batch.ended_ids,
            batch.events.finish(),
            batch.cache.finish(),
            batch.webhooks.finish(),
        );
        self.execute(if is_large {
            statement.slow()
        } else {
            statement
        })
        .await
    }

    async fn save_expansions(&mut self, changes: &Changes) -> Result<(), Error> {
        let version = self.head.version.cast_signed();
        for run in &changes.runs {
            for (step, expansion) in &run.expansions {
                self.execute(statement!(
                    "engine/insert_expansion",
                    run.spec.id.0,
                    *step as i32,
                    version,
                    json(expansion)
                ))
                .await?;
            }
        }
        Ok(())
    }

    /// Executors and pools change in few turns, so these are not part of the one statement.
    async fn save_fleet(&mut self, changes: &Changes) -> Result<(), Error> {
        if !changes.executors.is_empty() {
            let mut rows = Rows::default();
            for it in &changes.executors {
                rows.push(&json!({"id": it.id, "spec": json(&it.spec), "draining": it.draining, "cordoned": it.cordoned}));
            }
            self.execute(statement!("executors/update", rows.finish()))
                .await?;
        }
        let launched = changes.runs.iter().flat_map(|run| &run.launched);
        let (ids, tokens): (Vec<Uuid>, Vec<String>) =
            launched.map(|it| (it.executor.0, it.token())).unzip();
        if !ids.is_empty() {
            self.execute(statement!("executors/launch", ids, tokens))
                .await?;
        }
        if !changes.revoked.is_empty() {
            let ids: Vec<Uuid> = changes.revoked.iter().map(|id| id.0).collect();
            self.execute(statement!("executors/revoke", ids)).await?;
        }
        if !changes.pools.is_empty() {
            let (names, limits): (Vec<String>, Vec<Option<i64>>) = changes
                .pools
                .iter()
                .map(|(name, limit)| (name.clone(), limit.map(i64::from)))
                .unzip();
            self.execute(statement!("engine/save_pools", names, limits))
                .await?;
        }
        Ok(())
    }
}

impl Batch {
    fn add(&mut self, run: &RunChanges) {
        let (id, status) = (run.spec.id, &run.status);
        self.run_ids.push(id.0);
        self.runs.push(&json!({"id": id, "state": status.state, "status": json(status), "finished_at": status.finished_at}));
        for (step, verdict) in &run.verdicts {
            self.verdicts
                .push(&json!({"run_id": id, "step": step, "verdict": verdict.as_ref().map(json)}));
        }
        for (at, task) in &run.tasks {
            self.tasks.push_task(id, *at, task);
        }
        for start in &run.started {
            self.started.push(&json!({
                "id": start.id, "run_id": id, "step": start.at.step, "step_name": run.spec.plan.steps[start.at.step].name,
                "item": start.at.item, "number": start.number, "rank": start.rank,
                "executor_id": start.executor, "executor_name": start.executor_name,
            }));
        }
        for end in &run.ended {
            self.ended_ids.push(end.id.0);
            let (failure, usage) = (end.failure.as_ref().map(json), end.usage.as_ref().map(json));
            self.ended
                .push(&json!({"id": end.id, "failure": failure, "usage": usage}));
        }
        for event in &run.events {
            self.events
                .push(&json!({"run_id": id, "id": event.id, "event": json(event)}));
            if let (EventKind::RunEnded, Some(webhook)) = (event.kind, &run.spec.plan.webhook) {
                self.webhooks
                    .push(&json!({"run_id": id, "event": event.id, "url": webhook.url}));
            }
        }
        for entry in &run.cache {
            let (output, objects) = (json(&entry.output), hex(entry.output.objects()));
            self.cache.push(
                &json!({"store": run.spec.store, "key": entry.key, "output": output, "objects": objects}),
            );
        }
    }
}

fn new_run_rows(runs: &[NewRun]) -> String {
    let mut rows = Rows::default();
    for run in runs {
        let (key, digest) = run.idempotency.clone().unzip();
        rows.push(&json!({
            "id": run.spec.id, "pipeline": run.spec.plan.name, "scheduled_for": run.scheduled_for,
            "submitted_by": run.submitted_by, "retry_of": run.retry_of, "idempotency_key": key, "request_digest": digest,
            "spec": json(&run.spec), "request": json(&run.request), "objects": run.spec.objects(),
        }));
    }
    rows.finish()
}

impl Default for Rows {
    fn default() -> Self {
        Self(b"[".to_vec())
    }
}

impl Rows {
    fn push(&mut self, row: &impl Serialize) {
        if self.0.len() > 1 {
            self.0.push(b',');
        }
        serde_json::to_writer(&mut self.0, row).expect("writing to memory does not fail");
    }

    pub(crate) fn push_task(&mut self, run: RunId, at: TaskAt, task: &Task) {
        let objects = hex(task.output.iter().flat_map(|output| output.objects()));
        self.push(
            &json!({"run_id": run, "step": at.step, "item": at.item, "task": json(task), "objects": objects}),
        );
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn finish(mut self) -> String {
        self.0.push(b']');
        String::from_utf8(self.0).expect("JSON is UTF-8")
    }
}
