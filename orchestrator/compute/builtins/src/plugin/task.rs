//! A task, or a plain command, as a step.

use std::time::Duration;

use millrace_contract::{Failure, Input, Invocation, Output, StepKind};
use millrace_model::plugins::Pool;
use millrace_sandbox::{Access, Session, Task, run_task};
use serde_json::{Map, Value, json};

use super::{embedded::NOOP, guest::Guest, kind::step_kind};
use crate::{job::Job, step::Step};

const START_LIMIT: Duration = Duration::from_secs(60);

pub(super) fn run(guest: &Guest<'_>) -> Result<Output, Failure> {
    let options = json!(guest.job.invocation.options).to_string();
    let inputs = inputs(guest.job.invocation).to_string();
    let Guest { plugin, access, .. } = guest;
    Ok(Output {
        json: Some(run_task(plugin, &guest.session, access, options, inputs)?),
        ..Output::default()
    })
}

/// The only built-in task. It keeps nothing between runs, so its instances are used again: making
/// one would cost more than all the rest of an attempt.
#[derive(Default)]
pub(crate) struct Noop(Pool<Task>);

impl Step for Noop {
    fn kind(&self) -> StepKind {
        step_kind(&(NOOP.describe)(), NOOP.digest())
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let guest = Guest::embedded(job, &NOOP)?;
        let options = json!(job.invocation.options).to_string();
        let start = || {
            let session = Session::detached(START_LIMIT);
            Task::start(&guest.plugin, &session, &Access::default())
        };
        // It looks at no input.
        let run = |task: &mut Task| task.run(&guest.session, options, "{}".to_owned());
        let mut output = Output {
            json: Some(self.0.with(start, run)?),
            ..Output::default()
        };
        guest.session.report(&mut output);
        Ok(output)
    }
}

/// By port, as a task is shown them.
fn inputs(invocation: &Invocation) -> Value {
    let mut ports = Map::new();
    for (name, input) in &invocation.inputs {
        let value = match input {
            Input::One(output) if name == "items" => json!([shown(output)]),
            Input::One(output) => shown(output),
            Input::Many(items) => Value::from_iter(items.iter().map(|item| {
                let mut value = shown(&item.output);
                value["options"] = item.options.clone().into();
                value
            })),
        };
        ports.insert(name.clone(), value);
    }
    ports.into()
}

fn shown(output: &Output) -> Value {
    json!({"output": output.json, "metrics": output.metrics})
}
