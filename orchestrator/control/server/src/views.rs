//! A stored run as the API shows it.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use jiff::Timestamp;
use millrace_api as api;
use millrace_api::{FailureReport, Pace, RankStatus, SweepCounts, TaskStatus};
use millrace_contract::{Digest, Output, Progress, split_function};
use millrace_db::RunHeader;
use millrace_engine::{Engine, Run, RunState, Seat, StepState, Task, TaskAt, TaskState, Verdict};
use millrace_pipeline::{
    ids::{AttemptId, RunId},
    plan::{StepIndex, paths_in},
};

use crate::{
    app::App,
    error::{ApiError, Result},
};

/// A sweep shows this many of its tasks' warnings.
const SWEEP_WARNINGS: usize = 10;

/// How long a view waits for the engine to say what its tasks lack.
const SHORTAGE_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct RunView {
    pub(crate) run: Run,
    pub(crate) header: RunHeader,
    /// What each step's ready tasks lack.
    shortages: BTreeMap<StepIndex, String>,
    progress: HashMap<AttemptId, (Option<Progress>, Option<Pace>)>,
}

impl RunView {
    pub(crate) async fn load(app: &App, id: RunId) -> Result<Self> {
        let mut header = app.run_header(id).await?;
        let run = app.db.run_of(&header).await?;
        let run = run.ok_or_else(|| ApiError::no_such_run(id))?;
        header.status = run.status.clone();
        let running: Vec<_> = run.running().map(|(_, attempt, _)| attempt).collect();
        let progress = app.db.progress(&running).await?;
        let mut shortages = BTreeMap::new();
        if run.ready().next().is_some() {
            let dispatcher = &app.dispatcher;
            let asked = dispatcher.inspect(move |engine| shortages_of(engine, id));
            if let Ok(Ok(found)) = tokio::time::timeout(SHORTAGE_WAIT, asked).await {
                shortages = found;
            }
        }
        Ok(Self {
            run,
            header,
            shortages,
            progress,
        })
    }

    pub(crate) fn find_step(&self, name: &str) -> Result<StepIndex> {
        let plan = &self.run.spec.plan;
        plan.find(name).ok_or_else(|| {
            let mut detail = format!("the run has no step `{name}`");
            let names = plan.steps.iter().map(|step| step.name.as_str());
            if let Some(nearest) = millrace_contract::nearest(name, names) {
                detail += &format!("; did you mean `{nearest}`?");
            }
            ApiError::not_found(detail)
        })
    }

    pub(crate) fn whole(&self) -> api::Run {
        let plan = &self.run.spec.plan;
        let status = &self.run.status;
        let steps = (0..plan.steps.len()).map(|step| (self.name_of(step), self.step(step)));
        api::Run {
            summary: self.header.summary(),
            params: plan.params.clone(),
            cancelling: status.ending == Some(RunState::Cancelled) && !status.state.has_ended(),
            last_event: status.last_event,
            steps: steps.collect(),
            critical_path: self.critical_path(),
        }
    }

    pub(crate) fn task(&self, at: TaskAt) -> api::Task {
        api::Task {
            step: self.name_of(at.step),
            item: at.item,
            options: self.run.labels(at),
            status: self.task_status(at),
        }
    }

    fn name_of(&self, step: StepIndex) -> String {
        self.run.spec.plan.steps[step].name.clone()
    }

    fn step(&self, step: StepIndex) -> api::Step {
        let run = &self.run;
        let mut status = match run.tasks(step) {
            [_] if !run.is_fanned(step) => self.task_status(TaskAt { step, item: 0 }),
            tasks => self.merged_status(step, tasks),
        };
        status.state = run.step_state(step);
        status.reason = run.reason(step, &|at| self.shortage(at), self.header.now);
        if let Some(Verdict::Failed(failure)) = run.verdict(step) {
            status.error = Some(failure.message.clone());
            status.failure = Some(FailureReport {
                failure: failure.clone(),
                executor: None,
                log_tail: Vec::new(),
                first_cause: None,
            });
        }
        let needs = run.dependencies(step).iter();
        api::Step {
            uses: run.spec.plan.steps[step].uses.clone(),
            function: self.function(step),
            needs: needs.map(|&need| self.name_of(need)).collect(),
            status,
            sweep: run.is_fanned(step).then(|| count(run.tasks(step))),
            search: self.search(step),
            files: self.files(step),
        }
    }

