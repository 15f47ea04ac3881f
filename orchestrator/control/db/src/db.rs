use std::sync::Arc;

use sqlx::postgres::PgRow;
use tokio::sync::Semaphore;

use crate::{Error, Execute, Statement, hosts::Hosts, migrate, pool::Pool};

/// With one each for the engine, heartbeats and hints, a server holds at most nine connections.
const GENERAL_CONNECTIONS: usize = 6;

/// How many of those may be loading a large run, so that its page cannot take them all.
const LARGE_RUNS_AT_ONCE: usize = 2;

/// The database. Cheap to clone.
#[derive(Clone)]
pub struct Db {
    pub(crate) general: Pool,
    pub(crate) large_runs: Arc<Semaphore>,
    /// Neither of these may queue behind a burst of requests.
    pub(crate) engine: Pool,
    pub(crate) heartbeats: Pool,
}

impl Db {
    /// Connects, and brings the schema up to date.
    pub async fn open(url: &str) -> Result<Self, Error> {
        let hosts = Arc::new(Hosts::parse(url)?);
        let general = Pool::new(&hosts, GENERAL_CONNECTIONS);
        if !migrate::is_current(&general).await? {
            migrate::run(hosts.connect().await?).await?;
        }
        Ok(Self {
            general,
            large_runs: Arc::new(Semaphore::new(LARGE_RUNS_AT_ONCE)),
            engine: Pool::new(&hosts, 1).with_generic_plans(),
            heartbeats: Pool::new(&hosts, 1),
        })
    }

    /// Whether the primary answers, and nobody has locked a table against writes.
    pub async fn check(&self) -> Result<(), Error> {
        self.execute(statement!("connection/check")).await
    }
}

/// The statement must be safe to repeat. For one that is not, see [`Pool::once`].
impl Execute for &Db {
    async fn rows(self, statement: Statement) -> Result<Vec<PgRow>, Error> {
        self.general.rows(statement).await
    }
}
