//! Turning a step into its tasks.

use std::collections::HashMap;

use millrace_contract::Options;
use millrace_pipeline::{
    plan::{Axis, AxisValues, EdgeKind, SPLIT_SEED, StepIndex},
    run_limits::{check_searches, check_step, size_of},
};
use serde_json::Value;

use super::{Run, long_json::JsonOutputs};
use crate::{
    StepState, TaskAt,
    expansion::{Expansion, Pairing},
};

impl Run {
    /// Works out a step's tasks without making any, so that a step past a limit costs little.
    pub(super) fn expand(&self, step: StepIndex, json: &JsonOutputs) -> Result<Expansion, String> {
        let mut pairings = vec![Pairing::default()];
        for edge in &self.step(step).inputs {
            let is_absent =
                edge.kind == EdgeKind::IfAny && self.step_state(edge.from) == StepState::Skipped;
            if is_absent || edge.kind == EdgeKind::Gather || !self.is_fanned(edge.from) {
                for pairing in &mut pairings {
                    pairing.sources.push(0);
                }
            } else if edge.kind == EdgeKind::First {
                let mut sources = self.tasks(edge.from).iter();
                let first = sources.position(|task| task.result().is_some());
                pairings.retain(|_| first.is_some());
                for pairing in &mut pairings {
                    pairing.sources.extend(first);
                }
            } else {
                pairings = self.pair(&pairings, edge.from)?;
            }
            self.check_pairings(&pairings)?;
        }
        let trials = self.step(step).search.as_ref().map(|search| search.trials);
        let mut axes = Vec::new();
        if trials.is_some() {
            check_searches(pairings.len())?;
        } else {
            for axis in &self.step(step).sweep {
                axes.push((axis.option.clone(), self.values_of(axis, json)?));
            }
        }
        let inherited = self.inherited_size(&pairings);
        let expansion = Expansion {
            pairings,
            axes,
            trials,
        };
        let inherited = inherited.saturating_mul(expansion.combinations());
        let size = expansion.size().saturating_add(inherited);
        check_step(expansion.count(), size, self.index.tasks)?;
        Ok(expansion)
    }

    /// The swept options that set a task apart, earlier steps' included. A name that repeats is
    /// prefixed with its step's.
    pub fn labels(&self, at: TaskAt) -> Options {
        let mut labels = Options::new();
        for &origin in self.task(at).origin.iter().rev() {
            for (option, value) in &self.task(origin).swept {
                self.add_label(&mut labels, origin.step, option, value);
            }
        }
        labels
    }

    /// The labels that these tasks give, and apart from them the seeds of splits.
    pub(super) fn labels_and_seeds(&self, origins: &[TaskAt]) -> (Options, Vec<&Value>) {
        let mut labels = Options::new();
        let mut seeds = Vec::new();
        for &origin in origins.iter().rev() {
            for (option, value) in &self.task(origin).swept {
                if self.step(origin.step).splits && option == SPLIT_SEED {
                    seeds.push(value);
                } else {
                    self.add_label(&mut labels, origin.step, option, value);
                }
            }
        }
        (labels, seeds)
    }

    fn add_label(&self, labels: &mut Options, step: StepIndex, option: &str, value: &Value) {
        let name = if labels.contains_key(option) {
            format!("{}.{option}", self.step(step).name)
        } else {
            option.to_owned()
        };
        labels.insert(name, value.clone());
    }

    /// The size of what earlier sweeps gave these pairings, which is among their tasks' labels.
    fn inherited_size(&self, pairings: &[Pairing]) -> usize {
        let mut sizes = HashMap::new();
        let mut total = 0;
        for &at in pairings.iter().flat_map(|pairing| &pairing.origin) {
            let swept = &self.task(at).swept;
            total += *sizes.entry(at).or_insert_with(|| size_of(swept));
        }
        total
    }

    /// Joins each pairing with each result of `from` that came out of the same tasks of any sweep
    /// that they share.
    fn pair(&self, pairings: &[Pairing], from: StepIndex) -> Result<Vec<Pairing>, String> {
        let sources = self.tasks(from);
        let (Some(first), Some(source)) = (pairings.first(), sources.first()) else {
            return Ok(Vec::new());
        };
        let is_shared = |task: &TaskAt| {
            first.origin.iter().any(|at| at.step == task.step)
                && source.origin.iter().any(|at| at.step == task.step)
        };
        let join_key = |origin: &[TaskAt]| {
            let mut shared: Vec<TaskAt> = origin.iter().copied().filter(is_shared).collect();
            shared.sort_unstable();
            shared
        };
        let mut by_key = HashMap::<Vec<TaskAt>, Vec<usize>>::new();
        for (item, task) in sources.iter().enumerate() {
            if task.result().is_some() {
                by_key.entry(join_key(&task.origin)).or_default().push(item);
            }
        }

        let mut paired = Vec::new();
        for pairing in pairings {
            for &item in by_key.get(&join_key(&pairing.origin)).into_iter().flatten() {
                let mut pairing = pairing.clone();
                pairing.sources.push(item);
                let origin = sources[item].origin.iter();
                pairing.origin.extend(origin.filter(|at| !is_shared(at)));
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

    fn values_of(&self, axis: &Axis, json: &JsonOutputs) -> Result<Vec<Value>, String> {
        let from = match &axis.values {
            AxisValues::List(values) => return Ok(values.clone()),
            AxisValues::From(from) => *from,
            AxisValues::Interval(_) => unreachable!("only a search has one"),
        };
        let option = &axis.option;
        let list = match &json[&from] {
            Value::Object(fields) if fields.len() == 1 => fields.values().next(),
            Value::Object(fields) => fields.get(option),
            other => Some(other),
        };
        list.and_then(Value::as_array).cloned().ok_or_else(|| {
            format!(
                "the sweep takes `{option}` from `{}`, whose JSON output is neither a list nor an \
                 object with a list under `{option}`",
                self.step(from).name
            )
        })
    }
}
