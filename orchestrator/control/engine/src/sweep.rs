//! Turning a step into its tasks.

use std::collections::HashMap;

use millrace_contract::Options;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Run, StepState, Task, TaskAt, long_json::JsonOutputs};
use millrace_pipeline::{
    plan::{Axis, AxisValues, EdgeKind, StepIndex},
    run_limits::{check_step, size_of, size_per_task},
};

/// A step's tasks as they begin: one for each pairing and each combination of the axes, the last varying fastest.
///
/// It is stored as JSON, so a field may be added only with a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expansion {
    pairings: Vec<Pairing>,
    axes: Vec<(String, Vec<Value>)>,
}

/// One way to take a result from each input. These become the task's fields of the same names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Pairing {
    sources: Vec<usize>,
    origin: Vec<TaskAt>,
}

impl Expansion {
    pub(crate) fn count(&self) -> usize {
        self.axes
            .iter()
            .map(|(_, values)| values.len())
            .fold(self.pairings.len(), usize::saturating_mul)
    }

    /// What the sweep gives `option`, if anything.
    pub(crate) fn values(&self, option: &str) -> &[Value] {
        self.axes
            .iter()
            .find(|(name, _)| name == option)
            .map_or(&[], |(_, values)| values)
    }

    /// Of what sets its tasks apart.
    pub(crate) fn size(&self) -> usize {
        let swept: usize = self
            .axes
            .iter()
            .map(|(option, values)| size_per_task(option, values))
            .sum();
        self.count()
            .saturating_mul(swept + self.pairings.first().map_or(0, Pairing::size))
    }

    pub(crate) fn tasks(&self, step: StepIndex) -> Vec<Task> {
        let combinations = self.count() / self.pairings.len().max(1);
        let task = |item: usize| {
            let Pairing {
                sources,
                mut origin,
            } = self.pairings[item / combinations].clone();
            if !self.axes.is_empty() {
                origin.push(TaskAt { step, item });
            }
            Task {
                swept: self.combination(item % combinations, combinations),
                sources,
                origin,
                ..Task::default()
            }
        };
        (0..self.count()).map(task).collect()
    }

    fn combination(&self, position: usize, combinations: usize) -> Options {
        let mut stride = combinations;
        let mut swept = Options::new();
        for (option, values) in &self.axes {
            stride /= values.len();
            swept.insert(
                option.clone(),
                values[position / stride % values.len()].clone(),
            );
        }
        swept
    }
}

impl Pairing {
    fn size(&self) -> usize {
        size_of_val(&self.sources[..]) + size_of_val(&self.origin[..])
    }
}

impl Run {
    /// Works out a step's tasks without making any, so that a step past a limit costs little.
    pub(crate) fn expand(
        &self,
        index: StepIndex,
        outputs: &JsonOutputs,
    ) -> Result<Expansion, String> {
        let step = &self.spec.plan.steps[index];
        let mut pairings = vec![Pairing::default()];
        for edge in &step.inputs {
            let is_absent =
                edge.kind == EdgeKind::IfAny && self.step_state(edge.from) == StepState::Skipped;
            if is_absent || edge.kind == EdgeKind::Gather || !self.is_fanned(edge.from) {
                pairings
                    .iter_mut()
                    .for_each(|pairing| pairing.sources.push(0));
            } else {
                pairings = self.pair(&pairings, edge.from)?;
            }
            self.check_pairings(&pairings)?;
        }
        let axis = |axis: &Axis| Ok((axis.option.clone(), self.values_of(axis, outputs)?));
        let axes = step.sweep.iter().map(axis).collect::<Result<_, String>>()?;
        let expansion = Expansion { pairings, axes };

        let combinations = expansion.count() / expansion.pairings.len().max(1);
        let inherited = self
            .inherited_size(&expansion.pairings)
            .saturating_mul(combinations);
        check_step(
            expansion.count(),
            expansion.size().saturating_add(inherited),
            self.index.tasks,
        )?;
        Ok(expansion)
    }

    /// The swept options that set a task apart, earlier steps' included. A repeated name takes its step's.
    pub fn labels(&self, at: TaskAt) -> Options {
        let mut labels = Options::new();
        for &origin in self.task(at).origin.iter().rev() {
            for (option, value) in &self.task(origin).swept {
                let step = &self.spec.plan.steps[origin.step].name;
                let name = if labels.contains_key(option) {
                    format!("{step}.{option}")
                } else {
                    option.clone()
                };
                labels.insert(name, value.clone());
            }
        }
        labels
    }

    /// Of the values that earlier sweeps gave these pairings, which are among their tasks' labels.
    fn inherited_size(&self, pairings: &[Pairing]) -> usize {
        let mut sizes = HashMap::new();
        let origins = pairings.iter().flat_map(|pairing| &pairing.origin);
        origins
            .map(|&at| {
                *sizes
                    .entry(at)
                    .or_insert_with(|| size_of(&self.task(at).swept))
            })
            .sum()
    }

    /// Joins each pairing with each result of `from` that came out of the same tasks of any sweep they share.
    fn pair(&self, pairings: &[Pairing], from: StepIndex) -> Result<Vec<Pairing>, String> {
        let sources = self.tasks(from);
        let (Some(first), Some(source)) = (pairings.first(), sources.first()) else {
            return Ok(Vec::new());
        };
        let in_both = |step| {
            [&first.origin, &source.origin]
                .iter()
                .all(|origin| origin.iter().any(|at| at.step == step))
        };
        let shared = |origin: &[TaskAt]| {
            let mut shared: Vec<TaskAt> = origin
                .iter()
                .copied()
                .filter(|at| in_both(at.step))
                .collect();
            shared.sort_unstable();
            shared
        };
        let mut matching = HashMap::<Vec<TaskAt>, Vec<usize>>::new();
        for (item, source) in sources
            .iter()
            .enumerate()
            .filter(|(_, source)| source.result().is_some())
        {
            matching
                .entry(shared(&source.origin))
                .or_default()
                .push(item);
        }

        let mut paired = Vec::new();
        for pairing in pairings {
            for &item in matching.get(&shared(&pairing.origin)).into_iter().flatten() {
                let mut pairing = pairing.clone();
                pairing.sources.push(item);
                pairing
                    .origin
                    .extend(sources[item].origin.iter().filter(|at| !in_both(at.step)));
                paired.push(pairing);
                self.check_pairings(&paired)?;
            }
        }
        Ok(paired)
    }

    fn check_pairings(&self, pairings: &[Pairing]) -> Result<(), String> {
        let bytes = pairings.len() * pairings.first().map_or(0, Pairing::size);
        check_step(pairings.len(), bytes, self.index.tasks)
    }

    fn values_of(&self, axis: &Axis, outputs: &JsonOutputs) -> Result<Vec<Value>, String> {
        let from = match &axis.values {
            AxisValues::List(values) => return Ok(values.clone()),
            AxisValues::From(from) => *from,
        };
        let output = &outputs[&from];
        let only_list = output
            .as_object()
            .filter(|it| it.len() == 1)
            .and_then(|it| it.values().next()?.as_array());
        let list = output
            .as_array()
            .or_else(|| output.get(&axis.option)?.as_array())
            .or(only_list);
        list.cloned().ok_or_else(|| {
            let (option, from) = (&axis.option, &self.spec.plan.steps[from].name);
            format!(
                "the sweep takes `{option}` from `{from}`, whose JSON output is neither a list nor an object \
                 with a list under `{option}`"
            )
        })
    }
}
