//! A stored run as the API shows it.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use jiff::Timestamp;
use millrace_api as api;
use millrace_api::{FailureReport, Pace, RankStatus, SweepCounts, TaskStatus};
use millrace_contract::{Digest, Progress};
use millrace_db::RunHeader;
use millrace_engine::{Engine, Run, RunState, Seat, StepState, Task, TaskAt, TaskState, Verdict};
use millrace_pipeline::{
    ids::{AttemptId, RunId},
    plan::{StepIndex, paths_in},
};

use crate::{app::App, error::ApiError};

/// A sweep shows this many of its tasks' warnings.
const SWEEP_WARNINGS: usize = 10;

/// How long a view waits for the engine to say what its tasks lack.
const SHORTAGE_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct RunView {
    pub(crate) run: Run,
    header: RunHeader,
    /// What each step's ready tasks lack.
    shortages: BTreeMap<StepIndex, String>,
    progress: HashMap<AttemptId, (Option<Progress>, Option<Pace>)>,
}

impl RunView {
    pub(crate) async fn load(app: &App, id: RunId) -> Result<Self, ApiError> {
        let header = app
            .db
            .run_header(id)
            .await?
            .ok_or_else(|| no_such_run(id))?;
        let run = app
            .db
            .run_of(&header)
            .await?
            .ok_or_else(|| no_such_run(id))?;
        let header = RunHeader {
            status: run.status.clone(),
            ..header
        };
        let running: Vec<_> = run.running().map(|(_, attempt, _)| attempt).collect();
        let (progress, mut shortages) = (app.db.progress(&running).await?, BTreeMap::new());
        if run.ready().next().is_some() {
            let asked = app
                .dispatcher
                .inspect(move |engine| shortages_of(engine, id));
            shortages = tokio::time::timeout(SHORTAGE_WAIT, asked)
                .await
                .ok()
                .and_then(Result::ok)
                .unwrap_or_default();
        }
        Ok(Self {
            run,
            header,
            shortages,
            progress,
        })
    }

    pub(crate) fn find_step(&self, name: &str) -> Result<StepIndex, ApiError> {
        let steps = &self.run.spec.plan.steps;
        self.run.spec.plan.find(name).ok_or_else(|| {
            let nearest =
                millrace_contract::nearest(name, steps.iter().map(|step| step.name.as_str()));
            let hint = nearest
                .map(|nearest| format!("; did you mean `{nearest}`?"))
                .unwrap_or_default();
            ApiError::not_found(format!("the run has no step `{name}`{hint}"))
        })
    }

    pub(crate) fn whole(&self) -> api::Run {
        let (plan, status) = (&self.run.spec.plan, &self.run.status);
        api::Run {
            summary: self.header.summary(),
            params: plan.params.clone(),
            cancelling: status.ending == Some(RunState::Cancelled) && !status.state.has_ended(),
            last_event: status.last_event,
            steps: plan
                .steps
                .iter()
                .enumerate()
                .map(|(index, step)| (step.name.clone(), self.step(index)))
                .collect(),
            critical_path: self.critical_path(),
        }
    }

    pub(crate) fn task(&self, at: TaskAt) -> api::Task {
        let step = self.run.spec.plan.steps[at.step].name.clone();
        api::Task {
            step,
            item: at.item,
            options: self.run.labels(at),
            status: self.task_status(at),
        }
    }

    fn step(&self, index: StepIndex) -> api::Step {
        let (run, steps) = (&self.run, &self.run.spec.plan.steps);
        let mut status = match run.tasks(index) {
            [_] if !run.is_fanned(index) => self.task_status(TaskAt {
                step: index,
                item: 0,
            }),
            tasks => self.merged_status(index, tasks),
        };
        status.state = run.step_state(index);
        status.reason = run.reason(index, &|at| self.lacks(at), self.header.now);
        if let Some(Verdict::Failed(failure)) = run.verdict(index) {
            status.error = Some(failure.message.clone());
            status.failure = Some(FailureReport {
                failure: failure.clone(),
                executor: None,
                log_tail: Vec::new(),
                first_cause: None,
            });
        }
        api::Step {
            uses: steps[index].uses.clone(),
            needs: run
                .dependencies(index)
                .iter()
                .map(|&step| steps[step].name.clone())
                .collect(),
            status,
            sweep: run.is_fanned(index).then(|| count(run.tasks(index))),
            files: self.files(index),
        }
    }

