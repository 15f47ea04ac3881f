//! The ranks of a running gang: how far each has come, and whom it waits for.

use millrace_api::RankStatus;

use super::{format, table::Table};

/// A line for each rank. Each gang comes with the name of its task.
pub(crate) fn table<'a>(
    gangs: impl IntoIterator<Item = (String, &'a [RankStatus])>,
) -> Option<String> {
    let mut rows = Vec::new();
    for (task, ranks) in gangs {
        rows.extend(ranks.iter().map(|rank| row(&task, rank)));
    }
    let heading = [
        "GANG",
        "RANK",
        "EXECUTOR",
        "CLOCK",
        "PROGRESS",
        "WAITING FOR",
    ];
    (!rows.is_empty()).then(|| Table::new(heading, rows).render())
}

fn row(task: &str, rank: &RankStatus) -> [String; 6] {
    let progress = match rank.ended {
        true => "ended".to_owned(),
        false => format::or_blank(rank.progress.as_ref().map(format::phase)),
    };
    [
        task.to_owned(),
        rank.rank.to_string(),
        rank.executor.clone(),
        format::or_blank(rank.clock),
        progress,
        format::or_blank(awaited(rank).map(|other| format!("rank {other}"))),
    ]
}

/// A gang in a few words: `3 ranks at clocks 40-42, waiting for rank 1`.
pub(super) fn brief(ranks: &[RankStatus]) -> Option<String> {
    if ranks.is_empty() {
        return None;
    }
    let mut shown = format::counted(ranks.len(), "rank");
    let clocks = ranks.iter().filter_map(|rank| rank.clock);
    match clocks.clone().min().zip(clocks.max()) {
        Some((least, most)) if least == most => shown += &format!(" at clock {least}"),
        Some((least, most)) => shown += &format!(" at clocks {least}-{most}"),
        None => {}
    }
    // Of those that are waited for, one that itself waits is only passing a delay on.
    let holdup = ranks.iter().filter_map(awaited).min_by_key(|&rank| {
        let mut waiting = ranks.iter().filter(|other| awaited(other).is_some());
        (waiting.any(|other| other.rank == rank), rank)
    });
    shown.extend(holdup.map(|rank| format!(", waiting for rank {rank}")));
    Some(shown)
}

fn awaited(rank: &RankStatus) -> Option<u16> {
    rank.waiting_for.filter(|_| !rank.ended)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(ranks: &[(Option<u64>, Option<u16>)], expected: &str) {
        let status = |(&(clock, waiting_for), rank)| RankStatus {
            rank,
            executor: String::new(),
            ended: false,
            clock,
            waiting_for,
            progress: None,
        };
        assert_eq!(
            brief(&Vec::from_iter(ranks.iter().zip(0..).map(status))).unwrap_or_default(),
            expected
        );
    }

    #[test]
    fn a_gang_is_told_by_its_clocks_and_the_rank_that_holds_it_up() {
        check(&[], "");
        check(&[(None, None); 2], "2 ranks");
        check(&[(Some(7), None); 2], "2 ranks at clock 7");
        check(
            &[(Some(9), Some(2)), (Some(9), Some(0)), (Some(7), None)],
            "3 ranks at clocks 7-9, waiting for rank 2",
        );
    }
}
