//! The engine in memory, and what a command may do to it.
//!
//! It stays there between turns, so a result costs the same in a run of 10 tasks or 10,000, and
//! finished runs are never read.

use std::collections::HashMap;

use millrace_db::{Head, NewRun, Turn};
use millrace_engine::Engine;
use millrace_pipeline::ids::ExecutorId;
use tokio::time::Instant;

use crate::{
    error::{ApiError, Result},
    telemetry::Tally,
};

/// The engine as of a version of the database.
#[derive(Default)]
pub(super) struct Mirror {
    pub(super) engine: Engine,
    /// The token that each executor joined with.
    pub(super) tokens: HashMap<ExecutorId, String>,
    /// The version, and when it was seen by this machine's monotonic clock.
    pub(super) head: Option<(Head, Instant)>,
}

/// What a command may touch.
pub(super) struct Scope<'a> {
    pub(super) turn: &'a mut Turn,
    pub(super) mirror: &'a mut Mirror,
    pub(super) new_runs: &'a mut Vec<NewRun>,
    pub(super) tally: &'a mut Tally,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CommandError {
    /// Only this command fails, and it has changed nothing.
    #[error(transparent)]
    Refused(#[from] ApiError),
    /// The whole turn fails.
    #[error(transparent)]
    Database(#[from] millrace_db::Error),
}

impl Mirror {
    pub(super) fn version(&self) -> u64 {
        self.head.map_or(0, |(head, _)| head.version)
    }

    /// Refuses a caller that did not join as this executor. `None` may act for any.
    pub(super) fn check_token(&self, executor: ExecutorId, token: Option<&str>) -> Result<()> {
        match (self.tokens.get(&executor), token) {
            (Some(joined), Some(token)) if joined != token => Err(ApiError::forbidden(
                "that executor joined with another token",
            )),
            _ => Ok(()),
        }
    }

    /// A local run whose owner has gone would wait for ever.
    pub(super) fn check_owner(&self, owner: Option<ExecutorId>) -> Result<()> {
        match owner {
            Some(owner) if self.engine.executor(owner).is_none() => Err(ApiError::lease_ended()),
            _ => Ok(()),
        }
    }
}
