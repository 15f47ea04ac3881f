//! Writing and removing a large run's rows, which takes too long to do under the engine's lock.

use millrace_engine::{Task, TaskAt};
use millrace_pipeline::ids::RunId;

use crate::{Db, Error, save::Rows, turn::only};

const STAGED_BYTES_AT_ONCE: usize = 1 << 20;
const REMOVALS_AT_ONCE: i64 = 10;

impl Db {
    /// Stores tasks ahead of their run. Nothing sees them until the run is stored, and if it never is,
    /// [`Db::purge_runs`] removes them.
    pub async fn stage_tasks(&self, run: RunId, mut tasks: &[(TaskAt, Task)]) -> Result<(), Error> {
        while !tasks.is_empty() {
            let mut rows = Rows::default();
            while rows.bytes() < STAGED_BYTES_AT_ONCE
                && let Some((at, task)) = tasks.split_off_first()
            {
                rows.push_task(run, *at, task);
            }
            self.execute(statement!("retention/stage_tasks", run.0, rows.finish()))
                .await?;
        }
        Ok(())
    }

    /// Removes the rows that expired runs and logs have left.
    pub async fn purge_runs(&self) -> Result<(), Error> {
        while only::<u64>(
            self.all(statement!("retention/purge", REMOVALS_AT_ONCE).slow())
                .await?,
        )? > 0
        {}
        Ok(())
    }
}
