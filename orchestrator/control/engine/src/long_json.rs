//! Reading steps' JSON outputs, for conditions, sweeps and `pick_best`.
//!
//! A long one lies in the store, so that a run stays small whatever its steps print. The engine asks for it, and
//! the step that needs it waits until a later turn brings it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use millrace_contract::{Digest, Failure, Output};
use serde_json::Value;

use super::{Engine, Run, TaskAt, TaskState};
use millrace_pipeline::{
    ids::{RunId, StoreId},
    plan::StepIndex,
    run_limits::{MAX_READ_BYTES, size_of},
    server_steps::Role,
};

/// Long JSON that a step waits for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JsonRequest {
    pub run: RunId,
    pub store: StoreId,
    pub step: StepIndex,
    pub objects: BTreeSet<Digest>,
}

/// What was read for a [`JsonRequest`]. If that is not all of it, the engine asks again.
pub type LongJson = Result<Arc<HashMap<Digest, Value>>, Failure>;

/// Each step's JSON output; for a sweep, the list of its tasks'.
pub(crate) type JsonOutputs = BTreeMap<StepIndex, Value>;

/// For JSON outputs that pass [`MAX_READ_BYTES`] together.
pub fn too_much_json() -> Failure {
    Failure::bad_input(format!(
        "the JSON outputs to read add up to more than {} MiB; take a sweep's one task at a time, \
         or have a step gather them and put out only what is needed",
        MAX_READ_BYTES >> 20
    ))
}

impl Engine {
    /// What has been asked for since the last call. A restored engine asks again.
    pub fn take_json_requests(&mut self) -> Vec<JsonRequest> {
        std::mem::take(&mut self.json_requests)
    }

    /// Safe to repeat.
    pub fn supply_json(&mut self, request: &JsonRequest, json: LongJson) {
        let step = request.step;
        let Some(run) = self.runs.get_mut(&request.run) else {
            return;
        };
        if run.steps[step].ended.is_some() || run.status.ending.is_some() {
            return;
        }
        run.steps[step].long_json = Some(json);
        run.index.due.insert(step);
        let tasks = run.steps[step].tasks.iter().enumerate();
        let waiting = tasks.filter(|(_, task)| task.state == TaskState::Admitting);
        run.index
            .admitting
            .extend(waiting.map(|(item, _)| TaskAt { step, item }));
    }
}

impl Run {
    /// The outputs that a step's condition and sweep read, or `None` while some have yet to be brought.
    pub(crate) fn json_read_by(
        &mut self,
        reader: StepIndex,
    ) -> Result<Option<JsonOutputs>, Failure> {
        let step = &self.spec.plan.steps[reader];
        // Most conditions look only at states and metrics.
        let condition = step
            .condition
            .iter()
            .filter(|condition| condition.expression.contains("output"));
        let tested = condition.flat_map(|condition| condition.steps.iter().copied());
        let sources: BTreeSet<StepIndex> = tested.chain(step.sweep_sources()).collect();

        let objects = sources
            .iter()
            .flat_map(|&source| self.long_json_of(source))
            .collect();
        let Some(long) = self.long_json_for(reader, objects)? else {
            return Ok(None);
        };
        self.steps[reader].long_json = None;

        let mut room = MAX_READ_BYTES;
        let read = |source| {
            Ok((
                source,
                self.json_output(source, &long, &mut room)
                    .ok_or_else(too_much_json)?,
            ))
        };
        sources
            .into_iter()
            .map(read)
            .collect::<Result<_, _>>()
            .map(Some)
    }

    /// The objects that [`Run::json_output`] needs.
    pub fn long_json_of(&self, step: StepIndex) -> impl Iterator<Item = Digest> + '_ {
        self.results(step).filter_map(|output| output.long_json)
    }

    /// A step's JSON output; for a sweep, the list of its tasks'. Its size is taken from `room`, if there is enough.
    pub fn json_output(
        &self,
        step: StepIndex,
        long: &HashMap<Digest, Value>,
        room: &mut usize,
    ) -> Option<Value> {
        let mut values = Vec::new();
        for output in self.results(step) {
            let json = output
                .long_json
                .map_or(output.json.as_ref(), |object| long.get(&object));
            *room = room.checked_sub(size_of(&json))?;
            values.push(json.cloned().unwrap_or_default());
        }
        Some(if self.is_fanned(step) {
            Value::Array(values)
        } else {
            values.pop().into()
        })
    }

    /// Finishes the output of a step that the server does, or gives `None` until its JSON has been brought. Such a
    /// step copies its input's output, and may put JSON of its own in place of the input's.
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
        if self.spec.plan.steps[at.step].role() == Some(Role::Chooses) {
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
        let brought = self.steps[step]
            .long_json
            .clone()
            .transpose()?
            .unwrap_or_default();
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
