//! Turns checked drafts into the steps of a plan.

use std::time::Duration;

use millrace_contract::{Caching, Grants, Options, implied};

use super::{
    choosing,
    diagnostic::Report,
    draft::{Draft, Link},
    kinds::{Kind, Runner},
    node::find,
    sweep::{DraftAxis, DraftValues},
};
use crate::{
    plan::{
        Action, Axis, AxisValues, CacheMode, Condition, Edge, EdgeKind, Resources, RetryPolicy,
        Step, StepIndex, Work,
    },
    server_steps::{Role, ServerStep},
};

const STALL_TIMEOUT: Duration = Duration::from_secs(600);
const BASELINE: &str = "baseline";

/// Only meaningful if `report` ends up without errors.
pub(super) fn assemble(drafts: &[Draft], order: &[usize], report: &mut Report) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::with_capacity(drafts.len());
    let mut indexes: Vec<StepIndex> = vec![0; drafts.len()];
    // By position in the file: the metric step whose figures reach that step, unless they chose the model.
    let mut evaluations: Vec<Option<StepIndex>> = vec![None; drafts.len()];
    let implied_options = choosing::implied_options(drafts, order);
    for &position in order {
        let draft = &drafts[position];
        let Some(kind) = &draft.kind else { continue };
        let mut step = step(draft, kind, &indexes);
        step.options
            .extend(implied_options[position].map(|option| (option.to_owned(), true.into())));
        let upstream = draft
            .inputs
            .iter()
            .find_map(|edge| evaluations[edge.from.step]);
        if kind.role() == Some(Role::Judges) {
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
                    if inputs_are_known && !steps[evaluation].sweep.is_empty() {
                        report
                            .error(
                                entry.place,
                                "a baseline is evaluated in the same way, but a sweep varies that",
                            )
                            .help("put an `evaluate` step without a sweep just before the gate");
                    }
                }
                (None, Some(entry), None) if inputs_are_known => report
                    .error(
                        entry.place,
                        "a baseline is evaluated on the same rows, but no `evaluate` feeds this gate",
                    )
                    .help("put an `evaluate` step just before the gate, after any `pick_best`"),
                _ => {}
            }
        }
        indexes[position] = steps.len();
        evaluations[position] = match kind.is_metric() {
            true => Some(steps.len()),
            false => upstream.filter(|_| {
                kind.role() == Some(Role::Judges) || kind.role() == Some(Role::Publishes)
            }),
        };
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
            .map(|edge| Edge {
                port: edge.port.clone(),
                from: index(&edge.from),
                kind: edge.kind,
            })
            .collect(),
        after: draft.after.iter().map(index).collect(),
        condition: draft.condition.as_ref().map(condition),
        sweep: draft.sweep.iter().map(axis).collect(),
        max_parallel: settings.max_parallel,
        retries: settings.retries.clone(),
        timeout: settings.timeout,
        stall_timeout: settings
            .stall_timeout
            .unwrap_or((!kind.interface.powers.runs_command).then_some(STALL_TIMEOUT)),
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
    let wanted = draft
        .settings
        .cache
        .unwrap_or(interface.caching != Caching::OnRequest && draft.grants.is_empty());
    let cache = match interface.caching {
        Caching::ByInputs if wanted => CacheMode::ByInputs,
        Caching::AfterFingerprint | Caching::OnRequest if wanted => CacheMode::ByInputsAndFiles,
        _ => CacheMode::Off,
    };
    Action::Worker(Work {
        implementation,
        runs_command: interface.powers.runs_command,
        version: interface.version.clone(),
        cache,
        input_files: interface.input_files.clone(),
        output_files: interface.output_files.clone(),
        neutral_options: interface.neutral_options.clone(),
    })
}

/// Adds a step that loads the gate's baseline, and one that evaluates it beside the candidate.
fn add_baseline(gate: &mut Step, evaluation: StepIndex, steps: &mut Vec<Step>) {
    let load = Step {
        name: format!("{}.baseline", gate.name),
        uses: "load_model".to_owned(),
        action: Action::Server(ServerStep::LOAD_BASELINE),
        options: Options::from_iter(
            gate.options
                .get(BASELINE)
                .map(|model| ("ref".to_owned(), model.clone())),
        ),
        inputs: Vec::new(),
        sweep: Vec::new(),
        max_parallel: None,
        retries: RetryPolicy::default(),
        resources: Resources::default(),
        grants: Grants::default(),
        ..gate.clone()
    };
    let mut evaluate = Step {
        name: format!("{}.baseline-report", gate.name),
        ..steps[evaluation].clone()
    };
    for edge in evaluate
        .inputs
        .iter_mut()
        .filter(|edge| edge.port == "model")
    {
        edge.from = steps.len();
    }
    evaluate.inputs.push(Edge {
        port: implied::CANDIDATE.to_owned(),
        from: evaluation,
        kind: EdgeKind::Each,
    });
    steps.extend([load, evaluate]);
    gate.inputs.push(Edge {
        port: ServerStep::BASELINE_PORT.to_owned(),
        from: steps.len() - 1,
        kind: EdgeKind::IfAny,
    });
}
