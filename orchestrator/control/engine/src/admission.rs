//! What happens to a task before any executor sees it: the cache, and the steps that the server does itself.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use millrace_contract::{
    ArtifactKind, Digest, Failure, FailureKind, Input, InputItem, Invocation, Options, Output,
};

use super::{Run, TaskAt, TaskState, Verdict};
use crate::{cache_key, output_limits};
use millrace_pipeline::{
    plan::{Action, AxisValues, EdgeKind, Files, Step, Work},
    server_steps::{Baseline, Gate, LoadModel, ModelRef, PickBest, Register, ServerStep, parse},
};

/// What the engine needs from the database to go on with a task.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// The output cached under this key, if its objects are still there.
    Cached(Digest),
    /// Publish this model, and answer with the step's output.
    Register(Register, Arc<Output>),
    Load(ModelRef),
}

/// The cached or registered output, or `None` if there is no such thing.
pub type Answer = Result<Option<Arc<Output>>, Failure>;

enum Admitted {
    Ready,
    Asks(Question),
    Done(Arc<Output>),
}

impl Run {
    pub(crate) fn admit(&mut self, at: TaskAt, now: Timestamp) -> Option<Question> {
        let spec = self.spec.clone();
        let admitted = match &spec.plan.steps[at.step].action {
            Action::Worker(work) => {
                let key = cache_key::of(work, &self.invocation(at, work));
                // A local run pays no heed to `image`.
                let is_heeded = work.is_exec() && matches!(*spec.files, Files::Server { .. });
                let image = spec.plan.steps[at.step]
                    .image
                    .as_deref()
                    .filter(|_| is_heeded);
                self.task_mut(at).key =
                    Some(image.map_or(key, |image| cache_key::with_image(key, image)));
                Ok(self
                    .lookup_key(at, None)
                    .map_or(Admitted::Ready, |key| Admitted::Asks(Question::Cached(key))))
            }
            Action::Server(step) => self.do_server_step(*step, at),
        };
        match admitted {
            Ok(Admitted::Asks(question)) => return Some(question),
            Ok(Admitted::Ready) => self.set_state(at, TaskState::Ready, now),
            Ok(Admitted::Done(output)) => {
                let result = self.complete_json(at, output).transpose()?;
                self.end_on_server(at, result, now);
            }
            Err(failure) => self.end_on_server(at, Err(failure), now),
        }
        None
    }

    pub(crate) fn answer(&mut self, at: TaskAt, answer: Answer, now: Timestamp) {
        let spec = self.spec.clone();
        let answer = match answer {
            Ok(answer) => answer,
            Err(failure) => return self.end_on_server(at, Err(failure), now),
        };
        match (&spec.plan.steps[at.step].action, answer) {
            (Action::Worker(_), None) => self.set_state(at, TaskState::Ready, now),
            (Action::Worker(_), Some(output)) => {
                self.mark_started(now);
                self.succeed(at, output, true, now);
            }
            (Action::Server(ServerStep::LoadModel | ServerStep::LoadBaseline), Some(output)) => {
                // The first answer stands, should another step of this run have moved the alias since.
                let pinned = self
                    .model_ref(at)
                    .map(|name| self.status.models.entry(name.to_string()).or_insert(output));
                let pinned = pinned.map(|output| output.clone());
                self.end_on_server(at, pinned, now);
            }
            (Action::Server(_), Some(output)) => self.end_on_server(at, Ok(output), now),
            (Action::Server(step), None) => {
                let missing = self
                    .model_ref(at)
                    .map_or_else(|_| "the model".to_owned(), |name| name.to_string());
                if *step == ServerStep::LoadBaseline {
                    let reason = format!("there is no {missing} yet");
                    self.set_verdict(at.step, Some(Verdict::Skipped { reason }), now);
                    self.set_state(at, TaskState::Succeeded, now);
                } else {
                    let message = format!(
                        "the registry has no {missing}; `millrace model list` shows what it has"
                    );
                    self.end_on_server(at, Err(Failure::bad_input(message)), now);
                }
            }
        }
    }

    /// The step's options with this task's swept values.
    pub fn options(&self, at: TaskAt) -> Options {
        let mut options = self.spec.plan.steps[at.step].options.clone();
        options.extend(self.task(at).swept.clone());
        options
    }