    fn task_status(&self, at: TaskAt) -> TaskStatus {
        let task = self.run.task(at);
        let output = task.result();
        let failed = matches!(task.state, TaskState::Failed | TaskState::Rejected);
        TaskStatus {
            state: task.state.into(),
            cached: task.cached && output.is_some(),
            attempts: task.attempts,
            seconds: self.seconds(task.started_at, task.finished_at),
            started_at: task.started_at,
            metrics: output
                .map(|output| output.metrics.clone())
                .unwrap_or_default(),
            on_training_rows: output.is_some_and(|output| output.on_training_rows),
            measured: output
                .and_then(|output| output.measured.clone())
                .filter(|measured| measured.rows > 0),
            comparison: output.and_then(|output| output.comparison.clone()),
            digest: output.and_then(|output| output.digest()),
            artifact: output.and_then(|output| Some(output.artifact.as_ref()?.kind)),
            reason: self
                .run
                .task_reason(at, &|at| self.lacks(at), self.header.now),
            error: task
                .failure
                .as_ref()
                .filter(|_| failed)
                .map(|report| report.failure.message.clone()),
            failure: task.failure.as_deref().cloned(),
            warnings: output
                .map(|output| output.warnings.clone())
                .unwrap_or_default(),
            progress: match task.state {
                TaskState::Running { attempt, .. } => {
                    self.progress.get(&attempt).and_then(|(it, _)| it.clone())
                }
                _ => None,
            },
            ranks: task
                .gang
                .iter()
                .flat_map(|gang| (0..).zip(&gang.seats))
                .map(|it| self.rank_status(it))
                .collect(),
        }
    }

