//! What happens to a task before any executor sees it: the cache, and the server's own steps.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use millrace_contract::{Digest, Failure, FailureKind, Input, Output, parse_options};
use millrace_pipeline::{
    plan::{Action, Files, Work},
    server_steps::{Decision, Given, LoadModel, Role, ServerStep},
};

use super::Run;
use crate::{Answer, Question, TaskAt, TaskState, Verdict, budget::ROW, cache_key, output_limits};

impl Run {
    pub(crate) fn admit(&mut self, at: TaskAt, now: Timestamp) -> Option<Question> {
        match &self.step(at.step).action {
            Action::Server(step) => self.do_on_server(*step, at, now),
            Action::Worker(work) => {
                let key = self.key_of(at, work);
                self.task_mut(at).key = Some(key);
                let question = self.lookup_key(at, None).map(Question::Cached);
                if question.is_none() {
                    self.set_state(at, TaskState::Ready, now);
                }
                question
            }
        }
    }

    pub(super) fn admission_cost(&self, at: TaskAt) -> usize {
        let rows = match self.step(at.step).action {
            Action::Worker(_) => 2,
            // These may take several statements each.
            Action::Server(_) => 32,
        };
        rows * ROW + self.invocation_size(at)
    }

    pub(crate) fn answer(&mut self, at: TaskAt, answer: Answer, now: Timestamp) {
        match (self.step(at.step).role(), answer) {
            (_, Err(failure)) => self.end_on_server(at, Err(failure), now),
            (None, Ok(None)) => self.set_state(at, TaskState::Ready, now),
            (None, Ok(Some(output))) => {
                self.mark_started(now);
                self.succeed(at, output, true, now);
            }
            (Some(Role::Loads | Role::LoadsBaseline), Ok(Some(model))) => {
                let pinned = self.pin(at, model);
                self.end_on_server(at, pinned, now);
            }
            (Some(_), Ok(Some(output))) => self.end_on_server(at, Ok(output), now),
            (Some(role), Ok(None)) => self.miss_model(at, role, now),
        }
    }

    fn key_of(&self, at: TaskAt, work: &Work) -> Digest {
        let key = cache_key::of(work, &self.invocation(at, work));
        // A local run ignores `image`.
        let is_submitted = matches!(*self.spec.files, Files::Server { .. });
        match &self.step(at.step).image {
            Some(image) if work.runs_command && is_submitted => cache_key::with_image(key, image),
            _ => key,
        }
    }

    fn do_on_server(&mut self, step: ServerStep, at: TaskAt, now: Timestamp) -> Option<Question> {
        let output = match self.decide(step, at) {
            Ok(Decision::Done(output)) => Ok(output),
            Ok(Decision::Register(name, model)) => return Some(Question::Register(name, model)),
            Ok(Decision::Load(name)) => match self.status.models.get(&name.to_string()) {
                Some(pinned) => Ok(pinned.clone()),
                None => return Some(Question::Load(name)),
            },
            Err(failure) => Err(failure),
        };
        let completed = output.and_then(|output| self.complete_json(at, output));
        if let Some(result) = completed.transpose() {
            self.end_on_server(at, result, now);
        }
        None
    }

    fn decide(&self, step: ServerStep, at: TaskAt) -> Result<Decision, Failure> {
        let plan = &self.spec.plan;
        let mut inputs = match step.role {
            Role::Chooses => BTreeMap::new(),
            _ => self.inputs(at),
        };
        let baseline = match inputs.remove(ServerStep::BASELINE_PORT) {
            Some(Input::One(output)) => Some(output),
            _ => None,
        };
        let given = Given {
            input: inputs.into_values().next(),
            baseline,
            candidates: self.candidates(at),
            failed_trials: self.lost_trials(at.step),
            is_published: &|name| plan.publishes(name),
        };
        step.decide(&self.options(at), given)
    }

    /// The first answer stands, should another step of this run have moved the alias since.
    fn pin(&mut self, at: TaskAt, model: Arc<Output>) -> Result<Arc<Output>, Failure> {
        let name = self.model_name(at)?;
        Ok(self.status.models.entry(name).or_insert(model).clone())
    }

    /// Ends a task whose model is not in the registry.
    fn miss_model(&mut self, at: TaskAt, role: Role, now: Timestamp) {
        let missing = self.model_name(at).unwrap_or("the model".to_owned());
        if role == Role::LoadsBaseline {
            let reason = format!("there is no {missing} yet");
            self.set_verdict(at.step, Some(Verdict::Skipped { reason }), now);
            self.set_state(at, TaskState::Succeeded, now);
        } else {
            let message =
                format!("the registry has no {missing}; `millrace model list` shows what it has");
            self.end_on_server(at, Err(Failure::bad_input(message)), now);
        }
    }

    fn model_name(&self, at: TaskAt) -> Result<String, Failure> {
        let options: LoadModel = parse_options(&self.options(at))?;
        Ok(options.model()?.to_string())
    }

    fn end_on_server(
        &mut self,
        at: TaskAt,
        mut result: Result<Arc<Output>, Failure>,
        now: Timestamp,
    ) {
        self.mark_started(now);
        let task = self.task_mut(at);
        task.attempts += 1;
        task.started_at.get_or_insert(now);
        // A baseline's own metrics are from another run's rows, and would be taken for this run's.
        if self.step(at.step).role() == Some(Role::LoadsBaseline) {
            result = result.map(|output| output.without_figures().into());
        }
        let checked = result.and_then(|output| output_limits::check(&output).map(|()| output));
        match checked {
            Ok(output) => self.succeed(at, output, false, now),
            Err(failure) => {
                let state = match failure.kind {
                    FailureKind::Rejected => TaskState::Rejected,
                    FailureKind::Corrupt => self.mend(at, failure.object, now),
                    _ => TaskState::Failed,
                };
                self.fail_without_attempt(at, failure, state, now);
            }
        }
    }
}
