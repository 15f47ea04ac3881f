//! Turns checked drafts into the steps of a plan.

use std::time::Duration;

use millrace_step::{Caching, Grants, Options};

use super::{
    diagnostic::Report,
    draft::{Draft, Link},
    kinds::{Kind, Runner},
    node::find,
    sweep::{DraftAxis, DraftValues},
};
use crate::{
    plan::{
        Action, Axis, AxisValues, CacheMode, Condition, Edge, EdgeKind, Resources, RetryPolicy, Step,
        StepIndex, Work,
    },
    server_steps::ServerStep,
};

const STALL_TIMEOUT: Duration = Duration::from_secs(600);
const BASELINE: &str = "baseline";

/// Only meaningful if `report` ends up without errors.
pub(super) fn assemble(drafts: &[Draft], order: &[usize], report: &mut Report) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::with_capacity(drafts.len());
    let mut indexes: Vec<StepIndex> = vec![0; drafts.len()];
    // By position in the file: the `evaluate` whose metrics reach that step.
    let mut evaluations: Vec<Option<StepIndex>> = vec![None; drafts.len()];
    for &position in order {
        let draft = &drafts[position];
        let Some(kind) = &draft.kind else { continue };
        let mut step = step(draft, kind, &indexes);
        let upstream = draft.inputs.iter().find_map(|edge| evaluations[edge.from.step]);
        if kind.is_server(ServerStep::Gate) {
            let inputs_are_known = !draft.inputs.is_empty() && report.errors() == 0;
            let swept = draft.sweep.iter().find(|axis| *axis.entry.key == *BASELINE);
            match (swept, find(&draft.with, BASELINE).filter(|entry| !entry.value.is_null()), upstream) {
                (Some(axis), ..) => {
                    report
                        .error(axis.entry.place, "`baseline` cannot be swept")
                        .help("use one gate for each");
                }
                (None, Some(entry), Some(evaluation)) => {
                    add_baseline(&mut step, evaluation, &mut steps);
                    if inputs_are_known && !baseline_pairs_up(&step, evaluation, &steps) {
                        report
                            .error(
                                entry.place,
                                "a baseline is evaluated on the same rows, but a sweep varies them",
                            )
                            .help("put an `evaluate` step on one table just before the gate");
                    }
                }
                (None, Some(entry), None) if inputs_are_known => report
                    .error(
                        entry.place,
                        "a baseline is evaluated on the same rows, but no `evaluate` feeds this gate",
                    )
                    .help("put an `evaluate` step between the trainer and the gate"),
                _ => {}
            }
        }
        indexes[position] = steps.len();
        evaluations[position] = if kind.is_builtin("evaluate") { Some(steps.len()) } else { upstream };
        steps.push(step);
    }
    steps
}

fn step(draft: &Draft, kind: &Kind, indexes: &[StepIndex]) -> Step {
    let index = |link: &Link| indexes[link.step];
    let axis = |axis: &DraftAxis| Axis {
        option: axis.entry.key.to_string(),
        values: match &axis.values {
            DraftValues::List(values) => AxisValues::List(values.clone()),
            DraftValues::From(link) => AxisValues::From(index(link)),
        },
    };
    let condition = |(expression, links): &(String, Vec<Link>)| Condition {
        expression: expression.clone(),
        steps: links.iter().map(index).collect(),
    };
    let edges = draft.inputs.iter();
    let settings = &draft.settings;
    Step {
        name: draft.name.to_string(),
        uses: kind.uses.clone(),
        action: action(draft, kind),
        options: draft.options.clone(),
        inputs: edges
            .map(|edge| Edge { port: edge.port.clone(), from: index(&edge.from), kind: edge.kind })
            .collect(),
        after: draft.after.iter().map(index).collect(),
        condition: draft.condition.as_ref().map(condition),
        sweep: draft.sweep.iter().map(axis).collect(),
        max_parallel: settings.max_parallel,
        retries: settings.retries.clone(),
        timeout: settings.timeout,
        stall_timeout: settings.stall_timeout.unwrap_or((!kind.is_builtin("exec")).then_some(STALL_TIMEOUT)),
        resources: settings.resources.clone(),
        grants: draft.grants.clone(),
        workers: settings.placing.workers(),
        placement: settings.placing.placement.clone(),
        priority: settings.placing.priority,
        pool: settings.placing.pool.clone(),
        image: settings.placing.image.clone(),
    }
}

fn action(draft: &Draft, kind: &Kind) -> Action {
    let implementation = match &kind.runner {
        Runner::Server(step) => return Action::Server(*step),
        Runner::Worker(implementation) => implementation.clone(),
    };
    let interface = &kind.interface;
    // What a step reads through a grant is not in its cache key, so caching it takes the user's word.
    let wanted =
        draft.settings.cache.unwrap_or(interface.caching != Caching::OnRequest && draft.grants.is_empty());
    let cache = match interface.caching {
        Caching::ByInputs if wanted => CacheMode::ByInputs,
        Caching::AfterFingerprint | Caching::OnRequest if wanted => CacheMode::ByInputsAndFiles,
        _ => CacheMode::Off,
    };
    Action::Worker(Work {
        implementation,
        version: interface.version.clone(),
        cache,
        input_files: interface.input_files.clone(),
        output_files: interface.output_files.clone(),
        neutral_options: interface.neutral_options.clone(),
    })
}

/// Whether each of the gate's candidates has one report of the baseline, which is the last of `steps`.
fn baseline_pairs_up(gate: &Step, evaluation: StepIndex, steps: &[Step]) -> bool {
    let mut fanned = Vec::new();
    steps.iter().for_each(|step| fanned.push(step.is_fanned(&fanned)));
    let mut edges = std::iter::successors(gate.inputs.first(), |edge| {
        steps[edge.from].inputs.first().filter(|_| edge.from != evaluation)
    });
    let follows_each_task = edges.all(|edge| edge.kind != EdgeKind::Gather);
    fanned.last() == Some(&false) || follows_each_task && steps[evaluation].sweep.is_empty()
}

/// Adds a step that loads the gate's baseline, and one that evaluates it as the candidate was evaluated.
fn add_baseline(gate: &mut Step, evaluation: StepIndex, steps: &mut Vec<Step>) {
    let load = Step {
        name: format!("{}.baseline", gate.name),
        uses: "load_model".to_owned(),
        action: Action::Server(ServerStep::LoadBaseline),
        options: Options::from_iter(
            gate.options.get(BASELINE).map(|model| ("ref".to_owned(), model.clone())),
        ),
        inputs: Vec::new(),
        sweep: Vec::new(),
        max_parallel: None,
        retries: RetryPolicy::default(),
        resources: Resources::default(),
        grants: Grants::default(),
        ..gate.clone()
    };
    let mut evaluate = Step { name: format!("{}.baseline-report", gate.name), ..steps[evaluation].clone() };
    for edge in evaluate.inputs.iter_mut().filter(|edge| edge.port == "model") {
        edge.from = steps.len();
    }
    steps.extend([load, evaluate]);
    gate.inputs.push(Edge {
        port: ServerStep::BASELINE_PORT.to_owned(),
        from: steps.len() - 1,
        kind: EdgeKind::IfAny,
    });
}
