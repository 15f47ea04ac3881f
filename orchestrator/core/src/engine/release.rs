//! Moving a run forward: starting the steps whose turn has come, and ending it.

use jiff::Timestamp;
use millrace_step::Failure;
use serde_json::{Map, Value, json};

use super::{EventKind, Question, Run, RunState, StepState, TaskAt, TaskState, Verdict};
use crate::{
    condition,
    plan::{Condition, EdgeKind, StepIndex},
};

impl Run {
    pub(super) fn advance(&mut self, now: Timestamp) -> Vec<(TaskAt, Question)> {
        let mut questions = Vec::new();
        if self.status.state.has_ended() || (self.status.held && self.status.ending.is_none()) {
            return questions;
        }
        while let Some(&(_, at)) = self.index.delayed.first().filter(|(until, _)| *until <= now) {
            self.set_state(at, TaskState::Ready, now);
        }
        loop {
            self.wake_mended(now);
            if let Some(at) = self.index.admitting.pop_first() {
                questions.extend(self.admit(at, now).map(|question| (at, question)));
            } else if let Some(step) = self.index.due.pop_first() {
                self.release(step, now);
            } else {
                break;
            }
        }
        if self.index.open_steps == 0 {
            self.end(now);
        }
        questions
    }

    /// Cancels all that has not started. Running tasks stay until their executors report.
    pub(super) fn wind_down(&mut self, ending: RunState, now: Timestamp) {
        if self.status.ending.is_some() {
            return;
        }
        self.status.ending = Some(ending);
        if ending == RunState::Cancelled {
            self.emit(EventKind::RunCancelling, now);
        }
        for step in 0..self.steps.len() {
            if self.is_pending(step) {
                self.set_verdict(step, Some(Verdict::Cancelled), now);
            }
            for at in (0..self.tasks(step).len()).map(|item| TaskAt { step, item }) {
                let state = self.task(at).state;
                if !state.has_ended() && !matches!(state, TaskState::Running { .. }) {
                    self.set_state(at, TaskState::Cancelled, now);
                }
            }
        }
    }

    /// Fails a run whose local command has gone, since no other executor can take its work.
    pub(super) fn abandon(&mut self, now: Timestamp) {
        if self.status.ending.is_none() {
            self.status.error =
                Some("the command that owned this run died; `millrace retry` resumes it".to_owned());
        }
        self.wind_down(RunState::Failed, now);
    }

    /// A step's JSON output; for a sweep, the list of its tasks'.
    pub fn json_output(&self, step: StepIndex) -> Value {
        let json = |output: &std::sync::Arc<millrace_step::Output>| output.json.clone().unwrap_or_default();
        let mut outputs = self.tasks(step).iter().filter_map(|task| task.result()).map(json);
        if self.is_fanned(step) { outputs.collect() } else { outputs.next().unwrap_or_default() }
    }

    pub(super) fn is_pending(&self, step: StepIndex) -> bool {
        self.steps[step].verdict.is_none() && self.steps[step].tasks.is_empty()
    }

    /// Gives a pending step its tasks or its verdict, if all its dependencies have ended.
    fn release(&mut self, step: StepIndex, now: Timestamp) {
        if !self.is_pending(step) {
            return;
        }
        let unchecked = &self.graph.dependencies[step][self.steps[step].ended_dependencies..];
        let ended =
            unchecked.iter().take_while(|&&dependency| self.steps[dependency].ended.is_some()).count();
        self.steps[step].ended_dependencies += ended;
        if ended < unchecked.len() {
            return;
        }
        let tasks = self.obstacle(step).map_or_else(|| self.expand(step).map_err(Verdict::Failed), Err);
        match tasks {
            Ok(tasks) if tasks.is_empty() => self.set_verdict(step, Some(Verdict::Empty), now),
            Ok(tasks) => tasks.into_iter().for_each(|task| self.add_task(step, task)),
            Err(verdict) => self.set_verdict(step, Some(verdict), now),
        }
    }

    /// Why a step whose dependencies have ended must not run.
    fn obstacle(&self, index: StepIndex) -> Option<Verdict> {
        let steps = &self.spec.plan.steps;
        let step = &steps[index];
        let sources = || step.inputs.iter().map(|edge| edge.from).chain(step.sweep_sources());
        if let Some(blocked) =
            sources().chain(step.after.iter().copied()).find_map(|from| self.blocked_by(from))
        {
            return Some(blocked);
        }
        let needed = step.inputs.iter().filter(|edge| edge.kind != EdgeKind::IfAny).map(|edge| edge.from);
        if let Some(from) =
            needed.chain(step.sweep_sources()).find(|&from| self.step_state(from) == StepState::Skipped)
        {
            return Some(Verdict::Skipped {
                reason: format!("its input `{}` was skipped", steps[from].name),
            });
        }
        step.condition.as_ref().and_then(|condition| self.refusal(condition))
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
        Some(Verdict::Blocked { reason: format!("`{}` {what}", self.spec.plan.steps[step].name) })
    }

    fn refusal(&self, condition: &Condition) -> Option<Verdict> {
        let facts = |&step: &StepIndex| {
            let single = self.tasks(step).first().filter(|_| !self.is_fanned(step));
            let metrics = single.and_then(|task| task.result()).map(|output| output.metrics.clone());
            let (state, output) = (self.step_state(step), self.json_output(step));
            let facts = json!({"state": state, "metrics": metrics.unwrap_or_default(), "output": output});
            (self.spec.plan.steps[step].name.clone(), facts)
        };
        let steps: Map<String, Value> = condition.steps.iter().map(facts).collect();
        let expression = &condition.expression;
        let error = match condition::evaluate(expression, &self.spec.plan.params, &steps) {
            Ok(true) => return None,
            Ok(false) => return Some(Verdict::Skipped { reason: format!("`{expression}` is false") }),
            Err(error) => error,
        };
        // A step without a result has no metrics to compare, and that is no fault of the condition.
        let skipped = condition.steps.iter().find(|&&step| self.step_state(step) == StepState::Skipped);
        Some(match (condition.steps.iter().find_map(|&step| self.blocked_by(step)), skipped) {
            (Some(blocked), _) => blocked,
            (None, Some(&step)) => Verdict::Skipped {
                reason: format!("`if` needs `{}`, which was skipped", self.spec.plan.steps[step].name),
            },
            (None, None) => {
                Verdict::Failed(Failure::bad_input(format!("could not evaluate `{expression}`: {error}")))
            }
        })
    }

    fn end(&mut self, now: Timestamp) {
        let first = |state| (0..self.steps.len()).find(|&step| self.step_state(step) == state);
        let (state, culprit) =
            match (self.status.ending, first(StepState::Failed), first(StepState::Rejected)) {
                (Some(ending), ..) => (ending, None),
                (None, Some(step), _) => (RunState::Failed, Some((step, "failed"))),
                (None, None, Some(step)) => (RunState::Rejected, Some((step, "rejected the model"))),
                (None, None, None) => (RunState::Succeeded, None),
            };
        if let Some((step, what)) = culprit {
            let (name, cause) = (&self.spec.plan.steps[step].name, self.cause(step).unwrap_or_default());
            self.status.error = Some(format!("step `{name}` {what}: {cause}"));
        }
        (self.status.state, self.status.finished_at) = (state, Some(now));
        let error = self.status.error.clone();
        let event = self.emit(EventKind::RunEnded, now);
        (event.state, event.message) = (Some(state.name().to_owned()), error);
    }
}
