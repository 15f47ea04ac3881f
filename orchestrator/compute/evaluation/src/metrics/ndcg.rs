//! The metric of a ranking.

use foldhash::HashMap;
use millrace_learn::Groups;

use crate::{
    estimate::{Estimate, Scale},
    scored::Scored,
    task::Task,
};

/// The mean over the groups, as the trainer takes it. A group's first row has all its influence.
pub(super) fn ndcg(scored: &Scored) -> Option<Estimate> {
    let Task::Ranking { at, .. } = scored.task else {
        return None;
    };
    let columns = &scored.columns;
    let (numbers, first_rows) = numbered(&columns.groups);
    let gains = columns.labels.clone();
    let groups = Groups::new(&numbers, gains, |row| scored.rows.weight(row));
    let by_group = groups.ndcg_by_group(&columns.predictions, at);

    let leaders = scored.rows.take(&first_rows);
    let leaders = leaders.with_weights(groups.weights().to_vec());
    let mut estimate = Estimate::mean("ndcg", Scale::Unit, &leaders, |group| by_group[group]);
    let mut by_row = vec![0.0; scored.rows.len()];
    for (row, influence) in first_rows.into_iter().zip(estimate.influence) {
        by_row[row as usize] = influence;
    }
    estimate.influence = by_row;
    Some(estimate)
}

/// Each row's group, counting from 1 in the order in which they appear, and each group's first row.
fn numbered(keys: &[u64]) -> (Vec<u64>, Vec<u32>) {
    let mut known = HashMap::default();
    let mut numbers = Vec::with_capacity(keys.len());
    let mut first_rows = Vec::new();
    for (row, key) in (0..).zip(keys) {
        let number = known.entry(key).or_insert_with(|| {
            first_rows.push(row);
            first_rows.len() as u64
        });
        numbers.push(*number);
    }
    (numbers, first_rows)
}
