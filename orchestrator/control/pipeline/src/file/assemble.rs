//! Turns checked drafts into the steps of a plan.

use std::time::Duration;

use millrace_contract::{Caching, Grants, Options, implied};

use super::{
    choosing,
    diagnostic::Report,
    draft::{Draft, DraftValues, Link},
    kinds::{Kind, Runner},
    node::find,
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
    // These three go by position in the file.
    let mut indexes: Vec<StepIndex> = vec![0; drafts.len()];
    let implied_options = choosing::implied_options(drafts, order);
    // The metric step whose figures reach that step, unless they chose the model.
    let mut evaluations: Vec<Option<StepIndex>> = vec![None; drafts.len()];
    for &position in order {
        let draft = &drafts[position];
        let Some(kind) = &draft.kind else { continue };
        let mut step = step(draft, kind, &indexes);
        if let Some(option) = implied_options[position] {
            step.options.insert(option.to_owned(), true.into());
        }
        let upstream = draft.inputs.iter().find_map(|it| evaluations[it.from.step]);
        if kind.role() == Some(Role::Judges)
            && let Some(evaluation) = check_baseline(draft, upstream, &steps, report)
        {
            add_baseline(&mut step, evaluation, &mut steps);
        }
        indexes[position] = steps.len();
        evaluations[position] = match kind.role() {
            Some(Role::Judges | Role::Publishes) => upstream,
            _ => kind.is_metric().then_some(steps.len()),
        };
        steps.push(step);
    }
    steps
}

fn step(draft: &Draft, kind: &Kind, indexes: &[StepIndex]) -> Step {
    let index = |link: &Link| indexes[link.step];
    let inputs = draft.inputs.iter().map(|edge| Edge {
        port: edge.port.clone(),
        from: index(&edge.from),
        kind: edge.kind,
    });
    let sweep = draft.sweep.iter().map(|axis| Axis {
        option: axis.entry.key.to_string(),
        values: match &axis.values {
            DraftValues::List(values) => AxisValues::List(values.clone()),
            DraftValues::From(link) => AxisValues::From(index(link)),
            DraftValues::Interval { interval, .. } => AxisValues::Interval(*interval),
        },
    });
    let condition = draft.condition.as_ref().map(|(text, links)| Condition {
        expression: text.clone(),
        steps: links.iter().map(index).collect(),
    });
    let settings = &draft.settings;
    let usual_stall_timeout = (!kind.interface.powers.runs_command).then_some(STALL_TIMEOUT);
    Step {
        name: draft.name.to_string(),
        uses: kind.uses.clone(),
        action: action(draft, kind),
        options: draft.options.clone(),
        inputs: inputs.collect(),
        after: draft.after.iter().map(index).collect(),
        condition,
        sweep: sweep.collect(),
        search: draft.search.clone(),
        splits: kind.interface.powers.splits,
        stall_timeout: settings.stall_timeout.unwrap_or(usual_stall_timeout),
        max_parallel: settings.max_parallel,
        retries: settings.retries.clone(),
        timeout: settings.timeout,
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
    // What a step reads through a grant is not in its cache key, so caching it takes the user's
    // word.
    let is_usual = interface.caching != Caching::OnRequest && draft.grants.is_empty();
    let wanted = draft.settings.cache.unwrap_or(is_usual);
    let cache = match interface.caching {
        Caching::ByInputs if wanted => CacheMode::ByInputs,
        Caching::AfterFingerprint | Caching::OnRequest if wanted => CacheMode::ByInputsAndFiles,
        _ => CacheMode::Off,
    };
    Action::Worker(Work {
        implementation,
        runs_command: interface.powers.runs_command,
        runs_python: interface.powers.runs_python,
        version: interface.version.clone(),
        cache,
        input_files: interface.input_files.clone(),
        output_files: interface.output_files.clone(),
        neutral_options: interface.neutral_options.clone(),
    })
}

/// If the gate has a baseline, returns the step that it is to be evaluated like.
fn check_baseline(
    gate: &Draft,
    evaluation: Option<StepIndex>,
    steps: &[Step],
    report: &mut Report,
) -> Option<StepIndex> {
    if let Some(axis) = gate.sweep.iter().find(|axis| *axis.entry.key == *BASELINE) {
        let error = report.error(axis.entry.place, "`baseline` cannot be swept");
        error.help("use one gate for each");
        return None;
    }
    let baseline = find(&gate.with, BASELINE).filter(|entry| !entry.value.is_null())?;
    let (message, help) = match evaluation {
        // What feeds the gate is not known for sure.
        _ if gate.inputs.is_empty() || report.errors() > 0 => return evaluation,
        Some(step) if steps[step].sweep.is_empty() => return evaluation,
        Some(_) => (
            "a baseline is evaluated in the same way, but a sweep varies that",
            "put an `evaluate` step without a sweep just before the gate",
        ),
        None => (
            "a baseline is evaluated on the same rows, but no `evaluate` feeds this gate",
            "put an `evaluate` step just before the gate, after any `pick_best`",
        ),
    };
    report.error(baseline.place, message).help(help);
    evaluation
}

/// Adds a step that loads the gate's baseline, and one that evaluates it beside the candidate.
fn add_baseline(gate: &mut Step, evaluation: StepIndex, steps: &mut Vec<Step>) {
    let model = gate.options.get(BASELINE).cloned();
    let load = Step {
        name: format!("{}.baseline", gate.name),
        uses: "load_model".to_owned(),
        action: Action::Server(ServerStep::LOAD_BASELINE),
        options: Options::from_iter(model.map(|model| ("ref".to_owned(), model))),
        inputs: Vec::new(),
        sweep: Vec::new(),
        max_parallel: None,
        retries: RetryPolicy::default(),
        resources: Resources::default(),
        grants: Grants::default(),
        ..gate.clone()
    };
    let mut evaluate = steps[evaluation].clone();
    evaluate.name = format!("{}.baseline-report", gate.name);
    for edge in evaluate.inputs.iter_mut().filter(|it| it.port == "model") {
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
