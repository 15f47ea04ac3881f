//! `plan`: what a run would do, found by letting an engine of its own run it with only the cache to go on.

use std::{collections::BTreeSet, sync::Arc};

use millrace_api::{Assignment, Forecast, Foreseen, RunFilter, StepForecast};
use millrace_artifacts::{Allowance, S3Files};
use millrace_contract::{Digest, Failure, Output};
use millrace_engine::{
    Engine, Executor, ExecutorSpec, Outcome, Question, Report, Run, RunSpec, StepState, TaskAt,
    TaskRef, TaskState,
};
use millrace_files::inputs::{self, Places, Surroundings};
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId},
    plan::{CacheMode, Files, Plan, Resources, Step, StepIndex},
};
use uuid::Uuid;

use crate::{
    app::App,
    dispatch::{is_intact, read_long_json},
    error::ApiError,
};

/// How many of the pipeline's latest runs are searched for one to compare with.
const RUNS_COMPARED: u32 = 5;

pub(crate) async fn forecast(app: &App, mut spec: RunSpec) -> Result<Forecast, ApiError> {
    for step in &mut spec.plan.steps {
        (step.resources, step.max_parallel) = (Resources::default(), None);
        (
            step.workers,
            step.placement,
            step.priority,
            step.pool,
            step.image,
        ) = Default::default();
    }
    let (id, now) = (spec.id, spec.created_at);
    let executor = ExecutorId(Uuid::nil());
    let capacity = Resources {
        cpu: Some(u32::MAX),
        ..Resources::default()
    };
    let boundless = ExecutorSpec {
        capacity,
        allow_exec: true,
        ..ExecutorSpec::default()
    };
    let mut engine = Engine::restore([], [Executor::new(executor, boundless, spec.store, false)]);
    engine = engine.with_budget(usize::MAX);
    engine.admit(Run::new(spec, None));

    let mut asked = BTreeSet::new();
    loop {
        let questions = engine.advance(now);
        engine.place(now, || AttemptId(Uuid::new_v4()));
        for request in engine.take_json_requests() {
            let objects = request.objects.clone();
            let json = app
                .blocking(move |app| read_long_json(&app.store, &objects))
                .await?;
            engine.supply_json(&request, json);
        }
        let run = engine
            .run(id)
            .expect("it leaves only when its changes are taken");
        let unasked: Vec<_> = run
            .running()
            .filter(|(_, attempt, _)| asked.insert(*attempt))
            .collect();
        if questions.is_empty() && unasked.is_empty() && !engine.has_backlog() {
            break;
        }
        let mut hits = Vec::new();
        for (at, attempt, _) in unasked {
            hits.extend(
                look_up_with_files(app, run, at)
                    .await?
                    .map(|outcome| Report::new(attempt, outcome)),
            );
        }
        for report in hits {
            engine.finish(executor, report, now);
        }
        for (task, question) in questions {
            answer(app, &mut engine, task, question).await?;
        }
    }

    let run = engine
        .run(id)
        .expect("it leaves only when its changes are taken");
    let earlier = earlier_runs(app, &run.spec.plan.name).await?;
    let steps = (0..run.spec.plan.steps.len())
        .map(|step| foresee(run, step, &earlier))
        .collect();
    Ok(Forecast {
        pipeline: run.spec.plan.name.clone(),
        steps,
    })
}

async fn answer(
    app: &App,
    engine: &mut Engine,
    task: TaskRef,
    question: Question,
) -> Result<(), ApiError> {
    let answer = match question {
        Question::Cached(key) => cached(app, key).await?,
        Question::Register(_, model) => Some(model),
        Question::Load(model) => {
            let found = app.db.model_output(&model).await?;
            found
                .map(|(version, output)| crate::dispatch::registered(&model.name, version, &output))
        }
    };
    let now = engine
        .run(task.run)
        .map(|run| run.spec.created_at)
        .unwrap_or_default();
    engine.answer(task, Ok(answer), now);
    Ok(())
}

async fn cached(app: &App, key: Digest) -> Result<Option<Arc<Output>>, ApiError> {
    let Some(output) = app.db.cached(app.store_id(), &[key]).await?.remove(&key) else {
        return Ok(None);
    };
    app.blocking(move |app| {
        is_intact(&app.store, &output, Allowance::UNHASHED)
            .is_ok()
            .then_some(output)
    })
    .await
}

/// Does what a worker would before a step that reads files.
async fn look_up_with_files(app: &App, run: &Run, at: TaskAt) -> Result<Option<Outcome>, ApiError> {
    let Some(assignment) = run
        .assignment(at)
        .filter(|assignment| assignment.fingerprinted)
    else {
        return Ok(None);
    };
    let files = run.spec.files.clone();
    let fingerprint = app
        .blocking(move |app| fingerprint(app, &files, &assignment))
        .await?;
    let Some(key) = fingerprint.and_then(|_| run.lookup_key(at, fingerprint)) else {
        return Ok(None);
    };
    Ok(cached(app, key).await?.map(|output| Outcome::Succeeded {
        output,
        fingerprint,
        cached: true,
    }))
}

