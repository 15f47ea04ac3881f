//! The server's metrics. They hold no names, so anyone may read them.

use jiff::Timestamp;
use millrace_engine::{Changes, Engine, StepState};

use super::instruments::{Number, Seconds};

/// Counters and histograms cover this server's own commits. Gauges cover every server's.
pub(crate) struct Metrics {
    runs_live: Number,
    executors: Number,
    tasks_running: Number,
    queue_depth: Number,
    queue_age: Number,
    runs_ended: Number,
    tasks_ended: Number,
    attempts_ended: Number,
    retries: Number,
    cache_hits: Number,
    leases_lost: Number,
    queue_wait: Seconds,
    run_duration: Seconds,
    schedule_lag: Seconds,
}

/// What a turn did that its changes do not show.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) leases_lost: usize,
    /// The instants of the ticks that fired. A backfill's are not late, so they are not here.
    pub(crate) ticks: Vec<Timestamp>,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let endings = ["succeeded", "failed", "cancelled", "rejected"];
        Self {
            runs_live: Number::gauge(
                "millrace.runs.live",
                false,
                "Runs that are queued or running.",
            ),
            executors: Number::gauge("millrace.executors", false, "Executors with a lease."),
            tasks_running: Number::gauge(
                "millrace.tasks.running",
                false,
                "Tasks that an executor holds.",
            ),
            queue_depth: Number::gauge(
                "millrace.queue.depth",
                false,
                "Tasks that are ready and wait for an executor.",
            ),
            queue_age: Number::gauge(
                "millrace.queue.age",
                true,
                "How long the oldest of the queued tasks has waited.",
            ),
            runs_ended: Number::counter("millrace.runs.ended", "Runs that have ended.", &endings),
            tasks_ended: Number::counter(
                "millrace.tasks.ended",
                "Tasks that have ended.",
                &endings,
            ),
            attempts_ended: Number::counter(
                "millrace.attempts.ended",
                "Attempts that have ended.",
                &endings[..3],
            ),
            retries: Number::counter(
                "millrace.retries",
                "Attempts that were not their task's first.",
                &[],
            ),
            cache_hits: Number::counter(
                "millrace.cache.hits",
                "Tasks that took an earlier result.",
                &[],
            ),
            leases_lost: Number::counter(
                "millrace.leases.lost",
                "Leases revoked for want of heartbeats.",
                &[],
            ),
            queue_wait: Seconds::new(
                "millrace.queue.wait",
                "From a task being ready to its going to an executor.",
            ),
            run_duration: Seconds::new(
                "millrace.run.duration",
                "From a run's submission or retry to its end.",
            ),
            schedule_lag: Seconds::new(
                "millrace.schedule.lag",
                "From a schedule's tick to its run being made.",
            ),
        }
    }

    /// Counts what was committed at `now`.
    pub(crate) fn count(&self, changes: &Changes, tally: &Tally, now: Timestamp) {
        self.leases_lost.add(None, tally.leases_lost);
        tally
            .ticks
            .iter()
            .for_each(|&tick| self.schedule_lag.record(now.duration_since(tick)));
        for run in &changes.runs {
            for (_, task) in run
                .tasks
                .iter()
                .filter(|(_, task)| task.finished_at == Some(now))
            {
                self.tasks_ended
                    .add(Some(StepState::from(task.state).name()), 1);
                self.cache_hits.add(None, task.cached.into());
            }
            // A gang counts once.
            for attempt in run
                .started
                .iter()
                .filter(|attempt| attempt.rank.is_none_or(|rank| rank == 0))
            {
                self.retries.add(None, (attempt.number > 1).into());
                let task = run
                    .tasks
                    .binary_search_by_key(&attempt.at, |(at, _)| *at)
                    .ok();
                if let Some(queued_at) = task.and_then(|task| run.tasks[task].1.queued_at) {
                    self.queue_wait.record(now.duration_since(queued_at));
                }
            }
            for attempt in &run.ended {
                self.attempts_ended.add(
                    Some(StepState::of_attempt(attempt.failure.as_ref()).name()),
                    1,
                );
            }
            if run.status.state.has_ended() {
                self.runs_ended.add(Some(run.status.state.name()), 1);
                self.run_duration.record(
                    now.duration_since(run.status.retried_at.unwrap_or(run.spec.created_at)),
                );
            }
        }
    }

    pub(crate) fn survey(&self, engine: &Engine, now: Timestamp) {
        let queued = engine
            .runs()
            .flat_map(|run| run.ready())
            .map(|task| task.queued_at.unwrap_or(now));
        let (depth, oldest) = queued.fold((0_u32, now), |(depth, oldest), since| {
            (depth + 1, since.min(oldest))
        });
        self.queue_depth.set(depth.into());
        self.queue_age.set(now.duration_since(oldest).as_secs_f64());
        self.runs_live.set(engine.runs().len() as f64);
        self.executors.set(engine.executor_count() as f64);
        self.tasks_running
            .set(engine.runs().map(|run| run.running_tasks()).sum::<usize>() as f64);
    }

    /// In Prometheus's text format.
    pub(crate) fn expose(&self) -> String {
        let mut text = String::new();
        let gauges = [
            &self.runs_live,
            &self.executors,
            &self.tasks_running,
            &self.queue_depth,
            &self.queue_age,
        ];
        let counters = [
            &self.runs_ended,
            &self.tasks_ended,
            &self.attempts_ended,
            &self.retries,
            &self.cache_hits,
            &self.leases_lost,
        ];
        gauges
            .into_iter()
            .chain(counters)
            .for_each(|number| number.expose(&mut text));
        [&self.queue_wait, &self.run_duration, &self.schedule_lag]
            .into_iter()
            .for_each(|seconds| seconds.expose(&mut text));
        text
    }
}
