//! The ranks of a running gang: how far each has come, and whom it waits for.

use millrace_api::RankStatus;

use super::{format, summary, table::Table};

/// A line for each rank. Each gang comes with the name of its task.
pub(crate) fn table<'a>(
    gangs: impl IntoIterator<Item = (String, &'a [RankStatus])>,
) -> Option<String> {
    let row = |task: &str, rank: &RankStatus| {
        let progress = rank.progress.as_ref().map(summary::phase);
        [
            task.to_owned(),
            rank.rank.to_string(),
            rank.executor.clone(),
            rank.clock
                .map(|clock| clock.to_string())
                .unwrap_or_default(),
            if rank.ended {
                "ended".to_owned()
            } else {
                progress.unwrap_or_default()
            },
            awaited(rank)
                .map(|other| format!("rank {other}"))
                .unwrap_or_default(),
        ]
    };
    let rows: Vec<_> = gangs
        .into_iter()
        .flat_map(|(task, ranks)| ranks.iter().map(move |rank| row(&task, rank)))
        .collect();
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

/// A gang in a few words: `3 ranks at clocks 40-42, waiting for rank 1`.
pub(super) fn brief(ranks: &[RankStatus]) -> Option<String> {
    let clocks = || ranks.iter().filter_map(|rank| rank.clock);
    let clocks = match clocks().min().zip(clocks().max()) {
        Some((least, most)) if least == most => format!(" at clock {least}"),
        Some((least, most)) => format!(" at clocks {least}-{most}"),
        None => String::new(),
    };
    let waits = |rank: u16| {
        ranks
            .iter()
            .any(|other| other.rank == rank && awaited(other).is_some())
    };
    // Of those that are waited for, one that itself waits is only passing a delay on.
    let holdup = ranks
        .iter()
        .filter_map(awaited)
        .min_by_key(|&rank| (waits(rank), rank));
    let holdup = holdup
        .map(|rank| format!(", waiting for rank {rank}"))
        .unwrap_or_default();
    (!ranks.is_empty()).then(|| format!("{}{clocks}{holdup}", format::counted(ranks.len(), "rank")))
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
