//! The transaction in which the engine changes. One server has a turn at a time.

use std::sync::Arc;

use jiff::Timestamp;
use millrace_contract::Digest;
use millrace_engine::RunSpec;
use millrace_pipeline::ids::RunId;
use serde::{Deserialize, de::DeserializeOwned};
use sqlx::postgres::PgRow;

use crate::{
    Db, Error, Request, RunHeader,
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

impl Db {
    /// Takes the engine's lock. If another holds it for long, that is [`Error::Stuck`].
    pub async fn turn(&self) -> Result<Turn, Error> {
        let mut loan = self.engine.start(Statement::new("begin")).await?.loan;
        let head = only(decode(
            loan.connection.rows(statement!("engine/lock")).await?,
        )?)?;
        Ok(Turn { loan, head })
    }

    /// Whether there is anything new, without the lock.
    pub async fn head(&self) -> Result<Head, Error> {
        only(decode(
            self.engine.start(statement!("engine/head")).await?.finish(),
        )?)
    }

    /// As [`Db::head`], but without getting in the engine's way.
    pub async fn now(&self) -> Result<Timestamp, Error> {
        Ok(only::<Head>(self.all(statement!("engine/head")).await?)?.now)
    }
}

impl Turn {
    pub async fn run_header(&mut self, id: RunId) -> Result<Option<RunHeader>, Error> {
        self.first(statement!("runs/header", id.0)).await
    }

    /// The run that was submitted with this key, and the digest of that request.
    pub async fn run_by_key(
        &mut self,
        submitted_by: &str,
        key: &str,
    ) -> Result<Option<(RunId, Digest)>, Error> {
        self.first(statement!("engine/find_by_key", submitted_by, key))
            .await
    }

    pub async fn commit(mut self) -> Result<(), Error> {
        self.loan.connection.script("commit").await?;
        self.loan.give_back();
        Ok(())
    }

    pub(crate) async fn rows(&mut self, statement: Statement) -> Result<Vec<PgRow>, Error> {
        self.loan.connection.rows(statement).await
    }

    pub(crate) async fn all<T: DeserializeOwned>(
        &mut self,
        statement: Statement,
    ) -> Result<Vec<T>, Error> {
        decode(self.rows(statement).await?)
    }

    pub(crate) async fn first<T: DeserializeOwned>(
        &mut self,
        statement: Statement,
    ) -> Result<Option<T>, Error> {
        Ok(self.all(statement).await?.into_iter().next())
    }

    pub(crate) async fn execute(&mut self, statement: Statement) -> Result<(), Error> {
        self.rows(statement).await.map(drop)
    }
}

pub(crate) fn only<T>(rows: Vec<T>) -> Result<T, Error> {
    rows.into_iter()
        .next()
        .ok_or_else(|| Error::Internal("a row that always exists is missing".to_owned()))
}
