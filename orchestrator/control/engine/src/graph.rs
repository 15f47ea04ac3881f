use super::writes::FileUsers;
use millrace_pipeline::{
    plan::{Plan, StepIndex},
    server_steps::Role,
};

/// What follows from a plan's edges alone.
#[derive(Clone)]
pub(crate) struct Graph {
    pub(crate) dependencies: Vec<Vec<StepIndex>>,
    pub(crate) dependents: Vec<Vec<StepIndex>>,
    /// The step has a sweep, or runs once for each task of one.
    pub(crate) fanned: Vec<bool>,
    /// The step's tasks are trials: all that reads them leads to `pick_best`, so it can do without some.
    pub(crate) trials: Vec<bool>,
    pub(crate) file_users: FileUsers,
}

impl Graph {
    pub(crate) fn of(plan: &Plan) -> Self {
        let count = plan.steps.len();
        let mut graph = Self {
            dependencies: Vec::with_capacity(count),
            dependents: vec![Vec::new(); count],
            fanned: Vec::with_capacity(count),
            trials: vec![false; count],
            file_users: FileUsers::of(plan),
        };
        for (index, step) in plan.steps.iter().enumerate() {
            let mut dependencies: Vec<StepIndex> = step.dependencies().collect();
            dependencies.sort_unstable();
            dependencies.dedup();
            for &dependency in &dependencies {
                graph.dependents[dependency].push(index);
            }
            graph.dependencies.push(dependencies);
            graph.fanned.push(step.is_fanned(&graph.fanned));
        }
        for index in (0..count).rev().filter(|&index| graph.fanned[index]) {
            let reads = |reader: &&StepIndex| {
                plan.steps[**reader]
                    .inputs
                    .iter()
                    .any(|edge| edge.from == index)
            };
            let mut readers = graph.dependents[index].iter().filter(reads).peekable();
            let chooses = |reader: usize| plan.steps[reader].role() == Some(Role::Chooses);
            let trials = readers.peek().is_some()
                && readers.all(|&reader| chooses(reader) || graph.trials[reader]);
            graph.trials[index] = trials;
        }
        graph
    }
}
