//! Supervising one attempt: get a worker, relay what it says, and stop it if it overruns, stalls or
//! is called off.

use std::{io, time::Duration};

use millrace_api::{Assignment, AttemptId, Outcome, Report, Usage};
use millrace_contract::{Failure, FailureKind, Level};
use millrace_worker::protocol::{Job, Reply, Request, encode};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixStream, unix::pipe},
};
use tokio_util::sync::CancellationToken;

use crate::{
    gpus::Loan,
    grants::{self, Mask},
    handback::Checkpoints,
    limits::{LastProgress, Limits},
    log::Log,
    pool::Slot,
    process::{Tree, Work, Worker, death, read_reply},
    shared::Shared,
    stacks::{self, Answers},
    trace::AttemptSpan,
};

/// A worker that holds more than this after a step is not kept warm.
const LARGEST_WARM_WORKER: u64 = 256 << 20;

/// A rank that is stopped after this long without progress may be the one that the others waited
/// for, so its stack is taken first.
const SUSPICIOUS_QUIET: Duration = Duration::from_secs(2);

/// What the server may ask of one attempt.
#[derive(Clone, Default)]
pub(crate) struct Signals {
    pub(crate) stop: CancellationToken,
    pub(crate) preempt: CancellationToken,
}

pub(crate) struct Finished {
    pub(crate) report: Report,
    /// About how large the report is.
    pub(crate) bytes: usize,
}

/// An outcome, and the size of the worker's reply that brought it.
type Ending = (Outcome, usize);

impl Finished {
    /// For an attempt that has no log, and used nothing.
    pub(crate) fn bare(attempt: AttemptId, outcome: Outcome) -> Self {
        let report = Report::new(attempt, outcome);
        Self { report, bytes: 0 }
    }
}

/// Returns once the attempt's processes are dead or idle and its log is stored.
pub(crate) async fn supervise(
    shared: &Shared,
    mut assignment: Assignment,
    signals: &Signals,
) -> Finished {
    let config = &shared.config;
    let attempt = assignment.attempt;
    let secrets = match grants::admit(&assignment.invocation.grants, &config.allow_http) {
        Ok(secrets) => secrets,
        Err(refusal) => return Finished::bare(attempt, Outcome::Failed(refusal)),
    };
    let mask = Mask::new(&secrets);
    let supervisor = Supervisor {
        shared,
        signals,
        log: Log::new(mask.clone()),
        last_progress: LastProgress::new(),
        stacks: Answers::default(),
        checkpoints: Checkpoints::default(),
    };
    let log = &supervisor.log;
    let scratch = config.work_dir.join("scratch").join(attempt.to_string());
    let span = AttemptSpan::begin(&mut assignment, &config.spec.name);
    let job = Job {
        threads: threads(&assignment, config.threads),
        assignment,
        site: shared.site.clone(),
        scratch: scratch.clone(),
        secrets,
        gpus: None,
    };

    let working = async {
        let ((mut outcome, mut bytes), usage) = supervisor.work(job).await;
        mask.outcome(&mut outcome);
        if let Some(span) = span {
            span.end(&outcome, usage, log.take_phases());
        }
        let log_tail = log.close(matches!(outcome, Outcome::Failed(_)));
        if scratch.exists() {
            let _ = tokio::fs::remove_dir_all(&scratch).await;
        }
        bytes += log_tail.iter().map(String::len).sum::<usize>();
        let report = Report {
            attempt,
            outcome,
            log_tail,
            usage,
        };
        Finished { report, bytes }
    };
    let shipping = async {
        let out_of_time = async {
            shared.drain.evicting.cancelled().await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        tokio::select! {
            () = log.ship(&config.client, shared.executor, attempt) => {}
            () = out_of_time => {}
        }
    };
    tokio::join!(working, shipping).0
}

/// Without a `cpu` of its own, a rank shares the default with its gang's others on this executor.
fn threads(assignment: &Assignment, default: usize) -> usize {
    let threads = match (assignment.resources.cpu, &assignment.gang) {
        (Some(cpu), _) => cpu as usize,
        (None, Some(member)) => default / usize::from(member.local_size).max(1),
        (None, None) => default,
    };
    threads.max(1)
}

struct Supervisor<'a> {
    shared: &'a Shared,
    signals: &'a Signals,
    log: Log,
    last_progress: LastProgress,
    stacks: Answers,
    checkpoints: Checkpoints,
}

