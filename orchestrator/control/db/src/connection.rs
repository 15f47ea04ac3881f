//! One connection, with a deadline on every call.
//!
//! Postgres has lock and statement timeouts just short of ours. A statement that we merely gave up
//! on would go on waiting, and keep its connection.

use std::time::Duration;

use sqlx::{PgConnection, postgres::PgRow};

use crate::{Error, Execute, Statement, statement::DEADLINE};

pub(crate) const CONNECT_DEADLINE: Duration = Duration::from_secs(3);

/// After an error other than [`Error::Stuck`] its state is unknown: drop it.
pub(crate) struct Connection {
    pub(crate) inner: PgConnection,
    /// The one that its `statement_timeout` is set for.
    deadline: Duration,
}

impl Connection {
    pub(crate) fn new(inner: PgConnection) -> Self {
        let deadline = DEADLINE;
        Self { inner, deadline }
    }

    /// Runs statements without parameters, several at once.
    pub(crate) async fn script(&mut self, sql: &'static str) -> Result<(), Error> {
        within(DEADLINE, sqlx::raw_sql(sql).execute(&mut self.inner)).await?;
        Ok(())
    }

    async fn fetch(&mut self, statement: Statement) -> Result<Vec<PgRow>, Error> {
        let query = sqlx::query_with(statement.sql, statement.arguments);
        within(statement.deadline, query.fetch_all(&mut self.inner)).await
    }
}

impl Execute for &mut Connection {
    async fn rows(self, statement: Statement) -> Result<Vec<PgRow>, Error> {
        if statement.deadline != self.deadline {
            let timeout = format!("{}s", statement.deadline.as_secs() - 1);
            let set_timeout = statement!("connection/set_timeout", timeout);
            self.fetch(set_timeout).await?;
            self.deadline = statement.deadline;
        }
        self.fetch(statement).await
    }
}

pub(crate) async fn within<T>(
    deadline: Duration,
    call: impl Future<Output = sqlx::Result<T>>,
) -> Result<T, Error> {
    match tokio::time::timeout(deadline, call).await {
        Ok(result) => Ok(result?),
        Err(_) => Err(Error::Unavailable(format!("no answer within {deadline:?}"))),
    }
}