    fn search(&self, step: StepIndex) -> Option<api::SearchStatus> {
        let goal = &self.run.spec.plan.steps[step].search.as_ref()?.goal;
        let tasks = self.run.tasks(step);
        let scores = self.run.scores(step);
        let scored = scores.iter().flatten();
        let best = scored.min_by(|a, b| goal.loss(a.value).total_cmp(&goal.loss(b.value)));
        let measured = tasks.iter().filter_map(|it| it.result()?.measured.as_ref());
        Some(api::SearchStatus {
            metric: goal.metric.clone(),
            maximize: goal.maximize,
            scores: scores.iter().map(|it| Some(it.as_ref()?.value)).collect(),
            best: best.map(|best| api::BestTrial {
                item: best.item,
                score: best.value,
                options: tasks[best.item].swept.clone(),
            }),
            stopped_early: measured.filter(|measured| measured.gave_up).count(),
        })
    }

    fn task_status(&self, at: TaskAt) -> TaskStatus {
        let run = &self.run;
        let task = run.task(at);
        let nothing = Output::default();
        let output = task.result().map_or(&nothing, |output| output);
        let has_failed = matches!(task.state, TaskState::Failed | TaskState::Rejected);
        let seats = task.gang.iter().flat_map(|gang| (0..).zip(&gang.seats));
        let ranks = seats.map(|(rank, seat)| self.rank_status(rank, seat));
        TaskStatus {
            state: task.state.into(),
            cached: task.cached && task.result().is_some(),
            attempts: task.attempts,
            seconds: self.seconds(task.started_at, task.finished_at),
            started_at: task.started_at,
            metrics: output.metrics.clone(),
            on_training_rows: output.on_training_rows,
            measured: output.measured.clone().filter(|measured| measured.rows > 0),
            comparison: output.comparison.clone(),
            digest: task.result().and_then(|output| output.digest()),
            artifact: output.artifact.as_ref().map(|artifact| artifact.kind),
            reason: run.task_reason(at, &|at| self.shortage(at), self.header.now),
            error: match &task.failure {
                Some(report) if has_failed => Some(report.failure.message.clone()),
                _ => None,
            },
            failure: task.failure.as_deref().cloned(),
            warnings: output.warnings.clone(),
            notes: output.notes.clone(),
            progress: match task.state {
                TaskState::Running { attempt, .. } => self.progress_of(attempt).0,
                _ => None,
            },
            ranks: ranks.collect(),
        }
    }

    fn progress_of(&self, attempt: AttemptId) -> (Option<Progress>, Option<Pace>) {
        self.progress.get(&attempt).cloned().unwrap_or_default()
    }

    fn rank_status(&self, rank: u16, seat: &Seat) -> RankStatus {
        let (progress, pace) = self.progress_of(seat.attempt);
        let Pace { clock, waiting_for } = pace.unwrap_or_default();
        RankStatus {
            rank,
            executor: seat.executor_name.clone(),
            ended: seat.ended,
            clock,
            waiting_for,
            progress,
        }
    }

    /// What a ready task waits for.
    fn shortage(&self, at: TaskAt) -> String {
        let own = self.run.task(at).launch_reason();
        own.or_else(|| self.shortages.get(&at.step).cloned())
            .unwrap_or_else(|| "waiting for an executor".to_owned())
    }

    /// For a sweep, or a step that has no task.
    fn merged_status(&self, step: StepIndex, tasks: &[Task]) -> TaskStatus {
        let state = self.run.step_state(step);
        let counts = count(tasks);
        let started_at = tasks.iter().filter_map(|task| task.started_at).min();
        let mut finished_at = None;
        if state.has_ended() {
            finished_at = tasks.iter().filter_map(|task| task.finished_at).max();
        }
        let first_failed = self.run.first_failed_task(step);
        let failure = first_failed.and_then(|task| task.failure.as_deref());
        let ended = (counts.total - counts.pending - counts.running) as u64;
        TaskStatus {
            state,
            cached: counts.total > 0 && counts.cached == counts.total,
            attempts: tasks.iter().map(|task| task.attempts).sum(),
            seconds: self.seconds(started_at, finished_at),
            started_at,
            metrics: BTreeMap::new(),
            on_training_rows: false,
            measured: None,
            comparison: None,
            digest: (state == StepState::Succeeded).then(|| digest_of_list(tasks)),
            artifact: None,
            reason: None,
            error: failure.map(|report| report.failure.message.clone()),
            failure: failure.cloned(),
            warnings: sweep_warnings(tasks, &counts),
            notes: Vec::new(),
            progress: (!state.has_ended() && counts.total > 0)
                .then(|| Progress::new("tasks", ended, counts.total as u64)),
            ranks: Vec::new(),
        }
    }

