//! Supervising one attempt: get a worker, relay what it says, and stop it if it overruns, stalls or is called off.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use millrace_api::{Assignment, ExecutorId, Outcome, Report, Usage};
use millrace_contract::{Failure, FailureKind, Level};
use millrace_worker::protocol::{Job, Reply, Request, Site, encode};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixStream, unix::pipe},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Config,
    gpus::Gpus,
    grants::{self, Mask},
    handback::Checkpoints,
    limits::{LastProgress, Limits},
    log::Log,
    pool::Pool,
    process::{Worker, death, read_reply},
    stacks::{self, Answers},
    trace::AttemptSpan,
};

/// A worker that holds more than this after a step is not kept warm.
const LARGEST_WARM_WORKER: u64 = 256 << 20;

/// A rank that is stopped after this long without progress may be the one that the others waited for, so its stack is
/// taken first.
const SUSPICIOUS_QUIET: Duration = Duration::from_secs(2);

/// What all the attempts under one lease share.
pub(crate) struct Shared {
    pub(crate) executor: ExecutorId,
    pub(crate) config: Arc<Config>,
    pub(crate) site: Site,
    pub(crate) pool: Arc<Pool>,
    pub(crate) gpus: Option<Arc<Gpus>>,
    /// The executor is draining: an attempt that has no worker yet is handed back.
    pub(crate) draining: CancellationToken,
    /// The drain is nearly out of time: an attempt that can save a checkpoint does so, and is handed back.
    pub(crate) last_call: CancellationToken,
    /// The drain is out of time, or the lease has ended: every attempt is killed and handed back.
    pub(crate) evicting: CancellationToken,
    /// The attempts whose stacks someone is waiting for.
    pub(crate) stacks_wanted: tokio::sync::watch::Sender<Vec<millrace_api::AttemptId>>,
}

/// What the server may ask of one attempt.
#[derive(Clone, Default)]
pub(crate) struct Calls {
    pub(crate) stop: CancellationToken,
    pub(crate) preempt: CancellationToken,
}

/// A report, and about how many bytes it takes.
pub(crate) type Finished = (Report, usize);

struct Ending {
    outcome: Outcome,
    bytes: usize,
    usage: Option<Usage>,
}

