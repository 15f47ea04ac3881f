//! Running again: in place after a failure, or as a new run that keeps what it can of an old one.

use std::path::Path;

use jiff::Timestamp;

use super::{
    EventKind, Run, RunSpec, RunState, StepState, Task, TaskAt, TaskState, Verdict,
    budget::{Budget, ROW},
};
use millrace_pipeline::{
    ids::ExecutorId,
    plan::{EdgeKind, Plan, Step, StepIndex, paths_in},
};

/// What a new run must not take over from an old one, although its plan is the same.
#[derive(Clone, Debug, Default)]
pub struct Redo {
    /// This step and all that follows it run again, whatever the cache holds.
    pub from: Option<StepIndex>,
    /// Files and folders that were given again, and may have changed. The cache tells whether they have.
    pub paths: Vec<String>,
}

impl Run {
    /// Reopens a failed or cancelled run. What succeeded stays, and the rest gets fresh budgets.
    pub fn retry(&mut self, owner: Option<ExecutorId>, now: Timestamp) -> Result<(), String> {
        match self.status.state {
            RunState::Failed | RunState::Cancelled => {}
            RunState::Queued | RunState::Running => return Err("the run has not ended".to_owned()),
            state @ (RunState::Succeeded | RunState::Rejected) => {
                let state = state.name();
                return Err(format!(
                    "the run ended as {state} and would again; give a step to start from, or new parameters"
                ));
            }
        }
        let status = &mut self.status;
        (status.state, status.owner, status.held) =
            (RunState::Queued, owner, self.spec.queue.is_some());
        (status.ending, status.error, status.finished_at) = (None, None, None);
        status.retried_at = Some(now);
        status.reopening = true;
        self.emit(EventKind::RunRetried, now);
        Ok(())
    }

    /// Does as much of a retry as the budget allows. What an earlier call has reopened is left as it is.
    pub(crate) fn reopen(&mut self, now: Timestamp, budget: &mut Budget) {
        for step in 0..self.steps.len() {
            if budget.is_spent() {
                return;
            }
            let is_reopened = |&other: &StepIndex| self.steps[other].ended.is_none();
            let is_stale = match self.verdict(step) {
                Some(Verdict::Blocked { .. } | Verdict::Failed(_) | Verdict::Cancelled) => true,
                // Its condition may have been false only because of the failure.
                Some(Verdict::Skipped { .. }) => self.dependencies(step).iter().any(is_reopened),
                Some(Verdict::Empty) | None => false,
            };
            if is_stale {
                budget.spend(ROW);
                self.set_verdict(step, None, now);
            }
            // Later steps have already chosen among the trials of a step that succeeded.
            if self.step_state(step) == StepState::Succeeded {
                continue;
            }
            for at in (0..self.tasks(step).len()).map(|item| TaskAt { step, item }) {
                if matches!(
                    self.task(at).state,
                    TaskState::Failed | TaskState::Cancelled
                ) {
                    if budget.is_spent() {
                        return;
                    }
                    let task = self.task_mut(at);
                    (
                        task.failures,
                        task.losses,
                        task.bad_reads,
                        task.failure,
                        task.started_at,
                    ) = (0, 0, 0, None, None);
                    (task.queued_at, task.shunned) = (None, Vec::new());
                    self.move_on(at, TaskState::Admitting, now, budget);
                }
            }
        }
        self.status.reopening = false;
    }

    /// A new run that takes over this one's result for each step that succeeded, is unchanged, and follows
    /// only such steps.
    pub fn fork(&self, mut spec: RunSpec, redo: &Redo, owner: Option<ExecutorId>) -> Self {
        let mut kept: Vec<bool> = Vec::new();
        for (index, step) in spec.plan.steps.iter().enumerate() {
            if Some(index) == redo.from
                || step
                    .dependencies()
                    .any(|dependency| spec.fresh.contains(&dependency))
            {
                spec.fresh.insert(index);
            }
            let old = self.spec.plan.steps.get(index);
            let keep = old.is_some_and(|old| same_work(old, step, &self.spec.plan, &spec.plan))
                && self.spec.store == spec.store
                && self.step_state(index) == StepState::Succeeded
                && !spec.fresh.contains(&index)
                && !self.reads_any(index, &redo.paths)
                && step.dependencies().all(|dependency| kept[dependency]);
            kept.push(keep);
            // A gate that judges again does so against what its baseline means now.
            for report in step
                .inputs
                .iter()
                .filter(|edge| !keep && edge.kind == EdgeKind::IfAny)
            {
                let models = spec.plan.steps[report.from]
                    .inputs
                    .iter()
                    .filter(|edge| edge.port == "model");
                models
                    .chain([report])
                    .for_each(|edge| kept[edge.from] = false);
            }
        }

        let now = spec.created_at;
        let mut run = Self::new(spec, owner);
        for step in (0..kept.len()).filter(|&step| kept[step]) {
            for task in self.tasks(step) {
                let times = Some(now);
                let cached = task.result().is_some();
                run.add_task(
                    step,
                    Task {
                        cached,
                        attempts: 0,
                        remade: false,
                        queued_at: None,
                        started_at: times,
                        finished_at: times,
                        ..task.clone()
                    },
                );
            }
            match self.verdict(step) {
                Some(verdict) => run.set_verdict(step, Some(verdict.clone()), now),
                None => run.settle(step, now),
            }
        }
        run
    }

    fn reads_any(&self, step: StepIndex, paths: &[String]) -> bool {
        let Some(work) = self.spec.plan.steps[step].work() else {
            return false;
        };
        let is_given = |read: &str| paths.iter().any(|path| Path::new(read).starts_with(path));
        (0..self.tasks(step).len()).any(|item| {
            paths_in(&self.options(TaskAt { step, item }), &work.input_files).any(is_given)
        })
    }
}

/// Whether a step would do the same in both plans, given the same inputs.
fn same_work(old: &Step, new: &Step, old_plan: &Plan, new_plan: &Plan) -> bool {
    (
        &old.name,
        &old.action,
        &old.options,
        &old.inputs,
        &old.grants,
    ) == (
        &new.name,
        &new.action,
        &new.options,
        &new.inputs,
        &new.grants,
    ) && (&old.sweep, &old.image) == (&new.sweep, &new.image)
        && (new.condition.is_none() || old_plan.params == new_plan.params)
}
