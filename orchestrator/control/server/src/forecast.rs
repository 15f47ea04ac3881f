//! `plan`: what a run would do, found by letting an engine of its own run it with only the cache to
//! go on.

use std::{collections::BTreeSet, sync::Arc};

use millrace_api::{Assignment, Forecast, Foreseen, RunFilter, StepForecast};
use millrace_artifacts::{Allowance, CloudFiles};
use millrace_contract::{Bindings, CodeUsed, Digest, Failure, Output, Query, content_at, implied};
use millrace_engine::{
    Engine, Executor, ExecutorSpec, Outcome, Question, Report, Run, RunSpec, StepState, TaskAt,
    TaskState, cache_key,
};
use millrace_files::{
    code,
    inputs::{self, Input, Places, Source, Surroundings},
    queries,
};
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId},
    plan::{CacheMode, Files, Resources, StepIndex},
};
use uuid::Uuid;

use crate::{
    app::App,
    dispatch::{check_objects, read_long_json, registered},
    error::Result,
};

/// How many of the pipeline's latest runs are searched for one to compare with.
const RUNS_COMPARED: u32 = 5;

/// Takes every task, and ends only those that hit the cache.
const EXECUTOR: ExecutorId = ExecutorId(Uuid::nil());

pub(crate) async fn forecast(app: &App, spec: RunSpec) -> Result<Forecast> {
    let now = spec.created_at;
    let mut engine = unlimited_engine(spec);
    let mut looked_up = BTreeSet::new();
    loop {
        let questions = engine.advance(now);
        engine.place(now, || AttemptId(Uuid::new_v4()));
        for request in engine.take_json_requests() {
            let objects = request.objects.clone();
            let json = app.blocking(move |app| read_long_json(&app.store, &objects));
            engine.supply_json(&request, json.await?);
        }
        let mut started: Vec<_> = only_run(&engine).running().collect();
        started.retain(|(_, attempt, _)| looked_up.insert(*attempt));
        if questions.is_empty() && started.is_empty() && !engine.has_backlog() {
            break;
        }
        let mut hits = Vec::new();
        for (at, attempt, _) in started {
            if let Some(outcome) = look_up_with_files(app, only_run(&engine), at).await? {
                hits.push(Report::new(attempt, outcome));
            }
        }
        for report in hits {
            engine.finish(EXECUTOR, report, now);
        }
        for (task, question) in questions {
            engine.answer(task, Ok(answer(app, question).await?), now);
        }
    }

    let run = only_run(&engine);
    let plan = &run.spec.plan;
    let earlier = earlier_runs(app, &plan.name).await?;
    let steps = (0..plan.steps.len()).map(|step| foresee(run, step, &earlier));
    Ok(Forecast {
        pipeline: plan.name.clone(),
        steps: steps.collect(),
    })
}

/// An engine with this run alone, in which no task waits for room or for a kind of executor.
fn unlimited_engine(mut spec: RunSpec) -> Engine {
    for step in &mut spec.plan.steps {
        step.resources = Resources::default();
        step.max_parallel = None;
        step.workers = Default::default();
        step.placement = Default::default();
        step.priority = Default::default();
        step.pool = None;
        step.image = None;
    }
    let mut unlimited = ExecutorSpec::default();
    unlimited.capacity.cpu = Some(u32::MAX);
    unlimited.allow_exec = true;
    let executor = Executor::new(EXECUTOR, unlimited, spec.store, false);
    let mut engine = Engine::restore([], [executor]).with_budget(usize::MAX);
    engine.admit(Run::new(spec, None));
    engine
}

fn only_run(engine: &Engine) -> &Run {
    let run = engine.runs().next();
    run.expect("it leaves only when its changes are taken")
}

async fn answer(app: &App, question: Question) -> Result<Option<Arc<Output>>> {
    match question {
        Question::Cached(key) => cached(app, key).await,
        Question::Register(_, model) => Ok(Some(model)),
        Question::Load(model) => {
            let found = app.db.model(&model).await?;
            Ok(found.map(|found| registered(&model.name, found.version, &found.output)))
        }
    }
}

async fn cached(app: &App, key: Digest) -> Result<Option<Arc<Output>>> {
    let Some(output) = app.db.peek_cached(app.store_id(), key).await? else {
        return Ok(None);
    };
    app.blocking(move |app| {
        check_objects(&app.store, &output, Allowance::UNHASHED).ok()?;
        Some(output)
    })
    .await
}