/// Returns once the attempt's processes are dead or idle and its log is stored.
pub(crate) async fn supervise(
    shared: &Shared,
    mut assignment: Assignment,
    calls: &Calls,
) -> Finished {
    let attempt = assignment.attempt;
    let secrets = match grants::admit(&assignment.invocation.grants, &shared.config.allow_http) {
        Ok(secrets) => secrets,
        Err(refusal) => return (Report::new(attempt, Outcome::Failed(refusal)), 0),
    };
    let mask = Mask::new(&secrets);
    let log = Log::new(mask.clone());
    let scratch = shared
        .config
        .work_dir
        .join("scratch")
        .join(attempt.to_string());
    let neighbours = assignment
        .gang
        .as_ref()
        .map_or(1, |member| usize::from(member.local_size).max(1));
    let threads = assignment
        .resources
        .cpu
        .map_or(shared.config.threads / neighbours, |cpu| cpu as usize)
        .max(1);
    let span = AttemptSpan::begin(&mut assignment, &shared.config.spec.name);
    let job = Job {
        assignment,
        site: shared.site.clone(),
        threads,
        scratch: scratch.clone(),
        secrets,
        gpus: None,
    };

    let working = async {
        let Ending {
            mut outcome,
            bytes,
            usage,
        } = work(shared, job, &log, calls).await;
        mask.outcome(&mut outcome);
        if let Some(span) = span {
            span.end(&outcome, usage, log.take_phases());
        }
        let log_tail = log.close(matches!(outcome, Outcome::Failed(_)));
        if scratch.exists() {
            let _ = tokio::fs::remove_dir_all(&scratch).await;
        }
        let bytes = bytes + log_tail.iter().map(String::len).sum::<usize>();
        (
            Report {
                attempt,
                outcome,
                log_tail,
                usage,
            },
            bytes,
        )
    };
    let shipping = async {
        let out_of_time = async {
            shared.evicting.cancelled().await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        tokio::select! {
            () = log.ship(&shared.config.client, shared.executor, attempt) => {}
            () = out_of_time => {}
        }
    };
    tokio::join!(working, shipping).0
}

async fn work(shared: &Shared, mut job: Job, log: &Log, calls: &Calls) -> Ending {
    let take = async {
        let gpus = match &shared.gpus {
            Some(gpus) => Some(gpus.lend(&job.assignment.resources).await),
            None => None,
        };
        Ok((shared.pool.take(job.threads).await?, gpus))
    };
    let taken = tokio::select! {
        biased;
        () = calls.stop.cancelled() => Err(Outcome::Failed(cancellation())),
        () = calls.preempt.cancelled() => Err(Outcome::Returned),
        () = shared.draining.cancelled() => Err(Outcome::Returned),
        taken = take => taken.map_err(|error| Outcome::Failed(Failure::io("start a worker", &error))),
    };
    let ((mut worker, slot), gpus) = match taken {
        Ok(taken) => taken,
        Err(outcome) => {
            return Ending {
                outcome,
                bytes: 0,
                usage: None,
            };
        }
    };
    job.gpus = gpus.as_ref().map(|loan| loan.names());
    let limits = Limits::of(&job.assignment);
    let invocation = &job.assignment.invocation;
    worker.tree.has_forked = invocation.runs_command;
    let is_clean = invocation.grants.is_empty() && !worker.tree.has_forked;

    let (last_progress, mut peak_memory) = (Mutex::new((Instant::now(), None)), 0);
    let Worker {
        socket,
        output,
        tree,
        ..
    } = &mut worker;
    let (attempt, is_rank) = (job.assignment.attempt, job.assignment.gang.is_some());
    let (answers, checkpoints) = (Answers::default(), Checkpoints::default());
    let stopping = async {
        calls.stop.cancelled().await;
        let quiet = last_progress
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .0
            .elapsed();
        if is_rank && quiet > SUSPICIOUS_QUIET {
            return cancellation().with_detail(log.fit_stacks(stacks::take(tree, &answers).await));
        }
        cancellation()
    };
    let watching = async {
        let failure = limits.watch(tree, &last_progress, &mut peak_memory).await;
        match failure.kind {
            FailureKind::Timeout | FailureKind::Stall => {
                failure.with_detail(log.fit_stacks(stacks::take(tree, &answers).await))
            }
            _ => failure,
        }
    };
    let ended = tokio::select! {
        biased;
        failure = stopping => Some((Outcome::Failed(failure), 0)),
        () = shared.evicting.cancelled() => Some((Outcome::Returned, 0)),
        failure = watching => Some((Outcome::Failed(failure), 0)),
        ended = converse(socket, job, log, &last_progress, &answers, &checkpoints) => ended.ok(),
        () = checkpoints.hand_back(tree.pid, &calls.preempt, &shared.last_call) => Some((Outcome::Returned, 0)),
        never = stacks::serve(shared, attempt, tree, &answers, log) => match never {},
        () = async { relay(output, log).await; std::future::pending().await } => None,
    };

    let usage = Some(tree.take_usage(peak_memory));
    if let Some((outcome @ Outcome::Succeeded { .. }, bytes)) = &ended
        && is_clean
        && !(calls.preempt.is_cancelled() || shared.last_call.is_cancelled())
        && (peak_memory <= LARGEST_WARM_WORKER || tree.memory() <= LARGEST_WARM_WORKER)
    {
        slot.keep_warm(worker);
        return Ending {
            outcome: outcome.clone(),
            bytes: *bytes,
            usage,
        };
    }
    let status = tree.kill().await;
    // What a crash printed is still in the pipe.
    let _ = tokio::time::timeout(Duration::from_secs(1), relay(output, log)).await;
    let (outcome, bytes) = ended.unwrap_or_else(|| (Outcome::Failed(death(status)), 0));
    Ending {
        outcome,
        bytes,
        usage,
    }
}

/// Gives the worker its job and hears it out. An error means that it has died.
async fn converse(
    socket: &mut BufReader<UnixStream>,
    job: Job,
    log: &Log,
    last_progress: &LastProgress,
    answers: &Answers,
    checkpoints: &Checkpoints,
) -> std::io::Result<(Outcome, usize)> {
    socket
        .write_all(&encode(&Request::Run(Box::new(job))))
        .await?;
    loop {
        match read_reply(socket).await? {
            (Reply::Ran(outcome), bytes) => return Ok((outcome, bytes)),
            (Reply::Log(level, message), _) => log.write(level, message).await,
            (Reply::Profile(folded), _) => log.set_profile(folded),
            (Reply::Stacks(stacks), _) => drop(answers.send_replace(stacks)),
            (Reply::Progress(progress), _) => {
                *last_progress.lock().unwrap_or_else(PoisonError::into_inner) =
                    (Instant::now(), Some(progress.clone()));
                log.set_progress(progress);
            }
            // A rank that waits for another is not the one that has stalled.
            (Reply::Pace(pace), _) => {
                last_progress
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .0 = Instant::now();
                log.set_pace(pace);
            }
            (Reply::KeepsCheckpoints, _) => drop(checkpoints.kept.send_replace(true)),
            (Reply::SavedLastCheckpoint, _) => checkpoints.parting.cancel(),
            _ => {
                return Err(std::io::Error::other(
                    "the worker answered another question",
                ));
            }
        }
    }
}

/// Logs what the worker prints, until that ends.
async fn relay(output: &mut BufReader<pipe::Receiver>, log: &Log) {
    let mut line = Vec::new();
    while output
        .take(64 << 10)
        .read_until(b'\n', &mut line)
        .await
        .is_ok_and(|read| read > 0)
    {
        log.write(Level::Error, String::from_utf8_lossy(&line).into_owned())
            .await;
        line.clear();
    }
}

fn cancellation() -> Failure {
    Failure::new(FailureKind::Cancelled, "cancelled")
}
