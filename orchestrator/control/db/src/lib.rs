//! Postgres: the connections, the migrations and every statement.
//!
//! Each statement is a file under `sql/`. One that returns rows gives a single JSON column, which serde reads.

/// The statement in `sql/NAME.sql`.
macro_rules! sql {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/sql/", $name, ".sql"))
    };
}

/// A [`sql!`] statement with its parameters.
macro_rules! statement {
    ($name:literal $(, $parameter:expr)* $(,)?) => {
        $crate::connection::Statement::new(sql!($name))$(.bind($parameter))*
    };
}

mod cache;
mod claims;
mod connection;
mod executors;
mod gangs;
mod hints;
mod hosts;
mod insight;
mod load;
mod logs;
mod migrate;
mod models;
mod pipelines;
mod plugins;
mod pool;
mod removals;
mod retention;
mod runs;
mod save;
mod tokens;
mod turn;
mod webhooks;

pub use claims::DatabaseIdentity;
pub use connection::Error;
pub use executors::{LeaseWatch, StoredExecutor};
pub use hints::Hints;
pub use insight::ProfiledAttempt;
pub use load::Runs;
pub use pipelines::{SavedPipeline, Scheduled};
pub use pool::Db;
pub use runs::{AttemptCursor, Request, RunHeader};
pub use turn::{Head, NewRun, Turn};
pub use webhooks::Delivery;

/// JSON text for a `::json` parameter.
fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our types have only string keys")
}

/// Digests for a `text[]` parameter.
fn hex(digests: impl IntoIterator<Item = millrace_contract::Digest>) -> Vec<String> {
    digests
        .into_iter()
        .map(|digest| digest.to_string())
        .collect()
}
