//! Reading steps' JSON outputs, for conditions, sweeps and `pick_best`.
//!
//! A long one lies in the store, so that turns, pages and restarts never carry it. The engine asks
//! for it, and the step that needs it waits while it is read outside the lock.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use millrace_contract::{Digest, Failure, Output};
use millrace_pipeline::{
    plan::StepIndex,
    run_limits::{MAX_READ_BYTES, size_of},
    server_steps::Role,
};
use serde_json::Value;

use super::Run;
use crate::{JsonRequest, LongJson, TaskAt, TaskState, too_much_json};

/// Each step's JSON output; for a sweep, the list of its tasks'.
pub(crate) type JsonOutputs = BTreeMap<StepIndex, Value>;

impl Run {
    pub(crate) fn supply_json(&mut self, step: StepIndex, json: LongJson) {
        if self.steps[step].ended.is_some() || self.status.ending.is_some() {
            return;
        }
        self.steps[step].long_json = Some(json);
        self.index.due.insert(step);
        for (item, task) in self.steps[step].tasks.iter().enumerate() {
            if task.state == TaskState::Admitting {
                self.index.admitting.insert(TaskAt { step, item });
            }
        }
    }

    /// The outputs that a step's condition and sweep read, or `None` while some have yet to be
    /// brought.
    pub(crate) fn json_read_by(
        &mut self,
        reader: StepIndex,
    ) -> Result<Option<JsonOutputs>, Failure> {
        let step = self.step(reader);
        let mut sources = BTreeSet::from_iter(step.sweep_sources());
        // Most conditions look only at states and metrics.
        if let Some(condition) = &step.condition
            && condition.expression.contains("output")
        {
            sources.extend(&condition.steps);
        }
        let objects = sources.iter().flat_map(|&step| self.long_json_of(step));
        let Some(long) = self.long_json_for(reader, objects.collect())? else {
            return Ok(None);
        };
        self.steps[reader].long_json = None;

        let mut room = MAX_READ_BYTES;
        let mut outputs = JsonOutputs::new();
        for source in sources {
            let output = self.json_output(source, &long, &mut room);
            outputs.insert(source, output.ok_or_else(too_much_json)?);
        }
        Ok(Some(outputs))
    }

    /// The objects that [`Run::json_output`] needs.
    pub fn long_json_of(&self, step: StepIndex) -> impl Iterator<Item = Digest> + '_ {
        self.results(step).filter_map(|output| output.long_json)
    }

    /// A step's JSON output; for a sweep, the list of its tasks'. Its size is taken from `room`, if
    /// there is enough.
    pub fn json_output(
        &self,
        step: StepIndex,
        long: &HashMap<Digest, Value>,
        room: &mut usize,
    ) -> Option<Value> {
        let mut values = Vec::new();
        for output in self.results(step) {
            let json = match output.long_json {
                Some(object) => long.get(&object),
                None => output.json.as_ref(),
            };
            *room = room.checked_sub(size_of(&json))?;
            values.push(json.cloned().unwrap_or_default());
        }
        if self.is_fanned(step) {
            return Some(Value::Array(values));
        }
        Some(values.pop().into())
    }

    /// Finishes the output of a step that the server does, or gives `None` until its JSON has been
    /// brought. Such a step copies its input's output, and may put JSON of its own in place of the
    /// input's.
    pub(crate) fn complete_json(
        &mut self,
        at: TaskAt,
        mut output: Arc<Output>,
    ) -> Result<Option<Arc<Output>>, Failure> {
        let (Some(_), Some(inherited)) = (&output.json, output.long_json) else {
            return Ok(Some(output));
        };
        let own = Arc::make_mut(&mut output);
        own.long_json = None;
        if self.step(at.step).role() == Some(Role::Chooses) {
            let Some(long) = self.long_json_for(at.step, BTreeSet::from([inherited]))? else {
                return Ok(None);
            };
            own.json.get_or_insert_default()["output"] = long[&inherited].clone();
        }
        Ok(Some(output))
    }

    fn results(&self, step: StepIndex) -> impl Iterator<Item = &Arc<Output>> {
        self.tasks(step).iter().filter_map(|task| task.result())
    }

    /// Asks for `objects`, unless they have all been brought.
    fn long_json_for(
        &mut self,
        step: StepIndex,
        objects: BTreeSet<Digest>,
    ) -> Result<Option<Arc<HashMap<Digest, Value>>>, Failure> {
        let brought = self.steps[step].long_json.clone();
        let brought = brought.transpose()?.unwrap_or_default();
        if objects.iter().all(|object| brought.contains_key(object)) {
            return Ok(Some(brought));
        }
        self.json_requests.push(JsonRequest {
            run: self.spec.id,
            store: self.spec.store,
            step,
            objects,
        });
        Ok(None)
    }
}
