//! What an attempt's end means for its task.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use millrace_contract::{Digest, Failure, FailureKind, Output};
use millrace_pipeline::{
    ids::ExecutorId,
    plan::RetryPolicy,
    run_limits::{MAX_RUN_BYTES, size_of},
};
use uuid::Uuid;

use super::Run;
use crate::{
    AttemptEnd, CacheEntry, EventKind, Outcome, Report, RunState, StepState, TaskAt, TaskState,
    output_limits, report::Ending,
};

/// How many executors or ranks a task may lose before it is taken for the cause.
pub const MAX_LOSSES: u32 = 5;

/// How many damaged inputs one task may have mended for it.
const MAX_BAD_READS: u32 = 16;

impl Run {
    /// `largest_memory` is [`Run::largest_memory`], which only a retry after running out needs.
    pub(crate) fn finish(
        &mut self,
        at: TaskAt,
        mut report: Report,
        executor: &str,
        largest_memory: impl FnOnce(&Self) -> Option<u64>,
        now: Timestamp,
    ) {
        if self.status.bytes > MAX_RUN_BYTES {
            // The lines are in the attempt's log too.
            report.log_tail.clear();
        }
        // Workers check this too, but anyone with an executor's token can send a report.
        if let Outcome::Succeeded { output, .. } = &report.outcome
            && let Err(failure) = output_limits::check(output)
        {
            report.outcome = Outcome::Failed(failure);
        }
        self.unsaved.ended.push(AttemptEnd {
            id: report.attempt,
            failure: self.failure_in(at, &report.outcome, executor),
            usage: report.usage,
        });

        let ending = if let Some(gang) = &mut self.task_mut(at).gang
            && let Some(rank) = gang.rank_of(report.attempt)
        {
            gang.rank_ended(rank, report.outcome, report.log_tail)
        } else {
            Some(Ending::new(report.outcome, executor, report.log_tail))
        };
        if let Some(ending) = ending {
            self.conclude(at, ending, report.attempt.0, largest_memory, now);
        }
    }

    /// A dedicated executor ended before the task could start on it.
    pub(crate) fn fail_to_start(
        &mut self,
        at: TaskAt,
        mut failure: Failure,
        executor: ExecutorId,
        now: Timestamp,
    ) {
        self.mark_started(now);
        let next = self.after_failure(at, executor.0, &mut failure, |_| None, now);
        self.fail_without_attempt(at, failure, next, now);
    }

    /// Notes a failure that no executor reported, and moves the task on to `next`.
    pub(crate) fn fail_without_attempt(
        &mut self,
        at: TaskAt,
        failure: Failure,
        next: TaskState,
        now: Timestamp,
    ) {
        self.task_mut(at).note_failure(failure, None, Vec::new());
        self.set_state(at, next, now);
    }

    fn failure_in(&self, at: TaskAt, outcome: &Outcome, executor: &str) -> Option<Failure> {
        let why = match outcome {
            Outcome::Succeeded { .. } => return None,
            Outcome::Failed(failure) => return Some(failure.clone()),
            Outcome::Returned if self.task(at).preempted => "preempted".to_owned(),
            Outcome::Returned => format!("executor {executor} shut down"),
        };
        Some(Failure::new(FailureKind::Cancelled, why))
    }

    /// `chance` is any random id, for the delay before a retry.
    fn conclude(
        &mut self,
        at: TaskAt,
        ending: Ending,
        chance: Uuid,
        largest_memory: impl FnOnce(&Self) -> Option<u64>,
        now: Timestamp,
    ) {
        let failure = self.failure_in(at, &ending.outcome, &ending.executor);
        let event = self.emit_for_attempt(EventKind::AttemptEnded, at, now);
        event.state = Some(StepState::of_attempt(failure.as_ref()).name().to_owned());
        event.message = failure.map(|failure| failure.message);
        self.task_mut(at).shunned.extend(ending.shun);

        let next = match ending.outcome {
            Outcome::Succeeded {
                output,
                fingerprint,
                cached,
            } => {
                if let Some(key) = self.cache_key(at, fingerprint) {
                    self.task_mut(at).key = Some(key);
                    let output = output.clone();
                    self.unsaved.cache.push(CacheEntry { key, output });
                }
                return self.succeed(at, output, cached, now);
            }
            Outcome::Returned if self.status.ending.is_some() => TaskState::Cancelled,
            Outcome::Returned => TaskState::Ready,
            Outcome::Failed(mut failure) => {
                let next = match self.status.ending {
                    None => self.after_failure(at, chance, &mut failure, largest_memory, now),
                    // A trial that counted as failed would be passed over by a retry.
                    Some(RunState::Failed) if !self.graph.trials[at.step] => TaskState::Failed,
                    Some(_) => return self.set_state(at, TaskState::Cancelled, now),
                };
                let task = self.task_mut(at);
                task.note_failure(failure, Some(&ending.executor), ending.log_tail);
                next
            }
        };
        self.set_state(at, next, now);
    }

    pub(crate) fn succeed(
        &mut self,
        at: TaskAt,
        mut output: Arc<Output>,
        cached: bool,
        now: Timestamp,
    ) {
        if let Err(failure) = self.check_trial(at, &mut output) {
            return self.fail_without_attempt(at, failure, TaskState::Failed, now);
        }
        if self.status.bytes + size_of(&output) > MAX_RUN_BYTES {
            let failure = Failure::bad_input(format!(
                "the run's tasks have more than {} GiB of swept values, metrics and short outputs; \
                 divide the sweep among several runs",
                MAX_RUN_BYTES >> 30
            ));
            return self.fail_without_attempt(at, failure, TaskState::Failed, now);
        }
        let task = self.task_mut(at);
        task.output = Some(output);
        task.cached = cached;
        task.failure = None;
        task.started_at.get_or_insert(now);
        self.set_state(at, TaskState::Succeeded, now);
    }

