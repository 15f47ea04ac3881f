//! The server's metrics. They hold no names, so anyone may read them.

use jiff::Timestamp;
use millrace_engine::{Changes, Engine, RunChanges, StepState};
use prometheus_client::metrics::counter::Counter;

use super::instruments::{ByState, Durations, Gauge, Instruments, NO_UNIT, SECONDS};

/// Counters and histograms cover this server's own commits. Gauges cover every server's.
pub(crate) struct Metrics {
    runs_live: Gauge,
    executors: Gauge,
    tasks_running: Gauge,
    queue_depth: Gauge,
    queue_age: Gauge,
    runs_ended: ByState,
    tasks_ended: ByState,
    attempts_ended: ByState,
    retries: Counter,
    cache_hits: Counter,
    leases_lost: Counter,
    queue_wait: Durations,
    run_duration: Durations,
    schedule_lag: Durations,
    all: Instruments,
}

/// What a turn did that its changes do not show.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) leases_lost: u64,
    /// The instants of the ticks that fired. A backfill's are not late, so they are not here.
    pub(crate) ticks: Vec<Timestamp>,
}

impl Default for Metrics {
    fn default() -> Self {
        let ends = ["succeeded", "failed", "cancelled", "rejected"];
        let mut all = Instruments::default();
        Self {
            runs_live: all.gauge(
                "millrace.runs.live",
                NO_UNIT,
                "Runs that are queued or running.",
            ),
            executors: all.gauge("millrace.executors", NO_UNIT, "Executors with a lease."),
            tasks_running: all.gauge(
                "millrace.tasks.running",
                NO_UNIT,
                "Tasks that an executor holds.",
            ),
            queue_depth: all.gauge(
                "millrace.queue.depth",
                NO_UNIT,
                "Tasks that are ready and wait for an executor.",
            ),
            queue_age: all.gauge(
                "millrace.queue.age",
                SECONDS,
                "How long the oldest of the queued tasks has waited.",
            ),
            runs_ended: all.by_state("millrace.runs.ended", &ends, "Runs that have ended."),
            tasks_ended: all.by_state("millrace.tasks.ended", &ends, "Tasks that have ended."),
            attempts_ended: all.by_state(
                "millrace.attempts.ended",
                &ends[..3],
                "Attempts that have ended.",
            ),
            retries: all.counter(
                "millrace.retries",
                "Attempts that were not their task's first.",
            ),
            cache_hits: all.counter("millrace.cache.hits", "Tasks that took an earlier result."),
            leases_lost: all.counter(
                "millrace.leases.lost",
                "Leases revoked for want of heartbeats.",
            ),
            queue_wait: all.durations(
                "millrace.queue.wait",
                "From a task being ready to its going to an executor.",
            ),
            run_duration: all.durations(
                "millrace.run.duration",
                "From a run's submission or retry to its end.",
            ),
            schedule_lag: all.durations(
                "millrace.schedule.lag",
                "From a schedule's tick to its run being made.",
            ),
            all,
        }
    }
}

impl Metrics {
    /// Counts what was committed at `now`.
    pub(crate) fn count(&self, changes: &Changes, tally: &Tally, now: Timestamp) {
        self.leases_lost.inc_by(tally.leases_lost);
        for &tick in &tally.ticks {
            self.schedule_lag.record(now.duration_since(tick));
        }
        for run in &changes.runs {
            self.count_starts(run, now);
            self.count_ends(run, now);
        }
    }

    fn count_starts(&self, run: &RunChanges, now: Timestamp) {
        // A gang counts once, by its rank 0.
        for attempt in run.started.iter().filter(|start| start.rank <= Some(0)) {
            self.retries.inc_by((attempt.number > 1).into());
            if let Ok(index) = run.tasks.binary_search_by_key(&attempt.at, |(at, _)| *at)
                && let Some(queued_at) = run.tasks[index].1.queued_at
            {
                self.queue_wait.record(now.duration_since(queued_at));
            }
        }
    }

    fn count_ends(&self, run: &RunChanges, now: Timestamp) {
        for attempt in &run.ended {
            let state = StepState::of_attempt(attempt.failure.as_ref());
            self.attempts_ended.inc(state.name());
        }
        for (_, task) in &run.tasks {
            if task.finished_at == Some(now) {
                self.tasks_ended.inc(StepState::from(task.state).name());
                self.cache_hits.inc_by(task.cached.into());
            }
        }
        if run.status.state.has_ended() {
            self.runs_ended.inc(run.status.state.name());
            let began = run.status.retried_at.unwrap_or(run.spec.created_at);
            self.run_duration.record(now.duration_since(began));
        }
    }

    pub(crate) fn update_gauges(&self, engine: &Engine, now: Timestamp) {
        let mut depth = 0_u32;
        let mut oldest = now;
        for task in engine.runs().flat_map(|run| run.ready()) {
            depth += 1;
            oldest = oldest.min(task.queued_at.unwrap_or(now));
        }
        let running: usize = engine.runs().map(|run| run.running_tasks()).sum();
        self.queue_depth.set(depth.into());
        self.queue_age.set(now.duration_since(oldest).as_secs_f64());
        self.runs_live.set(engine.runs().len() as f64);
        self.executors.set(engine.executor_count() as f64);
        self.tasks_running.set(running as f64);
    }

    /// In Prometheus's text format.
    pub(crate) fn expose(&self) -> String {
        self.all.expose()
    }
}
