//! A task, or a plain command, as a step.

use std::time::Duration;

use millrace_contract::{Failure, Input, InputItem, Invocation, Output};
use millrace_sandbox::{Access, Session, Task, run_task};
use serde_json::{Map, Value, json};

use super::Guest;

pub(super) fn run(guest: &Guest<'_>) -> Result<Output, Failure> {
    let invocation = guest.job.invocation;
    let options = serde_json::to_string(&invocation.options)
        .map_err(|error| Failure::bad_input(error.to_string()))?;
    let json = match guest.embedded {
        None => run_task(
            &guest.plugin,
            &guest.session,
            &guest.access,
            options,
            inputs(invocation).to_string(),
        )?,
        // The only built-in task is `noop`, which looks at no input.
        Some(_) => guest.job.plugins.noops.with(
            || {
                Task::start(
                    &guest.plugin,
                    &Session::detached(Duration::from_secs(60)),
                    &Access::default(),
                )
            },
            |noop| noop.run(&guest.session, options, "{}".to_owned()),
        )?,
    };
    Ok(Output {
        json: Some(json),
        ..Output::default()
    })
}

fn inputs(invocation: &Invocation) -> Value {
    let one = |output: &Output| json!({"output": output.json, "metrics": output.metrics});
    let item = |InputItem { options, output }: &InputItem| {
        let mut item = one(output);
        item["options"] = options.clone().into();
        item
    };
    let port = |(name, input): (&String, &Input)| {
        let value = match input {
            Input::One(output) if name == "items" => json!([one(output)]),
            Input::One(output) => one(output),
            Input::Many(items) => items.iter().map(item).collect(),
        };
        (name.clone(), value)
    };
    invocation
        .inputs
        .iter()
        .map(port)
        .collect::<Map<_, _>>()
        .into()
}
