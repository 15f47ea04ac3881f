//! Moving a run forward: starting the steps whose turn has come, and ending it.

use jiff::Timestamp;
use millrace_contract::Failure;
use serde_json::{Map, Value, json};

use super::{
    EventKind, Question, Run, RunState, StepState, TaskAt, TaskState, Verdict,
    budget::{Budget, ROW},
    long_json::JsonOutputs,
};
use millrace_pipeline::{
    condition,
    plan::{Condition, EdgeKind, StepIndex},
    run_limits::size_of,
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
            } else if let Some(&(_, at)) = self
                .index
                .delayed
                .first()
                .filter(|(until, _)| *until <= now)
            {
                self.move_on(at, TaskState::Ready, now, budget);
            } else if let Some(at) = self.index.admitting.pop_first() {
                budget.spend(self.admission_cost(at));
                questions.extend(self.admit(at, now).map(|question| (at, question)));
            } else if let Some(step) = self.index.due.pop_first() {
                self.release(step, now, budget);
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

    /// Starts nothing more. [`Run::advance`] cancels what has not started, and running tasks stay until their
    /// executors report.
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
        for at in Vec::from_iter(
            self.index
                .launched
                .intersection(&self.index.unwanted)
                .copied(),
        ) {
            self.set_state(at, TaskState::Cancelled, now);
        }
    }

    /// Fails a run whose local command has gone, since no other executor can take its work.
    pub(crate) fn abandon(&mut self, now: Timestamp) {
        if self.status.ending.is_none() {
            self.status.error = Some(
                "the command that owned this run died; `millrace retry` resumes it".to_owned(),
            );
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
        let ended = unchecked
            .iter()
            .take_while(|&&dependency| self.steps[dependency].ended.is_some())
            .count();
        self.steps[step].ended_dependencies += ended;
        ended == unchecked.len()
    }

    /// The step stays pending if it has to wait for long JSON.
    fn give_tasks(&mut self, step: StepIndex, budget: &mut Budget) -> Result<(), Verdict> {
        if let Some(verdict) = self.obstacle(step) {
            return Err(verdict);
        }
        let Some(outputs) = self.json_read_by(step).map_err(Verdict::Failed)? else {
            return Ok(());
        };
        budget.spend(outputs.values().map(size_of).sum());
        let condition = self.spec.plan.steps[step].condition.as_ref();
        if let Some(verdict) = condition.and_then(|condition| self.refusal(condition, &outputs)) {
            return Err(verdict);
        }

        let expansion = self
            .expand(step, &outputs)
            .map_err(|why| Verdict::Failed(Failure::bad_input(why)))?;
        self.check_writes(step, &expansion)
            .map_err(|why| Verdict::Failed(Failure::bad_input(why)))?;
        match expansion.count() {
            0 => return Err(Verdict::Empty),
            1 => expansion
                .tasks(step)
                .into_iter()
                .for_each(|task| self.add_task(step, task)),
            _ => {
                budget.spend(expansion.size());
                self.add_expansion(step, expansion);
            }
        }
        Ok(())
    }

    /// Why a step whose dependencies have ended must not run, whatever its condition says.
    fn obstacle(&self, index: StepIndex) -> Option<Verdict> {
        let steps = &self.spec.plan.steps;
        let step = &steps[index];
        let sources = || {
            step.inputs
                .iter()
                .map(|edge| edge.from)
                .chain(step.sweep_sources())
        };
        if let Some(blocked) = sources()
            .chain(step.after.iter().copied())
            .find_map(|from| self.blocked_by(from))
        {
            return Some(blocked);
        }
        let needed = step
            .inputs
            .iter()
            .filter(|edge| edge.kind != EdgeKind::IfAny)
            .map(|edge| edge.from);
        let skipped = needed
            .chain(step.sweep_sources())
            .find(|&from| self.step_state(from) == StepState::Skipped)?;
        Some(Verdict::Skipped {
            reason: format!("its input `{}` was skipped", steps[skipped].name),
        })
    }

    /// The verdict for what comes after `step`, if that went wrong. It names the first cause.
    fn blocked_by(&self, step: StepIndex) -> Option<Verdict> {
        let what = match (self.verdict(step), self.step_state(step)) {
            (Some(blocked @ Verdict::Blocked { .. }), _) => return Some(blocked.clone()),
            (_, StepState::Failed) => "failed",
            (_, StepState::Rejected) => "rejected the model",
            (_, StepState::Cancelled) => "was cancelled",
            _ => return None,
        };
        Some(Verdict::Blocked {
            reason: format!("`{}` {what}", self.spec.plan.steps[step].name),
        })
    }

    fn refusal(&self, condition: &Condition, outputs: &JsonOutputs) -> Option<Verdict> {
        let facts = |&step: &StepIndex| {
            let single = self.tasks(step).first().filter(|_| !self.is_fanned(step));
            let metrics = single
                .and_then(|task| task.result())
                .map(|output| output.metrics.clone());
            let mut facts =
                json!({"state": self.step_state(step), "metrics": metrics.unwrap_or_default()});
            if let Some(output) = outputs.get(&step) {
                facts["output"] = output.clone();
            }
            (self.spec.plan.steps[step].name.clone(), facts)
        };
        let steps: Map<String, Value> = condition.steps.iter().map(facts).collect();
        let expression = &condition.expression;
        let error = match condition::evaluate(expression, &self.spec.plan.params, &steps) {
            Ok(true) => return None,
            Ok(false) => {
                return Some(Verdict::Skipped {
                    reason: format!("`{expression}` is false"),
                });
            }
            Err(error) => error,
        };
        // A step without a result has no metrics to compare, and that is no fault of the condition.
        let skipped = condition
            .steps
            .iter()
            .find(|&&step| self.step_state(step) == StepState::Skipped);
        Some(
            match (
                condition
                    .steps
                    .iter()
                    .find_map(|&step| self.blocked_by(step)),
                skipped,
            ) {
                (Some(blocked), _) => blocked,
                (None, Some(&step)) => Verdict::Skipped {
                    reason: format!(
                        "`if` needs `{}`, which was skipped",
                        self.spec.plan.steps[step].name
                    ),
                },
                (None, None) => Verdict::Failed(Failure::bad_input(format!(
                    "could not evaluate `{expression}`: {error}"
                ))),
            },
        )
    }

    fn end(&mut self, now: Timestamp) {
        let first = |state| (0..self.steps.len()).find(|&step| self.step_state(step) == state);
        let (state, culprit) = match (
            self.status.ending,
            first(StepState::Failed),
            first(StepState::Rejected),
        ) {
            (Some(ending), ..) => (ending, None),
            (None, Some(step), _) => (RunState::Failed, Some((step, "failed"))),
            (None, None, Some(step)) => (RunState::Rejected, Some((step, "rejected the model"))),
            (None, None, None) => (RunState::Succeeded, None),
        };
        if let Some((step, what)) = culprit {
            let (name, cause) = (
                &self.spec.plan.steps[step].name,
                self.cause(step).unwrap_or_default(),
            );
            self.status.error = Some(format!("step `{name}` {what}: {cause}"));
        }
        (self.status.state, self.status.finished_at) = (state, Some(now));
        let error = self.status.error.clone();
        let event = self.emit(EventKind::RunEnded, now);
        (event.state, event.message) = (Some(state.name().to_owned()), error);
    }
}
