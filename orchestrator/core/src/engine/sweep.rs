//! Turning a step into its tasks.

use millrace_step::{Failure, Options};
use serde_json::Value;

use super::{Run, StepState, Task, TaskAt};
use crate::plan::{Axis, AxisValues, EdgeKind, MAX_TASKS_PER_STEP, StepIndex};

const MAX_TASKS_PER_RUN: usize = 250_000;

impl Run {
    /// One task for each combination of the step's sweep and each pairing of its swept inputs' results.
    pub(super) fn expand(&self, index: StepIndex) -> Result<Vec<Task>, Failure> {
        let step = &self.spec.plan.steps[index];
        let mut tasks = vec![Task::default()];
        for edge in &step.inputs {
            let is_absent = edge.kind == EdgeKind::IfAny && self.step_state(edge.from) == StepState::Skipped;
            if is_absent || edge.kind == EdgeKind::Gather || !self.is_fanned(edge.from) {
                tasks.iter_mut().for_each(|task| task.sources.push(0));
            } else {
                tasks = self.pair(&tasks, edge.from)?;
            }
        }
        for axis in &step.sweep {
            let values = self.values_of(axis)?;
            self.check_count(tasks.len().saturating_mul(values.len()))?;
            let with = |task: &Task, value: &Value| {
                let mut task = task.clone();
                task.swept.insert(axis.option.clone(), value.clone());
                task
            };
            tasks = tasks.iter().flat_map(|task| values.iter().map(|value| with(task, value))).collect();
        }
        if !step.sweep.is_empty() {
            for (item, task) in tasks.iter_mut().enumerate() {
                task.origin.push(TaskAt { step: index, item });
            }
        }
        Ok(tasks)
    }

    /// The swept options that set a task apart, earlier steps' included. A repeated name takes its step's.
    pub fn labels(&self, at: TaskAt) -> Options {
        let mut labels = Options::new();
        for &origin in self.task(at).origin.iter().rev() {
            for (option, value) in &self.task(origin).swept {
                let step = &self.spec.plan.steps[origin.step].name;
                let name =
                    if labels.contains_key(option) { format!("{step}.{option}") } else { option.clone() };
                labels.insert(name, value.clone());
            }
        }
        labels
    }

    /// Joins each of `tasks` with each result of `from` that came out of the same tasks of any sweep they share.
    fn pair(&self, tasks: &[Task], from: StepIndex) -> Result<Vec<Task>, Failure> {
        let sources = self.tasks(from);
        let (Some(task), Some(source)) = (tasks.first(), sources.first()) else { return Ok(Vec::new()) };
        let in_both = |step| [task, source].iter().all(|task| task.origin.iter().any(|at| at.step == step));
        let shared = |task: &Task| {
            let mut shared: Vec<TaskAt> = task.origin.iter().copied().filter(|at| in_both(at.step)).collect();
            shared.sort_unstable();
            shared
        };
        let mut matching = std::collections::HashMap::<Vec<TaskAt>, Vec<usize>>::new();
        for (item, source) in sources.iter().enumerate().filter(|(_, source)| source.result().is_some()) {
            matching.entry(shared(source)).or_default().push(item);
        }

        let mut paired = Vec::new();
        for task in tasks {
            for &item in matching.get(&shared(task)).into_iter().flatten() {
                let mut task = task.clone();
                task.sources.push(item);
                task.origin.extend(sources[item].origin.iter().filter(|at| !in_both(at.step)));
                paired.push(task);
            }
            self.check_count(paired.len())?;
        }
        Ok(paired)
    }

    fn values_of(&self, axis: &Axis) -> Result<Vec<Value>, Failure> {
        let from = match &axis.values {
            AxisValues::List(values) => return Ok(values.clone()),
            AxisValues::From(from) => *from,
        };
        let output = self.json_output(from);
        let only_list =
            output.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next()?.as_array());
        let list = output.as_array().or_else(|| output.get(&axis.option)?.as_array()).or(only_list);
        list.cloned().ok_or_else(|| {
            let (option, from) = (&axis.option, &self.spec.plan.steps[from].name);
            Failure::bad_input(format!(
                "the sweep takes `{option}` from `{from}`, whose JSON output is neither a list nor an object \
                 with a list under `{option}`"
            ))
        })
    }

    fn check_count(&self, tasks: usize) -> Result<(), Failure> {
        if tasks > MAX_TASKS_PER_STEP {
            return Err(Failure::bad_input(format!("the sweep has more than {MAX_TASKS_PER_STEP} tasks")));
        }
        if self.index.tasks + tasks > MAX_TASKS_PER_RUN {
            return Err(Failure::bad_input(format!(
                "the run would have more than {MAX_TASKS_PER_RUN} tasks"
            )));
        }
        Ok(())
    }
}
