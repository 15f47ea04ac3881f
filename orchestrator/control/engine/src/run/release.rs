//! Moving a run forward: starting its steps, and ending it.
//!
//! A step starts when all the steps that it needs have ended. A failure skips what depends on it,
//! and other branches run on, so that their results are cached for the retry.

use jiff::Timestamp;
use millrace_contract::{Failure, Metrics};
use millrace_pipeline::{
    condition,
    plan::{Condition, Edge, EdgeKind, StepIndex},
    run_limits::size_of,
    server_steps::Role,
};
use serde_json::{Map, Value, json};

use super::{Run, long_json::JsonOutputs};
use crate::{
    EventKind, Question, RunState, StepState, TaskAt, TaskState, Verdict,
    budget::{Budget, ROW},
};

impl Run {
    pub(crate) fn advance(
        &mut self,
        now: Timestamp,
        budget: &mut Budget,
    ) -> Vec<(TaskAt, Question)> {
        let mut questions = Vec::new();
        if self.status.reopening {
            self.reopen(now, budget);
        }
        if self.status.reopening || self.stands_still() {
            return questions;
        }
        while !budget.is_spent() {
            self.wake_mended(now);
            if let Some(at) = self.index.unwanted.pop_first() {
                self.move_on(at, TaskState::Cancelled, now, budget);
            } else if let Some(&(until, at)) = self.index.delayed.first()
                && until <= now
            {
                self.move_on(at, TaskState::Ready, now, budget);
            } else if let Some(at) = self.index.admitting.pop_first() {
                budget.spend(self.admission_cost(at));
                questions.extend(self.admit(at, now).map(|question| (at, question)));
            } else if let Some(step) = self.index.due.pop_first() {
                self.release(step, now, budget);
                self.propose(step, now, budget);
            } else {
                break;
            }
        }
        if self.index.open_steps == 0 {
            self.end(now);
        }
        questions
    }

    /// How many tasks and steps [`Run::advance`] has yet to look at.
    pub(crate) fn backlog(&self) -> usize {
        if self.status.reopening {
            return 1 + self.index.tasks;
        }
        if self.stands_still() {
            return 0;
        }
        self.index.unwanted.len() + self.index.admitting.len() + self.index.due.len()
    }

    /// Starts nothing more. [`Run::advance`] cancels what has not started, and running tasks stay
    /// until their executors report.
    pub(crate) fn wind_down(&mut self, ending: RunState, now: Timestamp) {
        if self.status.ending.is_some() {
            return;
        }
        self.status.ending = Some(ending);
        self.status.reopening = false;
        if ending == RunState::Cancelled {
            self.emit(EventKind::RunCancelling, now);
        }
        self.reindex();
        // These cannot wait for a later turn, since they start as soon as their executors join.
        for at in &self.index.launched & &self.index.unwanted {
            self.set_state(at, TaskState::Cancelled, now);
        }
    }

    /// Fails a run whose local command has gone, since no other executor can take its work.
    pub(crate) fn abandon(&mut self, now: Timestamp) {
        if self.status.ending.is_none() {
            let error = "the command that owned this run died; `millrace retry` resumes it";
            self.status.error = Some(error.to_owned());
        }
        self.wind_down(RunState::Failed, now);
    }

    /// Changes a task's state, and pays for storing it.
    pub(crate) fn move_on(
        &mut self,
        at: TaskAt,
        state: TaskState,
        now: Timestamp,
        budget: &mut Budget,
    ) {
        let task = self.task(at);
        budget.spend(2 * ROW + size_of(&task.swept) + task.result_size());
        self.set_state(at, state, now);
    }

    fn stands_still(&self) -> bool {
        self.status.state.has_ended() || (self.status.held && self.status.ending.is_none())
    }

    pub(crate) fn is_pending(&self, step: StepIndex) -> bool {
        self.steps[step].verdict.is_none() && self.steps[step].tasks.is_empty()
    }

    /// Gives a pending step its tasks or its verdict, if all its dependencies have ended.
    fn release(&mut self, step: StepIndex, now: Timestamp, budget: &mut Budget) {
        let is_stopping = self.status.ending.is_some();
        if !self.is_pending(step) || !(is_stopping || self.dependencies_have_ended(step)) {
            return;
        }
        budget.spend(ROW);
        if is_stopping {
            return self.set_verdict(step, Some(Verdict::Cancelled), now);
        }
        if let Err(verdict) = self.give_tasks(step, budget) {
            self.set_verdict(step, Some(verdict), now);
        }
    }

    fn dependencies_have_ended(&mut self, step: StepIndex) -> bool {
        let unchecked = &self.graph.dependencies[step][self.steps[step].ended_dependencies..];
        let has_ended = |&&other: &&StepIndex| self.steps[other].ended.is_some();
        let ended = unchecked.iter().take_while(has_ended).count();
        self.steps[step].ended_dependencies += ended;
        ended == unchecked.len()
    }

