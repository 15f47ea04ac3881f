//! Running again: in place after a failure, or as a new run that keeps what it can of an old one.

use std::{collections::BTreeMap, path::Path};

use jiff::Timestamp;
use millrace_contract::{Bindings, Options, implied};
use millrace_pipeline::{
    ids::ExecutorId,
    plan::{EdgeKind, Plan, StepIndex, paths_in},
};
use serde_json::Value;

use super::Run;
use crate::{
    EventKind, RunSpec, RunState, StepState, Task, TaskAt, TaskState, Verdict,
    budget::{Budget, ROW},
};

/// What a new run must not take over from an old one, although its plan is the same.
#[derive(Clone, Debug, Default)]
pub struct Redo {
    /// This step and all that follows it run again, whatever the cache holds.
    pub from: Option<StepIndex>,
    /// Files and folders that were given again, and may have changed. The cache tells whether they
    /// have.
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
                    "the run ended as {state} and would again; give a step to start from, or new \
                     parameters"
                ));
            }
        }
        let status = &mut self.status;
        status.state = RunState::Queued;
        status.owner = owner;
        status.held = self.spec.queue.is_some();
        status.ending = None;
        status.error = None;
        status.finished_at = None;
        status.retried_at = Some(now);
        status.reopening = true;
        self.emit(EventKind::RunRetried, now);
        Ok(())
    }

    /// Does as much of a retry as the budget allows. What an earlier call has reopened is left as
    /// it is.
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
            for item in 0..self.tasks(step).len() {
                let at = TaskAt { step, item };
                if let TaskState::Failed | TaskState::Cancelled = self.task(at).state {
                    if budget.is_spent() {
                        return;
                    }
                    self.task_mut(at).forget_failures();
                    let state = match self.lacks_proposal(at) {
                        true => TaskState::Unproposed,
                        false => TaskState::Admitting,
                    };
                    self.move_on(at, state, now, budget);
                }
            }
        }
        self.status.reopening = false;
    }

    /// A new run that takes over this one's result for each step that succeeded, is unchanged, and
    /// follows only such steps.
    pub fn fork(&self, mut spec: RunSpec, redo: &Redo, owner: Option<ExecutorId>) -> Self {
        for (index, step) in spec.plan.steps.iter().enumerate() {
            let follows_fresh = step.dependencies().any(|other| spec.fresh.contains(&other));
            if Some(index) == redo.from || follows_fresh {
                spec.fresh.insert(index);
            }
        }
        let kept = self.steps_to_keep(&spec, &redo.paths);
        let now = spec.created_at;
        let mut run = Self::new(spec, owner);
        for step in (0..kept.len()).filter(|&step| kept[step]) {
            for task in self.tasks(step) {
                let copy = Task {
                    cached: task.result().is_some(),
                    attempts: 0,
                    remade: false,
                    queued_at: None,
                    started_at: Some(now),
                    finished_at: Some(now),
                    ..task.clone()
                };
                run.add_task(step, copy);
            }
            match self.verdict(step) {
                Some(verdict) => run.set_verdict(step, Some(verdict.clone()), now),
                None => run.settle(step, now),
            }
        }
        run
    }

    fn steps_to_keep(&self, new: &RunSpec, changed_paths: &[String]) -> Vec<bool> {
        let mut kept: Vec<bool> = Vec::new();
        for (index, step) in new.plan.steps.iter().enumerate() {
            let keep = same_work(index, &self.spec.plan, &new.plan)
                && self.spec.store == new.store
                && self.step_state(index) == StepState::Succeeded
                && self.binds_the_same(index, &step.options)
                && !new.fresh.contains(&index)
                && !self.reads_any(index, changed_paths)
                && step.dependencies().all(|dependency| kept[dependency]);
            kept.push(keep);
            // A gate that judges again does so against what its baseline means now.
            let baseline = step.inputs.iter().find(|edge| edge.kind == EdgeKind::IfAny);
            if !keep && let Some(report) = baseline {
                kept[report.from] = false;
                let edges = new.plan.steps[report.from].inputs.iter();
                for model in edges.filter(|edge| edge.port == "model") {
                    kept[model.from] = false;
                }
            }
        }
        kept
    }

    /// Whether the step's SQL would get the values that it got, under its `new` options.
    fn binds_the_same(&self, step: StepIndex, new: &Options) -> bool {
        if self.step(step).options.get(implied::BINDINGS) == new.get(implied::BINDINGS) {
            return true;
        }
        (0..self.tasks(step).len()).all(|item| {
            let at = TaskAt { step, item };
            let output = self.task(at).result();
            output.is_some_and(|it| Bindings::changed(&self.options(at), new, &it.bound).is_empty())
        })
    }

    fn reads_any(&self, step: StepIndex, paths: &[String]) -> bool {
        let names = self.step(step).input_files();
        let is_given = |read: &str| paths.iter().any(|path| Path::new(read).starts_with(path));
        let mut items = 0..self.tasks(step).len();
        items.any(|item| paths_in(&self.options(TaskAt { step, item }), names).any(is_given))
    }
}

/// Whether a step would do the same in both plans, given the same inputs and bound values.
fn same_work(step: StepIndex, old_plan: &Plan, new_plan: &Plan) -> bool {
    let Some(old) = old_plan.steps.get(step) else {
        return false;
    };
    let new = &new_plan.steps[step];
    old.name == new.name
        && old.action == new.action
        && own_options(&old.options) == own_options(&new.options)
        && old.inputs == new.inputs
        && old.grants == new.grants
        && old.sweep == new.sweep
        && old.search == new.search
        && old.image == new.image
        && (new.condition.is_none() || old_plan.params == new_plan.params)
}

fn own_options(options: &Options) -> BTreeMap<&String, &Value> {
    let own = options
        .iter()
        .filter(|(name, _)| *name != implied::BINDINGS);
    own.collect()
}