    /// The tasks whose output feeds this one, each with its edge's position among the step's inputs.
    pub fn sources(&self, at: TaskAt) -> impl Iterator<Item = (usize, TaskAt)> + '_ {
        let edges = self.spec.plan.steps[at.step]
            .inputs
            .iter()
            .zip(&self.task(at).sources)
            .enumerate();
        edges
            .flat_map(|(position, (edge, &item))| {
                let items = if edge.kind == EdgeKind::Gather {
                    0..self.tasks(edge.from).len()
                } else {
                    item..item + 1
                };
                items.map(move |item| {
                    (
                        position,
                        TaskAt {
                            step: edge.from,
                            item,
                        },
                    )
                })
            })
            .filter(|(_, source)| {
                self.tasks(source.step)
                    .get(source.item)
                    .is_some_and(|task| task.output.is_some())
            })
    }

    pub(crate) fn invocation(&self, at: TaskAt, work: &Work) -> Invocation {
        Invocation {
            implementation: work.implementation.clone(),
            options: self.options(at),
            inputs: self.inputs(at),
            grants: self.spec.plan.steps[at.step].grants.clone(),
        }
    }

    fn inputs(&self, at: TaskAt) -> BTreeMap<String, Input> {
        let edges = &self.spec.plan.steps[at.step].inputs;
        let lists = edges.iter().filter(|edge| edge.kind == EdgeKind::Gather);
        let mut inputs: BTreeMap<String, Input> = lists
            .map(|edge| (edge.port.clone(), Input::Many(Vec::new())))
            .collect();
        for (position, source) in self.sources(at) {
            let Some(output) = self.task(source).output.clone() else {
                continue;
            };
            let port = &edges[position].port;
            match inputs.get_mut(port) {
                Some(Input::Many(items)) => items.push(InputItem {
                    options: self.labels(source),
                    output,
                }),
                _ => drop(inputs.insert(port.clone(), Input::One(output))),
            }
        }
        inputs
    }

    fn do_server_step(&self, step: ServerStep, at: TaskAt) -> Result<Admitted, Failure> {
        let (options, mut inputs) = (self.options(at), self.inputs(at));
        if let Some(problem) = step.check(&options).pop() {
            return Err(Failure::bad_input(problem.message));
        }
        let baseline = match inputs.remove(ServerStep::BASELINE_PORT) {
            Some(Input::One(output)) => Some(output),
            _ => None,
        };
        Ok(match (step, inputs.into_values().next()) {
            (ServerStep::LoadModel | ServerStep::LoadBaseline, _) => {
                let name = self.model_ref(at)?;
                let pinned = self.status.models.get(&name.to_string()).cloned();
                pinned.map_or(Admitted::Asks(Question::Load(name)), Admitted::Done)
            }
            (ServerStep::PickBest, Some(Input::Many(candidates))) => {
                let edges = &self.spec.plan.steps[at.step].inputs;
                let failed = edges.iter().map(|edge| self.lost_trials(edge.from)).sum();
                Admitted::Done(
                    parse::<PickBest>(&options)?
                        .choose(&candidates, failed)?
                        .into(),
                )
            }
            (ServerStep::Gate, Some(Input::One(candidate))) => {
                let gate = parse::<Gate>(&options)?;
                let baseline = match &baseline {
                    Some(report) => Baseline::Measured(report.comparison.as_deref()),
                    None if gate
                        .baseline_name()
                        .is_some_and(|name| self.registers(&name)) =>
                    {
                        Baseline::FirstRelease
                    }
                    None => Baseline::Missing,
                };
                Admitted::Done(gate.judge(&candidate, baseline)?.into())
            }
            (ServerStep::Register, Some(Input::One(model)))
                if model
                    .artifact
                    .as_ref()
                    .is_some_and(|artifact| artifact.kind == ArtifactKind::Model) =>
            {
                Admitted::Asks(Question::Register(parse(&options)?, model))
            }
            (ServerStep::Register, _) => {
                return Err(Failure::bad_input(
                    "`register` needs a model, but its input gave none",
                ));
            }
            (ServerStep::PickBest | ServerStep::Gate, _) => {
                return Err(Failure::bad_input("the step has no input"));
            }
        })
    }

    /// Whether a step of this run publishes a model under `name`.
    fn registers(&self, name: &str) -> bool {
        let is_register = |step: &&Step| step.action == Action::Server(ServerStep::Register);
        self.spec.plan.steps.iter().filter(is_register).any(|step| {
            let swept = step
                .sweep
                .iter()
                .filter(|axis| axis.option == "name")
                .flat_map(|axis| match &axis.values {
                    AxisValues::List(values) => &values[..],
                    AxisValues::From(_) => &[],
                });
            step.options
                .get("name")
                .into_iter()
                .chain(swept)
                .any(|given| given == name)
        })
    }

    /// How many trials failed in `step`, or in the steps that it runs once for each task of.
    fn lost_trials(&self, step: usize) -> usize {
        let mut feeding = std::collections::BTreeSet::from([step]);
        let mut lost = 0;
        while let Some(step) = feeding.pop_last() {
            lost += self
                .tasks(step)
                .iter()
                .filter(|task| task.result().is_none())
                .count();
            let edges = self.spec.plan.steps[step].inputs.iter();
            feeding.extend(
                edges
                    .filter(|e| e.kind != EdgeKind::Gather && self.is_fanned(e.from))
                    .map(|e| e.from),
            );
        }
        lost
    }

    fn model_ref(&self, at: TaskAt) -> Result<ModelRef, Failure> {
        parse::<LoadModel>(&self.options(at))?
            .reference
            .parse()
            .map_err(Failure::bad_input)
    }

    fn end_on_server(&mut self, at: TaskAt, result: Result<Arc<Output>, Failure>, now: Timestamp) {
        self.mark_started(now);
        let task = self.task_mut(at);
        task.attempts += 1;
        task.started_at.get_or_insert(now);
        // A baseline's own metrics are from another run's rows, and would be taken for this run's.
        let is_baseline =
            self.spec.plan.steps[at.step].action == Action::Server(ServerStep::LoadBaseline);
        let result = result.map(|output| {
            if is_baseline {
                output.without_figures().into()
            } else {
                output
            }
        });
        match result.and_then(|output| output_limits::check(&output).map(|()| output)) {
            Ok(output) => self.succeed(at, output, false, now),
            Err(failure) => {
                let state = match failure.kind {
                    FailureKind::Rejected => TaskState::Rejected,
                    FailureKind::Corrupt => self.mend(at, failure.object, now),
                    _ => TaskState::Failed,
                };
                self.task_mut(at).note_failure(failure, None, Vec::new());
                self.set_state(at, state, now);
            }
        }
    }
}
