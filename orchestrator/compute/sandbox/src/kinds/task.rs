use std::sync::Arc;

use millrace_contract::{Failure, Output};
use serde_json::Value;

use super::{command, is_not};
use crate::{
    Access, Plugin, Session, bindings::task, explain::malformed, instance::Instance,
    limits::output_too_long, plugin::Code,
};

/// Runs a task or a plain command in a new instance. `options` and `inputs` are JSON.
pub fn run_task(
    plugin: &Plugin,
    session: &Arc<Session>,
    access: &Access,
    options: String,
    inputs: String,
) -> Result<Value, Failure> {
    if let Code::Task(..) = plugin.code {
        return Task::start(plugin, session, access)?.run(session, options, inputs);
    }
    let input = format!("{{\"options\":{options},\"inputs\":{inputs}}}\n");
    let output = command::run(plugin, session, access, input)?;
    if output.trim_ascii().is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_slice(&output).map_err(|error| {
        malformed(format_args!(
            "wrote something other than JSON to standard output ({error}): log to standard error"
        ))
    })
}

/// An instance of a task. Only one that is known to keep nothing between runs should be run twice.
pub struct Task {
    instance: Instance,
    guest: task::Guest,
}

impl Task {
    pub fn start(
        plugin: &Plugin,
        session: &Arc<Session>,
        access: &Access,
    ) -> Result<Self, Failure> {
        let Code::Task(pre, exports) = &plugin.code else {
            return Err(is_not("task"));
        };
        let (mut instance, guest) = Instance::start(pre, session, access, |store, made| {
            exports.load(store, made)
        })?;
        instance.state().has_checkpoints = true;
        Ok(Self { instance, guest })
    }

    /// Runs in `session`, and then goes back to the one it was started in.
    pub fn run(
        &mut self,
        session: &Arc<Session>,
        options: String,
        inputs: String,
    ) -> Result<Value, Failure> {
        let Self { instance, guest } = self;
        let home = instance.state().session.clone();
        instance.attach(session);
        let output = instance.call(async |store| guest.call_run(store, &options, &inputs).await)?;
        instance.attach(&home);
        if output.len() > Output::MAX_JSON_BYTES {
            return Err(malformed(output_too_long()));
        }
        serde_json::from_str(&output)
            .map_err(|error| malformed(format_args!("returned invalid JSON: {error}")))
    }
}
