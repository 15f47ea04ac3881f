//! What a query's result keeps of its inputs' past, so that no unsound model is trained from it.

use millrace_contract::{Digest, Failure};
use millrace_sql::Session;
use millrace_table::{Command, Table};

use crate::{job::Job, lineage::earlier_commands, split_column};

/// The result with the split that its column `split` shows, and with what no model could replay.
pub(super) fn inherit(
    job: &Job<'_>,
    session: &Session,
    sql: &str,
    mut made: Table,
) -> Result<Table, Failure> {
    let inputs = Vec::from_iter(session.tables().map(|(_, table)| table));
    let parted = inputs.iter().find(|input| input.split().is_some());
    if let Some(input) = parted {
        made = split_column::restore(input, made)?;
        made = split_column::record_rows(input, made)?;
    }
    let mut commands = earlier_commands(&inputs);
    let encoder = inputs.iter().find_map(|input| input.recipe().first());
    let lost_split = parted.is_some() && made.split().is_none();
    let lost_folds = inputs.iter().any(|input| input.fold_count().is_some());
    if encoder.is_some() || lost_split || lost_folds {
        commands.push(Command {
            step: job.context.step_name().unwrap_or("sql").to_owned(),
            digest: Digest::of(sql.as_bytes()),
            changed: Vec::new(),
            after_fit: encoder.map(|stage| stage.name.clone()),
            lost_split,
            lost_folds,
            function: None,
        });
    }
    if commands.is_empty() {
        return Ok(made);
    }
    made.with_commands(commands)
}
