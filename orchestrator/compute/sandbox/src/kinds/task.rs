use std::sync::Arc;

use millrace_contract::{Failure, Output};
use millrace_sdk::{Description, Kind};
use serde_json::Value;

use super::{command, is_not, output_too_long};
use crate::{
    Access, Plugin, Session,
    bindings::task,
    explain::malformed,
    instance::Instance,
    plugin::{Code, instantiate},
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
    let output = command::run(
        plugin,
        session,
        access,
        format!("{{\"options\":{options},\"inputs\":{inputs}}}\n"),
    )?;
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
        let Code::Task(pre, indices) = &plugin.code else {
            return Err(is_not("task"));
        };
        let (mut instance, guest) = instantiate(pre, session, access, |store, found| {
            indices.load(store, found)
        })?;
        instance.state().has_checkpoints = true;
        Ok(Self { instance, guest })
    }

    pub(crate) fn describe(&mut self) -> Result<Description, Failure> {
        let about = self
            .instance
            .enter(async |store| self.guest.call_describe(store).await)?;
        Ok(Description {
            about: about.into(),
            kind: Kind::Task,
        })
    }

    /// Runs in `session`, and then goes back to the one it was started in.
    pub fn run(
        &mut self,
        session: &Arc<Session>,
        options: String,
        inputs: String,
    ) -> Result<Value, Failure> {
        let home = self.instance.state().session.clone();
        self.instance.attach(session);
        let output = self
            .instance
            .call(async |store| self.guest.call_run(store, &options, &inputs).await)?;
        self.instance.attach(&home);
        if output.len() > Output::MAX_JSON_BYTES {
            return Err(malformed(output_too_long()));
        }
        serde_json::from_str(&output)
            .map_err(|error| malformed(format_args!("returned invalid JSON: {error}")))
    }
}
