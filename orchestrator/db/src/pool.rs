//! A small pool. sqlx's own pings a connection as it comes back, without a deadline, and cannot follow a
//! failover; here a connection that met any error is simply dropped.

use std::sync::{Arc, Mutex, PoisonError};

use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    connection::{Connection, DEADLINE, Error, Statement, decode},
    hosts::Hosts,
    migrate,
};

/// With one each for the engine, heartbeats and hints, a server holds at most nine connections.
const GENERAL_CONNECTIONS: usize = 6;

/// Cheap to clone.
#[derive(Clone)]
pub struct Db {
    general: Pool,
    /// Neither of these may queue behind a burst of requests.
    pub(crate) engine: Pool,
    pub(crate) heartbeats: Pool,
}

#[derive(Clone)]
pub(crate) struct Pool {
    pub(crate) hosts: Arc<Hosts>,
    idle: Arc<Mutex<Vec<Connection>>>,
    permits: Arc<Semaphore>,
    /// Plan each statement once. The engine's take longer to plan than to run, and have only one good plan.
    plans_once: bool,
}

/// A connection on loan. Unless it is [given back](Loan::give_back) it is closed, which rolls back.
pub(crate) struct Loan {
    pub(crate) connection: Connection,
    pool: Pool,
    _permit: OwnedSemaphorePermit,
}

impl Db {
    /// Connects, and brings the schema up to date.
    pub async fn open(url: &str) -> Result<Self, Error> {
        let hosts = Arc::new(Hosts::parse(url)?);
        let pool = |size| Pool {
            hosts: hosts.clone(),
            idle: Arc::default(),
            permits: Arc::new(Semaphore::new(size)),
            plans_once: false,
        };
        let db = Self {
            general: pool(GENERAL_CONNECTIONS),
            engine: Pool { plans_once: true, ..pool(1) },
            heartbeats: pool(1),
        };
        if !migrate::is_current(&db).await? {
            migrate::run(hosts.connect().await?).await?;
        }
        Ok(db)
    }

    pub(crate) async fn all<T: DeserializeOwned>(&self, statement: Statement) -> Result<Vec<T>, Error> {
        decode(self.general.start(statement).await?.finish())
    }

    pub(crate) async fn first<T: DeserializeOwned>(&self, statement: Statement) -> Result<Option<T>, Error> {
        Ok(self.all(statement).await?.into_iter().next())
    }

    pub(crate) async fn execute(&self, statement: Statement) -> Result<(), Error> {
        self.general.start(statement).await.map(|started| drop(started.finish()))
    }

    /// For a statement that is not safe to repeat.
    pub(crate) async fn first_once<T: DeserializeOwned>(
        &self,
        statement: Statement,
    ) -> Result<Option<T>, Error> {
        let Started { mut loan, .. } = self.general.start(Statement::new("select")).await?;
        let rows = loan.connection.rows(statement).await?;
        loan.give_back();
        Ok(decode(rows)?.into_iter().next())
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
        let waited = tokio::time::timeout(DEADLINE * 3, self.permits.clone().acquire_owned()).await;
        let permit = waited
            .ok()
            .and_then(Result::ok)
            .ok_or_else(|| Error::Unavailable("it is too busy".to_owned()))?;
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        if let Some(mut connection) = idle {
            match connection.rows(statement.clone()).await {
                Ok(rows) => {
                    return Ok(Started {
                        loan: Loan { connection, pool: self.clone(), _permit: permit },
                        rows,
                    });
                }
                Err(Error::Unavailable(_)) => {
                    self.idle.lock().unwrap_or_else(PoisonError::into_inner).clear()
                }
                Err(other) => return Err(other),
            }
        }
        let mut connection = self.hosts.connect().await?;
        if self.plans_once {
            connection.script("set plan_cache_mode = force_generic_plan").await?;
        }
        let rows = connection.rows(statement).await?;
        Ok(Started { loan: Loan { connection, pool: self.clone(), _permit: permit }, rows })
    }
}

impl Loan {
    pub(crate) fn give_back(self) {
        self.pool.idle.lock().unwrap_or_else(PoisonError::into_inner).push(self.connection);
    }
}