    fn function(&self, step: StepIndex) -> Option<String> {
        let step = &self.run.spec.plan.steps[step];
        step.work().filter(|work| work.runs_python)?;
        let mut texts = step.options.values().filter_map(|value| value.as_str());
        texts
            .find(|text| split_function(text).is_some())
            .map(str::to_owned)
    }

    /// The files that a step has written, by path.
    fn files(&self, step: StepIndex) -> BTreeMap<String, Digest> {
        let mut files = BTreeMap::new();
        let Some(work) = self.run.spec.plan.steps[step].work() else {
            return files;
        };
        for (item, task) in self.run.tasks(step).iter().enumerate() {
            if let Some(digest) = task.result().and_then(|output| output.file) {
                let options = self.run.options(TaskAt { step, item });
                let path = paths_in(&options, &work.output_files).next();
                files.extend(path.map(|path| (path.to_owned(), digest)));
            }
        }
        files
    }

    /// From the step that ended last, back through whichever of its dependencies ended last.
    fn critical_path(&self) -> Vec<String> {
        let steps = 0..self.run.spec.plan.steps.len();
        let ends: Vec<_> = steps.clone().map(|step| self.end_of(step)).collect();
        let mut path = Vec::new();
        let mut last = steps.max_by_key(|&step| ends[step]);
        while let Some(step) = last
            && ends[step].is_some()
        {
            path.push(self.name_of(step));
            let needs = self.run.dependencies(step).iter().copied();
            last = needs.max_by_key(|&need| ends[need]);
        }
        path.reverse();
        path
    }

    /// When a step's last task ended. One that is running counts as ending now.
    fn end_of(&self, step: StepIndex) -> Option<Timestamp> {
        let tasks = self.run.tasks(step).iter();
        let now = Some(self.header.now);
        let ends = tasks.filter_map(|task| task.finished_at.or(task.started_at.and(now)));
        ends.max()
    }

    fn seconds(&self, start: Option<Timestamp>, end: Option<Timestamp>) -> f64 {
        let Some(start) = start else { return 0.0 };
        let end = end.unwrap_or(self.header.now);
        end.duration_since(start).as_secs_f64().max(0.0)
    }
}

/// Only the live engine knows what other runs hold.
fn shortages_of(engine: &Engine, id: RunId) -> BTreeMap<StepIndex, String> {
    let mut shortages = BTreeMap::new();
    let Some(run) = engine.run(id) else {
        return shortages;
    };
    for TaskAt { step, item: first } in run.first_ready_of_each_step() {
        let tasks = run.tasks(step);
        // A task with pods has a reason of its own.
        let found = (first..tasks.len())
            .find(|&item| tasks[item].state == TaskState::Ready && tasks[item].launches.is_empty());
        if let Some(item) = found {
            shortages.insert(step, engine.shortage(run, TaskAt { step, item }));
        }
    }
    shortages
}

fn sweep_warnings(tasks: &[Task], counts: &SweepCounts) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut ended = tasks.iter().filter(|task| task.state.has_ended());
    if let Some(report) = ended.find_map(|task| task.failure.as_ref()) {
        warnings.push(format!(
            "{} of {} tasks failed; the first: {}",
            counts.failed, counts.total, report.failure
        ));
    }
    let outputs = tasks.iter().filter_map(Task::result);
    for warning in outputs.flat_map(|output| &output.warnings) {
        if warnings.len() < SWEEP_WARNINGS && !warnings.contains(warning) {
            warnings.push(warning.clone());
        }
    }
    warnings
}

fn count(tasks: &[Task]) -> SweepCounts {
    let mut counts = SweepCounts {
        total: tasks.len(),
        ..SweepCounts::default()
    };
    for task in tasks {
        match StepState::from(task.state) {
            StepState::Waiting | StepState::Queued => counts.pending += 1,
            StepState::Running => counts.running += 1,
            StepState::Succeeded | StepState::Skipped => counts.succeeded += 1,
            StepState::Failed | StepState::Rejected => counts.failed += 1,
            StepState::Cancelled => counts.cancelled += 1,
        }
        counts.cached += usize::from(task.cached && task.result().is_some());
    }
    counts
}

fn digest_of_list(tasks: &[Task]) -> Digest {
    let outputs = tasks.iter().filter_map(Task::result);
    let digests = outputs.map(|output| serde_json::json!(output.digest()));
    Digest::of_json(&digests.collect())
}