/// Does what a worker would before a step that reads files.
async fn look_up_with_files(app: &App, run: &Run, at: TaskAt) -> Result<Option<Outcome>> {
    let assignment = match run.assignment(at) {
        Some(assignment) if assignment.fingerprinted => assignment,
        _ => return Ok(None),
    };
    let files = run.spec.files.clone();
    let hashing = app.blocking(move |app| fingerprint(app, &files, &assignment));
    let mut fingerprint = hashing.await?;
    for _ in 0..code::MAX_LOOKUPS {
        let (Some(present), Some(key)) = (fingerprint, run.lookup_key(at, fingerprint)) else {
            break;
        };
        let Some(output) = cached(app, key).await? else {
            break;
        };
        let files = run.spec.files.clone();
        let used = output.code.clone();
        let next = app.blocking(move |app| next_fingerprint(app, &files, present, &*used?));
        match next.await? {
            Some(next) => fingerprint = Some(next),
            None => {
                return Ok(Some(Outcome::Succeeded {
                    output,
                    fingerprint,
                    cached: true,
                }));
            }
        }
    }
    Ok(None)
}

/// `None` if the files that a Python step has `used` are as they were. A server starts no Python, so
/// the packages are taken to be.
fn next_fingerprint(app: &App, files: &Files, present: Digest, used: &CodeUsed) -> Option<Digest> {
    let uploaded = code::uploaded(files);
    let root = app.root_of(files).filter(|_| uploaded.is_none());
    let content = |name: &str| match &uploaded {
        Some(uploaded) => uploaded.get(name).copied(),
        None => content_at(&root.as_ref()?.resolve(name).ok()?),
    };
    code::next_fingerprint(present, used, used.installed.clone(), content)
}

/// A command's is right only if this machine is like the executor's. Otherwise it seems that it
/// would run.
fn fingerprint(app: &App, files: &Files, assignment: &Assignment) -> Option<Digest> {
    let invocation = &assignment.invocation;
    let reads = &assignment.reads;
    let cloud = CloudFiles {
        access: &app.cloud_for(files),
        watcher: None,
    };
    let purpose = inputs::purpose(invocation.runs_command);
    let places = Places {
        files: Some(files),
        root: app.root_of(files),
        cloud,
        purpose,
    };
    let listed = places.list(reads, |_| Err(Failure::error("there is no data root")));
    let by_path = listed.ok()?;
    let listed = by_path.concat();
    let of_inputs = inputs::fingerprint(&listed, purpose, drop).ok()?;
    if !invocation.runs_command {
        let queries = queries_in_files(app, assignment, &by_path)?;
        return Some(cache_key::with_queries(of_inputs, &queries));
    }
    let secrets = invocation.grants.secrets.iter().map(|name| {
        let value = std::env::var(format!("MILLRACE_SECRET_{name}")).ok()?;
        Some((name.clone(), value))
    });
    let secrets = secrets.collect::<Option<_>>()?;
    if invocation.runs_python {
        return Some(code::fingerprint(of_inputs, &secrets));
    }
    let surroundings = Surroundings::of(invocation, &listed, places.home(reads), &secrets)?;
    Some(surroundings.fingerprint(of_inputs, |_, _| {}))
}

/// `by_path` has the files of each of the assignment's `reads`. `None` if one is not at hand.
fn queries_in_files(
    app: &App,
    assignment: &Assignment,
    by_path: &[Vec<Input>],
) -> Option<Vec<Query>> {
    let options = &assignment.invocation.options;
    let bindings = Bindings::of(options).unwrap_or_default();
    let mut queries = Vec::new();
    for path in bindings.paths(options) {
        let position = assignment.reads.iter().position(|read| read == path)?;
        for input in &by_path[position] {
            let file = match &input.source {
                Source::File(file) => file.clone(),
                Source::Upload(digest) => app.store.glance(*digest)?,
                Source::Cloud(_) => return None,
            };
            queries.extend(queries::bind_file(&bindings, &input.name, &file).ok()?);
        }
    }
    Some(queries)
}

