//! Saying why a step waits, or why it ended as it did.

use jiff::Timestamp;
use millrace_pipeline::plan::StepIndex;

use super::Run;
use crate::{StepState, Task, TaskAt, TaskState, Verdict};

impl Run {
    /// Why a step is waiting, queued or skipped, or what it is doing while it is being stopped.
    /// `lacks` gives the [shortage](crate::Engine::shortage) of a ready task.
    pub fn reason(
        &self,
        step: StepIndex,
        lacks: &dyn Fn(TaskAt) -> String,
        now: Timestamp,
    ) -> Option<String> {
        let first = |wanted: fn(TaskState) -> bool| {
            self.tasks(step).iter().position(|task| wanted(task.state))
        };
        let item = match self.step_state(step) {
            StepState::Skipped => return self.cause(step),
            StepState::Waiting if self.status.held => {
                return Some("waiting for an earlier run of this pipeline to end".to_owned());
            }
            StepState::Waiting if self.is_pending(step) => return Some(self.waits_for(step)),
            StepState::Queued => first(|state| state == TaskState::Ready),
            StepState::Waiting => first(|state| !state.has_ended()),
            StepState::Running => first(TaskState::is_running),
            StepState::Succeeded | StepState::Cancelled => None,
            StepState::Failed | StepState::Rejected => None,
        };
        self.task_reason(TaskAt { step, item: item? }, lacks, now)
    }

    pub fn task_reason(
        &self,
        at: TaskAt,
        lacks: &dyn Fn(TaskAt) -> String,
        now: Timestamp,
    ) -> Option<String> {
        let task = self.task(at);
        Some(match task.state {
            TaskState::Ready => task.launch_reason().unwrap_or_else(|| lacks(at)),
            TaskState::Unproposed => "waiting for the results of earlier trials".to_owned(),
            TaskState::Delayed { until } => {
                let seconds = until.duration_since(now).as_secs_f64().max(0.0).ceil();
                let report = task.failure.as_ref();
                let cause = report.map_or("", |report| &report.failure.message);
                format!("retrying in {seconds}s after: {cause}")
            }
            TaskState::Mending { producer } => {
                let producer = &self.step(producer.step).name;
                format!("waiting for `{producer}` to replace a damaged object")
            }
            TaskState::Running { .. } if self.status.ending.is_some() => "being stopped".to_owned(),
            TaskState::Running { .. } if task.preempted => {
                "preempted, and handing its place back".to_owned()
            }
            _ => return None,
        })
    }

    /// The task whose failure explains a failed or rejected step: the first to have ended so.
    pub fn first_failed_task(&self, step: StepIndex) -> Option<&Task> {
        let state = self.step_state(step);
        if !matches!(state, StepState::Failed | StepState::Rejected) {
            return None;
        }
        let tasks = self.tasks(step).iter();
        let failed = tasks.filter(|task| StepState::from(task.state) == state);
        failed.min_by_key(|task| task.finished_at)
    }

    /// Why a step was skipped, failed or rejected.
    pub fn cause(&self, step: StepIndex) -> Option<String> {
        match self.verdict(step) {
            Some(Verdict::Skipped { reason } | Verdict::Blocked { reason }) => Some(reason.clone()),
            Some(Verdict::Failed(failure)) => Some(failure.message.clone()),
            Some(Verdict::Empty | Verdict::Cancelled) => None,
            None => {
                let report = self.first_failed_task(step)?.failure.as_ref()?;
                Some(report.failure.message.clone())
            }
        }
    }

    fn waits_for(&self, step: StepIndex) -> String {
        const NAMED: usize = 3;
        let dependencies = self.dependencies(step).iter();
        let mut open = dependencies.filter(|&&step| self.steps[step].ended.is_none());
        let mut names = Vec::new();
        for &step in open.by_ref().take(NAMED) {
            names.push(format!("`{}`", self.step(step).name));
        }
        match open.count() {
            _ if names.is_empty() => "about to start".to_owned(),
            0 => format!("waiting for {}", names.join(", ")),
            more => format!("waiting for {} and {more} more", names.join(", ")),
        }
    }
}
