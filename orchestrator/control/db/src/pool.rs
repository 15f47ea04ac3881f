//! A small pool. sqlx's own pings a connection as it comes back, without a deadline, and cannot follow a
//! failover; here a connection that may be unsound is simply dropped.

use std::sync::{Arc, Mutex, PoisonError};

use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use crate::{
    connection::{Connection, DEADLINE, Error, Statement, decode},
    hosts::Hosts,
    migrate,
};

/// With one each for the engine, heartbeats and hints, a server holds at most nine connections.
const GENERAL_CONNECTIONS: usize = 6;

/// How many of those may be loading a large run.
const LARGE_RUNS_AT_ONCE: usize = 2;

/// Cheap to clone.
#[derive(Clone)]
pub struct Db {
    pub(crate) general: Pool,
    pub(crate) large_runs: Arc<Semaphore>,
    /// Neither of these may queue behind a burst of requests.
    pub(crate) engine: Pool,
    pub(crate) heartbeats: Pool,
}

#[derive(Clone)]
pub(crate) struct Pool {
    pub(crate) hosts: Arc<Hosts>,
    idle: Arc<Mutex<Vec<Connection>>>,
    permits: Arc<Semaphore>,
    /// Tells those who wait for a connection that the database is stuck, so that they need not each find out.
    stuck: Arc<Notify>,
    /// Plan each statement once. The engine's take longer to plan than to run, and have only one good plan.
    plans_once: bool,
}

/// A connection on loan. Unless it is [given back](Loan::give_back) it is closed, which rolls back.
pub(crate) struct Loan {
    pub(crate) connection: Connection,
    pool: Pool,
    _permit: Arc<OwnedSemaphorePermit>,
}

impl Db {
    /// Connects, and brings the schema up to date.
    pub async fn open(url: &str) -> Result<Self, Error> {
        let hosts = Arc::new(Hosts::parse(url)?);
        let pool = |size| Pool {
            hosts: hosts.clone(),
            idle: Arc::default(),
            permits: Arc::new(Semaphore::new(size)),
            stuck: Arc::default(),
            plans_once: false,
        };
        let db = Self {
            general: pool(GENERAL_CONNECTIONS),
            large_runs: Arc::new(Semaphore::new(LARGE_RUNS_AT_ONCE)),
            engine: Pool {
                plans_once: true,
                ..pool(1)
            },
            heartbeats: pool(1),
        };
        if !migrate::is_current(&db).await? {
            migrate::run(hosts.connect().await?).await?;
        }
        Ok(db)
    }

    /// Whether the primary answers, and nobody has locked a table against writes.
    pub async fn check(&self) -> Result<(), Error> {
        self.execute(statement!("connection/check")).await
    }

    pub(crate) async fn all<T: DeserializeOwned>(
        &self,
        statement: Statement,
    ) -> Result<Vec<T>, Error> {
        decode(self.general.start(statement).await?.finish())
    }

    pub(crate) async fn first<T: DeserializeOwned>(
        &self,
        statement: Statement,
    ) -> Result<Option<T>, Error> {
        Ok(self.all(statement).await?.into_iter().next())
    }

    pub(crate) async fn execute(&self, statement: Statement) -> Result<(), Error> {
        self.general
            .start(statement)
            .await
            .map(|started| drop(started.finish()))
    }

    /// For a statement that is not safe to repeat.
    pub(crate) async fn first_once<T: DeserializeOwned>(
        &self,
        statement: Statement,
    ) -> Result<Option<T>, Error> {
        let loan = self.general.start(Statement::new("select")).await?.loan;
        Ok(decode(loan.start(statement).await?.finish())?
            .into_iter()
            .next())
    }
}

/// A statement's rows, and the connection that it ran on.
pub(crate) struct Started {
    pub(crate) loan: Loan,
    pub(crate) rows: Vec<PgRow>,
}

impl Started {
    pub(crate) fn finish(self) -> Vec<PgRow> {
        self.loan.give_back();
        self.rows
    }
}

impl Pool {
    /// Runs a statement that is safe to repeat. An idle connection may have died unnoticed, so a failure on one
    /// is tried once more on a new one.
    pub(crate) async fn start(&self, statement: Statement) -> Result<Started, Error> {
        let permit = Arc::new(self.permit().await?);
        let loan = |connection| Loan {
            connection,
            pool: self.clone(),
            _permit: permit.clone(),
        };
        let idle = self
            .idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop();
        if let Some(connection) = idle {
            match loan(connection).start(statement.clone()).await {
                Err(Error::Unavailable(_)) => self
                    .idle
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .clear(),
                result => return result,
            }
        }
        let mut connection = self
            .hosts
            .connect()
            .await
            .inspect_err(|_| self.stuck.notify_waiters())?;
        if self.plans_once {
            connection
                .script("set plan_cache_mode = force_generic_plan")
                .await?;
        }
        loan(connection).start(statement).await
    }

    async fn permit(&self) -> Result<OwnedSemaphorePermit, Error> {
        tokio::select! {
            biased;
            () = self.stuck.notified() => Err(Error::Stuck("the requests ahead of this one got no answer".to_owned())),
            permit = self.permits.clone().acquire_owned() => Ok(permit.expect("it is never closed")),
            () = tokio::time::sleep(DEADLINE * 3) => Err(Error::Unavailable("it is too busy".to_owned())),
        }
    }
}

impl Loan {
    /// For a statement outside any transaction.
    async fn start(mut self, statement: Statement) -> Result<Started, Error> {
        match self.connection.rows(statement).await {
            Ok(rows) => Ok(Started { loan: self, rows }),
            Err(stuck @ Error::Stuck(_)) => {
                self.pool.stuck.notify_waiters();
                self.give_back();
                Err(stuck)
            }
            Err(other) => Err(other),
        }
    }

    pub(crate) fn give_back(self) {
        self.pool
            .idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(self.connection);
    }
}
