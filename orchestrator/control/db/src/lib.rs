//! Postgres: the connections, the migrations and every statement.
//!
//! There is no storage trait and no in-memory twin: local commands and tests use Postgres too.
//!
//! - Each statement is a file under `sql/`, with named parameters. One that returns rows gives a
//!   single JSON column, which serde reads.
//! - Live runs and executors change only in a [`Turn`], which holds the engine's lock. Everything
//!   else is a method of [`Db`].
//! - Every call has a deadline, and only the database's clock decides anything.
//!
//! Start at `turn.rs` and `save.rs`. `tokens.rs` is the smallest example of adding a query.

#[macro_use]
mod statement;

mod cache;
mod connection;
mod db;
mod error;
mod executors;
mod hints;
mod hosts;
mod insight;
mod load;
mod logs;
mod migrate;
mod models;
mod parameter;
mod pipelines;
mod plugins;
mod pool;
mod retention;
mod runs;
mod save;
mod tokens;
mod turn;
mod webhooks;

pub use db::Db;
pub use error::Error;
pub use executors::{LeaseWatch, StoredExecutor};
pub use hints::Hints;
pub use insight::ProfiledAttempt;
pub use load::Runs;
pub use models::Registered;
use parameter::json;
pub use pipelines::{SavedPipeline, Scheduled};
pub use retention::DatabaseIdentity;
pub use runs::{AttemptCursor, Request, RunHeader};
pub use save::NewRun;
use statement::{Execute, Statement};
pub use turn::{Head, Turn};
pub use webhooks::Delivery;
