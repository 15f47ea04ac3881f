//! What follows from a plan alone, worked out once so that no turn has to scan its steps.

use std::collections::{BTreeMap, BTreeSet};

use millrace_pipeline::{
    plan::{Plan, Step, StepIndex},
    server_steps::Role,
};

#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub(crate) dependencies: Vec<Vec<StepIndex>>,
    pub(crate) dependents: Vec<Vec<StepIndex>>,
    /// The step has a sweep, or runs once for each task of one.
    pub(crate) fanned: Vec<bool>,
    /// The step's tasks are trials, so some may fail: it searches, or all that reads them leads to
    /// `pick_best`.
    pub(crate) trials: Vec<bool>,
    /// The split that the step's rows came through, or else the step that they came from.
    pub(crate) row_sources: Vec<StepIndex>,
    pub(crate) file_users: FileUsers,
    /// The highest priority first.
    pub(crate) levels: Vec<Level>,
    pub(crate) pools: BTreeMap<String, Vec<StepIndex>>,
}

/// The steps that touch users' files.
#[derive(Clone, Default)]
pub(crate) struct FileUsers {
    pub(crate) readers: BTreeSet<StepIndex>,
    /// Their paths come from another step.
    pub(crate) open_readers: BTreeSet<StepIndex>,
    pub(crate) writers: BTreeSet<StepIndex>,
    /// Their paths come from another step, or a condition may skip them.
    pub(crate) open_writers: BTreeSet<StepIndex>,
}

/// The steps of one priority that need an executor.
#[derive(Clone, Default)]
pub(crate) struct Level {
    pub(crate) priority: i32,
    pub(crate) steps: Vec<StepIndex>,
    /// Those that need more than one cpu's place, so that smaller tasks could overtake them for
    /// ever.
    pub(crate) large: Vec<StepIndex>,
}

impl Graph {
    pub(crate) fn of(plan: &Plan) -> Self {
        let mut graph = Self {
            dependents: vec![Vec::new(); plan.steps.len()],
            trials: vec![false; plan.steps.len()],
            file_users: FileUsers::of(plan),
            ..Self::default()
        };
        for (index, step) in plan.steps.iter().enumerate() {
            let dependencies = BTreeSet::from_iter(step.dependencies());
            for &dependency in &dependencies {
                graph.dependents[dependency].push(index);
            }
            graph.dependencies.push(Vec::from_iter(dependencies));
            graph.fanned.push(step.is_fanned(&graph.fanned));
            let source = rows_input(step).map_or(index, |input| graph.row_sources[input]);
            graph.row_sources.push(source);
        }
        for index in (0..plan.steps.len()).rev() {
            graph.trials[index] = plan.steps[index].search.is_some()
                || (graph.fanned[index] && graph.only_feeds_a_choice(plan, index));
        }
        graph.group_for_placement(plan);
        graph
    }

    fn only_feeds_a_choice(&self, plan: &Plan, step: StepIndex) -> bool {
        let mut is_read = false;
        for &index in &self.dependents[step] {
            let dependent = &plan.steps[index];
            if dependent.inputs.iter().any(|edge| edge.from == step) {
                if dependent.role() != Some(Role::Chooses) && !self.trials[index] {
                    return false;
                }
                is_read = true;
            }
        }
        is_read
    }

    fn group_for_placement(&mut self, plan: &Plan) {
        let mut levels = BTreeMap::<i32, Level>::new();
        let steps = plan.steps.iter().enumerate();
        for (index, step) in steps.filter(|(_, step)| step.work().is_some()) {
            let level = levels.entry(step.priority).or_default();
            level.priority = step.priority;
            level.steps.push(index);
            if is_large(step) {
                level.large.push(index);
            }
            if let Some(pool) = &step.pool {
                self.pools.entry(pool.clone()).or_default().push(index);
            }
        }
        self.levels = levels.into_values().rev().collect();
    }
}

impl FileUsers {
    fn of(plan: &Plan) -> Self {
        let optional = plan.optional_steps();
        let mut users = Self::default();
        for (index, step) in plan.steps.iter().enumerate() {
            let Some(work) = step.work() else { continue };
            if !work.input_files.is_empty() {
                users.readers.insert(index);
            }
            if step.sweeps_from_a_step(&work.input_files) {
                users.open_readers.insert(index);
            }
            if !work.output_files.is_empty() {
                users.writers.insert(index);
                if optional.contains(&index) || step.sweeps_from_a_step(&work.output_files) {
                    users.open_writers.insert(index);
                }
            }
        }
        users
    }
}

/// The step that gives this one its rows, unless this one splits them.
fn rows_input(step: &Step) -> Option<StepIndex> {
    let data = step.inputs.iter().find(|edge| edge.port == "data");
    let edge = data.or(step.inputs.first())?;
    (!step.splits).then_some(edge.from)
}

fn is_large(step: &Step) -> bool {
    step.resources.cpu > Some(1)
        || step.resources.memory.is_some()
        || !step.resources.other.is_empty()
        || step.workers.is_some_and(|workers| workers.wanted > 1)
}