async fn earlier_runs(app: &App, pipeline: &str) -> Result<Vec<Run>> {
    let filter = RunFilter {
        pipeline: Some(pipeline.to_owned()),
        ..RunFilter::default()
    };
    let mut runs = Vec::new();
    for header in app.db.runs(&filter, i64::MAX, RUNS_COMPARED).await? {
        runs.extend(app.db.run_of(&header).await?);
    }
    Ok(runs)
}

fn foresee(run: &Run, index: StepIndex, earlier: &[Run]) -> StepForecast {
    let step = &run.spec.plan.steps[index];
    let tasks = run.tasks(index);
    let state = run.step_state(index);
    let is_cacheable = step.work().is_some_and(|work| work.cache != CacheMode::Off);
    let (action, reason) = match state {
        StepState::Skipped => (Foreseen::Skip, run.cause(index)),
        StepState::Succeeded if is_cacheable => (Foreseen::Cached, None),
        StepState::Rejected => (Foreseen::Run, it_would("reject the model", run, index)),
        StepState::Failed => (Foreseen::Run, it_would("fail", run, index)),
        _ if !is_cacheable => (Foreseen::Run, Some("it always runs".to_owned())),
        _ => (Foreseen::Run, Some(why_not_cached(run, index, earlier))),
    };
    let count = if !tasks.is_empty() || state.has_ended() {
        Some(tasks.len())
    } else {
        // A sweep's size is known only once it starts.
        (!run.is_fanned(index)).then_some(1)
    };
    StepForecast {
        name: step.name.clone(),
        uses: step.uses.clone(),
        action,
        reason,
        tasks: count,
        cached_tasks: tasks.iter().filter(|task| task.cached).count(),
    }
}

fn it_would(end: &str, run: &Run, step: StepIndex) -> Option<String> {
    Some(format!("it would {end}: {}", run.cause(step)?))
}

fn why_not_cached(run: &Run, step: StepIndex, earlier: &[Run]) -> String {
    let mut states = run.tasks(step).iter().map(|task| task.state);
    if let Some(item) = states.position(|state| matches!(state, TaskState::Running { .. })) {
        return why_missed(run, TaskAt { step, item }, earlier);
    }
    let mut needs = run.dependencies(step).iter();
    let first = needs.find(|&&need| !run.step_state(need).has_ended());
    let name = first.map_or("", |&need| &run.spec.plan.steps[need].name);
    format!("it follows `{name}`, which would run")
}

/// Compares a task that missed the cache with the same one in the latest run where it succeeded.
fn why_missed(run: &Run, at: TaskAt, earlier: &[Run]) -> String {
    if run.spec.no_cache {
        return "--no-cache was given".to_owned();
    }
    let step = &run.spec.plan.steps[at.step];
    let last = earlier.iter().find_map(|old| {
        let step = old.spec.plan.find(&step.name)?;
        let item = at.item.min(old.tasks(step).len().checked_sub(1)?);
        old.tasks(step)[item].result()?;
        Some((old, TaskAt { step, item }))
    });
    let Some((old, old_at)) = last else {
        return "no recent run has a result for it".to_owned();
    };

    let options = run.options(at);
    let old_options = old.options(old_at);
    let names: BTreeSet<&String> = options.keys().chain(old_options.keys()).collect();
    let in_files = old.task(old_at).result().map_or(&[][..], |it| &it.bound);
    let rebound = Bindings::changed(&old_options, &options, in_files);
    let changed: Vec<String> = names
        .into_iter()
        .filter(|name| *name != implied::BINDINGS && options.get(*name) != old_options.get(*name))
        .chain(&rebound)
        .map(|name| format!("`{name}`"))
        .collect();
    if old.spec.plan.steps[old_at.step].action != step.action {
        "its implementation has changed".to_owned()
    } else if !changed.is_empty() {
        format!("{} changed", changed.join(", "))
    } else if input_digests(run, at) != input_digests(old, old_at) {
        "its input has changed".to_owned()
    } else if step.work().map(|work| work.cache) == Some(CacheMode::ByInputsAndFiles) {
        "its files have changed, or its result has been removed".to_owned()
    } else {
        "its result has been removed".to_owned()
    }
}

fn input_digests(run: &Run, at: TaskAt) -> Vec<Option<Digest>> {
    run.sources(at)
        .map(|(_, source)| run.task(source).output.as_ref()?.digest())
        .collect()
}
