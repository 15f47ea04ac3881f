//! Attempts' profiles, and requests for the stacks of running ones. Executors send both with their
//! logs.

use jiff::Timestamp;
use millrace_api::StackDump;
use millrace_pipeline::ids::{AttemptId, ExecutorId, RunId};
use serde::Deserialize;

use crate::{AttemptCursor, Db, Error, Execute};

#[derive(Deserialize)]
pub struct ProfiledAttempt {
    pub step: i32,
    pub item: i32,
    pub number: i32,
    /// -1 without a gang.
    pub rank: i32,
    pub started_at: Timestamp,
    /// Its end, or now.
    pub until: Timestamp,
    /// Folded stacks.
    pub profile: Option<String>,
}

impl Db {
    /// The attempts after the cursor, by step, item, number and rank.
    pub async fn profiles(
        &self,
        run: RunId,
        only_step: Option<i32>,
        [step, item, number, rank]: AttemptCursor,
        limit: u32,
    ) -> Result<Vec<ProfiledAttempt>, Error> {
        let statement = statement!(
            "insight/profiles",
            run,
            only_step,
            step,
            item,
            number,
            rank,
            limit
        );
        self.all(statement).await
    }

    /// Leaves a request for the attempts' executors, whichever server they talk to.
    pub async fn ask_for_stacks(&self, attempts: &[AttemptId]) -> Result<(), Error> {
        self.execute(statement!("insight/ask", attempts)).await
    }

    pub async fn stacks_wanted(
        &self,
        executor: ExecutorId,
        token: Option<&str>,
    ) -> Result<Vec<AttemptId>, Error> {
        let statement = statement!("insight/wanted", executor, token);
        self.all(statement).await
    }

    /// Leaves out the attempts that ended without answering.
    pub async fn stacks(&self, attempts: &[AttemptId]) -> Result<Vec<StackDump>, Error> {
        self.all(statement!("insight/answers", attempts)).await
    }
}