    /// The step stays pending if it has to wait for long JSON.
    fn give_tasks(&mut self, step: StepIndex, budget: &mut Budget) -> Result<(), Verdict> {
        self.check_dependencies(step)?;
        let Some(outputs) = self.json_read_by(step).map_err(Verdict::Failed)? else {
            return Ok(());
        };
        budget.spend(outputs.values().map(size_of).sum());
        if let Some(condition) = &self.step(step).condition {
            self.check_condition(condition, &outputs)?;
        }

        let expansion = self.expand(step, &outputs).map_err(refused)?;
        self.check_writes(step, &expansion).map_err(refused)?;
        match expansion.count() {
            0 => return Err(Verdict::Empty),
            1 => self.add_task(step, expansion.tasks(step).remove(0)),
            _ => {
                budget.spend(expansion.size());
                self.add_expansion(step, expansion);
            }
        }
        Ok(())
    }

    /// Refuses a step because of how its dependencies ended, whatever its condition says.
    fn check_dependencies(&self, index: StepIndex) -> Result<(), Verdict> {
        let step = self.step(index);
        for source in step.sources().chain(step.after.iter().copied()) {
            self.check_not_blocking(source)?;
        }
        let edges = step.inputs.iter();
        let is_there = |edge: &Edge| self.step_state(edge.from) != StepState::Skipped;
        let can_choose = step.role() == Some(Role::Chooses) && step.inputs.iter().any(is_there);
        let needed = edges.filter(|edge| edge.kind != EdgeKind::IfAny && !can_choose);
        for source in needed.map(|edge| edge.from).chain(step.sweep_sources()) {
            if self.step_state(source) == StepState::Skipped {
                let reason = format!("its input `{}` was skipped", self.step(source).name);
                return Err(Verdict::Skipped { reason });
            }
        }
        Ok(())
    }

    /// The error is the verdict for what follows `step`, if that went wrong. It names the first
    /// cause.
    fn check_not_blocking(&self, step: StepIndex) -> Result<(), Verdict> {
        let what = match (self.verdict(step), self.step_state(step)) {
            (Some(blocked @ Verdict::Blocked { .. }), _) => return Err(blocked.clone()),
            (_, StepState::Failed) => "failed",
            (_, StepState::Rejected) => "rejected the model",
            (_, StepState::Cancelled) => "was cancelled",
            _ => return Ok(()),
        };
        let reason = format!("`{}` {what}", self.step(step).name);
        Err(Verdict::Blocked { reason })
    }

    fn check_condition(&self, condition: &Condition, outputs: &JsonOutputs) -> Result<(), Verdict> {
        let Condition { expression, steps } = condition;
        let mut facts = Map::new();
        for &step in steps {
            facts.insert(self.step(step).name.clone(), self.facts_of(step, outputs));
        }
        let error = match condition::evaluate(expression, &self.spec.plan.params, &facts) {
            Ok(true) => return Ok(()),
            Ok(false) => {
                let reason = format!("`{expression}` is false");
                return Err(Verdict::Skipped { reason });
            }
            Err(error) => error,
        };
        // A step without a result has no metrics to compare, and that is no fault of the condition.
        for &step in steps {
            self.check_not_blocking(step)?;
        }
        for &step in steps {
            if self.step_state(step) == StepState::Skipped {
                let reason = format!("`if` needs `{}`, which was skipped", self.step(step).name);
                return Err(Verdict::Skipped { reason });
            }
        }
        let message = format!("could not evaluate `{expression}`: {error}");
        Err(refused(message))
    }

    /// What a condition sees as `steps.NAME`.
    fn facts_of(&self, step: StepIndex, outputs: &JsonOutputs) -> Value {
        let metrics = match self.tasks(step).first().and_then(|task| task.result()) {
            Some(output) if !self.is_fanned(step) => &output.metrics,
            _ => &Metrics::new(),
        };
        let mut facts = json!({"state": self.step_state(step), "metrics": metrics});
        if let Some(output) = outputs.get(&step) {
            facts["output"] = output.clone();
        }
        facts
    }

    fn end(&mut self, now: Timestamp) {
        let state = if let Some(ending) = self.status.ending {
            ending
        } else if let Some(error) = self.first_error(StepState::Failed, "failed") {
            self.status.error = Some(error);
            RunState::Failed
        } else if let Some(error) = self.first_error(StepState::Rejected, "rejected the model") {
            self.status.error = Some(error);
            RunState::Rejected
        } else {
            RunState::Succeeded
        };
        self.status.state = state;
        self.status.finished_at = Some(now);
        let error = self.status.error.clone();
        let event = self.emit(EventKind::RunEnded, now);
        event.state = Some(state.name().to_owned());
        event.message = error;
    }

    /// Names the first step that ended in `state`, says `what` it did, and gives the cause.
    fn first_error(&self, state: StepState, what: &str) -> Option<String> {
        let step = (0..self.steps.len()).find(|&step| self.step_state(step) == state)?;
        let cause = self.cause(step).unwrap_or_default();
        Some(format!("step `{}` {what}: {cause}", self.step(step).name))
    }
}

fn refused(why: String) -> Verdict {
    Verdict::Failed(Failure::bad_input(why))
}