impl Supervisor<'_> {
    async fn work(&self, mut job: Job) -> (Ending, Option<Usage>) {
        let taken = tokio::select! {
            biased;
            () = self.signals.stop.cancelled() => Err(Outcome::Failed(cancellation())),
            () = self.signals.preempt.cancelled() => Err(Outcome::Returned),
            () = self.shared.drain.begun.cancelled() => Err(Outcome::Returned),
            taken = self.take_worker(&job) => taken.map_err(Outcome::Failed),
        };
        let (mut worker, slot, gpus) = match taken {
            Ok(taken) => taken,
            Err(outcome) => return ((outcome, 0), None),
        };
        job.gpus = gpus.as_ref().map(Loan::names);
        let invocation = &job.assignment.invocation;
        worker.tree.begin(invocation);
        // What one step was granted, or what its command left behind, must not reach the next.
        let is_clean = invocation.grants.is_empty() && worker.tree.work != Work::Command;

        let mut peak_memory = 0;
        let ending = self.run(&mut worker, job, &mut peak_memory).await;
        let usage = Some(worker.tree.take_usage(peak_memory));
        let may_have_notice =
            self.signals.preempt.is_cancelled() || self.shared.drain.last_call.is_cancelled();
        match ending {
            Some(ending @ (Outcome::Succeeded { .. }, _))
                if is_clean && !may_have_notice && is_small(&worker.tree, peak_memory) =>
            {
                slot.keep_warm(worker);
                (ending, usage)
            }
            ending => {
                let status = worker.tree.kill().await;
                // What a crash printed is still in the pipe.
                let rest = self.relay(&mut worker.output);
                let _ = tokio::time::timeout(Duration::from_secs(1), rest).await;
                (ending.unwrap_or((Outcome::Failed(death(status)), 0)), usage)
            }
        }
    }

    async fn take_worker(&self, job: &Job) -> Result<(Worker, Slot, Option<Loan<'_>>), Failure> {
        let gpus = match &self.shared.gpus {
            Some(gpus) => Some(gpus.lend(&job.assignment.resources).await),
            None => None,
        };
        let taken = self.shared.pool.take(job.threads).await;
        let (worker, slot) = taken.map_err(|error| Failure::io("start a worker", &error))?;
        Ok((worker, slot, gpus))
    }

    /// Returns as soon as the attempt is over, or must be. `None` if the worker has died.
    async fn run(&self, worker: &mut Worker, job: Job, peak_memory: &mut u64) -> Option<Ending> {
        let tree = &worker.tree;
        let drain = &self.shared.drain;
        let attempt = job.assignment.attempt;
        let is_rank = job.assignment.gang.is_some();
        let limits = Limits::of(&job.assignment);
        self.last_progress.touch();
        let stopped = async {
            self.signals.stop.cancelled().await;
            if is_rank && self.last_progress.age() > SUSPICIOUS_QUIET {
                return self.with_stacks(cancellation(), tree).await;
            }
            cancellation()
        };
        let overran = async {
            let failure = limits.watch(tree, &self.last_progress, peak_memory).await;
            match failure.kind {
                FailureKind::Timeout | FailureKind::Stall => self.with_stacks(failure, tree).await,
                _ => failure,
            }
        };
        let preempt = &self.signals.preempt;
        let handed_back = self
            .checkpoints
            .hand_back(tree.pid, preempt, &drain.last_call);
        let serving = stacks::serve(self.shared, attempt, tree, &self.stacks, &self.log);
        let relaying = async {
            self.relay(&mut worker.output).await;
            std::future::pending().await
        };
        let outcome = tokio::select! {
            biased;
            failure = stopped => Outcome::Failed(failure),
            () = drain.evicting.cancelled() => Outcome::Returned,
            failure = overran => Outcome::Failed(failure),
            ending = self.converse(&mut worker.socket, job) => return ending.ok(),
            () = handed_back => Outcome::Returned,
            never = serving => match never {},
            () = relaying => return None,
        };
        Some((outcome, 0))
    }

    async fn with_stacks(&self, failure: Failure, tree: &Tree) -> Failure {
        let stacks = stacks::take(tree, &self.stacks).await;
        failure.with_detail(self.log.fit_stacks(stacks))
    }

    /// Gives the worker its job and hears it out. An error means that it has died.
    async fn converse(&self, socket: &mut BufReader<UnixStream>, job: Job) -> io::Result<Ending> {
        let request = Request::Run(Box::new(job));
        socket.write_all(&encode(&request)).await?;
        loop {
            let (reply, bytes) = read_reply(socket).await?;
            match reply {
                Reply::Ran(outcome) => return Ok((outcome, bytes)),
                Reply::Log(level, message) => self.log.write(level, message).await,
                Reply::Profile(folded) => self.log.set_profile(folded),
                Reply::Stacks(stacks) => drop(self.stacks.send_replace(stacks)),
                Reply::Progress(progress) => {
                    self.last_progress.set(progress.clone());
                    self.log.set_progress(progress);
                }
                Reply::Pace(pace) => {
                    // A rank that waits for another is not the one that has stalled.
                    self.last_progress.touch();
                    self.log.set_pace(pace);
                }
                Reply::KeepsCheckpoints => drop(self.checkpoints.kept.send_replace(true)),
                Reply::SavedLastCheckpoint => self.checkpoints.saved_last.cancel(),
                _ => return Err(io::Error::other("the worker answered another question")),
            }
        }
    }

    /// Logs what the worker prints, until that ends.
    async fn relay(&self, output: &mut BufReader<pipe::Receiver>) {
        let mut line = Vec::new();
        while let Ok(1..) = output.take(64 << 10).read_until(b'\n', &mut line).await {
            let text = String::from_utf8_lossy(&line).into_owned();
            self.log.write(Level::Error, text).await;
            line.clear();
        }
    }
}

fn is_small(tree: &Tree, peak_memory: u64) -> bool {
    peak_memory <= LARGEST_WARM_WORKER || tree.memory() <= LARGEST_WARM_WORKER
}

fn cancellation() -> Failure {
    Failure::new(FailureKind::Cancelled, "cancelled")
}
