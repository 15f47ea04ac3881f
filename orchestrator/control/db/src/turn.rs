//! A turn: the transaction in which the engine changes. One server has a turn at a time.
//!
//! There is one lock, not one for each run: placement needs one view of all runs anyway, and with
//! one lock nothing can deadlock. The price is that more servers add availability, not throughput.

use jiff::Timestamp;
use serde::Deserialize;
use sqlx::postgres::PgRow;

use crate::{Db, Error, Execute, Statement, pool::Loan};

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
    /// When this Postgres started. Versions are comparable only while it stays the same, since a
    /// promoted standby may reissue them.
    pub booted_at: Timestamp,
}

impl Db {
    /// Takes the engine's lock. If another holds it for long, that is [`Error::Stuck`].
    pub async fn turn(&self) -> Result<Turn, Error> {
        let (mut loan, _) = self.engine.start(Statement::new("begin")).await?;
        let head = loan.connection.one(statement!("engine/lock")).await?;
        Ok(Turn { loan, head })
    }

    /// Whether there is anything new, without the lock.
    pub async fn head(&self) -> Result<Head, Error> {
        self.engine.one(statement!("engine/head")).await
    }

    /// The database's time, without getting in the engine's way.
    pub async fn now(&self) -> Result<Timestamp, Error> {
        let head: Head = self.one(statement!("engine/head")).await?;
        Ok(head.now)
    }
}

impl Turn {
    pub async fn commit(mut self) -> Result<(), Error> {
        self.loan.connection.script("commit").await?;
        self.loan.give_back();
        Ok(())
    }
}

impl Execute for &mut Turn {
    async fn rows(self, statement: Statement) -> Result<Vec<PgRow>, Error> {
        self.loan.connection.rows(statement).await
    }
}