    /// Lets go the tasks whose damaged input has been made again, or could not be.
    pub(crate) fn wake_mended(&mut self, now: Timestamp) {
        for at in self.index.mending.clone() {
            let TaskState::Mending { producer } = self.task(at).state else {
                continue;
            };
            match self.task(producer).state {
                TaskState::Succeeded => self.set_state(at, TaskState::Admitting, now),
                state if state.has_ended() => self.set_state(at, TaskState::Failed, now),
                _ => {}
            }
        }
    }

    fn after_failure(
        &mut self,
        at: TaskAt,
        chance: Uuid,
        failure: &mut Failure,
        largest_memory: impl FnOnce(&Self) -> Option<u64>,
        now: Timestamp,
    ) -> TaskState {
        let spec = self.spec.clone();
        let step = &spec.plan.steps[at.step];
        let task = self.task_mut(at);
        match failure.kind {
            FailureKind::BadInput | FailureKind::Rejected => return TaskState::Failed,
            // Nothing asked for it, so the executor acted on a stale order.
            FailureKind::Cancelled => return TaskState::Ready,
            FailureKind::Corrupt => return self.mend(at, failure.object, now),
            FailureKind::ExecutorLost | FailureKind::RankLost => {
                task.losses += 1;
                if task.losses < MAX_LOSSES {
                    return TaskState::Ready;
                }
                let what = match step.workers {
                    Some(_) => "a rank",
                    None => "its executor",
                };
                failure.message = format!(
                    "lost {what} {MAX_LOSSES} times, so it may be what kills them; last, {failure}"
                );
                return TaskState::Failed;
            }
            FailureKind::Error
            | FailureKind::Crash
            | FailureKind::Timeout
            | FailureKind::Stall
            | FailureKind::OutOfMemory => {}
        }
        task.failures += 1;
        if task.failures > step.retries.count {
            return TaskState::Failed;
        }
        if failure.kind == FailureKind::OutOfMemory {
            // The same input under the same limit would fail in the same way.
            let limit = task.memory.or(step.resources.memory);
            // A dedicated executor is made to measure.
            let largest = if task.launches.is_empty() {
                largest_memory(self)
            } else {
                Some(u64::MAX)
            };
            let grown = limit.and_then(|limit| grown_memory(&step.retries, limit, largest?));
            self.task_mut(at).memory = grown;
            if grown.is_none() {
                return TaskState::Failed;
            }
        }
        let delay = delay_after(&step.retries, self.task(at).failures, chance);
        TaskState::Delayed {
            until: now.checked_add(delay).unwrap_or(Timestamp::MAX),
        }
    }

    /// Has the producer of a damaged object run again, and says what the task that met it does
    /// meanwhile.
    ///
    /// Later steps refer to an earlier one's objects, so the producer is the earliest task that has
    /// it. Making it again gives the same bytes, which mends the others.
    pub(crate) fn mend(&mut self, at: TaskAt, object: Option<Digest>, now: Timestamp) -> TaskState {
        let task = self.task_mut(at);
        task.bad_reads += 1;
        if task.bad_reads > MAX_BAD_READS {
            return TaskState::Failed;
        }
        let has_object = |&source: &TaskAt| {
            let outputs = self.task(source).output.iter();
            outputs
                .flat_map(|it| it.objects())
                .any(|it| Some(it) == object)
        };
        let ancestors = self.ancestors(at, |_, all| all);
        let Some(producer) = ancestors.into_iter().find(has_object) else {
            return TaskState::Failed;
        };
        let remakeable = self.step(producer.step).work().is_some();
        let task = self.task(producer);
        match task.state {
            TaskState::Succeeded if remakeable && !task.remade => {
                self.task_mut(producer).remade = true;
                self.set_state(producer, TaskState::Admitting, now);
            }
            // It may have been remade while this attempt ran. If not, the count above ends the
            // loop.
            TaskState::Succeeded if remakeable => {}
            state if state.has_ended() => return TaskState::Failed,
            _ => {}
        }
        TaskState::Mending { producer }
    }

    /// Every task whose output led to this one, earliest first. Of each task's sources, `follow`
    /// picks those that count.
    pub fn ancestors(
        &self,
        at: TaskAt,
        follow: impl Fn(TaskAt, Vec<TaskAt>) -> Vec<TaskAt>,
    ) -> BTreeSet<TaskAt> {
        let mut found = BTreeSet::new();
        let mut unvisited = vec![at];
        while let Some(at) = unvisited.pop() {
            let sources = follow(at, self.sources(at).map(|(_, source)| source).collect());
            unvisited.extend(sources.into_iter().filter(|source| found.insert(*source)));
        }
        found
    }
}

/// `failures` includes the one that has just happened. Up to a fifth is added, drawn from
/// `chance`, so that tasks that failed together do not come back together.
fn delay_after(policy: &RetryPolicy, failures: u32, chance: Uuid) -> Duration {
    let jitter = 1.0 + f64::from(chance.as_bytes()[15]) / 255.0 / 5.0;
    let seconds =
        policy.delay.as_secs_f64() * policy.backoff.powf(f64::from(failures - 1)) * jitter;
    let longest = policy.max_delay.max(policy.delay);
    Duration::try_from_secs_f64(seconds).map_or(longest, |delay| delay.min(longest))
}

fn grown_memory(policy: &RetryPolicy, limit: u64, largest: u64) -> Option<u64> {
    let grown = ((limit as f64 * policy.memory_growth) as u64).min(largest);
    (grown > limit).then_some(grown)
}
