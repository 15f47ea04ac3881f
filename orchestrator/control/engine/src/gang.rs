//! A task that runs as several ranks.
//!
//! Each rank is an attempt of its own, so leases, limits, logs and profiles need nothing new. The
//! task goes on only when all have ended, so an old gang never overlaps a new one, and the first
//! failure is chosen from all of theirs. The price: a dead executor holds its gang up for a lease.

use millrace_contract::{Digest, Failure, FailureKind};
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId},
    plan::is_default,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::report::{Ending, Outcome};

/// SIGKILL, which no peer's failure can cause.
const KILLED: i32 = 9;

/// The ranks of a running task. It is stored as JSON, so a field may be added only with a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gang {
    /// By rank.
    pub seats: Vec<Seat>,
    /// Some rank has ended without its share of a result, so the others are to stop.
    #[serde(default, skip_serializing_if = "is_default")]
    broken: bool,
    /// Rank 0's success.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    result: Option<Outcome>,
    /// The first thing to go wrong that was no echo of another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cause: Option<Cause>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub attempt: AttemptId,
    pub executor: ExecutorId,
    pub executor_name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    blame: Option<Blame>,
}

/// What a worker is told of its gang.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Membership {
    pub rank: u16,
    pub size: u16,
    /// Among the ranks on the same executor.
    pub local_rank: u16,
    pub local_size: u16,
    /// Ranks prove to each other that they know it. Each attempt at the task has another.
    pub secret: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Cause {
    rank: usize,
    outcome: Outcome,
    log_tail: Vec<String>,
}

/// What other ranks said of one that they lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Blame {
    votes: u16,
    failure: Failure,
    log_tail: Vec<String>,
}

impl Seat {
    pub(crate) fn new(attempt: AttemptId, executor: ExecutorId, executor_name: String) -> Self {
        Self {
            attempt,
            executor,
            executor_name,
            ended: false,
            blame: None,
        }
    }
}

impl Gang {
    pub(crate) fn new(seats: Vec<Seat>) -> Self {
        Self {
            seats,
            broken: false,
            result: None,
            cause: None,
        }
    }

    pub fn is_broken(&self) -> bool {
        self.broken
    }

    pub fn rank_of(&self, attempt: AttemptId) -> Option<usize> {
        self.seats.iter().position(|seat| seat.attempt == attempt)
    }

    pub(crate) fn membership(&self, rank: usize) -> Membership {
        let own = self.seats[rank].executor;
        let local = |seats: &[Seat]| seats.iter().filter(|seat| seat.executor == own).count();
        let attempts: Vec<_> = self.seats.iter().map(|seat| seat.attempt).collect();
        Membership {
            rank: rank as u16,
            size: self.seats.len() as u16,
            local_rank: local(&self.seats[..rank]) as u16,
            local_size: local(&self.seats) as u16,
            // Attempts' ids are random and secret, and the hash gives none of them away.
            secret: Digest::of_json(&json!(attempts)),
        }
    }

    /// Notes how one rank ended. Once all have, says how the gang did.
    pub(crate) fn rank_ended(
        &mut self,
        rank: usize,
        outcome: Outcome,
        log_tail: Vec<String>,
    ) -> Option<Ending> {
        self.seats[rank].ended = true;
        // A result from the cache needs nothing of the other ranks.
        self.broken |= !matches!(outcome, Outcome::Succeeded { cached: false, .. });
        match outcome {
            Outcome::Succeeded { .. } if rank == 0 => self.result = Some(outcome),
            Outcome::Succeeded { .. } => {}
            Outcome::Failed(failure) if failure.kind == FailureKind::RankLost => {
                self.blame(rank, failure)
            }
            Outcome::Failed(stopped) if stopped.kind == FailureKind::Cancelled => {
                if let Some(blame) = &mut self.seats[rank].blame {
                    blame.failure.detail = stopped.detail;
                    blame.log_tail = log_tail;
                }
            }
            outcome => {
                // News of a dead executor takes a whole lease, and its peers' errors are long in by
                // then.
                let first = self.cause.as_ref();
                if first.is_none_or(|first| is_no_echo(&outcome) && !is_no_echo(&first.outcome)) {
                    self.cause = Some(Cause {
                        rank,
                        outcome,
                        log_tail,
                    });
                }
            }
        }
        let all_ended = self.seats.iter().all(|seat| seat.ended);
        all_ended.then(|| self.ending())
    }

    fn blame(&mut self, accuser: usize, failure: Failure) {
        let accused = match failure.rank.map(usize::from) {
            Some(rank) if rank < self.seats.len() => rank,
            _ => accuser,
        };
        let blame = self.seats[accused].blame.get_or_insert(Blame {
            votes: 0,
            failure,
            log_tail: Vec::new(),
        });
        blame.votes += 1;
    }