/// A command's is right only if this machine is like the executor's. Otherwise it seems that it would run.
fn fingerprint(app: &App, files: &Files, assignment: &Assignment) -> Option<Digest> {
    let Assignment {
        invocation, reads, ..
    } = assignment;
    let s3 = S3Files {
        access: &app.s3_for(files),
        watcher: None,
    };
    let purpose = inputs::purpose(invocation.runs_command);
    let places = Places {
        files: Some(files),
        root: app.root_of(files),
        s3,
        purpose,
    };
    let listed = places
        .list(reads, |_| Err(Failure::error("there is no data root")))
        .ok()?
        .concat();
    let of_inputs = inputs::fingerprint(&listed, purpose, drop).ok()?;
    if !invocation.runs_command {
        return Some(of_inputs);
    }
    let secret = |name: &String| {
        Some((
            name.clone(),
            std::env::var(format!("MILLRACE_SECRET_{name}")).ok()?,
        ))
    };
    let secrets = invocation
        .grants
        .secrets
        .iter()
        .map(secret)
        .collect::<Option<_>>()?;
    let surroundings = Surroundings::of(invocation, &listed, places.home(reads), &secrets)?;
    Some(surroundings.fingerprint(of_inputs, |_, _| {}))
}

async fn earlier_runs(app: &App, pipeline: &str) -> Result<Vec<Run>, ApiError> {
    let filter = RunFilter {
        pipeline: Some(pipeline.to_owned()),
        ..RunFilter::default()
    };
    let mut runs = Vec::new();
    for header in app.db.runs(&filter, i64::MAX, RUNS_COMPARED).await? {
        runs.extend(app.db.run(header.id).await?);
    }
    Ok(runs)
}

fn foresee(run: &Run, index: StepIndex, earlier: &[Run]) -> StepForecast {
    let (plan, tasks) = (&run.spec.plan, run.tasks(index));
    let step = &plan.steps[index];
    let cached_tasks = tasks.iter().filter(|task| task.cached).count();
    let missed = tasks
        .iter()
        .position(|task| matches!(task.state, TaskState::Running { .. }));
    let (action, reason) = match (run.step_state(index), missed) {
        (StepState::Skipped, _) => (Foreseen::Skip, run.cause(index)),
        (StepState::Rejected, _) => (
            Foreseen::Run,
            run.cause(index)
                .map(|why| format!("it would reject the model: {why}")),
        ),
        (StepState::Failed, _) => (
            Foreseen::Run,
            run.cause(index).map(|why| format!("it would fail: {why}")),
        ),
        _ if step.work().is_none_or(|work| work.cache == CacheMode::Off) => {
            (Foreseen::Run, Some("it always runs".to_owned()))
        }
        (StepState::Succeeded, _) => (Foreseen::Cached, None),
        (_, Some(item)) => (
            Foreseen::Run,
            Some(why_missed(run, TaskAt { step: index, item }, earlier)),
        ),
        (_, None) => (Foreseen::Run, Some(follows(run, plan, index))),
    };
    let known = !tasks.is_empty() || run.step_state(index).has_ended();
    let count = if known {
        Some(tasks.len())
    } else {
        (!run.is_fanned(index)).then_some(1)
    };
    StepForecast {
        name: step.name.clone(),
        uses: step.uses.clone(),
        action,
        reason,
        tasks: count,
        cached_tasks,
    }
}

fn follows(run: &Run, plan: &Plan, step: StepIndex) -> String {
    let first = run
        .dependencies(step)
        .iter()
        .find(|&&dependency| !run.step_state(dependency).has_ended());
    format!(
        "it follows `{}`, which would run",
        first.map_or("", |&dependency| &plan.steps[dependency].name)
    )
}

/// Compares a task that missed the cache with the same one in the latest run where its step succeeded.
fn why_missed(run: &Run, at: TaskAt, earlier: &[Run]) -> String {
    if run.spec.no_cache {
        return "--no-cache was given".to_owned();
    }
    let step: &Step = &run.spec.plan.steps[at.step];
    let last = earlier.iter().find_map(|old| {
        let index = old.spec.plan.find(&step.name)?;
        let item = at.item.min(old.tasks(index).len().checked_sub(1)?);
        old.tasks(index)[item]
            .result()
            .map(|_| (old, TaskAt { step: index, item }))
    });
    let Some((old, old_at)) = last else {
        return "no recent run has a result for it".to_owned();
    };

    let (options, old_options) = (run.options(at), old.options(old_at));
    let names: BTreeSet<&String> = options.keys().chain(old_options.keys()).collect();
    let changed: Vec<String> = names
        .into_iter()
        .filter(|name| options.get(*name) != old_options.get(*name))
        .map(|name| format!("`{name}`"))
        .collect();
    let inputs = |run: &Run, at| {
        run.sources(at)
            .map(|(_, source)| run.task(source).output.as_ref()?.digest())
            .collect::<Vec<_>>()
    };
    if old.spec.plan.steps[old_at.step].action != step.action {
        "its implementation has changed".to_owned()
    } else if !changed.is_empty() {
        format!("{} changed", changed.join(", "))
    } else if inputs(run, at) != inputs(old, old_at) {
        "its input has changed".to_owned()
    } else if step
        .work()
        .is_some_and(|work| work.cache == CacheMode::ByInputsAndFiles)
    {
        "its files have changed, or its result has been removed".to_owned()
    } else {
        "its result has been removed".to_owned()
    }
}
