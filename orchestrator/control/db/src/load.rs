//! Putting runs together from their rows.
//!
//! Each task has a row, so a run is never rewritten as one document, and no value nears Postgres's
//! limit of 1 GB. Rows carry the version that wrote them, so a server reads only what is new.

use std::{collections::BTreeMap, sync::Arc};

use millrace_engine::{Expansion, Run, RunSpec, RunStatus, Stored, Task, TaskAt, Verdict};
use millrace_pipeline::{ids::RunId, plan::StepIndex};
use serde::Deserialize;
use sqlx::postgres::PgRow;

use crate::{Db, Error, Execute, Head, RunHeader, Statement, Turn, statement::decode};

/// Older than any row.
const EVER: i64 = -1;

pub type Runs = BTreeMap<RunId, Run>;

/// A row of `engine/load_runs`.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    Status(Box<RunStatus>),
    Spec(Arc<RunSpec>),
    Verdict(StepIndex, Option<Verdict>),
    Expansion(StepIndex, Expansion),
    Task(StepIndex, usize, Box<Task>),
}

impl Db {
    /// Any run, live or ended.
    pub async fn run(&self, id: RunId) -> Result<Option<Run>, Error> {
        match self.run_header(id).await? {
            Some(header) => self.run_of(&header).await,
            None => Ok(None),
        }
    }

    /// The run as it is at one instant, which may be later than the header's.
    pub async fn run_of(&self, header: &RunHeader) -> Result<Option<Run>, Error> {
        let _permit = if header.status.is_large() {
            Some(self.large_runs.acquire().await)
        } else {
            None
        };
        let rows = self.rows(load([(header.id, EVER)])).await?;
        Ok(restore(rows).await?.remove(&header.id))
    }

    /// The live runs, at least as new as the head. It takes no lock, so it may take as long as it
    /// needs, and [`Turn::catch_up`] then has little to do.
    pub async fn live_runs(&self) -> Result<(Head, Runs), Error> {
        let head = self.head().await?;
        let live: Vec<(RunId, u64)> = self.engine.all(statement!("engine/live_runs")).await?;
        if live.is_empty() {
            return Ok((head, Runs::new()));
        }
        let statement = load(live.into_iter().map(|(id, _)| (id, EVER)));
        let rows = self.engine.rows(statement).await?;
        Ok((head, restore(rows).await?))
    }
}

impl Turn {
    /// Brings `runs`, which were all the live runs at version `since`, up to date.
    pub async fn catch_up(&mut self, runs: &mut Runs, since: u64) -> Result<(), Error> {
        let live: BTreeMap<RunId, u64> = self.all(statement!("engine/live_runs")).await?;
        runs.retain(|id, _| live.contains_key(id));
        let mut wanted = Vec::new();
        for (id, version) in live {
            if !runs.contains_key(&id) {
                wanted.push((id, EVER));
            } else if version > since {
                wanted.push((id, since.cast_signed()));
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        apply(self.rows(load(wanted)).await?, runs)
    }
}

/// Each run's rows that are newer than its version.
fn load(wanted: impl IntoIterator<Item = (RunId, i64)>) -> Statement {
    let (runs, versions): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
    statement!("engine/load_runs", runs, versions).slow()
}

/// A large run would hold up a thread that serves requests.
async fn restore(rows: Vec<PgRow>) -> Result<Runs, Error> {
    let restoring = tokio::task::spawn_blocking(move || {
        let mut runs = Runs::new();
        apply(rows, &mut runs)?;
        Ok(runs)
    });
    let restored = restoring.await;
    restored.map_err(|error| Error::Internal(error.to_string()))?
}

fn apply(rows: Vec<PgRow>, runs: &mut Runs) -> Result<(), Error> {
    let mut loaded = BTreeMap::<RunId, (Option<Arc<RunSpec>>, Stored)>::new();
    for row in rows {
        let (id, part) = decode(row)?;
        let (spec, stored) = loaded.entry(id).or_default();
        match part {
            Part::Status(status) => stored.status = *status,
            Part::Spec(found) => *spec = Some(found),
            Part::Verdict(step, verdict) => stored.verdicts.push((step, verdict)),
            Part::Expansion(step, expansion) => stored.expansions.push((step, expansion)),
            Part::Task(step, item, task) => stored.tasks.push((TaskAt { step, item }, *task)),
        }
    }
    for (id, (spec, mut stored)) in loaded {
        stored.tasks.sort_by_cached_key(|(at, _)| *at);
        match (runs.get_mut(&id), spec) {
            (Some(run), _) => run.catch_up(stored),
            (None, Some(spec)) => drop(runs.insert(id, Run::restore(spec, stored))),
            (None, None) => return Err(Error::Internal(format!("run {id} has no spec"))),
        }
    }
    Ok(())
}
