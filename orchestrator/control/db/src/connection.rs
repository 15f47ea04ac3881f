//! One connection, with a deadline on every call.

use std::time::Duration;

use serde::de::DeserializeOwned;
use sqlx::{
    Arguments, Encode, PgConnection, Postgres, Row, Type,
    postgres::{PgArguments, PgRow},
};

/// sqlx sets no TCP keepalive, so without this a dead peer would hang a call for ever.
pub(crate) const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is down, unreachable, no longer the primary, or out of space. Trying again may work.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// Postgres gave up on a statement that waited for a lock or ran too long. The connection is still good.
    #[error("the database is unavailable: it is stuck ({0})")]
    Stuck(String),
    /// A value that Postgres cannot hold, such as text with a NUL.
    #[error("{0}")]
    BadValue(String),
    /// A wrong URL, password or schema version.
    #[error("{0}")]
    Setup(String),
    #[error("database error: {0}")]
    Internal(String),
}

#[derive(Clone)]
pub(crate) struct Statement {
    sql: &'static str,
    arguments: PgArguments,
    pub(crate) deadline: Duration,
}

pub(crate) struct Connection {
    pub(crate) inner: PgConnection,
    /// The one that its `statement_timeout` is set for.
    deadline: Duration,
}

impl Statement {
    pub(crate) fn new(sql: &'static str) -> Self {
        Self {
            sql,
            arguments: PgArguments::default(),
            deadline: DEADLINE,
        }
    }

    pub(crate) fn bind<'a>(mut self, value: impl Encode<'a, Postgres> + Type<Postgres>) -> Self {
        self.arguments
            .add(value)
            .expect("text, numbers and ids always encode");
        self
    }

    /// For a statement whose work grows with the database.
    pub(crate) fn slow(self) -> Self {
        Self {
            deadline: Duration::from_secs(300),
            ..self
        }
    }
}

impl Connection {
    pub(crate) fn new(inner: PgConnection) -> Self {
        Self {
            inner,
            deadline: DEADLINE,
        }
    }

    /// After an error other than [`Error::Stuck`] the connection's state is unknown: drop it.
    pub(crate) async fn rows(&mut self, statement: Statement) -> Result<Vec<PgRow>, Error> {
        if statement.deadline != self.deadline {
            let timeout = format!("{}s", statement.deadline.as_secs() - 1);
            self.fetch(statement!("connection/set_timeout", timeout))
                .await?;
            self.deadline = statement.deadline;
        }
        self.fetch(statement).await
    }

    async fn fetch(&mut self, statement: Statement) -> Result<Vec<PgRow>, Error> {
        let query = sqlx::query_with(statement.sql, statement.arguments);
        within(statement.deadline, query.fetch_all(&mut self.inner)).await
    }

    /// Statements without parameters, several at once.
    pub(crate) async fn script(&mut self, sql: &'static str) -> Result<(), Error> {
        within(DEADLINE, sqlx::raw_sql(sql).execute(&mut self.inner))
            .await
            .map(drop)
    }
}

pub(crate) async fn within<T>(
    deadline: Duration,
    call: impl Future<Output = sqlx::Result<T>>,
) -> Result<T, Error> {
    match tokio::time::timeout(deadline, call).await {
        Ok(result) => result.map_err(Error::from),
        Err(_) => Err(Error::Unavailable(format!("no answer within {deadline:?}"))),
    }
}

pub(crate) fn decode<T: DeserializeOwned>(rows: Vec<PgRow>) -> Result<Vec<T>, Error> {
    rows.into_iter().map(decode_row).collect()
}

pub(crate) fn decode_row<T: DeserializeOwned>(row: PgRow) -> Result<T, Error> {
    serde_json::from_str(row.try_get_unchecked::<&str, _>(0)?)
        .map_err(|error| Error::Internal(format!("a stored row is not understood: {error}")))
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let sqlx::Error::Database(refusal) = &error else {
            return match error {
                sqlx::Error::Io(error) => Self::Unavailable(error.to_string()),
                sqlx::Error::Protocol(_) => Self::Unavailable(error.to_string()),
                sqlx::Error::Configuration(_) | sqlx::Error::Tls(_) => {
                    Self::Setup(error.to_string())
                }
                _ => Self::Internal(error.to_string()),
            };
        };
        let (code, message) = (
            refusal.code().unwrap_or_default(),
            refusal.message().to_owned(),
        );
        match (code.get(..2).unwrap_or_default(), &*code) {
            (_, "55P03" | "57014") => Self::Stuck(message),
            // Connection, rollback, resources, shutdown and system errors; read-only; a session timed out.
            ("08" | "40" | "53" | "57" | "58", _) | (_, "25006" | "25P03") => {
                Self::Unavailable(message)
            }
            ("22" | "54", _) => Self::BadValue(message),
            ("28" | "3D", _) | (_, "42501") => Self::Setup(format!("Postgres refused: {message}")),
            _ => Self::Internal(format!("{message} ({code})")),
        }
    }
}
