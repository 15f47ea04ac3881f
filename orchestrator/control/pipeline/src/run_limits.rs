//! How large a run may be. Every server holds every live run in memory.
//! docs/reference/limits.md lists these for users.

use std::{collections::BTreeMap, io};

use serde::Serialize;
use serde_json::{Serializer, Value, ser::Formatter};

use crate::{
    plan::{AxisValues, MAX_TASKS_PER_STEP, Step, StepIndex},
    search::MAX_SEARCHES,
};

const MAX_TASKS_PER_RUN: usize = 250_000;

/// The swept values of all of a step's tasks.
const MAX_SWEPT_BYTES: usize = 128 << 20;

/// The JSON outputs that one step's condition and sweep read.
pub const MAX_READ_BYTES: usize = 128 << 20;

/// All of a run's tasks, with their results.
pub const MAX_RUN_BYTES: usize = 1 << 30;

/// What a value takes in memory beside its text.
const VALUE_BYTES: usize = 32;

/// The measure of every limit here: the length of the JSON, and [`VALUE_BYTES`] for each value
/// inside it.
pub fn size_of(document: &impl Serialize) -> usize {
    let mut text = Count(0);
    let mut values = 0;
    let formatter = CountValues(&mut values);
    let mut serializer = Serializer::with_formatter(&mut text, formatter);
    let written = document.serialize(&mut serializer);
    written.expect("our types have only string keys");
    text.0 + values * VALUE_BYTES
}

/// Checks a step of `tasks` tasks whose swept values take `bytes`, in a run that has
/// `earlier_tasks` already.
pub fn check_step(tasks: usize, bytes: usize, earlier_tasks: usize) -> Result<(), String> {
    if tasks > MAX_TASKS_PER_STEP {
        let message = format!("the sweep has more than {MAX_TASKS_PER_STEP} tasks");
        return Err(message);
    }
    if earlier_tasks + tasks > MAX_TASKS_PER_RUN {
        let message = format!("the run would have more than {MAX_TASKS_PER_RUN} tasks");
        return Err(message);
    }
    if bytes > MAX_SWEPT_BYTES {
        return Err(format!(
            "the swept values of the step's {tasks} tasks add up to more than {} MiB; \
             sweep over names or paths, and keep the data in `with` or in files",
            MAX_SWEPT_BYTES >> 20
        ));
    }
    Ok(())
}

/// Checks a step that searches after so many tasks of earlier sweeps.
pub fn check_searches(searches: usize) -> Result<(), String> {
    if searches > MAX_SEARCHES {
        return Err(format!(
            "it would search once for each of {searches} earlier tasks, and the limit is \
             {MAX_SEARCHES}"
        ));
    }
    Ok(())
}

/// What one task's value of an axis takes, on average.
pub fn size_per_task(option: &str, values: &[Value]) -> usize {
    option.len() + size_of(&values) / values.len().max(1)
}

/// The first step that passes a limit, as far as the file alone tells. What hangs on a condition or
/// on another step's output is checked when the step starts.
pub(crate) fn check_plan(steps: &[Step]) -> Result<(), (StepIndex, String)> {
    let mut known: Vec<Option<Sweeps>> = Vec::with_capacity(steps.len());
    let mut earlier_tasks = 0;
    for (index, step) in steps.iter().enumerate() {
        let sweeps = sweeps_behind(index, step, &known);
        if let Some(sweeps) = &sweeps {
            let factors = sweeps.values().map(|sweep| sweep.tasks);
            let tasks = factors.fold(1, usize::saturating_mul);
            if let Some(search) = &step.search {
                check_searches(tasks / search.trials).map_err(|why| (index, why))?;
            }
            let bytes_each: usize = sweeps.values().map(|sweep| sweep.bytes_each).sum();
            check_step(tasks, tasks.saturating_mul(bytes_each), earlier_tasks)
                .map_err(|why| (index, why))?;
            earlier_tasks += tasks;
        }
        known.push(sweeps);
    }
    Ok(())
}

/// The sweeps that multiply a step's tasks, by the step that has each.
type Sweeps = BTreeMap<StepIndex, SweepSize>;

#[derive(Clone, Copy)]
struct SweepSize {
    tasks: usize,
    bytes_each: usize,
}

/// `None` if the number of the step's tasks is not known before the run.
fn sweeps_behind(index: StepIndex, step: &Step, earlier: &[Option<Sweeps>]) -> Option<Sweeps> {
    if step.condition.is_some() {
        return None;
    }
    let mut sweeps = Sweeps::new();
    for edge in &step.inputs {
        let behind = earlier.get(edge.from)?.as_ref()?;
        if edge.kind.fans_out() {
            sweeps.extend(behind);
        }
    }
    let mut own = SweepSize {
        tasks: 1,
        bytes_each: 0,
    };
    for axis in &step.sweep {
        let values = match &axis.values {
            AxisValues::List(values) => &values[..],
            AxisValues::Interval(_) => &[],
            AxisValues::From(_) => return None,
        };
        own.tasks = own.tasks.saturating_mul(values.len());
        own.bytes_each += size_per_task(&axis.option, values);
    }
    if let Some(search) = &step.search {
        own.tasks = search.trials;
    }
    // Leaving out those that multiply nothing keeps these maps small, however long a chain of steps
    // is.
    if own.tasks > 1 {
        sweeps.insert(index, own);
    }
    (own.tasks > 0).then_some(sweeps)
}

struct Count(usize);

impl io::Write for Count {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct CountValues<'a>(&'a mut usize);

impl Formatter for CountValues<'_> {
    fn end_array_value<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        *self.0 += 1;
        Ok(())
    }

    fn end_object_value<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        *self.0 += 1;
        Ok(())
    }
}
