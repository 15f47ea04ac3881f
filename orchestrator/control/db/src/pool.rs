//! A small pool. sqlx's own takes one host, so it cannot follow a failover, and it pings a
//! connection as it comes back, without a deadline. Here one that may be unsound is dropped.

use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::postgres::PgRow;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use crate::{Error, Execute, Statement, connection::Connection, hosts::Hosts, statement::DEADLINE};

#[derive(Clone)]
pub(crate) struct Pool {
    pub(crate) hosts: Arc<Hosts>,
    idle: Arc<Mutex<Vec<Connection>>>,
    permits: Arc<Semaphore>,
    /// Tells those who wait for a connection that the database is stuck, so that they need not each
    /// find out.
    stuck: Arc<Notify>,
    generic_plans: bool,
}

/// A connection on loan. Unless it is [given back](Loan::give_back) it is closed, which rolls back.
pub(crate) struct Loan {
    pub(crate) connection: Connection,
    pool: Pool,
    _permit: Arc<OwnedSemaphorePermit>,
}

impl Pool {
    pub(crate) fn new(hosts: &Arc<Hosts>, size: usize) -> Self {
        Self {
            hosts: hosts.clone(),
            idle: Arc::default(),
            permits: Arc::new(Semaphore::new(size)),
            stuck: Arc::default(),
            generic_plans: false,
        }
    }

    /// Plans each statement once. The engine's take longer to plan than to run, and have only one
    /// good plan.
    pub(crate) fn with_generic_plans(mut self) -> Self {
        self.generic_plans = true;
        self
    }

    /// A connection that has just answered, for a statement that is not safe to repeat.
    pub(crate) async fn once(&self) -> Result<Loan, Error> {
        let (loan, _) = self.start(Statement::new("select")).await?;
        Ok(loan)
    }

    /// Runs a statement that is safe to repeat, and keeps its connection. An idle connection may
    /// have died unnoticed, so a failure on one is tried once more on a new one.
    pub(crate) async fn start(&self, statement: Statement) -> Result<(Loan, Vec<PgRow>), Error> {
        let permit = Arc::new(self.permit().await?);
        let lend = |connection| Loan {
            connection,
            pool: self.clone(),
            _permit: permit.clone(),
        };
        let idle = self.idle.lock().pop();
        if let Some(connection) = idle {
            match lend(connection).start(statement.clone()).await {
                Err(Error::Unavailable(_)) => self.idle.lock().clear(),
                result => return result,
            }
        }
        let connected = self.hosts.connect().await;
        let mut connection = connected.inspect_err(|_| self.stuck.notify_waiters())?;
        if self.generic_plans {
            let setting = "set plan_cache_mode = force_generic_plan";
            connection.script(setting).await?;
        }
        lend(connection).start(statement).await
    }

    async fn permit(&self) -> Result<OwnedSemaphorePermit, Error> {
        tokio::select! {
            biased;
            () = self.stuck.notified() => {
                Err(Error::Stuck("the requests ahead of this one got no answer".to_owned()))
            }
            permit = self.permits.clone().acquire_owned() => Ok(permit.expect("it never closes")),
            () = tokio::time::sleep(DEADLINE * 3) => {
                Err(Error::Unavailable("it is too busy".to_owned()))
            }
        }
    }
}

impl Execute for &Pool {
    async fn rows(self, statement: Statement) -> Result<Vec<PgRow>, Error> {
        let (loan, rows) = self.start(statement).await?;
        loan.give_back();
        Ok(rows)
    }
}

impl Loan {
    /// For a statement outside any transaction.
    async fn start(mut self, statement: Statement) -> Result<(Self, Vec<PgRow>), Error> {
        match self.connection.rows(statement).await {
            Ok(rows) => Ok((self, rows)),
            Err(stuck @ Error::Stuck(_)) => {
                self.pool.stuck.notify_waiters();
                self.give_back();
                Err(stuck)
            }
            Err(other) => Err(other),
        }
    }

    pub(crate) fn give_back(self) {
        self.pool.idle.lock().push(self.connection);
    }
}

impl Execute for Loan {
    async fn rows(self, statement: Statement) -> Result<Vec<PgRow>, Error> {
        let (loan, rows) = self.start(statement).await?;
        loan.give_back();
        Ok(rows)
    }
}