    fn rank_status(&self, (rank, seat): (u16, &Seat)) -> RankStatus {
        let (progress, pace) = self
            .progress
            .get(&seat.attempt)
            .cloned()
            .unwrap_or_default();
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

    fn lacks(&self, at: TaskAt) -> String {
        let shortage = self
            .run
            .task(at)
            .launch_reason()
            .or_else(|| self.shortages.get(&at.step).cloned());
        shortage.unwrap_or_else(|| "waiting for an executor".to_owned())
    }

    /// For a sweep, or a step that has no task.
    fn merged_status(&self, step: StepIndex, tasks: &[Task]) -> TaskStatus {
        let (state, counts) = (self.run.step_state(step), count(tasks));
        let started_at = tasks.iter().filter_map(|task| task.started_at).min();
        let failure = self
            .run
            .first_failed_task(step)
            .and_then(|task| task.failure.as_deref().cloned());

        let mut warnings: Vec<String> = Vec::new();
        if let Some(report) = tasks
            .iter()
            .filter(|task| task.state.has_ended())
            .find_map(|task| task.failure.as_ref())
        {
            warnings.push(format!(
                "{} of {} tasks failed; the first: {}",
                counts.failed, counts.total, report.failure
            ));
        }
        for warning in tasks
            .iter()
            .filter_map(Task::result)
            .flat_map(|output| &output.warnings)
        {
            if warnings.len() < SWEEP_WARNINGS && !warnings.contains(warning) {
                warnings.push(warning.clone());
            }
        }
        let ended = (counts.total - counts.pending - counts.running) as u64;
        TaskStatus {
            state,
            cached: counts.total > 0 && counts.cached == counts.total,
            attempts: tasks.iter().map(|task| task.attempts).sum(),
            seconds: self.seconds(started_at, self.finished_at(step)),
            started_at,
            metrics: BTreeMap::new(),
            on_training_rows: false,
            measured: None,
            comparison: None,
            digest: (state == StepState::Succeeded).then(|| digest_of_list(tasks)),
            artifact: None,
            reason: None,
            error: failure
                .as_ref()
                .map(|report| report.failure.message.clone()),
            failure,
            warnings,
            progress: (!state.has_ended() && counts.total > 0)
                .then(|| Progress::new("tasks", ended, counts.total as u64)),
            ranks: Vec::new(),
        }
    }

    fn files(&self, step: StepIndex) -> BTreeMap<String, Digest> {
        let Some(work) = self.run.spec.plan.steps[step].work() else {
            return BTreeMap::new();
        };
        let file = |(item, task): (usize, &Task)| {
            let digest = task.result()?.file?;
            let options = self.run.options(TaskAt { step, item });
            Some((
                paths_in(&options, &work.output_files).next()?.to_owned(),
                digest,
            ))
        };
        self.run
            .tasks(step)
            .iter()
            .enumerate()
            .filter_map(file)
            .collect()
    }

    /// From the step that ended last, back through whichever of its dependencies ended last.
    fn critical_path(&self) -> Vec<String> {
        let steps = &self.run.spec.plan.steps;
        let ends: Vec<Option<Timestamp>> = (0..steps.len())
            .map(|step| {
                self.run
                    .tasks(step)
                    .iter()
                    .filter_map(|task| {
                        task.finished_at
                            .or(task.started_at.and(Some(self.header.now)))
                    })
                    .max()
            })
            .collect();
        let last = |among: &mut dyn Iterator<Item = StepIndex>| {
            among
                .filter(|&step| ends[step].is_some())
                .max_by_key(|&step| ends[step])
        };
        let before = |&step: &StepIndex| last(&mut self.run.dependencies(step).iter().copied());
        let path: Vec<StepIndex> =
            std::iter::successors(last(&mut (0..steps.len())), before).collect();
        path.into_iter()
            .rev()
            .map(|step| steps[step].name.clone())
            .collect()
    }

    fn finished_at(&self, step: StepIndex) -> Option<Timestamp> {
        let last = self
            .run
            .tasks(step)
            .iter()
            .filter_map(|task| task.finished_at)
            .max();
        last.filter(|_| self.run.step_state(step).has_ended())
    }

    fn seconds(&self, start: Option<Timestamp>, end: Option<Timestamp>) -> f64 {
        start.map_or(0.0, |start| {
            end.unwrap_or(self.header.now)
                .duration_since(start)
                .as_secs_f64()
                .max(0.0)
        })
    }
}

pub(crate) fn no_such_run(name: impl std::fmt::Display) -> ApiError {
    ApiError::not_found(format!("there is no run `{name}`"))
}

/// Only the live engine knows what other runs hold.
fn shortages_of(engine: &Engine, id: RunId) -> BTreeMap<StepIndex, String> {
    let Some(run) = engine.run(id) else {
        return BTreeMap::new();
    };
    let of_step = |first: TaskAt| {
        // A task with pods has a reason of its own.
        let mut tasks =
            (first.item..run.tasks(first.step).len()).map(|item| TaskAt { item, ..first });
        let at = tasks.find(|&at| {
            run.task(at).state == TaskState::Ready && run.task(at).launches.is_empty()
        })?;
        Some((at.step, engine.shortage(run, at)))
    };
    run.first_ready_of_each_step().filter_map(of_step).collect()
}

fn count(tasks: &[Task]) -> SweepCounts {
    let mut counts = SweepCounts {
        total: tasks.len(),
        ..SweepCounts::default()
    };
    for task in tasks {
        *match StepState::from(task.state) {
            StepState::Waiting | StepState::Queued => &mut counts.pending,
            StepState::Running => &mut counts.running,
            StepState::Succeeded | StepState::Skipped => &mut counts.succeeded,
            StepState::Failed | StepState::Rejected => &mut counts.failed,
            StepState::Cancelled => &mut counts.cancelled,
        } += 1;
        counts.cached += usize::from(task.cached && task.result().is_some());
    }
    counts
}

fn digest_of_list(tasks: &[Task]) -> Digest {
    let digests = tasks
        .iter()
        .filter_map(Task::result)
        .map(|output| serde_json::json!(output.digest()));
    Digest::of_json(&digests.collect())
}
