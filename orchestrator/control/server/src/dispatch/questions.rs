//! Answering the engine's questions, inside its transaction: the cache and the model registry.

use std::sync::Arc;

use jiff::Timestamp;
use millrace_api::{Lineage, LineageStep};
use millrace_artifacts::{Allowance, Store};
use millrace_contract::{Digest, Failure, Implementation, Output};
use millrace_db::Turn;
use millrace_engine::{Answer, Engine, Question, Run, TaskAt, TaskRef};
use millrace_pipeline::{
    ids::StoreId,
    server_steps::{ModelRef, Register, Role, Selector},
};
use serde_json::json;

use crate::error::ApiError;

/// Few enough that checking their objects never leaves the transaction idle for long.
const KEYS_AT_ONCE: usize = 1000;

pub(super) async fn answer(
    questions: Vec<(TaskRef, Question)>,
    engine: &mut Engine,
    turn: &mut Turn,
    store: &Store,
    to_verify: &mut Allowance,
) -> Result<(), ApiError> {
    let now = turn.head.now;
    let mut lookups = Vec::new();
    for (task, question) in questions {
        let Some(run) = engine.run(task.run) else {
            continue;
        };
        // A local command with a store of its own may find itself advancing someone else's run.
        let store = Some(store).filter(|store| StoreId(store.id()) == run.spec.store);
        let answer = match question {
            Question::Cached(key) if store.is_some() => {
                lookups.push((task, key));
                continue;
            }
            Question::Cached(_) => Ok(None),
            Question::Load(model) => load(&model, turn).await?,
            Question::Register(options, model) => {
                register(
                    &options,
                    &model,
                    lineage(run, task.at),
                    run.spec.scheduled_for,
                    turn,
                    store,
                )
                .await?
            }
        };
        engine.answer(task, answer, now);
    }

    for lookups in lookups.chunks(KEYS_AT_ONCE) {
        let keys: Vec<Digest> = lookups.iter().map(|(_, key)| *key).collect();
        let mut entries = turn.use_cached(StoreId(store.id()), &keys).await?;
        if !entries.is_empty() {
            let (store, mut budget) = (store.clone(), *to_verify);
            let keep_intact = move || {
                let faults = store.faults(
                    entries
                        .values()
                        .flatten()
                        .flat_map(|output| output.objects()),
                    &mut budget,
                );
                let is_damaged =
                    |output: &Output| output.objects().any(|object| faults.contains_key(&object));
                entries.retain(|_, output| !output.as_deref().is_some_and(is_damaged));
                (entries, budget)
            };
            (entries, *to_verify) = tokio::task::spawn_blocking(keep_intact)
                .await
                .map_err(ApiError::internal)?;
        }
        for (task, key) in lookups {
            match entries.get(key) {
                Some(Some(output)) => engine.answer_from_cache(*task, output.clone(), now),
                Some(None) => engine.postpone(*task),
                None => engine.answer(*task, Ok(None), now),
            }
        }
    }
    Ok(())
}

/// Checks that an output's objects exist. Readers verify hashes, but what is only exported has no reader to do so
/// in time, so small objects are hashed here too, as far as `to_verify` goes. Blocks.
pub(crate) fn is_intact(
    store: &Store,
    output: &Output,
    mut to_verify: Allowance,
) -> Result<(), Failure> {
    let mut faults = store.faults(output.objects(), &mut to_verify);
    output
        .objects()
        .find_map(|object| faults.remove(&object))
        .map_or(Ok(()), Err)
}

/// The output of `register` and `load_model`.
pub(crate) fn registered(name: &str, version: i32, model: &Output) -> Arc<Output> {
    Arc::new(Output {
        json: Some(json!({"name": name, "version": version})),
        comparison: None,
        long_json: None,
        warnings: Vec::new(),
        ..model.clone()
    })
}

/// Gives nothing only for a name without versions, so that a misspelt alias never looks like a first release.
async fn load(model: &ModelRef, turn: &mut Turn) -> Result<Answer, ApiError> {
    let ModelRef { name, selector } = model;
    if let Some((version, output)) = turn.model(model).await? {
        return Ok(Ok(Some(registered(name, version, &output))));
    }
    let Some((newest, aliases)) = turn.model_selectors(name).await? else {
        return Ok(Ok(None));
    };
    let problem = match selector {
        Selector::Alias(alias) if aliases.is_empty() => {
            format!("no alias `{alias}`, nor any other; `millrace model promote` sets one")
        }
        Selector::Alias(alias) => format!("no alias `{alias}`, only `{}`", aliases.join("`, `")),
        Selector::Version(version) => format!("no version {version}; its newest is {newest}"),
        Selector::Latest => return Ok(Ok(None)),
    };
    Ok(Err(Failure::bad_input(format!(
        "the registry has no {model}: `{name}` has {problem}"
    ))))
}

/// `date` is the one that the run stands for.
async fn register(
    options: &Register,
    model: &Arc<Output>,
    lineage: Lineage,
    date: Timestamp,
    turn: &mut Turn,
    store: Option<&Store>,
) -> Result<Answer, ApiError> {
    if let Some(store) = store.cloned() {
        let model = model.clone();
        let checked =
            tokio::task::spawn_blocking(move || is_intact(&store, &model, Allowance::IN_TURN));
        if let Err(damaged) = checked.await.map_err(ApiError::internal)? {
            return Ok(Err(damaged));
        }
    }
    let Some(artifact) = &model.artifact else {
        return Ok(Ok(None));
    };
    let version = turn
        .register(&options.name, artifact.digest, model, &lineage)
        .await?;
    let mut output = registered(&options.name, version, model);
    if let Some(alias) = &options.alias {
        let current = turn.promote(&options.name, version, alias, date).await?;
        let name = &options.name;
        let stays = format!(
            "{name}@{alias} stays at version {current}, which was set for a later date than this run's"
        );
        Arc::make_mut(&mut output)
            .warnings
            .extend((current != version).then_some(stays));
    }
    Ok(Ok(Some(output)))
}

fn lineage(run: &Run, register: TaskAt) -> Lineage {
    let plan = &run.spec.plan;
    let digest = |at: TaskAt| {
        run.task(at)
            .output
            .as_ref()
            .and_then(|output| output.digest())
    };
    let found = run.ancestors(register, |at, sources| match plan.steps[at.step].role() {
        // Of a sweep's trials, only the chosen one led here.
        Some(Role::Chooses) => sources
            .into_iter()
            .filter(|&source| digest(source) == digest(at))
            .take(1)
            .collect(),
        _ => sources,
    });
    let describe = |at: TaskAt| {
        let step = &plan.steps[at.step];
        let (version, plugin) = match step
            .work()
            .map(|work| (&work.implementation, &work.version))
        {
            Some((Implementation::Builtin(_), version)) => (Some(version.clone()), None),
            Some((Implementation::Plugin(plugin), _)) => (None, Some(*plugin)),
            None => (None, None),
        };
        LineageStep {
            name: step.name.clone(),
            uses: step.uses.clone(),
            version,
            plugin,
            options: run.options(at),
            digest: digest(at),
        }
    };
    let steps = found.into_iter().map(describe).collect();
    Lineage {
        run: run.spec.id,
        pipeline: plan.name.clone(),
        params: plan.params.clone(),
        steps,
    }
}