    fn ending(&mut self) -> Ending {
        let leader = &self.seats[0].executor_name;
        if let Some(result) = self.result.take()
            && (!self.broken || matches!(result, Outcome::Succeeded { cached: true, .. }))
        {
            return Ending::new(result, leader, Vec::new());
        }
        if let Some(mut cause) = self.cause.take() {
            if let Outcome::Failed(failure) = &mut cause.outcome {
                attribute(failure, cause.rank);
            }
            let executor = &self.seats[cause.rank].executor_name;
            return Ending::new(cause.outcome, executor, cause.log_tail);
        }
        // Across a partition each side blames the other, and the larger side is believed.
        let seats = self.seats.iter();
        let blamed = seats.filter_map(|seat| Some((seat, seat.blame.as_ref()?)));
        let Some((seat, blame)) = blamed.max_by_key(|(_, blame)| blame.votes) else {
            let cancelled = Failure::new(FailureKind::Cancelled, "cancelled");
            return Ending::new(Outcome::Failed(cancelled), leader, Vec::new());
        };
        Ending {
            outcome: Outcome::Failed(blame.failure.clone()),
            executor: seat.executor_name.clone(),
            log_tail: blame.log_tail.clone(),
            shun: Some(seat.executor),
        }
    }
}

/// Whether a rank would have ended so even if all its peers were well. A command's error may be
/// either.
fn is_no_echo(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Failed(failure) => match failure.kind {
            FailureKind::ExecutorLost | FailureKind::OutOfMemory => true,
            _ => failure.signal == Some(KILLED),
        },
        Outcome::Returned => true,
        Outcome::Succeeded { .. } => false,
    }
}

/// Names the rank in its own failure. One that a signal took is lost, like one whose executor is.
fn attribute(failure: &mut Failure, rank: usize) {
    failure.rank = Some(rank as u16);
    if failure.signal.is_some() {
        failure.kind = FailureKind::RankLost;
    }
    // Bad input is the same whichever rank met it.
    if failure.kind != FailureKind::BadInput {
        failure.message = format!("rank {rank}: {}", failure.message);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use uuid::Uuid;

    use super::*;

    /// Ends three ranks in the order given, and returns the gang's outcome and the rank that is
    /// shunned.
    fn check(endings: [(usize, Outcome); 3]) -> (String, Option<u128>) {
        let id = |rank| Uuid::from_u128(rank);
        let seat = |rank| {
            Seat::new(
                AttemptId(id(rank)),
                ExecutorId(id(rank)),
                format!("e{rank}"),
            )
        };
        let mut gang = Gang::new((0..3).map(seat).collect());
        let mut ends: Vec<_> = endings
            .into_iter()
            .map(|(rank, outcome)| gang.rank_ended(rank, outcome, Vec::new()))
            .collect();
        let ending = ends.pop().unwrap().unwrap();
        assert!(
            ends.iter().all(Option::is_none),
            "the gang ended before its last rank"
        );
        let outcome = match ending.outcome {
            Outcome::Succeeded { .. } => "succeeded".to_owned(),
            Outcome::Returned => "returned".to_owned(),
            Outcome::Failed(failure) => {
                format!("{:?} on {}: {failure}", failure.kind, ending.executor)
            }
        };
        (outcome, ending.shun.map(|executor| executor.0.as_u128()))
    }

    fn done(cached: bool) -> Outcome {
        Outcome::Succeeded {
            output: Arc::default(),
            fingerprint: None,
            cached,
        }
    }

    fn failed(kind: FailureKind, message: &str) -> Outcome {
        Outcome::Failed(Failure::new(kind, message))
    }

    fn lost(rank: usize) -> Outcome {
        Outcome::Failed(Failure::rank_lost(rank, "went silent"))
    }

    fn stopped() -> Outcome {
        failed(FailureKind::Cancelled, "cancelled")
    }

    #[test]
    fn a_result_needs_every_rank_unless_it_is_from_the_cache() {
        assert_eq!(
            check([(1, done(false)), (0, done(false)), (2, done(false))]).0,
            "succeeded"
        );
        assert_eq!(
            check([(0, done(true)), (1, stopped()), (2, lost(0))]).0,
            "succeeded"
        );
        let full = failed(FailureKind::Error, "disk full");
        assert_eq!(
            check([(0, done(false)), (1, full), (2, stopped())]).0,
            "Error on e1: rank 1: disk full"
        );
    }

    #[test]
    fn the_first_failure_is_named_though_its_echoes_arrive_before_it() {
        let aborted = Outcome::Failed(Failure {
            signal: Some(6),
            ..Failure::crash("the worker died")
        });
        assert_eq!(
            check([(0, lost(2)), (1, lost(0)), (2, aborted)]),
            ("RankLost on e2: rank 2: the worker died".to_owned(), None)
        );
        let reset = failed(FailureKind::Error, "exit 1");
        let gone = failed(FailureKind::ExecutorLost, "gone");
        assert_eq!(
            check([(0, reset.clone()), (2, stopped()), (1, gone)]).0,
            "ExecutorLost on e1: rank 1: gone"
        );
        assert_eq!(
            check([(1, reset), (0, Outcome::Returned), (2, stopped())]).0,
            "returned"
        );
    }

    #[test]
    fn a_partition_is_blamed_on_its_smaller_side() {
        assert_eq!(
            check([(1, lost(0)), (0, lost(1)), (2, lost(1))]),
            ("RankLost on e1: rank 1 went silent".to_owned(), Some(1))
        );
    }
}
