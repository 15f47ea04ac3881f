//! The transaction in which the engine changes. One server has a turn at a time.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use millrace_core::{
    engine::{Run, RunSpec, RunStatus, Task, TaskAt, Verdict},
    ids::RunId,
    plan::StepIndex,
};
use millrace_step::Digest;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    Db, Error, Request,
    connection::{Statement, decode},
    pool::Loan,
};

/// Holds the engine's lock. Dropping it rolls back.
pub struct Turn {
    loan: Loan,
    pub head: Head,
}

/// How far the engine has got, and the time by the database's clock.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Head {
    pub version: u64,
    pub now: Timestamp,
    /// When this Postgres started. Versions are comparable only while it stays the same.
    pub booted_at: Timestamp,
}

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

#[derive(Deserialize)]
pub(crate) struct StoredRun {
    id: RunId,
    status: RunStatus,
    spec: Option<Arc<RunSpec>>,
    verdicts: Vec<(StepIndex, Option<Verdict>)>,
    tasks: Vec<(StepIndex, usize, Task)>,
}

impl Db {
    /// Waits for the engine's lock.
    pub async fn turn(&self) -> Result<Turn, Error> {
        let mut loan = self.engine.start(Statement::new("begin")).await?.loan;
        let head = only(decode(loan.connection.rows(statement!("engine/lock")).await?)?)?;
        Ok(Turn { loan, head })
    }

    /// Whether there is anything new, without the lock.
    pub async fn head(&self) -> Result<Head, Error> {
        only(decode(self.engine.start(statement!("engine/head")).await?.finish())?)
    }

    /// As [`Db::head`], but without getting in the engine's way.
    pub async fn now(&self) -> Result<Timestamp, Error> {
        Ok(only::<Head>(self.all(statement!("engine/head")).await?)?.now)
    }
}

impl Turn {
    /// Brings `runs`, which were all the live runs at version `since`, up to date.
    pub async fn catch_up(&mut self, runs: &mut BTreeMap<RunId, Run>, since: u64) -> Result<(), Error> {
        let live: BTreeMap<RunId, u64> =
            self.all::<(RunId, u64)>(statement!("engine/live_runs")).await?.into_iter().collect();
        runs.retain(|id, _| live.contains_key(id));
        let changed = live.iter().filter(|(id, version)| **version > since || !runs.contains_key(id));
        let (ids, versions): (Vec<_>, Vec<_>) = changed
            .map(|(id, _)| (id.0, if runs.contains_key(id) { since.cast_signed() } else { -1 }))
            .unzip();
        if ids.is_empty() {
            return Ok(());
        }
        for stored in self.all::<StoredRun>(statement!("engine/load_runs", ids, versions).slow()).await? {
            match runs.get_mut(&stored.id) {
                Some(run) => run.catch_up(stored.status, stored.verdicts, positioned(stored.tasks)),
                None => drop(runs.insert(stored.id, stored.restore()?)),
            }
        }
        Ok(())
    }

    /// Any run, live or ended.
    pub async fn run(&mut self, id: RunId) -> Result<Option<Run>, Error> {
        self.first::<StoredRun>(load_run(id)).await?.map(StoredRun::restore).transpose()
    }

    /// The run that was submitted with this key, and the digest of that request.
    pub async fn run_by_key(
        &mut self,
        submitted_by: &str,
        key: &str,
    ) -> Result<Option<(RunId, Digest)>, Error> {
        self.first(statement!("engine/find_by_key", submitted_by, key)).await
    }

    pub async fn commit(mut self) -> Result<(), Error> {
        self.loan.connection.script("commit").await?;
        self.loan.give_back();
        Ok(())
    }

    pub(crate) async fn all<T: DeserializeOwned>(&mut self, statement: Statement) -> Result<Vec<T>, Error> {
        decode(self.loan.connection.rows(statement).await?)
    }

    pub(crate) async fn first<T: DeserializeOwned>(
        &mut self,
        statement: Statement,
    ) -> Result<Option<T>, Error> {
        Ok(self.all(statement).await?.into_iter().next())
    }

    pub(crate) async fn execute(&mut self, statement: Statement) -> Result<(), Error> {
        self.loan.connection.rows(statement).await.map(drop)
    }
}

impl StoredRun {
    pub(crate) fn restore(self) -> Result<Run, Error> {
        let spec = self.spec.ok_or_else(|| Error::Internal(format!("run {} has no spec", self.id)))?;
        Ok(Run::restore(spec, self.status, self.verdicts, positioned(self.tasks)))
    }
}

/// One statement, so that the run is seen at one instant even without the lock.
pub(crate) fn load_run(id: RunId) -> Statement {
    statement!("engine/load_runs", [id.0], [-1_i64]).slow()
}

pub(crate) fn only<T>(rows: Vec<T>) -> Result<T, Error> {
    rows.into_iter().next().ok_or_else(|| Error::Internal("a row that always exists is missing".to_owned()))
}

fn positioned(tasks: Vec<(StepIndex, usize, Task)>) -> impl Iterator<Item = (TaskAt, Task)> {
    tasks.into_iter().map(|(step, item, task)| (TaskAt { step, item }, task))
}
